//! Writing a profile's `files` and `links` into `{run}`.

use std::{
    fs,
    io::Write,
    os::unix::fs::{OpenOptionsExt, symlink},
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use doorkeep_system::files::create_private_directory;
use toml::Value;

use super::{
    login::{Link, LoginFiles},
    placeholders::Placeholders,
};
use crate::settings::LaunchProfile;

pub fn write_run_files(
    run_directory: &Path,
    profile: &LaunchProfile,
    placeholders: &Placeholders,
    login_files: &LoginFiles,
) -> Result<()> {
    for (name, content) in &profile.files {
        let text = match placeholders.expand_value(content) {
            Value::String(text) => text,
            table if name.ends_with(".json") => serde_json::to_string_pretty(&table)?,
            table => toml::to_string(&table)?,
        };
        let path = create_parent_directory(run_directory, name)?;
        fs::write(path, text).with_context(|| format!("cannot write {name}"))?;
    }
    for (name, target) in &profile.links {
        let Some(target) = placeholders.expand_path(target) else { continue };
        let created = match login_files.plan_link(&target) {
            Link::Omitted => continue,
            Link::Symbolic => symlink(target, create_parent_directory(run_directory, name)?),
            Link::Copy(content) => {
                let path = create_parent_directory(run_directory, name)?;
                let file = fs::File::options().write(true).create_new(true).mode(0o600).open(path);
                file.and_then(|mut file| file.write_all(content))
            }
        };
        created.with_context(|| format!("cannot create {name} of `links`"))?;
    }
    Ok(())
}

pub fn validate_file_name(name: &str) -> Result<()> {
    let is_contained = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
    ensure!(is_contained, "{name:?} in `files` or `links` must be a relative path without `..`");
    Ok(())
}

/// Returns the path of `name` in `run_directory`.
fn create_parent_directory(run_directory: &Path, name: &str) -> Result<PathBuf> {
    let path = run_directory.join(name);
    path.parent().map_or(Ok(()), create_private_directory).map(|()| path)
}
