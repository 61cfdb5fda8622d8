//! `clean`: removes what finished runs left on disk. It keeps run branches and unlanded work.

use std::collections::BTreeSet;

use donewhen_shared::ids::Stamp;
use donewhen_shared::record::{self, Record};
use donewhen_shared::{Result, files};

use super::context::CommandContext;
use super::inbox;
use crate::policy::needs::Need;
use crate::store::{QueueFiles, RunFiles, checkouts_folder, remove_checkouts};
use crate::{policy, view};

pub fn clean(context: &CommandContext) -> Result<u8> {
    let repo = context.repo()?;
    let (settings, runs) = (context.settings(Some(&repo))?, record::runs(&repo)?);
    let folders = [repo.state_folder()?, RunFiles::all(&repo)].map(|it| files::children(&it));
    let names = folders.iter().flatten().filter_map(|folder| folder.file_name()?.to_str());
    let mut cleaned_any = false;
    for stamp in &names.filter_map(Stamp::parse).collect::<BTreeSet<_>>() {
        let keep = |why: &str| view::print(&format!("kept    {stamp}: {why}"));
        let files = RunFiles::of(&repo, stamp);
        let Ok(_lock) = files.lock() else {
            keep("it is running");
            continue;
        };
        let run = runs.iter().find(|run| run.stamp == *stamp);
        let leftovers = match run.map(|run| Record::open(&repo, run).map(|it| it.state)) {
            Some(Err(error)) => {
                keep(&error.message);
                continue;
            }
            Some(Ok(state)) if state.landing_result.is_none() => {
                keep(&format!("it has not ended; `implement-loop resume {stamp}` goes on"));
                continue;
            }
            // A run that can be extended, or has yet to land, still needs its settings.
            Some(Ok(state)) => {
                let tip = run.map(|it| it.commit.clone()).unwrap_or_default();
                let is_settled =
                    inbox::needs(&files, &state, &tip, false).iter().all(Need::is_advice);
                if is_settled {
                    files.settle(&tip)?;
                }
                if is_settled && policy::landing::is_over(&state) {
                    files.folder.clone()
                } else {
                    files.process().log()
                }
            }
            // The user has given it up by deleting its branch.
            None => files.folder.clone(),
        };
        if leftovers.exists() || checkouts_folder(&repo, stamp)?.exists() {
            remove_checkouts(&repo, &settings, stamp)?;
            files::remove(&leftovers)?;
            view::print(&format!("cleaned {stamp}"));
            cleaned_any = true;
        }
    }
    for queue in QueueFiles::all(&repo) {
        let id = &queue.plan.id;
        match queue.lock() {
            Err(_) => view::print(&format!("kept    queue {id}: it is running")),
            Ok(_) if policy::queue::is_interrupted(&queue.state(), queue.elapsed_ms()) => {
                view::print(&format!(
                    "kept    queue {id}: `implement-loop queue --resume` goes on"
                ));
            }
            Ok(_) if policy::queue::has_goals_left(&queue.state()) => {
                let folder = queue.folder.display();
                view::print(&format!("kept    queue {id}: it has goals left, in {folder}"));
            }
            Ok(_lock) => {
                files::remove(&queue.folder)?;
                view::print(&format!("cleaned queue {id}"));
                cleaned_any = true;
            }
        }
    }
    if !cleaned_any {
        view::print("Nothing to clean.");
    }
    Ok(0)
}
