//! Importing instar's profiles.

use doorkeep_domain::Timestamp;
use doorkeep_policy::{Level, LevelTable, PeerProfile, Source};
use doorkeep_system::run_blocking;
use doorkeep_threadline::PublicKey;
use strum::VariantArray;

use crate::{
    admin::writer::Admin,
    error::{Argument, InputError, Result},
    model::plan::{ImportPlan, ImportedProfile, Plan, merge_operations},
    validation::{parse_label, parse_operations},
};

/// One profile as the caller sent it.
pub struct ImportEntry {
    pub fingerprint: String,
    /// In hex, or empty.
    pub public_key: String,
    pub level: Option<Level>,
    pub source: Option<Source>,
    pub is_first_contact: bool,
    pub is_invite_paired: bool,
    pub is_sealed_seen: bool,
    /// instar's list, which replaces the level's operations unless it is empty.
    pub allowed: Vec<String>,
    pub blocked: Vec<String>,
    pub granted_at: Option<Timestamp>,
    pub message_count: u64,
    pub last_seen: Option<Timestamp>,
    pub label: String,
}

pub struct ImportSummary {
    pub imported_count: u64,
    pub unchanged_count: u64,
}

/// Imports every entry or, if one is invalid, none.
pub async fn import_profiles(admin: &Admin, entries: Vec<ImportEntry>) -> Result<ImportSummary> {
    let _write_guard = admin.lock_admin_writes().await?;
    let (entry_count, time) = (entries.len() as u64, admin.run_step(|_, _, now| Ok(now))?);
    let plan = run_blocking(move || build_plan(entries, time)).await?;
    let imported_count = admin.execute_plan(&Plan::Import(plan)).await?;
    Ok(ImportSummary { imported_count, unchanged_count: entry_count - imported_count })
}

fn build_plan(entries: Vec<ImportEntry>, time: Timestamp) -> Result<ImportPlan> {
    let levels = LevelTable::default();
    let parse = |entry: ImportEntry| {
        parse_entry(&entry, &levels, time)
            .map_err(|cause| cause.for_argument(Argument::PeerName(entry.fingerprint)))
    };
    Ok(ImportPlan { time, profiles: entries.into_iter().map(parse).collect::<Result<_>>()? })
}

fn parse_entry(
    entry: &ImportEntry,
    levels: &LevelTable,
    now: Timestamp,
) -> Result<ImportedProfile, InputError> {
    let peer = entry.fingerprint.parse()?;
    let level = entry.level.ok_or(InputError::MissingField { field: "level" })?;
    let key = (!entry.public_key.is_empty()).then(|| entry.public_key.parse::<PublicKey>()).transpose()?;
    if let Some(actual) = key.map(|key| key.fingerprint()).filter(|&actual| actual != peer) {
        return Err(InputError::FingerprintMismatch { actual });
    }
    let (allowed, mut blocked) = diff_against_level(levels, level, parse_operations(&entry.allowed)?);
    merge_operations(&mut blocked, &parse_operations(&entry.blocked)?);
    let profile = PeerProfile {
        first_contact: entry.is_first_contact,
        pinned_key: key.map(|key| *key.as_bytes()),
        invite_paired: entry.is_invite_paired && key.is_some(),
        sealed_seen: entry.is_sealed_seen && key.is_some(),
        allowed,
        blocked,
        ..PeerProfile::new(level, entry.source.ok_or(InputError::MissingField { field: "source" })?)
    };
    let count_error = InputError::TooLarge { value: entry.message_count, maximum: i64::MAX.cast_unsigned() };
    Ok(ImportedProfile {
        peer: peer.0,
        profile,
        granted_at: entry.granted_at.unwrap_or(now),
        message_count: entry.message_count.try_into().or(Err(count_error))?,
        last_seen: entry.last_seen,
        label: parse_label(&entry.label).unwrap_or_default(),
    })
}

/// Returns the operations that `listed` adds to those of `level`, and the operations that it removes.
fn diff_against_level(levels: &LevelTable, level: Level, listed: Vec<String>) -> (Vec<String>, Vec<String>) {
    let included_levels = &Level::VARIANTS[..=level as usize];
    let defaults = included_levels.iter().flat_map(|&level| &levels.get_permissions(level).added_operations);
    let removed =
        defaults.filter(|operation| !listed.is_empty() && !listed.contains(operation)).cloned().collect();
    let is_added =
        |operation: &String| levels.find_required_level(operation).is_none_or(|required| required > level);
    (listed.into_iter().filter(is_added).collect(), removed)
}
