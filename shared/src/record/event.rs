//! The events of `log.jsonl`. This is a stored format: add fields with defaults, rename none, and
//! raise [`FORMAT`] for anything that an older release would misread.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::call::{CallRecord, Failure};
use super::concern::Concern;
use crate::brief::Kind;
use crate::ids::{CommitId, DefinitionId, Stamp, TreeId};
use crate::role::Role;
pub use crate::settings::{GateKind, Retry};

pub const BRANCH_PREFIX: &str = "implement-loop/";
/// After so many, a definition is unverified: no builder could fix that.
pub const MOST_FAILED_JUDGES: u32 = 3;
pub const FORMAT: u32 = 2;
/// The record's folder on the run branch. Paths in events are relative to it.
pub const FOLDER: &str = ".implement-loop";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LogEntry {
    pub at: Timestamp,
    /// How long the run had been going, over all its resumes.
    pub elapsed_ms: u64,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event {
    Started(Box<Start>),
    /// `extended` means that a run which stopped short was given higher limits.
    Resumed {
        limits: Limits,
        extended: bool,
    },
    Planned {
        round: u32,
        /// The round whose tree this one starts from. Without it, the one before.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        parent: Option<u32>,
        #[serde(default)]
        origin: Origin,
        tasks: Vec<Task>,
        /// With more than one, each builds the one task by itself.
        #[serde(default)]
        attempts: usize,
        /// Polish had begun, and a steer sends the run back to building.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        ends_polish: bool,
    },
    /// The run goes on with another brief, from the work of round `parent`, which `tree` holds.
    Amended {
        start: Box<Start>,
        /// The definitions that are new, different or gone.
        changed: Vec<DefinitionId>,
        parent: u32,
        tree: TreeId,
    },
    /// The run goes on from a later `commit` of its branch, whose code is `base`. `tree` is that code
    /// with the run's result, and with git's markers in those of the `conflicts` that are text.
    Merged {
        commit: CommitId,
        base: TreeId,
        tree: TreeId,
        conflicts: Vec<String>,
    },
    /// `size` is the length of its patch.
    Attempted {
        round: u32,
        attempt: usize,
        work: Work,
        size: usize,
    },
    /// Makes an attempt the round's work: to check it, or as the winner. `None` clears the round for more.
    Picked {
        round: u32,
        attempt: Option<usize>,
    },
    Built {
        round: u32,
        task: usize,
        work: Work,
    },
    /// A builder's work did not merge with that of one beside it, so its task is done again.
    Conflicted {
        round: u32,
        task: usize,
        from: TreeId,
        work: Work,
    },
    /// Round 0 is the baseline.
    Checked {
        round: u32,
        tree: TreeId,
        verdicts: Verdicts,
    },
    /// The gate's half that needs no agent: a clean checkout, the starting tests, and the control.
    GateChecked {
        round: u32,
        tree: TreeId,
        verdicts: Verdicts,
        tests: TestChanges,
        #[serde(default)]
        concerns: Vec<Concern>,
    },
    Judged {
        id: DefinitionId,
        capture: String,
        judgement: Judgement,
    },
    GateRuled {
        round: u32,
        tree: TreeId,
        by: GateKind,
        rulings: BTreeMap<DefinitionId, Ruling>,
        #[serde(flatten)]
        review: Review,
    },
    /// What a builder is told of a sealed check's failure in this round.
    Explained {
        round: u32,
        id: DefinitionId,
        gap: String,
    },
    /// A concern about the run as a whole, whatever its result.
    Concerned(Concern),
    Polished {
        role: Role,
        work: Work,
    },
    Called(Box<CallRecord>),
    /// After a failed call.
    Waited {
        ms: u64,
        failure: Failure,
    },
    Steered {
        text: String,
    },
    /// A builder's question for the user.
    Asked {
        definition: Option<DefinitionId>,
        text: String,
    },
    Halted(Halt),
    Noticed {
        text: String,
    },
    Paused {
        message: String,
        hint: Option<String>,
    },
    Interrupted {
        signal: i32,
    },
    Concluded(Conclusion),
    /// Comes before a landing for `--pr`, and again once the pull request has that commit.
    Proposed(Proposal),
    /// `previous` is where the start branch stood.
    Landed {
        commit: CommitId,
        previous: Option<CommitId>,
    },
    /// `refused` is a landing that was tried and failed, as against one that was not called for.
    NotLanded {
        reason: String,
        refused: bool,
        /// The commit that the work does not go together with, if that is the reason.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        conflict: Option<CommitId>,
        /// The branch has all of the work already.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        needless: bool,
    },
    /// From a later release that kept the format.
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Start {
    pub format: u32,
    pub version: String,
    pub stamp: Stamp,
    pub title: String,
    pub start_branch: String,
    /// `None` in a repository with no commit.
    pub start_commit: Option<CommitId>,
    /// The later commit that the work was last merged with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merged_commit: Option<CommitId>,
    /// How often the run has been amended or merged.
    pub revision: u32,
    /// The starting tree, without the brief and its assets.
    pub base: TreeId,
    /// Where the run branch holds the brief and its assets.
    pub brief: String,
    pub assets: String,
    /// Whether the brief was committed, and unchanged since.
    pub brief_committed: bool,
    /// The commit that has that brief, if it is not `start_commit`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub brief_commit: Option<CommitId>,
    /// The runs whose promises it keeps though its brief does not give their stamps.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keeps: Vec<Stamp>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub closes: Vec<String>,
    /// Targets, references and sources of dates: from the path as typed to the record's copy.
    pub inputs: BTreeMap<String, String>,
    /// The files that are kept on the starting machine, by the path that they would have on the branch.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub local: Vec<String>,
    pub definitions: Vec<DefinitionInfo>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub assumptions: Vec<String>,
    pub agent: String,
    pub settings: BTreeMap<String, String>,
    pub limits: Limits,
    /// What `auto` was asked for.
    pub goal: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DefinitionInfo {
    pub id: DefinitionId,
    pub title: String,
    pub kind: Kind,
    pub patience: u32,
    #[serde(default)]
    pub sealed: bool,
}

/// A landing on a branch of its own, for a pull request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposal {
    pub branch: String,
    pub url: Option<String>,
}

/// The settings that the policy reads.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    pub rounds: Option<u32>,
    pub time_ms: Option<u64>,
    pub budget_usd: Option<f64>,
    pub gate: GateKind,
    pub polish: bool,
    pub retry: Retry,
    pub attempts: usize,
    pub jobs: usize,
}

/// Why a round starts from its parent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    /// The parent is the last tree.
    #[default]
    Last,
    CutShort,
    /// With this and the rest, the parent is the best tree.
    Fresh,
    NoProgress,
    BelowBest,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    pub definitions: Vec<DefinitionId>,
    pub order: String,
}

/// What a builder or a polisher left.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    /// The run's tree with this work in it.
    pub tree: TreeId,
    pub summary: String,
    /// The agent did not finish.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cut_short: bool,
    /// The first of the files that it changed, and how many there were.
    pub changed: Vec<String>,
    pub changed_count: usize,
    pub put_back: Vec<String>,
    pub left_out: Vec<String>,
    pub notes: Vec<String>,
    /// Reasons, by definition.
    pub impossible: BTreeMap<DefinitionId, String>,
    /// How many of the run's steers its builder had.
    pub steers: usize,
}

pub type Verdicts = BTreeMap<DefinitionId, Verdict>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Verdict {
    pub status: Status,
    pub source: Source,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub gap: String,
    /// Equal for gaps that are the same but for line numbers.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub fingerprint: String,
    /// A digest of which tests failed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub failing_tests: String,
    /// Where noise was measured: how many rounds before this one had the same gap but for that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeats: Option<u32>,
    /// Noise was measured, and there was none.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub noiseless: bool,
    /// The check's `$SEED`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u32>,
    /// The programs outside the checkout that it was the first to find.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub programs: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    /// The record's folder of evidence, whose name is a digest of what it holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capture: Option<String>,
    /// The record's files of all that the check printed, and of the diff image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff_image: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tests: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passed_tests: Option<u64>,
    /// The share of a capture's pixels that match its target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub likeness: Option<f64>,
    pub took_ms: u64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub flaky: bool,
    /// The capture was judged before.
    #[serde(skip)]
    pub reused: bool,
    /// How many judges in a row gave no usable reply.
    #[serde(skip)]
    pub failed_judges: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    Pass,
    #[default]
    Fail,
    Unverified,
    /// Captured, and waiting for a judge.
    Pending,
}

/// Who decided a verdict.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Source {
    #[default]
    Check,
    Setup,
    Judge,
    Control,
    Gate,
    /// A check that a gate added to its veto.
    GateCheck,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Judgement {
    pub status: Status,
    /// False when no usable reply came, so that the same capture is judged again.
    pub answered: bool,
    pub score: Option<f64>,
    pub evidence: String,
    pub gap: String,
    /// For a blind comparison, the build's and the reference's scores in each order.
    pub orders: Vec<(f64, f64)>,
    /// Why the bar or the judge, rather than the build, may be at fault.
    pub doubt: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ruling {
    pub status: Status,
    pub evidence: String,
    pub gap: String,
    /// With a veto, shell that was seen to fail on the vetoed tree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
}

/// What the gate's agent said beside its rulings on the definitions.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    pub notes: Vec<String>,
    /// How half-done work breaks something that worked.
    pub harm: Option<String>,
    /// Its ruling on each of the gate's concerns, in their order.
    pub on_concerns: Vec<Option<String>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestChanges {
    /// Lines such as `edited tests/a.py`.
    pub files: Vec<String>,
    /// Format 1 kept its concerns here, as text.
    pub concerns: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Halt {
    pub outcome: Outcome,
    /// Otherwise the current round is finished first.
    pub at_once: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conclusion {
    pub outcome: Outcome,
    /// The round whose tree and verdicts are the result.
    pub round: u32,
    /// Whether that tree was gated, and is better than what the start branch has.
    pub worth_landing: bool,
    pub polish: Polish,
    /// Why that tree lands only if the user says so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withheld: Option<Withheld>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Withheld {
    /// The gate's agent has not read it.
    Unread,
    Veto,
    Harm,
    /// No builder has had the last steer.
    Steer,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Polish {
    Kept,
    Unchanged,
    Repaired,
    Reverted,
    Skipped,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    Done,
    NothingToDo,
    Stuck,
    Impossible,
    Unverified,
    RoundLimit,
    TimeLimit,
    CostLimit,
    Stopped,
    Paused,
    Interrupted,
    Running,
}

impl Outcome {
    pub fn is_success(self) -> bool {
        matches!(self, Self::Done | Self::NothingToDo)
    }
}

impl Start {
    /// The paths that the run branch holds beside the code.
    pub fn reserved(&self) -> [&str; 3] {
        [&self.brief, &self.assets, FOLDER]
    }

    /// The commit that `base` is the code of.
    pub fn base_commit(&self) -> Option<&CommitId> {
        self.merged_commit.as_ref().or(self.start_commit.as_ref())
    }

    /// The argument that keeps `git rev-list` to what was committed since the run began.
    pub fn since(&self) -> Option<String> {
        self.start_commit.as_ref().map(|commit| format!("^{commit}"))
    }
}

/// The branch that holds a run.
pub fn branch(stamp: &Stamp) -> String {
    format!("{BRANCH_PREFIX}{stamp}")
}

impl Verdict {
    pub fn passes(&self) -> bool {
        self.status == Status::Pass
    }

    /// Whether it waits for a judge, since none has been asked or those that were have failed.
    pub fn needs_judge(&self) -> bool {
        self.status == Status::Pending || (1..MOST_FAILED_JUDGES).contains(&self.failed_judges)
    }

    /// What code measured in a capture that waits for a judge.
    pub fn measured(&self) -> &str {
        if self.failed_judges == 0 {
            &self.gap
        } else {
            self.gap.split_once("\n\n").unwrap_or_default().1
        }
    }
}
