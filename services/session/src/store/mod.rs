//! The session service's database.

mod database;
pub mod pastes;
pub mod refreshes;
pub mod sessions;
pub mod thread_codec;

pub use database::{PromptAdmission, RefreshConditions, SessionStore, StoreChange};
