//! The client for the calls that wait for a session's program.

use std::time::Duration;

use anyhow::Result;
use doorkeep_rpc::client::{ClientFactory, SessionClient};

/// The service applies its own timeout to each wait for a program.
const LONG_CALL_TIMEOUT: Duration = Duration::from_mins(30);

pub fn create_long_call_client(clients: &ClientFactory) -> Result<SessionClient> {
    clients.with_deadline(LONG_CALL_TIMEOUT).create_session_client()
}
