//! `clean`: removes what finished runs left on disk. Never a run branch, never unlanded work.

use std::collections::BTreeSet;

use donewhen_shared::record::{self, Record};
use donewhen_shared::{Result, files};

use super::Invocation;
use crate::store::RunFiles;
use crate::store::{checkouts_folder, remove_checkouts};
use crate::{policy, view};
use donewhen_shared::ids::Stamp;

pub fn clean(call: &Invocation) -> Result<u8> {
    let repo = call.repo()?;
    let (settings, runs) = (call.settings(&repo)?, record::runs(&repo)?);
    let folders =
        [files::children(&repo.state_folder()?), files::children(&RunFiles::all(&repo))].concat();
    let names = folders.iter().filter_map(|folder| folder.file_name()?.to_str());
    let mut cleaned = 0;
    for stamp in &names.filter_map(Stamp::parse).collect::<BTreeSet<_>>() {
        let files = RunFiles::of(&repo, stamp);
        let Ok(_lock) = files.lock() else {
            view::print(&format!("kept    {stamp}: it is running"));
            continue;
        };
        // A run whose branch the user deleted is one that they have given up.
        let run = runs.iter().find(|run| run.stamp == *stamp);
        let state = match run.map(|run| Record::open(&repo, run)).transpose() {
            Ok(record) => record.map(|record| record.state),
            Err(error) => {
                view::print(&format!("kept    {stamp}: {error}"));
                continue;
            }
        };
        if state.as_ref().is_some_and(|state| state.landing_result.is_none()) {
            view::print(&format!(
                "kept    {stamp}: it has not ended; `implement-loop resume {stamp}` goes on"
            ));
            continue;
        }
        // Its settings are still needed if it can be extended, or has yet to land.
        let over = state.is_none_or(|state| policy::landing::is_over(&state));
        let leftovers = if over { files.folder.clone() } else { files.log() };
        if leftovers.exists() || checkouts_folder(&repo, stamp)?.exists() {
            remove_checkouts(&repo, &settings, stamp)?;
            files::remove(&leftovers)?;
            view::print(&format!("cleaned {stamp}"));
            cleaned += 1;
        }
    }
    if cleaned == 0 {
        view::print("Nothing to clean.");
    }
    Ok(0)
}
