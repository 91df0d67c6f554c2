//! The backup format: a tar archive with the layout of a home.

mod checksums;
mod error;
mod layout;
mod reader;
mod writer;

pub use error::ArchiveError;
pub use reader::{ArchiveContents, unpack_archive};
pub use writer::ArchiveWriter;
