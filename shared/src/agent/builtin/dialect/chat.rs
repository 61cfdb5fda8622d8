//! OpenAI Chat Completions, with the liberties that compatible servers take.

use serde_json::{Value, json};

use super::*;
use crate::agent::call::items_of;

pub fn body(request: &Request, effort: &str) -> Value {
    let mut messages = Vec::new();
    if !request.system.is_empty() {
        messages.push(json!({"role": "system", "content": request.system}));
    }
    for message in request.messages {
        match message {
            Message::User(parts) => messages.push(user(parts)),
            Message::Assistant(raw) => messages.extend(raw.iter().cloned()),
            Message::Results(results) => {
                let result = |it: &ToolResult| json!({"role": "tool", "tool_call_id": it.id, "content": it.text});
                messages.extend(results.iter().map(result));
                messages.extend(
                    Some(pictures_in(results)).filter(|it| !it.is_empty()).map(|it| user(&it)),
                );
            }
        }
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
    if let Some(words) = request.stop_at {
        body["stop"] = json!([words]);
    }
    if let Some(most) = request.max_tokens {
        body["max_tokens"] = most.into();
    }
    body
}

fn tool(Tool { name, description, parameters }: &Tool) -> Value {
    let function = json!({"name": name, "description": description, "parameters": parameters});
    json!({"type": "function", "function": function})
}

fn user(parts: &[Part]) -> Value {
    let part = |part: &Part| match part {
        Part::Text(text) => json!({"type": "text", "text": text}),
        Part::Picture(it) => json!({"type": "image_url", "image_url": {"url": data_url(it)}}),
    };
    match parts {
        // The only form that every server takes.
        [Part::Text(text)] => json!({"role": "user", "content": text}),
        _ => json!({"role": "user", "content": parts.iter().map(part).collect::<Value>()}),
    }
}

pub fn read(event: &Value, turn: &mut Turn) {
    let (choice, usage) = (&event["choices"][0], &event["usage"]);
    let delta = choice.get("delta").unwrap_or(&choice["message"]);
    turn.text += str_of(&delta["content"]);
    turn.text.extend(items_of(&delta["content"]).iter().map(|chunk| str_of(&chunk["text"])));

    turn.raw.resize_with(1, || json!({"role": "assistant"}));
    let raw = &mut turn.raw[0];
    // DeepSeek and OpenRouter want their reasoning back.
    if let Some(piece) = delta["reasoning_content"].as_str() {
        append(&mut raw["reasoning_content"], piece);
    }
    for detail in items_of(&delta["reasoning_details"]) {
        let continues = |last: &Value| {
            detail["type"] == "reasoning.text"
                && last["type"] == detail["type"]
                && last["index"] == detail["index"]
        };
        merge_detail(list(raw, "reasoning_details"), detail, continues);
    }
    for piece in items_of(&delta["tool_calls"]) {
        merge_call(list(raw, "tool_calls"), piece);
    }

    turn.stop = match str_of(&choice["finish_reason"]) {
        _ if !str_of(&delta["refusal"]).is_empty() || turn.stop == Some(Stop::Refused) => {
            Some(Stop::Refused)
        }
        "" => turn.stop,
        "error" | "insufficient_system_resource" => None,
        "length" | "model_length" => Some(Stop::Truncated),
        "content_filter" => Some(Stop::Refused),
        _ => Some(Stop::Whole),
    };
    if usage.is_object() {
        let cache = &usage["prompt_tokens_details"];
        let (input, output) = (&usage["prompt_tokens"], &usage["completion_tokens"]);
        turn.tokens =
            Tokens::read([input, output, &cache["cached_tokens"], &cache["cache_write_tokens"]])
                .net_of_cache()
                .with_total(&usage["total_tokens"]);
        turn.cost = usage["cost"].as_f64();
    }
}

fn list<'a>(message: &'a mut Value, field: &str) -> &'a mut Vec<Value> {
    if !message[field].is_array() {
        message[field] = json!([]);
    }
    message[field].as_array_mut().expect("just made a list")
}

fn merge_detail(details: &mut Vec<Value>, piece: &Value, continues: impl Fn(&Value) -> bool) {
    match details.last_mut().filter(|last| continues(last)) {
        Some(last) => {
            append(&mut last["text"], str_of(&piece["text"]));
            if !str_of(&piece["signature"]).is_empty() {
                last["signature"] = piece["signature"].clone();
            }
        }
        None => details.push(piece.clone()),
    }
}

/// Some servers leave out the index, or give every call the same one, so a new id counts too.
fn merge_call(calls: &mut Vec<Value>, piece: &Value) {
    let (id, function) = (str_of(&piece["id"]), &piece["function"]);
    let same = |call: &Value| match id {
        "" if piece["index"].is_null() => str_of(&function["name"]).is_empty(),
        "" => call["index"] == piece["index"],
        _ => call["id"] == id && call["index"] == piece["index"],
    };
    let at = calls.iter().rposition(same).unwrap_or_else(|| {
        let id = if id.is_empty() { format!("call{:05}", calls.len()) } else { id.into() };
        let function = json!({"name": "", "arguments": ""});
        calls.push(
            json!({"index": piece["index"], "id": id, "type": "function", "function": function}),
        );
        calls.len() - 1
    });
    let call = &mut calls[at];
    if !str_of(&function["name"]).is_empty() {
        call["function"]["name"] = function["name"].clone();
    }
    match &function["arguments"] {
        whole @ Value::Object(_) => call["function"]["arguments"] = whole.to_string().into(),
        text => append(&mut call["function"]["arguments"], str_of(text)),
    }
    // Gemini's signature of its thoughts.
    if let Some(extra) = piece.get("extra_content") {
        call["extra_content"] = extra.clone();
    }
}

pub fn finish(turn: &mut Turn) {
    let Some(raw) = turn.raw.first_mut() else { return };
    raw["content"] = turn.text.clone().into();
    for call in raw.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten() {
        let field = |value: &Value| str_of(value).to_owned();
        let arguments = field(&call["function"]["arguments"]);
        call["function"]["arguments"] = object_or_empty(&arguments).to_string().into();
        call.as_object_mut().map(|fields| fields.shift_remove("index"));
        turn.calls.push(ToolCall {
            id: field(&call["id"]),
            name: field(&call["function"]["name"]),
            arguments,
        });
    }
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
            let mut turn = Turn::default();
            for piece in &pieces {
                read(&json!({"choices": [{"delta": {"tool_calls": [piece]}}]}), &mut turn);
            }
            finish(&mut turn);
            let calls: Vec<_> =
                turn.calls.iter().map(|it| it.name.clone() + &it.arguments).collect();
            assert_eq!(calls, [r#"read{"a":1}"#, "bash{}"], "{pieces:?}");
            assert_ne!(turn.calls[0].id, turn.calls[1].id);
        }
    }
}
