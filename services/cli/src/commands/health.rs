//! `doorkeep health`.

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use doorkeep_config::ServiceId;
use doorkeep_rpc::client::ClientFactory;
use serde_json::json;
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use crate::{
    context::CommandContext,
    error::CliError,
    render::status::format_ready,
    services::{PROBE_TIMEOUT, list_service_ids},
};

#[derive(clap::Args)]
pub struct HealthArgs {
    #[arg(value_parser = create_service_parser())]
    service: ServiceId,
}

#[derive(Debug, thiserror::Error)]
#[error("no such service")]
struct UnknownService;

fn create_service_parser() -> impl TypedValueParser<Value = ServiceId> {
    PossibleValuesParser::new(list_service_ids().into_iter().map(|service| service.key)).try_map(|key| {
        list_service_ids().into_iter().find(|service| service.key == key).ok_or(UnknownService)
    })
}

pub async fn check_health(context: &CommandContext, HealthArgs { service }: HealthArgs) -> Result<()> {
    let clients = ClientFactory::anonymous(&context.locate_home()?, &context.load_settings()?)?;
    let mut health = HealthClient::new(clients.with_deadline(PROBE_TIMEOUT).create_connection(service)?);
    let status = health.check(HealthCheckRequest::default()).await?.get_ref().status();
    ensure!(status == ServingStatus::Serving, CliError::ServiceNotReady { service: service.key });
    context.output.print_value(&json!({"ready": true}), || format_ready(service))
}
