//! The calls to trust that return no new verdict.

use std::time::SystemTime;

use doorkeep_domain::{MessageId, PeerId};
use doorkeep_policy::{Reason, Route};
use doorkeep_proto::trust::v1::{
    self as proto, FindJudgementsRequest, GetKeysRequest, PlanSendRequest, ReportPairingStepRequest,
    WatchChangesRequest, WatchChangesResponse,
};
use doorkeep_rpc::client::TrustClient;
use doorkeep_telemetry::Trace;
use tonic::Streaming;

use super::{error::ClientError, pairing_step::PairingStep};
use crate::domain::Verdict;

/// How to send a message.
pub struct SendPlan {
    pub recipient: PeerId,
    /// The public key to seal it to, in hex. `None` means plaintext.
    pub sealing_key: Option<String>,
}

/// A verdict with the message that it is about.
pub struct VerdictRecord {
    pub sender: Option<PeerId>,
    pub operation: String,
    pub route: Option<Route>,
    pub arrived_at: Option<SystemTime>,
    pub trace: Option<Trace>,
    pub verdict: Verdict,
}

/// Yields once when it is opened, and then after each change in trust.
pub struct ChangeStream(Streaming<WatchChangesResponse>);

impl ChangeStream {
    pub async fn wait_for_change(&mut self) -> Result<(), ClientError> {
        self.0.message().await?.map(drop).ok_or(ClientError::StreamClosed)
    }
}

#[derive(Clone)]
pub struct TrustService {
    client: TrustClient,
}

impl TrustService {
    pub(super) fn new(client: TrustClient) -> Self {
        Self { client }
    }

    /// `recipient` is a fingerprint or a label. The inner error is why the message may not be sent.
    pub async fn plan_send(
        &self,
        recipient: String,
        operation: &str,
        is_reply: bool,
    ) -> Result<Result<SendPlan, Reason>, ClientError> {
        let request = PlanSendRequest { peer: recipient, operation: operation.into(), is_reply };
        let plan = self.client.clone().plan_send(request).await?.into_inner();
        if let Some(reason) = plan.refusal().to_domain() {
            return Ok(Err(reason));
        }
        let recipient =
            plan.fingerprint.parse().map_err(|_| ClientError::new_invalid_trust_response("fingerprint"))?;
        Ok(Ok(SendPlan { recipient, sealing_key: Some(plan.seal_to).filter(|key| !key.is_empty()) }))
    }

    /// Returns, in hex, the public keys that trust has for `peers`: pinned, or in an accepted invite.
    pub async fn get_keys(&self, peers: &[PeerId]) -> Result<Vec<String>, ClientError> {
        let fingerprints = peers.iter().map(ToString::to_string).collect();
        Ok(self.client.clone().get_keys(GetKeysRequest { fingerprints }).await?.into_inner().public_keys)
    }

    /// Returns the recent verdicts on messages with this id, oldest first.
    pub async fn find_verdicts(&self, message_id: &MessageId) -> Result<Vec<VerdictRecord>, ClientError> {
        let request = FindJudgementsRequest { message_id: message_id.as_str().into() };
        let records = self.client.clone().find_judgements(request).await?.into_inner().judgements;
        Ok(records.into_iter().map(from_proto_record).collect())
    }

    pub async fn watch_changes(&self) -> Result<ChangeStream, ClientError> {
        Ok(ChangeStream(self.client.clone().watch_changes(WatchChangesRequest {}).await?.into_inner()))
    }

    /// Returns the step to send in response, if there is one.
    pub async fn report_pairing_step(
        &self,
        sender: PeerId,
        step: PairingStep,
    ) -> Result<Option<PairingStep>, ClientError> {
        let request = ReportPairingStepRequest { sender: sender.to_string(), step: Some(step.into_proto()) };
        let response = self.client.clone().report_pairing_step(request).await?.into_inner();
        let convert =
            |step| PairingStep::from_proto(step).ok_or(ClientError::new_invalid_trust_response("kind"));
        response.answer.map(convert).transpose()
    }
}

fn from_proto_record(record: proto::VerdictRecord) -> VerdictRecord {
    let request = record.ask.unwrap_or_default();
    VerdictRecord {
        sender: request.sender.parse().ok(),
        route: request.route().to_domain(),
        arrived_at: request.arrived_at.and_then(|time| time.try_into().ok()),
        trace: request.traceparent.parse().ok(),
        operation: request.operation,
        verdict: record.verdict.unwrap_or_default().into(),
    }
}
