//! `doorkeep up`.

use anyhow::Result;

use crate::{
    context::CommandContext,
    error::CliError,
    render::home::{LocalIdentity, format_banner},
    services::{initialize_home, list_enabled_services, list_service_ids},
};

pub async fn run_services(context: &CommandContext) -> Result<()> {
    let (home, settings) = (context.locate_home()?, context.load_settings()?);
    initialize_home(&home, None).map_err(CliError::HomeUnusable)?;
    // The first `init` writes a settings template that sets no key, so `settings` is still current.
    let identity = LocalIdentity::new(context.load_public_key()?, &settings);
    let endpoints = Vec::from_iter(list_service_ids().into_iter().map(|id| settings.get_endpoint(id)));
    let print_banner = || {
        context.output.print_value(&identity, || format_banner(home.path(), &identity, &endpoints)).ok();
    };
    let services = list_enabled_services(&settings);
    let result = doorkeep_runtime::run_until_signal(&home, settings, &services, print_banner).await;
    Ok(result.map_err(CliError::ServiceFailed)?)
}
