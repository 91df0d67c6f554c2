-- The operator's agent started the thread, so its incoming messages go to that agent and start no session.
ALTER TABLE outbox ADD is_agents INTEGER NOT NULL DEFAULT 0;

CREATE INDEX outbox_by_thread ON outbox (recipient, thread_id);
