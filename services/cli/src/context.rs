//! The global options, and the home, settings and clients that derive from them.

use anyhow::Result;
use doorkeep_config::{Home, HomeOption, Settings, token::TokenRole};
use doorkeep_rpc::client::{ClientFactory, IngressClient, TrustClient};
use doorkeep_threadline::PublicKey;

use crate::{error::CliError, output::Output, services};

/// Reads files on demand, since the commands of a session must work without access to the home.
pub struct CommandContext {
    home: HomeOption,
    pub output: Output,
}

impl CommandContext {
    pub fn new(home: HomeOption, output: Output) -> Self {
        Self { home, output }
    }

    pub fn locate_home(&self) -> Result<Home> {
        Ok(self.home.locate_home().map_err(CliError::HomeUnusable)?)
    }

    pub fn load_settings(&self) -> Result<Settings> {
        Ok(services::load_settings(&self.locate_home()?).map_err(CliError::InvalidSettings)?)
    }

    pub fn load_public_key(&self) -> Result<PublicKey> {
        Ok(self.locate_home()?.load_public_key().map_err(CliError::HomeUnusable)?)
    }

    pub fn create_clients(&self, role: TokenRole) -> Result<ClientFactory> {
        let clients = ClientFactory::new(&self.locate_home()?, &self.load_settings()?, role);
        Ok(clients.map_err(CliError::HomeUnusable)?)
    }

    pub fn create_operator_clients(&self) -> Result<ClientFactory> {
        self.create_clients(TokenRole::Operator)
    }

    pub fn create_ingress_client(&self) -> Result<IngressClient> {
        self.create_operator_clients()?.create_ingress_client()
    }

    pub fn create_trust_client(&self) -> Result<TrustClient> {
        self.create_operator_clients()?.create_trust_client()
    }
}

/// Returns clients that use the token of the session in which this process runs.
pub fn create_session_clients() -> Result<ClientFactory> {
    Ok(ClientFactory::from_session_env().map_err(CliError::NotInSession)?)
}
