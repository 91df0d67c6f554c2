//! The service processes of a stack, and their shared log file.

use std::{
    fs,
    path::PathBuf,
    process::{Child, Command, ExitStatus},
};

use doorkeep_config::ServiceId;
use rustix::process::Pid;

use crate::wait::wait_for_value;

pub struct ServiceProcesses {
    /// The service is `None` for `doorkeep up`, which runs all of them.
    processes: Vec<(Option<ServiceId>, Child)>,
    log_path: PathBuf,
}

impl ServiceProcesses {
    pub fn new(log_path: PathBuf) -> Self {
        Self { processes: Vec::new(), log_path }
    }

    /// Spawns `command` as the process of `service`, with stdout and stderr appended to the log.
    pub fn spawn_process(&mut self, service: Option<ServiceId>, command: &mut Command) {
        let log = fs::OpenOptions::new().create(true).append(true).open(&self.log_path).unwrap();
        self.processes.push((service, command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap()));
    }

    pub fn get_pid(&self, service: ServiceId) -> Pid {
        Pid::from_child(&self.processes[self.find_index(service)].1)
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self, service: ServiceId) -> ExitStatus {
        let index = self.find_index(service);
        let status = wait_for_value("the process to exit", || self.processes[index].1.try_wait().unwrap());
        self.processes.remove(index);
        status
    }

    pub fn kill_process(&mut self, service: ServiceId) {
        let (_, mut process) = self.processes.remove(self.find_index(service));
        process.kill().and_then(|()| process.wait()).unwrap();
    }

    pub fn kill_all(&mut self) {
        for (_, mut process) in self.processes.drain(..) {
            process.kill().and_then(|()| process.wait()).ok();
        }
    }

    pub fn assert_all_running(&mut self) {
        let are_all_running =
            self.processes.iter_mut().all(|(_, process)| process.try_wait().unwrap().is_none());
        assert!(are_all_running, "a service exited");
    }

    pub fn read_log(&self) -> String {
        String::from_utf8_lossy_owned(fs::read(&self.log_path).unwrap_or_default())
    }

    /// Returns the index of the most recently spawned process that runs `service`.
    fn find_index(&self, service: ServiceId) -> usize {
        let index =
            self.processes.iter().rposition(|(running, _)| running.is_none_or(|running| running == service));
        index.unwrap_or_else(|| panic!("service {} is not running", service.key))
    }
}
