//! Speaks OpenAI Responses, with nothing stored on the server.

use serde::Deserialize;
use serde_json::{Value, json};

use super::openai::{self, CacheUsage, OutputPart};
use super::turn::*;
use crate::agent::lenient::{self, lenient_enum, lenient_structs};
use crate::agent::prices::Tokens;

pub fn body(request: &ModelRequest, effort: &str) -> Value {
    let mut body = json!({
        "instructions": request.system,
        "input": openai::history(request.messages, user, tool_result),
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

fn tool_result(result: &ToolResult) -> Value {
    json!({"type": "function_call_output", "call_id": result.id, "output": result.text})
}

fn user(parts: &[ContentPart]) -> Value {
    let part = |part: &ContentPart| match part {
        ContentPart::Text(text) => json!({"type": "input_text", "text": text}),
        ContentPart::Image(image) => json!({"type": "input_image", "image_url": image.data_url()}),
    };
    json!({"role": "user", "content": parts.iter().map(part).collect::<Value>()})
}

lenient_structs! {
    struct Response {
        status: String, incomplete_details: Incomplete, output: Vec<Value>, usage: ResponseUsage,
    }
    struct Incomplete { reason: String }
    struct ResponseUsage { input_tokens: u32, output_tokens: u32, input_tokens_details: CacheUsage }
}

lenient_enum! {
    #[serde(tag = "type", rename_all = "snake_case")]
    enum OutputItem {
        FunctionCall { call_id: String, name: String, arguments: String },
        Message { content: Vec<OutputPart> },
    }
}

/// Keeps only the last event, which repeats the whole response.
#[derive(Default)]
pub struct ResponsesParser(Turn);

impl ReplyParser for ResponsesParser {
    fn read(&mut self, event: &Value) {
        let Response { status, incomplete_details, output, usage } =
            lenient::read(event.get("response").unwrap_or(event));
        let stop = match status.as_str() {
            "completed" => StopReason::Complete,
            "incomplete" if incomplete_details.reason == "content_filter" => StopReason::Refused,
            "incomplete" => StopReason::Truncated,
            _ => return,
        };
        let CacheUsage { cached_tokens: read, cache_write_tokens: written } =
            usage.input_tokens_details;
        let tokens = Tokens::new(usage.input_tokens, usage.output_tokens, read, written);
        self.0 = Turn {
            raw: output,
            stop: Some(stop),
            tokens: tokens.net_of_cache(),
            ..Turn::default()
        };
    }

    fn finish(self: Box<Self>) -> Turn {
        let mut turn = self.0;
        for item in turn.raw.iter().flat_map(OutputItem::deserialize) {
            match item {
                OutputItem::FunctionCall { call_id: id, name, arguments } => {
                    turn.calls.push(ToolCall { id, name, arguments });
                }
                OutputItem::Message { content } => {
                    if content.iter().any(|part| part.r#type == "refusal") {
                        turn.stop = Some(StopReason::Refused);
                    }
                    turn.text = content.into_iter().map(|part| part.text).collect();
                }
            }
        }
        turn
    }
}
