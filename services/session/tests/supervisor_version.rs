//! The service binary restarts a session whose supervisor uses another protocol version.

#![allow(clippy::unwrap_used, reason = "the helpers are test code too")]

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    os::unix::net::{UnixListener, UnixStream},
    path::Path,
    process::{Child, Command},
    thread,
    time::Duration,
};

use backon::{ConstantBuilder, Retryable};
use doorkeep_config::{Home, Settings, token::TokenRole};
use doorkeep_proto::session::v1::{GetScreenRequest, StartSessionRequest};
use doorkeep_rpc::client::{ClientFactory, SessionClient};
use serde_json::{Map, Value};

/// The program prints its first argument, its conversation and its process id.
const PROFILE: &str = r#"
[session.profiles.agent]
command = ["sh", "-c", "echo $0 $1 $$ READY; exec cat", "new", "{resume_id}"]
resume = ["sh", "-c", "echo $0 $1 $$ READY; exec cat", "resume", "{resume_id}"]
ready = "READY"
sandbox = "none"
"#;

struct ServiceProcess(Child);

impl ServiceProcess {
    fn spawn_for_home(home: &Home) -> Self {
        Self(
            Command::new(env!("CARGO_BIN_EXE_doorkeep-session"))
                .arg("--home")
                .arg(home.path())
                .spawn()
                .unwrap(),
        )
    }
}

impl Drop for ServiceProcess {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

/// Stops the home's private tmux server on drop.
struct TmuxGuard(Home);

impl Drop for TmuxGuard {
    fn drop(&mut self) {
        Command::new("tmux").arg("-S").arg(self.0.tmux_socket()).arg("kill-server").output().unwrap();
    }
}

/// Proxies the supervisor's socket, and replaces or removes the version in its responses.
fn override_protocol_version(socket: &Path, version: Option<u32>) {
    let real_socket = socket.with_extension("real");
    fs::rename(socket, &real_socket).unwrap();
    let listener = UnixListener::bind(socket).unwrap();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let (mut request, mut response) = (String::new(), String::new());
            BufReader::new(&client).read_line(&mut request).unwrap();
            let Ok(mut supervisor) = UnixStream::connect(&real_socket) else { continue };
            supervisor.write_all(request.as_bytes()).unwrap();
            supervisor.read_to_string(&mut response).ok();
            if let Ok(mut state) = serde_json::from_str::<Map<String, Value>>(&response) {
                state.remove("protocol_version").unwrap();
                state.extend(version.map(|version| ("protocol_version".into(), version.into())));
                serde_json::to_writer(&mut client, &state).unwrap();
            }
        }
    });
}

fn create_backoff() -> ConstantBuilder {
    ConstantBuilder::default().with_delay(Duration::from_millis(20)).with_max_times(1500)
}

/// Returns the first three words of the screen, once the program has printed them.
async fn wait_for_banner(client: &SessionClient) -> [String; 3] {
    let read_banner = || async {
        let screen =
            client.clone().get_screen(GetScreenRequest { name: "a".into() }).await?.into_inner().text;
        match Vec::from_iter(screen.split_whitespace())[..] {
            [command, conversation, pid, "READY"] => Ok([command, conversation, pid].map(String::from)),
            _ => anyhow::bail!("unexpected screen: {screen:?}"),
        }
    };
    read_banner.retry(create_backoff()).await.unwrap()
}

#[tokio::test]
async fn only_a_supervisor_of_another_version_is_restarted_on_its_conversation() {
    let directory = tempfile::tempdir().unwrap();
    let home = Home::new(directory.path()).unwrap();
    home.init(None).unwrap();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    fs::write(home.settings_file(), format!("[session]\nlisten = '{address}'\n{PROFILE}")).unwrap();
    let clients = ClientFactory::new(&home, &Settings::load(&home).unwrap(), TokenRole::Operator).unwrap();
    let (_tmux, client) = (TmuxGuard(home.clone()), clients.create_session_client().unwrap());

    let mut service = ServiceProcess::spawn_for_home(&home);
    let request = StartSessionRequest { name: "a".into(), profile: "agent".into(), ..Default::default() };
    let start_session = || async { client.clone().start_session(request.clone()).await };
    start_session.retry(create_backoff()).await.unwrap();
    let mut banner = wait_for_banner(&client).await;

    drop(service);
    service = ServiceProcess::spawn_for_home(&home);
    assert_eq!(wait_for_banner(&client).await, banner);

    for version in [None, Some(u32::MAX)] {
        drop(service);
        override_protocol_version(&home.path().join("session/run/1.sock"), version);
        service = ServiceProcess::spawn_for_home(&home);
        let [_, old_conversation, old_pid] = std::mem::replace(&mut banner, wait_for_banner(&client).await);
        assert_eq!(banner[..2], ["resume", &old_conversation], "version {version:?}");
        assert!(!Path::new("/proc").join(old_pid).exists(), "version {version:?}");
    }
}
