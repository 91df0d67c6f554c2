-- The result of all migrations. Times are milliseconds since the Unix epoch.

CREATE TABLE sessions (
    id                 INTEGER PRIMARY KEY AUTOINCREMENT,
    name               TEXT NOT NULL,
    tmux_name          TEXT NOT NULL UNIQUE,
    platform           TEXT, -- relay, telegram or slack
    platform_id        TEXT,
    thread             BLOB, -- doorkeep.session.v1.Thread, for a peer's session
    profile            TEXT NOT NULL,
    workspace          TEXT, -- the operator's choice, if any
    resume_id          TEXT NOT NULL,
    has_conversation   INTEGER NOT NULL, -- the agent has saved the conversation `resume_id`
    status             INTEGER NOT NULL, -- doorkeep.session.v1.SessionStatus
    detail             TEXT NOT NULL, -- why the last run ended, without program output
    token_digest       BLOB UNIQUE, -- NULL unless the session is live
    launched_for       TEXT, -- the refresh that started the last run
    started_at         INTEGER, -- also the id of the last run
    last_turn_at       INTEGER,
    ended_at           INTEGER,
    failed_starts      INTEGER NOT NULL, -- consecutive runs that failed without a turn
    launch_digest      BLOB, -- SHA-256 of the last run's launch settings; NULL never matches
    recovery_step      TEXT NOT NULL DEFAULT 'inactive', -- see model/conversation.rs
    previous_resume_id TEXT, -- restored if the current run ends without a turn
    detail_code        TEXT, -- see model/cause.rs
    output_tail        TEXT, -- the program's last lines, which may quote a peer
    UNIQUE (platform, platform_id)
) STRICT;

CREATE INDEX sessions_live ON sessions (id) WHERE status IN (1, 2);

-- Every prompt that was pasted, or was about to be.
CREATE TABLE pastes (
    id      TEXT PRIMARY KEY, -- PEER:MESSAGE_ID, or a refresh's id for its follow-up prompt
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    owner   TEXT, -- the owner of the turn: a fingerprint, empty for strangers, NULL for the operator
    at      INTEGER NOT NULL, -- when the last attempt began
    is_read INTEGER NOT NULL -- the program has confirmed it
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
    state       INTEGER NOT NULL, -- doorkeep.session.v1.RefreshState
    cause       TEXT NOT NULL, -- it may include the output of the program or the respawner
    finished_at INTEGER,
    follow_up   TEXT NOT NULL, -- cleared when the refresh ends
    cause_code  TEXT -- see model/cause.rs
) STRICT;

CREATE UNIQUE INDEX refreshes_under_way ON refreshes (session) WHERE state = 1;
CREATE INDEX refreshes_by_session ON refreshes (session, accepted_at);

-- Single values: the retention clock.
CREATE TABLE state (name TEXT PRIMARY KEY, value ANY) STRICT;
