//! What every section of the page uses.

use donewhen_shared::record::DefinitionState;
use donewhen_shared::text;

/// Removes control characters and those that reorder text, which escaping leaves as they are.
pub fn line(words: &str) -> String {
    text::one_line(words, 2000)
}

/// The class that colours a definition's state.
pub fn tone(state: DefinitionState) -> &'static str {
    match state {
        DefinitionState::Pass => "good",
        DefinitionState::Unverified => "doubt",
        _ => "bad",
    }
}
