//! What the user sees. Every view draws what it is handed, and changes nothing.

pub mod card;
mod columns;
pub mod inbox;
mod narrate;
mod output;
pub mod page;
pub mod queue;
pub mod report;
mod screen;
pub mod table;
pub mod verification;
mod wording;

pub use columns::{columns, run_list};
pub use narrate::narrate;
pub use output::{Format, print, print_json, tell};
pub use screen::{ActivityGuard, LiveStatus, Screen};
pub use wording::{cost, headline, time};
