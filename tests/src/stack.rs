//! A Doorkeep installation in a temporary directory: its home, its processes and its relay.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr, TcpStream},
    path::PathBuf,
    process::{Command, Output, Stdio},
};

use doorkeep_config::{Home, ServiceId, Settings, token::TokenRole};
use doorkeep_rpc::client::ClientFactory;
use doorkeep_threadline::PublicKey;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::{
    agent_log::AgentLog,
    cli::Cli,
    http_client::{HttpResponse, send_http_request},
    peer::Peer,
    process::find_binary,
    relay::ScriptedRelay,
    services::ServiceProcesses,
    settings::build_settings,
    wait::wait_until,
};

pub struct Stack {
    pub agent_log: AgentLog,
    /// Environment variables for every process that the stack starts.
    pub env: Vec<(String, String)>,
    root: TempDir,
    /// A random loopback address, so that concurrent stacks can use the default ports.
    host: Ipv4Addr,
    processes: ServiceProcesses,
    /// `None` if the stack uses the embedded relay.
    scripted_relay: Option<ScriptedRelay>,
}

impl Stack {
    /// Returns an initialized stack that uses a scripted relay. No service is started.
    ///
    /// `settings` is merged into the base settings, which assign the fake agent to every level. `FAKE_AGENT`
    /// expands to the arguments that start it, as in `command = [FAKE_AGENT, "--restricted"]`.
    pub fn new(settings: &str) -> Self {
        Self::with_relay(Some(ScriptedRelay::start()), settings)
    }

    /// Like [`Self::new`], with the embedded relay.
    pub fn with_embedded_relay(settings: &str) -> Self {
        Self::with_relay(None, settings)
    }

    /// Calls [`Self::new`] and [`Self::start_all`].
    pub fn start_new(settings: &str) -> Self {
        let mut stack = Self::new(settings);
        stack.start_all();
        stack
    }

    fn with_relay(scripted_relay: Option<ScriptedRelay>, settings: &str) -> Self {
        let [a, b, c] = [(); 3].map(|()| rand::random_range(1..255));
        let root = tempfile::Builder::new().prefix("dk").tempdir().unwrap();
        let stack = Self {
            agent_log: AgentLog { path: root.path().join("agent.jsonl") },
            env: Vec::new(),
            processes: ServiceProcesses::new(root.path().join("log")),
            root,
            host: Ipv4Addr::new(127, a, b, c),
            scripted_relay,
        };
        fs::create_dir(stack.home_directory()).unwrap();
        stack.write_settings(settings);
        stack.run_expecting_success(&["init"]);
        stack
    }

    /// Replaces the settings file. A service reads it at its next start.
    pub fn write_settings(&self, overrides: &str) {
        let relay_url = self.scripted_relay.as_ref().map(|relay| &*relay.url);
        let settings = build_settings(self.host, relay_url, &self.agent_log.path, overrides);
        fs::write(self.home_directory().join("doorkeep.toml"), settings).unwrap();
    }

    pub fn set_env(&mut self, name: &str, value: &str) {
        self.env.push((name.into(), value.into()));
    }

    pub fn home_directory(&self) -> PathBuf {
        self.get_path("home")
    }

    /// Resolves `name` in the stack's temporary directory, which contains the home.
    pub fn get_path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn create_file(&self, name: &str) {
        fs::write(self.get_path(name), "").unwrap();
    }

    pub fn remove_file(&self, name: &str) {
        fs::remove_file(self.get_path(name)).unwrap();
    }

    pub fn get_address(&self, service: ServiceId) -> SocketAddr {
        (self.host, service.default_port).into()
    }

    pub fn relay(&self) -> &ScriptedRelay {
        self.scripted_relay.as_ref().expect("the stack uses a scripted relay")
    }

    pub fn load_public_key(&self) -> PublicKey {
        Home::new(&self.home_directory()).unwrap().load_public_key().unwrap()
    }

    /// Runs `doorkeep up`, and returns once it is connected to the relay.
    pub fn start_all(&mut self) {
        self.spawn_process(None);
        self.wait_until_connected();
    }

    /// Runs `doorkeep up`, and returns once ingress is listening. The relay may be unreachable.
    pub fn start_all_without_relay(&mut self) {
        self.spawn_process(None);
        self.wait_until_listening(ServiceId::INGRESS);
    }

    /// Runs each service as a separate process, and returns once ingress is connected to the relay.
    pub fn start_separately(&mut self) {
        for service in ServiceId::CORE.into_iter().rev() {
            if service != ServiceId::RELAY || self.scripted_relay.is_none() {
                self.start_service(service);
            }
        }
        self.wait_until_connected();
    }

    /// Runs `service` as a separate process, and returns once it is listening.
    pub fn start_service(&mut self, service: ServiceId) {
        self.spawn_process(Some(service));
        self.wait_until_listening(service);
    }

    /// Runs `service` as a separate process, asserts exit status 1, and returns its log output.
    #[track_caller]
    pub fn start_expecting_failure(&mut self, service: ServiceId) -> String {
        self.spawn_expecting_failure(Some(service))
    }

    /// Like [`Self::start_expecting_failure`], for `doorkeep up`. It times out if the services do start.
    #[track_caller]
    pub fn start_all_expecting_failure(&mut self) -> String {
        self.spawn_expecting_failure(None)
    }

    pub fn wait_until_connected(&mut self) {
        wait_until("the connection to the relay", || {
            let status = self.try_run_json(&["status"]);
            self.processes.assert_all_running();
            status.is_some_and(|status| status["relay"]["state"] == "connected")
        });
    }

    /// Returns the PID of the process that runs `service`, which may be `doorkeep up`.
    pub fn get_pid(&self, service: ServiceId) -> Pid {
        self.processes.get_pid(service)
    }

    pub fn signal_service(&self, service: ServiceId, signal: Signal) {
        kill_process(self.get_pid(service), signal).unwrap();
    }

    /// Sends SIGTERM to the process that runs `service`, and asserts exit status 0.
    pub fn stop_service(&mut self, service: ServiceId) {
        self.signal_service(service, Signal::TERM);
        let status = self.processes.wait_for_exit(service);
        assert!(status.success(), "{} exited with {status}:\n{}", service.key, self.read_log());
    }

    /// Sends SIGKILL to the process that runs `service`, and waits for its exit.
    pub fn kill_service(&mut self, service: ServiceId) {
        self.processes.kill_process(service);
    }

    /// Returns the stdout and stderr of all service processes, including those that have exited.
    pub fn read_log(&self) -> String {
        self.processes.read_log()
    }

    /// Returns a command for the workspace binary `name`, with this stack's home and environment.
    pub fn create_command(&self, name: &str) -> Command {
        let mut command = Command::new(find_binary(name));
        command
            .env("DOORKEEP_HOME", self.home_directory())
            .envs(self.env.iter().cloned())
            .stdin(Stdio::null());
        command
    }

    /// Returns a new peer without a profile.
    pub fn create_unknown_peer(&self) -> Peer {
        Peer::new(self.load_public_key())
    }

    /// Returns a new peer whose key is pinned at `level`.
    pub fn create_granted_peer(&self, level: &str) -> Peer {
        let peer = self.create_unknown_peer();
        self.run_expecting_success(&["trust", "grant", &peer.public_key, "--level", level]);
        peer
    }

    /// The factory's clients must be created within [`crate::RUNTIME`].
    pub fn create_clients(&self, role: TokenRole) -> ClientFactory {
        let home = Home::new(&self.home_directory()).unwrap();
        ClientFactory::new(&home, &Settings::load(&home).unwrap(), role).unwrap()
    }

    /// See [`send_http_request`]. If `token` is empty, the request has no `Authorization` header.
    #[track_caller]
    pub fn send_http_request(
        &self,
        service: ServiceId,
        route: &str,
        token: &str,
        body: &str,
    ) -> HttpResponse {
        let bearer = format!("Bearer {token}");
        let authorization = (!token.is_empty()).then_some(("Authorization", &*bearer));
        send_http_request(self.get_address(service), route, authorization.as_slice(), body)
    }

    /// Runs a tmux command on the stack's private server.
    pub fn run_tmux(&self, args: &[&str]) -> Output {
        Command::new("tmux").arg("-S").arg(self.get_tmux_socket()).args(args).output().unwrap()
    }

    /// Like [`Self::run_tmux`], but asserts exit status 0 and returns stdout.
    #[track_caller]
    pub fn run_tmux_expecting_success(&self, args: &[&str]) -> String {
        let output = self.run_tmux(args);
        assert!(output.status.success(), "tmux {args:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn get_tmux_socket(&self) -> PathBuf {
        self.home_directory().join("session/tmux.sock")
    }

    /// Spawns the binary of `service`, or `doorkeep up` if it is `None`.
    fn spawn_process(&mut self, service: Option<ServiceId>) {
        let mut command = self.create_command(service.map_or("doorkeep", |service| service.binary_name));
        self.processes.spawn_process(service, command.args(service.is_none().then_some("up")));
    }

    #[track_caller]
    fn spawn_expecting_failure(&mut self, service: Option<ServiceId>) -> String {
        let log_offset = self.read_log().len();
        self.spawn_process(service);
        assert_eq!(self.processes.wait_for_exit(service.unwrap_or(ServiceId::INGRESS)).code(), Some(1));
        self.read_log().split_off(log_offset)
    }

    fn wait_until_listening(&mut self, service: ServiceId) {
        wait_until(&format!("{} to listen", service.key), || {
            self.processes.assert_all_running();
            TcpStream::connect(self.get_address(service)).is_ok()
        });
    }
}

impl Cli for Stack {
    fn run_command(&self, args: &[&str]) -> Output {
        self.create_command("doorkeep").args(args).output().unwrap()
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        self.processes.kill_all();
        if self.get_tmux_socket().exists() {
            self.run_tmux(&["kill-server"]);
        }
        if std::thread::panicking() {
            eprintln!("Service log:\n{:.20000}", self.read_log());
        }
    }
}
