//! What is known about a project's tests: which files hold them, and how each test ended.

mod collector;
mod compare;
pub mod files;
mod inline;
mod junit;
mod laying;
mod locate;
mod manifest;
mod printed;
mod report;
mod tap;

pub use collector::{MAX_RESULT_BYTES, ResultsCollector};
pub use compare::{TestComparison, compare};
pub use files::is_test_file;
pub use laying::with_tests_of;
pub use report::{TestCounts, TestFault, TestName, TestOutcome, TestReport};
