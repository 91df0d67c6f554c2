//! `doorkeep restore`. It writes to the home only after the whole archive has matched its checksums.

use std::{fs::File, path::PathBuf};

use anyhow::{Context, Result, ensure};
use doorkeep_config::{Home, ServiceId, token::TokenRole};
use doorkeep_system::files::{create_private_directory, create_private_file, persist_new_file};
use serde_json::json;

use crate::{
    archive::{ArchiveContents, unpack_archive},
    context::CommandContext,
    error::CliError,
    input::open_input,
    render::backup as render,
    services::{initialize_home, list_service_ids},
};

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// An archive from `doorkeep backup`, or - for standard input
    file: PathBuf,
}

pub fn restore_backup(context: &CommandContext, RestoreArgs { file }: RestoreArgs) -> Result<()> {
    let (home, services) = (context.locate_home()?, list_service_ids());
    let _locks = services.iter().map(|&id| lock_empty_directory(&home, id)).collect::<Result<Vec<_>>>()?;
    let input = open_input(&file).with_context(|| CliError::ReadFailed(file.clone()))?;
    let contents = unpack_archive(input, &home, &services).context(CliError::RestoreFailed(file))?;
    let fingerprint = contents.identity.fingerprint();
    ensure!(
        home.load_identity().ok().is_none_or(|existing| existing.fingerprint() == fingerprint),
        CliError::IdentityMismatch(home.path().into())
    );

    if !create_private_file(&home.settings_file(), &contents.settings)? {
        context.output.print_note(render::SETTINGS_KEPT_NOTE);
    }
    install_contents(&home, &services, contents)?;
    let value = json!({"home": home.path(), "fingerprint": fingerprint, "review": render::RESTORE_CHECKLIST});
    context.output.print_value(&value, || render::format_restore(home.path(), fingerprint))
}

/// Fails if `service` is running or has a database.
fn lock_empty_directory(home: &Home, service: ServiceId) -> Result<File> {
    create_private_directory(&home.service_directory(service))?;
    let lock = home.lock_service(service).map_err(CliError::LockFailed)?;
    let database = home.path().join(service.get_database_path());
    let has_data = database.try_exists()? || doorkeep_store::get_wal_path(&database).try_exists()?;
    ensure!(!has_data, CliError::HomeNotEmpty(home.path().into()));
    Ok(lock)
}

fn install_contents(home: &Home, services: &[ServiceId], contents: ArchiveContents) -> Result<()> {
    initialize_home(home, Some(contents.identity))?;
    if contents.is_agent_token_revoked {
        home.replace_token(TokenRole::Agent, None)?;
    }
    home.set_listed_by_default(contents.is_listed_by_default)?;
    // The markers come first, so that a crash never leaves a database without its marker.
    for &service in services {
        create_private_file(&home.get_restore_marker(service), "")?;
    }
    for (file, path) in contents.databases {
        persist_new_file(file, &path).context(CliError::WriteFailed(path))?;
    }
    Ok(())
}
