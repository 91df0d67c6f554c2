//! End-to-end tests of sessions, on real processes, sockets, SQLite and tmux, with a fake agent.

mod cleanup;
mod confinement;
mod conversation;
mod hooks;
mod instar_hooks;
mod invalid_requests;
mod launch_settings;
mod lifecycle;
mod limits;
mod logins;
mod notices;
mod presets;
mod recovery;
mod refresh;
mod refresh_refusals;
mod terminal_states;
mod trust_changes;
mod untrusted_text;
