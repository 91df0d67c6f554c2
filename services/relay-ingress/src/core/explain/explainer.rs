//! Collecting what the inbox, the spool and trust have recorded about a message id.

use std::{sync::Arc, time::SystemTime};

use doorkeep_domain::{MessageId, PeerId, Timestamp};
use doorkeep_policy::{Route, Rule};
use doorkeep_telemetry::Trace;
use rusqlite::Connection;

use super::descriptions::{
    describe_events, describe_grant, describe_outcome, suggest_remedy, summarize_verdict,
};
use crate::{
    clients::{TrustService, VerdictRecord},
    core::dispatch::DispatchControl,
    domain::{InboxMessage, InboxState, OutboxMessage, Verdict},
    error::IngressError,
    store::{
        MessageIdIndex, Store, outbox,
        spool::{self, SpooledEnvelope},
    },
};

/// The explanation of one sender's message. The strings are prose for the operator.
#[derive(Default)]
pub struct Explanation {
    pub sender: Option<PeerId>,
    pub operation: String,
    pub route: Option<Route>,
    pub arrived_at: Option<SystemTime>,
    pub trace: Option<Trace>,
    /// `None` if it has not been judged yet.
    pub verdict: Option<Verdict>,
    pub summary: String,
    pub grant: String,
    pub events: Vec<String>,
    /// The command that would change the outcome, or empty.
    pub remedy: String,
}

pub struct Explainer {
    pub store: Store,
    pub id_index: MessageIdIndex,
    pub trust: TrustService,
    pub dispatch: Arc<DispatchControl>,
}

impl Explainer {
    /// Returns one explanation for each sender that used `id`, oldest first, and at least one.
    pub async fn explain_message(&self, id: &MessageId) -> Result<Vec<Explanation>, IngressError> {
        let (stored_id, id_index, is_paused) = (id.clone(), self.id_index.clone(), self.dispatch.is_paused());
        let load = move |db: &mut Connection| -> rusqlite::Result<_> {
            Ok((
                load_explanations(db, &id_index, &stored_id, is_paused)?,
                outbox::find_message(db, &stored_id)?,
            ))
        };
        let (mut explanations, outgoing) = self.store.run_once(load).await?;

        let records = match self.trust.find_verdicts(id).await {
            Ok(records) => records,
            Err(_) if !explanations.is_empty() => Vec::new(),
            Err(error) => return Err(error.into()),
        };
        // A message that is not in the inbox is explained by its sender's latest verdict.
        for record in records.into_iter().rev() {
            if !explanations.iter().any(|explanation| explanation.sender == record.sender) {
                let events = vec![describe_outcome(&record.verdict).into()];
                explanations.push(build_explanation(record, events));
            }
        }
        explanations.sort_by_key(|explanation| explanation.arrived_at.map(Timestamp::from));

        match outgoing {
            _ if !explanations.is_empty() => Ok(explanations),
            Some(outgoing) => Err(IngressError::MessageIsOutgoing { state: outgoing.state }),
            None => Err(IngressError::MessageNotFound),
        }
    }
}

fn load_explanations(
    db: &Connection,
    id_index: &MessageIdIndex,
    id: &MessageId,
    is_paused: bool,
) -> rusqlite::Result<Vec<Explanation>> {
    let mut explanations = Vec::new();
    for message in id_index.list_messages(db, id)? {
        let replies = outbox::list_replies(db, message.seq)?;
        explanations.push(explain_admitted(message, &replies, is_paused));
    }
    explanations.extend(spool::find_envelope(db, id)?.map(explain_spooled));
    Ok(explanations)
}

fn explain_admitted(message: InboxMessage, replies: &[OutboxMessage], is_paused: bool) -> Explanation {
    let events = describe_events(&message, replies, is_paused);
    let record = VerdictRecord {
        sender: Some(message.thread.peer),
        operation: message.operation,
        route: Some(message.route),
        arrived_at: Some(message.arrived_at.into()),
        trace: Some(message.trace),
        verdict: message.verdict,
    };
    let mut explanation = build_explanation(record, events);
    match message.state {
        InboxState::Waiting if is_paused => explanation.remedy = "doorkeep resume".into(),
        // No grant restores a withheld message, and the events say why a waiting one is deferred.
        InboxState::Waiting | InboxState::Withheld if message.verdict.get_rule() != Some(Rule::Mode) => {
            explanation.remedy.clear();
        }
        _ => {}
    }
    explanation
}

fn explain_spooled(envelope: SpooledEnvelope) -> Explanation {
    Explanation {
        arrived_at: Some(envelope.arrived_at.into()),
        trace: Some(envelope.trace),
        summary: "not judged yet: trust was not answering, or ingress was stopping".into(),
        events: vec!["held, unacknowledged, until trust answers".into()],
        ..Explanation::default()
    }
}

fn build_explanation(record: VerdictRecord, events: Vec<String>) -> Explanation {
    let VerdictRecord { sender, operation, route, arrived_at, trace, verdict } = record;
    Explanation {
        summary: summarize_verdict(&verdict, &operation),
        grant: describe_grant(&verdict),
        remedy: sender.map_or_default(|sender| suggest_remedy(&verdict, sender, &operation)),
        sender,
        operation,
        route,
        arrived_at,
        trace,
        verdict: Some(verdict),
        events,
    }
}
