//! What the user has said so far, and where it is saved.

mod answers;
mod question;
mod spec;
mod store;

pub use answers::{InterviewAnswer, Notes, Shortcut};
pub use question::Question;
pub use spec::Spec;
pub use store::DraftStore;
