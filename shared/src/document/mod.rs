//! Checks a document against the rules of a `document` block.

mod dates;

use std::collections::BTreeSet;

use icu_normalizer::ComposingNormalizer;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::text;

/// A line of a `document` block.
#[derive(Debug, Clone, PartialEq)]
pub enum Rule {
    Section(String),
    Contains(String),
    Any(Vec<String>),
    Never(String),
    DatesFrom(String),
}

/// A sentence for each rule that the text breaks. `source` gives the text of another file.
pub fn gaps(text: &str, rules: &[Rule], source: &dyn Fn(&str) -> Option<String>) -> Vec<String> {
    let (raw, rendered) = (folded(text), folded(&prose(text)));
    let has = |phrase: &str| [&raw, &rendered].iter().any(|it| it.contains(&folded(phrase)));
    let gap = |rule: &Rule| match rule {
        Rule::Section(heading) => section_gap(text, heading),
        Rule::Contains(phrase) => {
            (!has(phrase)).then(|| format!("The document does not contain \"{phrase}\"."))
        }
        Rule::Any(phrases) => (!phrases.iter().any(|phrase| has(phrase)))
            .then(|| format!("The document contains none of \"{}\".", phrases.join("\", \""))),
        Rule::Never(phrase) => {
            has(phrase).then(|| format!("The document contains \"{phrase}\", and must not."))
        }
        Rule::DatesFrom(path) => match source(path) {
            Some(source) => dates_gap(text, &source, path),
            None => Some(format!("{path}, where the dates must come from, cannot be read.")),
        },
    };
    rules.iter().filter_map(gap).collect()
}

/// The text without letter case, line wrapping or curly quotes.
fn folded(text: &str) -> String {
    text::one_line(&composed(text), usize::MAX)
        .to_lowercase()
        .replace(['‘', '’'], "'")
        .replace(['“', '”'], "\"")
}

/// Text pasted on a Mac may have its accents as characters of their own.
fn composed(text: &str) -> String {
    ComposingNormalizer::new_nfc().normalize(text).into_owned()
}

/// What a reader sees: no emphasis marks, and no `>` where a quotation wraps.
fn prose(text: &str) -> String {
    let mut prose = String::new();
    for event in Parser::new(text) {
        match event {
            Event::Text(part) | Event::Code(part) => prose.push_str(&part),
            Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link) | Event::Start(_) => {}
            _ => prose.push(' '),
        }
    }
    prose
}

/// Each heading's level and folded title.
fn headings(text: &str) -> Vec<(usize, String)> {
    let (mut found, mut title) = (Vec::new(), String::new());
    for event in Parser::new_ext(text, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS) {
        match event {
            Event::Start(Tag::Heading { .. }) => title.clear(),
            Event::Text(part) | Event::Code(part) => title.push_str(&part),
            Event::End(TagEnd::Heading(level)) => {
                found.push((level as usize, folded(title.trim_end_matches(':'))));
            }
            _ => {}
        }
    }
    found
}

fn section_gap(text: &str, wanted: &str) -> Option<String> {
    let wanted = wanted.trim();
    let name = wanted.trim_start_matches('#');
    // Without `#`, any level will do.
    let level = wanted.len() - name.len();
    let title = headings(&format!("# {name}")).pop().unwrap_or_default().1;
    let levels: Vec<usize> =
        headings(text).into_iter().filter(|it| it.1 == title).map(|it| it.0).collect();
    match levels.first() {
        None => Some(format!("The document has no heading \"{wanted}\".")),
        Some(_) if level == 0 || levels.contains(&level) => None,
        Some(other) => Some(format!(
            "The heading \"{} {}\" is at level {other}; it must be \"{wanted}\", at level {level}.",
            "#".repeat(*other),
            name.trim()
        )),
    }
}

fn dates_gap(text: &str, source: &str, path: &str) -> Option<String> {
    let distinct = |text: &str| {
        let (mut mentions, mut spellings) =
            (dates::find(&composed(text).replace(['*', '_'], "")), BTreeSet::new());
        mentions.retain(|mention| spellings.insert(mention.text.clone()));
        mentions
    };
    let known = distinct(source);
    let unknown: Vec<String> = (distinct(text).iter())
        .filter(|date| !known.iter().any(|source| date.follows_from(source)))
        .map(|date| format!("\"{}\"", date.text))
        .collect();
    (!unknown.is_empty())
        .then(|| format!("The document has dates that {path} lacks: {}.", text::list(&unknown, 50)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gap(text: &str, rule: Rule) -> String {
        let notes = |path: &str| (path == "notes").then(|| "On 2026-03-05, and by June 9.".into());
        gaps(text, &[rule], &notes).concat()
    }

    #[test]
    fn a_section_is_a_real_heading() {
        let section = |text| gap(text, Rule::Section("## Risks".into()));
        for text in ["## RISKS", "Risks\n---", "## **Risks** ##", "# Risks\n## Risks"] {
            assert_eq!(section(text), "", "{text}");
        }
        for text in ["```\n## Risks\n```", "See ## Risks", "<!--\n## Risks\n-->", "## No risks"] {
            assert_eq!(section(text), "The document has no heading \"## Risks\".", "{text}");
        }
        assert!(section("### Risks").contains("\"### Risks\" is at level 3"));
    }

    #[test]
    fn phrases_ignore_case_and_wrapping() {
        let text = "> We **roll**\n> Back at once.";
        assert_eq!(gap(text, Rule::Contains("roll back".into())), "");
        assert_eq!(gap(text, Rule::Any(vec!["x".into(), "AT ONCE".into()])), "");
        assert_eq!(gap(text, Rule::Never("TODO".into())), "");
        assert!(gap(text, Rule::Contains("later".into())).contains("not contain \"later\""));
        assert!(gap(text, Rule::Any(vec!["x".into(), "y".into()])).contains("\"x\", \"y\""));
        assert!(gap(text, Rule::Never("roll back".into())).contains("must not"));
    }

    #[test]
    fn accents_compare_however_they_are_encoded() {
        assert_eq!(gap("Cafe\u{301}", Rule::Contains("café".into())), "");
        assert!(gap("Café", Rule::Never("cafe\u{301}".into())).contains("must not"));
        assert!(gap("6 aou\u{302}t", Rule::DatesFrom("notes".into())).contains("6 août"));
    }

    #[test]
    fn dates_compare_across_spellings() {
        let dates = |text| gap(text, Rule::DatesFrom("notes".into()));
        let known = "March 5 2026|Mar. 5th, 2026|5 March\n2026|5 mars 2026|5. März 2026|03/05/2026|\
            05/03/2026|March 5|March 2026|2026-03-05T10:00|9 June 2026|1. March 5|3 may fail|v1.2.3";
        for text in known.split('|') {
            assert_eq!(dates(text), "", "{text}");
        }
        for text in
            ["2026-03-06", "March 5, 2025", "6 août 2026", "04/05/2026", "May 5", "April 2026"]
        {
            assert_eq!(
                dates(text),
                format!("The document has dates that notes lacks: \"{text}\".")
            );
        }
        assert!(gap("", Rule::DatesFrom("gone".into())).contains("cannot be read"));
    }
}
