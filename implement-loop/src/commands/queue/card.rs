//! Reads the runs of a queue that has ended, for its card and its JSON.

use donewhen_shared::git::Repo;
use donewhen_shared::{Context, Result};
use serde_json::json;

use crate::commands::inbox;
use crate::driver;
use crate::policy::needs::Need;
use crate::store::{QueueFiles, RunFiles};
use crate::view::inbox::InboxItem;
use crate::view::{self, Format};

/// Returns the exit code.
pub fn show(repo: &Repo, queue: &QueueFiles, format: Format) -> Result<u8> {
    let state = queue.state();
    let mut shown = driver::queue::view(repo, queue, &state, queue.elapsed_ms());
    (shown.is_running, shown.live) = (false, Default::default());
    let (mut list, mut items) = (Vec::new(), Vec::new());
    for (number, entry) in queue.plan.entries.iter().enumerate() {
        let run =
            driver::queue::run_of(repo, &state, number).inspect_err(|it| view::tell(&it.render()));
        let mut json = match run.ok().flatten() {
            None => {
                json!({"stamp": null, "title": entry.title, "outcome": "skipped", "reason": shown.reason(number)})
            }
            Some(run) => {
                let needs = inbox::needs(
                    &RunFiles::of(repo, &run.state.start.stamp),
                    &run.state,
                    &run.commit,
                    false,
                );
                let needs = needs.iter().filter(|it| **it != Need::Interrupted);
                items.extend(needs.map(|it| InboxItem::of_run(&run.state, it)));
                serde_json::to_value(
                    shown.summaries.entry(number).or_insert(run.state.summary(false)),
                )
                .context("write JSON")?
            }
        };
        json["name"] = entry.name.as_str().into();
        list.push(json);
    }
    items.extend(InboxItem::of_queue(&state));
    let (width, coloured) = format.terminal();
    let card = format!("{}\n\n{}", shown.card(width), view::inbox::render(&items));
    format.print_both(&list, &view::table::strip_unless(coloured, card.trim_end()));
    Ok(if state.is_done() { 0 } else { 3 })
}
