//! The Dockerfile's dependency cache.

use std::{fs, io::Write, process::Command, sync::LazyLock};

use uuid::Uuid;

use crate::project::{IMAGE, Project, combine_output, expect_success, get_repository_root, run_docker};

#[test]
#[ignore = "needs Docker"]
fn one_line_change_recompiles_no_dependency() {
    LazyLock::force(&IMAGE);
    let copy = tempfile::tempdir().unwrap();
    let entries = fs::read_dir(get_repository_root()).unwrap().map(|entry| entry.unwrap().path());
    let sources = entries.filter(|path| !path.ends_with("target") && !path.ends_with(".git"));
    expect_success(Command::new("cp").arg("-a").args(sources).arg(copy.path()).output().unwrap());

    let id = Uuid::new_v4();
    let changed = fs::File::options().append(true).open(copy.path().join("services/trust/src/lib.rs"));
    writeln!(changed.unwrap(), "// {id}").unwrap();
    // Tagging the build stage allows its large layer to be removed afterwards.
    fs::write(copy.path().join("stage.yml"), "services: {init: {build: {target: build}}}").unwrap();
    let image = format!("doorkeep:test-{id}");
    let build = Project::new(copy.path(), &image, &["stage.yml"]).run_compose(&["build"]);
    run_docker(&["rmi", &image]);

    let log = combine_output(&build);
    assert!(build.status.success(), "{log}");
    let compiled: Vec<_> = log.lines().filter(|line| line.contains("Compiling")).collect();
    assert!(compiled.iter().any(|line| line.contains("doorkeep-trust")), "{log}");
    assert!(compiled.iter().all(|line| line.contains("(/src/")), "{log}");
}
