//! A request to a model and its reply, in the form that all dialects share.

use serde_json::Value;

use crate::agent::call::Call;
use crate::agent::inline_image::InlineImage;
use crate::agent::prices::Tokens;

#[derive(Default)]
pub struct ModelRequest<'a> {
    pub system: &'a str,
    pub messages: &'a [ModelMessage],
    pub tools: &'a [Tool],
    pub schema: Option<&'a Value>,
    pub max_tokens: Option<u64>,
}

pub enum ModelMessage {
    User(Vec<ContentPart>),
    /// Kept as the server wrote it, because signed reasoning is refused if it comes back changed.
    Assistant(Vec<Value>),
    Results(Vec<ToolResult>),
}

pub enum ContentPart {
    Text(String),
    Image(InlineImage),
}

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub parameters: Value,
}

pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// Meant to be JSON, but a model may write it wrongly.
    pub arguments: String,
}

pub struct ToolResult {
    pub id: String,
    pub text: String,
    pub image: Option<InlineImage>,
    pub failed: bool,
}

/// One reply of the model.
#[derive(Default)]
pub struct Turn {
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// The content of a [`ModelMessage::Assistant`].
    pub raw: Vec<Value>,
    /// `None` until the server says that the reply is over.
    pub stop: Option<StopReason>,
    pub tokens: Tokens,
    pub cost: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StopReason {
    Complete,
    /// The reply ran out of tokens.
    Truncated,
    Refused,
}

/// Builds a [`Turn`] from the events of one response.
pub trait ReplyParser {
    fn read(&mut self, event: &Value);
    fn finish(self: Box<Self>) -> Turn;
}

impl ModelMessage {
    /// The text, then each image attached to the call under its name.
    pub fn with_images(text: String, call: &Call) -> Self {
        let label =
            |(name, image)| [ContentPart::Text(format!("{name}:")), ContentPart::Image(image)];
        let images = call.images().flat_map(label);
        Self::User([ContentPart::Text(text)].into_iter().chain(images).collect())
    }
}

/// Arguments as they go back to the server, which would refuse a history with malformed ones.
pub fn object_or_empty(arguments: &str) -> Value {
    Value::Object(serde_json::from_str(arguments).unwrap_or_default())
}

/// Adds a streamed piece to a JSON string.
pub fn append(whole: &mut Value, piece: &str) {
    match whole {
        Value::String(whole) => whole.push_str(piece),
        _ => *whole = piece.into(),
    }
}
