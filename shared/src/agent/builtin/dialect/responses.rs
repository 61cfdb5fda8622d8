//! OpenAI Responses, with nothing stored on the server.

use serde_json::{Value, json};

use super::*;
use crate::agent::call::items_of;

pub fn body(request: &Request, effort: &str) -> Value {
    let mut input = Vec::new();
    for message in request.messages {
        match message {
            Message::User(parts) => input.push(user(parts)),
            Message::Assistant(items) => input.extend(items.iter().cloned()),
            Message::Results(results) => {
                let result = |it: &ToolResult| json!({"type": "function_call_output", "call_id": it.id, "output": it.text});
                input.extend(results.iter().map(result));
                input.extend(
                    Some(pictures_in(results)).filter(|it| !it.is_empty()).map(|it| user(&it)),
                );
            }
        }
    }
    let mut body = json!({
        "instructions": request.system,
        "input": input,
        "tools": request.tools.iter().map(tool).collect::<Value>(),
        "reasoning": {"effort": effort},
        "store": false,
        "include": ["reasoning.encrypted_content"],
    });
    if let Some(schema) = request.schema {
        let format =
            json!({"type": "json_schema", "name": "reply", "strict": true, "schema": schema});
        body["text"] = json!({"format": format});
    }
    body
}

fn tool(Tool { name, description, parameters }: &Tool) -> Value {
    json!({"type": "function", "name": name, "description": description, "parameters": parameters, "strict": false})
}

fn user(parts: &[Part]) -> Value {
    let part = |part: &Part| match part {
        Part::Text(text) => json!({"type": "input_text", "text": text}),
        Part::Picture(picture) => json!({"type": "input_image", "image_url": data_url(picture)}),
    };
    json!({"role": "user", "content": parts.iter().map(part).collect::<Value>()})
}

/// The last event repeats the whole response.
pub fn read(event: &Value, turn: &mut Turn) {
    let response = event.get("response").unwrap_or(event);
    turn.stop = Some(match str_of(&response["status"]) {
        "completed" => Stop::Whole,
        "incomplete" if response["incomplete_details"]["reason"] == "content_filter" => {
            Stop::Refused
        }
        "incomplete" => Stop::Truncated,
        _ => return,
    });
    turn.raw = items_of(&response["output"]).to_vec();
    let (usage, cache) = (&response["usage"], &response["usage"]["input_tokens_details"]);
    let (input, output) = (&usage["input_tokens"], &usage["output_tokens"]);
    turn.tokens =
        Tokens::read([input, output, &cache["cached_tokens"], &cache["cache_write_tokens"]])
            .net_of_cache();
}

pub fn finish(turn: &mut Turn) {
    for item in &turn.raw {
        if item["type"] == "function_call" {
            let [id, name, arguments] =
                ["call_id", "name", "arguments"].map(|field| str_of(&item[field]).to_owned());
            turn.calls.push(ToolCall { id, name, arguments });
        } else if item["type"] == "message" {
            let content = items_of(&item["content"]);
            turn.text = content.iter().map(|part| str_of(&part["text"])).collect();
            if content.iter().any(|part| part["type"] == "refusal") {
                turn.stop = Some(Stop::Refused);
            }
        }
    }
}
