//! Excerpts from a run, and how they are cut to a size that does not grow with the run.

use donewhen_shared::ids::DefinitionId;
use donewhen_shared::text;
use serde::Serialize;

use crate::facts::Spending;

/// The bytes allowed for a heading, a code fence and the marks where text was cut.
const OVERHEAD: usize = 80;
/// An excerpt that would be cut shorter than this is left out instead.
const SHORTEST: usize = 160;
const OMISSION: &str = "[… left out for length …]";

#[derive(Clone, Default, Serialize)]
pub struct Excerpt {
    /// Where it comes from, such as `the interview`.
    pub source: String,
    /// This is empty if the excerpt was left out for length.
    pub text: String,
    pub definitions: Vec<DefinitionId>,
    pub is_sign: bool,
    /// For a warning sign, what it cost.
    pub spent: Option<Spending>,
    /// If not all excerpts fit, those with the lowest numbers are kept.
    pub priority: usize,
}

pub struct PromptSection {
    /// The name by which the template refers to it.
    pub name: &'static str,
    /// Sections share the available bytes in proportion to their weights.
    pub weight: usize,
    pub excerpts: Vec<Excerpt>,
}

/// Cuts the sections so that together they take at most `max_bytes` of the prompt.
pub fn fit(sections: &mut [PromptSection], max_bytes: usize) {
    sections.iter_mut().for_each(|it| it.excerpts.retain(|it| !it.text.trim().is_empty()));
    let mut shown: Vec<_> = sections.iter_mut().filter(|it| !it.excerpts.is_empty()).collect();
    let mut bytes_left = max_bytes.saturating_sub(shown.len() * OVERHEAD);
    let mut weight_left: usize = shown.iter().map(|it| it.weight).sum();
    // Small sections go first, so that the larger ones can use the bytes that those do not need.
    shown.sort_by_cached_key(|it| it.size() / it.weight);
    for section in shown {
        section.cut(bytes_left * section.weight / weight_left);
        bytes_left -= section.size();
        weight_left -= section.weight;
    }
}

impl Excerpt {
    pub fn new(source: impl Into<String>, text: impl Into<String>) -> Self {
        Self { source: source.into(), text: text.into(), ..Self::default() }
    }

    fn size(&self) -> usize {
        // A code fence is longer than any run of backticks inside it.
        let fence = self.text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        self.source.len() + self.text.len() + 2 * fence + OVERHEAD
    }
}

impl PromptSection {
    /// Joins neighbouring excerpts that have the same source, and marks where some were left out.
    pub fn blocks(&self) -> Vec<Excerpt> {
        let groups = self.excerpts.chunk_by(|a, b| a.source == b.source);
        let join = |group: &[Excerpt]| {
            let mut parts: Vec<_> = group.iter().map(|it| it.text.as_str()).collect();
            parts.dedup_by(|a, b| a.is_empty() && b.is_empty());
            let parts = parts.iter().map(|it| if it.is_empty() { OMISSION } else { it });
            let block = Excerpt::new(&group[0].source, Vec::from_iter(parts).join("\n"));
            Excerpt { is_sign: group[0].is_sign, ..block }
        };
        groups.filter(|group| group.iter().any(|it| !it.text.is_empty())).map(join).collect()
    }

    fn size(&self) -> usize {
        self.excerpts.iter().filter(|it| !it.text.is_empty()).map(Excerpt::size).sum()
    }

    /// Shortens or empties excerpts until the section fits. No one excerpt may take all the space.
    fn cut(&mut self, max_bytes: usize) {
        if self.size() <= max_bytes {
            return;
        }
        let (max_each, mut bytes_left) = (max_bytes / self.excerpts.len().min(4), max_bytes);
        let mut by_priority: Vec<_> = self.excerpts.iter_mut().collect();
        by_priority.sort_by_key(|it| it.priority);
        for excerpt in by_priority {
            let allowed = max_each.min(bytes_left);
            if excerpt.size() > allowed {
                let length = allowed.saturating_sub(excerpt.size() - excerpt.text.len() + OVERHEAD);
                if length < SHORTEST {
                    excerpt.text.clear();
                    continue;
                }
                excerpt.text = text::clip(&excerpt.text, length);
            }
            bytes_left -= excerpt.size();
        }
    }
}
