//! The result of one check. The name of an `Observation` or `Problem` variant, in snake case, is the
//! finding's `code` in `--json`.

use std::{io, net::SocketAddr, path::PathBuf};

use doorkeep_config::ServiceId;

const RELAY_REMEDY: &str = "check the network, and `url` under [relay]";

pub struct Finding {
    pub check: Check,
    pub result: Result<Observation, Problem>,
}

#[derive(Clone, Copy)]
pub enum Check {
    Tmux,
    Agent,
    Confinement,
    FileModes,
    Port(ServiceId),
    Relay,
    Discovery,
    Collector,
}

#[derive(strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Observation {
    TmuxAvailable {
        version: String,
    },
    AgentReady {
        profiles: Vec<String>,
    },
    /// Each profile for peers with its sandbox method, which is `None` if the profile disables it.
    SandboxSelected {
        methods: Vec<(String, Option<String>)>,
    },
    FilesPrivate,
    PortFree {
        address: SocketAddr,
    },
    ServiceRunning {
        url: String,
    },
    RelayConnected {
        url: String,
    },
    RelayEmbedded,
    Reachable {
        url: String,
    },
    Listed,
    Unlisted,
    CollectorDisabled,
}

/// Each message gives the cause and the remedy.
#[derive(Debug, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Problem {
    #[error("{0:#}")]
    TmuxUnavailable(anyhow::Error),
    #[error("{}", problems.join(". "))]
    AgentUnavailable { problems: Vec<String> },
    #[error("profile {profile:?}: {cause:#}")]
    SandboxUnavailable { profile: String, cause: anyhow::Error },
    #[error("cannot access {}: {cause}", path.display())]
    PathInaccessible { path: PathBuf, cause: io::Error },
    #[error("other users have access to {0}; run: chmod {mode_change} '{0}'", path.display())]
    PathNotPrivate { path: PathBuf, mode_change: &'static str },
    #[error(
        "cannot listen on {address}: {bind_error}; if another program uses it, {}; otherwise {health_error}",
        format_port_remedy(service)
    )]
    PortUnavailable {
        service: &'static str,
        address: SocketAddr,
        bind_error: io::Error,
        health_error: String,
    },
    #[error("a Doorkeep of another home runs at {url}; {}", format_port_remedy(service))]
    PortUsedByOtherHome { service: &'static str, url: String },
    #[error("{cause}")]
    RelayDisplaced { cause: String },
    #[error("not connected to {url}: {cause}; {RELAY_REMEDY}")]
    RelayDisconnected { url: String, cause: String },
    #[error("cannot reach {url}: {cause:#}; {RELAY_REMEDY}")]
    RelayUnreachable { url: String, cause: anyhow::Error },
    #[error("cannot reach {url}: {cause:#}; start the collector, or correct OTEL_EXPORTER_OTLP_ENDPOINT")]
    CollectorUnreachable { url: String, cause: anyhow::Error },
    /// The check itself could not run.
    #[error("{0:#}")]
    CheckFailed(#[from] anyhow::Error),
}

fn format_port_remedy(service: &str) -> String {
    format!("stop that program, or set `listen` under [{service}] in the settings")
}
