-- Times are milliseconds since the Unix epoch. Enums are stored as their numbers in the protos.

CREATE TABLE sessions (
    id               INTEGER PRIMARY KEY AUTOINCREMENT,
    name             TEXT NOT NULL,
    tmux_name        TEXT NOT NULL UNIQUE,
    platform         TEXT, -- relay, telegram or slack
    platform_id      TEXT,
    thread           BLOB, -- doorkeep.session.v1.Thread
    profile          TEXT NOT NULL,
    workspace        TEXT, -- the operator's choice, if any
    resume_id        TEXT NOT NULL,
    has_conversation INTEGER NOT NULL,
    status           INTEGER NOT NULL,
    detail           TEXT NOT NULL,
    token_digest     BLOB UNIQUE,
    launched_for     TEXT, -- the refresh that started the current program
    started_at       INTEGER,
    last_turn_at     INTEGER,
    ended_at         INTEGER,
    failed_starts    INTEGER NOT NULL,
    UNIQUE (platform, platform_id)
) STRICT;

CREATE INDEX sessions_live ON sessions (id) WHERE status IN (1, 2);

-- Every prompt that was pasted, or was about to be.
CREATE TABLE pastes (
    id      TEXT PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    owner   TEXT, -- the owner of the turn: a fingerprint, empty for strangers, NULL for the operator
    at      INTEGER NOT NULL,
    is_read INTEGER NOT NULL
) STRICT;

CREATE INDEX pastes_by_time ON pastes (at);
CREATE INDEX pastes_by_session ON pastes (session, at);

CREATE TABLE refreshes (
    id          TEXT PRIMARY KEY,
    session     INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    fresh       INTEGER NOT NULL,
    reason      TEXT NOT NULL,
    traceparent TEXT NOT NULL,
    accepted_at INTEGER NOT NULL,
    due_at      INTEGER NOT NULL,
    state       INTEGER NOT NULL,
    cause       TEXT NOT NULL,
    finished_at INTEGER,
    follow_up   TEXT NOT NULL
) STRICT;

CREATE UNIQUE INDEX refreshes_under_way ON refreshes (session) WHERE state = 1;
CREATE INDEX refreshes_by_session ON refreshes (session, accepted_at);
