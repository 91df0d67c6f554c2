CREATE TABLE registry (
    fingerprint BLOB PRIMARY KEY,
    public_key BLOB NOT NULL,
    listing TEXT NOT NULL,
    last_seen INTEGER NOT NULL
) STRICT;
CREATE TABLE state (name TEXT PRIMARY KEY, value ANY) STRICT;
