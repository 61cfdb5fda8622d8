//! Reading a `config.toml`.

use std::path::Path;

use super::key::{Key, Shape, find};
use crate::{Error, Result, files, text};

const LARGEST_FILE: usize = 1 << 20;

/// The settings that the file gives, with their values as typed. None if there is no file.
pub(super) fn read<'k>(keys: &'k [Key], path: &Path) -> Result<Vec<(&'k Key, String)>> {
    let file = path.display().to_string();
    let refuse = |why: String| Error::usage(format!("{file}: {}", why.trim_end()));
    let Some(source) = files::read_optional(path, &file, LARGEST_FILE)? else {
        return Ok(Vec::new());
    };
    let table = source.parse().map_err(|error: toml::de::Error| {
        let before = &source[..error.span().map_or(0, |span| span.start)];
        let line = source.lines().nth(before.matches('\n').count()).unwrap_or_default();
        refuse(error.to_string()).hint(if line.contains(['\u{a0}', '\u{202f}', '“', '‘']) {
            "the line has a non-breaking space or a curly quote: retype it"
        } else {
            "write lines such as `rounds = 12` and `agent = \"claude\"`"
        })
    })?;
    let mut given: Vec<(&Key, String)> = Vec::new();
    for (name, value) in flatten("", table) {
        let key = find(keys, &name, &file)?;
        let typed = match value {
            toml::Value::String(text) => text,
            toml::Value::Array(words) if matches!(key.shape, Shape::Words) => {
                let word = |it: &toml::Value| it.as_str().map_or(it.to_string(), Into::into);
                let words: Vec<_> = words.iter().map(|it| text::shell_word(&word(it))).collect();
                words.join(" ")
            }
            toml::Value::Array(_) => return Err(refuse(format!("`{name}` cannot be a list"))),
            other => other.to_string(),
        };
        if given.iter().any(|(earlier, _)| earlier.name == name) {
            return Err(refuse(format!("`{name}` is set twice")).hint("keep one"));
        }
        given.push((key, typed));
    }
    Ok(given)
}

/// `model` under `[judge]` is `judge-model`, and `retry_delay` is `retry-delay`.
fn flatten(prefix: &str, table: toml::Table) -> Vec<(String, toml::Value)> {
    let entry = |(name, value): (String, toml::Value)| {
        let name = format!("{prefix}{}", name.to_lowercase().replace('_', "-"));
        match value {
            toml::Value::Table(inner) => flatten(&format!("{name}-"), inner),
            value => vec![(name, value)],
        }
    };
    table.into_iter().flat_map(entry).collect()
}
