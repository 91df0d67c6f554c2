//! Writing an actor's state to the database.

use doorkeep_telemetry::KeyValue;

use crate::{
    context::ServiceContext,
    error::Result,
    model::{record::SessionRecord, refresh::RefreshOutcome},
    store::StoreChange,
};

/// Tracks what is not stored yet, so that a write that fails can be repeated.
pub struct RecordWriter {
    pub stored_record: SessionRecord,
    pub pending_changes: Vec<StoreChange>,
}

impl RecordWriter {
    pub fn is_stored(&self, record: &SessionRecord) -> bool {
        self.pending_changes.is_empty() && *record == self.stored_record
    }

    /// Commits `record` and the pending changes in one transaction, unless nothing has changed.
    pub async fn save_record(&mut self, context: &ServiceContext, record: &SessionRecord) -> Result<()> {
        if self.is_stored(record) {
            return Ok(());
        }
        context.store.save_session(record.clone(), self.pending_changes.clone()).await?;
        self.stored_record.clone_from(record);
        for change in self.pending_changes.drain(..) {
            match change {
                StoreChange::ConfirmPaste { .. } => {
                    drop(context.last_start_errors.lock().remove(&record.profile))
                }
                StoreChange::FinishRefresh(outcome) => publish_outcome(context, &outcome),
            }
        }
        Ok(())
    }
}

fn publish_outcome(context: &ServiceContext, outcome: &RefreshOutcome) {
    let (state, cause) = (<&str>::from(outcome.state), outcome.cause.code.map(|_| &outcome.cause.message));
    tracing::info!(refresh_id = outcome.id, %state, cause, trace_id = outcome.trace.id(), "a refresh ended");
    context.refresh_outcomes.add(1, &[KeyValue::new("doorkeep.state", state)]);
    context.refresh_completed.send_replace(());
}
