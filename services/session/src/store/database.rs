//! The connections, and the transactions that span several tables.

use std::{path::Path, sync::Arc, time::Duration};

use doorkeep_domain::{SessionId, Timestamp};
use doorkeep_policy::refresh::{RefreshContext, Refusal, Turn, authorize_refresh};
use doorkeep_store::{Database, ReadOnlyDatabase, open_database, retention_clock::RetentionClock};
use doorkeep_system::clock;
use rusqlite::Connection;

use super::{
    pastes::{self, TurnLimits},
    refreshes, sessions,
};
use crate::{
    error::{Result, SessionError},
    model::{
        deferral::Deferral,
        record::SessionRecord,
        refresh::{RefreshJob, RefreshOutcome, RefreshRequest},
        thread::Owner,
    },
};

const MIGRATIONS: &[&str] = &[
    include_str!("migrations/0001_initial.sql"),
    include_str!("migrations/0002_launch_state.sql"),
    include_str!("migrations/0003_cause_codes.sql"),
];
/// How long the outcome of a refresh is kept, and a peer's session after its last run.
const RETENTION_PERIOD: Duration = Duration::from_hours(90 * 24);

/// A write that commits together with a session's row.
#[derive(Clone, Debug)]
pub enum StoreChange {
    ConfirmPaste { paste_id: String },
    FinishRefresh(RefreshOutcome),
}

#[derive(Debug)]
pub enum PromptAdmission {
    /// The paste is recorded. `is_repeat` means that an earlier attempt may have reached the program.
    Admitted {
        started_at: Timestamp,
        is_repeat: bool,
    },
    AlreadyConfirmed,
    LimitExceeded(Deferral),
}

/// The inputs of a refresh's authorization that are not stored.
#[derive(Clone, Copy)]
pub struct RefreshConditions {
    pub has_slack_respawner: bool,
    pub can_start: bool,
    pub turn: Turn,
}

pub struct SessionStore {
    /// Declared first, so that it closes first: only a read-write connection that closes last removes the WAL.
    reader: ReadOnlyDatabase,
    writer: Database,
    retention_clock: Arc<RetentionClock>,
}

impl SessionStore {
    /// Blocks. It resets every backoff, since the settings may have been repaired before this start.
    pub fn open_file(path: &Path) -> anyhow::Result<Self> {
        let db = open_database(path, MIGRATIONS)?;
        sessions::reset_failed_start_counts(&db)?;
        let retention_clock = RetentionClock::load(&db, sessions::find_latest_start_time(&db)?)?.into();
        Ok(Self { reader: ReadOnlyDatabase::new(path), writer: Database::new(db), retention_clock })
    }

    /// Runs `query` in one snapshot.
    pub async fn run_query<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> rusqlite::Result<T> {
        self.reader.read(query).await
    }

    /// Commits `operation` unless it fails.
    pub async fn run_transaction<T: Send + 'static>(
        &self,
        operation: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let transact = |db: &mut Connection| {
            let transaction = db.transaction()?;
            let output = operation(&transaction)?;
            transaction.commit()?;
            Ok::<_, SessionError>(output)
        };
        self.writer.write(transact).await
    }

    /// For the metrics exporter's thread.
    pub fn count_active_blocking(&self) -> rusqlite::Result<usize> {
        Ok(sessions::list_active(&self.writer.lock())?.len())
    }

    pub async fn save_session(&self, record: SessionRecord, changes: Vec<StoreChange>) -> Result<()> {
        self.run_transaction(move |db| {
            for change in &changes {
                match change {
                    StoreChange::ConfirmPaste { paste_id } => pastes::confirm_paste(db, paste_id)?,
                    StoreChange::FinishRefresh(outcome) => refreshes::save_outcome(db, outcome)?,
                }
            }
            Ok(sessions::update_session(db, &record)?)
        })
        .await
    }

    /// Checks the turn limits, records the paste and saves `record`, in one transaction. A prompt
    /// without an `owner` and a repeated prompt are exempt from the limits.
    pub async fn try_begin_prompt(
        &self,
        record: SessionRecord,
        paste_id: String,
        owner: Option<Owner>,
        limits: TurnLimits,
    ) -> Result<PromptAdmission> {
        self.run_transaction(move |db| {
            let (earlier_attempt, now) = (pastes::find_paste(db, &paste_id)?, clock::now());
            if earlier_attempt.is_some_and(|paste| paste.is_confirmed) {
                return Ok(PromptAdmission::AlreadyConfirmed);
            }
            if let (None, Some(owner)) = (earlier_attempt, owner)
                && let Some(deferral) = pastes::find_exceeded_limit(db, limits, owner, Some(record.id), now)?
            {
                return Ok(PromptAdmission::LimitExceeded(deferral));
            }
            pastes::upsert_paste(db, &paste_id, record.id, owner, now)?;
            sessions::update_session(db, &record)?;
            Ok(PromptAdmission::Admitted { started_at: now, is_repeat: earlier_attempt.is_some() })
        })
        .await
    }

    /// Authorizes `request` and inserts `job`, if there is one, in one transaction.
    pub async fn try_accept_refresh(
        &self,
        session_id: SessionId,
        request: &RefreshRequest,
        conditions: RefreshConditions,
        job: Option<RefreshJob>,
    ) -> Result<std::result::Result<(), Refusal>> {
        let (force, is_self_request, reason) =
            (request.is_forced, request.is_self_request, request.reason.clone());
        self.run_transaction(move |db| {
            let (record, now) = (sessions::find_by_id(db, session_id)?, clock::now());
            let context = RefreshContext {
                bound_platform: record.as_ref().and_then(|record| Some(record.binding.as_ref()?.platform)),
                has_slack_respawner: conditions.has_slack_respawner,
                is_running: record.is_some_and(|record| record.is_live()),
                is_refreshing: refreshes::has_pending_job(db, session_id)?,
                attempts: refreshes::list_recent_attempts(db, session_id, now)?,
                can_start: conditions.can_start,
                turn: conditions.turn,
                force,
                is_self_request,
            };
            let authorization = authorize_refresh(&context, now);
            if let (Ok(()), Some(job)) = (authorization, job) {
                refreshes::insert_job(db, &job, &reason, now)?;
            }
            Ok(authorization)
        })
        .await
    }

    /// Deletes expired pastes and refreshes, and returns the expired sessions.
    pub async fn delete_expired_rows(&self) -> Result<Vec<SessionRecord>> {
        let retention_clock = self.retention_clock.clone();
        self.run_transaction(move |db| {
            // A time written by a clock that was ahead would count against the limits until it is reached.
            pastes::clamp_future_times(db, clock::now())?;
            refreshes::clamp_future_times(db, clock::now())?;
            retention_clock.save(db)?;
            let now = retention_clock.now();
            pastes::delete_expired(db, now)?;
            refreshes::delete_finished_before(db, now - RETENTION_PERIOD)?;
            Ok(sessions::list_expired(db, now - RETENTION_PERIOD)?)
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;
    use crate::{
        model::{record::SessionStatus, thread::create_test_thread},
        store::sessions::NewSession,
    };

    fn create_database(migrations: &[&str]) -> Connection {
        let db = Connection::open_in_memory().unwrap();
        migrations.iter().for_each(|sql| db.execute_batch(sql).unwrap());
        db
    }

    fn create_new_session() -> NewSession {
        let thread = create_test_thread();
        NewSession {
            name: "a".into(),
            tmux_name: "a".parse().unwrap(),
            profile: "echo".into(),
            binding: Some((&thread.key).into()),
            thread: Some(thread),
        }
    }

    #[test]
    fn schema_matches_migrations() {
        doorkeep_store::check_schema(MIGRATIONS, include_str!("schema.sql")).unwrap();
    }

    #[test]
    fn live_predicate_matches_the_enum() {
        use SessionStatus::{Completed, Failed, Running, Starting, Stopped};
        let db = create_database(MIGRATIONS);
        let mut record = sessions::insert_session(&db, &create_new_session()).unwrap();
        for status in [Starting, Running, Completed, Failed, Stopped] {
            record.status = status;
            sessions::update_session(&db, &record).unwrap();
            let expected = Vec::from_iter(record.is_live().then(|| record.clone()));
            assert_eq!(sessions::list_active(&db).unwrap(), expected);
        }
    }

    #[test]
    fn migration_moves_program_output_out_of_the_detail() {
        let db = create_database(&MIGRATIONS[..2]);
        let detail = "é exited; its last lines:\npeer text; its last lines:\nmore";
        let sql = "INSERT INTO sessions (name, tmux_name, profile, resume_id, has_conversation, status, detail, failed_starts)
                   VALUES ('a', 'a', 'echo', 'c', 0, 4, ?, 1)";
        db.execute(sql, [detail]).unwrap();
        db.execute_batch(MIGRATIONS[2]).unwrap();
        let cause = sessions::find_by_tmux_name(&db, "a").unwrap().unwrap().detail;
        assert_eq!((&*cause.message, &*cause.format_with_output()), ("é exited", detail));
    }

    #[test]
    fn insert_reports_a_failed_commit() {
        let db = create_database(MIGRATIONS);
        // As on a full disk, the insert succeeds and only its commit fails.
        db.execute_batch(
            "CREATE TABLE orphans (session REFERENCES sessions (id) DEFERRABLE INITIALLY DEFERRED);
             CREATE TRIGGER orphan AFTER INSERT ON sessions BEGIN INSERT INTO orphans VALUES (-1); END;",
        )
        .unwrap();
        assert!(sessions::insert_session(&db, &create_new_session()).is_err());
    }

    #[tokio::test]
    async fn concurrent_prompts_do_not_exceed_the_turn_limit() {
        let directory = tempfile::tempdir().unwrap();
        let store = SessionStore::open_file(&directory.path().join("session.db")).unwrap();
        let record = sessions::insert_session(&store.writer.lock(), &create_new_session()).unwrap();
        let (owner, limits) = (create_test_thread().get_owner(), TurnLimits { per_thread: 3, total: 100 });
        let attempts = (0..8)
            .map(|index| store.try_begin_prompt(record.clone(), index.to_string(), Some(owner), limits));
        let admissions = join_all(attempts).await.into_iter().map(Result::unwrap);
        assert_eq!(
            admissions.filter(|admission| matches!(admission, PromptAdmission::Admitted { .. })).count(),
            3
        );
    }
}
