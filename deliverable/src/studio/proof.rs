//! From the answers to a draft that has been through the dry run and the review.

use donewhen_shared::brief::{Bundle, Problem};
use donewhen_shared::role::Role;
use donewhen_shared::shell::runs_tests;
use donewhen_shared::{Error, Result, text};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Studio;
use crate::trial::{Finding, Trial, Verdict, lint};
use crate::ui::{self, show};

const MOST_REDRAFTS: usize = 3;
const MOST_CONCERNS: usize = 12;

#[derive(Deserialize, JsonSchema)]
struct Review {
    problems: Vec<Concern>,
}

#[derive(Deserialize, JsonSchema)]
struct Concern {
    #[serde(default)]
    definition: Option<String>,
    problem: String,
}

impl Studio<'_> {
    /// Does whatever is still to do before the user's word. The draft may come out unsound.
    pub fn prove(&mut self) -> Result<()> {
        if self.draft.text.is_empty() {
            let lines = self.notes.spec.iter().flat_map(|spec| spec.left_to_a_person());
            let lines: String = lines.map(|line| format!("- {line}\n")).collect();
            let hint =
                if lines.is_empty() { "" } else { "These lines of the spec may need a person:\n" };
            self.call_drafter("Drafting the brief", &format!("{hint}{lines}\nWrite the brief."))?;
        }
        self.make_changes()?;
        let mut redrafts = 0;
        self.mend(&mut redrafts)?;
        if self.notes.reviewed || !self.trial.0.is_sound() {
            return Ok(());
        }
        self.notes.concerns = self.review()?;
        if !self.notes.concerns.is_empty() {
            self.heed_concerns(&mut redrafts)?;
        }
        self.notes.reviewed = true;
        self.keep_notes()
    }

    /// Has the drafter make the changes that the user asked for, and shows them.
    pub(super) fn make_changes(&mut self) -> Result<()> {
        let Some(due) =
            self.notes.changes.get(self.notes.changes_made..).filter(|it| !it.is_empty())
        else {
            return Ok(());
        };
        let task = format!(
            "{}\n# Change it\n\nThe user asks:\n\n{}\nChange what that takes, keep all else word \
             for word, and reply with the whole brief.",
            self.quoted_draft(),
            text::fenced("text", &due.join("\n")),
        );
        let before = self.draft.clone();
        let mut refusal = self.call_drafter("Changing the brief", &task)?;
        if refusal.is_some() {
            let task = format!("{task}\n\nAn earlier reply to this held no brief.");
            refusal = self.call_drafter("Changing the brief", &task)?;
        }
        if let Some(said) = refusal {
            let unmade = format!("the drafter made no change, and said: {said}");
            if !self.ui.is_attended() {
                return Err(Error::failed(unmade));
            }
            self.ui.warn(&unmade);
            self.notes.changes.truncate(self.notes.changes_made);
            return self.keep_notes();
        }
        // The user has read them by now, and may just have dealt with them.
        self.notes.concerns_heeded = true;
        self.notes.changes_made = self.notes.changes.len();
        ui::tell(&format!("\n{}", show::diff(&before, &self.draft)));
        self.keep_notes()
    }

    /// Tries the draft, and sends it back while it is unsound and tries are left.
    fn mend(&mut self, redrafts: &mut usize) -> Result<()> {
        self.examine()?;
        while !self.trial.0.is_sound() && *redrafts < MOST_REDRAFTS {
            *redrafts += 1;
            let errors = self.trial.0.problems.iter().filter(|it| it.is_error());
            self.ui.say(&format!(
                "\nThe draft goes back to the drafter ({redrafts} of {MOST_REDRAFTS}):"
            ));
            errors.for_each(|problem| ui::tell(&show::problem(problem)));
            self.redraft("Mend every error and warning of the dry run.")?;
            self.examine()?;
        }
        Ok(())
    }

    fn redraft(&mut self, order: &str) -> Result<()> {
        // Each drafter is fresh, and might undo what the last did for the reviewer.
        let concern =
            |it: &String| format!("The reviewer found, in an earlier draft or this one: {it}\n\n");
        let concerns: String = self.notes.concerns.iter().map(concern).collect();
        let task = format!(
            "{}\n{}{concerns}# Mend it\n\n{order}\n\nDrop no demand of the user's to get there. Keep what is \
             sound word for word, and reply with the whole brief.",
            self.quoted_draft(),
            self.trial.0.evidence(),
        );
        self.call_drafter("Mending the brief", &task).map(drop)
    }

    /// Lints the draft and, with the user's consent, runs its checks.
    pub(super) fn examine(&mut self) -> Result<()> {
        while self.trial.1 != self.draft.digest() {
            let trial = match self.load()? {
                Err(problems) => Trial::of_problems(problems),
                Ok(bundle) if self.consents_to(&bundle)? => {
                    Trial::run(self.bench, &bundle, &self.trial.0, self.ui)?
                }
                Ok(_) => continue,
            };
            self.trial = (trial, self.draft.digest());
        }
        Ok(())
    }

    pub(super) fn load(&self) -> Result<std::result::Result<Bundle, Vec<Problem>>> {
        let repo = &self.bench.repo;
        lint(Bundle::load_draft(&self.desk.brief, &self.out, &repo.root), &repo.env, &repo.runner)
    }

    fn review(&mut self) -> Result<Vec<String>> {
        let gaps: String = self.omissions().iter().map(|it| format!("Note: {it}\n")).collect();
        let task = format!(
            "{}\n{}{gaps}\nReview the brief.",
            self.quoted_draft(),
            self.trial.0.evidence()
        );
        let review =
            self.ask(Role::BriefReviewer, "Reviewing the brief", &task, |_: &Review| None)?;
        let unusable = |why: &String| self.ui.warn(&format!("The brief was not reviewed ({why})."));
        let concerns = review.inspect_err(unusable).map(|it| it.problems).unwrap_or_default();
        let line = |it: &Concern| {
            let id = it.definition.as_ref().filter(|id| !id.is_empty()).map(|id| format!("{id}: "));
            text::one_line(&(id.unwrap_or_default() + &it.problem), 800)
        };
        let real = concerns.iter().filter(|it| !it.problem.trim().is_empty());
        Ok(real.take(MOST_CONCERNS).map(line).collect())
    }

    /// One more draft. A sound brief is never given up for one that is not.
    fn heed_concerns(&mut self, redrafts: &mut usize) -> Result<()> {
        let (draft, trial, changes) =
            (self.draft.clone(), self.trial.clone(), self.notes.changes.len());
        self.ui.say("\nThe checks work, but a reviewer sends the draft back:");
        self.notes.concerns.iter().for_each(|it| self.ui.warn(it));
        self.redraft("Mend what the reviewer found, where it is real.")?;
        self.mend(redrafts)?;
        if !self.trial.0.is_sound() && changes == self.notes.changes.len() {
            self.ui.warn("The new draft has problems of its own, so the one before it stands.");
            self.trial = trial;
            self.set_draft(draft.clone())?;
        }
        self.notes.concerns_heeded = self.draft != draft;
        Ok(())
    }

    /// What a draft should have and this one lacks, as far as code can tell.
    pub(super) fn omissions(&self) -> Vec<String> {
        let definitions =
            donewhen_shared::brief::parse(self.draft.text.as_bytes()).brief.definitions;
        let mut omissions = Vec::new();
        let guarded = definitions.iter().filter_map(|it| it.check.script()).any(runs_tests);
        if let Some(command) = self.project.test_command.filter(|_| !guarded) {
            omissions.push(format!("No definition runs the project's own tests (`{command}`)."));
        }
        if definitions.len() > 1 && !definitions.iter().any(|it| it.hidden) {
            omissions.push("No definition is hidden, so builders see every check.".into());
        }
        let is_mute = |it: &Finding| it.verdict == Verdict::Red && it.gist().is_none();
        for (id, _) in self.trial.0.findings.iter().filter(|(_, finding)| is_mute(finding)) {
            omissions.push(format!("{id} fails without a word, so a builder will not learn why."));
        }
        for line in self.notes.spec.iter().flat_map(|spec| spec.dropped_from(&self.draft.text)) {
            omissions.push(format!(
                "The spec's \"{line}\" seems to need a person; no run will check it."
            ));
        }
        omissions
    }

    /// The brief as a run takes it.
    pub fn bundle(&mut self) -> Result<Bundle> {
        self.set_draft(self.finished())?;
        self.load()?.map_err(|_| Error::failed("the draft has changed since it was tried"))
    }
}
