//! The process between a supervisor and a sandboxed program.

use std::{ffi::OsStr, path::PathBuf};

use anyhow::Result;
use doorkeep_sandbox::{Method, SandboxPolicy};
use serde::{Deserialize, Serialize};

pub const SUBCOMMAND: &str = "__confine";

#[derive(Serialize, Deserialize)]
pub struct SandboxedCommand {
    pub method: Method,
    pub policy: SandboxPolicy,
    pub program: PathBuf,
    pub args: Vec<String>,
}

impl SandboxedCommand {
    pub fn into_args(self) -> Result<Vec<String>> {
        Ok(vec![SUBCOMMAND.into(), serde_json::to_string(&self)?])
    }

    /// `json` is the last of [`Self::into_args`]. It returns only on failure.
    pub fn exec_from_json(json: &OsStr) -> Result<()> {
        let Self { method, policy, program, args } = serde_json::from_slice(json.as_encoded_bytes())?;
        method.exec_sandboxed(&policy, &program, &args)?
    }
}
