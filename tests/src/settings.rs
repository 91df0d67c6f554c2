//! Generates the `doorkeep.toml` of a stack.

use std::{net::Ipv4Addr, path::Path};

use doorkeep_config::ServiceId;
use toml::{Table, Value};

use crate::process::find_binary;

/// Merges `overrides` into the base settings, which bind every service to `host` and assign the fake agent to
/// every level. In both, `FAKE_AGENT` expands to the fake agent's path and its `agent_log` argument.
pub fn build_settings(host: Ipv4Addr, relay_url: Option<&str>, agent_log: &Path, overrides: &str) -> String {
    let mut base = "name = 'echo'\n".to_owned();
    for service in ServiceId::CORE {
        base += &format!("{}.listen = '{host}:{}'\n", service.key, service.default_port);
    }
    base.extend(relay_url.map(|url| format!("relay.url = '{url}'\n")));
    base += include_str!("fake_agent.toml");
    let command = format!("{:?}, {agent_log:?}", find_binary("fake_agent"));
    let [mut base, overrides] =
        [&*base, overrides].map(|text| text.replace("FAKE_AGENT", &command).parse().unwrap());
    merge_tables(&mut base, overrides);
    base.to_string()
}

fn merge_tables(base: &mut Table, overrides: Table) {
    for (key, value) in overrides {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(overrides)) => merge_tables(base, overrides),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}
