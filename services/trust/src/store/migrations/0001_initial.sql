-- Times are milliseconds since the Unix epoch. Enums are stored by name.

CREATE TABLE state (
    name  TEXT PRIMARY KEY,
    value ANY
) STRICT;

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
    usage         BLOB NOT NULL,
    label         TEXT NOT NULL,
    note          TEXT NOT NULL,
    grantor       INTEGER NOT NULL -- doorkeep.trust.v1.Grantor
) STRICT, WITHOUT ROWID;

CREATE INDEX profiles_by_expiry ON profiles (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX profiles_by_label ON profiles (label COLLATE NOCASE) WHERE label != '';
CREATE INDEX profiles_undecided ON profiles (first_contact, level) WHERE source = 'setup-default';

-- The messages that have been charged to a budget.
CREATE TABLE charges (
    digest BLOB PRIMARY KEY,
    at     INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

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
    answers     INTEGER NOT NULL,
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
    answers     INTEGER NOT NULL
) STRICT;

CREATE INDEX acceptances_by_host ON acceptances (host);
