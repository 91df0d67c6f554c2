use doorkeep_domain::{HOUR, MINUTE};
use doorkeep_policy::refresh::Turn;
use doorkeep_supervisor::ExitReason::{Signal, Status, Stopped as PaneClosed};

use super::fixtures::{
    IDLE_TIMEOUT, OUTPUT, SECOND, Simulation, create_launch_input, create_outcome, create_settings,
};
use crate::{
    actor::machine::{Effect, Event, LaunchInput, SupervisorStatus, Timer},
    model::{
        cause::{CauseCode, StopReason},
        record::SessionStatus::{Completed, Failed, Running, Starting, Stopped},
        start_error::StartErrorKind,
    },
};

fn create_first_start() -> Simulation {
    let mut simulation = Simulation::create_stopped();
    simulation.state.record.conversation.is_saved = false;
    simulation.apply_event(Event::StartRequested(create_settings("agent"))).complete_launch()
}

#[test]
fn start_stores_the_token_before_the_program_runs_and_completes_when_ready() {
    let starting = Simulation::create_starting();
    let [Effect::StartProgram { run_id, token }] = &starting.effects[..] else { panic!("{starting:?}") };
    let (record, run_id) = (&starting.state.record, *run_id);
    assert_eq!((record.status, record.token_digest), (Starting, Some(token.compute_digest())));
    let started = starting.apply_event(Event::ProgramStarted { run_id });
    assert_eq!(started.list_effects(), ["WaitUntilReady"]);
    let ready = started.become_ready();
    assert_eq!(ready.state.record.status, Running);
    assert_eq!(ready.list_effects(), ["MonitorExit", "SetTimer", "SetTimer", "CompleteStart"]);
}

#[test]
fn launch_replaces_only_a_conversation_that_cannot_be_resumed() {
    for (is_saved, has_hooks, is_conversation_missing, expected_id) in [
        (true, true, false, "old"),
        (false, false, false, "old"),
        (false, true, false, "new"),
        (true, false, true, "new"),
    ] {
        let mut simulation = Simulation::create_stopped();
        simulation.state.record.conversation.is_saved = is_saved;
        let input = LaunchInput { has_hooks, is_conversation_missing, ..create_launch_input() };
        let record = simulation.apply_event(Event::LaunchPrepared(input)).state.record;
        assert_eq!(record.conversation.resume_id, expected_id);
    }
}

#[test]
fn exit_counts_as_a_failed_start_only_if_early_and_without_a_turn() {
    let create_ready = || create_first_start().become_ready();
    let cases = [
        (create_first_start(), Some(Status(0)), Failed, CauseCode::ProgramExited, 1),
        (create_first_start().advance_clock(HOUR), Some(Signal(9)), Failed, CauseCode::ProgramExited, 1),
        (create_ready(), Some(Status(0)), Completed, CauseCode::ProgramExited, 1),
        (create_ready().advance_clock(10 * SECOND), Some(Status(1)), Failed, CauseCode::ProgramExited, 0),
        (create_ready().confirm_prompt(), Some(Status(1)), Failed, CauseCode::ProgramExited, 0),
        (create_ready(), Some(PaneClosed), Stopped, CauseCode::TmuxSessionClosed, 0),
        (create_ready(), None, Stopped, CauseCode::NoExitRecord, 0),
    ];
    for (index, (simulation, reason, status, code, failed_start_count)) in cases.into_iter().enumerate() {
        let exited = simulation.exit_with(reason);
        let record = &exited.state.record;
        assert_eq!(
            (record.status, record.detail.code, record.failed_start_count, record.token_digest),
            (status, Some(code), failed_start_count, None),
            "case {index}"
        );
        assert_eq!(exited.list_effects().contains(&"ReportFailedStart"), failed_start_count > 0);
        assert!(!record.detail.message.contains(OUTPUT));
        assert_eq!(record.detail.format_with_output().contains(OUTPUT), status != Stopped);
    }
}

#[test]
fn backoff_doubles_up_to_an_hour_and_a_stop_resets_it() {
    let mut simulation = create_first_start();
    for expected_minutes in [1, 2, 4, 8, 16, 32, 60, 60] {
        let run_id = simulation.get_run_id();
        let kind = StartErrorKind::ReadyTimeout { timeout: SECOND };
        let failed = simulation.apply_event(Event::RunFailed { run_id, kind }).complete_termination();
        assert!(
            matches!(failed.effects.last(), Some(Effect::CompleteStart(Err(error))) if error.output_tail.is_some())
        );
        let (record, retry_at) = (&failed.state.record, failed.now + expected_minutes * MINUTE);
        assert!(record.is_in_backoff("agent", retry_at - SECOND) && !record.is_in_backoff("agent", retry_at));
        assert!(
            !record.is_in_backoff("other", failed.now) && !record.is_in_backoff("agent", failed.now - SECOND)
        );
        simulation = failed.apply_event(Event::StartRequested(create_settings("agent"))).complete_launch();
    }
    let stopped = simulation.apply_event(Event::StopRequested(StopReason::Operator)).complete_termination();
    assert!(!stopped.state.record.is_in_backoff("agent", stopped.now));
}

#[test]
fn events_of_a_previous_run_are_ignored_even_within_one_millisecond() {
    let first = Simulation::create_running();
    let run_id = first.get_run_id();
    let mut second = first
        .apply_event(Event::LevelChanged(create_settings("other")))
        .complete_termination()
        .complete_launch();
    let expected_record = second.state.record.clone();
    for event in [
        Event::Exited { run_id, outcome: create_outcome(None) },
        Event::Ready { run_id, has_hooks: false },
        Event::RunFailed { run_id, kind: StartErrorKind::ConversationMismatch },
        Event::LaunchPrepared(create_launch_input()),
    ] {
        second = second.apply_event(event);
        assert_eq!((&second.state.record, second.effects.len()), (&expected_record, 0));
    }
}

#[test]
fn stop_interrupts_a_start_and_keeps_the_detail_of_an_ended_run() {
    for (simulation, status, code) in [
        (Simulation::create_starting(), Stopped, CauseCode::OperatorStop),
        (Simulation::create_running(), Stopped, CauseCode::OperatorStop),
        (create_first_start().exit_with(Some(Status(7))), Failed, CauseCode::ProgramExited),
    ] {
        let stopping = simulation.apply_event(Event::StopRequested(StopReason::Operator));
        assert_eq!(stopping.list_effects(), ["InterruptStart", "Terminate"]);
        let record = stopping.complete_termination().state.record;
        assert_eq!((record.status, record.detail.code, record.token_digest), (status, Some(code), None));
    }
}

#[test]
fn conversation_is_replaced_only_if_resume_fails_twice_and_a_probe_starts() {
    let create_probe = || Simulation::create_starting().exit_with(Some(Status(3))).complete_launch();
    let create_retry = || create_probe().become_ready().complete_termination().complete_launch();
    let create_replacement = || create_retry().exit_with(Some(Status(3))).complete_launch().become_ready();
    let cases = [
        (create_probe(), Starting, "new", 0),
        (create_probe().exit_with(Some(Status(3))), Failed, "old", 1),
        (create_retry().become_ready(), Running, "old", 0),
        (create_replacement(), Running, "new", 0),
        (create_replacement().exit_with(None), Stopped, "old", 0),
        (create_replacement().confirm_prompt().exit_with(None), Stopped, "new", 0),
    ];
    for (index, (simulation, status, resume_id, failed_start_count)) in cases.into_iter().enumerate() {
        let record = simulation.state.record;
        assert_eq!(
            (record.status, &*record.conversation.resume_id, record.failed_start_count),
            (status, resume_id, failed_start_count),
            "case {index}"
        );
    }
}

#[test]
fn automatic_stops_spare_turns_refreshes_and_the_operators_sessions() {
    let create_old = || Simulation::create_running().advance_clock(HOUR);
    let create_refreshing = || Simulation::create_with_refresh().advance_clock(HOUR);
    let create_operators = || {
        let mut simulation = create_old();
        simulation.state.record.thread = None;
        simulation
    };
    let idle = |idle_time| Event::IdleChecked { idle_time };
    let stale = |turn| Event::StaleChecked { is_stale: true, turn };
    let evict = |is_idle| Event::EvictionRequested { is_idle };
    let create_stale_for = |elapsed| create_old().apply_event(stale(Turn::InFlight)).advance_clock(elapsed);
    let cases = [
        (create_old(), idle(IDLE_TIMEOUT), Some(CauseCode::IdleTimeout)),
        (create_old(), idle(IDLE_TIMEOUT - SECOND), None),
        (create_refreshing(), idle(IDLE_TIMEOUT), None),
        (create_operators(), idle(IDLE_TIMEOUT), None),
        (create_old(), stale(Turn::Idle), Some(CauseCode::LaunchSettingsChanged)),
        (create_old(), stale(Turn::Unknown), Some(CauseCode::LaunchSettingsChanged)),
        (create_stale_for(MINUTE - SECOND), stale(Turn::InFlight), None),
        (create_stale_for(SECOND).step_system_clock(MINUTE), stale(Turn::InFlight), None),
        (create_stale_for(MINUTE), stale(Turn::InFlight), Some(CauseCode::LaunchSettingsChanged)),
        (create_stale_for(MINUTE), Event::StaleChecked { is_stale: false, turn: Turn::Idle }, None),
        (create_refreshing(), stale(Turn::Idle), None),
        (create_operators(), stale(Turn::Idle), None),
        (create_old(), evict(true), Some(CauseCode::Evicted)),
        (create_old(), evict(false), None),
        (create_old().confirm_prompt(), evict(true), None),
        (create_refreshing(), evict(true), None),
    ];
    for (index, (simulation, event, expected_code)) in cases.into_iter().enumerate() {
        let simulation = simulation.apply_event(event);
        let is_terminating = simulation.list_effects() == ["Terminate"];
        let code =
            is_terminating.then(|| simulation.complete_termination().state.record.detail.code.unwrap());
        assert_eq!(code, expected_code, "case {index}");
    }
    let waiting = create_old().apply_event(idle(IDLE_TIMEOUT - SECOND));
    assert!(matches!(waiting.effects[..], [Effect::SetTimer(Timer::Idle, SECOND)]));
}

#[test]
fn level_change_restarts_only_an_active_session_whose_profile_changes() {
    for (simulation, profile, expected) in [
        (Simulation::create_running(), "agent", &[][..]),
        (Simulation::create_stopped(), "other", &[]),
        (Simulation::create_running(), "other", &["InterruptStart", "Terminate"]),
        (Simulation::create_with_refresh(), "other", &["FinishRefresh", "InterruptStart", "Terminate"]),
    ] {
        assert_eq!(
            simulation.apply_event(Event::LevelChanged(create_settings(profile))).list_effects(),
            expected
        );
    }
}

#[test]
fn recovery_continues_from_the_stored_state() {
    use SupervisorStatus::{Absent, Incompatible, Running as Alive};
    let create_probe = || Simulation::create_starting().exit_with(Some(Status(3))).complete_launch();
    let cases = [
        (Simulation::create_running(), false, Alive, Running, &["MonitorExit", "SetTimer", "SetTimer"][..]),
        (Simulation::create_starting(), false, Alive, Starting, &["WaitUntilReady"]),
        (create_probe(), false, Alive, Starting, &["Terminate"]),
        (Simulation::create_running(), false, Absent(create_outcome(None)), Stopped, &[]),
        (Simulation::create_starting(), false, Absent(create_outcome(Some(Status(3)))), Failed, &["Log"]),
        (
            Simulation::create_with_refresh(),
            false,
            Absent(create_outcome(None)),
            Stopped,
            &["ScheduleRefresh"],
        ),
        (Simulation::create_with_refresh(), true, Absent(create_outcome(None)), Stopped, &["FinishRefresh"]),
        (
            Simulation::create_running(),
            false,
            Incompatible(create_settings("agent")),
            Running,
            &["Terminate"],
        ),
    ];
    for (index, (simulation, is_state_missing, supervisor, status, effects)) in cases.into_iter().enumerate()
    {
        let recovered = simulation.apply_event(Event::Recovered { is_state_missing, supervisor });
        assert_eq!(
            (recovered.state.record.status, &*recovered.list_effects()),
            (status, effects),
            "case {index}"
        );
    }
}

#[test]
fn incompatible_supervisor_is_restarted_once_on_its_conversation() {
    let replace_supervisor = |simulation: Simulation| {
        let supervisor = SupervisorStatus::Incompatible(create_settings("agent"));
        simulation
            .apply_event(Event::Recovered { is_state_missing: false, supervisor })
            .complete_termination()
    };
    let record = replace_supervisor(Simulation::create_running()).complete_launch().state.record;
    assert_eq!(
        (record.status, &*record.conversation.resume_id, record.conversation.is_saved),
        (Starting, "old", true)
    );

    let refreshing = replace_supervisor(Simulation::create_with_refresh());
    assert!(refreshing.effects.is_empty() && refreshing.state.is_active());
}
