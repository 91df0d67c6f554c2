//! The login files that a profile refers to, and the checks on them.

use std::{
    collections::BTreeMap,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};

use super::{
    content::{Content, read_content},
    known_agents::{KNOWN_AGENTS, KnownAgent, describe_withheld, list_known_paths},
};
use crate::{
    launch::placeholders::Placeholders,
    settings::{LaunchProfile, Sandbox},
};

struct LoginFile {
    /// As the profile lists it first.
    path: PathBuf,
    content: io::Result<Content>,
    is_in_login: bool,
    /// An entry of `links` points to it, and gets a copy instead.
    is_linked: bool,
}

impl LoginFile {
    /// What the session receives of it.
    fn get_passed_content(&self) -> Option<&[u8]> {
        match &self.content {
            Ok(Content::Static(bytes)) => Some(bytes),
            Ok(Content::KeyAndRefreshToken(bytes)) if self.is_linked => Some(bytes),
            Ok(Content::Directory) => Some(&[]),
            _ => None,
        }
    }
}

/// How to create one entry of `links`.
pub enum Link<'a> {
    Symbolic,
    Copy(&'a [u8]),
    Omitted,
}

/// The login files among a profile's `login`, `links`, `read` and `write`, by canonical path.
pub struct LoginFiles(BTreeMap<PathBuf, LoginFile>);

impl LoginFiles {
    pub fn read_for_profile(profile: &LaunchProfile, placeholders: &Placeholders) -> Result<Self> {
        let login_entries = profile.login.iter().filter(|entry| !entry.starts_with('$'));
        let granted = profile.read.iter().chain(&profile.write).filter(|_| profile.sandbox != Sandbox::None);
        let entries = (login_entries.map(|entry| ("login", entry)))
            .chain(profile.links.values().map(|entry| ("links", entry)))
            .chain(granted.map(|entry| ("read` or `write", entry)));

        let mut files = BTreeMap::<_, LoginFile>::new();
        for (key, entry) in entries.filter(|(_, entry)| !placeholders.has_unresolved(entry)) {
            let Some(path) = placeholders.expand_path(entry) else { continue };
            let (real_path, is_in_login) = (canonicalize_or_keep(&path), key == "login");
            if !files.contains_key(&real_path) {
                let is_known = || list_known_paths(placeholders).any(|known| known == real_path);
                let content = match read_content(&path, || is_in_login || is_known()) {
                    Ok(Some(content)) => Ok(content),
                    Ok(None) => continue,
                    Err(error) if error.kind() == ErrorKind::NotFound => continue,
                    // Another entry of `login` may be usable.
                    Err(error) if is_in_login => Err(error),
                    Err(error) if error.kind() == ErrorKind::NotADirectory => continue,
                    Err(error) => {
                        return Err(error)
                            .with_context(|| format!("cannot access {} in `{key}`", path.display()));
                    }
                };
                files.insert(real_path.clone(), LoginFile { path, content, is_in_login, is_linked: false });
            }
            files.entry(real_path).and_modify(|file| file.is_linked |= key == "links");
        }
        Ok(Self(files))
    }

    /// Fails, with the remedy, if the program needs a login and would get none.
    pub fn check_logged_in(&self, profile: &LaunchProfile, placeholders: &Placeholders) -> Result<()> {
        let is_set = |name: &str| !placeholders.get_variable(name).is_empty();
        let mut login_variables = profile.login.iter().filter_map(|entry| entry.strip_prefix('$'));
        if login_variables.any(is_set)
            || self.0.values().any(|file| file.is_in_login && file.get_passed_content().is_some())
        {
            return Ok(());
        }
        let is_passed = |name: &&str| {
            let is_inherited = profile.sandbox == Sandbox::None
                || profile.pass_env.iter().any(|entry| entry.trim_start_matches('$') == *name);
            profile.env.contains_key(*name) || is_inherited && is_set(name)
        };
        if let Some(file) = self.0.values().find(|file| file.get_passed_content().is_none()) {
            let agent = KnownAgent::find_by_file(&file.path);
            match &file.content {
                Err(error) => bail!("cannot read the login file {}: {error}", file.path.display()),
                Ok(_) if agent.is_some_and(|agent| agent.variables.iter().any(is_passed)) => return Ok(()),
                Ok(Content::KeyAndRefreshToken(_)) => bail!(
                    "{}, or list the file in `links`, which passes its API key alone",
                    describe_withheld(&file.path)
                ),
                Ok(_) => bail!(describe_withheld(&file.path)),
            }
        }
        if profile.login.is_empty() {
            return Ok(());
        }
        let program = &profile.command.program;
        let agent = KNOWN_AGENTS.iter().find(|agent| {
            Path::new(program).ends_with(agent.program)
                || profile.login.iter().any(|entry| {
                    Path::new(entry).ends_with(agent.file_name)
                        || agent.variables.contains(&entry.trim_start_matches('$'))
                })
        });
        bail!(
            "{program} is logged out, and a subscription login that renews itself is never given to a session; {}; \
             it needs one of: {}",
            agent.map_or("store an API key, or set the variable and restart Doorkeep", |agent| agent.remedy),
            profile.login.join(", ")
        )
    }

    /// Fails if a directory of the profile contains a refresh token, or makes a login file writable.
    pub fn check_directories(
        &self,
        profile: &LaunchProfile,
        placeholders: &Placeholders,
        workspace: Option<&Path>,
    ) -> Result<()> {
        let is_confined = profile.sandbox != Sandbox::None;
        let resolve = |entry: &String, is_writable| {
            Some((
                placeholders.expand_path(entry).filter(|_| !placeholders.has_unresolved(entry))?,
                is_writable,
            ))
        };
        let mut directories: Vec<_> =
            profile.links.values().filter_map(|entry| resolve(entry, !is_confined)).collect();
        let login_paths = self.0.values().filter(|file| file.is_in_login);
        directories.extend(login_paths.map(|file| (file.path.clone(), false)));
        if is_confined {
            directories.extend(profile.read.iter().filter_map(|entry| resolve(entry, false)));
            directories.extend(profile.write.iter().filter_map(|entry| resolve(entry, true)));
            directories.extend(workspace.map(|path| (path.into(), !profile.read_only)));
        }
        for (directory, is_writable) in directories.into_iter().filter(|(path, _)| path.is_dir()) {
            let real_directory = canonicalize_or_keep(&directory);
            let login_paths = list_known_paths(placeholders).chain(self.0.keys().cloned());
            for path in login_paths.filter(|path| path.starts_with(&real_directory)) {
                let directory = directory.display();
                match read_content(&path, || true) {
                    Ok(Some(content)) if content.has_refresh_token() => bail!(
                        "{directory} contains a login file, so list only the paths in it that the program needs: {}",
                        describe_withheld(&path)
                    ),
                    Ok(Some(Content::Static(_))) if is_writable => bail!(
                        "{directory} would make the login file {} writable; list only the paths in it that the program needs",
                        path.display()
                    ),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.0.contains_key(&canonicalize_or_keep(path))
    }

    /// The paths to grant read-only. A copied file is not among them, as its owner may yet store a
    /// refresh token in it.
    pub fn list_readable_paths(&self) -> impl Iterator<Item = PathBuf> {
        let is_readable = |file: &&LoginFile| match file.content {
            Ok(Content::Static(_)) => !file.is_linked,
            Ok(Content::Directory) => true,
            _ => false,
        };
        self.0.values().filter(is_readable).map(|file| file.path.clone())
    }

    pub fn list_passed_contents(&self) -> impl Iterator<Item = (&Path, &[u8])> {
        self.0.values().filter_map(|file| Some((&*file.path, file.get_passed_content()?)))
    }

    pub fn plan_link(&self, target: &Path) -> Link<'_> {
        match self.0.get(&canonicalize_or_keep(target)) {
            None if !target.exists() => Link::Omitted,
            None | Some(LoginFile { content: Ok(Content::Directory), .. }) => Link::Symbolic,
            Some(file) => file.get_passed_content().map_or(Link::Omitted, Link::Copy),
        }
    }
}

fn canonicalize_or_keep(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}
