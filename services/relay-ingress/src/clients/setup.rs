//! Creating the clients.

use std::time::Duration;

use doorkeep_config::token::TokenRole;
use doorkeep_rpc::client::ClientFactory;
use doorkeep_runtime::Context;

use super::{authorizer::Authorizer, session::SessionService, trust::TrustService};

/// The deadline of the calls that admission waits for. After it, trust counts as unavailable.
const ADMISSION_DEADLINE: Duration = Duration::from_secs(3);

pub struct Clients {
    pub authorizer: Authorizer,
    /// Has the same connection and deadline as `authorizer`.
    pub admission_trust: TrustService,
    pub trust: TrustService,
    pub sessions: SessionService,
}

impl Clients {
    pub fn new(context: &Context) -> anyhow::Result<Self> {
        let factory = ClientFactory::new(&context.home, &context.settings, TokenRole::Ingress)?;
        let admission_client = factory.with_deadline(ADMISSION_DEADLINE).create_trust_client()?;
        Ok(Self {
            authorizer: Authorizer::new(admission_client.clone()),
            admission_trust: TrustService::new(admission_client),
            trust: TrustService::new(factory.create_trust_client()?),
            sessions: SessionService::new(factory.create_session_client()?),
        })
    }
}
