//! Makes the schema for a JSON reply, and finds the JSON in a reply.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// The schema of `T` in the subset that the providers' strict modes take: no references, every
/// field required, and no others allowed.
pub fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|it| {
        it.inline_subschemas = true;
        it.meta_schema = None;
    });
    let generator = settings.with_transform(RecursiveTransform(make_strict)).into_generator();
    generator.into_root_schema_for::<T>().to_value()
}

fn make_strict(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.retain(|keyword, _| !["title", "format", "default"].contains(&keyword.as_str()));
    if let Some(choices) = schema.shift_remove("oneOf") {
        schema.insert("anyOf".into(), choices);
    }
    if let Some(Value::Object(fields)) = schema.get("properties") {
        let names = fields.keys().cloned().collect();
        schema.insert("required".into(), names);
        schema.insert("additionalProperties".into(), false.into());
    }
}

/// The last JSON object in `reply` that is a `T`. The error is worded for the model.
pub fn read_json<T: DeserializeOwned>(reply: &str) -> Result<T, String> {
    let (mut found, mut rest) = (None, reply.as_bytes());
    // The longest near miss is most likely what the model meant.
    let mut miss = (0, "the reply holds no JSON object".to_owned());
    // A malformed object may contain a valid one. This limit on rereading keeps the time linear.
    let mut rereading = 2 * reply.len().min(1 << 16);
    while let Some(start) = rest.iter().position(|byte| *byte == b'{') {
        let candidate = &rest[start..];
        rest = &candidate[1..];
        if !rest.trim_ascii_start().starts_with(b"\"") {
            continue;
        }
        let mut unread = candidate;
        let parsed = Value::deserialize(&mut serde_json::Deserializer::from_reader(&mut unread));
        let length = candidate.len() - unread.len();
        if parsed.is_ok() || length > rereading {
            rest = unread;
        } else {
            rereading -= length;
        }
        match parsed.map(from_value) {
            Ok(Ok(value)) => found = Some(value),
            _ if length <= miss.0 => {}
            Ok(Err(error)) => miss = (length, format!("the JSON has the wrong shape: {error}")),
            Err(error) => miss = (length, format!("the JSON is malformed: {error}")),
        }
    }
    found.ok_or_else(|| crate::text::one_line(&miss.1, 300))
}

/// Models write null for a field that they have nothing to put in.
fn from_value<T: DeserializeOwned>(mut value: Value) -> serde_json::Result<T> {
    T::deserialize(&value).or_else(|error| {
        drop_nulls(&mut value);
        T::deserialize(&value).map_err(|_| error)
    })
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Scored {
        title: String,
        score: Option<u8>,
    }

    #[test]
    fn a_schema_is_inlined_and_strict() {
        let scored = json!({
            "type": "object",
            "properties": {
                "title": {"type": "string"},
                "score": {"type": ["integer", "null"], "minimum": 0, "maximum": 255},
            },
            "required": ["title", "score"],
            "additionalProperties": false,
        });
        assert_eq!(schema_of::<Vec<Scored>>(), json!({"type": "array", "items": scored}));
    }

    #[test]
    fn json_is_found_wherever_it_is() {
        let json = r#"{"title": "a } \" {", "score": 8}"#;
        for reply in [
            json.to_owned(),
            format!("```json\n{json}\n```"),
            format!("It's {{fine}}, \"really: {json} and {{\"other\": 1}} {{"),
            format!(r#"{{"title": "first", "score": 1}} No, rather: {json}"#),
            format!(r#"{{"unclosed {json}"#),
            format!("[{json}]"),
        ] {
            let wanted = Scored { title: "a } \" {".into(), score: Some(8) };
            assert_eq!(read_json(&reply), Ok(wanted), "{reply}");
        }
    }

    #[test]
    fn the_error_says_what_to_fix() {
        for (reply, reason) in [
            ("PASS", "no JSON object"),
            (r#"{"score": 8}"#, "missing field `title`"),
            (r#"{"title": null}"#, "invalid type: null"),
            (r#"{"title": "cut of"#, "malformed"),
        ] {
            assert!(read_json::<Scored>(reply).unwrap_err().contains(reason), "{reply}");
        }
    }

    #[test]
    fn json_is_found_after_a_flood_of_garbage() {
        for garbage in ["{", "{\"", "{\"a\":", "{\"a\":[1,"] {
            let reply = garbage.repeat(50_000) + "\n.\n{\"title\": \"\", \"score\": 1}";
            assert_eq!(read_json::<Scored>(&reply).unwrap().score, Some(1), "{garbage}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded::config(256))]

        #[test]
        fn the_last_object_is_found_after_any_text(
            before in r#"(\{|\}|\[|"|\\|:|,|"title"|"score"|null|1|é| |\n|```){0,40}"#,
            title in ".{0,8}",
        ) {
            let reply = format!("{before}\n.\n{}", json!({"title": title, "score": 8}));
            assert_eq!(read_json(&reply), Ok(Scored { title, score: Some(8) }));
        }
    }
}
