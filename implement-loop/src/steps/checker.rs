//! Runs checks on a tree, and turns what they showed into verdicts and files of the record.

use donewhen_shared::brief::{Check, Definition};
use donewhen_shared::check::{CheckHost, CheckResult, Observation, Stage, gap, run_checks};
use donewhen_shared::checkout::{Checkout, ScriptResult};
use donewhen_shared::ids::TreeId;
use donewhen_shared::record::{
    CAPTURED_FILES, CAPTURED_OUTPUT, Round, Source, Status, Verdict, Verdicts,
};
use donewhen_shared::{Result, pixels, text};

use super::capturer;
use crate::policy;
use crate::run::{Recorder, RunAgents, RunContext};
use crate::view::ActivityGuard;

pub const LONGEST_GAP: usize = 4000;

/// Why checks are run. It names them on the screen and in the record.
#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Purpose {
    Check,
    Gate,
    OldTests,
    Control,
    Paths,
    Landing,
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
            Stage::Setup => Some(screen.begin(&[], "running Setup")),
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

impl<'a> Checker<'a> {
    /// One that calls no agent and runs each check once.
    pub fn new(
        context: &'a RunContext,
        recorder: &'a Recorder,
        round: u32,
        purpose: Purpose,
    ) -> Self {
        Self { context, recorder, round, purpose, earlier: None, agents: None }
    }

    /// The verdicts on `tree` in a checkout that nobody has touched.
    pub fn check_clean(&self, tree: &TreeId, definitions: &[&Definition]) -> Result<Verdicts> {
        let activity =
            self.context.screen.begin(&[], &format!("{}: a clean checkout", self.purpose));
        let mut checkout = self.context.checkouts.fresh(&self.purpose.to_string(), tree)?;
        drop(activity);
        self.check(&mut checkout, definitions)
    }

    pub fn check(&self, checkout: &mut Checkout, definitions: &[&Definition]) -> Result<Verdicts> {
        let mut pass = run_checks(checkout, definitions, &mut Host(*self, None))?;
        let mut verdict = |definition: &Definition| match (
            &pass.failed_setup,
            pass.results.remove(&definition.id),
        ) {
            (Some(setup), _) => Verdict {
                source: Source::Setup,
                gap: setup_gap(setup),
                fingerprint: gap::fingerprint(&setup.report()),
                ..Verdict::default()
            },
            (None, Some(result)) => self.verdict(definition, result),
            (None, None) => Verdict {
                status: Status::Unverified,
                gap: "No capturer was called, because the run is stopping or it was skipped."
                    .into(),
                ..Verdict::default()
            },
        };
        Ok(definitions.iter().map(|it| (it.id.clone(), verdict(it))).collect())
    }

    fn verdict(&self, definition: &Definition, result: CheckResult) -> Verdict {
        let (flaky, mut observation) = (result.is_flaky(), result.last);
        let report = observation.report();
        let mut verdict = Verdict {
            flaky,
            tests: observation.tests,
            took_ms: observation.took.as_millis() as u64,
            ..Verdict::default()
        };
        let judged = matches!(definition.check, Check::Judged { .. });
        if !observation.passed {
            verdict.gap = text::clip(&report, LONGEST_GAP) + &observation.remark;
            verdict.fingerprint = gap::fingerprint(&report);
        } else if judged {
            (verdict.status, verdict.gap) =
                (Status::Pending, self.measure(definition, &mut observation));
        } else {
            verdict.status = Status::Pass;
        }
        let name = format!("rounds/{}/{}/{}", self.round, self.purpose, definition.id);
        let keep = |path, bytes| Some(self.recorder.attach(path, bytes));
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
            let folder = format!("captures/{}-{digest}", definition.id);
            for (name, bytes) in evidence {
                keep(format!("{folder}/{name}"), bytes);
            }
            verdict.capture = Some(folder);
        }
        verdict
    }

    /// Judges miss small differences between images, so the builder also gets what code can see.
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
