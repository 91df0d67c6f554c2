//! The latest verdicts, which explain a refusal. They are saved at shutdown.

use std::collections::VecDeque;

use doorkeep_domain::{MessageId, PeerId};
use doorkeep_policy::Outcome;

use crate::model::verdict::{VerdictClass, VerdictRecord};

const QUEUE_CAPACITY: usize = 4096;

pub struct VerdictFilter {
    pub class: Option<VerdictClass>,
    pub sender: Option<PeerId>,
    pub limit: usize,
}

/// Three queues, so that neither a flood from strangers nor admitted traffic evicts the refusals of
/// granted peers.
#[derive(Default)]
pub struct RecentVerdicts {
    strangers: VecDeque<VerdictRecord>,
    peer_refusals: VecDeque<VerdictRecord>,
    others: VecDeque<VerdictRecord>,
}

impl FromIterator<VerdictRecord> for RecentVerdicts {
    fn from_iter<I: IntoIterator<Item = VerdictRecord>>(records: I) -> Self {
        let mut recent = Self::default();
        records.into_iter().for_each(|record| recent.push_record(record));
        recent
    }
}

impl RecentVerdicts {
    pub fn push_record(&mut self, record: VerdictRecord) {
        let queue = match record.verdict.outcome {
            _ if record.verdict.is_from_stranger() => &mut self.strangers,
            Outcome::Refuse => &mut self.peer_refusals,
            Outcome::Admit | Outcome::Consume => &mut self.others,
        };
        if queue.len() == QUEUE_CAPACITY {
            queue.pop_front();
        }
        queue.push_back(record);
    }

    pub fn find_by_message_id(&self, message_id: &MessageId) -> Vec<VerdictRecord> {
        self.select_by_arrival(|record| record.request.message_id == *message_id).cloned().collect()
    }

    pub fn list_latest(&self, filter: &VerdictFilter) -> Vec<VerdictRecord> {
        let matches = self.select_by_arrival(|record| {
            filter.class.is_none_or(|class| class == record.verdict.get_class())
                && (filter.sender.is_none() || filter.sender == record.request.sender)
        });
        matches.rev().take(filter.limit).cloned().collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &VerdictRecord> {
        self.strangers.iter().chain(&self.peer_refusals).chain(&self.others)
    }

    /// Returns the records that match `predicate`, oldest first.
    fn select_by_arrival(
        &self,
        predicate: impl Fn(&VerdictRecord) -> bool,
    ) -> std::vec::IntoIter<&VerdictRecord> {
        let mut matches: Vec<_> = self.iter().filter(|record| predicate(record)).collect();
        matches.sort_by_key(|record| record.request.arrived_at);
        matches.into_iter()
    }
}
