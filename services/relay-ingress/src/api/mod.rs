//! The gRPC interface.

mod convert;
mod error;
mod grpc;
mod routes;

pub use grpc::Handlers;
pub use routes::create_api;
