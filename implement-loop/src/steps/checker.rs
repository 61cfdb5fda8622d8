//! Runs checks on a tree, and turns what they showed into verdicts and files of the record.

use std::collections::BTreeSet;
use std::path::Path;

use donewhen_shared::brief::{Check, Definition};
use donewhen_shared::check::{
    Baseline, CheckHost, CheckPass, CheckResult, Expected, LONGEST_GAP, Observation, Stage, noise,
    run_checks,
};
use donewhen_shared::checkout::{Checkout, ScriptResult};
use donewhen_shared::ids::{DefinitionId, TreeId};
use donewhen_shared::record::{
    CAPTURED_FILES, CAPTURED_OUTPUT, Round, Source, Status, Verdict, Verdicts,
};
use donewhen_shared::{Error, Result, files, pixels, shell, text};

use super::{baseline, capturer};
use crate::policy;
use crate::run::{Recorder, RunAgents, RunContext};
use crate::view::ActivityGuard;

/// Why checks are run. It names them on the screen and in the record.
#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Purpose {
    Check,
    Base,
    Gate,
    OldTests,
    Control,
    Paths,
    Landing,
    GateCheck,
    Noise,
    LoopCheck,
}

impl Purpose {
    /// Whether the tree is the work itself, and so must also pass the checks that gates have added.
    fn is_on_the_work(self) -> bool {
        matches!(self, Self::Check | Self::Gate | Self::Landing | Self::LoopCheck)
    }
}

#[derive(Clone, Copy)]
pub struct Checker<'a> {
    pub context: &'a RunContext,
    pub recorder: &'a Recorder,
    pub round: u32,
    pub purpose: Purpose,
    /// What passed there and fails now is given a second try.
    pub earlier: Option<&'a Round>,
    /// For `steps` checks.
    pub agents: Option<&'a RunAgents<'a>>,
    /// Where output and captures go in place of the record.
    pub folder: Option<&'a Path>,
}

/// A pass under way, with what it shows on the screen.
struct Host<'a>(Checker<'a>, Option<ActivityGuard<'a>>);

impl CheckHost for Host<'_> {
    fn show(&mut self, stage: Stage) {
        let (screen, purpose) = (&self.0.context.screen, self.0.purpose);
        let label = if purpose == Purpose::Check {
            "checking".into()
        } else {
            format!("{purpose}: checking")
        };
        self.1 = match stage {
            Stage::Setup => {
                self.0.context.brief().setup.as_ref().map(|_| screen.begin(&[], "running Setup"))
            }
            Stage::Serve => None,
            Stage::Check(it) => Some(screen.begin(std::slice::from_ref(&it.id), &label)),
        };
    }

    fn runs_again(&self, definition: &Definition, first: &Observation) -> bool {
        policy::checks::runs_again(self.0.earlier, &definition.id, first.passed)
    }

    fn follow_steps(
        &self,
        checkout: &mut Checkout,
        definition: &Definition,
    ) -> Result<Option<Observation>> {
        let Checker { context, recorder, agents, round, .. } = self.0;
        capturer::capture(context, recorder, agents, round, checkout, definition)
    }
}

pub fn setup_gap(result: &ScriptResult) -> String {
    format!("Setup failed:\n{}", text::clip(&result.report(), LONGEST_GAP))
}

fn as_definition(of: &Definition, index: usize, script: &str) -> Definition {
    let id = DefinitionId::new(format!("{}-gate-{index}", of.id));
    Definition { id, check: Check::Shell { script: script.to_owned() }, ..of.clone() }
}

fn gate_check_verdict(check: &Definition, observation: &Observation) -> Verdict {
    let shown = if check.hidden { String::new() } else { check.describe_check() };
    Verdict {
        source: Source::GateCheck,
        gap: format!("{shown}{}", observation.gap()),
        fingerprint: noise::fingerprint(&observation.message()),
        ..Verdict::default()
    }
}

impl<'a> Checker<'a> {
    /// One that calls no agent and runs each check once.
    pub fn new(
        context: &'a RunContext,
        recorder: &'a Recorder,
        round: u32,
        purpose: Purpose,
    ) -> Self {
        Self { context, recorder, round, purpose, earlier: None, agents: None, folder: None }
    }

    /// The verdicts on `tree` in a checkout that nobody has touched.
    pub fn check_clean(&self, tree: &TreeId, definitions: &[&Definition]) -> Result<Verdicts> {
        let baseline = baseline::load(self.context)?;
        let pass =
            self.run_clean(tree, definitions, &baseline.expected(&self.context.repo, tree)?)?;
        Ok(self.verdicts(definitions, &pass))
    }

    pub fn run_clean(
        &self,
        tree: &TreeId,
        definitions: &[&Definition],
        expected: &Expected,
    ) -> Result<CheckPass> {
        let activity =
            self.context.screen.begin(&[], &format!("{}: a clean checkout", self.purpose));
        let mut checkout = self.context.checkouts.fresh(&self.purpose.to_string(), tree)?;
        drop(activity);
        self.run(&mut checkout, definitions, Some(expected))
    }

    /// Runs the definitions' own checks, and those that gates have added to them.
    pub fn run(
        &self,
        checkout: &mut Checkout,
        definitions: &[&Definition],
        expected: Option<&Expected>,
    ) -> Result<CheckPass> {
        let added =
            if self.purpose.is_on_the_work() { self.gate_checks(definitions) } else { Vec::new() };
        let all: Vec<_> =
            definitions.iter().copied().chain(added.iter().map(|(_, check)| check)).collect();
        let pass = run_checks(checkout, &all, expected, &mut Host(*self, None))?;
        let known = self.known_programs();
        let mut missing = pass.results.values().flat_map(|result| &result.last.missing_programs);
        match missing
            .find(|name| known.contains(*name) && self.context.repo.env.which(name).is_none())
        {
            Some(name) => Err(Error::failed(format!(
                "`{name}`, which a check found earlier, is gone from this machine"
            ))
            .hint("put it back, and resume")),
            None => Ok(pass),
        }
    }

    /// Stores what the checks printed and captured in the record.
    pub fn verdicts(&self, definitions: &[&Definition], pass: &CheckPass) -> Verdicts {
        let (added, known) = (self.gate_checks(definitions), self.known_programs());
        let verdict = |definition: &Definition| match (
            &pass.failed_setup,
            pass.results.get(&definition.id),
        ) {
            (Some(setup), _) => Verdict {
                source: Source::Setup,
                gap: setup_gap(setup),
                fingerprint: noise::fingerprint(&setup.report()),
                ..Verdict::default()
            },
            (None, Some(result)) => {
                let own = added.iter().filter(|(id, _)| *id == definition.id && result.last.passed);
                let failed =
                    own.filter_map(|(_, check)| Some((check, &pass.results.get(&check.id)?.last)));
                let verdict = match failed.into_iter().find(|(_, observation)| !observation.passed)
                {
                    Some((check, observation)) => gate_check_verdict(check, observation),
                    None => self.verdict(definition, result),
                };
                Verdict {
                    programs: result.last.found_programs.difference(&known).cloned().collect(),
                    ..verdict
                }
            }
            (None, None) => Verdict {
                status: Status::Unverified,
                gap: "No capturer was called, because the run is stopping or it was skipped."
                    .into(),
                ..Verdict::default()
            },
        };
        definitions.iter().map(|it| (it.id.clone(), verdict(it))).collect()
    }

    /// Why a check that a gate offers with its veto of `tree` cannot be used, if it cannot.
    pub fn reason_to_refuse(
        &self,
        tree: &TreeId,
        definition: &Definition,
        script: &str,
    ) -> Result<Option<String>> {
        if let Some(problem) = shell::reason_to_refuse(script) {
            return Ok(Some(problem));
        }
        let check = as_definition(definition, 0, script);
        let pass = self.run_clean(tree, &[&check], &Baseline::default().expected_as_written())?;
        Ok(match pass.results.get(&check.id).map(|result| &result.last) {
            Some(last) if last.passed => Some("it passes on the vetoed code".into()),
            Some(last) => {
                last.missing_programs.first().map(|name| format!("`{name}` was not found"))
            }
            None => Some("Setup failed".into()),
        })
    }

    /// The checks that gates have added, each with the definition that it belongs to.
    fn gate_checks(&self, definitions: &[&Definition]) -> Vec<(DefinitionId, Definition)> {
        let state = self.recorder.state();
        let in_force =
            state.gate_checks().into_iter().enumerate().filter(|(_, it)| !it.is_waived());
        let with_definition = in_force.filter_map(|(index, check)| {
            let definition = definitions.iter().find(|it| it.id == *check.definition)?;
            Some((definition.id.clone(), as_definition(definition, index, check.script)))
        });
        with_definition.collect()
    }

    fn known_programs(&self) -> BTreeSet<String> {
        let state = self.recorder.state();
        let passes = state
            .each_round()
            .flat_map(|it| it.checks.iter().chain(it.gate.as_ref().map(|it| &it.verdicts)));
        passes.flatten().flat_map(|(_, verdict)| verdict.programs.clone()).collect()
    }

    fn verdict(&self, definition: &Definition, result: &CheckResult) -> Verdict {
        let mut observation = result.last.clone();
        let report = observation.report();
        let mut verdict = Verdict {
            flaky: result.is_flaky(),
            tests: observation.tests.as_ref().map(|tests| tests.counts.ran()),
            passed_tests: observation.tests.as_ref().map(|tests| tests.counts.passed),
            likeness: observation.likeness,
            seed: observation.seed,
            took_ms: observation.took.as_millis() as u64,
            ..Verdict::default()
        };
        let judged = matches!(definition.check, Check::Judged { .. });
        if !observation.passed {
            let failing = observation.failing_tests().join("\n");
            verdict.gap = observation.gap();
            verdict.fingerprint =
                noise::fingerprint(&format!("{failing}\n{}", observation.message()));
            verdict.failing_tests =
                if failing.is_empty() { failing } else { text::digest(failing.as_bytes()) };
        } else if judged {
            (verdict.status, verdict.gap) =
                (Status::Pending, self.measure(definition, &mut observation));
        } else {
            verdict.status = Status::Pass;
        }
        let name = format!("{}/{}", self.output_folder(), definition.id);
        let keep = |path, bytes| match self.folder {
            Some(_) => files::write(Path::new(&path), bytes).ok().map(|()| path),
            None => Some(self.recorder.attach(path, bytes)),
        };
        if !report.is_empty() {
            verdict.output = keep(format!("{name}.txt"), report.clone().into());
        }
        verdict.diff_image =
            observation.diff_image.and_then(|png| keep(format!("{name}-diff.png"), png));
        if !observation.captures.is_empty() || verdict.status == Status::Pending {
            // What a pixel comparison says is no part of the capture.
            let printed = judged.then(|| (CAPTURED_OUTPUT.to_owned(), report.into_bytes()));
            let files = observation
                .captures
                .into_iter()
                .map(|(name, bytes)| (format!("{CAPTURED_FILES}{name}"), bytes));
            let evidence: Vec<_> = files.chain(printed).collect();
            let digests =
                evidence.iter().map(|(name, bytes)| format!("{name} {}\n", text::digest(bytes)));
            let digest = text::digest(digests.collect::<String>().as_bytes());
            let folder = if self.folder.is_some() {
                name
            } else {
                format!("captures/{}-{digest}", definition.id)
            };
            for (name, bytes) in evidence {
                keep(format!("{folder}/{name}"), bytes);
            }
            verdict.capture = Some(folder);
        }
        verdict
    }

    fn output_folder(&self) -> String {
        let state = self.recorder.state();
        let attempt = state.round(self.round).and_then(|round| round.picked);
        let attempt = attempt.map(|it| format!("/attempt-{}", it + 1)).unwrap_or_default();
        let in_record = format!("rounds/{}{attempt}/{}", self.round, self.purpose);
        self.folder.map_or(in_record, |folder| folder.display().to_string())
    }

    /// Judges miss small differences between images, so they and the builder get what code can see.
    fn measure(&self, definition: &Definition, observation: &mut Observation) -> String {
        let compare = || {
            let path = definition.check.target()?;
            pixels::compare(observation.image_for(path)?, self.context.bundle().inputs.get(path)?)
                .ok()
        };
        let Some(comparison) = compare() else { return String::new() };
        observation.diff_image = Some(comparison.diff_png);
        format!("Measured against the target:\n{}", comparison.description)
    }
}
