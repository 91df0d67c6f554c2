use doorkeep_supervisor::ExitReason;

use super::fixtures::{SECOND, Simulation};
use crate::{
    actor::machine::{Effect, Event, SessionState},
    model::{
        cause::{Cause, CauseCode, StopReason},
        deferral::Deferral,
        record::SessionStatus,
        refresh::RefreshState::{Cancelled, Failed, Succeeded},
        start_error::StartErrorKind,
    },
};

fn create_restarting(is_fresh: bool, follow_up_prompt: &str) -> Simulation {
    let accepted = Simulation::create_running().accept_refresh(is_fresh, follow_up_prompt);
    assert_eq!(accepted.list_effects(), ["ScheduleRefresh"]);
    accepted.begin_refresh().complete_termination().complete_launch()
}

fn create_respawned(follow_up_prompt: &str, error: Option<CauseCode>) -> Simulation {
    let ready = create_restarting(false, follow_up_prompt).become_ready();
    assert_eq!(ready.list_effects().last(), Some(&"RunRespawner"));
    ready.apply_event(Event::RespawnerFinished { error: error.map(|code| Cause::new(code, "error")) })
}

#[test]
fn only_a_fresh_refresh_replaces_the_conversation() {
    for (is_fresh, expected_id) in [(false, "old"), (true, "new")] {
        let record = create_restarting(is_fresh, "").state.record;
        assert_eq!(
            (&*record.conversation.resume_id, record.launched_for.as_deref()),
            (expected_id, Some("r"))
        );
    }
}

#[test]
fn each_step_ends_the_refresh_with_its_outcome() {
    use CauseCode::{
        FollowUpFailed, InvalidProfile, LaunchFailed, OperatorStop, ProgramExited, RespawnerFailed,
    };
    let defer = |deferral| Event::FollowUpDeferred { deferral, timeout: SECOND };
    let finish = || Event::FollowUpFinished { error: None };
    let stop = || Event::StopRequested(StopReason::Operator);
    let unstartable =
        Event::RefreshDue { is_stale: false, restart_error: Some(Cause::new(InvalidProfile, "error")) };
    let aborted = Event::StartAborted(StartErrorKind::from_system_error("disk full").into());
    let cases = [
        (create_respawned("", None), Succeeded, None),
        (
            create_respawned("prompt", None).apply_event(defer(Deferral::Busy)).apply_event(finish()),
            Succeeded,
            None,
        ),
        (
            create_respawned("prompt", Some(RespawnerFailed)).apply_event(finish()),
            Failed,
            Some(RespawnerFailed),
        ),
        (create_respawned("prompt", None).apply_event(defer(Deferral::Exited)), Failed, Some(FollowUpFailed)),
        (
            create_respawned("prompt", None).advance_clock(2 * SECOND).apply_event(defer(Deferral::Busy)),
            Failed,
            Some(FollowUpFailed),
        ),
        (Simulation::create_with_refresh().apply_event(unstartable), Failed, Some(InvalidProfile)),
        (
            Simulation::create_with_refresh().begin_refresh().complete_termination().apply_event(aborted),
            Failed,
            Some(LaunchFailed),
        ),
        (create_restarting(false, "").exit_with(Some(ExitReason::Status(7))), Failed, Some(ProgramExited)),
        (Simulation::create_with_refresh().apply_event(stop()), Cancelled, Some(OperatorStop)),
        (create_restarting(false, "").apply_event(stop()), Cancelled, Some(OperatorStop)),
    ];
    for (index, (simulation, expected_state, expected_code)) in cases.into_iter().enumerate() {
        let outcomes = Vec::from_iter(simulation.effects.iter().filter_map(|effect| match effect {
            Effect::FinishRefresh(outcome) => Some((outcome.state, outcome.cause.code)),
            _ => None,
        }));
        assert_eq!(outcomes, [(expected_state, expected_code)], "case {index}");
        assert!(
            simulation.state.get_refresh_job().is_none()
                && !simulation.list_effects().contains(&"PrepareLaunch")
        );
    }
}

#[test]
fn session_stays_active_between_the_two_runs() {
    let state = Simulation::create_with_refresh().begin_refresh().complete_termination().state;
    assert!(state.record.status == SessionStatus::Stopped && state.is_active());
}

#[test]
fn refresh_that_was_accepted_during_a_start_waits_until_it_is_due() {
    let ready = Simulation::create_starting().accept_refresh(false, "").become_ready();
    assert_eq!(ready.list_effects().last(), Some(&"CompleteStart"));
    assert_eq!(ready.begin_refresh().list_effects(), ["Terminate"]);
}

#[test]
fn resumed_refresh_repeats_the_restart_only_if_its_run_is_stale() {
    for (is_stale, expected) in [(false, "RunRespawner"), (true, "Terminate")] {
        let mut simulation = create_restarting(false, "").become_ready();
        let job = simulation.state.get_refresh_job().map(|job| (**job).clone());
        simulation.state = SessionState::new(simulation.state.record, job, SECOND);
        let resumed = simulation.apply_event(Event::RefreshDue { is_stale, restart_error: None });
        assert_eq!(resumed.list_effects(), [expected]);
    }
}
