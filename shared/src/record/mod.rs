//! A run's record: its events, the state that they add up to, and the branch that holds them.
//! Resume, status, the live view, the report and the retro all read the same events.

mod call;
mod concern;
mod cost;
mod event;
mod local_files;
mod promises;
mod read;
mod review;
mod revision;
mod round;
mod standing;
mod state;
mod summary;

pub use call::{CallRecord, Failure, FailureKind, ToolUse, Usage};
pub use concern::{Concern, ConcernKind};
pub use cost::Cost;
pub use event::*;
pub use local_files::{
    LOCAL_LIST, WhyLocal, listed_as_local, local_folder, read_local, read_local_folder, why_local,
};
pub use promises::{landed, landed_done, with_promises};
pub use read::{
    CAPTURED_FILES, CAPTURED_OUTPUT, COMMITTER, LOG, PENDING_REFS, REPORT, Record, RunRef,
    local_tip, read_folder, runs, runs_by_stamp, skill_file,
};
pub use revision::Revision;
pub use round::{Attempt, Gate, Progress, Round, RoundKind};
pub use standing::{SetAside, Standing};
pub use state::{Landing, LandingResult, State};
pub use summary::{DefinitionState, DefinitionSummary, Summary};
