//! Tests that involve several of the store's modules.

use std::{fs, time::Duration};

use doorkeep_domain::{DAY, DeferReason, HOUR, PeerId, ThreadKey, Timestamp};
use doorkeep_policy::Route;
use doorkeep_store::{Database, Queries, check_schema, open_database};
use doorkeep_telemetry::Trace;
use rusqlite::{Connection, ToSql};
use tempfile::TempDir;

use super::{
    credentials::{self, CredentialEraser},
    inbox::{self, FinalState},
    message_id_index::MessageIdIndex,
    migrations::MIGRATIONS,
    outbox::{self, SendResult},
    peer_reports,
    retention::Retention,
};
use crate::domain::{
    Deferral, FailureReason, InboxState, Origin, OutboxMessage, OutboxState, PeerStatus, WithholdReason,
};

const PEER: PeerId = PeerId([1; 16]);

fn create_database() -> (TempDir, Connection) {
    let directory = tempfile::tempdir().unwrap();
    let db = open_database(&directory.path().join("test.db"), MIGRATIONS).unwrap();
    (directory, db)
}

fn insert_inbox_row(db: &Connection, seq: i64, state: impl ToSql, arrived_at: Timestamp) {
    let sql = "INSERT INTO inbox (seq, sender, message_id, thread_id, operation, route, arrived_at, verdict,
                   traceparent, expects_ack, wants_kinded_acks, state, text)
               VALUES (?1, ?2, ?1, '', '', 1, ?3, x'', ?4, 0, 0, ?5, '')";
    db.execute_cached(sql, (seq, PEER.0, arrived_at.as_millis(), Trace::generate().to_string(), state))
        .unwrap();
}

async fn prune_before(db: Connection, cutoff: Timestamp) -> Database {
    let (retention, id_index) = (Retention::load(&db, 3 * DAY).unwrap(), MessageIdIndex::load(&db).unwrap());
    let database = Database::new(db);
    retention.prune_before(&database, &id_index, &CredentialEraser::default(), cutoff).await.unwrap();
    database
}

#[test]
fn schema_matches_migrations() {
    check_schema(MIGRATIONS, include_str!("schema.sql")).unwrap();
}

#[test]
fn queries_use_partial_indexes() {
    let (_directory, db) = create_database();
    for (sql, expected_step) in [
        (&inbox::SELECT_WAITING, "inbox_waiting (seq>?)"),
        (&inbox::SELECT_FOR_SESSION, "inbox_delivered (sender=? AND thread_id=?)"),
        (&inbox::SELECT_DELIVERED_SINCE, "inbox_delivered (sender=? AND thread_id=?)"),
        (&inbox::SELECT_ANY_DELIVERED, "inbox_delivered (sender=? AND thread_id=?)"),
        (&outbox::COUNT_PENDING, "outbox_pending"),
        (&outbox::COUNT_PENDING_TO_PEER, "outbox_pending (recipient=?)"),
        (&outbox::SELECT_QUEUE_HEADS, "outbox_pending"),
        (&outbox::RESET_RETRY_TIMES, "outbox_pending"),
        (&outbox::SELECT_REPLIES, "outbox_replies (reply_to=?)"),
        (&peer_reports::UPDATE_OLDEST_ON_THREAD, "outbox_unacked (recipient=? AND thread_id=?)"),
        (&peer_reports::UPDATE_OLDEST_ON_THREAD, "outbox_by_ack (ack_id=?)"),
        (&peer_reports::UPDATE_RECENT_PLAINTEXT, "outbox_unacked (recipient=?)"),
    ] {
        let mut statement = db.prepare(&format!("EXPLAIN QUERY PLAN {}", **sql)).unwrap();
        let steps = statement.raw_query().mapped(|row| row.get::<_, String>("detail"));
        let plan = Vec::from_iter(steps.map(Result::unwrap)).join("\n");
        assert!(plan.contains(&format!("INDEX {expected_step}")), "{}\n{plan}", **sql);
    }
}

#[test]
fn migration_from_first_schema_keeps_ids_and_credentials_and_sets_no_code() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("test.db");
    let old_db = open_database(&path, &MIGRATIONS[..1]).unwrap();
    let sql = "INSERT INTO inbox VALUES (7, ?, 'id', 't', 'credential-share', 2, 5, x'', ?, 1, 1, 'busy', NULL, 0, '')";
    old_db.execute_cached(sql, (PEER.0, Trace::generate().to_string())).unwrap();
    old_db.execute_cached("INSERT INTO credentials VALUES (7, 'secret')", []).unwrap();
    drop(old_db);

    let db = open_database(&path, MIGRATIONS).unwrap();
    let id_index = MessageIdIndex::load(&db).unwrap();
    assert_eq!(id_index.find_seq(&db, PeerId([2; 16]), &"id".into()), Ok(None));
    let message = id_index.find_message(&db, PEER, &"id".into()).unwrap().unwrap();
    assert_eq!((message.defer_reason, message.withhold_reason), (None, None));
    assert_eq!(credentials::reveal_text(&db, message).unwrap().text, "secret");
    db.execute_cached("DELETE FROM inbox", []).unwrap();
    assert_eq!(db.query_count("SELECT count(*) FROM credentials", []), Ok(0));
}

#[test]
fn final_state_replaces_defer_reason() {
    let (_directory, mut db) = create_database();
    let load_codes = |db: &Connection| {
        let message = inbox::get_message(db, 1).unwrap().unwrap();
        (message.defer_reason, message.withhold_reason)
    };
    insert_inbox_row(&db, 1, InboxState::Waiting, Timestamp::EPOCH);
    let deferral = Deferral { reason: Some(DeferReason::SessionLimit), ..Deferral::default() };
    inbox::record_deferral(&db, 1, &deferral).unwrap();
    assert_eq!(load_codes(&db), (Some(DeferReason::SessionLimit), None));

    let state = FinalState::Withheld { reason: WithholdReason::TrustChanged, detail: "revoked" };
    inbox::set_final_state(&mut db, 1, &state, Timestamp::EPOCH).unwrap();
    assert_eq!(load_codes(&db), (None, Some(WithholdReason::TrustChanged)));
}

#[test]
fn outbox_state_never_regresses_and_failure_reason_follows_it() {
    use {FailureReason::*, OutboxState::*};
    let (_directory, db) = create_database();
    let message = OutboxMessage {
        thread: ThreadKey { peer: PEER, thread_id: "thread".into() },
        id: "id".into(),
        state: Pending,
        text: String::new(),
        route: Route::Plaintext,
        created_at: Timestamp::EPOCH,
        detail: String::new(),
        failure_reason: None,
    };
    assert_eq!(outbox::insert_message(&db, &message, "{}", Origin::default()), Ok(true));
    let load_state =
        || outbox::find_message(&db, &message.id).unwrap().map(|it| (it.state, it.failure_reason));
    for ((state, failure_reason), expected) in [
        ((Pending, Some(RateLimited)), (Pending, Some(RateLimited))),
        ((Queued, None), (Queued, None)),
        ((Pending, Some(QueueFull)), (Queued, None)),
        ((Failed, Some(Expired)), (Failed, Some(Expired))),
        ((Sent, None), (Failed, Some(Expired))),
    ] {
        let result = SendResult { state, failure_reason, detail: "", retry_at: Timestamp::EPOCH };
        outbox::record_send_result(&db, &message.id, &result).unwrap();
        assert_eq!(load_state(), Some(expected));
    }
    peer_reports::record_status(&db, PEER, &PeerStatus::new_read(), std::slice::from_ref(&message.id))
        .unwrap();
    assert_eq!(load_state(), Some((Failed, Some(Expired))));
}

#[tokio::test]
async fn pruning_deletes_only_old_terminal_rows_and_longer_retention_does_not_widen_replay_window() {
    const UNLISTED_STATE: u8 = 99;
    let get_day = |day| Timestamp::EPOCH + day * DAY;
    let (_directory, db) = create_database();
    insert_inbox_row(&db, 1, InboxState::Waiting, get_day(10));
    insert_inbox_row(&db, 2, UNLISTED_STATE, get_day(10));
    insert_inbox_row(&db, 3, InboxState::Delivered, get_day(10));
    insert_inbox_row(&db, 4, InboxState::Withheld, get_day(10));
    insert_inbox_row(&db, 5, InboxState::Delivered, get_day(19));
    let database = prune_before(db, get_day(17)).await;

    let remaining = database.lock().query_all("SELECT seq FROM inbox ORDER BY seq", [], |row| row.get("seq"));
    assert_eq!(remaining, Ok(vec![1, 2, 5]));
    let window = Retention::load(&database.lock(), 100 * DAY).unwrap().get_replay_window();
    assert!(!window.contains(get_day(10), get_day(20)));
    assert!(window.contains(get_day(12), get_day(20)));
    // The clock was wrong during the pruning, and is now an hour past the newest deleted row.
    let now = get_day(10) + HOUR;
    assert!(window.contains(now, now) && !window.contains(get_day(10), now));
}

fn format_secret(seq: i64) -> String {
    format!("<secret {seq}>")
}

/// Creates 30 delivered credentials of various lengths, each of which arrived at millisecond `seq`.
fn create_credentials() -> (TempDir, Connection) {
    let (directory, db) = create_database();
    for seq in 0..30 {
        insert_inbox_row(&db, seq, InboxState::Delivered, Timestamp::from_millis(seq));
        let text = format_secret(seq).repeat([4, 20, 100, 600][seq as usize % 4]);
        credentials::insert_credential(&db, seq, &text).unwrap();
    }
    (directory, db)
}

fn is_on_disk(directory: &TempDir, seq: i64) -> bool {
    let mut files = fs::read_dir(directory).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap());
    files.any(|bytes| String::from_utf8_lossy(&bytes).contains(&format_secret(seq)))
}

#[test]
fn erasing_one_of_many_leaves_no_copy() {
    let (directory, db) = create_credentials();
    for seq in (0..30).map(|index| index * 7 % 30) {
        assert!(credentials::load_text(&db, seq).unwrap().unwrap().starts_with(&format_secret(seq)));
        CredentialEraser::default().erase_credential(&db, seq).unwrap();
        assert!(!is_on_disk(&directory, seq), "{seq}");
    }
}

#[test]
fn erasing_never_waits_for_a_reader() {
    let (_directory, mut db) = create_credentials();
    let reader = Connection::open(db.path().unwrap()).unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM inbox").unwrap();
    db.busy_handler(Some(|_| std::process::abort())).unwrap();
    CredentialEraser::default().erase_credential(&db, 0).unwrap();
    assert_eq!((credentials::load_text(&db, 0), credentials::try_truncate_log(&db)), (Ok(None), Ok(false)));
}

#[tokio::test]
async fn pruning_leaves_no_copy_of_an_unread_credential() {
    let (directory, db) = create_credentials();
    let _database = prune_before(db, Timestamp::EPOCH + Duration::from_millis(2)).await;
    assert_eq!([0, 1, 2].map(|seq| is_on_disk(&directory, seq)), [false, false, true]);
}
