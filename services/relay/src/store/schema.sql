-- The current schema of relay.db. A unit test checks that it equals the result of migrations/.
-- Times are milliseconds since the Unix epoch, and peers are 16-byte fingerprints.

-- The offline queue. A row is deleted when its message is delivered or expires.
CREATE TABLE queue (
    serial INTEGER PRIMARY KEY, -- The order of acceptance, and of delivery.
    sender BLOB NOT NULL,
    recipient BLOB NOT NULL,
    message_id TEXT NOT NULL,
    accepted_at INTEGER NOT NULL, -- By the retention clock.
    frame TEXT NOT NULL -- The `message` frame, exactly as it is written to the recipient.
) STRICT;

-- The public agents, online or offline.
CREATE TABLE registry (
    fingerprint BLOB PRIMARY KEY,
    public_key BLOB NOT NULL, -- 32 bytes of Ed25519.
    listing TEXT NOT NULL, -- JSON: name, framework and capabilities.
    last_seen INTEGER NOT NULL
) STRICT;

-- Single values by name. The retention clock's state is the only one.
CREATE TABLE state (name TEXT PRIMARY KEY, value ANY) STRICT;
