//! A checkout made ready for a brief: its code, the user's ignored files, the assets and what
//! `Setup` wrote. Agents and checks work here, never in the user's own checkout.

mod changes;
mod included;
mod installs;
mod junk;
mod lifecycle;
mod memo;
mod neighbours;
mod place;
mod provision;
mod script;
mod serve;
mod services;
mod slots;
mod variables;
mod watch;

pub use changes::Snapshot;
pub use junk::{is_dotenv, root_of as junk_root};
pub use lifecycle::{Checkout, Checkouts, clear};
pub use provision::Audience;
pub use script::{ScriptResult, find_bash};
pub use serve::Served;
