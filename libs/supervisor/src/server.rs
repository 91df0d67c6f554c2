//! The supervisor's main function: start the program, serve requests, and terminate its descendants.

use std::{
    env, fs,
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::net::{UnixListener, UnixStream},
    path::Path,
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use pty_process::blocking::Command;
use rustix::process::Pid;
use signal_hook::{
    consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGWINCH},
    iterator::Signals,
};

use crate::{
    descendants,
    protocol::{ExitReason, ExitRecord, LaunchSpec, Request, SupervisorFiles},
    terminal::Terminal,
};

/// The variables that tmux sets for a pane.
const PANE_VARIABLES: [&str; 3] = ["TERM", "TMUX", "TMUX_PANE"];
const OUTPUT_DRAIN_TIMEOUT: Duration = Duration::from_millis(500);

/// Returns whether a pattern matches the screen of the supervisor's own pane.
pub type ScreenMatcher = fn(&str) -> bool;

/// Runs the program in the launch file at `path_prefix`, and then writes the exit file.
pub fn run_supervisor(path_prefix: &Path, matches_screen: ScreenMatcher) -> io::Result<()> {
    let files = SupervisorFiles::new(path_prefix);
    let exit = supervise_program(&files, matches_screen).unwrap_or_else(|error| ExitRecord {
        reason: ExitReason::NotStarted(error.to_string()),
        output_tail: String::new(),
        last_paste_id: None,
    });
    fs::write(&files.exit, serde_json::to_vec(&exit)?)
}

fn supervise_program(files: &SupervisorFiles, matches_screen: ScreenMatcher) -> io::Result<ExitRecord> {
    let mut signals = Signals::new([SIGCHLD, SIGWINCH, SIGHUP, SIGINT, SIGTERM])?;
    let launch: LaunchSpec =
        serde_json::from_slice(&fs::read(&files.launch).map_err(add_path_context("read", &files.launch))?)?;
    fs::remove_file(&files.launch)?;
    descendants::become_subreaper()?;
    let listener = UnixListener::bind(&files.socket).map_err(add_path_context("listen on", &files.socket))?;
    let (master, program_end) = pty_process::blocking::open().map_err(io::Error::other)?;
    let terminal = Arc::new(Terminal::new(master, program_end)?);

    let pane_variables = PANE_VARIABLES
        .into_iter()
        .filter(|name| launch.inherit_tmux_env || !name.starts_with("TMUX"))
        .filter_map(|name| Some((name, env::var_os(name)?)));
    // A failed spawn does not say whether the program or its directory was the cause.
    fs::metadata(launch.working_directory.join("."))
        .map_err(add_path_context("enter", &launch.working_directory))?;
    let command = Command::new(&launch.program).args(launch.args).current_dir(launch.working_directory);
    let child = terminal.spawn_program(command.env_clear().envs(launch.env).envs(pane_variables));
    let program = Pid::from_child(&child.map_err(add_path_context("run", &launch.program))?);

    let (drain_sender, drain_receiver) = mpsc::channel::<()>();
    spawn_thread(&terminal, move |terminal| (terminal.forward_output(), drain_sender));
    spawn_thread(&terminal, move |terminal| {
        terminal.forward_input(|| launch.dialog_pattern.as_deref().is_some_and(matches_screen))
    });
    spawn_thread(&terminal, move |terminal| {
        for stream in listener.incoming().flatten() {
            spawn_thread(terminal, move |terminal| serve_request(terminal, stream));
        }
    });

    let reason = signals.forever().find_map(|signal| match signal {
        SIGCHLD => descendants::reap_children(program),
        SIGWINCH => terminal.copy_window_size().ok().and(None),
        _ => Some(ExitReason::Stopped),
    });
    terminal.reject_pastes();
    descendants::terminate_all();
    terminal.close_program_end();
    drain_receiver.recv_timeout(OUTPUT_DRAIN_TIMEOUT).ok();
    let (output_tail, last_paste_id) = terminal.get_final_output();
    Ok(ExitRecord { reason: reason.unwrap_or(ExitReason::Stopped), output_tail, last_paste_id })
}

fn add_path_context(action: &str, path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("cannot {action} {}: {error}", path.display()))
}

/// The thread is never joined: it ends with the process.
fn spawn_thread<T>(terminal: &Arc<Terminal>, work: impl FnOnce(&Arc<Terminal>) -> T + Send + 'static) {
    let terminal = terminal.clone();
    thread::spawn(move || drop(work(&terminal)));
}

fn serve_request(terminal: &Terminal, mut stream: UnixStream) -> io::Result<()> {
    let mut line = String::new();
    BufReader::new(&stream).read_line(&mut line)?;
    match serde_json::from_str(&line)? {
        Request::State => return stream.write_all(&serde_json::to_vec(&terminal.get_state())?),
        Request::Paste(paste) => {
            return stream.write_all(&serde_json::to_vec(&terminal.paste_text(&paste)?)?);
        }
        Request::Stop => signal_hook::low_level::raise(SIGTERM)?,
        Request::Wait => {}
    }
    // Keeps the connection open until the client disconnects or this process exits.
    stream.read(&mut [0]).map(drop)
}
