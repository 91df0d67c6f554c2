-- SHA-256 of the settings that the current run was launched with. NULL never matches.
ALTER TABLE sessions ADD launch_digest BLOB;
-- The step of the check for a lost conversation: see model/conversation.rs.
ALTER TABLE sessions ADD recovery_step TEXT NOT NULL DEFAULT 'inactive';
-- The conversation to restore if the current run ends without a turn.
ALTER TABLE sessions ADD previous_resume_id TEXT;

CREATE TABLE state (name TEXT PRIMARY KEY, value ANY) STRICT;
