//! How a service is named and addressed.

/// A service declares its own constant. Those here are the ones that other services connect to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ServiceId {
    /// Names its table in the settings and its directory in the home.
    pub key: &'static str,
    /// Also its `service.name` in telemetry.
    pub binary_name: &'static str,
    pub default_port: u16,
    /// Set if its `url` is that of a WebSocket at this path.
    pub websocket_path: Option<&'static str>,
}

impl ServiceId {
    pub const RELAY: Self =
        Self { websocket_path: Some("/v1/connect"), ..Self::new("relay", "doorkeep-relay", 7400) };
    pub const INGRESS: Self = Self::new("ingress", "doorkeep-relay-ingress", 7401);
    pub const TRUST: Self = Self::new("trust", "doorkeep-trust", 7402);
    pub const SESSION: Self = Self::new("session", "doorkeep-session", 7403);
    pub const CORE: [Self; 4] = [Self::RELAY, Self::INGRESS, Self::TRUST, Self::SESSION];

    pub const fn new(key: &'static str, binary_name: &'static str, default_port: u16) -> Self {
        Self { key, binary_name, default_port, websocket_path: None }
    }

    /// Returns the path of its SQLite file, relative to the home.
    pub fn get_database_path(self) -> String {
        format!("{0}/{0}.db", self.key)
    }
}
