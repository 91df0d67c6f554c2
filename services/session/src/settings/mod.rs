//! The `[session]` table of the settings.

mod profile;
mod section;

pub use profile::{Argv, Delivery, Hooks, LaunchProfile, PRESETS, Pattern, Sandbox};
pub use section::{ECHO_PROFILE, Respawners, SessionSettings};
