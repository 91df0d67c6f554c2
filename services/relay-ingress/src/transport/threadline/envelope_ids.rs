//! The ids of outgoing envelopes. The relay answers every envelope, and nearly all are acks. The UUID
//! version tells acks from messages without a query on the outbox.

use doorkeep_domain::MessageId;
use uuid::{Uuid, Version};

pub fn generate_ack_id() -> MessageId {
    Uuid::new_v4().to_string().into()
}

pub fn generate_message_id() -> MessageId {
    Uuid::now_v7().to_string().into()
}

pub fn is_message_id(id: &str) -> bool {
    Uuid::try_parse(id).is_ok_and(|uuid| uuid.get_version() == Some(Version::SortRand))
}
