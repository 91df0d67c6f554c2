//! Doorkeep's MCP tools for agents. None of them changes trust.

mod error;
mod operator;
mod session;
mod workspace;

pub use operator::OperatorTools;
pub use session::SessionTools;
