//! Anthropic Messages.

use serde_json::{Value, json};

use super::*;
use crate::agent::call::items_of;

/// The API demands a limit.
const MAX_TOKENS: u64 = 64_000;

pub fn body(request: &Request, effort: &str) -> Value {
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

fn message(message: &Message) -> Value {
    let text = |text: &str| json!({"type": "text", "text": text});
    let part = |part: &Part| match part {
        Part::Text(words) => text(words),
        Part::Picture(picture) => picture.block(),
    };
    let result = |it: &ToolResult| {
        let content: Value =
            [text(&it.text)].into_iter().chain(it.picture.iter().map(Picture::block)).collect();
        json!({"type": "tool_result", "tool_use_id": it.id, "content": content, "is_error": it.failed})
    };
    let (role, content): (_, Value) = match message {
        Message::User(parts) => ("user", parts.iter().map(part).collect()),
        Message::Assistant(blocks) => ("assistant", blocks.clone().into()),
        Message::Results(results) => ("user", results.iter().map(result).collect()),
    };
    json!({"role": role, "content": content})
}

pub fn read(event: &Value, turn: &mut Turn) {
    let delta = &event["delta"];
    match str_of(&event["type"]) {
        "message_start" => count(&event["message"]["usage"], &mut turn.tokens),
        "content_block_start" if event["content_block"].is_object() => {
            turn.raw.push(event["content_block"].clone());
        }
        "content_block_delta" => {
            let index = event["index"].as_u64().and_then(|it| usize::try_from(it).ok());
            let Some(block) = index.and_then(|index| turn.raw.get_mut(index)) else { return };
            for field in ["text", "thinking", "signature", "partial_json"] {
                delta[field].as_str().inspect(|piece| append(&mut block[field], piece));
            }
        }
        "message_delta" => {
            count(&event["usage"], &mut turn.tokens);
            turn.stop = stop(&delta["stop_reason"]);
        }
        "message" => {
            turn.raw =
                items_of(&event["content"]).iter().filter(|it| it.is_object()).cloned().collect();
            count(&event["usage"], &mut turn.tokens);
            turn.stop = stop(&event["stop_reason"]);
        }
        _ => {}
    }
}

fn stop(reason: &Value) -> Option<Stop> {
    Some(match reason.as_str()? {
        "max_tokens" | "model_context_window_exceeded" => Stop::Truncated,
        "refusal" => Stop::Refused,
        _ => Stop::Whole,
    })
}

/// Counts are running totals, and a later event may leave some out.
fn count(usage: &Value, tokens: &mut Tokens) {
    let names =
        ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
    let now = Tokens::read(names.map(|name| &usage[name]));
    *tokens = Tokens {
        input: tokens.input.max(now.input),
        output: tokens.output.max(now.output),
        cache_read: tokens.cache_read.max(now.cache_read),
        cache_write: tokens.cache_write.max(now.cache_write),
    };
}

pub fn finish(turn: &mut Turn) {
    // The API sends empty text, but refuses it.
    turn.raw.retain(|block| block["type"] != "text" || !str_of(&block["text"]).trim().is_empty());
    for block in &mut turn.raw {
        turn.text += str_of(&block["text"]);
        if block["type"] == "tool_use" {
            let streamed = block.as_object_mut().and_then(|it| it.shift_remove("partial_json"));
            let streamed = streamed.as_ref().map(str_of).filter(|it| !it.is_empty());
            let arguments = streamed.map_or(block["input"].to_string(), String::from);
            block["input"] = object_or_empty(&arguments);
            let [id, name] = ["id", "name"].map(|field| str_of(&block[field]).to_owned());
            turn.calls.push(ToolCall { id, name, arguments });
        }
    }
}
