//! Has an explainer say why a sealed check fails, and masks whatever it quotes.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use donewhen_shared::agent::{self, AgentTask, Asked};
use donewhen_shared::brief::{Definition, is_hidden_asset};
use donewhen_shared::ids::DefinitionId;
use donewhen_shared::record::{Event, Source, Verdict};
use donewhen_shared::role::Role;
use donewhen_shared::{Result, files, text};
use regex::{Captures, Regex};
use schemars::JsonSchema;
use serde::Deserialize;

use super::prompts;
use super::reply::cleaned;
use crate::run::{Recorder, RunAgents, RunContext};

const UNEXPLAINED: &str = "Its check is sealed, and no more can be said. Read the statement again.";
/// These are in most output, give nothing away, and are needed to say anything.
const COMMON_WORDS: &str = "a an and are as assert at be but by error expected fail failed fails \
    false for found from got if in input is it no not of on or output result return should test \
    than that the then this to true value wanted was when with";

static WORD: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"\p{N}+|\p{L}+"));

#[derive(Deserialize, JsonSchema)]
struct Explanation {
    gap: String,
}

pub fn explain(
    context: &RunContext,
    recorder: &Recorder,
    agents: &RunAgents,
    round: u32,
    ids: &[DefinitionId],
) -> Result<()> {
    let state = recorder.state();
    for definition in context.definitions(ids) {
        let verdict =
            state.rounds[round as usize].verdict(&definition.id).cloned().unwrap_or_default();
        let gap = if verdict.source == Source::Setup {
            verdict.gap
        } else if let Some(reply) = ask(context, recorder, agents, round, definition, &verdict)? {
            let public = [&context.brief().context, &definition.title, &definition.statement];
            mask(
                &reply,
                &sealed_text(context, recorder, definition, &verdict)?,
                &public.map(String::as_str).join("\n"),
            )
        } else {
            UNEXPLAINED.to_owned()
        };
        recorder.record(Event::Explained { round, id: definition.id.clone(), gap })?;
    }
    Ok(())
}

/// A command agent may not know this role, so no failure of its own pauses the run.
fn ask(
    context: &RunContext,
    recorder: &Recorder,
    agents: &RunAgents,
    round: u32,
    definition: &Definition,
    verdict: &Verdict,
) -> Result<Option<String>> {
    let empty = files::temporary_folder()?;
    let prompt = prompts::explainer(recorder, definition, &verdict.gap)?;
    let task = AgentTask {
        round,
        definitions: vec![definition.id.clone()],
        ..AgentTask::new(Role::Explainer, empty.path(), context.repo.env.clone(), prompt)
    };
    let fault =
        |reply: &Explanation| reply.gap.trim().is_empty().then(|| "its gap is empty".into());
    let why = match agent::ask(agents, &task, fault) {
        Ok(Asked::Valid(reply)) => return Ok(Some(cleaned(&reply.gap))),
        Ok(Asked::Halted) => return Ok(None),
        Ok(Asked::Unusable { why, .. }) => why,
        Err(error) => context.check_interrupt().map(|()| error.message)?,
    };
    let id = &definition.id;
    recorder.notice(&format!(
        "{id}: builders get no word on its failure, since the explainer gave none: {why}"
    ))?;
    Ok(None)
}

/// The check, all that it printed, and the hidden assets.
fn sealed_text(
    context: &RunContext,
    recorder: &Recorder,
    definition: &Definition,
    verdict: &Verdict,
) -> Result<String> {
    let output = verdict.output.as_ref().map(|path| recorder.read(path)).transpose()?.flatten();
    let assets = context.bundle().assets.iter().filter(|(name, _)| is_hidden_asset(name));
    let files =
        assets.map(|(_, asset)| &asset.bytes).chain(&output).map(|it| text::decode_lossy(it));
    Ok([definition.describe_check(), verdict.gap.clone()]
        .into_iter()
        .chain(files)
        .collect::<Vec<_>>()
        .join("\n"))
}

/// Masks each word and number of `sealed`, unless the builder has it from `public` anyway. Any word
/// could be an expected value, so none is taken for harmless by its look.
fn mask(reply: &str, sealed: &str, public: &str) -> String {
    let words = |text: &str| {
        WORD.find_iter(text).map(|it| it.as_str().to_lowercase()).collect::<BTreeSet<_>>()
    };
    let mut hidden = words(reply);
    hidden = &(&hidden & &words(sealed)) - &words(&format!("{public} {COMMON_WORDS}"));
    let shown = |found: &Captures| match &found[0] {
        word if hidden.contains(&word.to_lowercase()) => "[sealed]".to_owned(),
        word => word.to_owned(),
    };
    WORD.replace_all(reply, shown).into_owned()
}

#[test]
fn what_the_check_holds_is_masked_unless_the_statement_says_it() {
    let sealed = "test \"$(mul 7 8)\" = 5656\nwanted Banana, got 15";
    assert_eq!(
        mask(
            "mul(7, 8) should be x5656 or BANANA; it adds, and got 15",
            sealed,
            "`mul` multiplies"
        ),
        "mul([sealed], [sealed]) should be x[sealed] or [sealed]; it adds, and got [sealed]"
    );
}
