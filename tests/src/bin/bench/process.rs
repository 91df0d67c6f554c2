//! Child processes of the benchmark.

use std::{
    env,
    net::{SocketAddr, TcpListener, TcpStream},
    process::{Child, Command, Stdio},
};

use doorkeep_tests::wait_until;
use rustix::process::Pid;

/// A child process that is killed on drop.
pub struct Process(pub Child);

impl Process {
    pub fn start(command: &mut Command) -> Self {
        Self(command.stdout(Stdio::null()).spawn().unwrap())
    }

    pub fn start_listening(command: &mut Command, address: SocketAddr) -> Self {
        let process = Self::start(command);
        wait_until("a program to listen", || TcpStream::connect(address).is_ok());
        process
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.0)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

/// Returns a command for the baseline program, if the environment variable `variable` names one.
pub fn find_baseline_command(variable: &str) -> Option<Command> {
    env::var_os(variable).filter(|program| !program.is_empty()).map(Command::new)
}

pub fn find_free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}
