//! The agents that the relay knows: those online, and the public ones that are offline.

mod agents;
mod public_agents;

pub use agents::{AgentMetadata, AgentRegistry, MAX_DISCOVERED_AGENTS};
pub use public_agents::{PublicAgents, RegistryChanges, RegistryEntry};
