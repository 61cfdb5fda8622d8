//! The commit that lands: by the user's identity, through their hooks and their signer.

use donewhen_shared::git::Repo;
use donewhen_shared::ids::{CommitId, TreeId};
use donewhen_shared::record::{GateKind, State};
use donewhen_shared::{Error, OrLog, Result, text};

use super::hooks::{CommitHook, HooksCheckout, UserHooks};
use super::layout;
use crate::policy;
use crate::run::{Recorder, RunContext};

pub fn trailer(stamp: &str) -> String {
    format!("Implement-Loop: {stamp}")
}

/// How the user commits.
pub struct Committer {
    pub identity: Vec<(String, String)>,
    signs: bool,
    hooks: UserHooks,
}

impl Committer {
    pub fn of(repo: &Repo) -> Result<Self> {
        let signs = repo.git(&["config", "--type=bool", "commit.gpgSign"]).optional()?;
        let signs = signs.is_some_and(|value| value == "true");
        Ok(Self { identity: repo.identity()?, signs, hooks: UserHooks::of(repo)? })
    }

    /// Tells the user now if their `commit-msg` hook would refuse the landing.
    pub fn try_message(&self, context: &RunContext, recorder: &Recorder) -> Result<()> {
        if !self.hooks.has(CommitHook::CommitMsg) {
            return Ok(());
        }
        let (state, start) = (recorder.state(), &context.start);
        let branch = policy::landing::proposal_branch(&state, &context.settings.run);
        let branch = branch.as_ref().unwrap_or(&start.start_branch);
        let parent = start.start_commit.as_ref();
        let checkout =
            HooksCheckout::new(context, &self.hooks, &self.identity, &start.base, parent, branch)?;
        let Err(refusal) = checkout.message(&message(context, &state, self)) else { return Ok(()) };
        context.check_interrupt()?;
        recorder.notice(&format!(
            "the planned commit message will not land: start again with --message, or use \
             `land --message` afterwards. In a trial, {}",
            refusal.message
        ))
    }

    /// Makes the commit, on no branch. Hooks see `branch`, whose tip is `parent`, as the current one.
    /// `verify` gets the tree as they left it.
    pub(super) fn commit(
        &self,
        context: &RunContext,
        message: String,
        tree: &TreeId,
        parent: Option<&CommitId>,
        branch: &str,
        verify: impl Fn(&TreeId) -> Result<()>,
    ) -> Result<CommitId> {
        if !self.hooks.has_any() {
            verify(tree)?;
            return self.write_commit(context, tree, parent.as_slice(), message.into());
        }
        let mut checkout =
            HooksCheckout::new(context, &self.hooks, &self.identity, tree, parent, branch)?;
        checkout.pre_commit()?;
        let (message, tree) = (checkout.message(&message)?, checkout.staged()?);
        verify(&tree)?;
        let commit = self.write_commit(context, &tree, parent.as_slice(), message)?;
        // As in git, this one cannot refuse.
        checkout.post_commit(&commit).or_log("run the post-commit hook");
        Ok(commit)
    }

    /// A commit by the user's identity, signed if they sign.
    pub(super) fn write_commit(
        &self,
        context: &RunContext,
        tree: &TreeId,
        parents: &[&CommitId],
        message: Vec<u8>,
    ) -> Result<CommitId> {
        let (repo, Committer { identity, signs, .. }) = (&context.repo, self);
        // Hooks may rightly take long; a signer that does is waiting for someone who is asleep.
        let timeout = context.settings.run.sign_timeout;
        let git = repo.git(&["commit-tree", if *signs { "-S" } else { "--no-gpg-sign" }, tree]);
        let git = git.args(parents.iter().flat_map(|parent| ["-p", parent])).envs(identity);
        git.stdin(message)
            .within(timeout, &context.interrupt.cancel)
            .text()
            .map(CommitId::new)
            .map_err(|error| {
                let unsigned =
                    || Error::failed(format!("the commit could not be signed: {}", error.message));
                if *signs { unsigned().hint("Unlock your signing key first.") } else { error }
            })
    }

    fn sign_off(&self) -> String {
        let value = |name| self.identity.iter().find(|it| it.0 == name).map_or("", |it| &it.1);
        format!("Signed-off-by: {} <{}>", value("GIT_COMMITTER_NAME"), value("GIT_COMMITTER_EMAIL"))
    }
}

pub(super) fn message(context: &RunContext, state: &State, committer: &Committer) -> String {
    let summary = state.summary(true);
    let (passing, all) = (state.passing(state.result()), summary.definitions.len());
    let own = context.settings.run.message.as_deref().map(text::printable);
    let own = own.unwrap_or_else(|| text::one_line(&context.start.title, usize::MAX));
    let (subject, body) = own.split_once('\n').unwrap_or((&own, ""));
    let stopped_short = state.conclusion.is_some() && passing < all;
    let score = if stopped_short { format!(" ({passing}/{all})") } else { String::new() };
    let line = |it: &donewhen_shared::record::DefinitionSummary| {
        format!("- {}: {} ({})", it.id, text::one_line(&it.title, 200), it.state)
    };
    let lines: Vec<_> = summary.definitions.iter().map(line).collect();
    let gate =
        if summary.gate == GateKind::Checks { "Gated by checks alone, with no agent." } else { "" };
    let closed = state
        .start
        .closes
        .iter()
        .filter(|_| state.conclusion.is_some_and(|it| it.outcome.is_success()));
    let mut trailers =
        Vec::from_iter(closed.map(|issue| format!("Closes: {}", text::one_line(issue, 200))));
    trailers.push(trailer(&context.start.stamp));
    let amendments = state.revisions.iter().filter(|it| it.conflicts.is_none());
    let amendments =
        Vec::from_iter(amendments.map(|it| text::one_line(&it.sentence, 600))).join("\n");
    trailers.extend(context.settings.run.signoff.then(|| committer.sign_off()));
    let concerns: String = summary.concerns.iter().map(|it| format!("\n- {it}")).collect();
    let concerns = if concerns.is_empty() { concerns } else { format!("Concerns:{concerns}") };
    // A model's question or a gate's note must not close an issue.
    let closing =
        text::pattern(r"(?i)\b((?:clos|fix|resolv)\w*:?) +(\S*#[0-9]|gh-[0-9]|https?://)");
    let concerns = closing.replace_all(&concerns, "$1 issue $2");
    let paragraphs = [&lines.join("\n"), &amendments, gate, &concerns];
    layout::message(&format!("{subject}{score}"), body, &paragraphs, &trailers)
}
