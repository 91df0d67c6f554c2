//! Validating a command, and converting it to one update for each peer. Nothing is changed here.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    time::Duration,
};

use doorkeep_domain::{PeerId, Timestamp};
use doorkeep_policy::{Level, LevelTable, PeerProfile};
use doorkeep_system::run_blocking;
use doorkeep_threadline::Peer;
use futures_util::future::join_all;

use crate::{
    admin::{
        grants::command::{GrantCommand, GrantEntry, RevokeCommand},
        writer::Admin,
    },
    error::{InputError, Result},
    model::plan::{GrantPlan, GrantUpdate},
    peer_name::resolve_peer,
    validation::{
        check_reason, check_spelling, is_hex_identifier, parse_label, parse_note, parse_operations,
    },
};

const MAX_PEER_COUNT: usize = 500_000;
const MAX_GRANT_DURATION: Duration = Duration::from_hours(100 * 366 * 24);
/// Validating a key takes several microseconds, so a long list is divided among threads.
const ENTRIES_PER_THREAD: usize = 25_000;

pub async fn plan_grant(admin: &Admin, command: GrantCommand) -> Result<GrantPlan> {
    let (levels, time) = admin.run_step(|engine, _, now| Ok((engine.get_policy().levels.clone(), now)))?;
    let (defaults, command) = run_blocking(move || {
        let defaults = parse_defaults(&command, time)?;
        check_all_spellings(&command, &levels).map(|()| (defaults, command))
    })
    .await?;
    let mut entries = command.entries;
    entries.extend(resolve_labels(admin, command.peer_names).await?);
    check_reason(&command.reason)?;
    let updates = build_updates(entries, defaults, time).await?;
    Ok(GrantPlan { time, action: "grant".into(), reason: command.reason, updates })
}

pub async fn plan_revoke(admin: &Admin, command: RevokeCommand) -> Result<GrantPlan> {
    let time = admin.run_step(|_, _, now| Ok(now))?;
    let block = Vec::from_iter(command.should_block.then(|| PeerProfile::ALL_OPERATIONS.to_owned()));
    let defaults = GrantUpdate { level: Some(Level::Untrusted), block, ..GrantUpdate::default() };
    let entries = resolve_labels(admin, command.peer_names).await?;
    check_reason(&command.reason)?;
    let mut updates = build_updates(entries, defaults, time).await?;
    updates.iter_mut().for_each(|(_, update)| update.key = None);
    let action = if command.should_block { "block" } else { "revoke" };
    Ok(GrantPlan { time, action: action.into(), reason: command.reason, updates })
}

fn parse_defaults(command: &GrantCommand, now: Timestamp) -> Result<GrantUpdate> {
    if command.duration.is_some_and(|duration| duration.is_zero() || duration > MAX_GRANT_DURATION) {
        return Err(InputError::GrantDurationOutOfRange.for_argument("duration"));
    }
    let (label, note) = (command.label.as_deref(), command.note.as_deref());
    Ok(GrantUpdate {
        level: command.level,
        expires_at: command.duration.map(|duration| now + duration),
        reset_operations: command.reset_operations,
        allow: parse_operations(&command.allow).map_err(|cause| cause.for_argument("allow"))?,
        block: parse_operations(&command.block).map_err(|cause| cause.for_argument("block"))?,
        plaintext: command.plaintext,
        label: label.map(parse_label).transpose().map_err(|cause| cause.for_argument("label"))?,
        note: note.map(parse_note).transpose().map_err(|cause| cause.for_argument("note"))?,
        ..GrantUpdate::default()
    })
}

fn check_all_spellings(command: &GrantCommand, levels: &LevelTable) -> Result<()> {
    let check = |names: &[String]| names.iter().try_for_each(|name| check_spelling(name, levels));
    check(&command.allow).map_err(|cause| cause.for_argument("allow"))?;
    check(&command.block).map_err(|cause| cause.for_argument("block"))?;
    command.entries.iter().try_for_each(|entry| {
        check(&entry.allow).and(check(&entry.block)).map_err(|cause| cause.for_argument(entry.to_argument()))
    })
}

/// Replaces labels with fingerprints. Hex names are validated later, on other threads.
async fn resolve_labels(admin: &Admin, mut names: Vec<String>) -> Result<Vec<GrantEntry>> {
    let labels = Vec::from_iter(names.iter_mut().filter(|name| !is_hex_identifier(name)));
    admin
        .visit_in_batches(labels, |db, _, name| resolve_peer(db, name).map(|peer| *name = peer.to_string()))
        .await?;
    Ok(names.into_iter().map(|peer| GrantEntry { peer, ..GrantEntry::default() }).collect())
}

async fn build_updates(
    mut entries: Vec<GrantEntry>,
    defaults: GrantUpdate,
    now: Timestamp,
) -> Result<Vec<([u8; 16], GrantUpdate)>> {
    match entries.len() {
        0 => return Err(InputError::Missing.for_argument("peers")),
        1..=MAX_PEER_COUNT => {}
        count => {
            return Err(InputError::TooManyEntries { count, maximum: MAX_PEER_COUNT }.for_argument("peers"));
        }
    }
    let mut tasks = Vec::new();
    while !entries.is_empty() {
        let (chunk, defaults) =
            (entries.split_off(entries.len().saturating_sub(ENTRIES_PER_THREAD)), defaults.clone());
        tasks.push(run_blocking(move || parse_entries(chunk, &defaults, now)));
    }
    // The chunks are merged in file order, so that the first error is the one reported.
    let chunks = join_all(tasks.into_iter().rev()).await;
    run_blocking(move || merge_duplicates(chunks)).await
}

fn parse_entries(
    entries: Vec<GrantEntry>,
    defaults: &GrantUpdate,
    now: Timestamp,
) -> Result<Vec<(PeerId, GrantUpdate)>> {
    let parse = |entry: GrantEntry| {
        parse_entry(&entry, defaults, now).map_err(|cause| cause.for_argument(entry.to_argument()))
    };
    entries.into_iter().map(parse).collect()
}

fn parse_entry(
    entry: &GrantEntry,
    defaults: &GrantUpdate,
    now: Timestamp,
) -> Result<(PeerId, GrantUpdate), InputError> {
    let peer: Peer = entry.peer.parse()?;
    if let Some((row_level, request_level)) = entry.level.zip(defaults.level)
        && row_level != request_level
    {
        return Err(InputError::ConflictingLevels { row_level, request_level });
    }
    if entry.expires_at.is_some_and(|expiry| expiry <= now || expiry > now + MAX_GRANT_DURATION) {
        return Err(InputError::ExpiryOutOfRange);
    }
    let update = GrantUpdate {
        line: entry.line,
        key: peer.key.map(|key| *key.as_bytes()),
        level: entry.level.or(defaults.level),
        expires_at: entry.expires_at.into_iter().chain(defaults.expires_at).min(),
        reset_operations: defaults.reset_operations,
        allow: [parse_operations(&entry.allow)?, defaults.allow.clone()].concat(),
        block: [parse_operations(&entry.block)?, defaults.block.clone()].concat(),
        plaintext: entry.plaintext.or(defaults.plaintext),
        label: entry.label.as_deref().map(parse_label).transpose()?.or_else(|| defaults.label.clone()),
        note: entry.note.as_deref().map(parse_note).transpose()?.or_else(|| defaults.note.clone()),
    };
    Ok((peer.fingerprint, update))
}

/// A peer may be named twice, but not with different permissions or keys.
fn merge_duplicates(chunks: Vec<Result<Vec<(PeerId, GrantUpdate)>>>) -> Result<Vec<([u8; 16], GrantUpdate)>> {
    let mut updates = BTreeMap::<_, GrantUpdate>::new();
    for chunk in chunks {
        for (peer, update) in chunk? {
            let earlier = match updates.entry(peer.0) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    entry.insert(update);
                    continue;
                }
            };
            if !has_same_permissions(earlier, &update) || update.conflicts_with_key(earlier.key) {
                let cause = InputError::ConflictingDuplicate { earlier: earlier.to_argument(peer) };
                return Err(cause.for_argument(update.to_argument(peer)));
            }
            earlier.key = earlier.key.or(update.key);
            earlier.label = earlier.label.take().or(update.label);
            earlier.note = earlier.note.take().or(update.note);
        }
    }
    Ok(updates.into_iter().collect())
}

fn has_same_permissions(left: &GrantUpdate, right: &GrantUpdate) -> bool {
    (left.level, left.expires_at, &left.allow, &left.block, left.plaintext)
        == (right.level, right.expires_at, &right.allow, &right.block, right.plaintext)
}
