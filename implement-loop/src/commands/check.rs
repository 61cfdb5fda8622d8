//! `check`: holds the working tree against a brief, as the gate would.

use std::path::Path;

use donewhen_shared::brief::{self, Asset, Bundle};
use donewhen_shared::git::Repo;
use donewhen_shared::ids::CommitId;
use donewhen_shared::process::Interrupt;
use donewhen_shared::record::GateKind;
use donewhen_shared::settings::{Name, Settings};
use donewhen_shared::{Context, Error, Result, text};

use super::context::CommandContext;
use super::start;
use crate::cli::WorkArgs;
use crate::driver::freeze::{self, DEFAULT_BRIEF};
use crate::driver::{Inspection, earlier_briefs};
use crate::store::saved_brief::BriefOrigin;
use crate::view::Format;

pub fn check(context: &CommandContext, args: &WorkArgs, format: Format) -> Result<u8> {
    let (repo, interrupt) = (context.repo()?, Interrupt::listen()?);
    let settings = context.settings(Some(&repo))?;
    let found = start::find_brief(args.brief.clone(), &repo, &context.folder);
    let absent =
        || args.brief.as_ref().map_or(repo.root.join(DEFAULT_BRIEF), |it| context.folder.join(it));
    let origin = BriefOrigin::of(&repo, &found.clone().unwrap_or_else(|_| absent()), false)?;
    let base = find_base(&repo, args.base.as_deref(), &origin)?;
    let stored = base.as_ref().zip(origin.in_project.as_deref());
    // Whoever did the work may have weakened the brief or removed it, so the base's own counts.
    let (bundle, changed_brief) =
        match stored.map_or(Ok(None), |it| read_stored(&repo, it, &origin))? {
            Some(bundle) => (
                bundle,
                stored
                    .filter(|_| found.is_ok())
                    .map_or(Ok(Vec::new()), |it| changed_files(&repo, it))?,
            ),
            None => (start::load_brief(&found?, &repo, &context.folder)?, Vec::new()),
        };
    let wants_agent = settings.is_flag(Name::Gate) && settings.run.gate == GateKind::Agent;
    let agents = wants_agent.then(|| context.agents(&settings)).transpose()?;
    let brief = (with_promises(&repo, &settings, bundle, &origin)?, &origin);
    let inspected = Inspection::open(&repo, settings, agents, brief, base, &interrupt)
        .and_then(|inspection| inspection.inspect(inspection.measure()?));
    if let Some(code) = interrupt.exit_code() {
        return Ok(code);
    }
    let mut result = inspected?;
    result.changed_checks.extend(changed_brief);
    format.print(&result, &result.render());
    Ok(if result.passed { 0 } else { 3 })
}

pub fn with_promises(
    repo: &Repo,
    settings: &Settings,
    bundle: Bundle,
    origin: &BriefOrigin,
) -> Result<Bundle> {
    let keeps = earlier_briefs::kept_runs(repo, origin, &bundle.brief.links.kept_briefs)?;
    freeze::complete(repo, settings, bundle, &keeps)
}

/// `None` in a repository with no commit.
pub fn find_base(
    repo: &Repo,
    typed: Option<&str>,
    origin: &BriefOrigin,
) -> Result<Option<CommitId>> {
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
fn changed_files(repo: &Repo, (base, path): (&CommitId, &str)) -> Result<Vec<String>> {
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
    let folder = tempfile::tempdir().context("make a temporary folder")?;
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
