CREATE TABLE queue (
    serial INTEGER PRIMARY KEY,
    sender BLOB NOT NULL,
    recipient BLOB NOT NULL,
    message_id TEXT NOT NULL,
    accepted_at INTEGER NOT NULL,
    frame TEXT NOT NULL
) STRICT;
