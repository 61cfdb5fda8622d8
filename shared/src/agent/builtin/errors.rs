//! Reads the errors of model servers.

use serde_json::Value;

use crate::agent::classify;
use crate::agent::lenient::{self, lenient_structs};
use crate::record::Failure;

lenient_structs! {
    struct ErrorBody { error: Option<Value>, message: Option<String>, detail: Option<String> }
    struct ErrorEvent { r#type: String, error: Option<Value>, response: ErrorBody }
    /// The code is an HTTP status on some servers, and a name on others.
    struct ApiError { message: Option<String>, code: Value, r#type: String }
}

/// The failure of a response whose status is not a success.
pub fn from_response(status: u16, body: &str, retry_after: &str) -> Failure {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let ErrorBody { error, message, detail } = lenient::read(json.get(0).unwrap_or(&json));
    let message = error.as_ref().and_then(message_of).or(message).or(detail);
    classify::from_status(status, message.as_deref().unwrap_or(body), body, retry_after)
}

/// Fails if the event reports an error, as a stream can after HTTP 200.
pub fn check_event(event: &Value) -> Result<(), Failure> {
    let ErrorEvent { r#type, error, response } = lenient::read(event);
    let own = (r#type == "error").then_some(event);
    let Some(error) = error.as_ref().or(response.error.as_ref()).or(own) else { return Ok(()) };
    let ApiError { code, r#type, .. } = lenient::read(error);
    let message = message_of(error).unwrap_or_default();
    Err(match lenient::read(&code) {
        status @ 400..600 => classify::from_status(status, &message, &error.to_string(), ""),
        _ => classify::from_message(&format!("{message} ({})", code.as_str().unwrap_or(&r#type))),
    })
}

fn message_of(error: &Value) -> Option<String> {
    error.as_str().map(String::from).or(lenient::read::<ApiError>(error).message)
}

/// The phrases are those of Ollama, vLLM, llama.cpp and OpenRouter.
pub fn refuses_tools(failure: &Failure) -> bool {
    let phrases =
        ["not support tool", "support tool use", "tool choice requires", "tools param requires"];
    phrases.iter().any(|phrase| failure.message.contains(phrase))
}

pub fn refuses_images(failure: &Failure) -> bool {
    failure.message.contains("image")
}
