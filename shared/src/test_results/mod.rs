//! What is known about a project's tests: which files hold them, and how many a runner ran.

pub mod count;
pub mod files;
