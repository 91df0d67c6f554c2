//! Binaries, process state and capabilities.

use std::{fs, path::PathBuf};

use rustix::{
    process::{Pid, Signal, geteuid, kill_process},
    thread::{CapabilitySet, remove_capability_from_bounding_set},
};

use crate::json::Json;

/// Returns the path of the workspace binary `name`, built with the same Cargo profile as the caller.
pub fn find_binary(name: &str) -> PathBuf {
    let executable = std::env::current_exe().unwrap();
    // Cargo writes all workspace binaries to one directory, and test executables to a descendant of it.
    let directory = executable.ancestors().find(|directory| directory.join("fake_agent").is_file());
    let path = directory.map(|directory| directory.join(name)).filter(|path| path.is_file());
    path.unwrap_or_else(|| panic!("{name} is not built; run the tests with --workspace"))
}

/// Returns false for a zombie process.
#[track_caller]
pub fn is_process_alive(pid: &Json) -> bool {
    let path = format!("/proc/{}/stat", parse_pid(pid).as_raw_pid());
    fs::read_to_string(path).is_ok_and(|stat| !stat.contains(") Z "))
}

#[track_caller]
pub fn signal_process(pid: &Json, signal: Signal) {
    kill_process(parse_pid(pid), signal).unwrap();
}

/// Runs `test` on a thread whose child processes are subject to file modes, even as root.
pub fn run_without_dac_override(test: fn()) {
    let thread = std::thread::spawn(move || {
        if geteuid().is_root() {
            for capability in [CapabilitySet::DAC_OVERRIDE, CapabilitySet::DAC_READ_SEARCH] {
                remove_capability_from_bounding_set(capability).unwrap();
            }
        }
        test();
    });
    thread.join().unwrap();
}

#[track_caller]
fn parse_pid(pid: &Json) -> Pid {
    Pid::from_raw(pid.as_i64().expect("a PID is an integer") as i32).unwrap()
}
