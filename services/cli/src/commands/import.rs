//! `doorkeep import instar`.

use std::{net::TcpListener, path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail};
use doorkeep_config::{ServiceId, token::TokenRole};
use doorkeep_proto::trust::v1::{GetStatusRequest, ImportRequest, ImportResponse, Level, Profile, Source};
use doorkeep_rpc::client::ClientFactory;
use doorkeep_threadline::Identity;

use crate::{
    context::CommandContext,
    error::CliError,
    instar::{InstarState, Remark, read_state},
    render::import::{IdentityOutcome, ImportReport, format_import_progress},
    services::initialize_home,
};

const IMPORT_TIMEOUT: Duration = Duration::from_mins(1);

#[derive(clap::Subcommand)]
pub enum ImportCommand {
    /// Import an instar agent's identity, profiles and pinned keys; its files are only read
    Instar(InstarArgs),
}

#[derive(clap::Args)]
pub struct InstarArgs {
    /// The agent's .instar directory
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// How to import the profiles that instar gave a level to without the operator's review
    #[arg(long)]
    unreviewed: Option<UnreviewedPolicy>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum UnreviewedPolicy {
    /// They keep their level, and `trust rollout` lists them
    Keep,
    /// They have no level until granted, and `trust pending` lists them
    Pending,
}

pub async fn import_instar(context: &CommandContext, args: InstarArgs) -> Result<()> {
    let InstarState { identity, mut profiles, mut remarks } = read_state(&args.directory)?;
    let unreviewed = apply_unreviewed_policy(context, &mut profiles, args.unreviewed)?;
    let instar_key = identity.as_ref().map(Identity::public_key);
    let identity = import_identity(context, identity)?;
    let label = format_import_progress(profiles.len());
    let response = context.output.show_progress(&label, import_profiles(context, profiles)).await?;

    let (home, key) = (context.locate_home()?, context.load_public_key()?);
    let replaces_instar = instar_key == Some(key) || response.imported > 0;
    if replaces_instar && !context.load_settings()?.relay.is_listed(&home) {
        remarks.push(Remark::AgentUnlisted { settings_file: home.settings_file() });
    }
    let report = ImportReport::new(identity, key.fingerprint(), response, unreviewed, &remarks);
    context.output.print_value(&report, || report.format_text())
}

/// Returns the fingerprints of the unreviewed profiles. Fails if there are some and `policy` is `None`.
fn apply_unreviewed_policy(
    context: &CommandContext,
    profiles: &mut [Profile],
    policy: Option<UnreviewedPolicy>,
) -> Result<Vec<String>> {
    let mut unreviewed = Vec::from_iter(profiles.iter_mut().filter(|profile| is_unreviewed(profile)));
    match policy {
        None if !unreviewed.is_empty() => {
            let rows = Vec::from_iter(unreviewed.into_iter().map(|profile| profile.clone()));
            context.output.print_diagnostic_table(&rows)?;
            bail!(CliError::UnreviewedProfiles { profile_count: rows.len() as u64 });
        }
        Some(UnreviewedPolicy::Pending) => unreviewed.iter_mut().for_each(|it| it.first_contact = true),
        None | Some(UnreviewedPolicy::Keep) => {}
    }
    Ok(unreviewed.iter().map(|profile| profile.fingerprint.clone()).collect())
}

fn is_unreviewed(profile: &Profile) -> bool {
    profile.source() == Source::SetupDefault && !profile.first_contact && profile.level() > Level::Untrusted
}

/// Initializes the home with `identity`, unless the home already has one.
fn import_identity(context: &CommandContext, identity: Option<Identity>) -> Result<IdentityOutcome> {
    let (home, instar_fingerprint) = (context.locate_home()?, identity.as_ref().map(Identity::fingerprint));
    let had_identity = home.load_public_key().is_ok();
    if !had_identity {
        // Invalid settings must fail the command before it writes to the home.
        context.load_settings()?;
        initialize_home(&home, identity)?;
    }
    let fingerprint = context.load_public_key()?.fingerprint();
    Ok(match instar_fingerprint {
        Some(other) if other != fingerprint => IdentityOutcome::Kept { conflicting: Some(other) },
        _ if had_identity => IdentityOutcome::Kept { conflicting: None },
        Some(_) => IdentityOutcome::Imported,
        None => IdentityOutcome::New,
    })
}

/// An import precedes the first `up`, which would generate an identity. So if the trust service is not
/// running, this runs it on a free port for the duration of the call.
async fn import_profiles(context: &CommandContext, profiles: Vec<Profile>) -> Result<ImportResponse> {
    let (home, mut settings) = (context.locate_home()?, context.load_settings()?);
    let call_import = async |clients: ClientFactory| -> Result<_> {
        let mut trust = clients.with_deadline(IMPORT_TIMEOUT).create_trust_client()?;
        Ok(trust.import(ImportRequest { profiles }).await?.into_inner())
    };
    let is_responding = context.create_trust_client()?.get_status(GetStatusRequest {}).await.is_ok();
    if is_responding || home.lock_service(ServiceId::TRUST).is_err() {
        return call_import(context.create_operator_clients()?).await;
    }
    let address = TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr());
    settings.override_endpoint(ServiceId::TRUST, address.context(CliError::NoFreePort)?);
    let clients = ClientFactory::new(&home, &settings, TokenRole::Operator)?;
    doorkeep_runtime::run_during(&home, settings, &[doorkeep_trust::SERVICE], call_import(clients))
        .await
        .map_err(CliError::ServiceFailed)?
}
