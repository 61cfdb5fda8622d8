//! Running the checks on a tree, and turning what they showed into verdicts.

use donewhen_shared::brief::{Check, Definition, Kind};
use donewhen_shared::check::run::{Observation, observe};
use donewhen_shared::check::{gap, pixels};
use donewhen_shared::checkout::{Checkout, Ran};
use donewhen_shared::record::{Event, Round, Source, Status, Verdict, Verdicts};
use donewhen_shared::{Error, Result, text};

use super::{MAIN_CHECKOUT, capturer, hints};
use crate::run::Run;

pub const LONGEST_GAP: usize = 4000;
/// The names that a capture's printed output and its files have in the record.
pub const PRINTED: &str = "output.txt";
pub const FILES: &str = "files/";

/// One pass over some definitions in one checkout.
pub struct Survey<'a> {
    pub run: &'a Run,
    pub round: u32,
    /// Names it on the screen and in the record.
    pub name: &'a str,
    /// What passed there and fails now is given a second try.
    pub earlier: Option<&'a Round>,
    pub agents: bool,
}

pub fn check_round(run: &Run) -> Result<()> {
    let state = run.state();
    let (round, tree) = (state.latest().number, state.latest().tree.clone());
    let mut checkout = {
        let _doing = run.screen.begin(&[], "preparing a checkout");
        let mut checkout = run.shop.kept(MAIN_CHECKOUT, &tree)?;
        checkout.move_to(&tree)?;
        checkout
    };
    let survey =
        Survey { run, round, name: "check", earlier: Some(state.last_checked()), agents: true };
    let due = |it: &&Definition| round > 0 || it.check.kind() == Kind::Hard;
    let verdicts = survey.of(&mut checkout, run.brief().definitions.iter().filter(due))?;
    if round == 0 {
        let no_setup = verdicts.values().find(|verdict| verdict.source == Source::Setup);
        if let Some(verdict) = no_setup.filter(|_| !run.shop.project_is_empty()) {
            hints::after_baseline(run, &checkout, &verdicts)?;
            return Err(setup_error(&verdict.gap));
        }
        if verdicts.is_empty() && !run.shop.project_is_empty() {
            checkout.prepare()?.map_or(Ok(()), |ran| Err(setup_error(&setup_gap(&ran))))?;
        }
        hints::after_baseline(run, &checkout, &verdicts)?;
    }
    checkout.leave_at(&tree);
    run.record(Event::Checked { round, tree, verdicts })
}

fn setup_error(gap: &str) -> Error {
    Error::failed(gap).hint("mend the machine and resume, or mend `Setup` and start a new run")
}

fn setup_gap(ran: &Ran) -> String {
    format!("Setup failed:\n{}", text::clip(&ran.account(), LONGEST_GAP))
}

impl Survey<'_> {
    /// The verdicts on `tree` in a checkout that nobody has touched.
    pub fn of_clean<'d>(
        &self,
        tree: &str,
        definitions: impl IntoIterator<Item = &'d Definition>,
    ) -> Result<Verdicts> {
        let mut checkout = {
            let _doing = self.run.screen.begin(&[], &format!("{}: a clean checkout", self.name));
            self.run.shop.fresh(self.name, tree)?
        };
        self.of(&mut checkout, definitions)
    }

    fn of<'d>(
        &self,
        checkout: &mut Checkout,
        definitions: impl IntoIterator<Item = &'d Definition>,
    ) -> Result<Verdicts> {
        let definitions: Vec<_> = definitions.into_iter().collect();
        if definitions.is_empty() {
            return Ok(Verdicts::new());
        }
        let doing = self.run.screen.begin(&[], "running Setup");
        if let Some(ran) = checkout.prepare()? {
            let fingerprint = gap::fingerprint(&ran.account());
            let (gap, source) = (setup_gap(&ran), Source::Setup);
            let verdict = Verdict { gap, source, fingerprint, ..Verdict::default() };
            return Ok(definitions.iter().map(|it| (it.id.clone(), verdict.clone())).collect());
        }
        drop(doing);
        checkout.serving(|checkout, not_served| {
            let one = |it: &&Definition| Ok((it.id.clone(), self.one(checkout, it, not_served)?));
            definitions.iter().map(one).collect()
        })
    }

    fn one(
        &self,
        checkout: &mut Checkout,
        definition: &Definition,
        not_served: Option<&str>,
    ) -> Result<Verdict> {
        let ids = [definition.id.clone()];
        let label = if self.name == "check" {
            "checking".into()
        } else {
            format!("{}: checking", self.name)
        };
        let _doing = self.run.screen.begin(&ids, &label);
        // No agent is paid to look at a server that is not there.
        if let Some(why) = not_served.filter(|_| definition.check.kind() != Kind::Hard) {
            return Ok(self.verdict(definition, Observation::failed(why)));
        }
        let mut look = || match observe(checkout, definition)? {
            None => capturer::capture(self, checkout, definition),
            seen => Ok(seen),
        };
        let Some(mut seen) = look()? else {
            let gap =
                "No capturer was called, because the run is stopping or it was skipped.".into();
            return Ok(Verdict { status: Status::Unverified, gap, ..Verdict::default() });
        };
        let mut flaky = false;
        if !seen.passed && self.earlier.is_some_and(|round| round.passes(&definition.id)) {
            seen = look()?.unwrap_or(seen);
            flaky = seen.passed;
        }
        if let Some(why) = not_served.filter(|_| !seen.passed) {
            seen.output = format!("{}\n\n{why}", seen.output);
        }
        Ok(Verdict { flaky, ..self.verdict(definition, seen) })
    }

    fn verdict(&self, definition: &Definition, mut seen: Observation) -> Verdict {
        let mut verdict = Verdict {
            tests: seen.tests,
            took_ms: seen.took.as_millis() as u64,
            ..Verdict::default()
        };
        let judged = matches!(definition.check, Check::Judged { .. });
        if !seen.passed {
            verdict.gap = text::clip(&seen.output, LONGEST_GAP) + &seen.remark;
            verdict.fingerprint = gap::fingerprint(&seen.output);
        } else if judged {
            (verdict.status, verdict.gap) = (Status::Pending, self.measure(definition, &mut seen));
        } else {
            verdict.status = Status::Pass;
        }
        let mut journal = self.run.journal();
        let name = format!("rounds/{}/{}/{}", self.round, self.name, definition.id);
        let mut keep = |path: String, bytes: &[u8]| {
            journal.attach(&path, bytes);
            Some(path)
        };
        if !seen.output.is_empty() {
            verdict.output = keep(format!("{name}.txt"), seen.output.as_bytes());
        }
        verdict.diff_image = seen.diff_image.and_then(|png| keep(format!("{name}-diff.png"), &png));
        if !seen.captures.is_empty() || verdict.status == Status::Pending {
            // What a pixel comparison says is no part of the capture.
            let printed = judged.then(|| (PRINTED.to_owned(), seen.output.into_bytes()));
            let files =
                seen.captures.into_iter().map(|(name, bytes)| (format!("{FILES}{name}"), bytes));
            let evidence: Vec<_> = files.chain(printed).collect();
            let digests =
                evidence.iter().map(|(name, bytes)| format!("{name} {}\n", text::digest(bytes)));
            let digest = text::digest(digests.collect::<String>().as_bytes());
            let folder = format!("captures/{}-{digest}", definition.id);
            for (name, bytes) in evidence {
                keep(format!("{folder}/{name}"), &bytes);
            }
            verdict.capture = Some(folder);
        }
        verdict
    }

    /// Judges miss small differences between images, so the builder also gets what code can see.
    fn measure(&self, definition: &Definition, seen: &mut Observation) -> String {
        let compare = || {
            let path = definition.check.target()?;
            pixels::compare(seen.image_for(path)?, self.run.shop.bundle.inputs.get(path)?).ok()
        };
        let Some(comparison) = compare() else { return String::new() };
        seen.diff_image = Some(comparison.diff_png);
        format!("Measured against the target:\n{}", comparison.description)
    }
}
