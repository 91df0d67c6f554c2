//! The calls to the trust and session services, in domain types.

mod authorizer;
mod error;
mod pairing_step;
mod session;
mod setup;
mod trust;

pub use authorizer::{Admitted, Authorizer, DeliveryPermit, Judged, MAX_BATCH_SIZE, Unjudged};
pub use error::ClientError;
pub use pairing_step::{PairingStep, StepKind};
pub use session::{DeliveryResult, SessionCaller, SessionService};
pub use setup::Clients;
pub use trust::{TrustService, VerdictRecord};
