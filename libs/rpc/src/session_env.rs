//! The environment variables through which a session's program reaches the services, without the home.

pub const NAME: &str = "DOORKEEP_SESSION";
pub const TOKEN: &str = "DOORKEEP_SESSION_TOKEN";
pub const INGRESS_URL: &str = "DOORKEEP_INGRESS_URL";
pub const SESSION_URL: &str = "DOORKEEP_SESSION_URL";
pub const AUTHORITY: &str = "DOORKEEP_TLS_CA";
/// The file in which the program's hooks record its state.
pub const REPORT: &str = "DOORKEEP_REPORT";
