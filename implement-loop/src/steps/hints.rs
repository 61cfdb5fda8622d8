//! What the baseline shows that the user should hear before any agent is paid.

use std::path::Path;

use donewhen_shared::checkout::{Checkout, is_dotenv};
use donewhen_shared::record::{Concern, Event, Verdict, Verdicts};
use donewhen_shared::{Result, files, text};

use crate::run::{Recorder, RunContext};

const DEPENDENCIES: [&str; 4] = ["node_modules", ".venv", "venv", "vendor"];
const SEARCH_PATHS: [&str; 4] = ["PYTHONPATH", "NODE_PATH", "RUBYLIB", "PERL5LIB"];

pub fn after_baseline(
    context: &RunContext,
    recorder: &Recorder,
    checkout: &Checkout,
    verdicts: &Verdicts,
) -> Result<()> {
    if let Some(way) =
        path_to_users_files(context).filter(|_| !context.repo.runner.can_hide_project())
    {
        recorder.add(Event::Concerned(Concern::note(format!(
            "{way} leads to your own checkout, which cannot be hidden here, so checks may have \
             tested your files and not the run's"
        ))))?;
    }
    if verdicts.values().all(Verdict::passes) {
        let judged_remain =
            !verdicts.is_empty() && verdicts.len() < context.brief().definitions.len();
        let notice =
            "no hard check is red at the start, so only judges can tell that the work is done";
        return if judged_remain { recorder.notice(notice) } else { Ok(()) };
    }
    let folders = [Some(""), context.brief().folder.as_deref()].into_iter().flatten();
    let (mut settings, mut dependencies) = (Vec::new(), Vec::new());
    for path in folders.flat_map(|folder| files::children(&context.repo.root.join(folder))) {
        let relative = path.strip_prefix(&context.repo.root).unwrap_or(&path);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if !checkout.path().join(relative).exists() {
            settings.extend(is_dotenv(&name).then(|| relative.display().to_string()));
            dependencies
                .extend(DEPENDENCIES.contains(&&*name).then(|| relative.display().to_string()));
        }
    }
    for (missing, remedy) in [
        (settings, "ignore it and name it in .worktreeinclude"),
        (dependencies, "install it in the brief's `## Setup`"),
    ] {
        if !missing.is_empty() {
            recorder.notice(&format!(
                "the run's checkout lacks your {}; if a check needs that, {remedy}, and start again",
                text::list(&missing, 4)
            ))?;
        }
    }
    Ok(())
}

/// What would have a check load the user's own copy of the code, which no builder changes.
fn path_to_users_files(context: &RunContext) -> Option<String> {
    let (env, names_root) = (&context.repo.env, |text: &str| names_users_checkout(context, text));
    let mut definitions = context.brief().definitions.iter();
    if let Some(named) = definitions.find(|it| it.check.script().is_some_and(names_root)) {
        return Some(format!("a path in {}", named.id));
    }
    if let Some(name) = SEARCH_PATHS.iter().find(|it| env.get(it).is_some_and(names_root)) {
        return Some(format!("${name}"));
    }
    let python = env.get("VIRTUAL_ENV").or(env.get("CONDA_PREFIX"))?;
    let versions = files::children(&Path::new(python).join("lib"));
    let installed = versions.iter().flat_map(|it| files::children(&it.join("site-packages")));
    let mut links = installed.filter(|it| {
        let name = it.file_name().unwrap_or_default().to_string_lossy();
        name.ends_with(".pth") || name.starts_with("__editable__")
    });
    (links.any(|it| std::fs::read_to_string(it).is_ok_and(|it| names_root(&it))))
        .then(|| "an editable install in the active Python environment".into())
}

pub fn names_users_checkout(context: &RunContext, text: &str) -> bool {
    let root = context.repo.root.to_string_lossy();
    let ends = |c: char| c.is_whitespace() || "/:;'\"".contains(c);
    let starts = |c: char| !c.is_alphanumeric() && c != '.';
    text.match_indices(&*root).any(|(at, _)| {
        text[..at].chars().next_back().is_none_or(starts)
            && text[at + root.len()..].chars().next().is_none_or(ends)
    })
}
