//! The brief, `deliverable.md`: what must be true, and the check for each statement.
//!
//! [`read`] gives a brief's values and refuses nothing. `rules` only finds problems. A run's stored
//! brief therefore reads the same, whatever rules are added later.

mod assumptions;
mod blocks;
mod bundle;
mod definition;
mod describe;
mod fence;
mod headings;
mod label;
mod links;
mod model;
mod options;
mod outline;
mod problem;
mod promises;
mod protected;
mod read;
mod rules;
mod screenshot;
#[cfg(test)]
mod tests;
mod typed;

pub use bundle::{Asset, Bundle, MAX_ASSET_BYTES, SPEC, assets_folder, is_hidden_asset};
pub use model::{Brief, Capture, Check, Definition, Kind, Links, Screenshot, Standard};
pub use problem::{Problem, Severity, render_problems};
pub use promises::{BROKEN_PROMISE, kept_asset};
pub use protected::protected_set;
pub use read::read;

pub use crate::document::Rule;

pub struct Parsed {
    /// What was understood. A new brief may run only if no problem is an error.
    pub brief: Brief,
    /// In the order of their lines.
    pub problems: Vec<Problem>,
}

/// Reads a new brief, and applies the rules to it.
pub fn parse(bytes: &[u8]) -> Parsed {
    let within_limit = if bytes.len() > rules::MAX_BYTES { &[] } else { bytes };
    Parsed { brief: read(within_limit), problems: rules::problems(bytes) }
}
