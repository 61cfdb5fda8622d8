//! The secrets that a program knows of, by source, name or shape, and how text is masked.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use regex::{Captures, Regex};
use serde_json::Value;

use super::{assignments, names, shapes};
use crate::env::Env;
use crate::{pixels, text};

/// Shorter values are too likely to occur by chance.
const SHORTEST: usize = 8;
/// A secret by name or shape that is this long occurs nowhere by chance.
const SHORTEST_CERTAIN: usize = 16;
/// A larger file holds data, not settings.
const LARGEST_FILE: usize = 256 << 10;

#[derive(Clone, Default)]
pub struct Secrets {
    /// By each spelling of the value.
    known: BTreeMap<String, KnownSecret>,
    /// How many values that are not certain each name has. Each gets a label of its own.
    labels: BTreeMap<String, usize>,
    matcher: OnceLock<AhoCorasick>,
}

#[derive(Clone)]
struct KnownSecret {
    label: String,
    by_name_or_shape: bool,
    /// Otherwise the value may be an ordinary word, such as `postgres`.
    certain: bool,
}

/// A secret in a text.
pub struct Found<'a> {
    pub range: Range<usize>,
    /// The name of its variable, or its kind.
    pub label: &'a str,
    certain: bool,
}

/// Shows the labels alone, so that a debug print leaks nothing.
impl std::fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_list().entries(self.known.values().map(|it| &it.label)).finish()
    }
}

impl Secrets {
    pub fn from_env(env: &Env) -> Self {
        let mut secrets = Self::default();
        for (name, value) in env.iter() {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            if names::is_secret(&name) {
                secrets.add_value(&name, &value, true);
            }
            secrets.add_shaped(&name, &value);
        }
        secrets
    }

    /// Adds every value in a private file of settings.
    pub fn add_file(&mut self, file_name: &str, bytes: &[u8]) {
        let Some(text) = settings_text(bytes) else { return };
        for (name, value) in assignments::read(&text) {
            let unescaped = value.replace("\\n", "\n").replace("\\\"", "\"");
            for spelling in [value, &unescaped] {
                self.add_value(name, spelling, names::is_secret(name));
            }
        }
        self.add_shaped(file_name, &text);
        for line in assignments::bare_lines(&text) {
            self.add_value(file_name, line, names::is_secret(file_name) && !line.contains(' '));
        }
    }

    /// Adds the words of a command that could be a key or a webhook.
    pub fn add_command(&mut self, setting: &str, command: &str) {
        for word in command.split(|it: char| it.is_whitespace() || "=\"';|()".contains(it)) {
            let is_key = word.len() >= 12 && !word.contains('/') && word.contains(char::is_numeric);
            if is_key || word.contains("://") {
                self.add_value(setting, word, false);
            }
        }
    }

    /// Adds the query of each link in what the user typed, since that often grants access.
    pub fn add_links(&mut self, text: &str) {
        static QUERY: LazyLock<Regex> =
            LazyLock::new(|| text::pattern(r#"https?://[^\s?]+\?([^\s"'<>)]+)"#));
        for groups in QUERY.captures_iter(text) {
            self.add_value("query", groups[1].trim_end_matches(['.', ',']), false);
        }
    }

    /// Forgets the values that occur in a public text, unless they are certain to be secrets.
    pub fn allow(&mut self, text: &str) {
        self.known.retain(|value, secret| secret.certain || !text.contains(value));
        self.matcher.take();
    }

    fn add_shaped(&mut self, name: &str, text: &str) {
        for shaped in shapes::find(text) {
            self.insert(name, &text[shaped.range], true, shaped.certain);
        }
    }

    fn add_value(&mut self, name: &str, value: &str, by_name: bool) {
        let (value, certain) = (value.trim(), by_name && !names::is_harmless(name));
        let json = Value::from(value).to_string();
        if value.chars().count() >= SHORTEST {
            self.insert(name, &json[1..json.len() - 1], by_name, certain);
        }
        // A key may be printed with other line breaks. Its first and last lines are no secret.
        let lines = value.lines().map(str::trim).filter(|line| !line.starts_with("-----"));
        lines.for_each(|line| self.insert(name, line, by_name, certain));
    }

    fn insert(&mut self, name: &str, value: &str, by_name_or_shape: bool, certain: bool) {
        let length = value.chars().count();
        let certain = certain && length >= SHORTEST_CERTAIN;
        let adds_nothing = |known: &KnownSecret| {
            (known.certain, known.by_name_or_shape) >= (certain, by_name_or_shape)
        };
        if length < SHORTEST || self.known.get(value).is_some_and(adds_nothing) {
            return;
        }
        let count = self.labels.entry(name.to_owned()).or_default();
        *count += usize::from(!certain);
        let label = if certain || *count == 1 { name.into() } else { format!("{name} {count}") };
        self.known.insert(value.to_owned(), KnownSecret { label, by_name_or_shape, certain });
        self.matcher.take();
    }

    /// The secrets by name or shape, of 16 characters or more, in order and not overlapping.
    pub fn find_certain(&self, text: &str) -> Vec<Found<'_>> {
        merged(self.find(text).filter(|it| it.certain).collect())
    }

    /// Whether a file holds a certain secret, known or given to a name such as `API_KEY`.
    pub fn are_in(&self, bytes: &[u8]) -> bool {
        !self.find_certain(&String::from_utf8_lossy(bytes)).is_empty()
            || assigns_secret(bytes, SHORTEST_CERTAIN)
    }

    /// Like [`Self::are_in`], but a short password counts too.
    pub fn may_be_in(&self, bytes: &[u8]) -> bool {
        let text = String::from_utf8_lossy(bytes);
        let is_named =
            |it: Found| self.known.get(&text[it.range]).is_none_or(|it| it.by_name_or_shape);
        self.find(&text).any(is_named) || assigns_secret(bytes, SHORTEST)
    }

    fn find(&self, text: &str) -> impl Iterator<Item = Found<'_>> {
        let matcher = self.matcher.get_or_init(|| {
            AhoCorasick::new(self.known.keys()).expect("the values are far below its limits")
        });
        let known = matcher.find_overlapping_iter(text).map(move |found| {
            let secret = &self.known[&text[found.range()]];
            Found { range: found.range(), label: &secret.label, certain: secret.certain }
        });
        known.chain(shapes::find(text).into_iter().map(|shaped| {
            let certain = shaped.certain && shaped.range.len() >= SHORTEST_CERTAIN;
            Found { range: shaped.range, label: shaped.kind, certain }
        }))
    }

    pub fn mask(&self, text: &str) -> String {
        if text.len() < SHORTEST {
            return text.to_owned();
        }
        let mut found: Vec<_> = self.find(text).collect();
        let cuts = cuts(text);
        for (value, secret) in self.known.iter().filter(|(_, it)| it.by_name_or_shape) {
            let ranges = cuts.iter().flat_map(|cut| pieces(value, text, cut)).flatten();
            found.extend(ranges.map(|range| Found { range, label: &secret.label, certain: true }));
        }
        let (mut masked, mut copied) = (String::new(), 0);
        for Found { range, label, .. } in merged(found) {
            masked.extend([&text[copied..range.start], "[masked ", label, "]"]);
            copied = range.end;
        }
        masked + &text[copied..]
    }

    /// Masks the text in a file of any kind but an image.
    pub fn mask_bytes(&self, bytes: &[u8]) -> Vec<u8> {
        map_text(bytes, |text| self.mask(text))
    }

    /// Puts back the values that may be ordinary words, for a run that reads its own record.
    pub fn unmask(&self, text: &str) -> String {
        static MARK: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"\[masked ([^\]\n]+)\]"));
        let value = |groups: &Captures| {
            let mut labelled = self.known.iter().filter(|(_, it)| it.label == groups[1]);
            match (labelled.next(), labelled.next()) {
                (Some((value, secret)), None) if !secret.certain => value.clone(),
                _ => groups[0].to_owned(),
            }
        };
        if text.contains("[masked ") { MARK.replace_all(text, value).into() } else { text.into() }
    }
}

/// Changes each stretch of text in a file, unless that is an image.
pub fn map_text(bytes: &[u8], mut change: impl FnMut(&str) -> String) -> Vec<u8> {
    if pixels::is_image(bytes) {
        return bytes.to_vec();
    }
    let mut changed = Vec::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        match chunk.valid() {
            short if short.len() < SHORTEST => changed.extend_from_slice(short.as_bytes()),
            text => changed.extend_from_slice(change(text).as_bytes()),
        }
        changed.extend_from_slice(chunk.invalid());
    }
    changed
}

fn settings_text(bytes: &[u8]) -> Option<String> {
    let text = (bytes.len() <= LARGEST_FILE).then(|| text::decode_lossy(bytes));
    text.filter(|text| !text.contains('\0') && !pixels::is_image(bytes))
}

/// Code such as `token = read_token(path)` assigns no secret, so only a literal counts.
fn assigns_secret(bytes: &[u8], shortest: usize) -> bool {
    let is_literal = |value: &str| {
        value.len() >= shortest
            && value.bytes().all(|it| it.is_ascii_graphic() && !b"$(){}[]<>".contains(&it))
            && (shortest < SHORTEST_CERTAIN || value.contains(char::is_numeric))
    };
    settings_text(bytes).is_some_and(|text| {
        assignments::read(&text).into_iter().any(|(name, value)| {
            is_literal(value) && names::is_secret(name) && !names::is_harmless(name)
        })
    })
}

/// In order, with each that overlaps an earlier one joined to it.
fn merged(mut found: Vec<Found>) -> Vec<Found> {
    found.sort_by_key(|it| (it.range.start, Reverse(it.range.end)));
    found.dedup_by(|later, earlier| {
        let overlaps = later.range.start < earlier.range.end;
        if overlaps {
            earlier.range.end = earlier.range.end.max(later.range.end);
        }
        overlaps
    });
    found
}

/// Each `…` or `[… N bytes cut …]`, with the marker's own line breaks.
fn cuts(text: &str) -> Vec<Range<usize>> {
    let widen = |(at, dots): (usize, &str)| {
        let (before, after) = (&text[..at], &text[at + dots.len()..]);
        let before =
            ["\n[", "\\n[", "["].iter().find_map(|it| before.strip_suffix(it)).unwrap_or(before);
        let after =
            ["]\n", "]\\n", "]"].iter().find_map(|it| after.strip_prefix(it)).unwrap_or(after);
        before.len()..text.len() - after.len()
    };
    text.match_indices('…').map(widen).collect()
}

/// The longest pieces of the secret that end just before the cut and start just after it.
fn pieces(secret: &str, text: &str, cut: &Range<usize>) -> [Option<Range<usize>>; 2] {
    let inside = |piece: &Range<usize>| secret.contains(&text[piece.clone()]);
    let starts = text[..cut.start].char_indices().rev().skip(SHORTEST - 1);
    let ends = text[cut.end..].char_indices().skip(SHORTEST - 1);
    [
        starts.map(|(at, _)| at..cut.start).take_while(inside).last(),
        ends.map(|(at, it)| cut.end..cut.end + at + it.len_utf8()).take_while(inside).last(),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALUE: &str = "made-up-0123456789-abcdefgh";

    fn named(name: &str) -> Secrets {
        Secrets::from_env(&Env::new([(name, VALUE)]))
    }

    fn of_file(name: &str, text: &str) -> Secrets {
        let mut secrets = Secrets::default();
        secrets.add_file(name, text.as_bytes());
        secrets
    }

    #[test]
    fn every_value_of_a_private_file_is_masked() {
        let secrets = of_file(
            ".env",
            "export A_KEY=aaaa1111 # note\nB = 'aaaa1111 more'\nC_KEY=short\n\
             DB=postgres://me:hunter2222@db/x\nD_KEY=\"first line 0123456\nlast line 01234567\"\n",
        );
        for (text, masked) in [
            ("aaaa1111 more, aaaa1111, short", "[masked B], [masked A_KEY], short"),
            ("me:hunter2222@db", "me:[masked .env]@db"),
            ("first line 0123456 last line 01234567", "[masked D_KEY] [masked D_KEY]"),
            (r"first line 0123456\nlast line 01234567", "[masked D_KEY]"),
        ] {
            assert_eq!(secrets.mask(text), masked);
        }
        assert!(!format!("{secrets:?}").contains("aaaa"));
        assert_eq!(of_file("master.key", VALUE).find_certain(VALUE).len(), 1);
    }

    #[test]
    fn shapes_need_no_source() {
        // The tokens are put together here, so that no scanner takes this file for a leak.
        let tail = "madeup0123456789madeup0123456789madeup01";
        let tokens = ["ghp_", "github_pat_", "sk-ant-", "sk-", "sk_live_", "npm_", "xoxb-1"];
        let key = format!("-----BEGIN RSA PRIVATE {0}-----\\n{tail}\\n{tail}=\\n-----END", "KEY");
        let texts = [key, format!("redis://:{tail}@host"), format!("AKIA{}", "MADEUP0123456789")];
        for text in tokens.map(|start| format!("é {start}{tail}.")).into_iter().chain(texts) {
            let masked = Secrets::default().mask(&text);
            assert!(!masked.to_lowercase().contains("madeup"), "{masked}");
            assert!(!Secrets::default().find_certain(&text).is_empty(), "{text}");
        }
        for text in [
            "postgres://me:${DATABASE_PASSWORD}@db",
            "task-0123456789abcdef0123456789abcdef0123",
            "ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
            "https://example.com/?page=2",
        ] {
            assert_eq!(Secrets::default().mask(text), text);
        }
    }

    #[test]
    fn ordinary_words_come_back_and_are_never_certain() {
        let file = format!(
            "DB_PASSWORD=postgres\nHOST=localhost\nHOST=database\nKEY={VALUE}\n\
             TOKEN_URL=https://example.com/token"
        );
        let mut secrets = of_file(".env", &file);
        let text = "postgres_client on localhost, database, https://example.com/token";
        assert!(!secrets.mask(text).contains("localhost"));
        assert_eq!(secrets.unmask(&secrets.mask(text)), text);
        assert!(secrets.find_certain(text).is_empty());
        secrets.allow(&format!("localhost {VALUE}"));
        assert_eq!(secrets.mask("localhost"), "localhost");
        assert_eq!(secrets.unmask(&secrets.mask(VALUE)), "[masked KEY]");
    }

    #[test]
    fn a_file_holds_a_secret_only_as_a_literal() {
        let holds = |text: &str| {
            let secrets = Secrets::default();
            (secrets.are_in(text.as_bytes()), secrets.may_be_in(text.as_bytes()))
        };
        assert_eq!(holds("//r/:_authToken=madeup0123456789"), (true, true));
        assert_eq!(holds("password: 'hunter22'"), (false, true));
        assert_eq!(
            holds("token = read_token_from(path_2)\nAPI_KEY=$FROM_THE_SHELL_1"),
            (false, false)
        );
    }

    #[test]
    fn no_cut_leaves_a_long_piece() {
        let (text, secrets) = (format!("é {VALUE} é {VALUE} é"), named("KEY"));
        for max in 0..text.len() {
            for cut in [text::clip(&text, max), text::one_line(&text, max)] {
                let masked = secrets.mask(&cut);
                let leaks = (0..=VALUE.len() - 8).any(|at| masked.contains(&VALUE[at..at + 8]));
                assert!(!leaks, "{masked}");
            }
        }
        assert_eq!(secrets.mask("made-up-0123 is no cut…"), "made-up-0123 is no cut…");
    }

    #[test]
    fn bytes_are_masked_but_for_an_image() {
        let secrets = named("KEY");
        assert_eq!(secrets.mask_bytes(&[b"\xFF", VALUE.as_bytes()].concat()), b"\xFF[masked KEY]");
        let jpeg = [b"\xFF\xD8\xFF", VALUE.as_bytes()].concat();
        assert_eq!(secrets.mask_bytes(&jpeg), jpeg);
    }
}
