//! The gate's first half: every check again on a clean checkout, then with mixed versions of the
//! tests and the code. A check that fails there the first time has failed.

use donewhen_shared::Result;
use donewhen_shared::check::{Mix, examine};
use donewhen_shared::record::{Event, Source, TestChanges, Verdict};

use super::checker::{Checker, Purpose};
use super::{baseline, path_leak};
use crate::run::{Recorder, RunAgents, RunContext};

pub fn check(
    context: &RunContext,
    recorder: &Recorder,
    agents: Option<&RunAgents>,
    round: u32,
) -> Result<()> {
    let (repo, tree) = (&context.repo, recorder.state().rounds[round as usize].tree.clone());
    let (baseline, definitions) =
        (baseline::load(context)?, Vec::from_iter(&context.brief().definitions));
    let checker = Checker { agents, ..Checker::new(context, recorder, round, Purpose::Gate) };
    let pass = checker.run_clean(&tree, &definitions, &baseline.expected(repo, &tree)?)?;
    let mut verdicts = checker.verdicts(&definitions, &pass);
    path_leak::fail_dependents(context, recorder, round, &tree, &mut verdicts)?;
    let found = examine(
        repo,
        context.brief(),
        &context.protection,
        &baseline,
        &tree,
        &pass,
        &mut |mix, tree, definitions, expected| {
            let purpose = match mix {
                Mix::OldTests => Purpose::OldTests,
                Mix::OldCode => Purpose::Control,
            };
            let checker = Checker::new(context, recorder, round, purpose);
            // The verdicts are not needed, but the record keeps what the checks printed.
            checker
                .run_clean(tree, definitions, expected)
                .inspect(|pass| drop(checker.verdicts(definitions, pass)))
        },
    )?;
    for (id, gap) in found.failures {
        let fingerprint = "control".to_owned();
        verdicts.insert(
            id,
            Verdict { source: Source::Control, gap, fingerprint, ..Verdict::default() },
        );
    }
    let tests = TestChanges { files: found.test_files, ..TestChanges::default() };
    recorder.record(Event::GateChecked { round, tree, verdicts, tests, concerns: found.concerns })
}
