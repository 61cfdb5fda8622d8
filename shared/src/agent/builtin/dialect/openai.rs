//! What Chat Completions and Responses have in common.

use serde_json::Value;

use super::turn::{ContentPart, ModelMessage, ToolResult};
use crate::agent::lenient::lenient_structs;

lenient_structs! {
    pub struct CacheUsage { cached_tokens: u32, cache_write_tokens: u32 }
    pub struct OutputPart { r#type: String, text: String }
}

/// A tool's result can only be text in these APIs, so its images follow as a user's message.
pub fn history(
    messages: &[ModelMessage],
    user: fn(&[ContentPart]) -> Value,
    tool_result: fn(&ToolResult) -> Value,
) -> Vec<Value> {
    let items = |message: &ModelMessage| match message {
        ModelMessage::User(parts) => vec![user(parts)],
        ModelMessage::Assistant(raw) => raw.clone(),
        ModelMessage::Results(results) => {
            let images: Vec<_> =
                results.iter().filter_map(|it| it.image.clone().map(ContentPart::Image)).collect();
            let images = (!images.is_empty()).then(|| user(&images));
            results.iter().map(tool_result).chain(images).collect()
        }
    };
    messages.iter().flat_map(items).collect()
}
