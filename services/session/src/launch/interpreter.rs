//! The files that a script needs besides itself, which its sandbox must grant.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use doorkeep_system::executable::find_executable;

/// The longest shebang line that Linux reads.
const MAX_SHEBANG_BYTES: u64 = 256;

/// Returns the program that the shebang of `script` names, directly or through `env`.
pub fn find_interpreter(script: &Path, search_path: &str) -> Option<PathBuf> {
    let mut header = Vec::new();
    File::open(script).ok()?.take(MAX_SHEBANG_BYTES).read_to_end(&mut header).ok()?;
    find_executable(parse_shebang(&header)?, search_path, Path::new("/")).ok()
}

/// Returns the outermost `node_modules` that contains `program`. A program that npm installed is a
/// short script, which loads its code from there.
pub fn find_node_modules(program: &Path) -> Option<PathBuf> {
    let real_path = program.canonicalize().ok()?;
    real_path.ancestors().filter(|directory| directory.ends_with("node_modules")).last().map(Into::into)
}

fn parse_shebang(header: &[u8]) -> Option<&str> {
    let line = header.strip_prefix(b"#!")?.split(|&byte| byte == b'\n').next()?;
    str::from_utf8(line)
        .ok()?
        .split_whitespace()
        .find(|word| !word.ends_with("/env") && !word.starts_with('-'))
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    #[test]
    fn shebang_names_the_interpreter_directly_or_through_env() {
        let cases: [(&[u8], _); 7] = [
            (b"#!/bin/sh\nnode", Some("/bin/sh")),
            (b"#! /usr/bin/python3 -u\r\n", Some("/usr/bin/python3")),
            (b"#!/usr/bin/env node", Some("node")),
            (b"#!/usr/bin/env -S node --no-warnings\n", Some("node")),
            (b"#!/usr/bin/env\nnode", None),
            (b"#!\xff\n", None),
            (b"\x7fELF", None),
        ];
        for (header, expected) in cases {
            assert_eq!(parse_shebang(header), expected, "{}", header.escape_ascii());
        }
    }

    #[test]
    fn interpreter_is_resolved_in_the_search_path() {
        let script = tempfile::NamedTempFile::new().unwrap();
        fs::write(&script, "#!/usr/bin/env sh\n").unwrap();
        assert_eq!(find_interpreter(script.path(), "/bin"), Some("/bin/sh".into()));
        assert_eq!(find_interpreter(script.path(), "/nonexistent"), None);
    }

    #[test]
    fn outermost_node_modules_is_found_through_a_symlink() {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path().canonicalize().unwrap();
        let script = root.join("node_modules/agent/node_modules/cli/main.js");
        fs::create_dir_all(script.parent().unwrap()).unwrap();
        fs::write(&script, "").unwrap();
        symlink(script, root.join("agent")).unwrap();
        assert_eq!(find_node_modules(&root.join("agent")), Some(root.join("node_modules")));
        assert_eq!(find_node_modules(&root), None);
    }
}
