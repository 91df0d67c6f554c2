//! Reading and verifying an archive.

use std::{collections::HashMap, io::Read, path::PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use doorkeep_config::{Home, ServiceId};
use doorkeep_threadline::Identity;
use tempfile::NamedTempFile;

use super::{checksums::copy_with_checksum, error::ArchiveError, layout};
use crate::input::read_bytes;

const TEXT_ENTRIES: [&str; 4] =
    [layout::IDENTITY, layout::LISTED_BY_DEFAULT, layout::AGENT_TOKEN_REVOKED, layout::SETTINGS];

pub struct ArchiveContents {
    pub identity: Identity,
    pub settings: String,
    pub is_agent_token_revoked: bool,
    pub is_listed_by_default: bool,
    /// Each database as a temporary file, with its destination in the same directory.
    pub databases: Vec<(NamedTempFile, PathBuf)>,
}

/// Returns only if the whole archive matches its checksums. `home` must have a directory for each
/// of `services`.
pub fn unpack_archive(input: impl Read, home: &Home, services: &[ServiceId]) -> Result<ArchiveContents> {
    let (mut texts, mut databases) = (HashMap::<_, Vec<u8>>::new(), Vec::new());
    let mut actual_checksums = String::new();
    for entry in tar::Archive::new(input).entries()? {
        // The library's message for a malformed header would quote the file.
        let entry = entry.map_err(|error| match error.raw_os_error() {
            Some(_) => error.into(),
            None => anyhow!(ArchiveError::InvalidArchive),
        })?;
        let (name, size_bytes) = (entry.path()?.to_string_lossy().into_owned(), entry.size());
        if let Some(&service) = services.iter().find(|service| service.get_database_path() == name) {
            let file = NamedTempFile::new_in(home.service_directory(service))?;
            actual_checksums += &copy_with_checksum(&name, entry, file.as_file())?;
            databases.push((file, home.path().join(name)));
        } else if size_bytes > layout::MAX_TEXT_BYTES as u64 {
            bail!(ArchiveError::InvalidArchive);
        } else if TEXT_ENTRIES.contains(&&*name) {
            actual_checksums += &copy_with_checksum(&name, entry, texts.entry(name.clone()).or_default())?;
        } else if name == layout::CHECKSUMS {
            let expected_checksums = read_bytes(entry, layout::MAX_TEXT_BYTES)?;
            ensure!(expected_checksums.len() as u64 == size_bytes, ArchiveError::InvalidArchive);
            ensure!(expected_checksums == actual_checksums.as_bytes(), ArchiveError::ChecksumMismatch);
            let get_text =
                |name| anyhow::Ok(str::from_utf8(texts.get(name).context(ArchiveError::InvalidArchive)?)?);
            return Ok(ArchiveContents {
                identity: Identity::from_json(get_text(layout::IDENTITY)?)?,
                settings: get_text(layout::SETTINGS)?.into(),
                is_agent_token_revoked: texts.contains_key(layout::AGENT_TOKEN_REVOKED),
                is_listed_by_default: texts.contains_key(layout::LISTED_BY_DEFAULT),
                databases,
            });
        }
    }
    bail!(ArchiveError::InvalidArchive)
}
