//! Model test of session refresh.

mod reference;
mod runner;
