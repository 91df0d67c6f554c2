//! The home directory, its tokens, and `doorkeep.toml`.
//!
//! A service parses its own table with [`Settings::parse_section`]. Only the tables that several
//! services read are defined here.

mod endpoint;
mod home;
mod ingress;
mod relay;
mod service_id;
mod settings;
pub mod token;

pub use endpoint::{Certificate, Endpoint, PRIVATE_NETWORK_HINT};
pub use home::{Home, HomeOption};
pub use ingress::IngressSettings;
pub use relay::{RelayLimits, RelaySettings};
pub use service_id::ServiceId;
pub use settings::Settings;
