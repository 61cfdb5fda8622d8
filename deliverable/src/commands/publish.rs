//! Commits the brief and nothing else, and pushes no more than the user expects.

use std::path::Path;
use std::time::Duration;

use donewhen_shared::cancel::Cancel;
use donewhen_shared::git::{Git, Repo, fields, path_from};
use donewhen_shared::ids::CommitId;
use donewhen_shared::{Error, Result, text};

use super::local_assets::FinishedBrief;
use crate::drafting::User;
use crate::ui::{self, Ui};

/// Hooks may run the project's tests.
const HOOK_TIMEOUT: Duration = Duration::from_secs(15 * 60);

pub struct Publisher<'a> {
    pub repo: &'a Repo,
    pub ui: &'a Ui,
    pub cancel: &'a Cancel,
    /// The brief and its assets folder, from the repository's root.
    pub paths: [String; 2],
}

/// Refuses a repository that could not take the commit, before the user has spent any time.
pub fn check_ready(repo: &Repo) -> Result<()> {
    let refuse = |why: String, remedy: &str| {
        Err(Error::usage(why).hint(format!("{remedy}, or pass --no-commit")))
    };
    if let Some(operation) = repo.unfinished_operation()? {
        return refuse(format!("a git {operation} is unfinished here"), "finish it");
    }
    if repo.current_branch()?.is_none() {
        return refuse("HEAD is detached".into(), "run `git switch -c NAME`");
    }
    repo.identity().map(drop)
}

impl Publisher<'_> {
    /// Returns the commit, unless there was none to make.
    pub fn commit(&self, finished: &FinishedBrief) -> Result<Option<CommitId>> {
        let ([brief, assets], FinishedBrief { draft, local, holds_secret }) =
            (&self.paths, finished);
        if *holds_secret {
            ui::print(&format!(
                "Not committed, because {brief} holds a secret. Use a variable for it."
            ));
            return Ok(None);
        }
        let ignored = self.repo.git(&["check-ignore", "--quiet", "--", &format!("./{brief}")]);
        if ignored.usual_hooks().optional()?.is_some() {
            ui::print(&format!("Not committed, because git is told to ignore {brief}."));
            return Ok(None);
        }
        check_ready(self.repo)?;
        let before = self.repo.resolve("HEAD")?;
        let tree = self.repo.tree_of(before.as_ref())?;
        // The assets that git ignores are local, but for the list of those.
        let written = draft.assets.keys().filter(|name| !local.contains(*name));
        let written = written.map(|name| format!("{assets}/{name}")).chain([brief.clone()]);
        let local: Vec<_> = local.iter().map(|name| format!("{assets}/{name}")).collect();
        self.repo.git(&["add", "--force", "--sparse", "--"]).args(written).supervised().run()?;
        let paths = self.paths.each_ref().map(String::as_str);
        if self.repo.uncommitted(&paths)?.iter().all(|it| local.iter().any(|path| it.path == *path))
        {
            return Ok(None);
        }
        let subject = subject(&draft.parse().title, self.repo.entry(&tree, brief)?.is_some());
        let git = self.repo.git(&["commit", "--quiet", "--only", "--message", &subject, "--"]);
        let git = git.args(paths.map(|path| format!(":(literal){path}")));
        let git = git.args(local.iter().map(|path| format!(":(literal,exclude){path}")));
        if let Some(why) = self.run_with_hooks("Committing", git)? {
            self.repo.git(&["reset", "--quiet", "--"]).args(paths).run()?;
            let message = format!("{brief} is written, but git did not commit it:\n{why}");
            let hint =
                "commit it yourself; `implement-loop` also runs a brief that is not committed";
            return Err(Error::failed(message).hint(hint));
        }
        let commit = self.repo.resolve("HEAD")?.unwrap_or_default();
        ui::print(&format!("Committed {commit:.7}: {subject}"));
        Ok(Some(commit))
    }

    pub fn push(&self, commit: &CommitId) -> Result<()> {
        let branch = self.repo.current_branch()?.unwrap_or_default();
        let setting =
            |name| self.repo.git(&["config", &format!("branch.{branch}.{name}")]).optional();
        let (Some(remote), Some(target)) =
            (setting("remote")?.filter(|it| it != "."), setting("merge")?)
        else {
            return Ok(());
        };
        let target_branch = target.trim_start_matches("refs/heads/");
        let upstream = text::printable(&format!("{remote}/{target_branch}"));
        let usual = self.repo.git(&["for-each-ref", "--format=%(push:remotename)"]);
        let usual = usual.args([format!("refs/heads/{branch}")]).text()?;
        let reason = match self.unexpected_content(commit, &remote)? {
            None if usual != remote => {
                Some(format!("`git push` goes to {}", text::one_line(&usual, 60)))
            }
            None if target_branch != branch => {
                Some(format!("your upstream is not named like {branch}"))
            }
            other => other,
        };
        if let Some(reason) = reason {
            let question = format!("Push to {upstream}, though {reason}?");
            if !self.ui.confirm(&question, "No, keep it local", "Yes, push")? {
                ui::print(&format!("Not pushed, because {reason}."));
                return Ok(());
            }
        }
        let options = ["push", "--quiet", "--no-follow-tags", "--recurse-submodules=no", "--"];
        let git = self.repo.git(&options).args([remote, format!("{commit}:{target}")]);
        match self.run_with_hooks(&format!("Pushing to {upstream}"), git)? {
            None => ui::print(&format!("Pushed to {upstream}.")),
            Some(why) => self.ui.warn(&format!(
                "The push failed. The commit is safe here, and `git push` tries again.\n{why}"
            )),
        }
        Ok(())
    }

    /// What a push would publish besides the brief.
    fn unexpected_content(&self, commit: &CommitId, remote: &str) -> Result<Option<String>> {
        let published = self.repo.resolve("@{upstream}").ok().flatten();
        let published = published.map_or(format!("--remotes={remote}"), |it| it.to_string());
        let listing = self.repo.git(&["rev-list", commit, "--not", &published, "--"]).text()?;
        let others = listing.lines().count().saturating_sub(1);
        if others > 0 {
            let others = text::count(others, "other commit");
            return Ok(Some(format!("that would also publish {others}")));
        }
        let options = ["diff-tree", "-r", "-z", "--root", "--name-only", "--no-commit-id", commit];
        let changed = self.repo.git(&options).bytes()?;
        let is_ours = |path: &Path| self.paths.iter().any(|ours| path.starts_with(ours));
        let stray = fields(&changed).map(path_from).find(|path| !is_ours(path));
        Ok(stray
            .map(|path| text::printable(&format!("a hook added {} to the commit", path.display()))))
    }

    /// Runs git with the user's hooks, and returns its output if it failed.
    fn run_with_hooks(&self, label: &str, git: Git) -> Result<Option<String>> {
        let _spinner = self.ui.spin(label);
        let output = git.usual_hooks().keep(4 << 10).within(HOOK_TIMEOUT, self.cancel).output()?;
        let message = format!("{}{}", output.stdout.text(), output.stderr.text());
        Ok((!output.success()).then(|| message.trim().to_owned()))
    }
}

/// The commit's subject. It gets a `docs:` prefix if the brief's title has a prefix of that kind.
fn subject(title: &str, revised: bool) -> String {
    let typed = text::pattern(r"^[a-z]+(\([^)]*\))?!?: ");
    let verb = if revised { "revise" } else { "add" };
    let subject = match typed.find(title) {
        Some(kind) => format!("docs: {verb} the brief \"{}\"", &title[kind.end()..]),
        None => format!("{}{} the brief \"{title}\"", verb[..1].to_uppercase(), &verb[1..]),
    };
    text::one_line(&subject, 100)
}

#[test]
fn the_subject_follows_the_style_of_the_title() {
    assert_eq!(subject("Unread count", false), "Add the brief \"Unread count\"");
    assert_eq!(subject("feat(ui): count unread", true), "docs: revise the brief \"count unread\"");
}
