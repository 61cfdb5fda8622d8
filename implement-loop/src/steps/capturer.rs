//! `steps` checks: an agent follows the prose, unless the script that it left last time still works.

use std::time::Instant;

use donewhen_shared::agent::{self, AgentTask, Answered};
use donewhen_shared::brief::{Capture, Check, Definition};
use donewhen_shared::check::{self, Observation};
use donewhen_shared::checkout::{Audience, Checkout};
use donewhen_shared::git::Change;
use donewhen_shared::role::Role;
use donewhen_shared::{Result, files, text};

use super::prompts;
use crate::run::{Recorder, RunAgents, RunContext};

const REPLAY: &str = "replay.sh";

/// `None` if it took an agent and none could be had.
pub fn capture(
    context: &RunContext,
    recorder: &Recorder,
    agents: Option<&RunAgents>,
    round: u32,
    checkout: &mut Checkout,
    definition: &Definition,
) -> Result<Option<Observation>> {
    let Check::Judged { capture: Capture::Steps(steps), .. } = &definition.check else {
        return Ok(None);
    };
    let kept_as = format!("replays/{}.sh", definition.id);
    // Browsers and simulators are one to a machine.
    let lock = context.repo.env.state_folder()?.join("capturer.lock");
    let _alone = context.wait_for_lock(&lock, "waiting for another run's capturer")?;
    let replay = recorder.read(&kept_as)?.filter(|script| !script.is_empty());
    if let Some(script) = replay {
        let observation =
            check::capture(checkout, &String::from_utf8_lossy(&script), definition.timeout)?;
        if observation.passed && !observation.captures.is_empty() {
            // The judge gets files alone, as from the capturer.
            return Ok(Some(Observation { output: String::new(), ..observation }));
        }
    }
    let Some(agents) = agents else { return Ok(None) };

    let captures = files::temporary_folder()?;
    let prompt = prompts::capturer(context, recorder, definition, steps, captures.path())?;
    let env = checkout.env().with("CAPTURES", captures.path());
    let task = AgentTask {
        round,
        definitions: vec![definition.id.clone()],
        writable: vec![captures.path().to_owned()],
        timeout: Some(definition.timeout),
        ..AgentTask::new(Role::Capturer, &checkout.folder(), env, prompt)
    };
    checkout.lay_assets(Audience::Checks)?;
    let started = Instant::now();
    // What a failed call left is no evidence, and must not be mixed with the next one's.
    let mut discard = || {
        files::children(captures.path()).iter().try_for_each(|it| files::remove(it))?;
        Ok(false)
    };
    let answered = agent::call(agents, &task, &mut discard);
    let changes = checkout.snapshot()?.changes;
    let edited: Vec<_> =
        changes.iter().filter(|it| it.before.is_some()).map(Change::name).collect();
    let tree = checkout.tree().to_owned();
    checkout.move_to(&tree)?;
    let Answered::Reply(reply) = answered? else { return Ok(None) };

    if !edited.is_empty() {
        let why = format!(
            "The capturer changed {}, so its evidence is not of this code, and was thrown away.",
            text::list(&edited, 5)
        );
        recorder.notice(&format!("{}: {why}", definition.id))?;
        return Ok(Some(Observation::failed(why)));
    }
    let script = captures.path().join(REPLAY);
    recorder.attach(kept_as, std::fs::read(&script).unwrap_or_default());
    recorder.commit(&format!("captured {}", definition.id))?;
    files::remove(&script)?;
    let mut observation =
        Observation { passed: true, took: started.elapsed(), ..Observation::default() };
    observation.collect(captures.path())?;
    if !observation.passed {
        observation.remark = format!("\nThe capturer said: {}", text::one_line(&reply, 1500));
    }
    Ok(Some(observation))
}
