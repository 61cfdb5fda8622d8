//! What the user sees. Text from models and files must pass through `text::printable` on its way.

pub mod cross_run;
pub mod facts;
pub mod findings;
pub mod terminal;
