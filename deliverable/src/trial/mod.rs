//! The dry run: every check, twice, on the code as it is, with no model.

mod diagnosis;
mod lint;

use std::collections::BTreeMap;

use donewhen_shared::brief::{Bundle, Definition, Kind, Problem};
use donewhen_shared::check::{CheckHost, CheckResult, Observation, Stage, run_checks};
use donewhen_shared::checkout::{Checkout, ScriptResult};
use donewhen_shared::ids::DefinitionId;
use donewhen_shared::{Result, text};
use serde::Serialize;

pub use diagnosis::TOOLS;
use diagnosis::{Diagnosis, diagnose};
pub use lint::lint;

use crate::bench::Bench;
use crate::ui::{Spinner, Ui};

const LONGEST_OUTPUT: usize = 1500;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    Red,
    Green,
    Broken,
    Flaky,
    /// A capture that works. Only a judge could say more.
    Unjudged,
    /// `steps`, which need an agent; or any check, after a broken `Setup`.
    NotRun,
}

#[derive(Debug, Clone)]
pub struct Finding {
    pub verdict: Verdict,
    pub output: String,
    problem: Option<Problem>,
}

#[derive(Debug, Clone, Default)]
pub struct Trial {
    pub findings: BTreeMap<DefinitionId, Finding>,
    pub problems: Vec<Problem>,
    /// What was tried, so that a later trial can skip what has not changed.
    tried: Bundle,
}

struct Host<'a> {
    trial: &'a Trial,
    spinner: &'a Spinner,
}

impl CheckHost for Host<'_> {
    fn show(&mut self, stage: Stage) {
        match stage {
            Stage::Setup => self.spinner.detail("Setup"),
            Stage::Serve => self.spinner.detail("Serve"),
            Stage::Check(it) => self.spinner.detail(&format!("{}: {}", it.id, it.title)),
        }
    }

    fn runs_again(&self, definition: &Definition, first: &Observation) -> bool {
        self.trial.sort(definition, first).verdict != Verdict::Broken
    }
}

impl Verdict {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Red => "red, as it should be",
            Self::Green => "green already, so it guards what works",
            Self::Broken => "broken",
            Self::Flaky => "flaky",
            Self::Unjudged => "its capture works; a judge will score it",
            Self::NotRun => "not tried",
        }
    }
}

impl Finding {
    fn new(verdict: Verdict, output: &str) -> Self {
        Self { verdict, output: text::clip(output.trim(), LONGEST_OUTPUT), problem: None }
    }

    /// The last thing that it printed.
    pub fn gist(&self) -> Option<String> {
        let said = |line: &&str| !line.trim().is_empty() && !line.starts_with("[exit code");
        let line = self.output.lines().rfind(said)?;
        Some(text::one_line(diagnosis::without_place(line), 200))
    }
}

impl Trial {
    /// A trial that did not get as far as running anything.
    pub fn of_problems(problems: Vec<Problem>) -> Self {
        Self { problems, ..Self::default() }
    }

    pub fn is_sound(&self) -> bool {
        !self.problems.iter().any(Problem::is_error)
    }

    /// Tries a brief that has passed the lint.
    pub fn run(bench: &Bench, bundle: &Bundle, earlier: &Self, ui: &Ui) -> Result<Self> {
        let mut trial =
            Self { tried: bundle.clone(), ..Self::of_problems(bundle.warnings.clone()) };
        let definitions = &bundle.brief.definitions;
        let mut due = Vec::new();
        for definition in definitions {
            match earlier.still_holds(bundle, definition) {
                Some(finding) => {
                    drop(trial.findings.insert(definition.id.clone(), finding.clone()))
                }
                None => due.push(definition),
            }
        }
        if !due.is_empty() {
            trial.try_in_checkout(bench, &due, &ui.spin("Trying the checks"))?;
        }
        let of_checks = definitions.iter().filter_map(|it| trial.findings[&it.id].problem.clone());
        trial.problems.extend(of_checks.collect::<Vec<_>>());
        if trial.is_sound() && trial.findings.values().all(|it| it.verdict != Verdict::Red) {
            let fix = "add a check that fails now, and passes once the work is done";
            trial.problems.push(if definitions.iter().all(|it| it.check.kind() == Kind::Hard) {
                Problem::error(0, "no check is red, so a run would have nothing to do", fix)
            } else {
                Problem::warning(0, "no check is red, so only judges can tell when it is done", fix)
            });
        }
        Ok(trial)
    }

    fn still_holds(&self, bundle: &Bundle, definition: &Definition) -> Option<&Finding> {
        let (old, new) = (&self.tried.brief, &bundle.brief);
        let same_ground = (&old.setup, &old.serve, &old.folder)
            == (&new.setup, &new.serve, &new.folder)
            && (&self.tried.assets, &self.tried.inputs) == (&bundle.assets, &bundle.inputs)
            && self.problems.iter().all(|it| it.definition.is_some());
        let twin = |it: &&Definition| {
            (&it.check, it.timeout, it.tooling)
                == (&definition.check, definition.timeout, definition.tooling)
        };
        let finding = self.findings.get(&old.definitions.iter().find(twin)?.id)?;
        (same_ground && finding.problem.is_none()).then_some(finding)
    }

    fn try_in_checkout(
        &mut self,
        bench: &Bench,
        due: &[&Definition],
        spinner: &Spinner,
    ) -> Result<()> {
        let mut checkout = bench.checkout("trial", self.tried.clone())?;
        let mut pass = run_checks(&mut checkout, due, &mut Host { trial: self, spinner })?;
        if let Some(setup) = &pass.failed_setup {
            let verdict = self.judge_setup(&checkout, setup);
            let finding = Finding::new(verdict, "Setup fails until the project exists");
            self.findings.extend(due.iter().map(|it| (it.id.clone(), finding.clone())));
            return Ok(());
        }
        self.problems.extend(pass.failed_serve.and_then(|why| self.judge_serve(&checkout, &why)));
        for definition in due {
            let finding = self.finding(definition, pass.results.remove(&definition.id));
            self.findings.insert(definition.id.clone(), finding);
        }
        Ok(())
    }

    /// A run goes on past a failing `Setup` only while the project is empty.
    fn judge_setup(&mut self, checkout: &Checkout, ran: &ScriptResult) -> Verdict {
        let brief = &self.tried.brief;
        let script = brief.setup.as_deref().unwrap_or_default();
        let fix = match diagnose(brief, None, script, Some(ran.ending), &ran.output) {
            Diagnosis::Broken { fix, .. } => fix,
            _ if checkout.checkouts().project_is_empty() => return Verdict::Red,
            _ => "make it work in a clean checkout of the last commit".into(),
        };
        let message = format!("Setup fails: {}", text::clip(&ran.report(), LONGEST_OUTPUT));
        self.problems.push(Problem::error(0, message, fix));
        Verdict::NotRun
    }

    fn judge_serve(&self, checkout: &Checkout, why: &str) -> Option<Problem> {
        let brief = &self.tried.brief;
        match diagnose(brief, None, brief.serve.as_deref().unwrap_or_default(), None, why) {
            Diagnosis::Broken { fix, .. } => Some(Problem::error(0, why, fix)),
            _ if checkout.checkouts().project_is_empty() => None,
            _ => Some(Problem::warning(
                0,
                why,
                "unless the job is to build that server, mend `Serve`",
            )),
        }
    }

    fn finding(&self, definition: &Definition, result: Option<CheckResult>) -> Finding {
        let (order, failed) = match result {
            None => return Finding::new(Verdict::NotRun, ""),
            Some(result) if !result.is_flaky() => return self.sort(definition, &result.last),
            Some(CheckResult { first: Some(first), .. }) if !first.passed => {
                ("failed, then passed", first)
            }
            Some(CheckResult { last, .. }) => ("passed, then failed", last),
        };
        let message = format!("the check is flaky: it {order} on the same code");
        let fix = "make it independent of time, chance and what an earlier run left behind";
        let problem = Problem::error(definition.line, message, fix).in_definition(&definition.id);
        Finding { problem: Some(problem), ..Finding::new(Verdict::Flaky, &failed.report()) }
    }

    fn sort(&self, definition: &Definition, seen: &Observation) -> Finding {
        let plain = match (seen.passed, definition.check.kind()) {
            (false, _) => Verdict::Red,
            (true, Kind::Hard) => Verdict::Green,
            (true, Kind::Soft) => Verdict::Unjudged,
        };
        let (brief, line) = (&self.tried.brief, definition.line);
        let Some(script) = definition.check.script() else {
            return Finding::new(plain, &seen.report());
        };
        let (verdict, problem) = match diagnose(
            brief,
            Some(definition),
            script,
            seen.ending,
            &Observation { failed_serve: None, ..seen.clone() }.report(),
        ) {
            Diagnosis::Sound => (plain, None),
            Diagnosis::Doubtful { why, fix } => (plain, Some(Problem::warning(line, why, fix))),
            Diagnosis::Broken { why, fix } => (
                Verdict::Broken,
                Some(Problem::error(line, format!("the check is broken: {why}"), fix)),
            ),
        };
        let problem = problem.map(|it| it.in_definition(&definition.id));
        Finding { problem, ..Finding::new(verdict, &seen.report()) }
    }

    /// For the drafter and the reviewer, as Markdown.
    pub fn evidence(&self) -> String {
        let mut evidence = "# The dry run, on the code as it is\n\n".to_owned();
        for problem in &self.problems {
            let severity = if problem.is_error() { "Error" } else { "Warning" };
            let place =
                problem.definition.as_ref().map(|id| format!(" in {id}")).unwrap_or_default();
            let line =
                if problem.line > 0 { format!(" (line {})", problem.line) } else { String::new() };
            evidence +=
                &format!("{severity}{place}{line}: {}\nFix: {}\n\n", problem.message, problem.fix);
        }
        for id in self.tried.brief.definitions.iter().map(|it| &it.id) {
            let Finding { verdict, output, .. } = &self.findings[id];
            let printed =
                if output.is_empty() { String::new() } else { text::fenced("text", output) };
            evidence += &format!("{id} is {verdict}.\n{printed}\n");
        }
        evidence
    }
}
