//! `amend`: leaves the brief, as it now is, for a run to take.

use donewhen_shared::record;
use donewhen_shared::{Error, Result, text};

use super::context::CommandContext;
use super::{control, lookup, start};
use crate::cli::RunArg;
use crate::driver::revise;
use crate::policy::amending;
use crate::store::RunFiles;
use crate::store::saved_brief::BriefOrigin;
use crate::view;

pub fn amend(context: &CommandContext, run: &RunArg, commit_assets: bool) -> Result<u8> {
    let repo = context.repo()?;
    let record = lookup::named_or_running(&repo, run)?;
    lookup::refuse_if_elsewhere(&repo, &record)?;
    let (start, old) = (&record.state.start, record.bundle()?);
    let (stamp, files) = (&start.stamp, RunFiles::of(&repo, &start.stamp));
    let paths =
        [&start.brief, &start.assets].into_iter().take(1 + usize::from(!old.assets.is_empty()));
    let paths = Vec::from_iter(paths.map(|path| text::shell_word(path))).join(" ");
    let restore =
        format!("`git restore --source {} -- {paths}` gets the run's own", record::branch(stamp));
    let mut places = files.brief_path().into_iter().chain([repo.root.join(&start.brief)]);
    let path = places.find(|path| path.exists()).ok_or_else(|| {
        Error::usage(format!("your checkout has no {}", start.brief))
            .hint(format!("{restore}; edit that"))
    })?;
    let (new, origin) = (
        start::load_brief(&path, &repo, &context.folder)?,
        BriefOrigin::of(&repo, &path, commit_assets)?,
    );
    if amending::is_another_job(&old, &new) {
        let why = format!(
            "{} shares no title with the brief of run {stamp}, so it seems to be another job",
            start.brief
        );
        return Err(Error::usage(why).hint(format!("move it aside; {restore}")));
    }
    let settings = context.settings(Some(&repo))?;
    let (whole, _) =
        revise::amended_brief(&repo, &settings, (start, &old), (new.clone(), &origin))?;
    if amending::is_same(&old, &whole) && files.amendments().is_empty() {
        return Err(Error::usage(format!("{} is just as run {stamp} has it", start.brief))
            .hint("edit it and save it first"));
    }
    let when = control::confirm_news(&repo, stamp, &files.send_amendment(&new, &origin)?)?;
    let changed = match &amending::changed_definitions(&old, &whole)[..] {
        [] => "no definition differs".into(),
        ids => format!("it differs in {}", text::list(ids, 8)),
    };
    view::print(&format!(
        "Run {stamp} takes the new brief ({changed}) before its next round{when}"
    ));
    Ok(0)
}
