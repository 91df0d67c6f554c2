//! End-to-end tests of admission and delivery, on real processes, sockets, SQLite and tmux.

mod admission;
mod cancellation;
mod credentials;
mod delivery;
mod grants;
mod import;
mod input_errors;
mod instar;
mod invites;
mod modes;
mod network;
mod peer_files;
mod relay_connection;
mod rollout;
mod shutdown;
mod startup;
mod support;
