//! The session service. It owns a private tmux server, the sessions in it, their bindings and their
//! refreshes. It holds no credential that can grant trust.
//!
//! A request goes from `api` to `manager`, which routes it to the session's `actor`.

mod actor;
mod agent;
mod api;
mod capacity;
mod context;
mod error;
mod launch;
mod manager;
mod model;
mod service;
pub mod settings;
mod store;
mod subprocess;
mod work_counter;
mod workspace;

pub use agent::{
    hook_state::{HookEvent, record_hook_event},
    prompt::Prompt,
};
pub use launch::select_sandbox_method;
pub use model::thread::ThreadContext;
pub use service::{SERVICE, list_profile_problems};
pub use subprocess::dispatch_internal_subcommand;
