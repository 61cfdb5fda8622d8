//! The agent's loop: ask the model, run its tools, append, repeat.

use super::dialect::{Message, Part, Request, Stop, Tool, ToolResult, Turn};
use super::model::Model;
use super::tools::Toolbox;
use super::with_pictures;
use crate::record::Failure;
use crate::record::FailureKind;
use crate::role::Role;
use crate::text;

const MOST_TURNS: u32 = 300;
/// Empty replies, or turns of nothing but malformed calls and repeated mistakes, in a row.
const MOST_STUMBLES: u32 = 3;
/// For a server that does not say. An overflow corrects it.
const ASSUMED_CONTEXT: u64 = 32_000;

const EDITOR: &str = "You are a coding agent, working unattended: nobody can answer a question. \
    Do the task with the tools, in the folder that commands start in. Read a file before you \
    change it. Leave committing to others. When you have finished, reply without calling a tool.";
const READER: &str = "You work unattended, and can read and search the files of one folder. \
    When you have seen enough, reply without calling a tool.";
const SUM_UP: &str = "Your context is nearly full, and will be cleared of all but the task. Call \
    no tool now. Write the notes that you will need to carry on: what you learnt, what you \
    changed, and what is left.";

/// The model's last words, or `None` if it turns out that it cannot call tools.
pub fn run(model: &mut Model) -> Result<Option<String>, Failure> {
    let mut talk = Conversation::new(model)?;
    let mut stumbles = 0;
    for _ in 0..MOST_TURNS {
        let turn = match talk.ask(model) {
            Err(failure) if talk.steps.is_empty() && refuses_tools(&failure) => return Ok(None),
            other => other?,
        };
        let is_silent = turn.text.trim().is_empty() && !talk.toolbox.has_acted();
        let stumbled = if !turn.calls.is_empty() {
            !talk.run_tools(turn, model)
        } else if turn.stop == Some(Stop::Truncated) {
            return Err(Failure::new(FailureKind::Transient, "the reply ran out of tokens"));
        } else if is_silent {
            true
        } else {
            return Ok(talk.could_have_used_tools(model)?.then_some(turn.text));
        };
        stumbles = if stumbled { stumbles + 1 } else { 0 };
        if stumbles == MOST_STUMBLES {
            let message =
                format!("{stumbles} replies in a row were empty, malformed or the same mistake");
            return Err(Failure::new(FailureKind::Transient, &message).hint("try --protocol files"));
        }
    }
    Err(Failure::new(FailureKind::Transient, &format!("had not finished after {MOST_TURNS} turns")))
}

/// As Ollama, vLLM, llama.cpp and OpenRouter word it.
fn refuses_tools(failure: &Failure) -> bool {
    let signs =
        ["not support tool", "support tool use", "tool choice requires", "tools param requires"];
    signs.iter().any(|sign| failure.message.contains(sign))
}

struct Conversation<'a> {
    system: String,
    tools: Vec<Tool>,
    toolbox: Toolbox<'a>,
    /// Only ever added to, or started afresh: an edit would void the cache and signed reasoning.
    messages: Vec<Message>,
    /// A line for each tool call, and the model's latest notes: all that outlives a fresh start.
    steps: Vec<String>,
    notes: String,
    /// The latest call and its arguments, if it was to a file tool and failed.
    mistake: Option<String>,
    /// In tokens: the task alone, and the conversation now.
    opening_size: u64,
    size: u64,
}

impl<'a> Conversation<'a> {
    fn new(model: &Model<'a>) -> Result<Self, Failure> {
        let call = model.call;
        let toolbox = Toolbox::new(call, model.agent.writable.as_deref())?;
        Ok(Self {
            system: if call.task.role.edits() { EDITOR } else { READER }.to_owned()
                + &call.schema_in_words(),
            tools: toolbox.tools(),
            toolbox,
            messages: vec![Message::User(with_pictures(call.task.prompt.clone(), call))],
            steps: Vec::new(),
            notes: String::new(),
            mistake: None,
            opening_size: 0,
            size: 0,
        })
    }

    fn request(&self) -> Request<'_> {
        Request {
            system: &self.system,
            messages: &self.messages,
            tools: &self.tools,
            ..Request::default()
        }
    }

    /// A task that fitted shows that the context is no smaller than that.
    fn context(&self, model: &Model) -> u64 {
        model.known.context.unwrap_or(ASSUMED_CONTEXT).max(self.opening_size * 3 / 2)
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
            if failure.cause == FailureKind::Overflow && self.messages.len() > 1 {
                model.known.context = Some(self.context(model).min(self.size * 3 / 4).max(4000));
                self.start_afresh(model);
            } else if !(failure.message.contains("image") && self.withdraw_pictures()) {
                return Err(failure);
            }
        }
    }

    fn measure(&mut self, turn: &Turn, model: &Model) {
        let is_opening = self.messages.len() == 1;
        let before = if is_opening { tokens_in(model.call.task.prompt.len()) } else { self.size };
        let written =
            turn.text.len() + turn.calls.iter().map(|it| it.arguments.len()).sum::<usize>();
        self.size = match turn.tokens.all_input() {
            0 => before + tokens_in(written),
            counted => counted + turn.tokens.output,
        };
        if is_opening {
            self.opening_size = self.size;
        }
    }

    /// Returns whether any call was well formed, and not the last mistake again.
    fn run_tools(&mut self, turn: Turn, model: &mut Model) -> bool {
        model.known.tools = Some(true);
        // In bytes: about a sixth of the context.
        let room = (self.context(model) as usize / 2 / turn.calls.len()).clamp(1000, 40_000);
        let (mut results, mut any_useful) = (Vec::<ToolResult>::new(), false);
        for call in &turn.calls {
            let step = Toolbox::describe(call);
            (model.activity)(&step);
            let (result, well_formed) = self.toolbox.run(call, room, model.time_left());
            model.denied.append(&mut self.toolbox.denied);
            // A command may go better the next time.
            let is_mistake = result.failed && call.name != "bash";
            let mistake = is_mistake.then(|| format!("{} {}", call.name, call.arguments));
            any_useful |= well_formed && !(is_mistake && mistake == self.mistake);
            self.mistake = mistake;
            self.size += tokens_in(result.text.len()) + 1500 * u64::from(result.picture.is_some());
            self.steps.push(format!("- {step}{}", if result.failed { ": failed" } else { "" }));
            results.push(result);
        }
        self.messages.extend([Message::Assistant(turn.raw), Message::Results(results)]);
        any_useful
    }

    fn compact(&mut self, model: &mut Model) -> Result<(), Failure> {
        (model.activity)("summing up, to make room");
        // Some templates refuse a user's message straight after a tool's.
        if let Some(Message::Results(results)) = self.messages.last_mut() {
            results.last_mut().into_iter().for_each(|last| last.text += &format!("\n\n{SUM_UP}"));
        }
        match model.ask(&self.request()) {
            Ok(turn) if !turn.text.trim().is_empty() => self.notes = turn.text,
            Err(failure) if failure.cause != FailureKind::Overflow => return Err(failure),
            _ => {}
        }
        self.start_afresh(model);
        Ok(())
    }

    fn start_afresh(&mut self, model: &Model) {
        let room = self.context(model) as usize / 4;
        let words = format!(
            "{}\n\nYou have been at this task for a while, and your context was cleared. Your changes \
             to files are in place. Your tool calls so far:\n{}\n\n{}",
            model.call.task.prompt,
            text::clip(&self.steps.join("\n"), room.min(8000)),
            text::clip(&self.notes, room),
        );
        self.messages = vec![Message::User(with_pictures(words, model.call))];
        self.toolbox.forget_what_was_read();
    }

    /// For a model without sight, which opened an image all the same.
    fn withdraw_pictures(&mut self) -> bool {
        let Some(Message::Results(results)) = self.messages.last_mut() else { return false };
        let withdraw = |result: &mut ToolResult| {
            result.picture.take().map(|_| result.text = "You cannot be shown this image.".into())
        };
        results.iter_mut().filter_map(withdraw).count() > 0
    }

    /// Some servers drop the tools and answer in prose. If a role that must act never did, a
    /// request that asks for nothing but a call tells that from a model that saw no need.
    fn could_have_used_tools(&self, model: &mut Model) -> Result<bool, Failure> {
        if model.known.tools.is_some()
            || !matches!(model.call.task.role, Role::Builder | Role::Capturer)
        {
            return Ok(true);
        }
        let order = [Message::User(vec![Part::Text(
            "Call the `read` tool on README.md. Write nothing else.".into(),
        )])];
        let turn =
            model.ask(&Request { messages: &order, max_tokens: Some(1000), ..self.request() })?;
        let was_still_thinking = turn.stop == Some(Stop::Truncated) && turn.text.trim().is_empty();
        model.known.tools = Some(!turn.calls.is_empty() || was_still_thinking);
        Ok(model.known.tools == Some(true))
    }
}

fn tokens_in(bytes: usize) -> u64 {
    bytes as u64 / 3
}
