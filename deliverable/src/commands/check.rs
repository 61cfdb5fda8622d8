//! `deliverable check`: the lint and the dry run of any brief, and on request a wrong build.

use donewhen_shared::agent::{Agents, Caller};
use donewhen_shared::brief::{self, Brief, Bundle, Definition, Problem};
use donewhen_shared::settings::{NeededCommands, Settings};
use donewhen_shared::{Result, text};
use serde_json::json;

use super::cli::CheckBriefArgs;
use super::context::ProcessContext;
use crate::draft::{MAX_TEXT_BYTES, read_bytes};
use crate::drafting::User;
use crate::dry_run::{DryRun, DryRunVerdict, ScratchCheckouts, lint};
use crate::notes::Shortcut;
use crate::shortcuts::WrongBuild;
use crate::ui::{self, Ui};

pub fn check(context: &ProcessContext, args: &CheckBriefArgs) -> Result<u8> {
    let repo = context.repo();
    let root = repo.as_ref().map_or(&context.folder, |repo| &repo.root).clone();
    let path = context.brief_path(args.brief.as_deref(), &root)?;
    let tracked = repo.as_ref().map_or(Ok(Default::default()), |repo| repo.tracked())?;
    let loaded = Bundle::load(&path, &root, &tracked);
    let mut is_fooled = false;
    let (brief, dry_run) = match lint(loaded, &context.env, &context.runner)? {
        Err(problems) => {
            let source = read_bytes(&path, MAX_TEXT_BYTES).unwrap_or_default();
            (brief::parse(&source).brief, DryRun::of_problems(problems))
        }
        Ok(bundle) if args.no_run => (bundle.brief, DryRun::of_problems(bundle.warnings)),
        Ok(bundle) => {
            let (repo, cancel) = (repo?, &context.interrupt.cancel);
            let ui = Ui::unattended(&context.env, cancel);
            let settings = Settings::load(&context.flags, &context.env, Some(&root))?;
            repo.runner.sandbox.configure(settings.agents.sandbox, &settings.agents.writable)?;
            let scratch = ScratchCheckouts::new(&repo, "HEAD", Some(&path), &settings, cancel)?;
            scratch.uncommitted_warning()?.iter().for_each(|notice| ui.warn(notice));
            let mut dry_run = DryRun::run(&scratch, &bundle, &DryRun::default(), |it| ui.spin(it))?;
            dry_run.same_failures().iter().for_each(|line| ui.warn(line));
            if args.with_shortcuts && dry_run.is_sound() {
                let warnings = try_shortcuts(context, settings, &scratch, &dry_run.tried, &ui)?;
                is_fooled = !warnings.is_empty();
                dry_run.problems.extend(warnings);
            }
            (
                if dry_run.checks.is_empty() { bundle.brief } else { dry_run.tried.brief.clone() },
                dry_run,
            )
        }
    };
    if args.json {
        let definition = |it: &Definition| {
            let check = dry_run.checks.get(&it.id);
            let result = check.map_or(DryRunVerdict::NotRun, |check| check.verdict);
            let output = check.map(|check| &check.output);
            json!({"id": it.id, "title": it.title, "kind": it.check.kind(), "result": result, "output": output})
        };
        let definitions: Vec<_> = brief.definitions.iter().map(definition).collect();
        let result =
            json!({"title": brief.title, "definitions": definitions, "problems": dry_run.problems});
        ui::print(&result.to_string());
    } else {
        ui::print(&report(args, &context.display(&path), &brief, &dry_run, is_fooled));
    }
    Ok(if dry_run.is_sound() { 0 } else { 2 })
}

/// A warning for each statement that a wrong build breaks while the checks pass.
fn try_shortcuts(
    context: &ProcessContext,
    settings: Settings,
    scratch: &ScratchCheckouts,
    bundle: &Bundle,
    ui: &Ui,
) -> Result<Vec<Problem>> {
    let settings = settings.approved(NeededCommands::Agents, |_| Ok(false))?;
    let mut caller =
        Caller::new(Agents::new(&settings, &context.env, &context.runner)?, &scratch.cancel);
    caller.budget_usd = settings.run.budget;
    let written =
        WrongBuild::write(scratch, &caller, bundle, &ui.spin("Trying to fool the checks"));
    caller.cost().add_to_drafting(&scratch.repo)?;
    let written = written?;
    match &written {
        Ok(build) if build.gets_through() => ui.show_command(
            "A wrong build passes the checks. It starts:",
            &build.shortcuts[0].lines.join("\n"),
        ),
        Ok(_) => ui.say("No wrong build got through the checks."),
        Err(why) => ui.warn(&format!("No wrong build was tried ({why}).")),
    }
    let warning = |Shortcut { definition, wrong, .. }| {
        let line =
            bundle.brief.definitions.iter().find(|it| it.id == definition).map_or(0, |it| it.line);
        let fix = "make the check try that too, or make its inputs from `$SEED`";
        Problem::warning(line, format!("a wrong build passes: {wrong}"), fix)
            .in_definition(&definition)
    };
    Ok(written.into_iter().flat_map(|it| it.shortcuts).map(warning).collect())
}

fn report(
    args: &CheckBriefArgs,
    name: &str,
    brief: &Brief,
    dry_run: &DryRun,
    is_fooled: bool,
) -> String {
    let errors = dry_run.problems.iter().filter(|it| it.is_error()).count();
    let definitions = text::count(brief.definitions.len(), "definition");
    let conclusion = match errors {
        0 if args.no_run => format!("{name} reads well: {definitions}. No check was run."),
        0 if is_fooled => format!("{name} can be run, but a wrong build passes its checks."),
        0 => format!("{name} is ready to run: {definitions}."),
        _ => format!("{name} has {}.", text::count(errors, "problem")),
    };
    let parts =
        [ui::outcomes(brief, dry_run), brief::render_problems(name, &dry_run.problems), conclusion];
    let parts: Vec<_> = parts.iter().map(|it| it.trim_end()).filter(|it| !it.is_empty()).collect();
    parts.join("\n\n")
}
