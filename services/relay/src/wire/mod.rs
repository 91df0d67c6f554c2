//! The relay's side of the Threadline protocol. It is public for the fuzz targets.

mod inbound;
mod outbound;
mod refusal;

pub use inbound::{AuthRequest, DiscoveryFilter, EnvelopeHeader, FromClient, Visibility, parse_frame};
pub(crate) use outbound::{
    DiscoveredAgent, PresenceStatus, RegistryFrame, build_delivered_ack, build_expiry_frame,
    build_queued_ack, build_rejected_ack, format_timestamp,
};
pub use refusal::Refusal;
