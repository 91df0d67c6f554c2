//! The program's terminal: forwarding bytes both ways, and pasting.

use std::{
    io::{self, Read, Write},
    thread::sleep,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use pty_process::blocking::{Command, Pts, Pty};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    termios::{self, OptionalActions},
};

use crate::{
    parsers::{InputTracker, OutputTracker},
    protocol::{PROTOCOL_VERSION, Paste, SupervisorState},
};

const MAX_POLL_INTERVAL: Duration = Duration::from_millis(50);

pub struct Terminal {
    master: Pty,
    /// The program's end, kept open to poll for unread input.
    program_end: Mutex<Option<Pts>>,
    /// Held from a paste's first byte to its Enter, so that a user's input cannot interleave with it.
    input: Mutex<()>,
    state: Mutex<TerminalState>,
    started: Instant,
}

struct TerminalState {
    output: OutputTracker,
    user_input: InputTracker,
    last_input: Instant,
    last_output: Instant,
    last_submit: Option<Instant>,
    last_paste_id: Option<String>,
    has_received_secret: bool,
    is_terminating: bool,
}

impl Terminal {
    /// Copies the pane's settings and size, and then sets the pane to raw mode.
    pub fn new(master: Pty, program_end: Pts) -> io::Result<Self> {
        let mut settings = termios::tcgetattr(io::stdin())?;
        termios::tcsetattr(&program_end, OptionalActions::Now, &settings)?;
        settings.make_raw();
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &settings)?;
        let now = Instant::now();
        let state = TerminalState {
            output: OutputTracker::default(),
            user_input: InputTracker::default(),
            last_input: now,
            last_output: now,
            last_submit: None,
            last_paste_id: None,
            has_received_secret: false,
            is_terminating: false,
        };
        let terminal = Self {
            master,
            program_end: Some(program_end).into(),
            input: ().into(),
            state: state.into(),
            started: now,
        };
        terminal.copy_window_size()?;
        Ok(terminal)
    }

    pub fn spawn_program(&self, mut command: Command) -> io::Result<std::process::Child> {
        let program_end = self.program_end.lock();
        command
            .spawn_borrowed(program_end.as_ref().ok_or(io::ErrorKind::BrokenPipe)?)
            .map_err(io::Error::other)
    }

    pub fn copy_window_size(&self) -> io::Result<()> {
        Ok(termios::tcsetwinsize(&self.master, termios::tcgetwinsize(io::stdin())?)?)
    }

    /// Returns when the pane is closed.
    pub fn forward_input(&self, is_dialog_open: impl Fn() -> bool) -> io::Result<()> {
        let mut buffer = [0; 4096];
        while let length @ 1.. = io::stdin().read(&mut buffer)? {
            let _input_guard = self.input.lock();
            let mut state = self.state.lock();
            state.last_input = Instant::now();
            let had_draft = state.user_input.has_draft();
            if state.user_input.parse_input(&buffer[..length]) {
                state.last_submit = Some(state.last_input);
            }
            let began_draft = !had_draft && state.user_input.has_draft();
            drop(state);
            // A dialog consumes a key without an Enter. The screen is checked first, as the key may close it.
            if began_draft && is_dialog_open() {
                self.state.lock().user_input.clear_draft();
            }
            (&self.master).write_all(&buffer[..length])?;
        }
        Ok(())
    }

    /// Returns once the terminal is closed and all its output has been read.
    pub fn forward_output(&self) {
        let (mut parser, mut buffer, mut pane) = (vte::Parser::new(), [0; 8192], io::stdout());
        while let Ok(length @ 1..) = (&self.master).read(&mut buffer) {
            let mut state = self.state.lock();
            state.last_output = Instant::now();
            parser.advance(&mut state.output, &buffer[..length]);
            drop(state);
            // After the pane is closed, the program must still be able to write while it exits.
            pane.write_all(&buffer[..length]).and_then(|()| pane.flush()).ok();
        }
    }

    pub fn get_state(&self) -> SupervisorState {
        let has_unread_input = self.input.is_locked() || self.has_unread_input().unwrap_or(true);
        let state = self.state.lock();
        SupervisorState {
            protocol_version: PROTOCOL_VERSION,
            pane_id: std::env::var("TMUX_PANE").unwrap_or_default(),
            uptime: self.started.elapsed(),
            is_terminating: state.is_terminating,
            accepts_bracketed_paste: state.output.bracketed_paste,
            has_draft: state.user_input.has_draft(),
            has_unread_input,
            since_submit: state.last_submit.map(|at| at.elapsed()),
            since_input: state.last_input.elapsed(),
            since_output: state.last_output.elapsed(),
            last_paste_id: state.last_paste_id.clone(),
        }
    }

    /// Returns false, having written nothing, unless the terminal is idle and in the mode that `paste` expects.
    pub fn paste_text(&self, paste: &Paste) -> io::Result<bool> {
        let Some(_input_guard) = self.input.try_lock() else { return Ok(false) };
        let is_only_text = !paste
            .text
            .contains(|character: char| character.is_control() && !matches!(character, '\n' | '\t'));
        let mut state = self.state.lock();
        let is_idle = !state.is_terminating && !state.user_input.has_draft();
        if !is_only_text || !is_idle || state.output.bracketed_paste != paste.is_bracketed {
            return Ok(false);
        }
        state.has_received_secret |= paste.is_secret;
        drop(state);

        let (start, end) = if paste.is_bracketed { ("\x1b[200~", "\x1b[201~") } else { ("", "") };
        self.write_and_wait_for_read(&[start, &paste.text, end].concat())?;
        sleep(paste.submit_pause);
        self.write_and_wait_for_read("\r")?;

        let mut state = self.state.lock();
        state.last_input = Instant::now();
        (state.last_submit, state.last_paste_id) = (Some(state.last_input), Some(paste.id.clone()));
        Ok(true)
    }

    /// A descendant that outlives the program may still read the terminal, and must not receive a paste.
    pub fn reject_pastes(&self) {
        self.state.lock().is_terminating = true;
    }

    /// Closes the program's end after a paste in progress has had two polls to detect that it was read.
    pub fn close_program_end(&self) {
        let _input_guard = self.input.try_lock_for(2 * MAX_POLL_INTERVAL);
        self.program_end.lock().take();
    }

    /// Returns the output tail, and the id of the last paste.
    pub fn get_final_output(&self) -> (String, Option<String>) {
        let state = self.state.lock();
        let output_tail = if state.has_received_secret { String::new() } else { state.output.get_tail() };
        (output_tail, state.last_paste_id.clone())
    }

    /// A stalled program would otherwise get the text and its Enter in one read.
    fn write_and_wait_for_read(&self, text: &str) -> io::Result<()> {
        (&self.master).write_all(text.as_bytes())?;
        let written = Instant::now();
        while self.has_unread_input()? {
            sleep((written.elapsed() / 4).clamp(Duration::from_micros(200), MAX_POLL_INTERVAL));
        }
        Ok(())
    }

    fn has_unread_input(&self) -> io::Result<bool> {
        let program_end = self.program_end.lock();
        let mut poll_fds =
            [PollFd::new(program_end.as_ref().ok_or(io::ErrorKind::BrokenPipe)?, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut poll_fds, Some(&Timespec::default())))?;
        Ok(poll_fds[0].revents().contains(PollFlags::IN))
    }
}
