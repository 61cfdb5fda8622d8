//! Speaks OpenAI Chat Completions, and accepts the ways in which compatible servers differ.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::openai::{self, CacheUsage, OutputPart};
use super::turn::*;
use crate::agent::lenient::{self, lenient_structs};
use crate::agent::prices::Tokens;

pub fn body(request: &ModelRequest, effort: &str) -> Value {
    let mut messages = openai::history(request.messages, user, tool_result);
    if !request.system.is_empty() {
        messages.insert(0, json!({"role": "system", "content": request.system}));
    }
    let mut body = json!({
        "messages": messages,
        "reasoning_effort": effort,
        "stream_options": {"include_usage": true},
    });
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(tool).collect();
    }
    if let Some(schema) = request.schema {
        body["response_format"] = json!({
            "type": "json_schema",
            "json_schema": {"name": "reply", "strict": true, "schema": schema},
        });
    }
    if let Some(max_tokens) = request.max_tokens {
        body["max_tokens"] = max_tokens.into();
    }
    body
}

fn tool(Tool { name, description, parameters }: &Tool) -> Value {
    let function = json!({"name": name, "description": description, "parameters": parameters});
    json!({"type": "function", "function": function})
}

fn tool_result(result: &ToolResult) -> Value {
    json!({"role": "tool", "tool_call_id": result.id, "content": result.text})
}

fn user(parts: &[ContentPart]) -> Value {
    let part = |part: &ContentPart| match part {
        ContentPart::Text(text) => json!({"type": "text", "text": text}),
        ContentPart::Image(it) => json!({"type": "image_url", "image_url": {"url": it.data_url()}}),
    };
    match parts {
        // The only form that every server takes.
        [ContentPart::Text(text)] => json!({"role": "user", "content": text}),
        _ => json!({"role": "user", "content": parts.iter().map(part).collect::<Value>()}),
    }
}

lenient_structs! {
    struct ChatChunk { choices: Vec<ChatChoice>, usage: Option<ChatUsage> }
    /// A reply that is not streamed has a `message` in place of a `delta`.
    struct ChatChoice { delta: Option<ChatDelta>, message: ChatDelta, finish_reason: String }
    struct ChatDelta {
        content: Option<ChatContent>, refusal: String, tool_calls: Vec<CallDelta>,
        reasoning_content: Option<String>, reasoning_details: Vec<Value>,
    }
    /// `extra_content` holds Gemini's signature of its reasoning.
    struct CallDelta { index: Value, id: String, function: ChatFunction, extra_content: Value }
    struct ChatFunction { name: String, arguments: Value }
    struct ReasoningDetail { r#type: String, text: String, signature: String }
    struct ChatUsage {
        prompt_tokens: u32, completion_tokens: u32, total_tokens: u32,
        prompt_tokens_details: CacheUsage, cost: Option<f64>,
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum ChatContent {
    Text(String),
    Parts(Vec<OutputPart>),
}

#[derive(Default)]
pub struct ChatParser {
    turn: Turn,
    calls: Vec<CallDelta>,
    /// DeepSeek wants this back in the next request, and OpenRouter wants the details.
    reasoning: Option<String>,
    reasoning_details: Vec<Value>,
}

impl ReplyParser for ChatParser {
    fn read(&mut self, event: &Value) {
        let ChatChunk { choices, usage } = lenient::read(event);
        let choice = choices.into_iter().next().unwrap_or_default();
        let delta = choice.delta.unwrap_or(choice.message);
        if let Some(piece) = delta.reasoning_content {
            *self.reasoning.get_or_insert_default() += &piece;
        }
        delta.reasoning_details.into_iter().for_each(|piece| self.merge_reasoning(piece));
        delta.tool_calls.into_iter().for_each(|piece| self.merge_call(piece));
        let turn = &mut self.turn;
        match delta.content {
            Some(ChatContent::Text(text)) => turn.text += &text,
            Some(ChatContent::Parts(parts)) => {
                turn.text.extend(parts.into_iter().map(|it| it.text))
            }
            None => {}
        }
        let is_refused = !delta.refusal.is_empty() || turn.stop == Some(StopReason::Refused);
        turn.stop = match choice.finish_reason.as_str() {
            reason if is_refused || reason == "content_filter" => Some(StopReason::Refused),
            "" => turn.stop,
            "error" | "insufficient_system_resource" => None,
            "length" | "model_length" => Some(StopReason::Truncated),
            _ => Some(StopReason::Complete),
        };
        if let Some(usage) = usage {
            let CacheUsage { cached_tokens: read, cache_write_tokens: written } =
                usage.prompt_tokens_details;
            let tokens = Tokens::new(usage.prompt_tokens, usage.completion_tokens, read, written);
            turn.tokens = tokens.net_of_cache().with_total(usage.total_tokens);
            turn.cost = usage.cost;
        }
    }

    fn finish(self: Box<Self>) -> Turn {
        let Self { mut turn, calls, reasoning, reasoning_details } = *self;
        let mut tool_calls = Vec::new();
        for CallDelta { id, function, extra_content, .. } in calls {
            let (name, arguments) = (function.name, lenient::read::<String>(&function.arguments));
            let function =
                json!({"name": name, "arguments": object_or_empty(&arguments).to_string()});
            tool_calls.push(without_empty_fields(
                json!({"id": id, "type": "function", "function": function, "extra_content": extra_content}),
            ));
            turn.calls.push(ToolCall { id, name, arguments });
        }
        turn.raw = vec![without_empty_fields(json!({
            "role": "assistant", "content": turn.text, "tool_calls": tool_calls,
            "reasoning_content": reasoning, "reasoning_details": reasoning_details,
        }))];
        turn
    }
}

impl ChatParser {
    fn merge_reasoning(&mut self, piece: Value) {
        let ReasoningDetail { r#type, text, signature } = lenient::read(&piece);
        let continues = |last: &Value| ["type", "index"].iter().all(|key| last[key] == piece[key]);
        match self.reasoning_details.last_mut() {
            Some(last) if r#type == "reasoning.text" && continues(last) => {
                append(&mut last["text"], &text);
                if !signature.is_empty() {
                    last["signature"] = signature.into();
                }
            }
            _ => self.reasoning_details.push(piece),
        }
    }

    /// Some servers leave out the index, or give every call the same one, so a new id counts too.
    fn merge_call(&mut self, CallDelta { index, id, function, extra_content }: CallDelta) {
        let is_same = |call: &CallDelta| match id.as_str() {
            "" if index.is_null() => function.name.is_empty(),
            "" => call.index == index,
            _ => call.id == id && call.index == index,
        };
        let position = self.calls.iter().rposition(is_same).unwrap_or(self.calls.len());
        if position == self.calls.len() {
            let id = if id.is_empty() { format!("call{position:05}") } else { id };
            self.calls.push(CallDelta { index, id, ..CallDelta::default() });
        }
        let call = &mut self.calls[position];
        if !function.name.is_empty() {
            call.function.name = function.name;
        }
        match function.arguments {
            Value::String(piece) => append(&mut call.function.arguments, &piece),
            whole @ Value::Object(_) => call.function.arguments = whole.to_string().into(),
            _ => {}
        }
        if !extra_content.is_null() {
            call.extra_content = extra_content;
        }
    }
}

/// Strict servers refuse a field that they do not know, even if it is null or an empty list.
fn without_empty_fields(object: Value) -> Value {
    let fields = lenient::read::<Map<_, _>>(&object).into_iter();
    fields.filter(|(_, value)| !value.is_null() && *value != json!([])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_are_told_apart_however_they_are_streamed() {
        let piece = |index: Value, id: &str, name: &str, arguments: Value| json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments}});
        let (first, second, none) = (|| json!(0), || json!(1), || Value::Null);
        for pieces in [
            vec![
                piece(first(), "x", "read", json!("{\"a\"")),
                piece(second(), "y", "bash", json!("{}")),
                piece(first(), "", "", json!(":1}")),
            ],
            vec![
                piece(first(), "x", "read", json!({"a": 1})),
                piece(first(), "y", "bash", json!({})),
            ],
            vec![
                piece(none(), "", "read", json!({"a": 1})),
                piece(none(), "", "bash", json!("{}")),
            ],
        ] {
            let mut parser = Box::<ChatParser>::default();
            for piece in &pieces {
                parser.read(&json!({"choices": [{"delta": {"tool_calls": [piece]}}]}));
            }
            let turn = parser.finish();
            let calls: Vec<_> =
                turn.calls.iter().map(|it| it.name.clone() + &it.arguments).collect();
            assert_eq!(calls, [r#"read{"a":1}"#, "bash{}"], "{pieces:?}");
            assert_ne!(turn.calls[0].id, turn.calls[1].id);
        }
    }
}
