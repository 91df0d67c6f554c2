//! In every session state, the precheck, the real request and the model give the same result, and an accepted
//! refresh completes.

use doorkeep_proto::session::v1::RefreshRequest;
use doorkeep_tests::{
    Cli, Json, ServiceId, SessionTestExt, Stack, is_process_alive, json, signal_process, wait_for_value,
};
use proptest::prelude::*;
use rustix::process::Signal;
use tonic_types::StatusExt;

use super::reference::{Binding, Session, State};
use crate::strategy::{create_config, generate_steps};

const SESSIONS: [(&str, Binding); 3] =
    [("topic", Binding::Telegram), ("channel", Binding::Slack), ("loose", Binding::None)];
/// While this file exists, no program becomes ready, so refreshes stay in progress.
const BLOCK_FILE: &str = "fake_agent.block";

#[derive(Clone, Debug)]
enum Step {
    Refresh { session: usize, force: bool, fresh: bool },
    Start(usize),
    Stop(usize),
    StartTurn(usize),
    KillProgram(usize),
    BlockStartup,
    UnblockStartup,
    Crash,
    Restart { has_slack_respawner: bool },
}

fn generate_step() -> impl Strategy<Value = Step> {
    // Session 0 gets most of the steps, so that it reaches its refresh limit.
    let any_session = || prop_oneof![5 => Just(0), 3 => Just(1), 1 => Just(2)];
    prop_oneof![
        12 => (any_session(), any::<bool>(), any::<bool>()).prop_map(|(session, force, fresh)| Step::Refresh { session, force, fresh }),
        8 => any_session().prop_map(Step::Start),
        1 => any_session().prop_map(Step::Stop),
        6 => any_session().prop_map(Step::StartTurn),
        1 => any_session().prop_map(Step::KillProgram),
        1 => Just(Step::BlockStartup),
        4 => Just(Step::UnblockStartup),
        2 => Just(Step::Crash),
        1 => any::<bool>().prop_map(|has_slack_respawner| Step::Restart { has_slack_respawner }),
    ]
}

proptest! {
    #![proptest_config(create_config())]

    #[test]
    fn refresh_matches_precheck_and_reference_model(has_slack_respawner: bool, steps in generate_steps(generate_step())) {
        let mut run = Run::start(has_slack_respawner);
        for step in steps {
            run.apply_step(step);
            run.assert_matches_model();
        }
        run.apply_step(Step::UnblockStartup);
        run.assert_matches_model();
    }
}

struct Run {
    stack: Stack,
    has_slack_respawner: bool,
    is_startup_blocked: bool,
    model: [Session; 3],
    /// The `start` event of the latest program of each session that became ready.
    programs: [Json; 3],
    in_progress: [Option<AcceptedRefresh>; 3],
    expected_follow_up_count: usize,
}

struct AcceptedRefresh {
    id: String,
    fresh: bool,
    follow_up: String,
    conversation: Json,
}

impl Run {
    fn start(has_slack_respawner: bool) -> Self {
        let mut stack = Stack::new(&build_settings(has_slack_respawner));
        stack.start_all();
        Self {
            stack,
            has_slack_respawner,
            is_startup_blocked: false,
            model: SESSIONS.map(|(_, binding)| Session { binding, state: State::NeverStarted, attempts: 0 }),
            programs: Default::default(),
            in_progress: Default::default(),
            expected_follow_up_count: 0,
        }
    }

    /// Skips a step that does not apply in the current state.
    fn apply_step(&mut self, step: Step) {
        let is_in = |session: usize, states: &[State]| states.contains(&self.model[session].state);
        match step {
            Step::Refresh { session, force, fresh } => self.request_refresh(session, force, fresh),
            Step::Start(session)
                if !self.is_startup_blocked && is_in(session, &[State::NeverStarted, State::Ended]) =>
            {
                let (name, binding) = SESSIONS[session];
                let option: &[_] = match binding {
                    Binding::Telegram => &["--telegram-topic", "42"],
                    Binding::Slack => &["--slack-channel", "C1"],
                    Binding::None => &[],
                };
                self.stack.run_expecting_success(
                    &[&["session", "start", name, "--profile", "fake_agent"], option].concat(),
                );
                self.record_program(session);
            }
            Step::Stop(session) if !is_in(session, &[State::NeverStarted]) => {
                self.stack.run_expecting_success(&["session", "stop", &get_tmux_name(session)]);
                self.model[session].state = State::Ended;
                if let Some(accepted) = self.in_progress[session].take() {
                    assert_eq!(self.stack.wait_for_refresh(&accepted.id)["state"], "cancelled");
                }
            }
            Step::StartTurn(session) if is_in(session, &[State::Idle]) => {
                self.stack.start_busy_turn(&get_tmux_name(session));
                self.model[session].state = State::Working;
            }
            Step::KillProgram(session) if is_in(session, &[State::Idle, State::Working]) => {
                signal_process(&self.programs[session]["pid"], Signal::KILL);
                self.stack.wait_for_session_status(&get_tmux_name(session), "failed");
                self.model[session].state = State::Ended;
            }
            Step::BlockStartup => {
                self.stack.create_file(BLOCK_FILE);
                self.is_startup_blocked = true;
            }
            Step::UnblockStartup if self.is_startup_blocked => {
                self.stack.remove_file(BLOCK_FILE);
                self.is_startup_blocked = false;
            }
            Step::Crash => {
                self.stack.kill_service(ServiceId::SESSION);
                self.stack.start_all();
            }
            Step::Restart { has_slack_respawner } => {
                self.stack.stop_service(ServiceId::SESSION);
                // A refresh in progress would correctly fail if its respawner were removed.
                self.has_slack_respawner = has_slack_respawner || self.in_progress[1].is_some();
                self.stack.write_settings(&build_settings(self.has_slack_respawner));
                self.stack.start_all();
            }
            _ => {}
        }
    }

    fn request_refresh(&mut self, session: usize, force: bool, fresh: bool) {
        let expected = self.model[session].get_refusal_code(self.has_slack_respawner, force);
        assert_eq!(self.run_precheck(session, force).as_deref(), expected);

        let follow_up = format!("follow-up {session}.{}", self.model[session].attempts);
        let conversation =
            if expected.is_none() { self.get_conversation_id(session) } else { Json::default() };
        let body = json!({"sessionName": get_tmux_name(session), "force": force, "fresh": fresh, "followUpPrompt": follow_up});
        let response = self.stack.post_session_api("/sessions/refresh", &body);
        assert_eq!(
            (response.body.get("code").map(Json::expect_str), response.status == 202),
            (expected, expected.is_none())
        );
        if expected.is_none() {
            let id = response.body["refreshId"].expect_str().into();
            self.in_progress[session] = Some(AcceptedRefresh { id, fresh, follow_up, conversation });
            self.model[session].state = State::Refreshing;
            self.model[session].attempts += 1;
        }
    }

    fn assert_matches_model(&mut self) {
        for session in 0..SESSIONS.len() {
            if let Some(accepted) = self.in_progress[session].take_if(|_| !self.is_startup_blocked) {
                self.assert_refresh_succeeds(session, accepted);
            }
            let model = &self.model[session];
            assert_eq!(
                self.run_precheck(session, false).as_deref(),
                model.get_refusal_code(self.has_slack_respawner, false)
            );
            // Prechecks, refusals and service crashes do not affect a running program.
            if matches!(model.state, State::Idle | State::Working) {
                assert!(is_process_alive(&self.programs[session]["pid"]));
            }
        }
        assert_eq!(self.stack.agent_log.find_prompts("follow-up").len(), self.expected_follow_up_count);
    }

    fn assert_refresh_succeeds(&mut self, session: usize, accepted: AcceptedRefresh) {
        let outcome = self.stack.wait_for_refresh(&accepted.id);
        assert_eq!(outcome["state"], "succeeded", "{outcome}");
        assert!(!is_process_alive(&self.programs[session]["pid"]));
        self.record_program(session);
        assert_eq!(self.get_conversation_id(session) != accepted.conversation, accepted.fresh);
        assert_eq!(self.programs[session]["args"][1], self.get_conversation_id(session));
        assert_eq!(
            self.stack.agent_log.wait_for_prompt(&accepted.follow_up)["pid"],
            self.programs[session]["pid"]
        );
        self.expected_follow_up_count += 1;
    }

    fn record_program(&mut self, session: usize) {
        let is_for_session = |event: &Json| event["session"] == get_tmux_name(session);
        self.programs[session] = wait_for_value("a program", || {
            self.stack.agent_log.get_events("start").into_iter().rfind(is_for_session)
        });
        self.model[session].state = State::Idle;
    }

    fn run_precheck(&self, session: usize, force: bool) -> Option<String> {
        let request =
            RefreshRequest { tmux_session: get_tmux_name(session), force, check: true, ..Default::default() };
        Some(self.stack.refresh_over_grpc(request).err()?.get_details_error_info().unwrap().reason)
    }

    fn get_conversation_id(&self, session: usize) -> Json {
        self.stack.get_session(&get_tmux_name(session))["resume_id"].clone()
    }
}

fn get_tmux_name(session: usize) -> String {
    format!("echo-{}", SESSIONS[session].0)
}

fn build_settings(has_slack_respawner: bool) -> String {
    let respawner = if has_slack_respawner { "session.respawners.slack = ['true']" } else { "" };
    format!("session.profiles.fake_agent = {{ start_timeout = '10m', settle = '0s' }}\n{respawner}")
}
