//! What the core needs from a transport.

use doorkeep_domain::{MessageId, ThreadKey};
use doorkeep_policy::Operation;
use futures_util::future::BoxFuture;

use crate::{
    domain::{DeliveryStatus, EncodedMessage, InboxMessage},
    error::IngressError,
};

/// A message that trust has allowed to be sent.
pub struct OutgoingMessage<'a> {
    pub thread: &'a ThreadKey,
    pub operation: Operation<'a>,
    pub text: String,
    pub in_reply_to: Option<MessageId>,
    /// The public key to seal it to, in hex. `None` means plaintext.
    pub sealing_key: Option<&'a str>,
}

pub trait Transport: Send + Sync {
    /// Returns the value of the `messaging.system` span attribute.
    fn get_system_name(&self) -> &'static str;

    /// Assigns `message` an id and encodes it. The outbox stores the result until it has been sent.
    fn encode_message(&self, message: OutgoingMessage) -> Result<EncodedMessage, IngressError>;

    /// Tells the sender of `message` about its delivery, if the transport can. Nothing is retried.
    fn report_status<'a>(&'a self, message: &'a InboxMessage, status: DeliveryStatus) -> BoxFuture<'a, ()>;

    /// Discards whatever the transport has cached from trust. It is called after each change there.
    fn clear_trust_cache(&self);
}
