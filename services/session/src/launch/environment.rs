//! The inputs of a launch that are constant while the service runs.

use std::{
    collections::BTreeMap,
    env, fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use doorkeep_config::{Home, ServiceId, Settings};
use doorkeep_domain::SessionId;
use doorkeep_rpc::{session_env, tls};
use doorkeep_supervisor::SupervisorClient;
use doorkeep_system::{
    executable::{self, find_executable},
    files::create_private_directory,
};
use tracing::Dispatch;

use super::placeholders::Placeholders;
use crate::{
    agent::echo::create_echo_profile,
    model::{record::SessionRecord, start_error::ProfileError},
    settings::{ECHO_PROFILE, LaunchProfile, SessionSettings},
    workspace::WorkspaceManager,
};

/// Linux limits a socket's path to 107 bytes. A supervisor's adds this suffix to the service's directory.
const MAX_DIRECTORY_BYTES: usize = 107 - "/run/1234567.sock".len();

pub struct LaunchEnvironment {
    /// This binary, which is also the supervisor and the echo agent.
    pub binary: PathBuf,
    pub home: Home,
    /// Holds each supervisor's socket and files. It is not canonicalized, which could lengthen it.
    pub supervisor_directory: PathBuf,
    pub workspaces: WorkspaceManager,
    pub(super) profiles: BTreeMap<String, LaunchProfile>,
    /// The service's own environment.
    pub(super) variables: BTreeMap<String, String>,
    /// The variables through which a program reaches the services.
    pub(super) endpoint_variables: BTreeMap<String, String>,
}

impl LaunchEnvironment {
    pub fn new(home: &Home, settings: &Settings, log_dispatch: Dispatch) -> Result<Self> {
        let service_directory = home.service_directory(ServiceId::SESSION);
        ensure!(
            service_directory.as_os_str().len() <= MAX_DIRECTORY_BYTES,
            "{} is too long a path to hold sockets; choose a home with a shorter path, or pass a symbolic link to it",
            home.path().display()
        );
        let supervisor_directory = service_directory.join("run");
        create_private_directory(&supervisor_directory)?;
        let binary = env::current_exe()?;

        let mut profiles = SessionSettings::load(settings)?.profiles;
        profiles.entry(ECHO_PROFILE.into()).or_insert(create_echo_profile(&binary)?);

        let inherited = env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let mut variables: BTreeMap<_, _> = inherited.collect();
        let mut search_path = Vec::from_iter(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
        // A relative entry would resolve against the workspace.
        search_path.retain(|directory| directory.is_absolute());
        // The agent finds `doorkeep` beside this binary.
        let search_path = env::join_paths(search_path.iter().map(PathBuf::as_path).chain(binary.parent()))?;
        variables.insert("PATH".into(), search_path.to_string_lossy().into());

        let mut endpoint_variables = BTreeMap::from([
            (session_env::INGRESS_URL.into(), settings.get_endpoint(ServiceId::INGRESS).url),
            (session_env::SESSION_URL.into(), settings.get_endpoint(ServiceId::SESSION).url),
        ]);
        endpoint_variables
            .extend(tls::read_authority_pem(home, settings)?.map(|pem| (session_env::AUTHORITY.into(), pem)));
        Ok(Self {
            binary,
            home: home.clone(),
            supervisor_directory,
            workspaces: WorkspaceManager::new(canonicalize_path(&service_directory)?, log_dispatch),
            profiles,
            variables,
            endpoint_variables,
        })
    }

    pub fn get_supervisor(&self, session_id: SessionId) -> SupervisorClient {
        SupervisorClient::new(self.supervisor_directory.join(session_id.to_string()))
    }

    pub fn find_profile(&self, name: &str) -> Option<&LaunchProfile> {
        self.profiles.get(name)
    }

    pub fn get_profile(&self, name: &str) -> Result<&LaunchProfile, ProfileError> {
        self.find_profile(name).ok_or_else(|| ProfileError::Unknown {
            name: name.into(),
            known_names: self.profiles.keys().cloned().collect(),
        })
    }

    /// Whether a conversation that began under one profile can continue under the other.
    pub fn is_same_program(&self, profile_name: &str, other_profile_name: &str) -> bool {
        let get_program = |name| self.find_profile(name).map(|profile| &profile.command.program);
        get_program(profile_name) == get_program(other_profile_name)
    }

    /// Resolves a `program` with a slash against the home, and any other in `PATH`.
    pub fn find_program(&self, program: &str) -> Result<PathBuf> {
        let search_path = self.variables.get("PATH").map_or("", String::as_str);
        find_executable(program, search_path, self.home.path()).map_err(|error| match error {
            executable::Error::NotFound if program.contains('/') => anyhow!(
                "cannot find the program {program:?}; there is no file {}",
                self.home.path().join(program).display()
            ),
            executable::Error::NotFound => anyhow!(
                "cannot find the program {program:?}; install it, or start Doorkeep with it on the PATH"
            ),
            error => anyhow!("cannot run the program {program:?}: {error}"),
        })
    }

    pub fn validate_workspace(&self, workspace: &str) -> Result<()> {
        self.create_placeholders().expand_path(workspace).map_or(Ok(()), |path| validate_directory(&path))
    }

    pub fn get_workspace(&self, record: &SessionRecord) -> PathBuf {
        let profile = self.find_profile(&record.profile);
        let shared =
            profile.and_then(|profile| self.get_shared_workspace(profile, record.workspace.as_deref()));
        shared.unwrap_or_else(|| self.workspaces.get_directories(record).private_workspace)
    }

    /// Returns the operator's `workspace`, or else the profile's.
    pub(super) fn get_shared_workspace(
        &self,
        profile: &LaunchProfile,
        workspace: Option<&str>,
    ) -> Option<PathBuf> {
        let template = workspace.map(Path::new).or(profile.workspace.as_deref())?;
        self.create_placeholders().expand_path(&template.to_string_lossy())
    }

    pub(super) fn create_placeholders(&self) -> Placeholders<'_> {
        Placeholders::new(self.home.path(), &self.variables)
    }
}

pub(super) fn validate_directory(path: &Path) -> Result<()> {
    // The trailing `.` requires a directory, and the permission to enter it.
    match fs::metadata(path.join(".")) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("there is no directory {}", path.display())
        }
        outcome => outcome.map(drop).with_context(|| format!("cannot enter {}", path.display())),
    }
}

pub(super) fn canonicalize_path(path: &Path) -> Result<PathBuf> {
    path.canonicalize().with_context(|| format!("cannot resolve {}", path.display()))
}

pub(super) fn with_profile_context(name: &str) -> impl Fn(anyhow::Error) -> ProfileError {
    move |cause| ProfileError::Invalid { name: name.into(), cause: Arc::new(cause) }
}
