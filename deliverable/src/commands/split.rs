//! `deliverable split`: one interview, then a brief for each milestone.

use std::path::Path;

use donewhen_shared::{Error, Result, files, text};

use super::cli::{DraftingArgs, GoalArgs};
use super::context::ProcessContext;
use super::session::WriteSession;
use super::write::read_goal;
use crate::draft::BriefDraft;
use crate::drafting::User;
use crate::interview;
use crate::notes::{Milestone, Notes, Splitting};
use crate::ui::{self, Menu, NO, YES};
use crate::user_assets::UserAssets;

const DEFAULT_FOLDER: &str = "milestones";
/// The notes of the whole goal are saved as those of this brief, which is never written.
const PLAN: &str = "all-milestones.md";

pub fn split(context: &ProcessContext, goal: &GoalArgs, args: &DraftingArgs) -> Result<u8> {
    let wanted = Notes { splitting: Splitting::Always, ..read_goal(context, goal)? };
    let (assets, folder) =
        (UserAssets::read(&args.asset)?, args.out.as_deref().unwrap_or(DEFAULT_FOLDER.as_ref()));
    let (plan, name) =
        (WriteSession::open(context, args, Some(&folder.join(PLAN)))?, context.display(folder));
    let notes = match plan.resume(&wanted)? {
        Some(notes) => notes,
        None if !wanted.has_goal() => {
            return Err(
                Error::usage("there is no goal to split").hint("give one, or a spec with --from")
            );
        }
        None if folder.is_file() || !files::children(folder).is_empty() => {
            return Err(Error::usage(format!("{name} exists already"))
                .hint("name a new or empty folder with --out"));
        }
        None => plan.begin(wanted, BriefDraft::default())?,
    };
    let out = args.out.as_ref().map(|_| format!(" --out {}", text::shell_word(&name)));
    let resume = format!("deliverable split{}", out.unwrap_or_default());
    let written = write_all(&plan, args, folder, notes, assets);
    let names = written.map_err(|error| plan.with_resume_hint(error, &resume))?;
    plan.store.clear()?;
    ui::print(&match names[..] {
        [] => "Nothing was written. Say in the goal how you would split it, and try again.".into(),
        _ => format!("Start the runs with: implement-loop queue {}", names.join(" ")),
    });
    Ok(0)
}

/// Returns the briefs' paths as words of a command.
fn write_all(
    plan: &WriteSession,
    args: &DraftingArgs,
    folder: &Path,
    notes: Notes,
    assets: UserAssets,
) -> Result<Vec<String>> {
    let (given, mut notes) = plan.with_drafting(notes, assets, |drafting| {
        interview::run(drafting).map(|()| drafting.result())
    })?;
    let names: Vec<_> = (1..).zip(&notes.milestones).map(file_name).collect();
    for (number, Milestone { title, goal }) in (1..).zip(&notes.milestones) {
        plan.ui.say(&format!("\n{number}. {title}: {goal}"));
    }
    let menu = Menu::new("Write a brief for each of these?");
    if notes.milestone == 0
        && !plan.ui.choose(&menu.item(true, "Yes", YES).item(false, "No", NO))?
    {
        return Ok(Vec::new());
    }
    while let Some(name) = names.get(notes.milestone) {
        let session = WriteSession::open(plan.context, args, Some(&folder.join(name)))?;
        // A brief that is there was written, though its commit may have failed.
        if !session.store.out.exists() {
            session.ui.say(&format!("\nMilestone {} of {}", notes.milestone + 1, names.len()));
            let after = notes.milestone.checked_sub(1).map(|before| names[before].clone());
            let begun = session
                .store
                .notes()
                .filter(|it| (&it.goal, &it.spec) == (&notes.goal, &notes.spec));
            let begin = || session.begin(Notes { after, ..notes.clone() }, given.clone());
            session.write(begun.map_or_else(begin, Ok)?, UserAssets::default())?;
        }
        notes.milestone += 1;
        plan.store.save_notes(&notes)?;
    }
    Ok(names.iter().map(|it| text::shell_word(&plan.context.display(&folder.join(it)))).collect())
}

fn file_name((number, milestone): (usize, &Milestone)) -> String {
    let words = milestone.title.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
    let words: String =
        words.take(5).flat_map(|word| "-".chars().chain(word.chars())).take(40).collect();
    format!("{number:02}{}.md", words.to_lowercase())
}
