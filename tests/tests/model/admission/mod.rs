//! Model test of admission.

mod gateway;
mod reference;
mod runner;
