//! Whole queues played against the rules, with made-up results in place of the runs.

use donewhen_shared::record::{Cost, Outcome};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn entries(after: &[Vec<usize>]) -> Vec<Entry> {
    after.iter().map(|after| Entry { after: after.clone(), ..Entry::default() }).collect()
}

fn opened(after: &[Vec<usize>], limits: QueueLimits) -> QueueState {
    let plan = QueuePlan { entries: entries(after), ..QueuePlan::default() };
    QueueState::fold(plan.into(), [QueueEvent::Opened(limits)])
}

fn ended(entry: usize, outcome: Outcome, has_conflict: bool, usd: f64) -> QueueEvent {
    let is_on_branch = outcome == Outcome::Done && !has_conflict;
    let (code, cost) =
        (if is_on_branch { 0 } else { 3 }, Cost { usd: Some(usd), is_partial: false });
    let result = RunResult { outcome, code, commit: None, is_on_branch, has_conflict, cost };
    QueueEvent::Ended { entry, result: Some(result) }
}

fn start_next(state: &mut QueueState) -> Option<(usize, Option<f64>)> {
    let QueueStep::Start { entry, turn } = next(state, 0) else { return None };
    state.apply(QueueEvent::Started { entry, turn });
    Some((entry, turn.budget_usd))
}

#[test]
fn a_share_that_one_run_leaves_goes_to_another() {
    let limits = QueueLimits { jobs: 2, time_ms: None, budget_usd: Some(10.0) };
    let mut state = opened(&[vec![], vec![]], limits);
    assert_eq!(
        [start_next(&mut state), start_next(&mut state)],
        [Some((0, Some(5.0))), Some((1, Some(5.0)))]
    );
    state.apply(ended(0, Outcome::CostLimit, false, 5.0));
    assert_eq!(next(&state, 0), QueueStep::Wait);
    state.apply(ended(1, Outcome::Done, false, 2.0));
    assert_eq!(start_next(&mut state), Some((0, Some(8.0))));
}

#[test]
fn an_entry_that_was_refused_does_not_share_the_next_ones_run() {
    let mut state = opened(&[vec![], vec![]], QueueLimits::default());
    let stamp = donewhen_shared::ids::Stamp::new("20260101-000000");
    (0..2).for_each(|entry| state.apply(QueueEvent::Named { entry, stamp: stamp.clone() }));
    assert_eq!([&state.slots[0].stamp, &state.slots[1].stamp], [&None, &Some(stamp)]);
}

#[test]
fn only_the_entries_of_a_circle_are_named() {
    assert_eq!(in_circles(&entries(&[vec![1], vec![2, 3], vec![1], vec![], vec![4]])), [1, 2, 4]);
    assert_eq!(in_circles(&entries(&[vec![1, 2], vec![2], vec![]])), [0; 0]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_queue_ends_in_order_and_within_its_limits(
        after in prop::collection::vec(prop::collection::vec(0..8usize, 0..2), 8),
        jobs in 1..4usize,
        budget_usd in prop::option::of(1.0..20.0),
        mut dice in prop::collection::vec(0..8u8, 60),
    ) {
        let limits = QueueLimits { jobs, time_ms: None, budget_usd };
        let mut state = opened(&after, limits);
        for step in 0.. {
            prop_assert!(step < 500);
            let running = |state: &QueueState| Vec::from_iter((0..8).filter(|it| state.slots[*it].phase == Phase::Running));
            let before = state.clone();
            if let Some((entry, _)) = start_next(&mut state) {
                prop_assert!(!before.slots[entry].is_on_branch() && running(&state).len() <= jobs);
                prop_assert!(after[entry].iter().all(|it| state.slots[*it].is_on_branch()));
                continue;
            }
            let Some(&entry) = running(&state).first() else { break };
            let (slot, throw) = (&state.slots[entry], dice.pop().unwrap_or(7));
            let most = slot.turn.budget_usd.unwrap_or(f64::MAX);
            let cost = most.min(slot.cost().known() + 1.0);
            state.apply(match throw {
                0 => QueueEvent::Opened(limits),
                _ if cost == most => ended(entry, Outcome::CostLimit, false, cost),
                1 => ended(entry, Outcome::Stuck, false, cost),
                _ => ended(entry, Outcome::Done, throw == 2, cost),
            });
        }
        prop_assert!(state.cost().known() <= budget_usd.unwrap_or(f64::MAX) + 1e-9);
        for (entry, slot) in state.slots.iter().enumerate() {
            prop_assert!(slot.phase == Phase::Ended || reason_to_wait(&state, entry, 0).is_some());
        }
    }
}
