//! `$LOOP_CHECK`: a script with which an agent asks the loop to run the visible checks on its work.
//! The script only leaves a request in a folder and waits for the answer. So the checks run just as
//! they do after a round, whatever sandbox the agent is in.

use std::path::Path;
use std::time::Duration;

use donewhen_shared::agent::AgentTask;
use donewhen_shared::brief::{Asset, Definition};
use donewhen_shared::cancel::Cancel;
use donewhen_shared::checkout::Audience;
use donewhen_shared::ids::TreeId;
use donewhen_shared::record::{Status, Verdict};
use donewhen_shared::{Error, OrLog, Result, files, text};
use tempfile::TempDir;

use super::baseline;
use super::checker::{Checker, Purpose};
use super::work_checkout::WorkCheckout;
use crate::run::{Recorder, RunContext};

const SCRIPT: &str = include_str!("loop_check.sh");
const POLL: Duration = Duration::from_millis(100);

type TreeSoFar<'a> = &'a (dyn Fn() -> Result<TreeId> + Sync);

pub struct LoopCheck<'a> {
    context: &'a RunContext,
    recorder: &'a Recorder,
    folder: TempDir,
}

impl<'a> LoopCheck<'a> {
    /// Gives the task's agent the script.
    pub fn offer(
        context: &'a RunContext,
        recorder: &'a Recorder,
        task: &mut AgentTask,
    ) -> Result<Self> {
        let folder = files::temporary_folder()?;
        let script = folder.path().join("loop-check");
        Asset { bytes: SCRIPT.into(), executable: true }.write(&script)?;
        task.env = task.env.clone().with("LOOP_CHECK", script);
        task.writable.push(folder.path().to_owned());
        Ok(Self { context, recorder, folder })
    }

    /// Answers requests until `call` returns, and ends a check that is still running then.
    pub fn answer_during<T>(
        &self,
        checkout: &mut WorkCheckout,
        tree: TreeSoFar,
        call: impl FnOnce() -> T,
    ) -> T {
        let over = self.context.checkouts.cancel.child();
        std::thread::scope(|scope| {
            let thread = scope.spawn(|| {
                while !over.is_set() {
                    for request in files::children(self.folder.path()) {
                        self.answer(&request, checkout, tree, &over).or_log("answer $LOOP_CHECK");
                    }
                    std::thread::park_timeout(POLL);
                }
            });
            let result = call();
            over.set();
            thread.thread().unpark();
            result
        })
    }

    fn answer(
        &self,
        request: &Path,
        checkout: &mut WorkCheckout,
        tree: TreeSoFar,
        over: &Cancel,
    ) -> Result<()> {
        let Ok(ids) = files::read(&request.join("ids"), 64 << 10) else { return Ok(()) };
        files::remove(&request.join("ids"))?;
        let chosen = self.choose(&String::from_utf8_lossy(&ids));
        let checked = chosen.and_then(|it| self.check(&it, request, checkout, tree, over));
        let (output, code) =
            checked.unwrap_or_else(|error| (error.render() + "\n", error.exit_code()));
        files::replace(&request.join("output"), output)?;
        files::replace(&request.join("code"), code.to_string())
    }

    fn choose(&self, ids: &str) -> Result<Vec<&'a Definition>> {
        let all = &self.context.brief().definitions;
        let find = |id: &str| {
            all.iter().find(|it| it.id.eq_ignore_ascii_case(id)).ok_or_else(|| {
                Error::usage(format!("there is no definition `{}`", text::one_line(id, 40)))
                    .hint("name definitions, as in `\"$LOOP_CHECK\" D1 D2`, or none for all")
            })
        };
        let named = ids.split([' ', ',', '\n']).filter(|id| !id.is_empty()).map(find);
        let named = named.collect::<Result<Vec<_>>>()?;
        Ok(all
            .iter()
            .filter(|it| named.is_empty() || named.iter().any(|named| named.id == it.id))
            .collect())
    }

    /// What to print, and the exit code.
    fn check(
        &self,
        chosen: &[&Definition],
        request: &Path,
        checkout: &mut WorkCheckout,
        tree: TreeSoFar,
        over: &Cancel,
    ) -> Result<(String, u8)> {
        let Self { context, recorder, .. } = *self;
        let enforced = context.protection.enforce(&context.repo, &context.start, &tree()?)?;
        let baseline = baseline::load(context)?;
        let expected = baseline.expected(&context.repo, &enforced.tree)?;
        let checkout = checkout.at(context, &enforced.tree)?;
        checkout.check_cancel = over.clone();
        let visible: Vec<_> = chosen.iter().copied().filter(|it| !it.hidden).collect();
        let checker = Checker {
            folder: Some(request),
            ..Checker::new(context, recorder, 0, Purpose::LoopCheck)
        };
        let pass = checker.run(checkout, &visible, Some(&expected));
        // The output may lead the agent to this checkout.
        checkout.lay_assets(Audience::Builders)?;
        let verdicts = checker.verdicts(&visible, &pass?);
        let mut output: String =
            chosen.iter().map(|it| describe(it, verdicts.get(&it.id))).collect();
        if !enforced.put_back.is_empty() {
            output += &format!(
                "Protected, so checked without your changes: {}\n",
                text::list(&enforced.put_back, 20)
            );
        }
        let has_failed = verdicts.values().any(|it| it.status == Status::Fail);
        Ok((output, if has_failed { 3 } else { 0 }))
    }
}

fn describe(Definition { id, .. }: &Definition, verdict: Option<&Verdict>) -> String {
    let Some(verdict) = verdict else { return format!("{id} is hidden, and was not run.\n") };
    let result = match verdict.status {
        Status::Pass => return format!("{id} passes.\n"),
        Status::Unverified => {
            return format!("{id} needs an agent to follow its steps, and was not run.\n");
        }
        Status::Pending => "was captured, and a judge will score it",
        Status::Fail => "fails",
    };
    let file = |what, path: &Option<String>| path.as_ref().map(|path| format!("{what}: {path}"));
    let lines = [
        Some(format!("{id} {result}.\n{}", verdict.gap).trim_end().to_owned()),
        file("All that it printed", &verdict.output),
        file("The capture", &verdict.capture),
        file("Differences, in red", &verdict.diff_image),
    ];
    lines.into_iter().flatten().map(|line| line + "\n").collect::<String>() + "\n"
}
