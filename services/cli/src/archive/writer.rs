//! Writing an archive.

use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use doorkeep_config::{Home, ServiceId, token::TokenRole};
use doorkeep_proto::backup::v1::CopyResponse;
use tonic::Streaming;

use super::{
    checksums::{HashingWriter, copy_with_checksum},
    error::ArchiveError,
    layout,
};
use crate::input::read_optional_text_file;

const TAR_BLOCK_BYTES: u64 = 512;

pub struct ArchiveWriter<W: Write> {
    tar: tar::Builder<W>,
    checksums: String,
}

impl<W: Write> ArchiveWriter<W> {
    pub fn new(destination: W) -> Self {
        Self { tar: tar::Builder::new(destination), checksums: String::new() }
    }

    /// `chunks` is the response of `service`'s `Copy` RPC. That of ingress includes the identity.
    pub async fn append_database(
        &mut self,
        service: ServiceId,
        mut chunks: Streaming<CopyResponse>,
    ) -> Result<()> {
        let create_truncation_error = || ArchiveError::CopyTruncated { service: service.key };
        let first = chunks.message().await?.with_context(create_truncation_error)?;
        if service == ServiceId::INGRESS {
            self.append_text(layout::IDENTITY, &first.identity_json)?;
        }
        let (name, expected_bytes) = (service.get_database_path(), first.database_bytes);
        // `tar::Builder` reads an entry only from a `Read`, so the stream bypasses it.
        self.tar.get_mut().write_all(build_header(&name, expected_bytes)?.as_bytes())?;
        let (mut writer, mut written_bytes) = (HashingWriter::new(self.tar.get_mut()), 0);
        while let Some(chunk) = chunks.message().await? {
            written_bytes += chunk.database.len() as u64;
            ensure!(
                written_bytes <= expected_bytes,
                ArchiveError::CopyTooLarge { service: service.key, expected_bytes }
            );
            writer.write_all(&chunk.database)?;
        }
        ensure!(
            written_bytes == expected_bytes && written_bytes % TAR_BLOCK_BYTES == 0,
            create_truncation_error()
        );
        self.checksums += &writer.into_checksum_line(&name);
        Ok(())
    }

    /// Appends the markers and the settings of `home`, then the checksums.
    pub fn finish_archive(mut self, home: &Home) -> Result<()> {
        if home.load_digest(TokenRole::Agent).is_err() {
            self.append_text(layout::AGENT_TOKEN_REVOKED, "")?;
        }
        if home.is_listed_by_default() {
            self.append_text(layout::LISTED_BY_DEFAULT, "")?;
        }
        let settings = read_optional_text_file(&home.settings_file(), layout::MAX_TEXT_BYTES)?;
        self.append_text(layout::SETTINGS, &settings.unwrap_or_default())?;
        self.append_text(layout::CHECKSUMS, &self.checksums.clone())?;
        Ok(self.tar.into_inner()?.flush()?)
    }

    fn append_text(&mut self, name: &str, text: &str) -> io::Result<()> {
        self.checksums += &copy_with_checksum(name, text.as_bytes(), io::sink())?;
        self.tar.append(&build_header(name, text.len() as u64)?, text.as_bytes())
    }
}

fn build_header(name: &str, size_bytes: u64) -> io::Result<tar::Header> {
    let mut header = tar::Header::new_gnu();
    header.set_path(name)?;
    header.set_size(size_bytes);
    header.set_mode(0o600);
    header.set_mtime(jiff::Timestamp::now().as_second().unsigned_abs());
    header.set_cksum();
    Ok(header)
}
