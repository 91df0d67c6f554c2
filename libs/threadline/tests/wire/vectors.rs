//! Reads the recordings in `DOORKEEP_VECTORS`.

use std::{env, fs, path::Path, sync::Arc};

use doorkeep_threadline::Identity;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

pub fn read_file(file: &str) -> String {
    let directory =
        env::var_os("DOORKEEP_VECTORS").expect("DOORKEEP_VECTORS must name the directory of the vectors");
    fs::read_to_string(Path::new(&directory).join(file)).unwrap_or_else(|error| panic!("{file}: {error}"))
}

pub fn read_field<T: DeserializeOwned>(file: &str, name: &str) -> T {
    let mut fields: Value = serde_json::from_str(&read_file(file)).expect("a recording is JSON");
    serde_json::from_value(fields[name].take()).unwrap_or_else(|error| panic!("{file}, {name}: {error}"))
}

/// Panics if the list is empty, since a loop over it would assert nothing.
pub fn read_section<T: DeserializeOwned>(file: &str, name: &str) -> Vec<T> {
    let rows: Vec<T> = read_field(file, name);
    assert!(!rows.is_empty(), "{file}, {name} is empty");
    rows
}

#[derive(Deserialize)]
pub struct Agent {
    pub name: String,
    ed25519_seed_hex: String,
    pub ed25519_public_hex: String,
    pub x25519_public_hex: String,
    pub fingerprint: String,
}

impl Agent {
    pub fn load_all() -> Vec<Self> {
        read_section("identities.json", "identities")
    }

    pub fn to_identity(&self) -> Identity {
        Identity::from_seed(const_hex::decode_to_array(&self.ed25519_seed_hex).expect("a seed is 32 bytes"))
    }
}

pub fn load_identity(name: &str) -> Arc<Identity> {
    Arc::new(
        Agent::load_all().iter().find(|agent| agent.name == name).expect("a recorded agent").to_identity(),
    )
}
