//! The policy, tested through its public interface.

mod budgets;
mod decision_table;
mod downgrade;
mod form;
mod instar;
mod overrides;
mod recheck;
mod support;
