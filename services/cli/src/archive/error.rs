//! The errors of writing and reading an archive.

/// A variant's name in snake case is its `code` in `--json`.
#[derive(Debug, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ArchiveError {
    #[error("the copy of the {service} database is truncated")]
    CopyTruncated { service: &'static str },
    #[error("the {service} service sent more than the {expected_bytes} bytes that it announced")]
    CopyTooLarge { service: &'static str, expected_bytes: u64 },
    #[error("it is truncated, compressed, or not a backup")]
    InvalidArchive,
    #[error("it is damaged: its files do not match its checksums")]
    ChecksumMismatch,
}
