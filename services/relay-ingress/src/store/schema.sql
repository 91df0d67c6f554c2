-- The schema that the migrations produce. A unit test compares the two; nothing else runs this file.
-- Times are milliseconds since the Unix epoch. Peers are their 16 bytes.

-- Single values:
--   'admitted'                The highest `inbox.seq` so far.
--   'waiting'                 The count of waiting messages.
--   'waiting from strangers'  The count of those whose sender had no grant.
--   'forgotten before'        Messages that arrived before this time may have been pruned.
--   'paused', 'restored'      Whether delivery is paused, and whether a restore paused it.
--   'pace at URL'             The outbound rate limiter's state for one relay (postcard).
--   'retention clock'         The retention clock's state (postcard).
CREATE TABLE state (
    name  TEXT PRIMARY KEY,
    value ANY
) STRICT;

-- Admitted messages.
CREATE TABLE inbox (
    seq               INTEGER PRIMARY KEY,
    sender            BLOB NOT NULL,
    message_id        TEXT NOT NULL,
    thread_id         TEXT NOT NULL,
    operation         TEXT NOT NULL,
    route             INTEGER NOT NULL,           -- doorkeep.trust.v1.Route
    arrived_at        INTEGER NOT NULL,
    verdict           BLOB NOT NULL,              -- doorkeep.trust.v1.Verdict
    traceparent       TEXT NOT NULL,
    expects_ack       INTEGER NOT NULL,
    state             INTEGER NOT NULL DEFAULT 1, -- InboxState: 1 waiting, 2 delivered, 3 withheld
    detail            TEXT NOT NULL DEFAULT '',   -- why it is deferred or withheld, or who received it
    settled_at        INTEGER,                    -- when it reached a terminal state
    read_by           INTEGER NOT NULL DEFAULT 0, -- the RunId that last fetched part of it, or 0
    text              TEXT NOT NULL,              -- empty for a credential
    wants_kinded_acks INTEGER NOT NULL,           -- the sender accepts delivery statuses
    read_offset       INTEGER,                    -- the byte offset of that run's next page; NULL after the last
    paged_read_count  INTEGER NOT NULL DEFAULT 0, -- how many runs have started to fetch it in pages
    defer_reason      TEXT,                       -- DeferReason, while it is waiting
    withhold_reason   TEXT                        -- WithholdReason
) STRICT;

-- Covers the scan that builds `MessageIdIndex` at startup.
CREATE INDEX inbox_ids ON inbox (seq, message_id, sender);
CREATE INDEX inbox_waiting ON inbox (seq) WHERE state = 1;
CREATE INDEX inbox_delivered ON inbox (sender, thread_id) WHERE state = 2;

-- The text of credentials, separate from the inbox so that no list shows it and erasing leaves no copy.
CREATE TABLE credentials (
    seq  INTEGER PRIMARY KEY REFERENCES inbox ON DELETE CASCADE,
    text TEXT NOT NULL
) STRICT;

-- Every peer that has had a message admitted under a grant, with its count of waiting messages.
CREATE TABLE senders (
    fingerprint BLOB PRIMARY KEY,
    waiting     INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;

-- The spool: Threadline envelopes that arrived while trust was unavailable, or during a shutdown.
CREATE TABLE held (
    seq         INTEGER PRIMARY KEY AUTOINCREMENT,
    owner       BLOB NOT NULL, -- the sender, or empty for all who are not in `senders`
    message_id  TEXT NOT NULL,
    arrived_at  INTEGER NOT NULL,
    traceparent TEXT NOT NULL,
    envelope    TEXT NOT NULL
) STRICT;

CREATE INDEX held_by_age ON held (arrived_at);

-- The spool's size for each owner. Only the two triggers write it.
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

-- Outgoing messages.
CREATE TABLE outbox (
    seq            INTEGER PRIMARY KEY,
    recipient      BLOB NOT NULL,
    message_id     TEXT NOT NULL UNIQUE,
    thread_id      TEXT NOT NULL,
    route          INTEGER NOT NULL,           -- doorkeep.trust.v1.Route
    created_at     INTEGER NOT NULL,
    reply_to       INTEGER,                    -- the `inbox.seq` that it replies to
    is_secret      INTEGER NOT NULL,           -- it is a credential
    state          INTEGER NOT NULL DEFAULT 1, -- OutboxState: 1 pending, 2 queued, 3 sent, 4 acked, 5 refused, 6 failed
    detail         TEXT NOT NULL DEFAULT '',
    attempts       INTEGER NOT NULL DEFAULT 0,
    next_try_at    INTEGER NOT NULL DEFAULT 0, -- on the monotonic clock
    ack_id         TEXT,                       -- the id of the peer's ack, so that a duplicate of it is ignored
    text           TEXT NOT NULL,              -- what lists show; empty for a credential
    envelope       TEXT NOT NULL,              -- as the transport encoded it
    is_agents      INTEGER NOT NULL DEFAULT 0, -- the operator's agent started the thread
    report_rank    INTEGER NOT NULL DEFAULT 0, -- ReportRank of the peer's latest report, or 0
    failure_reason TEXT                        -- FailureReason
) STRICT;

CREATE INDEX outbox_pending ON outbox (recipient, seq, next_try_at) WHERE state = 1;
CREATE INDEX outbox_unacked ON outbox (recipient, thread_id) WHERE state IN (1, 2, 3);
CREATE INDEX outbox_by_ack ON outbox (ack_id) WHERE ack_id IS NOT NULL;
CREATE INDEX outbox_replies ON outbox (reply_to) WHERE reply_to IS NOT NULL;
CREATE INDEX outbox_by_thread ON outbox (recipient, thread_id);
