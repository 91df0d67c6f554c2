//! The asynchronous interface to validation, launch digests and launch preparation.

use std::{fs, sync::Arc};

use doorkeep_config::token::{Digest, Token};
use doorkeep_domain::SessionId;
use doorkeep_supervisor::LaunchSpec;
use doorkeep_system::run_blocking;

use super::{
    cache::{Freshness, TimedCache},
    digest::DigestCalculator,
    environment::{LaunchEnvironment, with_profile_context},
    spec, validation,
};
use crate::{
    error::SessionError,
    model::{record::SessionRecord, start_error::ProfileError},
};

/// A profile's name, and the operator's choice of workspace.
type CacheKey = (String, Option<String>);

pub struct Launcher {
    pub environment: Arc<LaunchEnvironment>,
    digest_calculator: Arc<DigestCalculator>,
    validations: TimedCache<CacheKey, Result<(), ProfileError>>,
    digests: TimedCache<CacheKey, Option<Digest>>,
}

impl Launcher {
    pub fn new(environment: LaunchEnvironment) -> Self {
        Self {
            environment: environment.into(),
            digest_calculator: Arc::default(),
            validations: TimedCache::new(),
            digests: TimedCache::new(),
        }
    }

    /// Runs `operation` on a blocking thread.
    pub async fn run_blocking<T: Send + 'static>(
        &self,
        operation: impl FnOnce(&LaunchEnvironment) -> T + Send + 'static,
    ) -> T {
        let environment = self.environment.clone();
        run_blocking(move || operation(&environment)).await
    }

    pub async fn validate_profile(
        &self,
        name: &str,
        workspace: Option<&str>,
        freshness: Freshness,
    ) -> Result<(), ProfileError> {
        let key: CacheKey = (name.into(), workspace.map(Into::into));
        let (environment, (name, workspace)) = (self.environment.clone(), key.clone());
        let validate = move || validation::validate_profile(&environment, &name, workspace.as_deref());
        self.validations.get_or_compute(key, freshness, validate).await
    }

    /// Returns the digest of the settings that `record` would be launched with, if it can be computed.
    pub async fn get_digest(&self, record: &SessionRecord, freshness: Freshness) -> Option<Digest> {
        let key = (record.profile.clone(), record.workspace.clone());
        let (environment, calculator) = (self.environment.clone(), self.digest_calculator.clone());
        let (name, workspace) = key.clone();
        let compute = move || calculator.compute_digest(&environment, &name, workspace.as_deref()).ok();
        self.digests.get_or_compute(key, freshness, compute).await
    }

    /// Creates the directories and files of the run, and returns what its supervisor is to run.
    pub async fn prepare_launch(
        &self,
        record: SessionRecord,
        token: Token,
    ) -> Result<LaunchSpec, ProfileError> {
        self.run_blocking(move |environment| {
            let profile = environment.get_profile(&record.profile)?;
            spec::prepare_launch(environment, profile, &record, &token)
                .map_err(with_profile_context(&record.profile))
        })
        .await
    }

    /// Lists the sessions that have a supervisor's socket, whether or not that supervisor is running.
    pub async fn list_supervisor_ids(&self) -> Result<Vec<SessionId>, SessionError> {
        self.run_blocking(|environment| {
            let directory = &environment.supervisor_directory;
            let entries = fs::read_dir(directory)
                .map_err(|cause| SessionError::ListDirectory { directory: directory.clone(), cause })?;
            let parse_id =
                |entry: fs::DirEntry| entry.file_name().to_str()?.strip_suffix(".sock")?.parse().ok();
            Ok(entries.flatten().filter_map(parse_id).map(SessionId).collect())
        })
        .await
    }
}
