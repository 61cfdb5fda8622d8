//! Runs `--protocol files`, for a model that cannot call tools: files go in the prompt, and come
//! back whole in code blocks. A role that has no tools is run here too, with no files.

mod reply;
mod select;

use self::select::Selection;
use super::dialect::turn::{ModelMessage, ModelRequest, StopReason, Turn};
use super::model::Model;
use crate::agent::workspace::Workspace;
use crate::record::Failure;
use crate::record::FailureKind::{Overflow, Transient};
use crate::role::Role;
use crate::text;

/// In tokens, for a server that does not say. A model without tools is most often small.
const ASSUMED_CONTEXT: u64 = 8192;
/// If the prompt overflows with only this many bytes of files, fewer files will not help.
const MIN_BUDGET: usize = 400;
const MAX_READ_REQUESTS: usize = 2;

const HOW_TO_WRITE: &str = "\n\nYou cannot run commands. Make the change by replying with each \
    file that you change: its path on a line, then the whole new file in a code block. Leave out \
    the files that you do not change.";
const HOW_TO_READ: &str =
    "\n\nIf you must see another file first, reply only with the line: READ path";

pub fn run(model: &mut Model) -> Result<String, Failure> {
    let (call, role) = (model.call, model.call.task.role);
    if role == Role::Capturer {
        model.notices.push("a `steps` check needs an agent with tools: set capturer-agent".into());
        return Ok("Nothing was captured: this model cannot run commands.".into());
    }
    let mut workspace = Workspace::new(call)?;
    let context = model.limits.context.unwrap_or(ASSUMED_CONTEXT);
    // These bytes fill about a quarter of the context, since a changed file is written out again.
    let mut budget = (context as usize * 3 / 4).min(150_000);
    let (mut requested, mut read_requests) = (Vec::new(), 0);
    loop {
        let selection = Selection::new(call, &workspace, &requested, budget);
        let turn = match ask(model, &selection, budget, context) {
            Err(failure) if failure.cause == Overflow && selection.size() > MIN_BUDGET => {
                budget = selection.size().min(budget) / 2;
                continue;
            }
            other => other?,
        };
        let more = selection.requested_in(&turn.text);
        if !more.is_empty() && read_requests < MAX_READ_REQUESTS {
            requested.extend(more);
            read_requests += 1;
        } else if turn.stop == Some(StopReason::Truncated) {
            return truncated(model);
        } else if turn.text.trim().is_empty() && role == Role::Builder {
            return Err(Failure::new(Transient, "the reply was empty"));
        } else if writes_files(role) {
            return Ok(apply(&turn.text, &selection, &mut workspace, model));
        } else {
            return Ok(turn.text);
        }
    }
}

/// A drafter's code blocks are the brief's checks, not files.
fn writes_files(role: Role) -> bool {
    role.edits() && role != Role::Drafter
}

fn ask(model: &mut Model, shown: &Selection, budget: usize, context: u64) -> Result<Turn, Failure> {
    let call = model.call;
    let prompt = [
        call.task.prompt.trim_end(),
        &shown.render(budget / 200),
        if writes_files(call.task.role) { HOW_TO_WRITE } else { "" },
        if shown.omitted.is_empty() { "" } else { HOW_TO_READ },
        &call.schema_instruction(),
    ];
    (model.activity)(&match shown.files.len() {
        0 => "thinking".into(),
        count => format!("reading {}", text::count(count, "file")),
    });
    model.ask(&ModelRequest {
        messages: &[ModelMessage::with_images(prompt.concat(), call)],
        schema: call.task.schema.as_ref(),
        // A small model that starts to repeat itself goes on until it is stopped.
        max_tokens: (context <= 32_768).then_some(context / 2),
        ..ModelRequest::default()
    })
}

/// This counts as a poor answer, not as a failure, which would be retried for hours.
fn truncated(model: &mut Model) -> Result<String, Failure> {
    let advice = "if the model's context is larger, say so with --context";
    if model.call.task.role == Role::Drafter {
        return Err(Failure::new(Overflow, "the reply ran out of tokens").hint(advice));
    }
    model.notices.push(format!("a reply ran out of tokens and was not used; {advice}"));
    Ok("The reply ran out of tokens, so none of it was used.".into())
}

/// Writes the reply's files, and returns its prose with a line for each.
fn apply(reply: &str, shown: &Selection, workspace: &mut Workspace, model: &mut Model) -> String {
    for file in shown.files.iter().filter(|file| file.whole) {
        workspace.resolve(&file.name).into_iter().for_each(|path| workspace.mark_seen(&path));
    }
    // A reviewer's unnamed block is more likely a quotation than a file.
    let reply = reply::parse(reply, &shown.files, model.call.task.role == Role::Builder);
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
