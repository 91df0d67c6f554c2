//! The output of `doctor`.

use serde::Serialize;

use super::{pairing::UNLISTED_HINT, table::Row};
use crate::diagnostics::{Check, Finding, Observation};

#[derive(Serialize)]
pub struct FindingRow {
    check: String,
    ok: bool,
    code: &'static str,
    detail: String,
}

impl From<&Finding> for FindingRow {
    fn from(finding: &Finding) -> Self {
        let (code, detail) = match &finding.result {
            Ok(observation) => (observation.into(), format_observation(observation)),
            Err(problem) => (problem.into(), problem.to_string()),
        };
        Self { check: format_check(finding.check), ok: finding.result.is_ok(), code, detail }
    }
}

impl Row for FindingRow {
    const HEADER: &[&str] = &["CHECK", "RESULT", "DETAIL"];

    fn format_cells(&self) -> Vec<String> {
        vec![self.check.clone(), if self.ok { "ok" } else { "PROBLEM" }.into(), self.detail.clone()]
    }
}

fn format_check(check: Check) -> String {
    match check {
        Check::Tmux => "tmux".into(),
        Check::Agent => "agent".into(),
        Check::Confinement => "confinement".into(),
        Check::FileModes => "file modes".into(),
        Check::Port(service) => format!("{} port", service.key),
        Check::Relay => "relay".into(),
        Check::Discovery => "discovery".into(),
        Check::Collector => "collector".into(),
    }
}

fn format_observation(observation: &Observation) -> String {
    match observation {
        Observation::TmuxAvailable { version } => version.clone(),
        Observation::AgentReady { profiles } => format!("peers get {}", profiles.join(", ")),
        Observation::SandboxSelected { methods } if methods.is_empty() => {
            "the echo agent has no tools to confine".into()
        }
        Observation::SandboxSelected { methods } => {
            let descriptions = methods.iter().map(|(profile, method)| {
                format!("{profile}: {}", method.as_deref().unwrap_or("none, as its profile specifies"))
            });
            Vec::from_iter(descriptions).join("; ")
        }
        Observation::FilesPrivate => "private to their owner".into(),
        Observation::PortFree { address } => format!("{address} is free"),
        Observation::ServiceRunning { url } => format!("running at {url}"),
        Observation::RelayConnected { url } => format!("connected to {url}"),
        Observation::RelayEmbedded => "embedded; it starts with `doorkeep up`".into(),
        Observation::Reachable { url } => format!("{url} accepts connections"),
        Observation::Listed => "listed on the relay".into(),
        Observation::Unlisted => UNLISTED_HINT.into(),
        Observation::CollectorDisabled => "none; OTEL_EXPORTER_OTLP_ENDPOINT enables traces".into(),
    }
}
