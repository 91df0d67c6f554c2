-- Drops the unique index. The in-memory index that detects a replay is built from `inbox_ids`.
CREATE TABLE new_inbox (
    seq               INTEGER PRIMARY KEY,
    sender            BLOB NOT NULL,
    message_id        TEXT NOT NULL,
    thread_id         TEXT NOT NULL,
    operation         TEXT NOT NULL,
    route             INTEGER NOT NULL,
    arrived_at        INTEGER NOT NULL,
    verdict           BLOB NOT NULL, -- doorkeep.trust.v1.Verdict
    traceparent       TEXT NOT NULL,
    expects_ack       INTEGER NOT NULL,
    state             INTEGER NOT NULL DEFAULT 1,
    detail            TEXT NOT NULL DEFAULT '',
    settled_at        INTEGER,
    read_by           INTEGER NOT NULL DEFAULT 0, -- the start time of the run that read it
    text              TEXT NOT NULL,
    wants_kinded_acks INTEGER NOT NULL
) STRICT;

INSERT INTO new_inbox SELECT *, 0 FROM inbox;
DROP TABLE inbox;
ALTER TABLE new_inbox RENAME TO inbox;

CREATE INDEX inbox_ids ON inbox (seq, message_id, sender);
CREATE INDEX inbox_waiting ON inbox (seq) WHERE state = 1;
CREATE INDEX inbox_delivered ON inbox (sender, thread_id) WHERE state = 2;
