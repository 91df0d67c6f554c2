//! Read access to a session's workspace, for an agent whose only other file access would be a shell.

use std::{
    env,
    io::{self, Read, Seek, SeekFrom},
};

use anyhow::{Context, Result, ensure};
use cap_std::{ambient_authority, fs::Dir};
use doorkeep_text::{
    escape_line,
    paging::{PAGE_BYTES, get_page_length},
};

use super::error::ToolError;

const DIRECTORY_VARIABLE: &str = "DOORKEEP_MCP_FILES";
const MAX_ENTRIES_PER_PAGE: usize = 1000;

/// Neither a path nor a symbolic link can escape the directory.
pub struct Workspace(Dir);

pub struct WorkspacePage {
    pub text: String,
    /// `None` on the last page.
    pub next_offset: Option<u64>,
}

impl Workspace {
    pub fn from_env() -> Result<Option<Self>> {
        let open_directory = |path| Dir::open_ambient_dir(path, ambient_authority()).map(Self);
        env::var_os(DIRECTORY_VARIABLE).map(open_directory).transpose().context(DIRECTORY_VARIABLE)
    }

    /// Returns the sorted entries from index `offset`, one on each line.
    pub fn list_directory(&self, path: &str, offset: u64) -> Result<WorkspacePage> {
        let lines =
            self.read_entry_lines(path).with_context(|| ToolError::ListFailed { path: path.into() })?;
        let mut text: String =
            lines.iter().skip(offset as usize).take(MAX_ENTRIES_PER_PAGE).map(String::as_str).collect();
        text.truncate(get_page_length(text.as_bytes()));
        let end = offset.saturating_add(text.lines().count() as u64);
        Ok(WorkspacePage { text, next_offset: (end < lines.len() as u64).then_some(end) })
    }

    /// Returns the text from byte `offset`.
    pub fn read_file(&self, path: &str, offset: u64) -> Result<WorkspacePage> {
        let create_error = || ToolError::ReadFailed { path: path.into() };
        // Opening a named pipe would block indefinitely.
        let metadata = self.0.metadata(path).with_context(create_error)?;
        ensure!(metadata.is_file(), ToolError::NotAFile { path: path.into() });
        let bytes = self.read_page_bytes(path, offset).with_context(create_error)?;
        let end = offset + bytes.len() as u64;
        let next_offset = (end < metadata.len()).then_some(end);
        Ok(WorkspacePage { text: String::from_utf8_lossy_owned(bytes), next_offset })
    }

    fn read_entry_lines(&self, path: &str) -> io::Result<Vec<String>> {
        let mut lines = Vec::new();
        for entry in self.0.read_dir(path)? {
            let entry = entry?;
            let suffix = if entry.file_type()?.is_dir() { "/" } else { "" };
            lines.push(format!("{}{suffix}\n", escape_line(&entry.file_name().to_string_lossy())));
        }
        lines.sort_unstable();
        Ok(lines)
    }

    fn read_page_bytes(&self, path: &str, offset: u64) -> io::Result<Vec<u8>> {
        let (mut file, mut bytes) = (self.0.open(path)?, Vec::new());
        file.seek(SeekFrom::Start(offset))?;
        // With the extra bytes, the page ends before any character that the read has split.
        file.take((PAGE_BYTES + char::MAX_LEN_UTF8) as u64).read_to_end(&mut bytes)?;
        bytes.truncate(get_page_length(&bytes));
        Ok(bytes)
    }
}
