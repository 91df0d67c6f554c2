//! The relay-ingress service. It holds the identity key, the relay connection, the inbox and the outbox. It
//! makes no decision about trust, reuses no verdict, and never accesses tmux.
//!
//! Each of these modules imports only those after it: `api`, `transport`, `core`, `store`, `clients`, `domain`.

mod api;
mod clients;
mod core;
mod domain;
mod error;
mod metrics;
mod readiness;
mod retry;
mod service;
mod store;
mod transport;

pub use service::SERVICE;
// For the doctests in `clients/authorizer.rs`.
#[doc(hidden)]
pub use {
    clients::{Admitted, DeliveryPermit, SessionService},
    domain::InboundMessage,
    store::InboxWriter,
};
