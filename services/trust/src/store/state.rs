//! The `state` table's single values. `pending.rs` has the keys `pending N`, and the retention clock has
//! `retention clock`.
//!
//! A missing key reads as its default, so renaming one requires a migration.

use doorkeep_domain::Timestamp;
use doorkeep_policy::{Mode, Usage};
use doorkeep_proto::{Message, trust::v1::FindJudgementsResponse};
use doorkeep_store::{Queries, TextColumn, load_state, save_state};
use rusqlite::{Connection, Result};

use crate::{
    model::{counters::Counters, plan::Plan, verdict::VerdictRecord},
    store::verdict_codec::{decode_record, encode_record},
};

const MODE_KEY: &str = "mode";
const COUNTERS_KEY: &str = "counters";
const SHARED_USAGE_KEY: &str = "shared usage";
const LATEST_TIME_KEY: &str = "latest time seen";
const RECENT_VERDICTS_KEY: &str = "recent judgements";
const GRANT_PLAN_KEY: &str = "unfinished plan";
const IMPORT_PLAN_KEY: &str = "unfinished import";
const PLAN_CURSOR_KEY: &str = "unfinished plan's next peer";

pub fn load_mode(db: &Connection) -> Result<Option<Mode>> {
    Ok(db.get_state(MODE_KEY)?.map(|TextColumn(mode)| mode))
}

pub fn save_mode(db: &Connection, mode: Mode) -> Result<()> {
    db.set_state(MODE_KEY, <&str>::from(mode))
}

pub fn load_counters(db: &Connection) -> Result<Counters> {
    load_state(db, COUNTERS_KEY)
}

pub fn save_counters(db: &Connection, counters: &Counters) -> Result<()> {
    save_state(db, COUNTERS_KEY, counters)
}

pub fn load_shared_usage(db: &Connection) -> Result<Usage> {
    load_state(db, SHARED_USAGE_KEY)
}

pub fn save_shared_usage(db: &Connection, usage: &Usage) -> Result<()> {
    save_state(db, SHARED_USAGE_KEY, usage)
}

pub fn load_latest_time(db: &Connection) -> Result<Option<Timestamp>> {
    Ok(db.get_state(LATEST_TIME_KEY)?.map(Timestamp::from_millis))
}

pub fn save_latest_time(db: &Connection, time: Timestamp) -> Result<()> {
    db.set_state(LATEST_TIME_KEY, time.as_millis())
}

pub fn load_recent_verdicts(db: &Connection) -> anyhow::Result<Vec<VerdictRecord>> {
    let bytes: Vec<u8> = db.get_state(RECENT_VERDICTS_KEY)?.unwrap_or_default();
    Ok(FindJudgementsResponse::decode(&*bytes)?.judgements.into_iter().filter_map(decode_record).collect())
}

pub fn save_recent_verdicts(db: &Connection, records: impl Iterator<Item = VerdictRecord>) -> Result<()> {
    let judgements = records.map(encode_record).collect();
    db.set_state(RECENT_VERDICTS_KEY, FindJudgementsResponse { judgements }.encode_to_vec())
}

/// Returns the plan with the index of its first unapplied peer. At most one plan is stored.
pub fn load_unfinished_plan(db: &Connection) -> Result<Option<(Plan, usize)>> {
    let plan = match load_state(db, GRANT_PLAN_KEY)? {
        Some(plan) => Some(Plan::Grant(plan)),
        None => load_state::<Option<_>>(db, IMPORT_PLAN_KEY)?.map(Plan::Import),
    };
    plan.map(|plan| Ok((plan, load_state(db, PLAN_CURSOR_KEY)?))).transpose()
}

pub fn save_unfinished_plan(db: &Connection, plan: &Plan) -> Result<()> {
    match plan {
        Plan::Grant(plan) => save_state(db, GRANT_PLAN_KEY, &Some(plan))?,
        Plan::Import(plan) => save_state(db, IMPORT_PLAN_KEY, &Some(plan))?,
    }
    save_plan_cursor(db, 0)
}

pub fn save_plan_cursor(db: &Connection, next_index: usize) -> Result<()> {
    save_state(db, PLAN_CURSOR_KEY, &next_index)
}

pub fn delete_unfinished_plan(db: &Connection) -> Result<()> {
    let keys = [GRANT_PLAN_KEY, IMPORT_PLAN_KEY, PLAN_CURSOR_KEY];
    db.execute_cached("DELETE FROM state WHERE name IN (?, ?, ?)", keys).map(drop)
}
