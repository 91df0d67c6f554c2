-- The messages that have been charged to a budget, a row for each batch of verdicts.
CREATE TABLE new_charges (
    seq      INTEGER PRIMARY KEY,
    at       INTEGER NOT NULL, -- the latest arrival time in the batch
    receipts BLOB NOT NULL -- concatenated charge keys, 16 bytes each
) STRICT;

INSERT INTO new_charges (at, receipts) SELECT at, digest FROM charges ORDER BY at;
DROP TABLE charges;
ALTER TABLE new_charges RENAME TO charges;
