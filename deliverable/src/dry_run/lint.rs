//! Finds what is wrong with a brief without running any of it.

use std::path::Path;
use std::time::Duration;

use donewhen_shared::brief::{Bundle, Problem};
use donewhen_shared::env::Env;
use donewhen_shared::process::{Ending, Job, Runner, Supervision};
use donewhen_shared::shell::Script;
use donewhen_shared::{Result, text};

/// A usable brief, or all of its problems.
pub type LoadedBrief = std::result::Result<Bundle, Vec<Problem>>;

/// Adds shell syntax errors and missing assets to what the parser found.
pub fn lint(loaded: LoadedBrief, env: &Env, runner: &Runner) -> Result<LoadedBrief> {
    let Ok(mut bundle) = loaded else { return Ok(loaded) };
    let (brief, mut problems) = (&bundle.brief, Vec::new());
    let sections = brief.sections().map(|(name, script)| (name, None, Some(script)));
    let checks = brief.definitions.iter().map(|it| ("the check", Some(it), it.check.script()));
    for (name, definition, script) in sections.chain(checks) {
        let Some(script) = script else { continue };
        let syntax = syntax_error(script, env, runner)?.map(|it| (it, "fix the shell syntax"));
        let asset = missing_asset(script, &bundle).map(|asset| {
            (format!("there is no asset `{asset}`"), "put it among the assets, or correct its name")
        });
        for (why, fix) in syntax.into_iter().chain(asset) {
            let line = definition.map_or(0, |it| it.line);
            let problem = Problem::error(line, format!("{name} is broken: {why}"), fix);
            problems.push(Problem { definition: definition.map(|it| it.id.clone()), ..problem });
        }
    }
    let is_sound = problems.is_empty();
    bundle.warnings.append(&mut problems);
    bundle.warnings.sort_by_key(|problem| problem.line);
    Ok(if is_sound { Ok(bundle) } else { Err(bundle.warnings) })
}

/// `-n` reads a script and runs none of it.
fn syntax_error(script: &str, env: &Env, runner: &Runner) -> Result<Option<String>> {
    let Some(shell) = env.which("bash") else { return Ok(None) };
    let options = ["-n", "-O", "extglob"];
    let (name, env) = (format!("{}: ", shell.display()), env.clone().with("LC_ALL", "C"));
    let mut job = Job::new(shell, Path::new("/"), env, Duration::from_secs(60)).args(options);
    (job.stdin, job.supervision) = (format!("{script}\n").into(), Supervision::Group);
    let output = runner.run(job)?;
    let message = text::one_line(&output.stderr.text().replace(&name, ""), 300);
    Ok(matches!(output.ending, Ending::Exited(1..)).then_some(message))
}

/// An asset that the script names literally and that nothing provides.
fn missing_asset<'a>(script: &'a str, bundle: &Bundle) -> Option<&'a str> {
    // A prefix is enough: the name may go on with a space, a variable or a wildcard.
    let exists = |start: &str| bundle.assets.keys().any(|name| name.starts_with(start));
    let names = Script::parse(script).paths_needed_in("ASSETS").into_iter();
    names.filter(|name| !name.starts_with('.')).find(|name| !exists(name))
}
