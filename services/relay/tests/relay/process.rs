//! A relay process with a temporary home directory.

use std::{
    fs,
    io::{BufRead, BufReader},
    net::{SocketAddr, TcpListener},
    process::{Child, Command, Stdio},
    sync::mpsc::{Receiver, channel},
    thread,
};

use doorkeep_config::{Home, ServiceId};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::client::{Client, DEFAULT_TIMEOUT, Key};

pub struct Relay {
    pub address: SocketAddr,
    child: Child,
    log: Receiver<String>,
    home: Option<TempDir>,
}

impl Relay {
    /// `limits` is the text of the `[relay.limits]` table.
    pub fn start(limits: &str) -> Self {
        Self::start_with_env(limits, &[])
    }

    pub fn start_with_env(limits: &str, env: &[(&str, &str)]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        Home::new(directory.path()).unwrap().init(None).unwrap();
        Self::spawn_process(directory, limits, env)
    }

    fn spawn_process(directory: TempDir, limits: &str, env: &[(&str, &str)]) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let settings = format!("[relay]\nlisten = \"{address}\"\n[relay.limits]\n{limits}");
        fs::write(Home::new(directory.path()).unwrap().settings_file(), settings).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_doorkeep-relay"));
        command.env_clear().env("DOORKEEP_HOME", directory.path()).envs(env.iter().copied());
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();

        let ((lines, log), stderr) = (channel(), BufReader::new(child.stderr.take().unwrap()));
        thread::spawn(move || stderr.lines().map_while(Result::ok).try_for_each(|line| lines.send(line)));
        let mut relay = Self { address, child, log, home: Some(directory) };
        loop {
            let line = relay.log.recv_timeout(DEFAULT_TIMEOUT).expect("the relay did not start");
            if line.contains("is listening") {
                return relay;
            } else if line.contains("already in use") {
                // Another test bound the port after it was chosen.
                return Self::spawn_process(relay.home.take().unwrap(), limits, env);
            }
            eprintln!("{line}");
        }
    }

    pub fn connect(&self) -> Client {
        Client::connect(self.address, "/v1/connect").unwrap()
    }

    pub fn log_in(&self, key: &Key) -> Client {
        self.log_in_as(key, "unlisted")
    }

    pub fn log_in_as(&self, key: &Key, visibility: &str) -> Client {
        let mut client = self.connect();
        let mut auth = key.build_auth(&client.read_challenge());
        auth["visibility"] = visibility.into();
        client.send_frame(&auth);
        client.expect_frame("auth_ok");
        client
    }

    pub fn open_database(&self) -> rusqlite::Connection {
        let home = Home::new(self.home.as_ref().unwrap().path()).unwrap();
        rusqlite::Connection::open(home.service_directory(ServiceId::RELAY).join("relay.db")).unwrap()
    }

    pub fn send_sigterm(&self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
    }

    /// Waits for a clean exit, and returns the log.
    pub fn wait_for_exit(&mut self) -> String {
        let log = self.log.iter().collect::<Vec<_>>().join("\n");
        assert!(self.child.wait().unwrap().success(), "{log}");
        log
    }

    /// Kills the process, if it still runs, and starts another on the same home.
    pub fn restart(mut self, limits: &str) -> Self {
        let directory = self.home.take().unwrap();
        drop(self);
        Self::spawn_process(directory, limits, &[])
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
