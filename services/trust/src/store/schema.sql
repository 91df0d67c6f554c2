-- The current schema, which a test compares with the result of migrations/.
-- Times are milliseconds since the Unix epoch. Enums are stored by name, unless a comment names a protobuf enum.

-- Single values. state.rs lists the keys.
CREATE TABLE state (
    name  TEXT PRIMARY KEY,
    value ANY
) STRICT;

-- One row for each peer with a grant, a revoke, an imported level or a first-contact mark.
CREATE TABLE profiles (
    fingerprint   BLOB PRIMARY KEY,
    level         TEXT NOT NULL,
    source        TEXT NOT NULL,
    first_contact INTEGER NOT NULL,
    public_key    BLOB,
    plaintext     INTEGER NOT NULL,
    sealed_seen   INTEGER NOT NULL,
    allowed       TEXT NOT NULL, -- operations, separated by spaces
    blocked       TEXT NOT NULL,
    granted_at    INTEGER NOT NULL,
    expires_at    INTEGER,
    messages      INTEGER NOT NULL,
    last_seen     INTEGER,
    usage         BLOB NOT NULL, -- doorkeep_policy::Usage, in postcard
    label         TEXT NOT NULL,
    note          TEXT NOT NULL,
    grantor       INTEGER NOT NULL, -- doorkeep.trust.v1.Grantor
    invite_paired INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;

CREATE INDEX profiles_by_expiry ON profiles (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX profiles_by_label ON profiles (label COLLATE NOCASE) WHERE label != '';
CREATE INDEX profiles_undecided ON profiles (first_contact, level) WHERE source = 'setup-default';

-- The messages that have been charged to a budget, a row for each batch of verdicts.
CREATE TABLE charges (
    seq      INTEGER PRIMARY KEY,
    at       INTEGER NOT NULL, -- the latest arrival time in the batch
    receipts BLOB NOT NULL -- concatenated charge keys, 16 bytes each
) STRICT;

-- Each change of a profile, an invite or the mode, written in the transaction of that change.
CREATE TABLE audit (
    seq    INTEGER PRIMARY KEY,
    at     INTEGER NOT NULL,
    actor  TEXT NOT NULL,
    action TEXT NOT NULL,
    peer   BLOB,
    before TEXT NOT NULL,
    after  TEXT NOT NULL,
    reason TEXT NOT NULL
) STRICT;

CREATE INDEX audit_by_peer ON audit (peer);

-- The peers that the operator has sent a message to.
CREATE TABLE contacts (
    fingerprint BLOB PRIMARY KEY
) STRICT, WITHOUT ROWID;

-- Local invites. The secret is never stored, and its derived key only until the invite expires.
CREATE TABLE invites (
    id         BLOB PRIMARY KEY,
    key        BLOB,
    level      TEXT NOT NULL,
    uses       INTEGER NOT NULL,
    expiry     TEXT NOT NULL, -- as formatted in the invite code
    expires_at INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    is_revoked INTEGER NOT NULL
) STRICT;

-- The peers that have proved to have an invite's secret.
CREATE TABLE guests (
    invite      BLOB NOT NULL REFERENCES invites ON DELETE CASCADE,
    fingerprint BLOB NOT NULL,
    is_granted  INTEGER NOT NULL,
    answers     INTEGER NOT NULL, -- the number of replies sent
    PRIMARY KEY (invite, fingerprint)
) STRICT, WITHOUT ROWID;

-- Other agents' invites that the operator has accepted.
CREATE TABLE acceptances (
    id          BLOB PRIMARY KEY,
    host        BLOB NOT NULL,
    host_key    BLOB NOT NULL,
    level       TEXT NOT NULL,
    expiry      TEXT NOT NULL,
    expires_at  INTEGER NOT NULL,
    accepted_at INTEGER NOT NULL,
    state       INTEGER NOT NULL, -- doorkeep.trust.v1.InviteState
    answers     INTEGER NOT NULL -- the number of the host's replies processed
) STRICT;

CREATE INDEX acceptances_by_host ON acceptances (host);

-- Verdict counter increments, in buckets of 10 s. A bucket without verdicts has no row.
CREATE TABLE history (
    start        INTEGER PRIMARY KEY,
    allowed      INTEGER NOT NULL,
    would_refuse INTEGER NOT NULL,
    refused      INTEGER NOT NULL
) STRICT;
