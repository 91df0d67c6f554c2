//! Converting between envelopes and the core's messages, and sealing and opening them.

use std::borrow::Cow;

use doorkeep_domain::{MessageId, PeerId, ThreadId, ThreadKey, Timestamp};
use doorkeep_policy::{Operation, Reason, Route};
use doorkeep_threadline::{Body, BodyType, Envelope, EnvelopeError, EnvelopeHeader, PeerCipher};
use uuid::Uuid;

use super::{
    envelope_ids::generate_message_id,
    intake::Arrival,
    reports::{is_downgrade_notice, read_report},
};
use crate::{
    domain::{EncodedMessage, InboundMessage},
    error::IngressError,
    store::ReplayWindow,
};

/// Decodes `arrival` as far as possible without a key. A well-formed sealed envelope has the defect
/// [`Reason::UnknownKey`] until [`open_envelope`] opens it.
pub fn decode_envelope(
    arrival: &mut Arrival,
    local_id: PeerId,
    replay_window: ReplayWindow,
) -> InboundMessage {
    let mut message = InboundMessage {
        sender: None,
        id: MessageId::default(),
        thread_id: ThreadId::default(),
        operation_name: Cow::default(),
        route: Route::Plaintext,
        text: String::new(),
        arrived_at: arrival.arrived_at,
        trace: arrival.trace,
        defect: None,
        may_be_credential: false,
        is_retry: arrival.spool_seq.is_some(),
        expects_ack: false,
        accepts_statuses: false,
        in_reply_to: Vec::new(),
        report: None,
    };
    let body = Envelope::parse(&arrival.envelope).map_err(to_defect).and_then(|envelope| {
        let is_fresh = |sent_at| replay_window.contains(sent_at, arrival.arrived_at.into());
        let body = read_plaintext_body(&envelope, local_id, is_fresh);
        message.route = if envelope.is_sealed() { Route::Sealed } else { Route::Plaintext };
        message.sender = envelope.from.parse().ok();
        if envelope.has_valid_message_id() {
            message.id = envelope.message_id.into();
        }
        message.thread_id = envelope.thread_id.into();
        body
    });
    apply_body(&mut message, arrival, body);
    message
}

/// Returns the sender of `message`, if only that sender's key is missing to open it.
pub fn get_unopened_sender(message: &InboundMessage) -> Option<PeerId> {
    message.sender.filter(|_| message.defect == Some(Reason::UnknownKey))
}

pub fn open_envelope(message: &mut InboundMessage, arrival: &mut Arrival, cipher: &PeerCipher) {
    let body = Envelope::parse(&arrival.envelope).and_then(|envelope| cipher.open(&envelope));
    apply_body(message, arrival, body.map_err(to_defect));
}

fn read_plaintext_body(
    envelope: &Envelope,
    local_id: PeerId,
    is_fresh: impl Fn(Timestamp) -> bool,
) -> Result<Body, Reason> {
    envelope.validate_header(local_id).map_err(to_defect)?;
    if !envelope.is_sealed() {
        return envelope.decode_plaintext_body().map_err(to_defect);
    }
    let sent_at = Timestamp::from_millis(envelope.parse_timestamp().map_err(to_defect)?.as_millisecond());
    Err(if is_fresh(sent_at) { Reason::UnknownKey } else { Reason::Stale })
}

/// Sets every field of `message` that depends on the body. It moves the body's strings and copies none.
fn apply_body(message: &mut InboundMessage, arrival: &mut Arrival, body: Result<Body, Reason>) {
    message.defect = body.as_ref().err().copied();
    let body = body.unwrap_or_default();
    let operation = classify_operation(&body, message.route);
    let needs_text = operation != Operation::ACK && !operation.is_probe() && !operation.is_pairing();
    if needs_text && body.text.is_none() {
        message.defect.get_or_insert(Reason::Malformed);
    }
    message.may_be_credential = message.route == Route::Sealed
        && !body.seals_chat
        && (body.kind == BodyType::Absent || operation == Operation::CREDENTIAL);
    // threadline-mcp types its chat `text` or `message`, and would mistake an ack for the reply.
    message.expects_ack = body.accepts_status_acks
        || !matches!(&body.kind, BodyType::Named(name) if name == "text" || name == "message");
    message.accepts_statuses = body.accepts_status_acks;
    message.report = (operation == Operation::ACK).then(|| read_report(&body, message.route));

    let canonical_names = [Operation::MESSAGE, Operation::ACK, Operation::CREDENTIAL, Operation::INVALID];
    let canonical_name =
        canonical_names.into_iter().map(Operation::name).find(|name| *name == operation.name());
    message.operation_name = match (canonical_name, body.kind) {
        (None, BodyType::Named(name)) => name.into(),
        (name, _) => name.unwrap_or(Operation::INVALID.name()).into(),
    };
    message.text = body.text.unwrap_or_default();
    message.in_reply_to = body.in_reply_to.into_iter().map(MessageId::from).collect();
    arrival.pairing_proof = body.proof;
}

fn classify_operation(body: &Body, route: Route) -> Operation<'_> {
    let text = body.text.as_deref().unwrap_or_default();
    match &body.kind {
        _ if body.is_marked_credential => Operation::CREDENTIAL,
        _ if is_downgrade_notice(body, route) => Operation::ACK,
        BodyType::Absent => Operation::from_body(None, text),
        BodyType::Named(name) => Operation::from_body(Some(name), text),
        BodyType::NotAString => Operation::INVALID,
    }
}

fn to_defect(error: EnvelopeError) -> Reason {
    match error {
        EnvelopeError::Malformed => Reason::Malformed,
        EnvelopeError::WrongRecipient => Reason::WrongRecipient,
        EnvelopeError::BodyTooLarge => Reason::BodyTooLarge,
        EnvelopeError::BadMessageId => Reason::BadMessageId,
        EnvelopeError::ThreadIdTooLong => Reason::ThreadIdTooLong,
        EnvelopeError::BadSeal => Reason::BadSeal,
    }
}

/// Seals `body` with `cipher`, or encodes it as plaintext if that is `None`.
pub fn encode_envelope(
    header: &EnvelopeHeader,
    body: &Body,
    cipher: Option<&PeerCipher>,
) -> Result<String, EnvelopeError> {
    cipher.map_or_else(|| header.encode_plaintext(body), |cipher| cipher.seal(header, body))
}

/// Encodes a message for the outbox, with a new id.
pub fn encode_outbox_message(
    local_id: PeerId,
    thread: &ThreadKey,
    body: &Body,
    cipher: Option<&PeerCipher>,
) -> Result<EncodedMessage, IngressError> {
    let (id, sent_at) = (generate_message_id(), jiff::Timestamp::now());
    let (thread_id, message_id) = (thread.thread_id.as_str(), id.as_str());
    let header = EnvelopeHeader { from: local_id, to: thread.peer, thread_id, message_id, sent_at };
    let envelope = encode_envelope(&header, body, cipher).map_err(|cause| {
        let field = if cause == EnvelopeError::ThreadIdTooLong { "thread_id" } else { "text" };
        IngressError::new_malformed_argument(field, cause)
    })?;
    let route = if cipher.is_some() { Route::Sealed } else { Route::Plaintext };
    Ok(EncodedMessage { id, route, created_at: Timestamp::from_millis(sent_at.as_millisecond()), envelope })
}

/// The parts of an envelope for `Submit`. An empty `body_type` means chat, and an empty id a new one.
pub struct PlaintextParts {
    pub sender: PeerId,
    pub thread_id: String,
    pub message_id: String,
    pub body_type: String,
    pub text: String,
}

pub fn encode_incoming_plaintext(parts: PlaintextParts, local_id: PeerId) -> Result<String, IngressError> {
    let generate_if_empty = |id: String| if id.is_empty() { Uuid::new_v4().to_string() } else { id };
    let header = EnvelopeHeader {
        from: parts.sender,
        to: local_id,
        thread_id: &generate_if_empty(parts.thread_id),
        message_id: &generate_if_empty(parts.message_id),
        sent_at: jiff::Timestamp::now(),
    };
    let body = match &*parts.body_type {
        "" => Body::new_chat(parts.text),
        body_type => Body::new_typed(body_type, parts.text),
    };
    header.encode_plaintext(&body).map_err(|cause| IngressError::new_malformed_argument("plaintext", cause))
}
