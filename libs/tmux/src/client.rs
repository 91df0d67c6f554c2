//! Running tmux commands against one server socket.

use std::{
    env,
    ffi::{OsStr, OsString},
    io,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
    process::{Output, Stdio},
    time::Duration,
};

use doorkeep_system::executable::find_executable;
use tokio::process::Command;

use crate::{error::Error, name::Name};

const CALL_TIMEOUT: Duration = Duration::from_secs(5);
const COLUMNS: &str = "200";
const ROWS: &str = "50";
/// A pane has the width of the attached client, and could wrap the text that a profile's patterns match.
/// `-J` joins wrapped lines, but also keeps trailing spaces.
const CAPTURE_ARGS: [&str; 4] = ["capture-pane", "-p", "-J", "-t"];

#[derive(Clone, Debug)]
pub struct Tmux {
    program: PathBuf,
    socket: PathBuf,
}

impl Tmux {
    /// The server itself starts with its first session.
    pub fn new(socket: PathBuf) -> Result<Self, Error> {
        match find_executable("tmux", env::var_os("PATH").unwrap_or_default(), Path::new(".")) {
            Ok(program) => Ok(Self { program, socket }),
            Err(doorkeep_system::executable::Error::NotFound) => Err(Error::Missing),
            Err(error) => Err(Error::Unusable(error)),
        }
    }

    pub fn socket(&self) -> &Path {
        &self.socket
    }

    /// Such as "tmux 3.3a".
    pub async fn get_version(&self) -> Result<String, Error> {
        let mut command = self.build_command();
        command.arg("-V");
        Ok(run_command(command).await?.trim().into())
    }

    /// Starts `program` in a new session, replacing any session of that name.
    pub async fn create_session(&self, name: &Name, program: &Path, args: [&OsStr; 2]) -> Result<(), Error> {
        self.kill_session(name).await;
        let mut command = self.build_command();
        // A server that exits with its last session could race with the creation of the next one.
        command.args(["start-server", ";", "set-option", "-s", "exit-empty", "off", ";"]);
        command.args(["new-session", "-d", "-P", "-x", COLUMNS, "-y", ROWS, "-s", name.as_str(), "--"]);
        // With more than one word, tmux runs the program itself and not through a shell.
        command.arg(escape_format(program.as_os_str())).args(args.map(escape_format));
        // A server that cannot create its socket prints an error and exits with 0. Only `-P` output proves success.
        let output = collect_output(command).await?;
        if output.stdout.is_empty() { Err(read_stderr(&output)) } else { Ok(()) }
    }

    /// Fails if the socket exists and cannot be used.
    pub async fn has_session(&self, name: &Name) -> Result<bool, Error> {
        match tokio::net::UnixStream::connect(&self.socket).await {
            Ok(_) => {}
            Err(cause)
                if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused) =>
            {
                return Ok(false);
            }
            Err(cause) => return Err(Error::Socket { path: self.socket.clone(), cause }),
        }
        let mut command = self.build_command();
        command.args(["has-session", "-t", &name.to_target()]);
        Ok(collect_output(command).await?.status.success())
    }

    /// Does nothing if there is no such session.
    pub async fn kill_session(&self, name: &Name) {
        let mut command = self.build_command();
        command.args(["kill-session", "-t", &name.to_target()]);
        run_command(command).await.ok();
    }

    /// Does nothing if no server runs.
    pub async fn kill_server(&self) {
        let mut command = self.build_command();
        command.arg("kill-server");
        run_command(command).await.ok();
    }

    /// The text on the screen of the pane with this id, such as `%3`, whatever mode it is in.
    pub async fn capture_screen(&self, pane: &str) -> Result<String, Error> {
        // An empty target would mean whichever pane was used last.
        if pane.strip_prefix('%').is_none_or(|number| number.parse::<u32>().is_err()) {
            return Err(Error::InvalidPaneId(pane.into()));
        }
        let mut command = self.build_command();
        command.args(CAPTURE_ARGS).arg(pane);
        run_command(command).await.map(trim_lines)
    }

    /// The command that attaches the caller's terminal to a session.
    pub fn build_attach_command(&self, name: &Name) -> std::process::Command {
        let mut command = self.build_command().into_std();
        command.args(["attach-session", "-t", &name.to_target()]);
        command
    }

    fn build_command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(["-u", "-f", "/dev/null", "-S"])
            .arg(&self.socket)
            .env_remove("TMUX")
            .env_remove("TMUX_PANE");
        command
    }
}

/// The text on the screen of the pane that this process runs in.
pub fn capture_own_screen() -> Option<String> {
    // The variable condition the socket's path, the server's process id and the session's number.
    let socket = env::var("TMUX").ok()?.rsplitn(3, ',').nth(2)?.into();
    let mut command = Tmux::new(socket).ok()?.build_command().into_std();
    command.args(CAPTURE_ARGS).arg(env::var("TMUX_PANE").ok()?);
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let screen = io::read_to_string(child.stdout.take()?);
    // A caller that reaps all its children may have collected the status already.
    child.wait().ok();
    screen.ok().map(trim_lines)
}

fn trim_lines(screen: String) -> String {
    screen.lines().flat_map(|line| [line.trim_end_matches(' '), "\n"]).collect()
}

/// tmux parses a trailing `;` as the end of a command, even after `--`.
fn escape_format(word: &OsStr) -> OsString {
    match word.as_bytes().strip_suffix(b";") {
        Some(rest) => OsString::from_vec([rest, b"\\;"].concat()),
        None => word.to_owned(),
    }
}

async fn run_command(command: Command) -> Result<String, Error> {
    let output = collect_output(command).await?;
    if output.status.success() {
        Ok(String::from_utf8_lossy_owned(output.stdout))
    } else {
        Err(read_stderr(&output))
    }
}

async fn collect_output(mut command: Command) -> Result<Output, Error> {
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output();
    tokio::time::timeout(CALL_TIMEOUT, output).await.map_err(|_| Error::TimedOut)?.map_err(Error::Io)
}

fn read_stderr(output: &Output) -> Error {
    Error::Failed { stderr: String::from_utf8_lossy(&output.stderr).trim().into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Server(Tmux, tempfile::TempDir);

    impl Server {
        fn new() -> Self {
            let directory = tempfile::tempdir().unwrap();
            Self(Tmux::new(directory.path().join("tmux.sock")).unwrap(), directory)
        }

        async fn list_sessions(&self) -> String {
            let mut command = self.0.build_command();
            command.args(["list-sessions", "-F", "#{session_name}"]);
            run_command(command).await.unwrap()
        }
    }

    impl Drop for Server {
        fn drop(&mut self) {
            self.0.build_command().into_std().arg("kill-server").output().unwrap();
        }
    }

    async fn wait_until(condition: impl AsyncFn() -> bool) {
        let satisfied = async {
            while !condition().await {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(10), satisfied).await.unwrap();
    }

    #[tokio::test]
    async fn a_name_never_reaches_a_session_that_only_starts_with_it() {
        let server = Server::new();
        let args = ["60", "0"].map(OsStr::new);
        server.0.create_session(&"agent-10".parse().unwrap(), Path::new("sleep"), args).await.unwrap();
        server.0.kill_session(&"agent-1".parse().unwrap()).await;
        assert_eq!(server.list_sessions().await, "agent-10\n");
        assert!(server.0.capture_screen("").await.is_err());
    }

    #[tokio::test]
    async fn new_session_fails_if_the_server_cannot_create_its_socket() {
        let directory = tempfile::tempdir().unwrap();
        let tmux = Tmux::new(directory.path().join("missing/tmux.sock")).unwrap();
        let started =
            tmux.create_session(&"a".parse().unwrap(), Path::new("sleep"), ["60", "0"].map(OsStr::new)).await;
        assert!(started.unwrap_err().to_string().contains("No such file"));
    }

    #[tokio::test]
    async fn wrapped_line_is_captured_whole() {
        let server = Server::new();
        let args = ["-c", "printf '%204s  \\nend\\n' 'at work'; sleep 60"].map(OsStr::new);
        server.0.create_session(&"a".parse().unwrap(), Path::new("sh"), args).await.unwrap();
        wait_until(async || server.0.capture_screen("%0").await.unwrap().contains("end")).await;
        assert!(server.0.capture_screen("%0").await.unwrap().contains(" at work\nend\n"));
    }

    #[tokio::test]
    async fn arguments_arrive_as_they_are() {
        let server = Server::new();
        let files = ["#(id) #{pid} $(id) `id`;", "kill-server"].map(|name| server.1.path().join(name));
        let args = [files[0].as_os_str(), files[1].as_os_str()];
        server.0.create_session(&"a".parse().unwrap(), Path::new("touch"), args).await.unwrap();
        wait_until(async || files.iter().all(|file| file.exists())).await;
    }
}
