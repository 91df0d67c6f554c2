//! Operator interfaces: traces, metrics, logs, gRPC and authorization.

mod access;
mod connections;
mod console;
mod error_codes;
mod health;
mod logs;
mod manual;
mod metrics;
mod queries;
mod reflection;
mod sampling;
mod support;
mod terminal;
mod traces;
mod verdicts;
