//! The spans of a sampled message's path through the pipeline.

use std::time::SystemTime;

use doorkeep_telemetry::{CompletedSpan, KeyValue, SpanKind, Telemetry};

use super::intake::Arrival;
use crate::{
    core::CommittedBatch,
    domain::{InboundMessage, Verdict},
    store::InsertOutcome,
};

/// The value of the `messaging.system` attribute.
pub const MESSAGING_SYSTEM: &str = "threadline";

pub struct MessageSpans<'a> {
    pub message: &'a InboundMessage,
    pub arrival: &'a Arrival,
    pub verdict: &'a Verdict,
    pub outcome: Option<InsertOutcome>,
    pub is_acked: bool,
}

impl MessageSpans<'_> {
    /// Records the root span `receive`, and its children `commit` and `ack` if those happened.
    pub fn record_all(&self, telemetry: &Telemetry, batch: &CommittedBatch) {
        let (trace, now) = (self.message.trace, SystemTime::now());
        let create_span =
            |name, kind, start, end, attributes| CompletedSpan { name, kind, start, end, attributes };
        if let Some(outcome) = self.outcome {
            let attributes = vec![
                KeyValue::new("db.system.name", "sqlite"),
                KeyValue::new("doorkeep.stored", outcome == InsertOutcome::Inserted),
                KeyValue::new("doorkeep.repeat", outcome == InsertOutcome::Duplicate),
            ];
            let (start, end) = (batch.commit_started_at, batch.committed_at);
            telemetry.record_child(trace, create_span("commit", SpanKind::Internal, start, end, attributes));
        }
        if self.is_acked {
            let attributes = self.build_messaging_attributes("ack", "settle");
            telemetry.record_child(
                trace,
                create_span("ack", SpanKind::Client, batch.committed_at, now, attributes),
            );
        }
        let (start, attributes) = (self.message.arrived_at, self.build_receive_attributes());
        telemetry.record_root(trace, create_span("receive", SpanKind::Consumer, start, now, attributes));
    }

    fn build_receive_attributes(&self) -> Vec<KeyValue> {
        let mut attributes = self.build_messaging_attributes("receive", "process");
        attributes.extend([
            KeyValue::new("doorkeep.peer", self.message.sender.map_or_default(|sender| sender.to_string())),
            KeyValue::new("doorkeep.route", <&str>::from(self.message.route)),
            KeyValue::new("doorkeep.held", self.arrival.spool_seq.is_some()),
            KeyValue::new("messaging.message.envelope.size", self.arrival.envelope.len() as i64),
            // A list of traces shows and filters by the root span's attributes.
            KeyValue::new("doorkeep.verdict", <&str>::from(self.verdict.get_outcome())),
        ]);
        let reason = self.verdict.get_reason();
        attributes.extend(reason.map(|reason| KeyValue::new("doorkeep.reason", <&str>::from(reason))));
        attributes
    }

    fn build_messaging_attributes(
        &self,
        operation_name: &'static str,
        operation_type: &'static str,
    ) -> Vec<KeyValue> {
        vec![
            KeyValue::new("messaging.system", MESSAGING_SYSTEM),
            KeyValue::new("messaging.operation.name", operation_name),
            KeyValue::new("messaging.operation.type", operation_type),
            KeyValue::new("messaging.message.id", self.message.id.to_string()),
        ]
    }
}
