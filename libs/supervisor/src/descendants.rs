//! Terminating all descendants of the supervisor.
//!
//! The supervisor is a subreaper, so an orphan anywhere below it becomes its child, whatever process
//! group or session it has moved to. Only children are ever signalled. A child's id cannot be
//! reused until the supervisor has reaped it, so no other process can be signalled.

use std::{
    collections::HashSet,
    io,
    thread::sleep,
    time::{Duration, Instant},
};

use rustix::{
    io::Errno,
    process::{Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, wait},
};

use crate::protocol::ExitReason;

/// The time between SIGTERM and SIGKILL.
const GRACE_PERIOD: Duration = Duration::from_secs(2);
/// A process stuck in the kernel, or one that now runs as another user, cannot be waited for.
const TERMINATION_TIMEOUT: Duration = Duration::from_secs(5);
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(2);

pub fn become_subreaper() -> io::Result<()> {
    Ok(set_child_subreaper(Some(getpid()))?)
}

/// Reaps the children that have exited. Returns the exit reason of `program`, if it is among them.
pub fn reap_children(program: Pid) -> Option<ExitReason> {
    let mut reason = None;
    while let Ok(Some((child, status))) = wait(WaitOptions::NOHANG) {
        if child == program {
            reason = status
                .exit_status()
                .map(ExitReason::Status)
                .or(status.terminating_signal().map(ExitReason::Signal));
        }
    }
    reason
}

pub fn terminate_all() {
    let (started, mut signalled) = (Instant::now(), HashSet::new());
    while started.elapsed() < TERMINATION_TIMEOUT {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => continue,
            Err(Errno::CHILD) => return,
            Ok(None) | Err(_) => {}
        }
        for child in list_children() {
            if started.elapsed() > GRACE_PERIOD {
                kill_process(child, Signal::KILL).ok();
            } else if signalled.insert(child) {
                // An interactive shell ignores TERM, and a stopped process cannot act on either.
                for signal in [Signal::TERM, Signal::HUP, Signal::CONT] {
                    kill_process(child, signal).ok();
                }
            }
        }
        sleep(MIN_POLL_INTERVAL.max(started.elapsed() / 20));
    }
}

fn list_children() -> Vec<Pid> {
    let own_pid = getpid().as_raw_pid();
    let stats = procfs::process::all_processes()
        .into_iter()
        .flatten()
        .filter_map(|process| process.ok()?.stat().ok());
    stats.filter(|stat| stat.ppid == own_pid).filter_map(|stat| Pid::from_raw(stat.pid)).collect()
}
