//! The text in a model's JSON reply.

use donewhen_shared::text;
use serde::{Deserialize, Deserializer};

/// A model's text, printable and short enough to keep.
pub fn cleaned(text: &str) -> String {
    text::clip(text::printable(text).trim(), 3000)
}

/// Models write null where they have nothing to say.
pub fn text_or_null<'de, D: Deserializer<'de>>(json: D) -> Result<String, D::Error> {
    Option::deserialize(json).map(Option::unwrap_or_default)
}
