//! What is taken out of a run's events and files before they are committed.

use donewhen_shared::brief::Bundle;
use donewhen_shared::record::{FOLDER, LogEntry, Start};
use donewhen_shared::secrets::{Quotations, Secrets, is_dotenv, map_text};
use donewhen_shared::settings::{self, Settings};
use donewhen_shared::{Context, Result, text};
use serde::Deserialize;
use serde_json::Value;

/// The fields in which the program itself names a time, a git object, a branch or a file of the
/// record. Every other string is masked, so a new field is safe from the start.
const REFERENCES: [&str; 24] = [
    "at",
    "resets_at",
    "event",
    "stamp",
    "start_branch",
    "start_commit",
    "merged_commit",
    "brief_commit",
    "conflict",
    "base",
    "tree",
    "from",
    "commit",
    "previous",
    "branch",
    "brief",
    "assets",
    "inputs",
    "local",
    "prompt",
    "reply",
    "capture",
    "output",
    "diff_image",
];

pub struct Masking {
    pub secrets: Secrets,
    quotations: Quotations,
    /// Whether a picture that a check makes could show a local file.
    withholds_pictures: bool,
}

impl Masking {
    /// `secrets` are those of the run's checkouts.
    pub fn new(mut secrets: Secrets, start: &Start, bundle: &Bundle, settings: &Settings) -> Self {
        let keys = settings::keys();
        for (name, command, _) in settings.iter() {
            if keys.iter().any(|key| key.is_command && key.name == name) {
                secrets.add_command(name, command);
            }
        }
        secrets.add_links(start.goal.as_deref().unwrap_or_default());
        let assets = bundle.assets.iter();
        let assets = assets.map(|(name, it)| (format!("{}/{name}", start.assets), &it.bytes));
        let inputs = start.inputs.iter().filter_map(|(typed, copy)| {
            Some((format!("{FOLDER}/{copy}"), bundle.inputs.get(typed)?))
        });
        let (mut quotations, mut withholds_pictures) = (Quotations::default(), false);
        for (path, bytes) in assets.chain(inputs).filter(|(path, _)| start.local.contains(path)) {
            // Every value of a `.env` is among the secrets already.
            if !path.rsplit('/').next().is_some_and(is_dotenv) {
                quotations.add_file(bytes);
                withholds_pictures = true;
            }
        }
        if withholds_pictures {
            for brief in bundle.kept_briefs().map(|it| it.1).chain([&*bundle.source]) {
                quotations.allow(&text::decode_lossy(brief));
            }
        }
        Self { secrets, quotations, withholds_pictures }
    }

    pub fn text(&self, text: &str) -> String {
        self.quotations.mask(&self.secrets.mask(text))
    }

    /// What the branch may hold of a file whose secrets are masked. `None` if nothing.
    pub fn without_quotations(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let is_withheld = self.withholds_pictures && str::from_utf8(bytes).is_err();
        (!is_withheld).then(|| map_text(bytes, |text| self.quotations.mask(text)))
    }

    /// The event as it is stored.
    pub fn entry(&self, entry: &LogEntry) -> Result<(Value, LogEntry)> {
        let attempt = |spared: fn(&str) -> bool| {
            let mask = |text: &str| if spared(text) { text.into() } else { self.text(text) };
            change_strings(entry, &mask)
        };
        // A copied file may hold a value such as `simplifier`, which is also a word of the format.
        attempt(|_| false)
            .or_else(|_| attempt(|text| text.bytes().all(|it| matches!(it, b'a'..=b'z' | b'-'))))
    }

    /// A stored event, with the ordinary words that were masked in it.
    pub fn restore(&self, entry: &LogEntry) -> Result<LogEntry> {
        Ok(change_strings(entry, &|text| self.secrets.unmask(text))?.1)
    }
}

fn change_strings(entry: &LogEntry, change: &dyn Fn(&str) -> String) -> Result<(Value, LogEntry)> {
    fn visit(json: &mut Value, change: &dyn Fn(&str) -> String) {
        match json {
            Value::String(text) => *text = change(text),
            Value::Array(items) => items.iter_mut().for_each(|item| visit(item, change)),
            Value::Object(fields) => {
                let others = fields.iter_mut().filter(|it| !REFERENCES.contains(&it.0.as_str()));
                others.for_each(|(_, value)| visit(value, change));
            }
            _ => {}
        }
    }
    let mut json = serde_json::to_value(entry).context("write an event")?;
    visit(&mut json, change);
    let entry = LogEntry::deserialize(&json).context("read an event back")?;
    Ok((json, entry))
}
