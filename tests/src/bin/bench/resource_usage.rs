//! CPU time and memory of a process, from procfs.

use std::time::Duration;

use procfs::process::Process;
use rustix::process::Pid;

/// Returns the user and system time of all threads of `pid` and of its reaped children.
pub fn get_cpu_time(pid: Pid) -> Duration {
    let stat = open_process(pid).stat().unwrap();
    let ticks = stat.utime + stat.stime + (stat.cutime + stat.cstime).unsigned_abs();
    Duration::from_millis(ticks * 1000 / procfs::ticks_per_second())
}

pub fn get_resident_mib(pid: Pid) -> f64 {
    open_process(pid).status().unwrap().vmrss.unwrap() as f64 / 1024.0
}

pub fn get_peak_mib(pid: Pid) -> f64 {
    open_process(pid).status().unwrap().vmhwm.unwrap() as f64 / 1024.0
}

fn open_process(pid: Pid) -> Process {
    Process::new(pid.as_raw_pid()).unwrap()
}
