//! `hook arm`, `hook stop` and `hook disarm`: the checks decide when the user's own agent may stop.

use std::collections::BTreeMap;
use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use donewhen_shared::brief::{Bundle, Kind};
use donewhen_shared::git::Repo;
use donewhen_shared::ids::{CommitId, Stamp};
use donewhen_shared::process::{Interrupt, Runner};
use donewhen_shared::{Error, OrLog, Result, files, text};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::context::CommandContext;
use super::start;
use crate::cli::WorkArgs;
use crate::driver::{Inspection, Measured, base, earlier_briefs, freeze};
use crate::policy::hook::FailedStops;
use crate::store::saved_brief::{self, BriefOrigin};
use crate::store::{read_json, write_json};
use crate::view;
use crate::view::verification::Verification;

/// In the checkout's own git folder, so that each worktree is armed by itself.
const FOLDER: &str = "donewhen-hook";
const ARMED: &str = "armed.json";
const STOPS: &str = "stops.json";
const LARGEST_EVENT: u64 = 16 << 20;
/// Claude Code passes on 30 KB of a hook's reason.
const ROOM_FOR_GAPS: usize = 24_000;

/// All that is frozen beside the brief, so that the agent cannot change what it is held to.
#[derive(Serialize, Deserialize)]
struct Armed {
    base: Option<CommitId>,
    keeps: Vec<Stamp>,
    settings: BTreeMap<String, String>,
    measured: Measured,
}

pub fn arm(context: &CommandContext, args: &WorkArgs) -> Result<u8> {
    let (repo, interrupt) = (context.repo()?, Interrupt::listen()?);
    let (settings, path) = (
        context.settings(Some(&repo))?,
        start::find_brief(args.brief.clone(), &repo, &context.folder)?,
    );
    let (bundle, origin) =
        (start::load_brief(&path, &repo, &context.folder)?, BriefOrigin::of(&repo, &path, false)?);
    let keeps = earlier_briefs::kept_runs(&repo, &origin, &bundle.brief.links.kept_briefs)?;
    let whole = freeze::complete(&repo, &settings, bundle.clone(), &keeps)?;
    let all = &whole.brief.definitions;
    let (hard, soft): (Vec<_>, Vec<_>) = all.iter().partition(|it| it.check.kind() == Kind::Hard);
    let (held, soft) =
        (text::count(hard.len(), "check"), Vec::from_iter(soft.iter().map(|it| it.id.to_string())));
    if hard.is_empty() {
        return Err(Error::usage("every definition needs a judge, and the hook calls no model")
            .hint("add a shell check, or start a run with `implement-loop`"));
    }
    let (base, frozen) =
        (base::find(&repo, args.base.as_deref(), &origin, Some(&bundle))?.0, settings.freeze());
    let measured =
        Inspection::open(&repo, settings, None, (whole, &origin), base.clone(), &interrupt)?
            .measure();
    if let Some(code) = interrupt.exit_code() {
        return Ok(code);
    }
    let (folder, armed) =
        (repo.git_path(FOLDER)?, Armed { base, keeps, settings: frozen, measured: measured? });
    saved_brief::save(&folder, &bundle, &origin)?;
    write_json(&folder.join(ARMED), &armed)?;
    let title = text::one_line(&bundle.brief.title, 100);
    view::print(&format!("Armed: before it stops, an agent must pass the {held} of \"{title}\"."));
    if !soft.is_empty() {
        view::print(&format!(
            "The hook calls no judge, so it does not check {}.",
            text::list(&soft, 8)
        ));
    }
    Ok(0)
}

pub fn disarm(context: &CommandContext) -> Result<u8> {
    let folder = context.repo()?.git_path(FOLDER)?;
    let was_armed = folder.join(ARMED).exists();
    files::remove(&folder)?;
    view::print(if was_armed {
        "Disarmed: agents may stop here again."
    } else {
        "The hook is not armed here."
    });
    Ok(0)
}

/// Always exits with 0, and blocks only on checks that it has seen fail.
pub fn stop(context: &CommandContext) -> u8 {
    let Some((repo, folder)) = find_armed(context) else { return 0 };
    let reply = decide(context, &repo, &folder).unwrap_or_else(|error| {
        message(&format!("The work is not checked, so it may not be done.\n{}", error.render()))
    });
    view::print_json(&reply);
    0
}

fn find_armed(context: &CommandContext) -> Option<(Repo, PathBuf)> {
    if context.env.get("LOOP_ROLE").is_some() || std::io::stdin().is_terminal() {
        return None;
    }
    // The first value is enough, so a host may keep its end open.
    let input = serde_json::Deserializer::from_reader(std::io::stdin().lock().take(LARGEST_EVENT));
    let event: Value = input.into_iter().next()?.ok()?;
    // The agent may have left the project, and some hosts start a hook in the plugin's folder.
    let mut places = vec![event["cwd"].as_str()?];
    places.extend(context.env.get("CLAUDE_PROJECT_DIR"));
    places.dedup();
    // A runner protects the first project that it is used for, so the search has one of its own.
    places.into_iter().find_map(|place| {
        let repo = Repo::discover(place.as_ref(), &context.env, &Runner::default()).ok()?;
        let folder = repo.git_path(FOLDER).ok().filter(|it| it.join(ARMED).exists())?;
        Some((Repo::discover(&repo.root, &context.env, &context.runner).ok()?, folder))
    })
}

fn decide(context: &CommandContext, repo: &Repo, folder: &Path) -> Result<Value> {
    let damaged = || {
        Error::failed("the hook's files are damaged").hint("run `implement-loop hook arm` again")
    };
    let Armed { base, keeps, settings, measured } =
        read_json(&folder.join(ARMED)).ok_or_else(damaged)?;
    let (settings, (bundle, origin)) =
        (context.settings(None)?.thaw(&settings)?, saved_brief::load(folder)?);
    let (bundle, interrupt) =
        (freeze::complete(repo, &settings, bundle, &keeps)?, Interrupt::listen()?);
    let result =
        Inspection::open(repo, settings, None, (bundle.clone(), &origin), base, &interrupt)?
            .inspect(measured)?;
    let mut stops: FailedStops = read_json(&folder.join(STOPS)).unwrap_or_default();
    let verdict = match result.passed {
        true => "Every check passes.".into(),
        false => match stops.add(&result.render()) {
            Some(why) => format!("The job is not done, but the agent may stop, because {why}."),
            None => {
                // A count that cannot be saved would never reach its end.
                write_json(&folder.join(STOPS), &stops)?;
                return Ok(json!({"decision": "block", "reason": reason(&bundle, &result)}));
            }
        },
    };
    files::remove(folder).or_log("disarm the hook");
    Ok(message(&format!("{verdict}\n{}", text::clip(&result.render(), 4000))))
}

/// What the agent is told.
fn reason(bundle: &Bundle, result: &Verification) -> String {
    let failed =
        Vec::from_iter(result.definitions.iter().filter_map(|it| Some((it, it.gap.as_ref()?))));
    let mut parts = vec![format!(
        "The job \"{}\" is not done, so go on with it.",
        text::one_line(&bundle.brief.title, 200)
    )];
    for (definition, gap) in &failed {
        let is_sealed =
            bundle.brief.definitions.iter().any(|it| it.id == definition.id && it.sealed);
        let gap = text::fenced("text", &text::clip(gap, ROOM_FOR_GAPS / failed.len()));
        let gap =
            if is_sealed { "Its output is sealed: meet its statement." } else { gap.trim_end() };
        parts.push(format!(
            "{} fails: {}\n{gap}",
            definition.id,
            text::one_line(&definition.title, 200)
        ));
    }
    if !result.changed_checks.is_empty() {
        parts.push(format!(
            "These are protected, and were checked without your changes: {}",
            text::list(&result.changed_checks, 20)
        ));
    }
    text::printable(&parts.join("\n\n"))
}

/// What the user is told, as the agent stops.
fn message(text: &str) -> Value {
    json!({ "systemMessage": format!("donewhen: {text}") })
}
