//! Whole runs played against the policy, with a made-up world in place of the steps.

use std::collections::BTreeMap;

use donewhen_shared::brief::Kind;
use donewhen_shared::ids::{CommitId, DefinitionId, TreeId};
use donewhen_shared::record::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::policy::{NewRound, Step, amending, next};

/// Far more than any run of these sizes needs.
const MOST_STEPS: usize = 2000;

trait World {
    fn work(&mut self, state: &State, definitions: &[DefinitionId]) -> Work;
    fn verdict(&mut self, round: u32, id: &str, at_gate: bool) -> Verdict;
    fn ruling(&mut self, round: u32, id: &str) -> Option<Status>;

    fn judgement(&mut self) -> Judgement {
        unreachable!("this world has no captures")
    }

    /// Whether the budget leaves the gate no call.
    fn has_no_call(&mut self, _state: &State) -> bool {
        false
    }

    fn harm(&mut self, _state: &State, _round: u32) -> Option<String> {
        None
    }

    /// What happens instead of the step that was due.
    fn mishap(&mut self, _state: &State, _step: &Step) -> Option<Event> {
        None
    }
}

fn start(definitions: usize, limits: Limits, goal: Option<String>) -> Start {
    let definition = |number| DefinitionInfo {
        id: DefinitionId::new(format!("D{number}")),
        title: String::new(),
        kind: Kind::Hard,
        patience: 3,
        sealed: number == 4,
    };
    let definitions = (1..=definitions).map(definition).collect();
    Start { base: TreeId::new("base"), definitions, limits, goal, ..Start::default() }
}

fn play(start: Start, world: &mut impl World) -> (State, Vec<LogEntry>) {
    let (mut state, mut log) = (State::fold([]), Vec::new());
    let mut events = vec![Event::Started(Box::new(start))];
    for _ in 0..MOST_STEPS {
        for event in events {
            let entry = LogEntry { at: Default::default(), elapsed_ms: 0, event };
            state.apply(&entry);
            log.push(entry);
        }
        events = match next(&state) {
            Step::End => return (state, log),
            step => match world.mishap(&state, &step) {
                Some(event) => vec![event],
                None => take(&state, step, world),
            },
        };
    }
    panic!("the run does not end: {:#?}", &log[log.len() - 6..])
}

fn take(state: &State, step: Step, world: &mut impl World) -> Vec<Event> {
    let latest = state.latest().number;
    let tree = |round: u32| state.rounds[round as usize].tree.clone();
    let mut verdicts = |round, at_gate| {
        state.ids().map(|id| (id.to_owned(), world.verdict(round, id, at_gate))).collect()
    };
    vec![match step {
        Step::Plan(NewRound { parent, origin, open, attempts, ends_polish, .. }) => {
            let task = |ids: &[DefinitionId]| Task { definitions: ids.into(), ..Task::default() };
            let tasks = open.chunks(if attempts > 1 { open.len() } else { 1 }).map(task).collect();
            Event::Planned {
                round: latest + 1,
                parent: Some(parent),
                origin,
                tasks,
                attempts,
                ends_polish,
            }
        }
        Step::Attempt { attempts } => {
            let work = world.work(state, &state.latest().tasks[0].0.definitions);
            let (round, size) = (latest, work.tree.len());
            let attempt = attempts[attempts.len() - 1];
            return vec![
                Event::Picked { round, attempt: None },
                Event::Attempted { round, attempt, work, size },
            ];
        }
        Step::Pick { attempt } => Event::Picked { round: latest, attempt: Some(attempt) },
        Step::Build { tasks } => {
            let work = world.work(state, &state.latest().tasks[tasks[0]].0.definitions);
            Event::Built { round: latest, task: tasks[0], work }
        }
        Step::Check => {
            let round = state.unchecked().number;
            Event::Checked { round, tree: tree(round), verdicts: verdicts(round, false) }
        }
        Step::Judge { round, .. } => {
            let all = state.rounds[round as usize].verdicts().unwrap().iter();
            let judge = |(id, verdict): (&DefinitionId, &Verdict)| {
                let capture = verdict.capture.clone().unwrap();
                Event::Judged { id: id.clone(), capture, judgement: world.judgement() }
            };
            return all.filter(|(_, it)| it.needs_judge()).map(judge).collect();
        }
        Step::GateChecks { round, .. } => {
            let (verdicts, tests) = (verdicts(round, true), TestChanges::default());
            Event::GateChecked { round, tree: tree(round), verdicts, tests, concerns: Vec::new() }
        }
        Step::GateRuling { round, by } => {
            let by = if world.has_no_call(state) { GateKind::Checks } else { by };
            let review = Review { harm: world.harm(state, round), ..Review::default() };
            let rule = |id: &DefinitionId| {
                let status = world.ruling(round, id).filter(|_| by == GateKind::Agent)?;
                Some((id.to_owned(), Ruling { status, ..Ruling::default() }))
            };
            let rulings = state.ids().filter_map(rule).collect();
            Event::GateRuled { round, tree: tree(round), by, rulings, review }
        }
        Step::Explain { round, ids } => {
            return ids
                .into_iter()
                .map(|id| Event::Explained { round, id, gap: String::new() })
                .collect();
        }
        Step::Polish(role) => Event::Polished { role, work: world.work(state, &[]) },
        Step::Conclude(conclusion) => Event::Concluded(conclusion),
        Step::Land => Event::Landed { commit: CommitId::new("landed"), previous: None },
        Step::End => unreachable!(),
    }]
}

fn passing() -> Verdict {
    Verdict { status: Status::Pass, ..Verdict::default() }
}

fn failing(gap: impl ToString) -> Verdict {
    Verdict { gap: gap.to_string(), fingerprint: gap.to_string(), ..Verdict::default() }
}

/// A word for each definition, with a sign for each round from the baseline; the last sign repeats.
/// A letter is a gap, a digit a judge's failing score, and `!` a builder who calls it impossible.
/// A capital letter is a gap with as many passing tests as its place in the alphabet, and `_` a builder cut short.
/// `+` passes; `~` only outside the gate's checkout; `/` is vetoed; on `?` the gate is silent.
struct Story(Vec<Vec<char>>);

impl Story {
    fn sign(&self, round: u32, id: &str) -> char {
        let signs = &self.0[id[1..].parse::<usize>().unwrap() - 1];
        signs[(round as usize).min(signs.len() - 1)]
    }
}

impl World for Story {
    fn work(&mut self, state: &State, definitions: &[DefinitionId]) -> Work {
        let round = state.latest().number;
        let given_up = definitions.iter().filter(|id| self.sign(round, id) == '!');
        Work {
            tree: TreeId::new(format!("{} and more", state.latest().tree)),
            impossible: given_up.map(|id| (id.clone(), "no key".into())).collect(),
            cut_short: definitions.iter().any(|id| self.sign(round, id) == '_'),
            ..Work::default()
        }
    }

    fn verdict(&mut self, round: u32, id: &str, at_gate: bool) -> Verdict {
        match self.sign(round, id) {
            '+' | '/' | '?' => passing(),
            '~' if !at_gate => passing(),
            sign @ 'A'..='Z' => Verdict { passed_tests: Some(sign as u64 - 64), ..failing(sign) },
            sign => Verdict { score: sign.to_digit(10).map(f64::from), ..failing(sign) },
        }
    }

    fn ruling(&mut self, round: u32, id: &str) -> Option<Status> {
        match self.sign(round, id) {
            '/' => Some(Status::Fail),
            '?' => None,
            _ => Some(Status::Pass),
        }
    }
}

/// How a story ends: its outcome, the rounds played, and the round that lands.
fn ending(story: &str, polish: bool, goal: Option<&str>) -> (Conclusion, String) {
    let mut world = Story(story.split(' ').map(|signs| signs.chars().collect()).collect());
    let limits = Limits { rounds: goal.is_none().then_some(8), polish, ..Limits::default() };
    let (state, _) = play(start(world.0.len(), limits, goal.map(Into::into)), &mut world);
    let conclusion = state.conclusion.unwrap();
    let lands = if conclusion.worth_landing && conclusion.withheld.is_none() {
        conclusion.round.to_string()
    } else {
        "none".into()
    };
    let (outcome, played) = (conclusion.outcome.to_string(), state.played().count());
    (conclusion, format!("{outcome} after {played}, lands {lands}"))
}

#[test]
fn the_stop_rules() {
    for (story, wanted) in [
        ("+ +", "nothing-to-do after 0, lands none"),
        ("a+", "done after 1, lands 1"),
        ("a", "stuck after 3, lands none"),
        ("aaab", "stuck after 5, lands none"),
        ("abcde+", "done after 5, lands 5"),
        ("abababababab", "round-limit after 8, lands none"),
        ("abcdefgh+", "done after 8, lands 8"),
        // For a judged definition, only a better score is progress.
        ("a5", "stuck after 3, lands none"),
        ("a545", "stuck after 3, lands none"),
        ("a4556677+", "done after 8, lands 8"),
        ("a!!", "impossible after 2, lands none"),
        ("a!b!+", "done after 4, lands 4"),
        ("a?", "unverified after 2, lands none"),
        ("a/", "stuck after 3, lands none"),
        ("a/+", "done after 2, lands 2"),
        ("a~", "stuck after 3, lands none"),
        // A round in which another first passes does not count, and what is set aside comes back.
        ("a+ a", "stuck after 4, lands 4"),
        ("abcd+ aaaa+", "done after 4, lands 4"),
        ("abcde+ aaaaab+", "done after 6, lands 6"),
        // The best tree is not the last, and never one that breaks a guard.
        ("a+b a", "stuck after 4, lands 1"),
        ("a+ a+ +b", "stuck after 4, lands none"),
        ("a+ aa+ ++b", "stuck after 5, lands 1"),
        // A veto of the best tree reopens the definition.
        ("a/ a", "stuck after 6, lands none"),
        // Vetoed work does not land beside good work, until a gate lifts the veto.
        ("a+ a/", "stuck after 4, lands none"),
        ("a+ a/b", "stuck after 4, lands 4"),
    ] {
        assert_eq!(ending(story, false, None).1, wanted, "{story}");
    }
}

#[test]
fn each_round_starts_from_the_tree_that_retry_chooses() {
    use Retry::*;
    for (retry, story, wanted) in [
        (Repair, "aaa+", "0 1 2"),
        (Fresh, "abc+", "0 0 0"),
        // Fresh attempts keep what helped: a definition, a test, a better score.
        (Fresh, "a++++ abcd+", "0 1 1 1"),
        (Fresh, "ACBD+", "0 1 1 3"),
        (Fresh, "a576+", "0 1 2 2"),
        // Repairs go on while they move something, and a tie is not below.
        (Auto, "abcde+", "0 1 2 3 4"),
        (Auto, "abb+", "0 1 0"),
        (Auto, "ABCC+", "0 1 2 2"),
        (Auto, "a575+", "0 1 2 2"),
        // A round that went back is no repair, so it gets one.
        (Auto, "abbcc+", "0 1 0 3 0"),
        // Two rounds below the best: by tests, by definitions, by a guard.
        (Auto, "AECD+", "0 1 2 1"),
        (Auto, "a+bc+ abcd+", "0 1 2 1"),
        (Auto, "a++++ abcd+ ++xy+", "0 1 2 1"),
        (Auto, "AECF+", "0 1 2 3"),
        (Auto, "a__+", "0 1 2"),
        // The builder of a vetoed tree is told why, which the baseline could not tell.
        (Auto, "a//+", "0 1 1"),
    ] {
        let mut world = Story(story.split(' ').map(|signs| signs.chars().collect()).collect());
        let limits = Limits { rounds: Some(8), retry, ..Limits::default() };
        let (state, _) = play(start(world.0.len(), limits, None), &mut world);
        let parents = Vec::from_iter(state.played().map(|round| round.parent.to_string()));
        assert_eq!(parents.join(" "), wanted, "{retry:?} {story}");
    }
}

#[test]
fn polish_is_gated_then_repaired_twice_then_left_out() {
    for (story, polish, wanted) in [
        ("a+", Polish::Kept, "done after 1, lands 2"),
        ("a+b+", Polish::Repaired, "done after 1, lands 3"),
        ("a+/b+", Polish::Repaired, "done after 1, lands 4"),
        ("a+bbb+", Polish::Reverted, "done after 1, lands 1"),
        ("abcdefgh+b+", Polish::Repaired, "done after 8, lands 10"),
        ("a+ a", Polish::Skipped, "stuck after 4, lands 4"),
    ] {
        let (conclusion, told) = ending(story, true, None);
        assert_eq!((conclusion.polish, told.as_str()), (polish, wanted), "{story}");
    }
}

#[test]
fn a_run_for_a_goal_ends_after_eight_rounds_with_no_new_best() {
    for (story, wanted) in [
        ("a", "stuck after 8, lands none"),
        ("aaaaaaa+ aaaaaaaaaaaaaa+", "done after 14, lands 14"),
        ("aa+ a", "stuck after 10, lands 10"),
    ] {
        assert_eq!(ending(story, false, Some("a goal")).1, wanted, "{story}");
    }
}

/// A world that does whatever its dice say, over and over. Mishaps end when the dice first run out.
struct Dice {
    throws: Vec<u8>,
    thrown: usize,
    /// Whether the user steers, amends and merges.
    has_user: bool,
}

impl Dice {
    fn roll(&mut self, sides: u8) -> u8 {
        self.thrown += 1;
        self.throws[self.thrown % self.throws.len()] % sides
    }

    fn status(&mut self) -> Status {
        [Status::Fail, Status::Unverified].get(self.roll(9) as usize).map_or(Status::Pass, |it| *it)
    }
}

impl World for Dice {
    fn has_no_call(&mut self, state: &State) -> bool {
        state.halt.is_some() && self.roll(2) == 0
    }

    fn harm(&mut self, state: &State, round: u32) -> Option<String> {
        (!state.all_pass(&state.rounds[round as usize]) && self.roll(8) == 0).then(String::new)
    }

    fn work(&mut self, state: &State, definitions: &[DefinitionId]) -> Work {
        let given_up = definitions.iter().filter(|_| self.roll(8) == 0);
        let impossible = given_up.map(|id| (id.clone(), String::new())).collect();
        Work {
            tree: TreeId::new(format!("tree {}", self.roll(5))),
            impossible,
            steers: state.steers.len(),
            ..Work::default()
        }
    }

    fn verdict(&mut self, round: u32, id: &str, at_gate: bool) -> Verdict {
        match self.roll(if at_gate { 16 } else { 7 }) {
            gap @ (0 | 1) => failing(gap),
            2 | 3 if round == 0 => failing(0),
            2 => {
                let capture = Some(format!("{id} {}", self.roll(3)));
                Verdict { status: Status::Pending, capture, ..Verdict::default() }
            }
            _ => passing(),
        }
    }

    fn ruling(&mut self, _: u32, _: &str) -> Option<Status> {
        (self.roll(12) > 0).then(|| self.status())
    }

    fn judgement(&mut self) -> Judgement {
        let (status, score) = (self.status(), Some(self.roll(10).into()));
        Judgement { status, score, answered: status != Status::Unverified, ..Judgement::default() }
    }

    fn mishap(&mut self, state: &State, step: &Step) -> Option<Event> {
        if self.thrown >= self.throws.len() {
            return None;
        }
        let (round, tree) = (state.latest().number, TreeId::new("a tree of no round"));
        let verdicts = state.ids().map(|id| (id.to_owned(), passing())).collect();
        Some(match (self.roll(60), step) {
            (0, _) => Event::Halted(Halt { outcome: Outcome::Stopped, at_once: self.roll(2) == 0 }),
            (1, _) => Event::Resumed { limits: state.limits, extended: false },
            (2, _) => Event::Checked { round, tree, verdicts },
            (3, _) => Event::GateChecked {
                round,
                tree,
                verdicts,
                tests: Default::default(),
                concerns: Vec::new(),
            },
            (4, _) => Event::GateRuled {
                round,
                tree,
                by: GateKind::Checks,
                rulings: BTreeMap::new(),
                review: Review::default(),
            },
            (5..15, Step::Build { tasks }) => {
                Event::Conflicted { round, task: tasks[0], from: tree, work: Work::default() }
            }
            (5..30, Step::Land) if !state.conclusion?.outcome.is_success() => {
                let rounds = state.limits.rounds.map(|most| most + 2);
                Event::Resumed { limits: Limits { rounds, ..state.limits }, extended: true }
            }
            (_, Step::Land) | (0..48, _) => return None,
            _ if !self.has_user => return None,
            (48..54, _) => Event::Steered { text: String::new() },
            (_, step) if !amending::may_amend(state, step) => return None,
            (54..58, _) => {
                let parent = amending::round_to_carry(state);
                let (start, changed) =
                    ((*state.start).clone().into(), state.ids().take(1).cloned().collect());
                Event::Amended { start, changed, parent: parent.number, tree: parent.tree.clone() }
            }
            _ => Event::Merged {
                commit: CommitId::new("theirs"),
                base: state.start.base.clone(),
                tree: TreeId::new("merged"),
                conflicts: Vec::new(),
            },
        })
    }
}

fn any_run() -> impl Strategy<Value = (State, Vec<LogEntry>)> {
    any_run_with(false)
}

fn any_run_with(has_user: bool) -> impl Strategy<Value = (State, Vec<LogEntry>)> {
    let throws = prop::collection::vec(any::<u8>(), 1..300);
    let retry = prop::sample::select(&[Retry::Auto, Retry::Repair, Retry::Fresh]);
    (throws, 1..5_usize, 0..9_u32, any::<[bool; 2]>(), retry, 0..5_usize, 1..4_usize).prop_map(
        move |(throws, definitions, rounds, [polish, by_agent], retry, attempts, jobs)| {
            let gate = if by_agent { GateKind::Agent } else { GateKind::Checks };
            let limits = Limits {
                rounds: (rounds > 0).then_some(rounds),
                gate,
                polish,
                retry,
                attempts,
                jobs,
                ..Limits::default()
            };
            let goal = (rounds == 0).then(String::new);
            play(start(definitions, limits, goal), &mut Dice { throws, thrown: 0, has_user })
        },
    )
}

/// Reads the log itself, not the fold: did a gate pass this definition on this round's tree?
fn proven(log: &[LogEntry], round: &Round, id: &str) -> bool {
    let events = || log.iter().map(|entry| &entry.event);
    let here = |number: &u32, tree: &TreeId| *number == round.number && *tree == round.tree;
    let judged_well = |wanted: &Option<String>| {
        events().any(|event| {
            matches!(event, Event::Judged { capture, judgement, .. }
                if Some(capture) == wanted.as_ref() && judgement.status == Status::Pass)
        })
    };
    let checked = events().any(|event| {
        matches!(event, Event::GateChecked { round, tree, verdicts, .. }
            if here(round, tree) && (verdicts[id].passes() || judged_well(&verdicts[id].capture)))
    });
    let upheld = events().any(|event| {
        matches!(event, Event::GateRuled { round, tree, by, rulings, .. } if here(round, tree)
            && (*by == GateKind::Checks || rulings.get(id).is_some_and(|it| it.status == Status::Pass)))
    });
    checked && upheld
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_global_rejects: 100_000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn done_means_that_the_gate_passed_everything_on_that_very_tree((state, log) in any_run()) {
        let done = state.conclusion.unwrap().outcome == Outcome::Done;
        prop_assert!(!done || state.ids().all(|id| proven(&log, state.result(), id)));
    }

    #[test]
    fn what_lands_was_gated_after_the_last_amendment_and_built_after_the_last_steer((state, log) in any_run_with(true)) {
        let conclusion = state.conclusion.unwrap();
        let since = |is_it: fn(&Event) -> bool| &log[log.iter().rposition(|it| is_it(&it.event)).unwrap_or(0)..];
        if conclusion.worth_landing {
            let revised = since(|it| matches!(it, Event::Amended { .. } | Event::Merged { .. }));
            let is_gated = |it: &LogEntry| matches!(it.event, Event::GateRuled { round, .. } if round == conclusion.round);
            prop_assert!(revised.iter().any(is_gated));
        }
        if conclusion.worth_landing && conclusion.withheld.is_none() {
            let is_built = |it: &LogEntry| matches!(it.event, Event::Built { .. } | Event::Attempted { .. });
            let steered = since(|it| matches!(it, Event::Steered { .. }));
            prop_assert!(steered.iter().any(is_built) || state.steers.is_empty());
        }
        prop_assert!(conclusion.outcome != Outcome::Done || state.ids().all(|id| proven(&log, state.result(), id)));
    }

    #[test]
    fn what_lands_keeps_the_guards_and_beats_the_baseline((state, log) in any_run()) {
        if state.conclusion.unwrap().worth_landing {
            let met: Vec<_> = state.ids().filter(|id| proven(&log, state.result(), id)).collect();
            prop_assert!(met.len() > state.passing(state.baseline()));
            prop_assert!(state.ids().all(|id| !state.is_guard(id) || met.contains(&id)));
        }
    }

    #[test]
    fn what_lands_by_itself_was_read_and_holds_no_veto((state, log) in any_run()) {
        let conclusion = state.conclusion.unwrap();
        prop_assume!(conclusion.worth_landing && conclusion.withheld.is_none());
        let (mut vetoed, mut was_read) = (BTreeMap::new(), false);
        let mut so_far = State::fold([]);
        for entry in &log {
            if let Event::GateRuled { round, tree, by, rulings, review } = &entry.event
                && *round <= conclusion.round
                && state.rounds[*round as usize].tree == *tree
            {
                was_read |= *round == conclusion.round && *by == GateKind::Agent && review.harm.is_none();
                for (id, ruling) in rulings {
                    let is_veto = ruling.status == Status::Fail && so_far.rounds[*round as usize].passes(id);
                    if is_veto || ruling.status == Status::Pass {
                        vetoed.insert((id, *round), is_veto);
                    }
                }
            }
            so_far.apply(entry);
        }
        let last_word: BTreeMap<_, _> = vetoed.into_iter().map(|((id, _), is_veto)| (id, is_veto)).collect();
        prop_assert!(!last_word.into_values().any(|is_veto| is_veto));
        prop_assert!(was_read || state.limits.gate == GateKind::Checks);
    }

    #[test]
    fn every_run_ends_within_its_rounds((state, _) in any_run()) {
        let most = state.limits.rounds.map_or(8 * (state.ids().count() + 8), |it| it as usize);
        prop_assert!(state.landing_result.is_some() && state.played().count() <= most);
        prop_assert!(state.each_round().filter(|it| it.kind == RoundKind::Repair).count() <= 2);
    }

    #[test]
    fn no_round_starts_on_a_broken_guard_unless_it_is_to_repair_it((_, log) in any_run()) {
        let mut state = State::fold([]);
        for entry in &log {
            if let Event::Planned { parent: Some(parent), origin, tasks, .. } = &entry.event {
                let parent = state.round(*parent).unwrap();
                for id in state.ids().filter(|id| state.is_guard(id) && !parent.passes(id)) {
                    prop_assert!(matches!(origin, Origin::Last | Origin::CutShort));
                    prop_assert!(tasks.iter().any(|task| task.definitions.contains(id)));
                }
            }
            state.apply(entry);
        }
    }

    #[test]
    fn a_round_keeps_its_best_attempt_and_starts_none_after_one_that_passes((_, log) in any_run()) {
        let mut state = State::fold([]);
        for entry in &log {
            let round = state.latest();
            let merit = |attempt| {
                let passes = |id| round.checks_of(attempt).is_some_and(|it| it[id].passes());
                (state.ids().all(|id| passes(id) || !state.is_guard(id)), state.ids().filter(|id| passes(id)).count())
            };
            let best = round.attempts.keys().copied().map(merit).max();
            match &entry.event {
                Event::Attempted { attempt, .. } => {
                    prop_assert!(*attempt < state.limits.attempts && best != Some((true, state.ids().count())));
                }
                Event::Planned { .. } | Event::Concluded(_) => prop_assert_eq!(round.picked.map(merit), best),
                _ => {}
            }
            state.apply(entry);
        }
    }

    #[test]
    fn the_stored_log_leads_to_the_same_steps((_, log) in any_run()) {
        let (mut live, mut stored) = (State::fold([]), State::fold([]));
        for entry in &log {
            live.apply(entry);
            stored.apply(&serde_json::from_str(&serde_json::to_string(entry).unwrap()).unwrap());
            prop_assert_eq!(next(&live), next(&stored));
        }
    }
}

#[test]
fn the_dice_reach_every_ending() {
    use proptest::strategy::ValueTree;
    let mut runner = proptest::test_runner::TestRunner::deterministic();
    let mut endings = std::collections::BTreeSet::new();
    for _ in 0..2000 {
        let conclusion = any_run().new_tree(&mut runner).unwrap().current().0.conclusion.unwrap();
        endings.extend([conclusion.outcome.to_string(), conclusion.polish.to_string()]);
    }
    assert_eq!(
        Vec::from_iter(endings).join(" "),
        "done impossible kept nothing-to-do repaired reverted round-limit skipped stopped stuck \
         unchanged unverified"
    );
}
