-- Times are milliseconds since the Unix epoch. Enums are stored as their numbers in the protos.

CREATE TABLE state (
    name  TEXT PRIMARY KEY,
    value ANY
) STRICT;

INSERT INTO state VALUES ('admitted', 0), ('waiting', 0), ('waiting from strangers', 0);

-- Admitted messages. The unique index rejects a replay.
CREATE TABLE inbox (
    seq          INTEGER PRIMARY KEY,
    sender       BLOB NOT NULL,
    message_id   TEXT NOT NULL,
    thread_id    TEXT NOT NULL,
    operation    TEXT NOT NULL,
    route        INTEGER NOT NULL,
    arrived_at   INTEGER NOT NULL,
    verdict      BLOB NOT NULL, -- doorkeep.trust.v1.Verdict
    traceparent  TEXT NOT NULL,
    expects_ack  INTEGER NOT NULL,
    state        INTEGER NOT NULL DEFAULT 1,
    detail       TEXT NOT NULL DEFAULT '',
    settled_at   INTEGER,
    is_read      INTEGER NOT NULL DEFAULT 0,
    text         TEXT NOT NULL,
    UNIQUE (message_id, sender)
) STRICT;

CREATE INDEX inbox_waiting ON inbox (seq) WHERE state = 1;
CREATE INDEX inbox_delivered ON inbox (sender, thread_id) WHERE state = 2;

-- The text of credentials, separate from the inbox so that no list shows it and erasing leaves no copy.
CREATE TABLE credentials (
    seq  INTEGER PRIMARY KEY REFERENCES inbox ON DELETE CASCADE,
    text TEXT NOT NULL
) STRICT;

-- Every peer that has had a message admitted under a grant.
CREATE TABLE senders (
    fingerprint BLOB PRIMARY KEY
) STRICT, WITHOUT ROWID;

-- Envelopes that arrived while trust was unavailable.
CREATE TABLE held (
    seq         INTEGER PRIMARY KEY AUTOINCREMENT,
    owner       BLOB NOT NULL, -- the sender, or empty for all who are not in `senders`
    message_id  TEXT NOT NULL,
    arrived_at  INTEGER NOT NULL,
    traceparent TEXT NOT NULL,
    envelope    TEXT NOT NULL
) STRICT;

CREATE INDEX held_by_age ON held (arrived_at);

CREATE TABLE held_totals (
    owner     BLOB PRIMARY KEY,
    envelopes INTEGER NOT NULL,
    bytes     INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TRIGGER held_added AFTER INSERT ON held BEGIN
    INSERT INTO held_totals VALUES (new.owner, 1, octet_length(new.envelope))
    ON CONFLICT DO UPDATE SET envelopes = envelopes + 1, bytes = bytes + excluded.bytes;
END;

CREATE TRIGGER held_removed AFTER DELETE ON held BEGIN
    UPDATE held_totals SET envelopes = envelopes - 1, bytes = bytes - octet_length(old.envelope)
    WHERE owner = old.owner;
    DELETE FROM held_totals WHERE owner = old.owner AND envelopes = 0;
END;

CREATE TABLE outbox (
    seq         INTEGER PRIMARY KEY,
    recipient   BLOB NOT NULL,
    message_id  TEXT NOT NULL UNIQUE,
    thread_id   TEXT NOT NULL,
    route       INTEGER NOT NULL,
    created_at  INTEGER NOT NULL,
    reply_to    INTEGER, -- a seq of the inbox
    is_secret   INTEGER NOT NULL,
    state       INTEGER NOT NULL DEFAULT 1,
    detail      TEXT NOT NULL DEFAULT '',
    attempts    INTEGER NOT NULL DEFAULT 0,
    next_try_at INTEGER NOT NULL DEFAULT 0,
    ack_id      TEXT, -- the id of the peer's ack, so that a duplicate of it is ignored
    text        TEXT NOT NULL,
    envelope    TEXT NOT NULL
) STRICT;

CREATE INDEX outbox_pending ON outbox (recipient, seq, next_try_at) WHERE state = 1;
CREATE INDEX outbox_unacked ON outbox (recipient, thread_id) WHERE state <= 3;
CREATE INDEX outbox_by_ack ON outbox (ack_id) WHERE ack_id IS NOT NULL;
CREATE INDEX outbox_replies ON outbox (reply_to) WHERE reply_to IS NOT NULL;
