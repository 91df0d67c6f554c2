//! The gRPC and HTTP interfaces. They only convert; `manager` has the logic.

mod convert;
mod grpc;
mod instar_http;
mod routes;
mod status;

pub use routes::create_api;
