-- Codes beside the prose in `detail`.
ALTER TABLE inbox ADD defer_reason TEXT;
ALTER TABLE inbox ADD withhold_reason TEXT;
ALTER TABLE outbox ADD failure_reason TEXT;
-- State 3 is withheld, for which 0.1 had one reason.
UPDATE inbox SET withhold_reason = 'trust-changed' WHERE state = 3;

-- Covers the same rows as before, but lists its states, as the queries do.
DROP INDEX outbox_unacked;
CREATE INDEX outbox_unacked ON outbox (recipient, thread_id) WHERE state IN (1, 2, 3);
