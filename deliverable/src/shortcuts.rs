//! Tries a brief against a wrong build: an agent writes the laziest one that it can, and code runs the
//! checks on it. What the agent says counts only where the checks let its build through.

use std::collections::BTreeSet;

use donewhen_shared::agent::{AgentTask, CallProgress, Caller};
use donewhen_shared::brief::{Bundle, Definition};
use donewhen_shared::check::{self, Protection, Verified};
use donewhen_shared::checkout::Audience;
use donewhen_shared::ids::{DefinitionId, TreeId};
use donewhen_shared::role::Role;
use donewhen_shared::{Result, skills, template, text};
use serde_json::json;

use crate::dry_run::{ScratchCheckouts, Spinner};
use crate::notes::Shortcut;

pub const SKILL: &str = include_str!("../skills/shortcutter.md");
const TEMPLATE: (&str, &str) = ("shortcutter", include_str!("../prompts/shortcutter.md.j2"));
const LONGEST_DIFF: usize = 20_000;
const MOST_LINES_SHOWN: usize = 4;

pub struct WrongBuild {
    tree: TreeId,
    pub diff: String,
    /// What it gets wrong although the checks passed it.
    pub shortcuts: Vec<Shortcut>,
    /// The definitions that it claims to break, and those that it left undone. Neither kind fails
    /// on account of another's statement.
    own_failures: BTreeSet<DefinitionId>,
}

impl WrongBuild {
    /// Has the shortcutter write one. The inner error says why it wrote none.
    pub fn write(
        scratch: &ScratchCheckouts,
        caller: &Caller,
        bundle: &Bundle,
        spinner: &Spinner,
    ) -> Result<std::result::Result<Self, String>> {
        let (repo, brief) = (&scratch.repo, &bundle.brief);
        let mut checkout = scratch.checkout("shortcut", bundle.clone())?;
        checkout.prepare()?;
        checkout.lay_assets(Audience::Builders)?;
        checkout.begin("a wrong build")?;
        let describe = |it: &Definition| {
            let check = (!it.hidden).then(|| it.describe_check().trim_end().to_owned());
            json!({"id": it.id, "title": it.title, "statement": it.statement.trim(), "check": check})
        };
        let values = json!({
            "skill": skills::load(&repo.root, Role::Shortcutter, SKILL)?.trim(),
            "title": brief.title,
            "context": brief.context.trim(),
            "definitions": Vec::from_iter(brief.definitions.iter().map(describe)),
        });
        let prompt = template::render(&[TEMPLATE], TEMPLATE.0, values)?;
        let definitions = brief.definitions.iter().map(|it| it.id.clone()).collect();
        let task = AgentTask {
            definitions,
            ..AgentTask::new(Role::Shortcutter, checkout.path(), checkout.env(), prompt)
        };
        let reply = match caller.call(&task, spinner) {
            // A command agent may not know this role.
            Err(error) if !scratch.cancel.is_set() => return Ok(Err(error.message)),
            reply => reply?,
        };
        let tree = checkout.snapshot()?.tree;
        drop(checkout);
        let diff = repo.diff(&scratch.base, &tree, LONGEST_DIFF)?;
        let added =
            diff.lines().filter(|it| !it.starts_with("+++")).filter_map(|it| it.strip_prefix('+'));
        let lines: Vec<_> = added
            .filter(|it| !it.trim().is_empty())
            .take(MOST_LINES_SHOWN)
            .map(Into::into)
            .collect();
        let shortcut = |(definition, wrong)| Shortcut {
            definition,
            wrong,
            lines: lines.clone(),
            stopped_by: None,
        };
        let shortcuts: Vec<_> =
            claims(&reply, &brief.definitions).into_iter().map(shortcut).collect();
        let own_failures = shortcuts.iter().map(|it| it.definition.clone()).collect();
        let mut build = Self { tree, diff, shortcuts, own_failures };
        if !build.shortcuts.is_empty() {
            let verified = build.verify(scratch, bundle, spinner)?;
            let is_undone = |it: &&Definition| {
                !it.hidden
                    && !verified.guards.contains(&it.id)
                    && verified.gaps.get(&it.id).is_some_and(Option::is_some)
            };
            build
                .own_failures
                .extend(brief.definitions.iter().filter(is_undone).map(|it| it.id.clone()));
            build.note_what_stops_it(&verified);
            // Only a judge could pass a soft check.
            build
                .shortcuts
                .retain(|it| it.stopped_by.is_none() && verified.gaps.contains_key(&it.definition));
        }
        Ok(Ok(build))
    }

    pub fn gets_through(&self) -> bool {
        self.shortcuts.iter().any(|it| it.stopped_by.is_none())
    }

    /// Runs the checks of a later draft on the same tree.
    pub fn try_again(
        &mut self,
        scratch: &ScratchCheckouts,
        bundle: &Bundle,
        spinner: &Spinner,
    ) -> Result<()> {
        let verified = self.verify(scratch, bundle, spinner)?;
        self.note_what_stops_it(&verified);
        Ok(())
    }

    fn verify(
        &self,
        scratch: &ScratchCheckouts,
        bundle: &Bundle,
        spinner: &Spinner,
    ) -> Result<Verified> {
        let (repo, start) = (&scratch.repo, scratch.as_start());
        let protection = Protection::new(repo, &start, &bundle.brief)?;
        let tree = protection.enforce(repo, &start, &self.tree)?.tree;
        let show = |words: &str| spinner(CallProgress::Activity(words));
        check::verify(&scratch.checkouts(bundle.clone()), &protection, &scratch.base, &tree, &show)
    }

    fn note_what_stops_it(&mut self, verified: &Verified) {
        let failures = || verified.gaps.iter().filter_map(|(id, gap)| Some((id, gap.as_ref()?)));
        for shortcut in &mut self.shortcuts {
            let own = failures().find(|(id, _)| **id == shortcut.definition);
            let other = || failures().find(|(id, _)| !self.own_failures.contains(*id));
            shortcut.stopped_by = own.or_else(other).map(|(id, gap)| {
                let words =
                    gap.lines().rfind(|line| !line.trim().is_empty() && !line.starts_with('['));
                format!(
                    "{id}{}",
                    words.map(|it| format!(" ({})", text::one_line(it, 120))).unwrap_or_default()
                )
            });
        }
    }
}

/// A reply's first `WRONG D1: …` line for each definition.
fn claims(reply: &str, definitions: &[Definition]) -> Vec<(DefinitionId, String)> {
    let claim = |definition: &Definition| {
        let words =
            reply.lines().filter_map(|line| line.split_once(':')).find_map(|(mark, words)| {
                let ids = mark.trim_matches([' ', '\t', '-', '*', '`']).strip_prefix("WRONG ")?;
                ids.split([' ', ','])
                    .any(|id| id.eq_ignore_ascii_case(&definition.id))
                    .then_some(words)
            })?;
        Some((definition.id.clone(), text::one_line(words.trim_start_matches(['*', '`']), 800)))
    };
    definitions.iter().filter_map(claim).collect()
}
