//! Running the checks.

use std::{fs, io::ErrorKind, net::TcpListener, os::unix::fs::MetadataExt};

use doorkeep_config::{Endpoint, Home, ServiceId, Settings};
use doorkeep_proto::{
    ingress::v1::{self as ingress, RelayState},
    session::v1 as session,
};
use doorkeep_rpc::client::ClientFactory;
use doorkeep_session::{list_profile_problems, select_sandbox_method, settings::SessionSettings};
use doorkeep_threadline::proxy::connect_tcp;
use doorkeep_tmux::Tmux;
use tokio::time::timeout;
use tonic::Code;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use super::finding::{Check, Finding, Observation, Problem};
use crate::services::{PROBE_TIMEOUT, is_service_enabled, list_service_ids};

type CheckResult = Result<Observation, Problem>;

pub async fn run_checks(home: &Home, settings: &Settings, clients: &ClientFactory) -> Vec<Finding> {
    let clients = &clients.with_deadline(PROBE_TIMEOUT);
    let mut results = vec![
        (Check::Tmux, check_tmux(home).await.map_err(Problem::TmuxUnavailable)),
        (Check::Agent, check_agent(home, settings, clients).await),
        (Check::Confinement, check_confinement(settings)),
        (Check::FileModes, check_file_modes(home)),
    ];
    for service in list_service_ids().into_iter().filter(|&service| is_service_enabled(service, settings)) {
        results.push((Check::Port(service), check_port(settings.get_endpoint(service), clients).await));
    }
    let listing = if settings.relay.is_listed(home) { Observation::Listed } else { Observation::Unlisted };
    results.extend([
        (Check::Relay, check_relay(settings, clients).await),
        (Check::Discovery, Ok(listing)),
        (Check::Collector, check_collector().await),
    ]);
    results.into_iter().map(|(check, result)| Finding { check, result }).collect()
}

async fn check_tmux(home: &Home) -> anyhow::Result<Observation> {
    Ok(Observation::TmuxAvailable { version: Tmux::new(home.tmux_socket())?.get_version().await? })
}

/// Prefers the running service's result, since sessions get its environment and not this process's.
async fn check_agent(home: &Home, settings: &Settings, clients: &ClientFactory) -> CheckResult {
    let problems = match clients.create_session_client()?.get_status(session::GetStatusRequest {}).await {
        Ok(status) => status.into_inner().problems,
        Err(_) => list_profile_problems(home, settings)?,
    };
    if !problems.is_empty() {
        return Err(Problem::AgentUnavailable { problems });
    }
    let profiles =
        SessionSettings::load(settings)?.list_peer_profiles().into_iter().map(Into::into).collect();
    Ok(Observation::AgentReady { profiles })
}

fn check_confinement(settings: &Settings) -> CheckResult {
    let (session, mut methods) = (SessionSettings::load(settings)?, Vec::new());
    for name in session.list_peer_profiles() {
        let Some(profile) = session.profiles.get(name) else { continue };
        let method = select_sandbox_method(profile.sandbox)
            .map_err(|cause| Problem::SandboxUnavailable { profile: name.into(), cause })?;
        methods.push((name.into(), method.map(|method| method.to_string())));
    }
    Ok(Observation::SandboxSelected { methods })
}

fn check_file_modes(home: &Home) -> CheckResult {
    for path in home.list_private_paths().chain([home.path().into()]) {
        // Other users may read the settings and list the home. Write access would let them choose what runs.
        let may_be_readable = path == home.settings_file() || path == home.path();
        let (forbidden_bits, mode_change) = if may_be_readable { (0o022, "go-w") } else { (0o077, "go=") };
        match fs::metadata(&path) {
            Ok(metadata) if metadata.mode() & forbidden_bits != 0 => {
                return Err(Problem::PathNotPrivate { path, mode_change });
            }
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                return Err(Problem::PathInaccessible { path, cause });
            }
            _ => {}
        }
    }
    Ok(Observation::FilesPrivate)
}

async fn check_port(endpoint: Endpoint, clients: &ClientFactory) -> CheckResult {
    let Endpoint { service, listen: address, url, .. } = endpoint;
    let mut health = HealthClient::new(clients.create_connection(service)?);
    if let Err(status) = health.check(HealthCheckRequest::default()).await {
        return TcpListener::bind(address).map(|_| Observation::PortFree { address }).map_err(|bind_error| {
            let health_error = status.message().into();
            Problem::PortUnavailable { service: service.key, address, bind_error, health_error }
        });
    }
    // The services of one home run together, so one authenticated call identifies the home of all.
    match clients.create_session_client()?.get_status(session::GetStatusRequest {}).await {
        Err(status) if status.code() == Code::Unauthenticated => {
            Err(Problem::PortUsedByOtherHome { service: service.key, url })
        }
        _ => Ok(Observation::ServiceRunning { url }),
    }
}

/// Never logs in to the relay, which would displace the running service's connection.
async fn check_relay(settings: &Settings, clients: &ClientFactory) -> CheckResult {
    match clients.create_ingress_client()?.get_status(ingress::GetStatusRequest {}).await {
        Ok(status) => {
            let relay = status.into_inner().relay.unwrap_or_default();
            match relay.state() {
                RelayState::Connected => Ok(Observation::RelayConnected { url: relay.url }),
                RelayState::Displaced => Err(Problem::RelayDisplaced { cause: relay.cause }),
                _ => Err(Problem::RelayDisconnected { url: relay.url, cause: relay.cause }),
            }
        }
        Err(_) if settings.relay.is_embedded() => Ok(Observation::RelayEmbedded),
        Err(_) => {
            let url = settings.get_endpoint(ServiceId::RELAY).url;
            probe_url(&url).await.map_err(|cause| Problem::RelayUnreachable { url, cause })
        }
    }
}

async fn check_collector() -> CheckResult {
    let Some(url) = doorkeep_telemetry::get_collector_url("TRACES") else {
        return Ok(Observation::CollectorDisabled);
    };
    probe_url(&url).await.map_err(|cause| Problem::CollectorUnreachable { url, cause })
}

async fn probe_url(url: &str) -> anyhow::Result<Observation> {
    timeout(PROBE_TIMEOUT, connect_tcp(url)).await??;
    Ok(Observation::Reachable { url: url.into() })
}
