//! Finds keys, tokens, passwords and quotations of private files, and masks them.

mod assignments;
mod known;
mod names;
mod quotations;
mod shapes;

pub use known::{Found, Secrets, map_text};
pub use names::is_dotenv;
pub use quotations::Quotations;
