//! Reads the lines under the title that name other work: `Keeps`, `After` and `Closes`. A line whose
//! value names nothing of the kind, such as `Keeps: the old API`, is prose.

use std::sync::LazyLock;

use regex::Regex;

use super::blocks::MarkdownBlock;
use super::model::Links;
use super::outline::Outline;
use super::problem::{Problem, quote};
use super::typed::{self, is_typo, letters, list_item};
use crate::ids::Stamp;
use crate::text::pattern;

/// Each option's name, and how it is written.
const OPTIONS: [(&str, &str); 3] =
    [("keeps", "Keeps: STAMP"), ("after", "After: other.md"), ("closes", "Closes: #42")];

pub(super) fn read(outline: &Outline) -> Links {
    let preamble = outline.context.iter().take_while(|part| part.in_preamble);
    let mut links = Links::default();
    for (word, value) in preamble.filter_map(|part| part.block.text()).map(split) {
        add(&mut links, &word, value);
    }
    links
}

pub(super) fn problems(outline: &Outline) -> Vec<Problem> {
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"[0-9]{5}|(?i:[:=]\W*(?:stamp|last|latest)?\W*$)"));
    let context = outline.context.iter().map(|part| (part.block, part.in_preamble));
    let in_definitions =
        outline.definitions.iter().flat_map(|(it, _)| &it.prose).map(|block| (*block, false));
    let problem = |(block, in_preamble): (&MarkdownBlock, bool)| {
        let (text, (word, value)) = block.text().map(|text| (text, split(text)))?;
        let is_read_as = |option: &str| add(&mut Links::default(), option, value);
        if is_read_as(&word) {
            // Beside a line `Before: a.md`, `After: b.md` is prose.
            let problem = if word.starts_with("keep") { Problem::error } else { Problem::warning };
            let message = format!("{} has no effect here", quote(&capitalized(&word)));
            return (!in_preamble).then(|| problem(block.line, message, "move it under the title"));
        }
        if word == "keeps" && in_preamble && NUMBER.is_match(text) {
            let fix = "give a run's stamp, as `implement-loop history` lists them";
            return Some(Problem::error(block.line, "`Keeps` names no run", fix));
        }
        let (_, form) =
            OPTIONS.iter().find(|(name, _)| is_typo(&word, name) && is_read_as(name))?;
        let message = format!("{} is not an option", quote(&word));
        (in_preamble || !stamps(value).is_empty())
            .then(|| Problem::error(block.line, message, format!("write `- {form}`")))
    };
    context.chain(in_definitions).filter_map(problem).collect()
}

/// Returns whether the line names anything.
fn add(links: &mut Links, word: &str, value: &str) -> bool {
    let before = links.clone();
    match word {
        "keeps" | "keep" => {
            links.kept_runs.extend(stamps(value));
            links.kept_briefs.extend(briefs(value));
        }
        "after" => links.after.extend(briefs(value)),
        "closes" | "close" => links.closes.extend(issues(value)),
        _ => {}
    }
    *links != before
}

/// A line's first word as [`letters`], and what follows it.
fn split(line: &str) -> (String, &str) {
    let line = list_item(line).unwrap_or(line).trim();
    let (word, value) = line.split_once([' ', ':', '：', '=']).unwrap_or((line, ""));
    let value = value.trim_start_matches([' ', ':', '：', '=']);
    // Marks that the name opened close after the colon, or after the value.
    let marks = &word[..word.len() - word.trim_start_matches(['*', '_', '`']).len()];
    let unmarked = value.strip_prefix(marks).or(value.strip_suffix(marks));
    (letters(word), unmarked.filter(|_| !word.ends_with(marks)).unwrap_or(value).trim())
}

fn capitalized(word: &str) -> String {
    word[..1].to_uppercase() + &word[1..]
}

fn stamps(value: &str) -> Vec<Stamp> {
    static STAMP: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[0-9]{8}-[0-9]{6}(?:-[0-9]+)?\b"));
    STAMP.find_iter(value).map(|it| Stamp::new(it.as_str())).collect()
}

/// None unless the value holds nothing but briefs and stamps. A name with a space must be quoted.
fn briefs(value: &str) -> Vec<String> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"\[[^\]]*\]\([^)]*\)|`[^`]*`|"[^"]*"|'[^']*'|“[^”]*”|[^\s,;]+"#)
    });
    let list = value.split(" (").next().unwrap_or(value).trim_end_matches('.');
    let names = NAME.find_iter(list).map(|it| typed::path(it.as_str()).replace('\\', "/"));
    let is_brief = |name: &String| name.to_lowercase().ends_with(".md");
    let (briefs, others): (Vec<_>, Vec<_>) = names.partition(is_brief);
    let is_list = others.iter().all(|word| word == "and" || !stamps(word).is_empty());
    if is_list { briefs } else { Vec::new() }
}

/// As GitHub takes them in a commit: `#42`, `owner/project#42`, or the issue's address.
fn issues(value: &str) -> Vec<String> {
    static ISSUE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(?:https://[\w./-]+/issues/|[\w.-]+/[\w.-]+#|(#|GH-|gh-|))([0-9]{1,9})$")
    });
    let list = value.split(" (").next().unwrap_or(value).trim_end_matches('.');
    let words = list.split([' ', ',', ';']).filter(|word| !matches!(*word, "" | "and"));
    let issue = |word| {
        let word = typed::path(word).replace(['\\', '<', '>'], "");
        let parts = ISSUE.captures(&word)?;
        Some(if parts.get(1).is_some() { format!("#{}", &parts[2]) } else { word.clone() })
    };
    words.map(issue).collect::<Option<_>>().unwrap_or_default()
}
