//! The rules for halting, resuming and landing, each from a table.

use donewhen_shared::ids::TreeId;
use donewhen_shared::record::*;
use donewhen_shared::settings::{LandMode, Name, Settings};
use serde_json::json;

use crate::policy::halting::{self, Admission, Phase};
use crate::policy::landing::{self, LandCommand};
use crate::policy::resuming::{self, Purpose, Resumption};

const LIMITS: Limits = Limits {
    rounds: Some(8),
    time_ms: Some(1000),
    budget_usd: Some(1.0),
    gate: GateKind::Agent,
    polish: true,
    retry: Retry::Auto,
    attempts: 1,
    jobs: 1,
};

fn state(events: &[Event]) -> State {
    let start = Start { base: TreeId::new("base"), limits: LIMITS, ..Start::default() };
    let events = [&[Event::Started(start.into())], events].concat().into_iter();
    let entries = events.map(|event| LogEntry { at: Default::default(), elapsed_ms: 0, event });
    State::fold(&entries.collect::<Vec<_>>())
}

fn called(cost_usd: f64) -> Event {
    let call = json!({
        "event": "called", "role": "builder", "round": 1, "definitions": [], "agent": "command",
        "effort": "low", "reason": "", "took_ms": 0, "usage": {"cost_usd": cost_usd},
        "prompt": "", "reply": "",
    });
    serde_json::from_value(call).unwrap()
}

fn stop(at_once: bool) -> Event {
    Event::Halted(Halt { outcome: Outcome::Stopped, at_once })
}

fn concluded(outcome: Outcome, worth_landing: bool) -> Event {
    Event::Concluded(Conclusion {
        outcome,
        round: 0,
        worth_landing,
        polish: Polish::Skipped,
        withheld: None,
    })
}

fn not_landed(refused: bool) -> Event {
    Event::NotLanded { reason: String::new(), refused, conflict: None, needless: false }
}

#[test]
fn a_limit_halts_a_run_once_and_only_time_ends_its_agents() {
    for (events, elapsed_ms, wanted) in [
        (vec![called(0.9)], 999, None),
        (vec![], 1000, Some((Outcome::TimeLimit, true))),
        (vec![called(0.5), called(0.5)], 0, Some((Outcome::CostLimit, false))),
        (vec![stop(false)], 1000, Some((Outcome::TimeLimit, true))),
        (vec![stop(true)], 1000, None),
        (vec![concluded(Outcome::Done, true)], 1000, None),
    ] {
        let state = state(&events);
        let effect =
            |halt: Halt| (halt.outcome, halting::effects(&state, halt).unwrap().end_agents);
        assert_eq!(halting::limit_reached(&state, elapsed_ms).map(effect), wanted, "{events:?}");
    }
}

#[test]
fn near_the_budget_calls_go_one_at_a_time() {
    let start = |left| Admission::Start { dollars_left: Some(left) };
    for (events, under_way, wanted) in [
        (vec![], 0, start(1.0)),
        (vec![], 1, Admission::Wait),
        (vec![called(0.25)], 2, start(0.75)),
        (vec![called(0.25)], 3, Admission::Wait),
        (vec![stop(false)], 0, start(1.0)),
        (vec![stop(true)], 0, Admission::Halted),
    ] {
        assert_eq!(
            halting::admit(&state(&events), Phase::Work, under_way),
            wanted,
            "{events:?} {under_way}"
        );
    }
}

#[test]
fn only_the_budget_keeps_the_gate_from_a_call() {
    for (events, wanted) in [
        (vec![stop(true)], false),
        (vec![called(0.9), stop(true)], false),
        (vec![called(1.0)], true),
    ] {
        assert_eq!(halting::bars_calls(&state(&events), Phase::Gate), wanted, "{events:?}");
    }
}

#[test]
fn resume_extends_only_a_run_that_stopped_short_and_is_given_more() {
    let go = |limits, extended| Resumption::Continue { limits, extended };
    let ended = |outcome| vec![called(1.0), concluded(outcome, false), not_landed(false)];
    for (events, flags, wanted) in [
        (vec![], &[][..], go(LIMITS, false)),
        (vec![], &[("time", "1s")], go(Limits { time_ms: Some(1500), ..LIMITS }, false)),
        (vec![concluded(Outcome::Done, true), not_landed(true)], &[], go(LIMITS, false)),
        (ended(Outcome::Done), &[("budget", "2")], Resumption::ShowResult),
        (ended(Outcome::CostLimit), &[], Resumption::ShowResult),
        (ended(Outcome::CostLimit), &[("rounds", "2")], Resumption::UsedUp(Name::Budget)),
        (
            ended(Outcome::CostLimit),
            &[("budget", "2")],
            go(Limits { budget_usd: Some(3.0), ..LIMITS }, true),
        ),
    ] {
        let settings = Settings::from_pairs(flags).unwrap();
        assert_eq!(
            resuming::resume(&state(&events), 500, &settings, Purpose::GoOn),
            wanted,
            "{events:?} {flags:?}"
        );
    }
}

#[test]
fn what_lands_follows_the_setting() {
    for (outcome, worth_landing, wanted) in [
        (Outcome::Done, true, [true, true, false]),
        (Outcome::Stuck, true, [true, false, false]),
        (Outcome::Stuck, false, [false, false, false]),
    ] {
        let state = state(&[concluded(outcome, worth_landing)]);
        let lands = |mode| landing::reason_to_skip(&state, Some(mode)).is_none();
        assert_eq!(
            [LandMode::Best, LandMode::Done, LandMode::Never].map(lands),
            wanted,
            "{outcome}"
        );
    }
}

#[test]
fn the_exit_code_and_the_land_command_follow_the_ending() {
    let landed = || Event::Landed { commit: Default::default(), previous: None };
    for (events, wanted) in [
        (vec![], (1, LandCommand::RefuseUnfinished)),
        (vec![concluded(Outcome::Done, true), landed()], (0, LandCommand::ShowResult)),
        (vec![concluded(Outcome::Done, true), not_landed(false)], (0, LandCommand::Land)),
        (vec![concluded(Outcome::Done, true), not_landed(true)], (4, LandCommand::Land)),
        (vec![concluded(Outcome::Stuck, true), landed()], (3, LandCommand::ShowResult)),
        (vec![concluded(Outcome::Stuck, false), not_landed(false)], (3, LandCommand::ShowResult)),
    ] {
        let state = state(&events);
        assert_eq!(
            (landing::exit_code(&state), landing::on_land_command(&state)),
            wanted,
            "{events:?}"
        );
    }
}

#[test]
fn a_round_starts_from_the_tree_of_its_parent() {
    let planned = |round, parent| Event::Planned {
        round,
        parent,
        origin: Origin::Last,
        tasks: vec![Task::default()],
        attempts: 1,
        ends_polish: false,
    };
    let work = Work { tree: TreeId::new("built"), ..Work::default() };
    for (parent, wanted) in [(Some(0), (0, "base")), (Some(1), (1, "built")), (None, (1, "built"))]
    {
        let built = Event::Built { round: 1, task: 0, work: work.clone() };
        let state = state(&[planned(1, None), built, planned(2, parent)]);
        assert_eq!((state.latest().parent, state.latest().tree.as_str()), wanted);
    }
}
