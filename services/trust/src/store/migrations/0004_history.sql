-- Verdict counter increments, in buckets of 10 s. A bucket without verdicts has no row.
CREATE TABLE history (
    start        INTEGER PRIMARY KEY,
    allowed      INTEGER NOT NULL,
    would_refuse INTEGER NOT NULL,
    refused      INTEGER NOT NULL
) STRICT;
