//! The body of an envelope: its payload after decoding or decryption.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    encoding::to_json,
    error::EnvelopeError,
    json::parse_lossy,
    pairing::steps::{Proof, Step},
};

pub const MAX_BODY_BYTES: usize = 64 * 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Body {
    pub text: Option<String>,
    pub kind: BodyType,
    /// The sender understands acks with an [`AckDetail`], which lists message ids and can report a refusal.
    pub accepts_status_acks: bool,
    pub ack: Option<AckDetail>,
    /// threadline-mcp marks a credential in `metadata`, and sets its `type` to `chat`.
    pub is_marked_credential: bool,
    /// The ids in `inReplyTo` and `inReplyToIds`, at most [`AckDetail::MAX_IDS`]. Only the first is written.
    pub in_reply_to: Vec<String>,
    /// The sender understands a `delivery-refused` notice.
    pub accepts_refusal_notices: bool,
    /// The id that a `delivery-refused` notice names.
    pub refused_message_id: Option<String>,
    /// `sealsChat`, a Doorkeep extension: the sender seals all its chat to this recipient.
    pub seals_chat: bool,
    /// The fields of a pairing step.
    pub proof: Option<Box<Proof>>,
}

/// The body's `type`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum BodyType {
    #[default]
    Absent,
    Named(String),
    NotAString,
}

/// The `ack` field of a body. It is sent only to peers that set `ackKinds`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AckDetail {
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub ref_message_ids: Vec<String>,
}

impl AckDetail {
    pub const MAX_IDS: usize = 20;
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields<T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<T>,
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<T>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    kind: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ack_kinds: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ack: Option<AckDetail>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    in_reply_to: Option<Value>,
    #[serde(skip_serializing)]
    in_reply_to_ids: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    refusal_notices: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    refused_message_id: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seals_chat: Option<Value>,
}

#[derive(Serialize)]
struct FieldsWithProof<'a> {
    #[serde(flatten)]
    fields: Fields<&'a str>,
    #[serde(flatten)]
    proof: &'a Proof,
}

impl Body {
    pub fn new_chat(text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..Self::default() }
    }

    pub fn new_typed(kind: &str, text: impl Into<String>) -> Self {
        Self { kind: BodyType::Named(kind.into()), ..Self::new_chat(text) }
    }

    pub(crate) fn parse(json: &[u8]) -> Result<Self, EnvelopeError> {
        if json.len() > MAX_BODY_BYTES {
            return Err(EnvelopeError::BodyTooLarge);
        }
        // Serde would read an array into the fields by position.
        if !json.trim_ascii_start().starts_with(b"{") {
            return parse_lossy::<String>(json).map(Self::new_chat).map_err(|_| EnvelopeError::Malformed);
        }
        let fields: Fields<String> = parse_lossy(json).map_err(|_| EnvelopeError::Malformed)?;
        let text = fields.text.or(fields.content);
        let proof = match fields.kind.as_ref().and_then(Value::as_str).and_then(Step::from_body_type) {
            None => None,
            Some(Step::Accept) => text.as_deref().and_then(|text| parse_lossy(text.as_bytes()).ok()),
            Some(_) => parse_lossy(json).ok(),
        };
        let listed_ids = fields.in_reply_to_ids.iter().filter_map(Value::as_array).flatten();
        let referenced_ids = fields.in_reply_to.iter().chain(listed_ids).filter_map(Value::as_str);
        Ok(Self {
            in_reply_to: referenced_ids.take(AckDetail::MAX_IDS).map(Into::into).collect(),
            accepts_refusal_notices: fields.refusal_notices.is_some_and(|version| version == 1),
            refused_message_id: fields.refused_message_id.as_ref().and_then(Value::as_str).map(Into::into),
            seals_chat: fields.seals_chat.is_some_and(|version| version == 1),
            text,
            proof,
            kind: match fields.kind {
                None => BodyType::Absent,
                Some(Value::String(name)) => BodyType::Named(name),
                Some(_) => BodyType::NotAString,
            },
            accepts_status_acks: fields.ack_kinds.is_some_and(|version| version == 1),
            ack: fields.ack,
            is_marked_credential: fields.metadata.is_some_and(|metadata| metadata["credential"] == true),
        })
    }

    pub(crate) fn to_plaintext_json(&self) -> Result<String, EnvelopeError> {
        let kind = self.get_type_name().or(Some("chat".into()));
        self.to_json(Fields { text: self.text.as_deref(), kind, ..Fields::default() })
    }

    /// Sealed chat has no `type`, as instar's level table does not know the name `chat`.
    pub(crate) fn to_sealed_json(&self) -> Result<String, EnvelopeError> {
        self.to_json(Fields {
            content: self.text.as_deref(),
            kind: self.get_type_name(),
            ..Fields::default()
        })
    }

    fn get_type_name(&self) -> Option<Value> {
        if let BodyType::Named(name) = &self.kind { Some(name.as_str().into()) } else { None }
    }

    fn to_json(&self, fields: Fields<&str>) -> Result<String, EnvelopeError> {
        let [ack_kinds, refusal_notices, seals_chat] =
            [self.accepts_status_acks, self.accepts_refusal_notices, self.seals_chat]
                .map(|is_set| is_set.then(|| 1.into()));
        let in_reply_to = self.in_reply_to.first().map(|id| id.as_str().into());
        let refused_message_id = self.refused_message_id.as_deref().map(Into::into);
        let metadata = self.is_marked_credential.then(|| serde_json::json!({"credential": true}));
        let fields = Fields {
            metadata,
            ack_kinds,
            refusal_notices,
            seals_chat,
            in_reply_to,
            refused_message_id,
            ack: self.ack.clone(),
            ..fields
        };
        let json = match &self.proof {
            Some(proof) => to_json(&FieldsWithProof { fields, proof }),
            None => to_json(&fields),
        };
        if json.len() > MAX_BODY_BYTES { Err(EnvelopeError::BodyTooLarge) } else { Ok(json) }
    }
}
