//! A queue's entries, from briefs, from issues or from milestones.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use donewhen_deliverable::Wishes;
use donewhen_shared::brief::Bundle;
use donewhen_shared::cancel::Cancel;
use donewhen_shared::git::Repo;
use donewhen_shared::settings::Settings;
use donewhen_shared::{Error, Result, text};

use crate::cli::QueueArgs;
use crate::commands::context::CommandContext;
use crate::commands::start;
use crate::driver::{earlier_briefs, freeze};
use crate::policy::queue::{Entry, Goal, in_circles};
use crate::remote::Remote;
use crate::remote::issues::{Issue, Tracker};
use crate::store::saved_brief::BriefOrigin;
use crate::view;

const MOST_ENTRIES: usize = 1000;

type Briefs = Vec<(Bundle, BriefOrigin)>;

/// The error names every problem of every brief.
pub fn of_briefs(
    context: &CommandContext,
    repo: &Repo,
    settings: &Settings,
    args: &QueueArgs,
) -> Result<(Vec<Entry>, Briefs)> {
    refuse_too_many(args.briefs.len())?;
    let (mut paths, mut entries) = (Vec::<PathBuf>::new(), Vec::new());
    for typed in &args.briefs {
        let path = context.folder.join(typed);
        // Patterns that overlap name a file twice.
        if !paths.iter().any(|it| real(it) == real(&path)) {
            paths.push(path);
            entries.push(Entry {
                name: text::one_line(&typed.to_string_lossy(), 200),
                ..Entry::default()
            });
        }
    }
    let (mut briefs, mut problems, queued) =
        (Vec::new(), Vec::new(), Vec::from_iter(paths.iter().map(real)));
    for (path, entry) in paths.iter().zip(&mut entries) {
        let Ok(bundle) = start::load_brief(path, repo, &context.folder) else {
            let fault = if path.exists() { "has the errors above" } else { "does not exist" };
            problems.push(format!("{} {fault}", entry.name));
            continue;
        };
        let origin = BriefOrigin::of(repo, path, args.commit_assets)?;
        problems.extend(link(repo, entry, &bundle, &origin, &queued)?);
        if let Err(error) = freeze::complete(repo, settings, bundle.clone(), &entry.kept_runs) {
            problems.push(format!("{}: {}", entry.name, error.and_hint("; ")));
        }
        entry.title = bundle.brief.title.clone();
        briefs.push((bundle, origin));
    }
    let circle =
        Vec::from_iter(in_circles(&entries).into_iter().map(|it| entries[it].name.as_str()));
    if !circle.is_empty() {
        problems.push(format!(
            "`After` goes in a circle through {}; take one out",
            text::list(&circle, 20)
        ));
    }
    if problems.is_empty() {
        return Ok((entries, briefs));
    }
    Err(Error::usage(format!(
        "the queue cannot be run as it is; nothing was started\n  {}",
        problems.join("\n  ")
    )))
}

/// Finds each brief that this one names, in the queue or among those that have landed. Returns the problems.
fn link(
    repo: &Repo,
    entry: &mut Entry,
    bundle: &Bundle,
    origin: &BriefOrigin,
    queued: &[PathBuf],
) -> Result<Vec<String>> {
    let (links, mut problems) = (&bundle.brief.links, Vec::new());
    let named: BTreeMap<_, _> = (links.after.iter().map(|it| (it, false)))
        .chain(links.kept_briefs.iter().map(|it| (it, true)))
        .collect();
    for (typed, is_kept) in named {
        let places = earlier_briefs::places(repo, origin, typed);
        if let Some(other) =
            places.iter().find_map(|place| queued.iter().position(|it| *it == real(place)))
        {
            entry.after.push(other);
            entry.keeps.extend(is_kept.then_some(other));
        } else if let Some(stamp) = earlier_briefs::landed(repo, origin, typed)? {
            entry.kept_runs.extend(is_kept.then_some(stamp));
        } else {
            let (option, typed) =
                (if is_kept { "Keeps" } else { "After" }, text::one_line(typed, 200));
            let fix = if places.iter().any(|it| it.exists()) {
                "add it to the queue"
            } else {
                "there is no such file"
            };
            problems.push(format!(
                "{}: `{option}` names {typed}, which has not landed done; {fix}",
                entry.name
            ));
        }
    }
    Ok(problems)
}

/// A brief is shell, so only the issues of people who may write to the project are taken.
pub fn of_issues(
    repo: &Repo,
    settings: &Settings,
    branch: &str,
    label: &str,
    cancel: &Cancel,
) -> Result<Vec<Entry>> {
    let tracker = Tracker { repo, remote: Remote::find(repo, settings, branch)?, cancel };
    let (issues, mut writers, mut entries) =
        (tracker.open_issues(label)?, BTreeMap::new(), Vec::new());
    refuse_too_many(issues.len())?;
    for Issue { number, title, body, user, .. } in issues {
        let (name, login) = (format!("#{number}"), user.map(|it| it.login).unwrap_or_default());
        let leave_out =
            |why: String| view::tell(&text::one_line(&format!("! {name} is left out: {why}"), 400));
        let proposals = [
            "log",
            "-1",
            "--no-show-signature",
            "--format=%S",
            "--branches=donewhen/*",
            "--remotes=*/donewhen/*",
        ];
        let proposal = repo.git(&proposals).args([format!("--grep=^Closes: {name}$")]).text()?;
        match writers.entry(login.clone()).or_insert_with(|| tracker.may_write(&login)) {
            Ok(true) if proposal.is_empty() => {
                let (title, spec) = (
                    text::one_line(&title, 200),
                    format!("# {title}\n\n{}", body.unwrap_or_default()),
                );
                let wishes = Wishes::default()
                    .with_goal(&title)
                    .with_public_spec(&format!("issue-{number}.md"), &spec);
                let goal = Some(Goal { wishes, closes: Some(name.clone()) });
                entries.push(Entry { name, title, goal, ..Entry::default() });
            }
            Ok(true) => leave_out(format!("the branch {proposal} closes it already")),
            Ok(false) => leave_out(format!("its author, {login}, may not write to the repository")),
            Err(error) => leave_out(format!(
                "it is not known whether {login} may write to the repository; {error}"
            )),
        }
    }
    Ok(entries)
}

/// Each waits for the one before it, and keeps its promises, which include those of all before that.
pub fn of_milestones(milestones: Vec<Wishes>) -> Vec<Entry> {
    let entry = |(place, wishes): (usize, Wishes)| Entry {
        name: format!("M{}", place + 1),
        title: wishes.title(),
        after: Vec::from_iter(place.checked_sub(1)),
        keeps: Vec::from_iter(place.checked_sub(1)),
        kept_runs: Vec::new(),
        goal: Some(Goal { wishes, closes: None }),
    };
    milestones.into_iter().enumerate().map(entry).collect()
}

fn real(path: impl AsRef<Path>) -> PathBuf {
    path.as_ref().canonicalize().unwrap_or(path.as_ref().into())
}

fn refuse_too_many(count: usize) -> Result<()> {
    let error = Error::usage(format!(
        "a queue takes at most {MOST_ENTRIES} briefs or issues, and these are {count}"
    ));
    if count > MOST_ENTRIES { Err(error.hint("make several queues of them")) } else { Ok(()) }
}
