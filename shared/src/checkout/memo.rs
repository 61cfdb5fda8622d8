//! What a later process must know to take over a checkout.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::place::Place;
use crate::ids::{CommitId, TreeId};

/// A file's size and time of last change; `None` if it is not there.
pub(super) type FileStamp = Option<(u64, i64, i64)>;

/// What is known of a checkout, saved beside it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Memo {
    pub slot: u32,
    pub tree: TreeId,
    pub commit: CommitId,
    /// The tree that `Setup` last succeeded on.
    pub set_up: Option<TreeId>,
    /// The new files that `Setup` left, so that they are neither committed nor undone.
    pub overlay: BTreeMap<String, FileStamp>,
    /// Those of them, and of its new folders, that what `Setup` started goes on writing to.
    pub in_use: BTreeSet<PathBuf>,
    /// The piece of work that an agent has begun here.
    pub job: Option<String>,
    /// `Teardown`, and the folder to run it in, once there may be something to tear down.
    pub teardown: Option<(String, PathBuf)>,
    /// See [`Place::checkout`].
    pub between: Option<PathBuf>,
    pub assets_suffix: String,
    /// The older tree that the job's files were based on when its repository had to be replaced.
    pub fork: Option<TreeId>,
    /// Where Python installs outside the checkout.
    pub python_sites: Vec<PathBuf>,
    /// What stands in for the editable installs that `Setup` made there.
    pub python_path: Vec<PathBuf>,
}

impl Memo {
    pub fn read(place: &Place) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(place.memo()).ok()?).ok()
    }
}
