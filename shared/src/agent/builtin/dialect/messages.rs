//! Speaks Anthropic Messages.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::turn::*;
use crate::agent::inline_image::InlineImage;
use crate::agent::lenient::{self, lenient_enum, lenient_structs};
use crate::agent::prices::Tokens;

/// The API demands a limit.
const MAX_TOKENS: u64 = 64_000;

pub fn body(request: &ModelRequest, effort: &str) -> Value {
    let mut messages: Vec<_> = request.messages.iter().map(message).collect();
    // Each request then reads from the cache all that the one before it sent.
    let cache = json!({"type": "ephemeral"});
    if let Some(block) = messages.last_mut().and_then(|it| it["content"].as_array_mut()?.last_mut())
    {
        block["cache_control"] = cache.clone();
    }
    let mut body = json!({
        "messages": messages,
        "max_tokens": request.max_tokens.unwrap_or(MAX_TOKENS),
        // Some models think only when told that they may.
        "thinking": {"type": "adaptive"},
        "output_config": {"effort": effort},
    });
    if !request.system.is_empty() {
        body["system"] = json!([{"type": "text", "text": request.system, "cache_control": cache}]);
    }
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(tool).collect();
    }
    body
}

fn tool(Tool { name, description, parameters }: &Tool) -> Value {
    json!({"name": name, "description": description, "input_schema": parameters})
}

fn message(message: &ModelMessage) -> Value {
    let text = |text: &str| json!({"type": "text", "text": text});
    let part = |part: &ContentPart| match part {
        ContentPart::Text(content) => text(content),
        ContentPart::Image(image) => image.block(),
    };
    let result = |ToolResult { id, text: output, image, failed }: &ToolResult| {
        let content: Value =
            [text(output)].into_iter().chain(image.iter().map(InlineImage::block)).collect();
        json!({"type": "tool_result", "tool_use_id": id, "content": content, "is_error": failed})
    };
    let (role, content): (_, Value) = match message {
        ModelMessage::User(parts) => ("user", parts.iter().map(part).collect()),
        ModelMessage::Assistant(blocks) => ("assistant", blocks.clone().into()),
        ModelMessage::Results(results) => ("user", results.iter().map(result).collect()),
    };
    json!({"role": role, "content": content})
}

lenient_enum! {
    #[serde(tag = "type", rename_all = "snake_case")]
    enum MessagesEvent {
        MessageStart { message: AnthropicMessage },
        ContentBlockStart { content_block: Option<Map<String, Value>> },
        ContentBlockDelta { index: Option<usize>, delta: Map<String, Value> },
        MessageDelta { delta: AnthropicMessage, usage: AnthropicUsage },
        /// A reply that is not streamed.
        Message(AnthropicMessage),
    }
}

lenient_structs! {
    struct AnthropicMessage {
        content: Vec<Map<String, Value>>, stop_reason: Option<String>, usage: AnthropicUsage,
    }
    struct AnthropicBlock { r#type: String, text: String, id: String, name: String, input: Value }
    struct AnthropicUsage {
        input_tokens: u32, output_tokens: u32,
        cache_read_input_tokens: u32, cache_creation_input_tokens: u32,
    }
}

#[derive(Default)]
pub struct MessagesParser(Turn);

impl ReplyParser for MessagesParser {
    fn read(&mut self, event: &Value) {
        use MessagesEvent::*;
        let turn = &mut self.0;
        match MessagesEvent::deserialize(event) {
            Ok(MessageStart { message }) => count(&message.usage, &mut turn.tokens),
            Ok(ContentBlockStart { content_block: Some(block) }) => turn.raw.push(block.into()),
            Ok(ContentBlockDelta { index: Some(index), delta }) if index < turn.raw.len() => {
                for field in ["text", "thinking", "signature", "partial_json"] {
                    if let Some(Value::String(piece)) = delta.get(field) {
                        append(&mut turn.raw[index][field], piece);
                    }
                }
            }
            Ok(MessageDelta { delta, usage }) => {
                count(&usage, &mut turn.tokens);
                turn.stop = delta.stop_reason.as_deref().map(stop_reason);
            }
            Ok(Message(message)) => {
                count(&message.usage, &mut turn.tokens);
                turn.stop = message.stop_reason.as_deref().map(stop_reason);
                turn.raw = message.content.into_iter().map(Value::Object).collect();
            }
            _ => {}
        }
    }

    fn finish(self: Box<Self>) -> Turn {
        let mut turn = self.0;
        turn.raw.retain_mut(|raw| {
            let AnthropicBlock { r#type, text, id, name, input } = lenient::read(raw);
            if r#type == "tool_use" {
                let arguments =
                    match raw.as_object_mut().and_then(|it| it.shift_remove("partial_json")) {
                        Some(Value::String(streamed)) if !streamed.is_empty() => streamed,
                        _ => input.to_string(),
                    };
                raw["input"] = object_or_empty(&arguments);
                turn.calls.push(ToolCall { id, name, arguments });
            } else if r#type == "text" && text.trim().is_empty() {
                // The API sends empty text blocks, but refuses to get them back.
                return false;
            }
            turn.text += &text;
            true
        });
        turn
    }
}

fn stop_reason(reason: &str) -> StopReason {
    match reason {
        "max_tokens" | "model_context_window_exceeded" => StopReason::Truncated,
        "refusal" => StopReason::Refused,
        _ => StopReason::Complete,
    }
}

/// Counts are running totals, and a later event may leave some out.
fn count(usage: &AnthropicUsage, tokens: &mut Tokens) {
    tokens.input = tokens.input.max(usage.input_tokens.into());
    tokens.output = tokens.output.max(usage.output_tokens.into());
    tokens.cache_read = tokens.cache_read.max(usage.cache_read_input_tokens.into());
    tokens.cache_write = tokens.cache_write.max(usage.cache_creation_input_tokens.into());
}
