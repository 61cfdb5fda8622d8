//! A migration: records of format 1 store a check's output and its exit code as one text, the gap.
//! This is the only place in `retro` that takes that text apart.

use donewhen_shared::record::{Source, Verdict};

const EXIT_CODE_PREFIX: &str = "[exit code";

/// Whether a check failed without printing anything.
pub fn is_silent(verdict: &Verdict) -> bool {
    verdict.source == Source::Check && verdict.gap.trim_start().starts_with(EXIT_CODE_PREFIX)
}

/// The last line that a check printed, or the whole gap if it printed nothing.
pub fn last_output_line(verdict: &Verdict) -> &str {
    let is_output = |line: &&str| !line.is_empty() && !line.starts_with(EXIT_CODE_PREFIX);
    verdict.gap.lines().map(str::trim).rfind(is_output).unwrap_or(verdict.gap.trim())
}
