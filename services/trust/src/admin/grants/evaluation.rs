//! Checking a grant against the stored profiles, and computing its effects without applying it.

use doorkeep_domain::{PeerId, Timestamp};
use doorkeep_policy::{Level, PeerProfile, Reason};
use foldhash::HashSet;

use crate::{
    admin::writer::Admin,
    error::{ConflictError, Result},
    model::{
        plan::{GrantPlan, GrantUpdate},
        profile::ProfileRow,
    },
    store::profiles,
};

const MAX_MISSING_KEY_PEER_COUNT: usize = 100;

/// The effects of a grant. `GrantResponse` documents each count.
#[derive(Default)]
pub struct GrantSummary {
    pub time: Timestamp,
    pub granted_count: u64,
    pub added_count: u64,
    pub raised_count: u64,
    pub lowered_count: u64,
    pub reinstated_count: u64,
    pub newly_pinned_count: u64,
    pub newly_sealed_count: u64,
    pub missing_key_count: u64,
    /// The first [`MAX_MISSING_KEY_PEER_COUNT`] of `missing_key_count`.
    pub missing_key_peers: Vec<PeerId>,
    /// For a dry run: the line and the resulting profile of the first peers.
    pub previews: Vec<(u32, ProfileRow)>,
}

pub async fn evaluate_plan(admin: &Admin, plan: &GrantPlan, only_undecided: bool) -> Result<GrantSummary> {
    let sealing_peers: HashSet<PeerId> = admin.run_step(|_, statistics, _| {
        let refused = statistics.iter_pending().filter(|(_, stats)| stats.last_reason == Reason::UnknownKey);
        Ok(refused.map(|(peer, _)| peer).collect())
    })?;
    let mut summary =
        GrantSummary { time: plan.time, granted_count: plan.updates.len() as u64, ..GrantSummary::default() };
    admin
        .visit_in_batches(&plan.updates, |db, _, (peer, update)| {
            let peer = PeerId(*peer);
            let profile = profiles::find_profile(db, peer)?.map(|row| row.profile);
            let level = summary
                .count_level_change(update, profile.as_ref(), only_undecided)
                .map_err(|cause| cause.for_argument(update.to_argument(peer)))?;
            let has_key = summary.count_key_change(update, profile.as_ref(), level);
            if level > Level::Untrusted && !has_key && sealing_peers.contains(&peer) {
                summary.count_missing_key(peer);
            }
            Ok(())
        })
        .await?;
    Ok(summary)
}

/// Returns the profiles that `plan` would produce, for its first `limit` peers in line order.
pub async fn build_previews(admin: &Admin, plan: &GrantPlan, limit: usize) -> Result<Vec<(u32, ProfileRow)>> {
    let mut updates: Vec<_> = plan.updates.iter().collect();
    updates.sort_by_key(|(_, update)| update.line);
    updates.truncate(limit);
    let mut previews = Vec::with_capacity(updates.len());
    admin
        .visit_in_batches(updates, |db, _, (peer, update)| {
            let peer = PeerId(*peer);
            let mut row = profiles::find_profile(db, peer)?
                .unwrap_or_else(|| ProfileRow::new_untrusted(peer, plan.time));
            update.apply_to(&mut row, plan.time);
            previews.push((update.line, row));
            Ok(())
        })
        .await?;
    Ok(previews)
}

impl GrantSummary {
    /// Returns the peer's level after `update`.
    fn count_level_change(
        &mut self,
        update: &GrantUpdate,
        profile: Option<&PeerProfile>,
        only_undecided: bool,
    ) -> Result<Level, ConflictError> {
        if update.conflicts_with_key(profile.and_then(|profile| profile.pinned_key)) {
            return Err(ConflictError::PinnedKeyMismatch);
        }
        let old_level = profile.filter(|profile| profile.is_decided(self.time)).map(|profile| profile.level);
        let level = update.level.or(old_level).ok_or(ConflictError::LevelRequired)?;
        if level == Level::Untrusted && !update.allow.is_empty() {
            return Err(ConflictError::AllowOnRevokedPeer);
        }
        match old_level {
            Some(_) if only_undecided => return Err(ConflictError::AlreadyDecided),
            None => self.added_count += 1,
            Some(Level::Untrusted) => self.reinstated_count += u64::from(level > Level::Untrusted),
            Some(old_level) if level > old_level => self.raised_count += 1,
            Some(old_level) => self.lowered_count += u64::from(level < old_level),
        }
        Ok(level)
    }

    /// Returns whether the peer has a pinned key after `update`, which leaves it at `level`.
    fn count_key_change(
        &mut self,
        update: &GrantUpdate,
        profile: Option<&PeerProfile>,
        level: Level,
    ) -> bool {
        let had_key = profile.is_some_and(|profile| profile.pinned_key.is_some());
        let was_plaintext = profile.is_some_and(|profile| profile.plaintext);
        let has_key = had_key || update.key.is_some();
        let was_sealed = had_key && !was_plaintext;
        let is_sealed = has_key && !update.plaintext.unwrap_or(was_plaintext);
        self.newly_pinned_count += u64::from(has_key && !had_key);
        self.newly_sealed_count += u64::from(level > Level::Untrusted && is_sealed && !was_sealed);
        has_key
    }

    fn count_missing_key(&mut self, peer: PeerId) {
        self.missing_key_count += 1;
        if self.missing_key_peers.len() < MAX_MISSING_KEY_PEER_COUNT {
            self.missing_key_peers.push(peer);
        }
    }
}
