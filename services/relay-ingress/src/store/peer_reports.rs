//! Applying a peer's reports to the outbox. A report affects only messages that were sent to that peer.

use std::time::Duration;

use doorkeep_domain::{DAY, MessageId, PeerId, Timestamp};
use doorkeep_policy::Route;
use doorkeep_store::Queries;
use doorkeep_text::truncate_text;
use rusqlite::{Connection, Result, ToSql};

use super::{
    columns::RouteColumn,
    outbox::MAX_DETAIL_CHARS,
    predicates::{OUTBOX_REPORTABLE, OUTBOX_UNACKED, Sql, format_sql},
};
use crate::domain::{InboundMessage, PAIRING_THREAD_PREFIX, PeerReport, PeerStatus, ReportTarget};

/// The age up to which plaintext counts as recent. A relay queues a message for this long.
const RECENT_PERIOD: Duration = DAY;

const SET_STATUS: &str = "state = ?1, detail = ?2, report_rank = ?3, failure_reason = NULL";

static UPDATE_BY_ID: Sql = format_sql!(
    "UPDATE outbox SET {SET_STATUS}
     WHERE message_id = ?5 AND recipient = ?4 AND {OUTBOX_REPORTABLE} AND report_rank <= ?3"
);
/// A duplicate of the ack changes nothing.
pub(super) static UPDATE_OLDEST_ON_THREAD: Sql = format_sql!(
    "UPDATE outbox SET {SET_STATUS}, ack_id = ?5 WHERE seq = (
         SELECT seq FROM outbox
         WHERE recipient = ?4 AND thread_id = ?6 AND {OUTBOX_UNACKED} AND attempts > 0 AND report_rank = 0
         ORDER BY seq LIMIT 1
     ) AND NOT EXISTS (SELECT 1 FROM outbox WHERE ack_id = ?5 AND recipient = ?4)"
);
/// It excludes the threads of pairing, whose first step is always plaintext.
pub(super) static UPDATE_RECENT_PLAINTEXT: Sql = format_sql!(
    "UPDATE outbox SET {SET_STATUS}
     WHERE recipient = ?4 AND {OUTBOX_UNACKED} AND attempts > 0 AND report_rank = 0 AND route = ?5
       AND created_at > ?6 AND thread_id NOT LIKE '{PAIRING_THREAD_PREFIX}%'"
);

/// Applies the `report` that `peer` sent in `ack`.
pub fn record_report(db: &Connection, peer: PeerId, report: &PeerReport, ack: &InboundMessage) -> Result<()> {
    let PeerReport { status, target } = report;
    match target {
        ReportTarget::Messages(ids) => record_status(db, peer, status, ids),
        ReportTarget::OldestOnThread => update_status(
            db,
            &UPDATE_OLDEST_ON_THREAD,
            peer,
            status,
            &[&ack.id.as_str(), &ack.thread_id.as_str()],
        ),
        ReportTarget::RecentPlaintext => {
            let cutoff = (Timestamp::from(ack.arrived_at) - RECENT_PERIOD).as_millis();
            update_status(
                db,
                &UPDATE_RECENT_PLAINTEXT,
                peer,
                status,
                &[&RouteColumn(Route::Plaintext), &cutoff],
            )
        }
    }
}

pub fn record_status(db: &Connection, peer: PeerId, status: &PeerStatus, ids: &[MessageId]) -> Result<()> {
    ids.iter().try_for_each(|id| update_status(db, &UPDATE_BY_ID, peer, status, &[&id.as_str()]))
}

/// Binds `status` to `?1` to `?3`, `peer` to `?4`, and `filter_params` from `?5` on.
fn update_status(
    db: &Connection,
    sql: &str,
    peer: PeerId,
    status: &PeerStatus,
    filter_params: &[&dyn ToSql],
) -> Result<()> {
    let (detail, rank) = (truncate_text(&status.detail, MAX_DETAIL_CHARS), status.rank as i32);
    let status_params: [&dyn ToSql; 4] = [&status.state, &detail, &rank, &peer.0];
    db.execute_cached(sql, rusqlite::params_from_iter(status_params.iter().chain(filter_params))).map(drop)
}
