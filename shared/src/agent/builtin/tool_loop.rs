//! Asks the model, runs the tools that it calls, and repeats until it replies without a call.

use super::dialect::turn::{
    ContentPart, ModelMessage, ModelRequest, StopReason, Tool, ToolResult, Turn,
};
use super::errors::{refuses_images, refuses_tools};
use super::model::Model;
use super::tools::Toolbox;
use crate::record::Failure;
use crate::record::FailureKind::{Overflow, Transient};
use crate::role::Role;
use crate::text;

const MAX_TURNS: u32 = 300;
/// Empty replies, or turns of nothing but malformed calls and repeated mistakes, in a row.
const MAX_BAD_TURNS: u32 = 3;
/// For a server that does not say. An overflow corrects it.
const ASSUMED_CONTEXT: u64 = 32_000;

const EDITOR: &str = "You are a coding agent, working unattended: nobody can answer a question. \
    Do the task with the tools, in the folder that commands start in. Read a file before you \
    change it. Leave committing to others. When you have finished, reply without calling a tool.";
const READER: &str = "You work unattended, and can read and search the files of one folder. \
    When you have seen enough, reply without calling a tool.";
const EXAMINER: &str = "You work unattended. You can read and search the files of one folder, and \
    run commands there. The folder is a copy that is thrown away. When you have seen enough, \
    reply without calling a tool.";
const CALL_A_TOOL: &str = "Call the `read` tool on README.md. Write nothing else.";
const SUMMARIZE: &str = "Your context is nearly full, and will be cleared of all but the task. Call \
    no tool now. Write the notes that you will need to carry on: what you learnt, what you \
    changed, and what is left.";

/// The model's final reply, or `None` if it turns out that it cannot call tools.
pub fn run(model: &mut Model) -> Result<Option<String>, Failure> {
    let mut session = ToolLoop::new(model)?;
    let mut bad_turns = 0;
    for _ in 0..MAX_TURNS {
        let turn = match session.ask(model) {
            Err(failure) if session.steps.is_empty() && refuses_tools(&failure) => return Ok(None),
            other => other?,
        };
        let is_silent = turn.text.trim().is_empty() && !session.toolbox.has_acted();
        let is_bad = if !turn.calls.is_empty() {
            !session.run_tools(turn, model)
        } else if turn.stop == Some(StopReason::Truncated) {
            return Err(Failure::new(Transient, "the reply ran out of tokens"));
        } else if is_silent {
            true
        } else {
            return Ok(session.could_have_used_tools(model)?.then_some(turn.text));
        };
        bad_turns = if is_bad { bad_turns + 1 } else { 0 };
        if bad_turns == MAX_BAD_TURNS {
            let message =
                format!("{bad_turns} replies in a row were empty, malformed or the same mistake");
            return Err(Failure::new(Transient, &message).hint("try --protocol files"));
        }
    }
    Err(Failure::new(Transient, &format!("had not finished after {MAX_TURNS} turns")))
}

struct ToolLoop<'a> {
    system: String,
    tools: Vec<Tool>,
    toolbox: Toolbox<'a>,
    /// Earlier messages are never edited, which would invalidate the cache and signed reasoning.
    messages: Vec<ModelMessage>,
    /// A line for each tool call, and the model's latest notes: all that is kept on a restart.
    steps: Vec<String>,
    notes: String,
    /// The latest call and its arguments, if it was to a file tool and failed.
    mistake: Option<String>,
    /// In tokens: the task alone, and the conversation now.
    initial_size: u64,
    size: u64,
}

impl<'a> ToolLoop<'a> {
    fn new(model: &Model<'a>) -> Result<Self, Failure> {
        let call = model.call;
        let toolbox = Toolbox::new(call)?;
        let system = match call.task.role {
            role if role.edits() => EDITOR,
            role if role.runs_commands() => EXAMINER,
            _ => READER,
        };
        Ok(Self {
            system: system.to_owned() + &call.schema_instruction(),
            tools: toolbox.tools(),
            toolbox,
            messages: vec![ModelMessage::with_images(call.task.prompt.clone(), call)],
            steps: Vec::new(),
            notes: String::new(),
            mistake: None,
            initial_size: 0,
            size: 0,
        })
    }

    fn request(&self) -> ModelRequest<'_> {
        let Self { system, messages, tools, .. } = self;
        ModelRequest { system, messages, tools, ..ModelRequest::default() }
    }

    /// A task that fitted shows that the context is no smaller than that.
    fn context(&self, model: &Model) -> u64 {
        model.limits.context.unwrap_or(ASSUMED_CONTEXT).max(self.initial_size * 3 / 2)
    }

    fn ask(&mut self, model: &mut Model) -> Result<Turn, Failure> {
        if self.size > self.context(model) * 4 / 5 && self.messages.len() > 1 {
            self.compact(model)?;
        }
        loop {
            (model.activity)("thinking");
            let failure = match model.ask(&self.request()) {
                Ok(turn) => {
                    self.measure(&turn, model);
                    return Ok(turn);
                }
                Err(failure) => failure,
            };
            if failure.cause == Overflow && self.messages.len() > 1 {
                model.limits.context = Some(self.context(model).min(self.size * 3 / 4).max(4000));
                self.restart(model);
            } else if !(refuses_images(&failure) && self.remove_images()) {
                return Err(failure);
            }
        }
    }

    fn measure(&mut self, turn: &Turn, model: &Model) {
        let is_first = self.messages.len() == 1;
        let before = if is_first { tokens_in(model.call.task.prompt.len()) } else { self.size };
        let written =
            turn.text.len() + turn.calls.iter().map(|it| it.arguments.len()).sum::<usize>();
        self.size = match turn.tokens.all_input() {
            0 => before + tokens_in(written),
            counted => counted + turn.tokens.output,
        };
        if is_first {
            self.initial_size = self.size;
        }
    }

    /// Returns whether any call was well formed, and not the last mistake again.
    fn run_tools(&mut self, turn: Turn, model: &mut Model) -> bool {
        model.limits.tools = Some(true);
        // In bytes: about a sixth of the context.
        let room = (self.context(model) as usize / 2 / turn.calls.len()).clamp(1000, 40_000);
        let (mut results, mut any_useful) = (Vec::<ToolResult>::new(), false);
        for call in &turn.calls {
            let step = Toolbox::describe(call);
            (model.activity)(&step);
            let (result, well_formed) = self.toolbox.run(call, room, model.time_left());
            model.denied.append(&mut self.toolbox.denied);
            let input = serde_json::from_str(&call.arguments).unwrap_or_default();
            model.tools.add(&call.name, &input, result.failed);
            // A command may go better the next time.
            let is_mistake = result.failed && call.name != "bash";
            let mistake = is_mistake.then(|| format!("{} {}", call.name, call.arguments));
            any_useful |= well_formed && !(is_mistake && mistake == self.mistake);
            self.mistake = mistake;
            self.size += tokens_in(result.text.len()) + 1500 * u64::from(result.image.is_some());
            self.steps.push(format!("- {step}{}", if result.failed { ": failed" } else { "" }));
            results.push(result);
        }
        self.messages.extend([ModelMessage::Assistant(turn.raw), ModelMessage::Results(results)]);
        any_useful
    }

    fn compact(&mut self, model: &mut Model) -> Result<(), Failure> {
        (model.activity)("summing up, to make room");
        // Some templates refuse a user's message straight after a tool's.
        if let Some(ModelMessage::Results(results)) = self.messages.last_mut() {
            results
                .last_mut()
                .into_iter()
                .for_each(|last| last.text += &format!("\n\n{SUMMARIZE}"));
        }
        match model.ask(&self.request()) {
            Ok(turn) if !turn.text.trim().is_empty() => self.notes = turn.text,
            Err(failure) if failure.cause != Overflow => return Err(failure),
            _ => {}
        }
        self.restart(model);
        Ok(())
    }

    fn restart(&mut self, model: &Model) {
        let room = self.context(model) as usize / 4;
        let prompt = format!(
            "{}\n\nYou have been at this task for a while, and your context was cleared. Your changes \
             to files are in place. Your tool calls so far:\n{}\n\n{}",
            model.call.task.prompt,
            text::clip(&self.steps.join("\n"), room.min(8000)),
            text::clip(&self.notes, room),
        );
        self.messages = vec![ModelMessage::with_images(prompt, model.call)];
        self.toolbox.forget_what_was_read();
    }

    /// For a text-only model that opened an image. Returns whether there was one.
    fn remove_images(&mut self) -> bool {
        let Some(ModelMessage::Results(results)) = self.messages.last_mut() else { return false };
        let remove = |result: &mut ToolResult| {
            result.image.take().map(|_| result.text = "You cannot be shown this image.".into())
        };
        results.iter_mut().filter_map(remove).count() > 0
    }

    /// Some servers drop the tools and answer in prose. If a role that must act never did, a
    /// request that asks for nothing but a call tells that from a model that saw no need.
    fn could_have_used_tools(&self, model: &mut Model) -> Result<bool, Failure> {
        if model.limits.tools.is_some()
            || !matches!(model.call.task.role, Role::Builder | Role::Capturer)
        {
            return Ok(true);
        }
        let messages = &[ModelMessage::User(vec![ContentPart::Text(CALL_A_TOOL.into())])];
        let turn =
            model.ask(&ModelRequest { messages, max_tokens: Some(1000), ..self.request() })?;
        let was_still_thinking =
            turn.stop == Some(StopReason::Truncated) && turn.text.trim().is_empty();
        model.limits.tools = Some(!turn.calls.is_empty() || was_still_thinking);
        Ok(model.limits.tools == Some(true))
    }
}

fn tokens_in(bytes: usize) -> u64 {
    bytes as u64 / 3
}
