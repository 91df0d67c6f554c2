//! The real Dockerfile and compose files, run by Docker. `make test-compose` sets up and runs them.

mod confinement;
mod console;
mod isolation;
mod lifecycle;
mod outages;
mod project;
mod quick_start;
mod rebuild;
mod tls;
