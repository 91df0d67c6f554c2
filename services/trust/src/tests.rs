//! Tests of the components together, on a temporary database and one thread as in the service.

use std::{
    path::Path,
    pin::pin,
    sync::{Arc, mpsc},
};

use doorkeep_domain::PeerId;
use doorkeep_policy::{Level, LevelTable, Mode, Outcome, Policy, Route, Source};
use doorkeep_store::ReadOnlyDatabase;
use doorkeep_telemetry::Telemetry;
use futures_util::{FutureExt, future::join};
use parking_lot::Mutex;
use tokio::{sync::oneshot, task::yield_now};

use crate::{
    admin::{
        Admin,
        import::{ImportEntry, import_profiles},
    },
    engine::{SharedEngine, VerdictEngine},
    error::TrustError,
    model::verdict::{Verdict, VerdictRequest},
    notifier::Notifier,
    pipeline::VerdictPipeline,
    queries::{PendingFilter, TrustQueries},
    statistics::Statistics,
    store::{TrustStore, profiles, state},
};

/// More than two batches.
const IMPORT_SIZE: u128 = 1200;

struct Fixture {
    database: ReadOnlyDatabase,
    queries: TrustQueries,
    engine: SharedEngine,
    pipeline: VerdictPipeline,
    admin: Admin,
}

impl Fixture {
    fn open_in(directory: &Path, mode: Mode) -> Self {
        let path = directory.join("trust.db");
        let (store, database) = (TrustStore::open(&path).unwrap(), ReadOnlyDatabase::new(&path));
        let (telemetry, _) = Telemetry::start("test").unwrap();
        let statistics =
            Arc::new(Mutex::new(Statistics::load_from(store.get_connection(), telemetry).unwrap()));
        let engine = VerdictEngine::new(store, Policy { mode, levels: LevelTable::default() }).unwrap();
        let (engine, notifier) = (Arc::new(Mutex::new(engine)), Arc::new(Notifier::default()));
        Self {
            queries: TrustQueries::new(database.clone(), engine.clone(), statistics.clone()),
            pipeline: VerdictPipeline::new(engine.clone(), statistics.clone(), notifier.clone()),
            admin: Admin::new(engine.clone(), statistics, notifier),
            database,
            engine,
        }
    }

    fn judge_message(&self, peer_number: u128) -> Verdict {
        let request = VerdictRequest {
            sender: Some(to_peer_id(peer_number)),
            message_id: "id".into(),
            operation: "message".into(),
            route: Route::Plaintext,
            arrived_at: None,
            defect: None,
            traceparent: String::new(),
            is_retry: false,
            may_be_credential: false,
        };
        self.pipeline.judge_batch(vec![request]).unwrap()[0]
    }

    fn has_profile(&self, peer_number: u128) -> bool {
        profiles::find_profile(self.engine.lock().get_connection(), to_peer_id(peer_number))
            .unwrap()
            .is_some()
    }

    async fn wait_for_profile(&self, peer_number: u128) {
        while !self.has_profile(peer_number) {
            yield_now().await;
        }
    }
}

fn to_peer_id(number: u128) -> PeerId {
    PeerId(number.to_be_bytes())
}

fn build_import_entries() -> Vec<ImportEntry> {
    let build_entry = |peer_number| ImportEntry {
        fingerprint: to_peer_id(peer_number).to_string(),
        public_key: String::new(),
        level: Some(Level::Trusted),
        source: Some(Source::UserGranted),
        is_first_contact: false,
        is_invite_paired: false,
        is_sealed_seen: false,
        allowed: Vec::new(),
        blocked: Vec::new(),
        granted_at: None,
        message_count: 0,
        last_seen: None,
        label: String::new(),
    };
    (1..=IMPORT_SIZE).map(build_entry).collect()
}

#[test]
fn verdict_is_answered_while_reports_are_blocked() {
    // With one blocking thread, a query that does not return blocks every later report.
    let runtime = tokio::runtime::Builder::new_current_thread().max_blocking_threads(1).enable_all().build();
    runtime.unwrap().block_on(async {
        let directory = tempfile::tempdir().unwrap();
        let fixture = Fixture::open_in(directory.path(), Mode::DryRun);
        fixture.judge_message(1);

        let ((started_sender, started), (release_sender, release)) = (oneshot::channel(), mpsc::channel());
        let mut open_query = pin!(fixture.database.read(move |db| {
            let count_before = profiles::count_first_contacts(db)?;
            started_sender.send(()).unwrap();
            release.recv().unwrap();
            Ok::<_, TrustError>([count_before, profiles::count_first_contacts(db)?])
        }));
        assert!(open_query.as_mut().now_or_never().is_none());
        started.await.unwrap();
        let mut pending = pin!(fixture.queries.list_pending(PendingFilter::default()));
        let mut rollout = pin!(fixture.queries.build_rollout_report(None));
        assert!(pending.as_mut().now_or_never().is_none() && rollout.as_mut().now_or_never().is_none());

        assert_eq!(fixture.judge_message(2).outcome, Outcome::Admit);
        assert!(fixture.has_profile(2));

        release_sender.send(()).unwrap();
        assert_eq!(open_query.await.unwrap(), [1, 1]);
        // The statistics were copied before the second verdict, and the profiles are read after it.
        assert_eq!(Vec::from_iter(pending.await.unwrap().iter().map(|entry| entry.peer)), [to_peer_id(1)]);
        assert_eq!(rollout.await.unwrap().mode_admitted_count, 2);
    });
}

#[tokio::test]
async fn verdict_is_answered_between_import_batches() {
    let directory = tempfile::tempdir().unwrap();
    let fixture = Fixture::open_in(directory.path(), Mode::Enforce);
    let judge_during_import = async {
        fixture.wait_for_profile(1).await;
        [1, IMPORT_SIZE].map(|peer_number| fixture.judge_message(peer_number).outcome)
    };
    let (summary, outcomes) =
        join(import_profiles(&fixture.admin, build_import_entries()), judge_during_import).await;
    assert_eq!(outcomes, [Outcome::Admit, Outcome::Refuse]);
    assert_eq!(u128::from(summary.unwrap().imported_count), IMPORT_SIZE);
    assert_eq!(fixture.judge_message(IMPORT_SIZE).outcome, Outcome::Admit);
}

#[tokio::test]
async fn import_with_invalid_last_entry_changes_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let fixture = Fixture::open_in(directory.path(), Mode::Enforce);
    let mut entries = build_import_entries();
    entries.last_mut().unwrap().level = None;
    assert!(matches!(import_profiles(&fixture.admin, entries).await, Err(TrustError::InvalidInput { .. })));
    drop(fixture.admin.lock_admin_writes().await.unwrap());
    assert!(!fixture.has_profile(1));
}

#[tokio::test]
async fn interrupted_import_is_finished_at_the_next_start() {
    let directory = tempfile::tempdir().unwrap();
    let fixture = Fixture::open_in(directory.path(), Mode::Enforce);
    tokio::select! {
        biased;
        _ = import_profiles(&fixture.admin, build_import_entries()) => panic!("the import did not yield"),
        () = fixture.wait_for_profile(1) => assert!(!fixture.has_profile(IMPORT_SIZE)),
    }
    drop(fixture);

    let fixture = Fixture::open_in(directory.path(), Mode::Enforce);
    drop(fixture.admin.lock_admin_writes().await.unwrap());
    assert!((1..=IMPORT_SIZE).all(|peer_number| fixture.has_profile(peer_number)));
    assert!(state::load_unfinished_plan(fixture.engine.lock().get_connection()).unwrap().is_none());
}
