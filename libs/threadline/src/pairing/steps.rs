//! The steps by which a guest redeems a host's invite, and their fields.

use serde::{Deserialize, Serialize};

pub(super) const BODY_TYPE_PREFIX: &str = "pair-invite-";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Accept,
    Finish,
    Ack,
    Used,
}

impl Step {
    /// The step that a body's `type` names.
    pub fn from_body_type(kind: &str) -> Option<Self> {
        let name = kind.strip_prefix(BODY_TYPE_PREFIX)?;
        [Self::Accept, Self::Finish, Self::Ack, Self::Used].into_iter().find(|step| step.as_str() == name)
    }

    pub fn is_sent_by_guest(self) -> bool {
        matches!(self, Self::Accept | Self::Ack)
    }

    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Accept => "accept",
            Self::Finish => "finish",
            Self::Ack => "ack",
            Self::Used => "used",
        }
    }
}

/// A step's fields, with their wire names. Those that the step does not use are empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Proof {
    pub iid: String,
    pub nonce: String,
    pub sig: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) exp: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tag: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub id_b: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) fp_b: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) owner: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) agent: Option<String>,
}
