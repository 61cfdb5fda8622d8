//! Where the work that `check` or the hook looks at began, and the brief as it was there.

use std::path::Path;

use donewhen_shared::brief::{self, Asset, Bundle};
use donewhen_shared::git::Repo;
use donewhen_shared::ids::CommitId;
use donewhen_shared::{Error, Result, files, text};

use crate::policy::amending::is_another_job;
use crate::store::saved_brief::BriefOrigin;

/// The base, and its own form of the brief. `on_disk` is the brief as it is now.
pub fn find(
    repo: &Repo,
    typed: Option<&str>,
    origin: &BriefOrigin,
    on_disk: Option<&Bundle>,
) -> Result<(Option<CommitId>, Option<Bundle>)> {
    let (base, head) = (find_base(repo, typed, origin)?, repo.resolve("HEAD")?);
    let stored_in = |commit: &Option<CommitId>| {
        let place = commit.as_ref().zip(origin.in_project.as_deref());
        place.map_or(Ok(None), |it| read_stored(repo, it, origin))
    };
    let is_another = |old: &Bundle| on_disk.is_some_and(|new| is_another_job(old, new));
    let stored = stored_in(&base)?;
    if !stored.as_ref().is_some_and(is_another) {
        return Ok((base, stored));
    }
    // A new job whose brief is not committed yet begins here.
    if typed.is_none() && stored_in(&head)?.as_ref().is_none_or(is_another) {
        return Ok((head, None));
    }
    let name = origin.in_project.as_deref().unwrap_or_default();
    Err(Error::usage(format!("{name} holds another job than it did where the work began"))
        .hint("commit the new brief, and name that commit with --base"))
}

/// `None` in a repository with no commit.
fn find_base(repo: &Repo, typed: Option<&str>, origin: &BriefOrigin) -> Result<Option<CommitId>> {
    let Some(head) = repo.resolve("HEAD")? else { return Ok(None) };
    let fork = |other: &CommitId| {
        repo.git(&["merge-base", &head, other]).optional().map(|it| it.map(CommitId::new))
    };
    if let Some(typed) = typed {
        let name = text::one_line(typed, 100);
        let other = repo.resolve(&format!("{typed}^{{commit}}")).ok().flatten();
        let other = other.ok_or_else(|| {
            Error::usage(format!("there is no commit {name}"))
                .hint("fetch it, or name another with --base")
        })?;
        let apart = || {
            Error::usage(format!("{name} and HEAD have no commit in common"))
                .hint("in a shallow clone, run `git fetch --unshallow`")
        };
        return fork(&other)?.ok_or_else(apart).map(Some);
    }
    // A branch's own copy on a remote holds the work that was pushed, so the work did not begin there.
    let own = format!("/{}", repo.current_branch()?.unwrap_or_default());
    for other in ["@{upstream}", "refs/remotes/origin/HEAD"] {
        let name = repo.git(&["rev-parse", "--symbolic-full-name", other]).text().ok();
        let tip = name.filter(|it| !it.ends_with(&own)).and_then(|it| repo.resolve(&it).ok()?);
        if let Some(base) = tip.map_or(Ok(None), |it| fork(&it))? {
            return Ok(Some(base));
        }
    }
    let last_change = |path| {
        repo.git(&[
            "log",
            "-1",
            "--no-show-signature",
            "--no-follow",
            "--no-renames",
            "--diff-filter=AM",
            "--format=%H",
            "--",
            path,
        ])
        .text()
    };
    let commit = origin.in_project.as_deref().map(last_change).transpose()?;
    Ok(Some(commit.filter(|it| !it.is_empty()).map_or(head, CommitId::new)))
}

/// The brief and those of its assets that differ from the base's.
pub fn changed_files(repo: &Repo, (base, path): (&CommitId, &str)) -> Result<Vec<String>> {
    let diff = repo.git(&["diff", "--no-ext-diff", "--name-only", base, "--", path]);
    let changed = diff.args([brief::assets_folder(path.as_ref())]).supervised().text()?;
    Ok(changed.lines().map(Into::into).collect())
}

fn read_stored(
    repo: &Repo,
    (base, path): (&CommitId, &str),
    origin: &BriefOrigin,
) -> Result<Option<Bundle>> {
    if repo.entry(base, path)?.is_none() {
        return Ok(None);
    }
    let folder = files::temporary_folder()?;
    for place in [Path::new(path), &brief::assets_folder(path.as_ref())] {
        for (name, entry) in repo.files(base, Some(place))?.into_iter().filter(|it| it.1.is_file())
        {
            let file = Asset { bytes: repo.blob(&entry.id)?, executable: entry.mode & 0o100 != 0 };
            file.write(&folder.path().join(name))?;
        }
    }
    let bundle =
        Bundle::load_draft(&folder.path().join(path), &origin.path, &repo.root, &repo.tracked()?);
    bundle.map(Some).map_err(|problems| Error::usage(brief::render_problems(path, &problems)))
}
