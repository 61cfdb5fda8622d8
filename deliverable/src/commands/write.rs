//! `deliverable` and `deliverable revise`.

use donewhen_shared::{Error, Result, text};

use super::cli::{DraftingArgs, GoalArgs};
use super::context::ProcessContext;
use super::session::WriteSession;
use super::start;
use crate::draft::BriefDraft;
use crate::drafting::User;
use crate::notes::{Notes, Spec};
use crate::user_assets::UserAssets;

pub fn write(context: &ProcessContext, goal: &GoalArgs, args: &DraftingArgs) -> Result<u8> {
    let (wanted, assets) = (read_goal(context, goal)?, UserAssets::read(&args.asset)?);
    let session = WriteSession::open(context, args, args.out.as_deref())?;
    let notes = match session.resume(&wanted)? {
        Some(notes) => Some(notes),
        None if !wanted.has_goal() && !session.ui.is_attended() => {
            return Err(Error::usage("--yes needs a goal").hint("give one, or a spec with --from"));
        }
        None if session.store.out.exists() => session.begin_at_existing_brief(wanted)?,
        None => Some(session.begin(wanted, BriefDraft::read(&session.store.out)?)?),
    };
    notes.map_or(Ok(0), |notes| finish(&session, notes, assets))
}

pub fn revise(context: &ProcessContext, words: &[String], args: &DraftingArgs) -> Result<u8> {
    let change = join_words(words);
    if change.is_empty() {
        let hint = "deliverable revise \"what to change\"";
        return Err(Error::usage("no change was named").hint(hint));
    }
    let assets = UserAssets::read(&args.asset)?;
    let session = WriteSession::open(context, args, args.out.as_deref())?;
    if !session.store.out.exists() {
        return Err(Error::usage(format!("there is no brief {}", session.name))
            .hint("write one with `deliverable`, or name it with --out"));
    }
    let wanted = Notes { changes: vec![change], ..Notes::default() };
    let notes = match session.resume(&wanted)? {
        Some(notes) => notes,
        None => session.begin_revision(wanted)?,
    };
    finish(&session, notes, assets)
}

pub fn read_goal(context: &ProcessContext, args: &GoalArgs) -> Result<Notes> {
    let mut notes = Notes { goal: join_words(&args.goal), ..Notes::default() };
    refuse_typo(context, &notes.goal)?;
    if let Some(path) = &args.from {
        let spec = Spec::read(path)?;
        (notes.local_spec, notes.spec) = (spec.why_local(&context.repo()?, path)?, Some(spec));
    }
    Ok(notes)
}

fn finish(session: &WriteSession, notes: Notes, assets: UserAssets) -> Result<u8> {
    let WriteSession { context, repo, settings, ui, store, .. } = session;
    session.write(notes, assets).map_err(|error| {
        let named = context.brief_argument(&store.out, &repo.root);
        let out = if named.is_empty() { named } else { format!(" --out{named}") };
        session.with_resume_hint(error, &format!("deliverable{out}"))
    })?;
    start::offer(context, ui, settings, &store.out, &repo.root)
}

/// Joins an argument that may be typed with or without quotes.
fn join_words(words: &[String]) -> String {
    text::printable(&words.join(" ")).trim().to_owned()
}

/// Refuses a one-word goal that is a file's name or a misspelt command.
fn refuse_typo(context: &ProcessContext, goal: &str) -> Result<()> {
    let hint = match text::nearest(goal, ["check", "revise", "split", "new"]) {
        _ if goal.is_empty() || goal.contains(char::is_whitespace) => return Ok(()),
        _ if context.folder.join(goal).is_file() => format!("--from {}", text::shell_word(goal)),
        Some(command) => command.to_owned(),
        None => return Ok(()),
    };
    Err(Error::usage(format!("\"{goal}\" does not read like a goal"))
        .hint(format!("did you mean `deliverable {hint}`?")))
}
