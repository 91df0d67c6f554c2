//! The dependency rules of `docs/architecture.md`, checked against the source.

mod source;

use std::{collections::BTreeSet, path::Path, sync::LazyLock};

use source::{Crate, Module, parse_workspace};

static CRATES: LazyLock<Vec<Crate>> = LazyLock::new(parse_workspace);

const INPUT_OUTPUT: &[&str] = &[
    "std::env",
    "std::fs",
    "std::io",
    "std::net",
    "std::process",
    "std::thread",
    "std::time::Instant",
    "SystemTime::now",
    "doorkeep_store",
    "doorkeep_system",
    "rusqlite",
    "tokio",
    "tonic",
];
const WIRE_TYPES: &[&str] = &[
    "crate::api",
    "crate::transport",
    "doorkeep_proto",
    "doorkeep_threadline",
    "prost",
    "prost_types",
    "tonic",
];
const SERVICE_CRATES: &[&str] =
    &["doorkeep_console", "doorkeep_relay", "doorkeep_relay_ingress", "doorkeep_session", "doorkeep_trust"];
const SQL_KEYWORDS: [&str; 8] =
    ["SELECT ", "INSERT ", "REPLACE ", "UPDATE ", "DELETE ", "CREATE ", "WHERE ", "PRAGMA "];

#[test]
fn domain_and_policy_do_no_input_or_output() {
    for directory in ["libs/domain/src", "libs/policy/src"] {
        assert_no_references(directory, &[INPUT_OUTPUT, WIRE_TYPES].concat());
    }
}

#[test]
fn ingress_core_imports_no_transport() {
    assert_no_references("services/relay-ingress/src/core", WIRE_TYPES);
}

#[test]
fn session_actor_imports_no_transport() {
    assert_no_references("services/session/src/actor", WIRE_TYPES);
}

#[test]
fn verdict_engine_imports_no_administration_or_reports() {
    assert_no_references(
        "services/trust/src/engine",
        &["crate::admin", "crate::api", "crate::queries", "tonic"],
    );
}

#[test]
fn only_the_cli_imports_a_service() {
    for directory in [
        "libs",
        "proto",
        "services/console",
        "services/relay",
        "services/relay-ingress",
        "services/session",
        "services/trust",
    ] {
        let own_name = directory.replace("services/", "doorkeep_").replace('-', "_");
        let others = Vec::from_iter(SERVICE_CRATES.iter().copied().filter(|name| *name != own_name));
        assert_no_references(directory, &others);
    }
}

#[test]
fn sql_appears_only_in_store_modules() {
    let has_sql = |module: &&Module| {
        module
            .string_literals
            .iter()
            .any(|literal| SQL_KEYWORDS.iter().any(|keyword| literal.contains(keyword)))
    };
    let modules = CRATES.iter().flat_map(|it| it.modules.values());
    let files =
        modules.filter(has_sql).map(|module| &module.file).filter(|file| !has_component(file, "tests"));
    let (allowed, misplaced): (Vec<_>, Vec<_>) = files.partition(|file| has_component(file, "store"));
    assert!(!allowed.is_empty());
    assert!(misplaced.is_empty(), "SQL outside store/: {misplaced:#?}");
}

#[test]
fn no_two_files_import_each_other() {
    let pairs = Vec::from_iter(CRATES.iter().flat_map(find_mutual_imports));
    assert!(pairs.is_empty(), "{pairs:#?}");
}

#[test]
fn mutual_imports_are_found_through_super_and_reexports() {
    let read_file = |file: &Path| {
        let text = match file.to_str()? {
            "lib.rs" => "mod a; mod b; mod c; pub use a::A;",
            "a.rs" => "use super::{b::B, c};",
            "b/mod.rs" => "fn f() { crate::A::new(); }",
            "c.rs" => "#[cfg(test)] mod tests { use crate::A; }",
            _ => return None,
        };
        Some(text.to_owned())
    };
    assert_eq!(find_mutual_imports(&Crate::parse(Path::new("lib.rs"), &read_file)), ["a.rs and b/mod.rs"]);
}

fn find_mutual_imports(parsed: &Crate) -> Vec<String> {
    let mut imports = BTreeSet::new();
    for module in parsed.modules.values() {
        let definitions = module.references.iter().filter_map(|path| parsed.find_definition(path));
        imports.extend(definitions.map(|definition| (&module.file, &definition.file)));
    }
    let pairs = imports.iter().filter(|&&(from, to)| from < to && imports.contains(&(to, from)));
    pairs.map(|(from, to)| format!("{} and {}", from.display(), to.display())).collect()
}

/// Asserts that no file under `directory` refers to a path that starts with one of `forbidden`.
fn assert_no_references(directory: &str, forbidden: &[&str]) {
    let modules = CRATES.iter().flat_map(|it| it.modules.values());
    let modules = Vec::from_iter(modules.filter(|module| module.file.starts_with(directory)));
    assert!(!modules.is_empty(), "{directory} has no modules");
    let mut violations = BTreeSet::new();
    for module in modules {
        let paths = module.references.iter().map(|path| path.join("::") + "::");
        let paths =
            paths.filter(|path| forbidden.iter().any(|prefix| path.starts_with(&format!("{prefix}::"))));
        violations
            .extend(paths.map(|path| format!("{}: {}", module.file.display(), path.trim_end_matches(':'))));
    }
    assert!(violations.is_empty(), "{violations:#?}");
}

fn has_component(file: &Path, name: &str) -> bool {
    file.iter().any(|component| component == name)
}
