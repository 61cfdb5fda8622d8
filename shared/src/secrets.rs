//! Keeps the values of keys, tokens and passwords out of what is recorded.

use std::cmp::Reverse;

use serde_json::Value;

use crate::env::Env;
use crate::pixels;

/// Shorter values are too likely to occur by chance.
const MIN_LENGTH: usize = 8;

#[derive(Clone, Default)]
pub struct Secrets {
    /// Each spelling of a value and the name of its variable, longest first.
    known: Vec<(String, String)>,
}

/// Shows the names alone, so that a debug print leaks nothing.
impl std::fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_list().entries(self.known.iter().map(|(_, name)| name)).finish()
    }
}

impl Secrets {
    pub fn from_env(env: &Env) -> Self {
        let mut secrets = Self::default();
        for (name, value) in env.iter() {
            secrets.add(&name.to_string_lossy(), &value.to_string_lossy());
        }
        secrets
    }

    /// Adds the secrets in the decoded text of a `.env` file.
    pub fn add_dotenv(&mut self, text: &str) {
        let mut offset = 0;
        for line in text.split_inclusive('\n') {
            let start = offset;
            offset += line.len();
            let Some((left, value)) = line.split_once('=') else { continue };
            let name = left.trim().trim_start_matches("export ").trim();
            if !name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c)) {
                continue;
            }
            // A quoted value may run over several lines.
            match quoted(text[start + left.len() + 1..].trim_start_matches([' ', '\t'])) {
                Some(value) => {
                    self.add(name, value);
                    self.add(name, &value.replace("\\n", "\n").replace("\\\"", "\""));
                }
                None => self.add(name, value.split(" #").next().unwrap_or(value)),
            }
        }
    }

    fn add(&mut self, name: &str, value: &str) {
        let whole = is_secret_name(name).then_some(value.trim());
        for secret in whole.into_iter().chain(url_password(value)) {
            let json = Value::from(secret).to_string();
            for spelling in [secret, &json[1..json.len() - 1]] {
                let is_new = self.known.iter().all(|(known, _)| known != spelling);
                if is_new && secret.chars().count() >= MIN_LENGTH {
                    self.known.push((spelling.to_owned(), name.to_owned()));
                }
            }
        }
        self.known.sort_by_key(|(value, _)| Reverse(value.len()));
    }

    pub fn mask(&self, text: &str) -> String {
        let mut spans = Vec::new();
        let cuts = cuts(text);
        for (value, name) in &self.known {
            spans.extend(text.match_indices(value).map(|(at, _)| (at, at + value.len(), name)));
            for &(start, end) in &cuts {
                let (before, after) = pieces(value, &text[..start], &text[end..]);
                spans.extend(before.map(|length| (start - length, start, name)));
                spans.extend(after.map(|length| (end, end + length, name)));
            }
        }
        spans.sort_by_key(|&(start, end, _)| (start, Reverse(end)));
        let (mut masked, mut done) = (String::new(), 0);
        for (start, end, name) in spans {
            if end > done {
                masked += &text[done..start.max(done)];
                masked += &format!("[masked {name}]");
                done = end;
            }
        }
        masked + &text[done..]
    }

    /// Masks the text in a file of any kind but an image.
    pub fn mask_bytes(&self, bytes: &[u8]) -> Vec<u8> {
        if self.known.is_empty() || pixels::is_image(bytes) {
            return bytes.to_vec();
        }
        let mut masked = Vec::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            match chunk.valid() {
                short if short.len() < MIN_LENGTH => masked.extend_from_slice(short.as_bytes()),
                text => masked.extend_from_slice(self.mask(text).as_bytes()),
            }
            masked.extend_from_slice(chunk.invalid());
        }
        masked
    }

    /// Masks every string value, and leaves the keys.
    pub fn mask_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.mask(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.mask_json(field)),
            _ => {}
        }
    }
}

fn is_secret_name(name: &str) -> bool {
    let mut spaced = String::new();
    for c in name.chars() {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push('_');
        }
        spaced.push(c);
    }
    let keys =
        ["", "API", "ACCESS", "SECRET", "PRIVATE", "AUTH", "APP", "LICENSE", "MASTER", "SSH"];
    let endings = ["TOKEN", "SECRET", "SECRETS", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY"];
    let spaced = spaced.to_uppercase();
    // A lone PWD is the working folder, and GIT_CONFIG_KEY_0 holds the name of a setting.
    let is_password = spaced.ends_with("_PWD") || spaced.ends_with("_PASS");
    is_password
        || !spaced.starts_with("GIT_CONFIG_KEY_")
            && spaced.split(|c: char| !c.is_alphabetic()).any(|word| {
                let kind = word.strip_suffix("KEY").or(word.strip_suffix("KEYS"));
                kind.is_some_and(|kind| keys.contains(&kind))
                    || endings.iter().any(|ending| word.ends_with(ending))
            })
}

fn url_password(value: &str) -> Option<&str> {
    let authority = value.split_once("://")?.1.split(['/', ' ']).next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
}

/// What is between the quote that starts the text and its partner.
fn quoted(text: &str) -> Option<&str> {
    let quote = text.chars().next().filter(|c| "\"'`".contains(*c))?;
    let inner = &text[1..];
    let closes = |at: &usize| quote != '"' || !inner[..*at].ends_with('\\');
    inner.match_indices(quote).map(|(at, _)| at).find(closes).map(|end| &inner[..end])
}

/// Where each `…` or `[… N bytes cut …]` starts and ends, with the marker's own line breaks.
fn cuts(text: &str) -> Vec<(usize, usize)> {
    let widen = |(at, dots): (usize, &str)| {
        let (before, after) = (&text[..at], &text[at + dots.len()..]);
        let before =
            ["\n[", "\\n[", "["].iter().find_map(|it| before.strip_suffix(it)).unwrap_or(before);
        let after =
            ["]\n", "]\\n", "]"].iter().find_map(|it| after.strip_prefix(it)).unwrap_or(after);
        (before.len(), text.len() - after.len())
    };
    text.match_indices('…').map(widen).collect()
}

/// The lengths of the longest pieces of the secret that end `before` and start `after`.
fn pieces(secret: &str, before: &str, after: &str) -> (Option<usize>, Option<usize>) {
    let inside = |piece: &&str| secret.contains(*piece);
    let tails = before.char_indices().rev().skip(MIN_LENGTH - 1).map(|(at, _)| &before[at..]);
    let heads =
        after.char_indices().skip(MIN_LENGTH - 1).map(|(at, c)| &after[..at + c.len_utf8()]);
    (tails.take_while(inside).last().map(str::len), heads.take_while(inside).last().map(str::len))
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALUE: &str = "made-up-0123456789-abcdefgh";

    fn secrets(name: &str) -> Secrets {
        Secrets::from_env(&Env::new([(name, VALUE)]))
    }

    #[test]
    fn names_count_by_word() {
        for name in ["MY_API_KEY", "APIKEY", "PGPASSWORD", "npm_authToken", "KEY2", "DB_PASS"] {
            assert_eq!(secrets(name).mask(VALUE), format!("[masked {name}]"));
        }
        for name in ["KEYBOARD", "MONKEY", "TOKENIZERS_PARALLELISM", "PWD", "OLDPWD", "MAX_TOKENS"]
        {
            assert_eq!(secrets(name).mask(VALUE), VALUE, "{name}");
        }
    }

    #[test]
    fn dotenv_values_are_masked() {
        let mut secrets = Secrets::default();
        secrets.add_dotenv(
            "export A_KEY=aaaa1111 # note\nB_KEY = 'aaaa1111 more'\nC_KEY=short\n\
             DB=postgres://me:hunter2222@db/x\nD_KEY=\"line one\nline two\"\n",
        );
        for (text, masked) in [
            ("aaaa1111 more, aaaa1111, short", "[masked B_KEY], [masked A_KEY], short"),
            ("me:hunter2222@db", "me:[masked DB]@db"),
            ("line one\nline two line one\\nline two", "[masked D_KEY] [masked D_KEY]"),
        ] {
            assert_eq!(secrets.mask(text), masked);
        }
        assert!(!format!("{secrets:?}").contains("aaaa"));
    }

    #[test]
    fn no_cut_leaves_a_long_piece() {
        let text = format!("é {VALUE} é {VALUE} é");
        for max in 0..text.len() {
            for cut in [crate::text::clip(&text, max), crate::text::one_line(&text, max)] {
                let masked = secrets("KEY").mask(&cut);
                let leaks = (0..=VALUE.len() - 8).any(|at| masked.contains(&VALUE[at..at + 8]));
                assert!(!leaks, "{masked}");
            }
        }
        assert_eq!(secrets("KEY").mask("made-up-0123 is no cut…"), "made-up-0123 is no cut…");
    }

    #[test]
    fn bytes_and_json() {
        let secrets = secrets("KEY");
        assert_eq!(secrets.mask_bytes(&[b"\xFF", VALUE.as_bytes()].concat()), b"\xFF[masked KEY]");
        let jpeg = [b"\xFF\xD8\xFF", VALUE.as_bytes()].concat();
        assert_eq!(secrets.mask_bytes(&jpeg), jpeg);
        let mut json = serde_json::json!({"a": [VALUE, 1]});
        secrets.mask_json(&mut json);
        assert_eq!(json, serde_json::json!({"a": ["[masked KEY]", 1]}));
    }
}
