//! The trust service. It owns the profiles, the mode and the budgets, and never receives a message's text.
//!
//! `engine` computes verdicts and `statistics` consumes them, both driven by `pipeline`. `admin` applies the
//! operator's changes, `queries` builds reports off the service's thread, and `api` converts to and from
//! protobuf and JSON.

mod admin;
mod api;
mod engine;
mod error;
mod maintenance;
mod model;
mod notifier;
mod peer_name;
mod pipeline;
mod queries;
mod service;
mod settings;
mod statistics;
mod store;
#[cfg(test)]
mod tests;
mod validation;

pub use service::SERVICE;
