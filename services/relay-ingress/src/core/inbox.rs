//! The inbox as the operator and its agent see it.

use std::sync::Arc;

use doorkeep_domain::DeferReason;

use super::{admission::Admission, dispatch::DispatchControl};
use crate::{
    domain::{InboxMessage, InboxState},
    error::IngressError,
    store::{self, QueueCounts, Store, inbox, spool},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Viewer {
    Operator,
    OperatorAgent,
}

pub struct InboxCounts {
    pub admitted_count: u64,
    pub waiting_count: u64,
    pub spooled_count: u64,
    pub dropped_count: u64,
    pub is_paused: bool,
    pub is_restored: bool,
}

#[derive(Clone)]
pub struct Inbox {
    pub store: Store,
    pub admission: Arc<Admission>,
    pub dispatch: Arc<DispatchControl>,
}

impl Inbox {
    pub async fn get_counts(&self) -> Result<InboxCounts, IngressError> {
        let (is_paused, is_restored) = (self.dispatch.is_paused(), self.dispatch.is_restored());
        let dropped_count = self.admission.get_dropped_count();
        let counts = self.store.run_once(move |db| {
            Ok(InboxCounts {
                admitted_count: store::count_admitted(db)?,
                waiting_count: QueueCounts::load_total(db)?,
                spooled_count: spool::count_envelopes(db)?,
                dropped_count,
                is_paused,
                is_restored,
            })
        });
        counts.await
    }

    /// Returns the `seq` after which the last `limit` messages come. A `limit` of 0 means all.
    pub async fn find_start_of_last(&self, limit: u64) -> Result<i64, IngressError> {
        Ok(self.store.run_once(move |db| inbox::find_start_of_last(db, limit)).await?)
    }

    pub async fn list_page(&self, after_seq: i64, viewer: Viewer) -> rusqlite::Result<Vec<InboxMessage>> {
        let mut messages = self.store.run_once(move |db| inbox::list_page(db, after_seq)).await?;
        let is_paused = self.dispatch.is_paused();
        for message in &mut messages {
            // A pause or a revoke keeps a message from every agent, the operator's too.
            if viewer == Viewer::OperatorAgent && message.state != InboxState::Delivered {
                message.text.clear();
            }
            let (reason, detail) = match message.state {
                InboxState::Waiting if is_paused => (DeferReason::Paused, "delivery is paused"),
                InboxState::Waiting if message.detail.is_empty() => {
                    (DeferReason::Queued, "queued for delivery")
                }
                _ => continue,
            };
            (message.defer_reason, message.detail) = (Some(reason), detail.into());
        }
        Ok(messages)
    }
}
