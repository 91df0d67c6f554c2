//! `doorkeep backup`.

use std::{
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use doorkeep_config::{ServiceId, Settings};
use doorkeep_proto::backup::v1::{CopyRequest, backup_service_client::BackupServiceClient};
use doorkeep_system::files::persist_new_file;
use serde_json::json;
use tempfile::NamedTempFile;

use crate::{
    archive::ArchiveWriter, context::CommandContext, error::CliError, input::STANDARD_STREAM,
    render::backup as render, services::list_enabled_services,
};

#[derive(clap::Args)]
pub struct BackupArgs {
    /// The archive to create, or - for standard output. It contains the identity key
    file: PathBuf,
}

pub async fn create_backup(context: &CommandContext, args: BackupArgs) -> Result<()> {
    if args.file == Path::new(STANDARD_STREAM) {
        return write_to_stdout(context).await;
    }
    let path = std::path::absolute(&args.file)?;
    let size_bytes = write_to_file(context, &path).await?;
    context.output.print_value(&json!({"file": path, "bytes": size_bytes}), || render::format_backup(&path))
}

async fn write_to_stdout(context: &CommandContext) -> Result<()> {
    ensure!(!io::stdout().is_terminal(), CliError::OutputIsTerminal);
    // Unlike for other commands, a broken pipe is a failure here, since the backup is lost.
    write_archive(context, io::stdout().lock()).await.map_err(|error| match error.downcast() {
        Ok(io_error) => CliError::BackupFailed(io_error).into(),
        Err(error) => error,
    })
}

/// Returns the archive's size. After a failure, `path` does not exist.
async fn write_to_file(context: &CommandContext, path: &Path) -> Result<u64> {
    ensure!(!path.exists(), CliError::FileExists(path.into()));
    let create_error = || CliError::WriteFailed(path.into());
    let file = NamedTempFile::new_in(path.parent().unwrap_or(path)).with_context(create_error)?;
    write_archive(context, file.as_file())
        .await
        .map_err(|error| if error.is::<io::Error>() { error.context(create_error()) } else { error })?;
    let size_bytes = file.as_file().metadata()?.len();
    persist_new_file(file, path).with_context(create_error)?;
    Ok(size_bytes)
}

async fn write_archive(context: &CommandContext, destination: impl Write) -> Result<()> {
    let (clients, mut archive) = (context.create_operator_clients()?, ArchiveWriter::new(destination));
    for service in list_services_in_copy_order(&context.load_settings()?) {
        let copy_database = async {
            let mut client = BackupServiceClient::new(clients.create_connection(service)?);
            archive.append_database(service, client.copy(CopyRequest {}).await?.into_inner()).await
        };
        context.output.show_progress(&render::format_copy_progress(service), copy_database).await?;
    }
    archive.finish_archive(&context.locate_home()?)
}

/// Ingress is first and the relay last. The later snapshots then include every message that the
/// snapshot of ingress records as delivered, charged or queued, so none is lost or delivered twice.
///
/// A disabled service is skipped: an external relay must never receive the operator's token.
fn list_services_in_copy_order(settings: &Settings) -> Vec<ServiceId> {
    let mut services = Vec::from_iter(list_enabled_services(settings).iter().map(|service| service.id));
    services.sort_by_key(|&service| (service != ServiceId::INGRESS, service == ServiceId::RELAY));
    services
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ingress_is_copied_first_and_an_external_relay_never() {
        let list_services =
            |text| list_services_in_copy_order(&Settings::parse("test.toml".into(), text).unwrap());
        let embedded = list_services("");
        let [ServiceId::INGRESS, .., ServiceId::RELAY] = embedded[..] else { panic!("{embedded:?}") };
        assert_eq!(list_services("relay.url = 'wss://relay.example.org/'"), embedded[..embedded.len() - 1]);
    }
}
