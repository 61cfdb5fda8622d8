//! The text of `log.jsonl`. Every commit stores all of it, so a long one is kept from growing fast.

use donewhen_shared::text;
use serde_json::Value;

/// Past this size, the log takes events without their long texts and their tool calls.
const ROOM: usize = 256 << 10;
const LONG_TEXT: usize = 200;

#[derive(Default)]
pub struct Log {
    pub text: String,
}

impl Log {
    /// Returns the path and text of a file for the record, if the line names one as its whole.
    pub fn push(&mut self, event: &Value) -> Option<(String, String)> {
        let whole = event.to_string();
        let shortened = (self.text.len() + whole.len() > ROOM).then(|| without_long_texts(event));
        let Some(mut line) = shortened.filter(|it| it != event) else {
            self.text.extend([&whole, "\n"]);
            return None;
        };
        let path = format!("events/{}.json", text::digest(whole.as_bytes()));
        line["whole"] = path.as_str().into();
        self.text.extend([&line.to_string(), "\n"]);
        Some((path, whole))
    }
}

fn without_long_texts(json: &Value) -> Value {
    match json {
        Value::String(text) if text.len() > LONG_TEXT => "".into(),
        Value::Array(items) => items.iter().map(without_long_texts).collect(),
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(name, _)| *name != "tools");
            kept.map(|(name, value)| (name, without_long_texts(value))).collect()
        }
        other => other.clone(),
    }
}
