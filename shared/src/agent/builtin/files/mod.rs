//! `--protocol files`, for a model that cannot call tools: files go in the prompt, and come back
//! whole in fences. A role with no tools goes this way too, with no files.

mod reply;
mod select;

use self::select::{Selection, Shown};
use super::dialect::{Message, Request, Stop, Turn};
use super::model::Model;
use super::with_pictures;
use super::workspace::Workspace;
use crate::agent::call::Call;
use crate::record::Failure;
use crate::record::FailureKind;
use crate::role::Role;
use crate::text;

/// For a server that does not say. A model without tools is most often small and slow.
const ASSUMED_CONTEXT: u64 = 8192;
/// A model with no more context than this follows a short order, and parrots a long one.
const TINY_CONTEXT: u64 = 8192;
const END_OF_BLOCK: &str = "\n```\n\n";
const SMALLEST_BUDGET: usize = 400;
const MOST_ASKS: usize = 2;

const HOW_TO_WRITE: &str = "You cannot run commands. Make the change by replying with each file \
    that you change: its path on a line, then the whole new file in a code block. Leave out the \
    files that you do not change.";
const HOW_TO_ASK: &str = "If you must see another file first, reply only with the line: READ path";

pub fn run(model: &mut Model) -> Result<String, Failure> {
    let call = model.call;
    if call.task.role == Role::Capturer {
        model.notices.push("a `steps` check needs an agent with tools: set capturer-agent".into());
        return Ok("Nothing was captured: this model cannot run commands.".into());
    }
    let mut workspace = Workspace::new(call)?;
    let context = model.known.context.unwrap_or(ASSUMED_CONTEXT);
    // In bytes: about a quarter of the context, since a changed file is written out again.
    let mut budget = (context as usize * 3 / 4).min(150_000);
    let (mut wanted, mut asks) = (Vec::new(), 0);
    loop {
        let selection = Selection::new(call, &workspace, &wanted, budget);
        let turn = match ask(model, &selection, context) {
            Err(failure)
                if failure.cause == FailureKind::Overflow && selection.size() > SMALLEST_BUDGET =>
            {
                budget = selection.size().min(budget) / 2;
                continue;
            }
            other => other?,
        };
        let more = selection.asked_for(&turn.text);
        if !more.is_empty() && asks < MOST_ASKS {
            (wanted, asks) = ([more, wanted].concat(), asks + 1);
        } else if turn.stop == Some(Stop::Truncated) {
            return truncated(model);
        } else if writes_files(call) {
            return Ok(apply(&turn.text, &selection, &mut workspace, model));
        } else {
            return Ok(turn.text);
        }
    }
}

/// A drafter's fences are the brief's checks.
fn writes_files(call: &Call) -> bool {
    call.task.role.edits() && call.task.role != Role::Drafter
}

fn ask(model: &mut Model, selection: &Selection, context: u64) -> Result<Turn, Failure> {
    let call = model.call;
    let is_tiny = model.known.context.is_some_and(|it| it <= TINY_CONTEXT);
    let gist = None::<&str>.filter(|_| is_tiny);
    let one_file = gist.and_then(|gist| selection.only_code(gist));
    let words = words(call, selection, gist, one_file);
    // After its one block such a model explains it, for as long again.
    let stop_at = one_file.filter(|file| !file.name.ends_with(".md")).map(|_| END_OF_BLOCK);
    let messages = [Message::User(with_pictures(words + &call.schema_in_words(), call))];
    // A small model that starts to repeat itself goes on until it is stopped.
    let max_tokens = (context <= 32_768).then_some(context / 2);
    (model.activity)(&match selection.files.len() {
        0 => "thinking".into(),
        count => format!("reading {}", text::count(count, "file")),
    });
    let mut turn = model.ask(&Request {
        stop_at,
        messages: &messages,
        schema: call.task.schema.as_ref(),
        max_tokens,
        ..Request::default()
    })?;
    if stop_at.is_some() && turn.text.matches("```").count() % 2 == 1 {
        turn.text += END_OF_BLOCK;
    }
    if turn.text.trim().is_empty()
        && turn.stop == Some(Stop::Whole)
        && call.task.role == Role::Builder
    {
        return Err(Failure::new(FailureKind::Transient, "the reply was empty"));
    }
    Ok(turn)
}

fn words(
    call: &Call,
    selection: &Selection,
    gist: Option<&str>,
    one_file: Option<&Shown>,
) -> String {
    let mut words = match gist.map(|gist| (gist.trim_end(), one_file)) {
        // Shown the tests as well, it copies them into the code.
        Some((gist, Some(file @ Shown { name, .. }))) => {
            let order = format!("Fix {name}. Reply with the whole new {name} in one code block.");
            return format!("{}\n\n{gist}\n\n{order}", file.render());
        }
        Some((gist, None)) => format!("{}\n\n{gist}", selection.render().trim_start()),
        None => call.task.prompt.trim_end().to_owned() + &selection.render(),
    };
    for (applies, order) in [(writes_files(call), HOW_TO_WRITE), (selection.has_more(), HOW_TO_ASK)]
    {
        if applies {
            words.extend(["\n\n", order]);
        }
    }
    words
}

/// The service worked, so this is a poor answer and no failure: retried, it could run all night.
fn truncated(model: &mut Model) -> Result<String, Failure> {
    let advice = "if the model's context is larger, say so with --context";
    if model.call.task.role == Role::Drafter {
        return Err(Failure::new(FailureKind::Overflow, "the reply ran out of tokens").hint(advice));
    }
    model.notices.push(format!("a reply ran out of tokens and was not used; {advice}"));
    Ok("The reply ran out of tokens, so none of it was used.".into())
}

/// Writes the reply's files, and returns its prose with a line for each.
fn apply(
    reply: &str,
    selection: &Selection,
    workspace: &mut Workspace,
    model: &mut Model,
) -> String {
    for file in selection.files.iter().filter(|file| file.whole) {
        workspace.resolve(&file.name).into_iter().for_each(|path| workspace.mark_seen(&path));
    }
    // A reviewer's unnamed block is more likely a quotation than a file.
    let reply = reply::read(reply, &selection.files, model.call.task.role == Role::Builder);
    let mut summary = reply.prose.trim().to_owned();
    for (name, content) in &reply.files {
        match workspace.resolve(name).and_then(|path| workspace.write(&path, content)) {
            Ok(()) => summary += &format!("\nWrote {name}."),
            Err(why) => {
                summary += &format!("\nDid not write {name}: {why}.");
                model.denied.push(format!("write ({})", text::one_line(name, 200)));
            }
        }
    }
    if reply.files.is_empty() {
        summary += "\nNo file was changed.";
    }
    summary.trim_start().into()
}
