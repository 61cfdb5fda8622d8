//! The three HTTP APIs that the built-in agent can speak.

mod chat;
mod messages;
mod openai;
mod responses;
pub mod turn;

use serde::Deserialize;
use serde_json::Value;

use self::turn::{ModelRequest, ReplyParser};

/// It displays as the path of its endpoint.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Dialect {
    /// OpenAI Chat Completions, which nearly every server speaks.
    #[default]
    #[strum(to_string = "chat/completions")]
    Chat,
    /// Anthropic Messages.
    Messages,
    /// OpenAI Responses, without which its newer models cannot both reason and use tools.
    Responses,
}

impl Dialect {
    pub fn body(self, request: &ModelRequest, model: &str, effort: &str) -> Value {
        let mut body = match self {
            Self::Chat => chat::body(request, effort),
            Self::Messages => messages::body(request, effort),
            Self::Responses => responses::body(request, effort),
        };
        body["model"] = model.into();
        body["stream"] = true.into();
        body
    }

    pub fn parser(self) -> Box<dyn ReplyParser> {
        match self {
            Self::Chat => Box::<chat::ChatParser>::default(),
            Self::Messages => Box::<messages::MessagesParser>::default(),
            Self::Responses => Box::<responses::ResponsesParser>::default(),
        }
    }
}
