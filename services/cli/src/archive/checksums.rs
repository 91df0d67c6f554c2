//! The checksums of an archive's entries, in the line format of `sha256sum --check`.

use std::io::{self, Read, Write};

use aws_lc_rs::digest::{Context, SHA256};

pub struct HashingWriter<W> {
    inner: W,
    digest: Context,
}

impl<W: Write> HashingWriter<W> {
    pub fn new(inner: W) -> Self {
        Self { inner, digest: Context::new(&SHA256) }
    }

    pub fn into_checksum_line(self, name: &str) -> String {
        format!("{}  {name}\n", const_hex::encode(self.digest.finish()))
    }
}

impl<W: Write> Write for HashingWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner.write(bytes).inspect(|&byte_count| self.digest.update(&bytes[..byte_count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

/// Copies `entry` to `destination`, and returns its checksum line.
pub fn copy_with_checksum(name: &str, mut entry: impl Read, destination: impl Write) -> io::Result<String> {
    let mut writer = HashingWriter::new(destination);
    io::copy(&mut entry, &mut writer)?;
    Ok(writer.into_checksum_line(name))
}
