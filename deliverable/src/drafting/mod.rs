//! Makes one brief from the user's notes: drafts it, tries it, has it reviewed and approved.
//!
//! Each file adds methods to [`Drafting`] and calls only those of the files before it, in the
//! order `user`, `state`, `agents`, `approval`, `proof`.

mod agents;
mod approval;
mod proof;
mod state;
mod user;

pub use agents::{BROWSER_HELPER, brief_form, check_skills};
pub use state::Drafting;
pub use user::{ApprovalReply, ApprovalRequest, InterviewReply, User, about};
