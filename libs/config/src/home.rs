//! The home directory. Each service has a subdirectory of its own, so that a container can be given
//! that one and `public` alone.

use std::{
    collections::BTreeSet,
    fs::{self, File, TryLockError},
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use doorkeep_system::files::{
    create_private_directory, create_private_file, remove_file_if_exists, replace_file, stage_file,
};
use doorkeep_threadline::{Identity, PublicKey};

use crate::{
    service_id::ServiceId,
    token::{Digest, Token, TokenRole},
};

const SETTINGS_TEMPLATE: &str = include_str!("template.toml");
/// Written in place of a token and of its digest.
const REVOKED: &str = "revoked";
const LOCK_FILE: &str = "lock";
const LISTED_MARKER: &str = "listed";

#[derive(Clone, Debug)]
pub struct Home(PathBuf);

/// The `--home` option of every binary.
#[derive(Clone, Debug, clap::Args)]
pub struct HomeOption {
    /// The directory of Doorkeep's settings, keys and data [default: the platform's data directory]
    #[arg(long, env = "DOORKEEP_HOME", global = true, value_name = "DIR")]
    home: Option<PathBuf>,
}

impl HomeOption {
    pub fn locate_home(&self) -> Result<Home> {
        let default = || Some(directories::BaseDirs::new()?.data_dir().join("doorkeep"));
        Home::new(
            &self
                .home
                .clone()
                .or_else(default)
                .context("there is no data directory here; pass --home DIR")?,
        )
    }
}

impl Home {
    pub fn new(path: &Path) -> Result<Self> {
        Ok(Self(std::path::absolute(path)?))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn settings_file(&self) -> PathBuf {
        self.0.join("doorkeep.toml")
    }

    pub fn service_directory(&self, service: ServiceId) -> PathBuf {
        self.0.join(service.key)
    }

    pub fn tmux_socket(&self) -> PathBuf {
        self.service_directory(ServiceId::SESSION).join("tmux.sock")
    }

    pub fn operator_directory(&self) -> PathBuf {
        self.0.join("operator")
    }

    /// The settings and the directories that Doorkeep keeps here, none of which an agent may be given.
    pub fn list_private_paths(&self) -> impl Iterator<Item = PathBuf> {
        let subdirectories = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        let of_any_service = subdirectories.filter(|path| path.join(LOCK_FILE).is_file());
        let paths = self.list_private_directories().chain(of_any_service).chain([self.settings_file()]);
        BTreeSet::from_iter(paths).into_iter()
    }

    fn list_private_directories(&self) -> impl Iterator<Item = PathBuf> {
        ServiceId::CORE
            .into_iter()
            .map(|service| self.service_directory(service))
            .chain([self.operator_directory(), self.public_file("")])
    }

    /// Creates what the home lacks and returns the paths created. It replaces no secret.
    pub fn init(&self, identity: Option<Identity>) -> Result<Vec<PathBuf>> {
        self.list_private_directories().try_for_each(|directory| create_private_directory(&directory))?;
        let identity_file = self.identity_file();
        if !identity_file.try_exists().map_err(|error| self.describe_io_error(&identity_file, error))? {
            self.set_listed_by_default(true)?;
        }
        let tokens =
            TokenRole::ALL.map(|role| (self.token_file(role), role.generate_token().reveal().to_owned()));
        let mut created = Vec::new();
        for (path, content) in [
            (self.settings_file(), SETTINGS_TEMPLATE.to_owned()),
            (self.identity_file(), identity.unwrap_or_else(Identity::generate).to_json()),
        ]
        .into_iter()
        .chain(tokens)
        {
            if create_private_file(&path, &content)? {
                created.push(path);
            }
        }
        self.publish_file("agent.pub", &self.load_identity()?.public_key().to_string())?;
        TokenRole::ALL.into_iter().try_for_each(|role| self.publish_digest(role))?;
        Ok(created)
    }

    /// The default of `relay.listed`. It is a property of the home, so that an upgrade does not publish
    /// an agent that was unlisted.
    pub fn is_listed_by_default(&self) -> bool {
        self.public_file(LISTED_MARKER).exists()
    }

    pub fn set_listed_by_default(&self, is_listed: bool) -> Result<()> {
        let path = self.public_file(LISTED_MARKER);
        if is_listed { create_private_file(&path, "").map(drop) } else { remove_file_if_exists(&path) }
    }

    /// Exists from a restore until the service has adapted its restored database.
    pub fn get_restore_marker(&self, service: ServiceId) -> PathBuf {
        self.service_directory(service).join("restored")
    }

    /// Replaces a role's token. Without a new one the role has none, and `init` does not make one.
    pub fn replace_token(&self, role: TokenRole, new: Option<&Token>) -> Result<()> {
        self.read_file(&self.identity_file())?;
        // If the digest could not be written afterwards, neither token would work.
        stage_file(&self.public_file(&get_digest_file_name(role)), "")?;
        replace_file(&self.token_file(role), new.map_or(REVOKED, Token::reveal))?;
        self.publish_digest(role)
    }

    pub fn load_identity(&self) -> Result<Identity> {
        let path = self.identity_file();
        Identity::from_json(&self.read_file(&path)?).with_context(|| format!("cannot use {}", path.display()))
    }

    pub fn load_public_key(&self) -> Result<PublicKey> {
        Ok(self.read_file(&self.public_file("agent.pub"))?.parse()?)
    }

    pub fn load_token(&self, role: TokenRole) -> Result<Token> {
        let path = self.token_file(role);
        let text = self.read_file(&path)?;
        ensure!(
            text != REVOKED,
            "the {role}'s token is revoked; `doorkeep token {role} --rotate` makes a new one"
        );
        text.parse().with_context(|| format!("cannot use {}", path.display()))
    }

    /// What a service needs to check a token, without being able to use it.
    pub fn load_digest(&self, role: TokenRole) -> Result<Digest> {
        self.read_file(&self.public_file(&get_digest_file_name(role)))?.parse()
    }

    /// Makes the caller the one writer of a service's directory, until the file is dropped.
    pub fn lock_service(&self, service: ServiceId) -> Result<File> {
        // `init` creates the directories of the core services only.
        if self.load_public_key().is_ok() {
            create_private_directory(&self.service_directory(service))?;
        }
        let path = self.service_directory(service).join(LOCK_FILE);
        let file = File::create(&path).map_err(|error| self.describe_io_error(&path, error))?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => bail!(
                "Doorkeep's {} service is already running on {}; stop it first, or choose another home with --home",
                service.key,
                self.0.display()
            ),
            Err(TryLockError::Error(error)) => Err(self.describe_io_error(&path, error)),
        }
    }

    fn identity_file(&self) -> PathBuf {
        self.service_directory(ServiceId::INGRESS).join("identity.json")
    }

    fn token_file(&self, role: TokenRole) -> PathBuf {
        match role {
            TokenRole::Operator => self.operator_directory().join("token"),
            TokenRole::Agent => self.operator_directory().join("agent-token"),
            TokenRole::Ingress => self.service_directory(ServiceId::INGRESS).join("token"),
        }
    }

    fn public_file(&self, name: &str) -> PathBuf {
        self.0.join("public").join(name)
    }

    fn publish_digest(&self, role: TokenRole) -> Result<()> {
        let is_revoked = self.read_file(&self.token_file(role))? == REVOKED;
        let digest =
            if is_revoked { REVOKED.into() } else { self.load_token(role)?.compute_digest().to_string() };
        self.publish_file(&get_digest_file_name(role), &digest)
    }

    /// Public files are derived from the secrets, so they follow a secret that was replaced.
    fn publish_file(&self, name: &str, content: &str) -> Result<()> {
        let path = self.public_file(name);
        if !self.read_file(&path).is_ok_and(|current| current == content) {
            replace_file(&path, content)?;
        }
        Ok(())
    }

    fn read_file(&self, path: &Path) -> Result<String> {
        Ok(fs::read_to_string(path).map_err(|error| self.describe_io_error(path, error))?.trim().to_owned())
    }

    fn describe_io_error(&self, path: &Path, error: std::io::Error) -> anyhow::Error {
        if error.kind() == ErrorKind::NotFound {
            anyhow::anyhow!("{} is not set up; run `doorkeep init` or `doorkeep up`", self.0.display())
        } else {
            anyhow::Error::new(error).context(format!("cannot open {}", path.display()))
        }
    }
}

fn get_digest_file_name(role: TokenRole) -> String {
    format!("{role}.sha256")
}
