//! Fills in `prompts/retro.md.j2`, and looks up the agent's quotations in what it was shown.

mod excerpt;
mod gather;

use std::collections::BTreeMap;

use donewhen_shared::role::Role;
use donewhen_shared::secrets::Secrets;
use donewhen_shared::{Result, settings, skills, template, text};
use serde_json::{Value, json};

use crate::finding::RetroFinding;
use crate::loaded_run::LoadedRun;
use crate::store::StoredRetro;
use excerpt::{Excerpt, PromptSection};

const TEMPLATE: &str = include_str!("../../prompts/retro.md.j2");
const SKILL: &str = include_str!("../../skills/retro.md");
const MOST_EARLIER_FINDINGS: usize = 10;

#[derive(Default)]
pub struct AnalystPrompt {
    skill: String,
    brief_name: String,
    earlier_findings: Vec<String>,
    sections: BTreeMap<&'static str, Value>,
    /// All that the agent may quote, with whitespace collapsed: excerpts first, then whole blocks.
    quotable: Vec<Excerpt>,
}

impl AnalystPrompt {
    /// `max_bytes` limits the excerpts from the run, and not the skill or the task.
    pub fn new(run: &LoadedRun, earlier: &[StoredRetro], max_bytes: usize) -> Result<Self> {
        let skill = skills::load(&run.repo.root, Role::Retro, SKILL)?.trim_end().to_owned();
        let mut earlier_findings = Vec::new();
        for finding in earlier.iter().flat_map(|it| &it.findings) {
            let line = text::one_line(&finding.summary, 300);
            if earlier_findings.len() < MOST_EARLIER_FINDINGS && !earlier_findings.contains(&line) {
                earlier_findings.push(line);
            }
        }
        let (mut sections, secrets) = (gather::sections(run)?, Secrets::from_env(&run.repo.env));
        for excerpt in sections.iter_mut().flat_map(|it| &mut it.excerpts) {
            excerpt.text = secrets.mask(&text::printable(&excerpt.text));
            excerpt.source = text::one_line(&excerpt.source, 200);
        }
        let brief_name = run.files.brief_name.clone();
        Ok(Self { skill, brief_name, earlier_findings, ..Self::with_sections(sections, max_bytes) })
    }

    /// Asks for findings or, given one and the user's objection to it, for a revision.
    pub fn render(&mut self, objection: Option<(&RetroFinding, &str)>) -> Result<String> {
        let objection = objection.map(|(finding, text)| {
            self.allow_quoting(Excerpt::new("your objection", text));
            let proposed = finding.as_proposed().to_string();
            json!({"finding": proposed, "edit_refused": finding.edit_refused, "text": text})
        });
        let values = json!({
            "skill": self.skill, "sections": self.sections, "objection": objection,
            "earlier_findings": self.earlier_findings, "brief_name": self.brief_name,
            "skills_folder": skills::FOLDER, "settings_file": settings::PROJECT_FILE,
        });
        template::render(&[("retro", TEMPLATE)], "retro", values)
    }

    /// The excerpt that holds a quotation. Whitespace is ignored, because models reflow lines. If a
    /// warning sign repeats the words, the result has the sign's cost and the original's source.
    pub fn find_quote(&self, quote: &str) -> Option<Excerpt> {
        let quote = text::one_line(quote, usize::MAX);
        let long_enough = quote.chars().filter(|c| c.is_alphanumeric()).count() >= 3;
        let mut matches = self.quotable.iter().filter(|it| long_enough && it.text.contains(&quote));
        let first = matches.clone().next()?;
        let original = matches.find(|it| !it.is_sign).unwrap_or(first);
        Some(Excerpt { source: original.source.clone(), ..first.clone() })
    }

    fn with_sections(mut sections: Vec<PromptSection>, max_bytes: usize) -> Self {
        excerpt::fit(&mut sections, max_bytes);
        let mut prompt = Self::default();
        for section in &sections {
            let is_cut = section.excerpts.iter().any(|it| it.text.is_empty());
            let contents = json!({"blocks": section.blocks(), "is_cut": is_cut});
            prompt.sections.insert(section.name, contents);
            section.excerpts.iter().for_each(|it| prompt.allow_quoting(it.clone()));
        }
        sections.iter().flat_map(PromptSection::blocks).for_each(|it| prompt.allow_quoting(it));
        prompt
    }

    fn allow_quoting(&mut self, excerpt: Excerpt) {
        self.quotable.push(Excerpt { text: text::one_line(&excerpt.text, usize::MAX), ..excerpt });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn prompt(mut excerpts: Vec<Vec<Excerpt>>, max_bytes: usize) -> AnalystPrompt {
        let names = ["facts", "interview", "brief", "skills", "project", "record"];
        let section =
            |name| PromptSection { name, weight: 1, excerpts: excerpts.pop().unwrap_or_default() };
        AnalystPrompt::with_sections(names.map(section).into(), max_bytes)
    }

    #[test]
    fn what_was_cut_cannot_be_quoted() {
        let round = |number: usize| Excerpt {
            priority: 100 - number,
            ..Excerpt::new(format!("round {number}"), format!("gap <{number}>\n {:x<200}", ""))
        };
        let short = vec![Excerpt::new("a", "first line"), Excerpt::new("a", "second line")];
        let mut prompt = prompt(vec![(1..=100).map(round).collect(), short], 3000);
        assert_eq!(prompt.find_quote("gap <100>  xxx").unwrap().source, "round 100");
        assert_eq!(prompt.find_quote("first line\nsecond").unwrap().source, "a");
        assert!(prompt.render(None).unwrap().contains("left out for length"));
        for quote in ["gap <1>", "", " . ", "The interview"] {
            assert!(prompt.find_quote(quote).is_none(), "{quote}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_excerpts_never_exceed_their_limit(
            max_bytes in 1000..20_000usize,
            sections in prop::collection::vec(
                prop::collection::vec(("[ab]", "[é語😀`\n]{1,3}", 0..1500usize), 0..25), 0..6),
        ) {
            let excerpt = |(source, unit, times): (String, String, _)| Excerpt::new(source, unit.repeat(times));
            let sections = sections.into_iter().map(|it| it.into_iter().map(excerpt).collect());
            let length = |sections| prompt(sections, max_bytes).render(None).unwrap().len();
            prop_assert!(length(sections.collect()) <= length(Vec::new()) + max_bytes);
        }
    }
}
