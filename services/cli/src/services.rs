//! The services that `doorkeep up` runs. A new service is added here, and nowhere else outside its crate.

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use doorkeep_config::{Home, ServiceId, Settings};
use doorkeep_runtime::ServiceDefinition;
use doorkeep_system::files::create_private_directory;
use doorkeep_threadline::Identity;

/// In start order. Ingress starts last and stops first, since it calls the others.
const SERVICES: &[ServiceDefinition] = &[
    doorkeep_relay::SERVICE,
    doorkeep_session::SERVICE,
    doorkeep_trust::SERVICE,
    doorkeep_relay_ingress::SERVICE,
];

/// The deadline of a call that only checks whether a service is available.
pub const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

/// Returns all services in display order, which is that of their default ports.
pub fn list_service_ids() -> Vec<ServiceId> {
    let mut ids = Vec::from_iter(SERVICES.iter().map(|service| service.id));
    ids.sort_by_key(|id| id.default_port);
    ids
}

/// Loads the settings, and validates every service's table.
pub fn load_settings(home: &Home) -> Result<Settings> {
    let settings = Settings::load(home)?;
    settings.reject_unknown_sections(&list_service_ids())?;
    SERVICES.iter().try_for_each(|service| (service.configure)(&settings).map(drop))?;
    Ok(settings)
}

/// Returns the services that `settings` enable, in start order.
pub fn list_enabled_services(settings: &Settings) -> Vec<ServiceDefinition> {
    SERVICES.iter().copied().filter(|service| (service.configure)(settings).unwrap_or(true)).collect()
}

pub fn is_service_enabled(id: ServiceId, settings: &Settings) -> bool {
    list_enabled_services(settings).iter().any(|service| service.id == id)
}

/// Runs [`Home::init`], and creates each service's directory. Returns the files created.
pub fn initialize_home(home: &Home, identity: Option<Identity>) -> Result<Vec<PathBuf>> {
    let created_files = home.init(identity)?;
    SERVICES.iter().try_for_each(|service| create_private_directory(&home.service_directory(service.id)))?;
    Ok(created_files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn template_shows_valid_keys() {
        let directory = tempfile::tempdir().unwrap();
        let home = Home::new(directory.path()).unwrap();
        home.init(None).unwrap();
        let template = std::fs::read_to_string(home.settings_file()).unwrap();
        let lines = template.lines().filter_map(|line| line.strip_prefix("# "));
        let keys = Vec::from_iter(lines.filter(|line| line.starts_with('[') || line.contains(" = ")));
        std::fs::write(home.settings_file(), keys.join("\n")).unwrap();
        assert!(!load_settings(&home).unwrap().relay.is_embedded());
    }
}
