//! Formats a brief, its commands and its changes for the user.

use console::Style;
use donewhen_shared::brief::{Brief, Definition, Kind};
use donewhen_shared::text;
use similar::TextDiff;

use super::output::{paint, paragraph, width};
use crate::draft::BriefDraft;
use crate::dry_run::{DryRun, DryRunVerdict};
use crate::notes::Shortcut;

/// The brief without its shell: what it says, and each check's result.
pub fn brief(brief: &Brief, dry_run: &DryRun) -> String {
    let title = paragraph(Style::new().bold().underlined(), "", &brief.title);
    let mut parts = vec![title, context(&brief.context)];
    for definition in &brief.definitions {
        let statement = indented(&paragraphs(&definition.statement), "    ");
        let lines = [heading(definition), statement, outcome(definition, dry_run)];
        parts.push(lines.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join("\n"));
    }
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}

/// The definitions' titles, and each check's result.
pub fn outcomes(brief: &Brief, dry_run: &DryRun) -> String {
    let lines = brief.definitions.iter().flat_map(|it| [heading(it), outcome(it, dry_run)]);
    lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

fn heading(definition: &Definition) -> String {
    let tags = [
        (definition.check.kind() == Kind::Soft, " (judged)"),
        (definition.hidden, if definition.sealed { " (sealed)" } else { " (hidden)" }),
    ];
    let tags: String = tags.iter().filter_map(|(has, tag)| has.then_some(*tag)).collect();
    let words = format!("{}{tags}", definition.title);
    paragraph(Style::new().bold(), &format!("{:3} ", definition.id), &words)
}

fn outcome(definition: &Definition, dry_run: &DryRun) -> String {
    let Some(check) = dry_run.checks.get(&definition.id) else { return String::new() };
    let (mark, style, meaning) = match check.verdict {
        DryRunVerdict::Red => ("●", Style::new().red(), "red, as it should be"),
        DryRunVerdict::Green => {
            ("●", Style::new().green(), "green already, so it guards what works")
        }
        DryRunVerdict::Broken => ("!", Style::new().yellow(), "broken"),
        DryRunVerdict::Flaky => ("!", Style::new().yellow(), "flaky"),
        DryRunVerdict::Unjudged => {
            ("○", Style::new().dim(), "its capture works; a judge will score it")
        }
        DryRunVerdict::NotRun => ("○", Style::new().dim(), "not tried"),
    };
    let last_line = check.last_line.as_ref().filter(|_| check.verdict == DryRunVerdict::Red);
    let last_line = last_line.map(|line| format!(" · {line}")).unwrap_or_default();
    let line = format!("    {} {meaning}{last_line}", paint(style, mark));
    console::truncate_str(&line, width().min(200), "…").into_owned()
}

/// The prose sections. One that holds only shell is left out: it was shown as a command.
fn context(markdown: &str) -> String {
    let (mut shown, mut heading) = (Vec::new(), None);
    for line in paragraphs(markdown) {
        if line.starts_with('#') {
            heading = Some(paragraph(Style::new().bold(), "", line.trim_start_matches('#')));
            continue;
        }
        shown.extend(heading.take().map(|it| format!("\n{it}")));
        shown.push(indented(&[line], ""));
    }
    shown.join("\n").trim_start().to_owned()
}

fn indented(paragraphs: &[String], indent: &str) -> String {
    let wrap = |line: &String| match line.strip_prefix("- ") {
        Some(item) => paragraph(Style::new(), &format!("{indent}- "), item),
        None => paragraph(Style::new(), indent, line),
    };
    paragraphs.iter().map(wrap).collect::<Vec<_>>().join("\n")
}

/// Each heading, list item and paragraph on one line, without blocks of shell.
fn paragraphs(markdown: &str) -> Vec<String> {
    let (mut found, mut open) = (Vec::<String>::new(), false);
    let mut fence: Option<bool> = None;
    for line in markdown.lines().map(str::trim) {
        let is_fence = line.starts_with("```") || line.starts_with("~~~");
        if is_fence {
            fence = if fence.is_some() { None } else { Some(line.ends_with("sh")) };
        }
        if is_fence || line.is_empty() || fence == Some(true) {
            open = false;
            continue;
        }
        let numbered = line.split_once(". ").is_some_and(|(it, _)| it.parse::<u8>().is_ok());
        match found
            .last_mut()
            .filter(|_| open && !numbered && !line.starts_with(['#', '-', '*', '|']))
        {
            Some(last) => last.extend([" ", line]),
            None => found.push(line.to_owned()),
        }
        open = fence.is_none() && !line.starts_with('#');
    }
    found
}

/// Shell under its label, whole and as it is: this is what the user agrees to.
pub fn command(label: &str, source: &str) -> String {
    let lines: String = text::printable(source).lines().map(|it| format!("\n    {it}")).collect();
    let label = console::truncate_str(&text::one_line(label, 200), width(), "…").into_owned();
    paint(Style::new().bold(), &label) + &lines
}

/// The start of a wrong build, what it got wrong, and the check that stops each fault now.
pub fn wrong_build(shortcuts: &[Shortcut]) -> String {
    let mut lines = vec![paint(Style::new().bold(), "A wrong build passed the checks. It starts:")];
    let code = |line: &String| {
        console::truncate_str(&format!("    {}", text::printable(line)), width(), "…").into_owned()
    };
    lines.extend(
        shortcuts
            .iter()
            .take(1)
            .flat_map(|it| &it.lines)
            .map(|line| paint(Style::new().dim(), &code(line))),
    );
    for Shortcut { definition, wrong, stopped_by, .. } in shortcuts {
        lines.push(paragraph(Style::new(), &format!("{definition:3} "), wrong));
        lines.push(match stopped_by {
            Some(check) => {
                paragraph(Style::new().green(), "    ✓ ", &format!("now stopped by {check}"))
            }
            None => paragraph(Style::new().yellow(), "    ! ", "still open: no check stops it"),
        });
    }
    lines.join("\n")
}

/// What changed in the brief and in its assets.
pub fn diff(before: &BriefDraft, after: &BriefDraft) -> String {
    let mut parts = vec![text_diff(&before.text, &after.text)];
    let names = before.assets.keys().chain(after.assets.keys());
    for name in names.collect::<std::collections::BTreeSet<_>>() {
        let [old, new] =
            [before, after].map(|it| it.assets.get(name).map_or(&[][..], |it| &it.bytes));
        if old != new {
            let texts = str::from_utf8(old).ok().zip(str::from_utf8(new).ok());
            let lines = texts.map_or("changed".into(), |(old, new)| text_diff(old, new));
            let name = text::one_line(name, 200);
            parts.extend([paint(Style::new().bold(), &format!("$ASSETS/{name}")), lines]);
        }
    }
    parts.retain(|part| !part.is_empty());
    if parts.is_empty() { "Nothing changed.".into() } else { parts.join("\n") }
}

fn text_diff(old: &str, new: &str) -> String {
    let diff = TextDiff::from_lines(old, new).unified_diff().context_radius(2).to_string();
    let colour = |line: &str| match line.chars().next() {
        Some('+') => paint(Style::new().green(), line),
        Some('-') => paint(Style::new().red(), line),
        Some('@') => paint(Style::new().dim(), line),
        _ => line.to_owned(),
    };
    text::printable(&diff).lines().map(colour).collect::<Vec<_>>().join("\n")
}

#[test]
fn prose_is_rejoined_and_shell_is_left_out() {
    let markdown = "Why it\nmatters.\n\n## Setup\n```sh\n# install\nnpm ci\n```\n## Decisions\n- One\n  more\n- Two";
    let shown = console::strip_ansi_codes(&context(markdown)).into_owned();
    assert_eq!(shown, "Why it matters.\n\nDecisions\n- One more\n- Two");
}
