//! The gRPC and HTTP interfaces. They convert requests, responses and errors, and delegate the rest.

mod decode;
mod encode;
mod error;
mod grpc;
mod health;
mod routes;

pub use grpc::GrpcHandlers;
pub use routes::{ROUTES, build_router};
