//! The two sandboxing mechanisms.

use std::{fmt, os::unix::process::CommandExt, path::Path, process::Command};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::{bubblewrap, landlock, network, policy::SandboxPolicy};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Method {
    Bubblewrap,
    Landlock,
}

impl Method {
    /// Fails with the feature that this machine lacks. It blocks, and may run `bwrap`.
    pub fn check_support(self) -> Result<()> {
        match self {
            Self::Bubblewrap => bubblewrap::check_support(),
            Self::Landlock => landlock::check_support(),
        }
    }

    /// Replaces this process with `program`, restricted to `policy`. The process must be single-threaded.
    pub fn exec_sandboxed(self, policy: &SandboxPolicy, program: &Path, args: &[String]) -> Result<!> {
        network::restrict_self(&policy.ports)?;
        let mut command = match self {
            Self::Bubblewrap => bubblewrap::build_command(policy, program)?,
            Self::Landlock => {
                landlock::restrict_self(policy)?;
                Command::new(program)
            }
        };
        Err(command.args(args).exec()).with_context(|| format!("cannot run {}", program.display()))
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Landlock => "Landlock",
        })
    }
}
