//! All that the agent is given about a run, cut to a size that does not grow with the run. It is
//! also what quotations are looked up in.

use donewhen_shared::ids::DefinitionId;
mod gather;

use donewhen_shared::secrets::Secrets;
use donewhen_shared::text;

use crate::facts::Spent;
use crate::study::Study;

/// The heading and fence of a block, and the marks where something was cut.
const OVERHEAD: usize = 80;
/// Less of a passage than this says nothing.
const LEAST: usize = 160;
const OMISSION: &str = "[… left out for length …]";

#[derive(Debug, Clone, Default)]
pub struct Passage {
    /// Such as `the interview`. Neighbours with the same source share a block.
    pub source: String,
    pub text: String,
    pub definitions: Vec<DefinitionId>,
    /// For a sign, what it cost.
    pub spent: Option<Spent>,
    /// When not all fit, the lowest are kept.
    pub priority: usize,
}

struct Section {
    title: &'static str,
    /// Its claim on the room, against the other sections'.
    weight: usize,
    passages: Vec<Passage>,
}

pub struct Dossier {
    pub text: String,
    /// The passages that were kept, then the whole blocks, each with its spacing squeezed.
    index: Vec<Passage>,
}

impl Passage {
    pub fn new(source: impl Into<String>, text: impl Into<String>) -> Self {
        Self { source: source.into(), text: text.into(), ..Self::default() }
    }

    fn size(&self) -> usize {
        // A fence is longer than any run of backticks within it.
        let fence = self.text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        self.source.len() + self.text.len() + 2 * fence + OVERHEAD
    }
}

impl Dossier {
    /// In at most `room` bytes.
    pub fn compile(study: &Study, room: usize) -> donewhen_shared::Result<Self> {
        let (mut sections, secrets) =
            (gather::sections(study)?, Secrets::from_env(&study.repo.env));
        for passage in sections.iter_mut().flat_map(|it| &mut it.passages) {
            passage.text = secrets.mask(&text::printable(&passage.text));
            passage.source = text::one_line(&passage.source, 200);
        }
        Ok(Self::fit(sections, room))
    }

    /// The passage that holds a quotation. Models reflow lines, so spacing does not count. If a
    /// sign repeats the words, it says what they cost, and the original where they came from.
    pub fn find(&self, quote: &str) -> Option<Passage> {
        let quote = squeeze(quote);
        let says_something = quote.chars().filter(|c| c.is_alphanumeric()).count() >= 3;
        let mut holders = self.index.iter().filter(|it| says_something && it.text.contains(&quote));
        let first = holders.clone().next()?;
        let original = holders.find(|it| it.source != gather::SIGNS).unwrap_or(first);
        Some(Passage { source: original.source.clone(), ..first.clone() })
    }

    pub fn admit(&mut self, passage: Passage) {
        self.index.push(Passage { text: squeeze(&passage.text), ..passage });
    }

    fn fit(mut sections: Vec<Section>, room: usize) -> Self {
        sections.iter_mut().for_each(|it| it.passages.retain(|it| !it.text.trim().is_empty()));
        sections.retain(|it| !it.passages.is_empty());
        let mut left = room.saturating_sub(sections.len() * OVERHEAD);
        // The modest sections go first, and what they leave is shared among the rest.
        let mut weights: usize = sections.iter().map(|it| it.weight).sum();
        let mut by_need: Vec<_> = sections.iter_mut().collect();
        by_need.sort_by_cached_key(|it| it.size() / it.weight);
        for section in by_need {
            section.cut(left * section.weight / weights);
            (left, weights) = (left - section.size(), weights - section.weight);
        }
        let (mut dossier, mut blocks) =
            (Self { text: String::new(), index: Vec::new() }, Vec::new());
        for Section { title, passages, .. } in sections {
            dossier.text += &format!("# {title}\n\n");
            for group in passages.chunk_by(|a, b| a.source == b.source) {
                let mut parts: Vec<_> = group.iter().map(|it| it.text.as_str()).collect();
                if parts.iter().all(|it| it.is_empty()) {
                    continue;
                }
                parts.dedup_by(|a, b| a.is_empty() && b.is_empty());
                let parts = parts.iter().map(|it| if it.is_empty() { OMISSION } else { it });
                let block = Passage::new(&group[0].source, Vec::from_iter(parts).join("\n"));
                dossier.text +=
                    &format!("From {}:\n{}\n", block.source, text::fenced("", &block.text));
                blocks.push(block);
            }
            if passages.iter().any(|it| it.text.is_empty()) {
                dossier.text += "Some of this section is left out for length.\n\n";
            }
            passages.into_iter().for_each(|it| dossier.admit(it));
        }
        blocks.into_iter().for_each(|it| dossier.admit(it));
        dossier
    }
}

impl Section {
    fn size(&self) -> usize {
        self.passages.iter().filter(|it| !it.text.is_empty()).map(Passage::size).sum()
    }

    /// Clips or empties passages until the section fits. No one passage may crowd out the rest.
    fn cut(&mut self, room: usize) {
        if self.size() <= room {
            return;
        }
        let (most, mut left) = (room / self.passages.len().min(4), room);
        let mut by_priority: Vec<_> = self.passages.iter_mut().collect();
        by_priority.sort_by_key(|it| it.priority);
        for passage in by_priority {
            let allowed = most.min(left);
            if passage.size() > allowed {
                let wrapping = passage.size() - passage.text.len() + OVERHEAD;
                match allowed.checked_sub(wrapping).filter(|it| *it >= LEAST) {
                    Some(length) => passage.text = text::clip(&passage.text, length),
                    None => {
                        passage.text.clear();
                        continue;
                    }
                }
            }
            left -= passage.size();
        }
    }
}

fn squeeze(text: &str) -> String {
    text::one_line(text, usize::MAX)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn section(passages: Vec<Passage>) -> Section {
        Section { title: "A section", weight: 1, passages }
    }

    #[test]
    fn what_was_cut_cannot_be_quoted() {
        let round = |number: usize| Passage {
            priority: 100 - number,
            ..Passage::new(
                format!("round {number}"),
                format!("gap <{number}>\n {}", "x".repeat(200)),
            )
        };
        let short =
            section(vec![Passage::new("a", "first line"), Passage::new("a", "second line")]);
        let dossier = Dossier::fit(vec![section((1..=100).map(round).collect()), short], 3000);
        assert_eq!(dossier.find("gap <100>  xxx").unwrap().source, "round 100");
        assert_eq!(dossier.find("first line\nsecond").unwrap().source, "a");
        assert!(dossier.text.contains("left out for length"));
        for quote in ["gap <1>", "", " . ", "A section"] {
            assert!(dossier.find(quote).is_none(), "{quote}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

        #[test]
        fn it_never_outgrows_its_room(
            room in 1000..20_000usize,
            sections in prop::collection::vec(
                prop::collection::vec(("[ab]", "[é語😀`\n]{1,3}", 0..1500usize), 0..25), 0..6),
        ) {
            let passage = |(source, unit, times): (String, String, _)| Passage::new(source, unit.repeat(times));
            let sections = sections.into_iter().map(|it| section(it.into_iter().map(passage).collect()));
            prop_assert!(Dossier::fit(sections.collect(), room).text.len() <= room);
        }
    }
}
