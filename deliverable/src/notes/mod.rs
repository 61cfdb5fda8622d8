//! What the user has said so far, and where it is saved.

mod answers;
mod question;
mod spec;
mod store;

pub use answers::{InterviewAnswer, Notes, Shortcut, Splitting};
pub use question::{Milestone, Question};
pub use spec::Spec;
pub use store::DraftStore;
