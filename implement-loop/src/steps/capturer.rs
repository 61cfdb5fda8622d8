//! `steps` checks: an agent follows the prose, unless the script that it left last time still works.

use std::time::Instant;

use donewhen_shared::agent::Role;
use donewhen_shared::brief::{Capture, Check, Definition};
use donewhen_shared::check::run::{self, Observation};
use donewhen_shared::checkout::{Audience, Checkout};
use donewhen_shared::git::Change;
use donewhen_shared::{Context, Result, files, text};

use super::check::Survey;
use super::prompts;
use crate::run::{Answered, Errand};

const REPLAY: &str = "replay.sh";

/// `None` if it took an agent and none could be had.
pub fn capture(
    survey: &Survey,
    checkout: &mut Checkout,
    definition: &Definition,
) -> Result<Option<Observation>> {
    let Check::Judged { capture: Capture::Steps(steps), .. } = &definition.check else {
        return Ok(None);
    };
    let (run, kept_as) = (survey.run, format!("replays/{}.sh", definition.id));
    // Browsers and simulators are one to a machine.
    let lock = run.repo.env.state_folder()?.join("capturer.lock");
    let _alone = run.queue_for(lock, "waiting for another run's capturer")?;
    let replay = run.journal().read(&kept_as)?.filter(|script| !script.is_empty());
    if let Some(script) = replay {
        let seen = run::capture(checkout, &String::from_utf8_lossy(&script), definition.timeout)?;
        if seen.passed && !seen.captures.is_empty() {
            // The judge gets files alone, as from the capturer.
            return Ok(Some(Observation { output: String::new(), ..seen }));
        }
    }
    if !survey.agents {
        return Ok(None);
    }

    let captures = tempfile::tempdir().context("make a temporary folder")?;
    let served =
        if run.brief().serve.is_some() { "The app is up on localhost, port `$PORT`. " } else { "" };
    let prompt = format!(
        "# What the evidence is for\n\n{}# Steps\n\n{}\n\n{served}`$CAPTURES` is {}\n",
        prompts::statement(definition),
        steps.trim(),
        captures.path().display(),
    );
    let env = checkout.env().with("CAPTURES", captures.path());
    let errand = Errand {
        definitions: vec![definition.id.clone()],
        writable: vec![captures.path().to_owned()],
        timeout: Some(definition.timeout),
        ..Errand::new(Role::Capturer, survey.round, &checkout.folder(), env, prompt)
    };
    checkout.lay_assets(Audience::Checks)?;
    let started = Instant::now();
    // What a failed call left is no evidence, and must not be mixed with the next one's.
    let mut discard = || {
        files::children(captures.path()).iter().try_for_each(|it| files::remove(it))?;
        Ok(false)
    };
    let answered = run.minding_the_stash(|| run.call(&errand, &mut discard))?;
    let changes = checkout.snapshot()?.changes;
    let edited: Vec<_> =
        changes.iter().filter(|it| it.before.is_some()).map(Change::name).collect();
    if !edited.is_empty() {
        run.notice(&format!(
            "{}: the capturer edited {}; that is undone, but its evidence may show the edit",
            definition.id,
            text::list(&edited, 5)
        ))?;
    }
    let tree = checkout.tree().to_owned();
    checkout.move_to(&tree)?;
    let Answered::Reply(said) = answered? else { return Ok(None) };

    let script = captures.path().join(REPLAY);
    {
        let mut journal = run.journal();
        journal.attach(&kept_as, &std::fs::read(&script).unwrap_or_default());
        journal.commit(&format!("captured {}", definition.id), None)?;
    }
    files::remove(&script)?;
    let mut seen = Observation { passed: true, took: started.elapsed(), ..Observation::default() };
    seen.collect(captures.path())?;
    if !seen.passed {
        seen.remark = format!("\nThe capturer said: {}", text::one_line(&said, 1500));
    }
    Ok(Some(seen))
}
