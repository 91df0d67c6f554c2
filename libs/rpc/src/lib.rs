//! gRPC and HTTP for the services: the server, authentication, clients and statuses.

pub mod auth;
pub mod backup;
mod cached_value;
pub mod client;
mod connection_limiter;
mod connections;
pub mod http;
pub mod response;
pub mod routes;
pub mod server;
pub mod session_env;
mod spans;
pub mod status;
pub mod tls;
