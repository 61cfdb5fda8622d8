//! A conversation, and the three ways of putting one on the wire.

mod chat;
mod messages;
mod responses;

use serde::Deserialize;
use serde_json::Value;

use crate::agent::call::str_of;
use crate::agent::classify;
use crate::agent::picture::Picture;
use crate::agent::prices::Tokens;
use crate::record::Failure;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    /// OpenAI Chat Completions, which nearly every server speaks.
    #[default]
    Chat,
    /// Anthropic Messages.
    Messages,
    /// OpenAI Responses, without which its newer models cannot both reason and use tools.
    Responses,
}

#[derive(Clone)]
pub enum Part {
    Text(String),
    Picture(Picture),
}

pub enum Message {
    User(Vec<Part>),
    /// As the server wrote it. Signed reasoning is refused if it comes back changed.
    Assistant(Vec<Value>),
    Results(Vec<ToolResult>),
}

pub struct ToolResult {
    pub id: String,
    pub text: String,
    pub picture: Option<Picture>,
    pub failed: bool,
}

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub parameters: Value,
}

#[derive(Default)]
pub struct Request<'a> {
    pub system: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a [Tool],
    pub schema: Option<&'a Value>,
    pub max_tokens: Option<u64>,
    /// Ends the reply just before these words, in Chat Completions.
    pub stop_at: Option<&'a str>,
}

#[derive(Default)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// JSON, if the model wrote it well.
    pub arguments: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Whole,
    /// It ran out of tokens.
    Truncated,
    Refused,
}

/// One reply, built up from its events.
#[derive(Default)]
pub struct Turn {
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// The content of a [`Message::Assistant`].
    pub raw: Vec<Value>,
    /// `None` until the server says that the reply is over.
    pub stop: Option<Stop>,
    pub tokens: Tokens,
    pub cost: Option<f64>,
}

impl Dialect {
    pub fn path(self) -> &'static str {
        match self {
            Self::Chat => "chat/completions",
            Self::Messages => "messages",
            Self::Responses => "responses",
        }
    }

    pub fn body(self, request: &Request, model: &str, effort: &str) -> Value {
        let mut body = match self {
            Self::Chat => chat::body(request, effort),
            Self::Messages => messages::body(request, effort),
            Self::Responses => responses::body(request, effort),
        };
        body["model"] = model.into();
        body["stream"] = true.into();
        body
    }

    pub fn read(self, event: &Value, turn: &mut Turn) -> Result<(), Failure> {
        let own = (event["type"] == "error").then_some(event);
        let errors = [&event["error"], &event["response"]["error"]];
        if let Some(error) = errors.into_iter().find(|it| !it.is_null()).or(own) {
            return Err(failure(error));
        }
        match self {
            Self::Chat => chat::read(event, turn),
            Self::Messages => messages::read(event, turn),
            Self::Responses => responses::read(event, turn),
        }
        Ok(())
    }

    /// Puts the pieces together, once the stream has ended.
    pub fn finish(self, turn: &mut Turn) {
        match self {
            Self::Chat => chat::finish(turn),
            Self::Messages => messages::finish(turn),
            Self::Responses => responses::finish(turn),
        }
    }
}

/// An error that came inside a stream, after HTTP 200.
fn failure(error: &Value) -> Failure {
    let message = error.as_str().unwrap_or(str_of(&error["message"]));
    match error["code"].as_u64().and_then(|code| code.try_into().ok()) {
        Some(status @ 400..600) => classify::from_status(status, message, &error.to_string(), ""),
        _ => {
            let kind = error["code"].as_str().unwrap_or(str_of(&error["type"]));
            classify::from_words(&format!("{message} ({kind})"))
        }
    }
}

/// Adds a streamed piece to a string.
fn append(whole: &mut Value, piece: &str) {
    match whole {
        Value::String(whole) => whole.push_str(piece),
        _ => *whole = piece.into(),
    }
}

/// Arguments as they go back to the server, which would refuse a history with broken ones.
fn object_or_empty(arguments: &str) -> Value {
    Value::Object(serde_json::from_str(arguments).unwrap_or_default())
}

/// Where a tool's result can only be text, its pictures follow as the user's.
fn pictures_in(results: &[ToolResult]) -> Vec<Part> {
    results.iter().filter_map(|result| result.picture.clone().map(Part::Picture)).collect()
}

fn data_url(picture: &Picture) -> String {
    format!("data:{};base64,{}", picture.media_type, picture.base64)
}
