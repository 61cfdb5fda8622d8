//! The forms that people type read as the clean one, and no input panics or loses a definition.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use regex::Regex;

use super::*;

/// Each row is a pattern in the sample, then other ways to type it. Rows apply in order.
const FORMS: &[(&str, &[&str])] = &[
    (r"Bar: 7\.5", &["Bar: 7,5", "Bar: 7.5/10", "Bar: 7.5 out of 10", "Bar: 7.5 (of 10)"]),
    (r"1\.5%", &["1,5 %", "1.5\u{202f}%", "1.5 percent"]),
    (r"90s", &["1m 30s", "1,5 min", "90 Seconds."]),
    (r": yes", &[": YES", ": true"]),
    (r"old\.png", &["![old](old.png)", "“old.png”"]),
    (
        r"(?m)^- (Folder|Patience|Tooling|Target|Tolerance|Reference|Bar|Hidden): (.*)$",
        &[
            "- **$1:** $2",
            "- **$1**: $2",
            "- **$1: $2**",
            "- $1: `$2`",
            "- $1\u{a0}: $2",
            "**$1:** $2",
            "$1: $2",
            "- _${1}_:$2",
            "- $1：$2",
        ],
    ),
    (r"(?m)^- ", &["* ", "+ ", "-\u{a0}", "-\t", "  - ", "1. ", "• "]),
    (
        r"Definitions of done",
        &["DEFINITIONS OF DONE", "Definition of Done:", "✅ Definitions of done"],
    ),
    (r"## Setup", &["## set-up", "## SETUP (once)"]),
    (
        r"### D(\d): ",
        &[
            "### d$1: ",
            "### D$1. ",
            "### D$1 : ",
            "### D$1\u{a0}: ",
            "### D$1 — ",
            "### D$1 - ",
            "### D$1) ",
            "### D0$1: ",
            "### D-$1: ",
        ],
    ),
    (
        r"(?m)^### (.*)$",
        &[
            "## $1",
            "#### $1",
            "# $1",
            "###$1",
            "###\u{a0}$1",
            "### $1 ###",
            "### **$1**",
            "**$1**",
            "\n$1\n---",
            "  ### $1",
        ],
    ),
    (r"(?m)^## ([^dD].*)$", &["##   $1  ", "\n$1\n-----", "## $1 <!-- note -->"]),
    (r"\A# (.*)", &["$1\n===", "**$1**", "## $1", "#$1", "# **$1** #"]),
    (
        r"```sh check",
        &[
            "```bash check",
            "```check",
            "```sh",
            "``` SH Check ",
            "```sh\u{a0}check",
            "```shell-check",
        ],
    ),
    (
        r"(?ms)^```(\S[^\n]*)\n([^\n]*)\n```$",
        &["    ```$1\n    $2\n    ```", "\t```$1\n\t$2\n\t```", "```$1\n\n$2\n\n`````  "],
    ),
    (r"```+", &["~~~", "````"]),
    (
        r"\A",
        &["\n\n", "---\n# D7: a remark\ntags: [a]\n---\n", "+++\na = 1\n+++\n", "<!-- draft -->\n"],
    ),
    (r"(?s)\A(.*)\n\z", &["$1", "```markdown\n$1\n```\n", "`````\n$1\n`````"]),
    (r"\n", &["\r\n", "\r"]),
    (r"\A", &["\u{feff}"]),
];

fn retyped(text: &str, row: usize, form: usize) -> String {
    let (pattern, forms) = FORMS[row];
    Regex::new(pattern).unwrap().replace_all(text, forms[form % forms.len()]).into_owned()
}

/// What must not depend on the form.
fn meaning(mut brief: Brief) -> Brief {
    brief.context.clear();
    brief.definitions.iter_mut().for_each(|definition| definition.line = 0);
    brief
}

#[test]
fn each_typed_form_reads_as_the_clean_one() {
    let expected = meaning(clean(SAMPLE));
    for (row, (pattern, forms)) in FORMS.iter().enumerate() {
        for form in 0..forms.len() {
            let text = retyped(SAMPLE, row, form);
            assert_ne!(text, SAMPLE, "{pattern} matches nothing");
            assert_eq!(meaning(clean(&text)), expected, "{text}");
        }
    }
}

#[test]
fn whole_file_forms_read_as_the_clean_one() {
    let bold = Regex::new(r"(?m)^#+ ([^D].*|D[^9].*)$").unwrap().replace_all(SAMPLE, "**$1**");
    let indented: String = SAMPLE.lines().map(|line| format!("    {line}\n")).collect();
    let utf16: Vec<_> =
        format!("\u{feff}{SAMPLE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for brief in [clean(&bold), clean(&indented), parse(&utf16).brief] {
        assert_eq!(meaning(brief), meaning(clean(SAMPLE)));
    }
}

const PIECES: &[&str] = &[
    "\n",
    "\n",
    "\n",
    "\n\n",
    " ",
    "\t",
    "\u{a0}",
    "é",
    "漢",
    "#",
    "# ",
    "### ",
    "D1",
    "D2: ",
    ":",
    "**",
    "- ",
    "`",
    "```",
    "~~~",
    "sh check",
    "capture",
    "document ",
    "<!--",
    "-->",
    "---",
    "===",
    "Rubric: ",
    "Bar",
    "Folder: ",
    "Setup",
    "Protected",
    "Definitions of done",
    "'",
    "\"",
    "\\",
    "<<E",
    "(",
    ")",
    "&&",
    "|",
    "[",
    "{",
    "> ",
    "8",
];

proptest! {
    #![proptest_config(crate::seeded::config(150))]

    #[test]
    fn mixed_forms_read_as_the_clean_one(
        rows in subsequence((0..FORMS.len()).collect::<Vec<_>>(), 2..8),
        forms in prop::collection::vec(0..100usize, FORMS.len()),
    ) {
        let text = rows.iter().fold(SAMPLE.to_owned(), |text, row| retyped(&text, *row, forms[*row]));
        prop_assert_eq!(meaning(clean(&text)), meaning(clean(SAMPLE)), "{}", text);
    }

    #[test]
    fn any_input_gives_a_usable_brief_or_an_error(
        bytes in prop::collection::vec(any::<u8>(), 0..64),
        pieces in prop::collection::vec(select(PIECES), 0..200),
    ) {
        let soup = pieces.concat();
        let in_check = with_body(&format!("`````sh\n{soup}\n`````"));
        let in_protected = format!("# T\n## Protected\n{soup}");
        for input in [bytes, with_body(&soup).into(), in_check.into(), in_protected.into(), soup.into()] {
            let parsed = parse(&input);
            let is_usable = !parsed.brief.title.is_empty() && !parsed.brief.definitions.is_empty();
            prop_assert!(is_usable || parsed.problems.iter().any(Problem::is_error));
            prop_assert!(parsed.problems.iter().all(|problem| !problem.fix.is_empty()));
        }
    }

    #[test]
    fn an_edit_never_drops_a_definition_silently(
        edits in prop::collection::vec((0..SAMPLE.len(), 0..5usize, select(PIECES)), 1..4),
    ) {
        let mut text = SAMPLE.to_owned();
        for (at, length, piece) in edits {
            text.replace_range(text.floor_char_boundary(at)..text.floor_char_boundary(at + length), piece);
        }
        let parsed = parse(text.as_bytes());
        prop_assert!(parsed.brief.definitions.len() >= 4 || !parsed.problems.is_empty(), "{}", text);
    }
}

#[test]
fn a_lost_line_never_drops_a_definition_silently() {
    for lost in 0..SAMPLE.lines().count() {
        let mut lines: Vec<_> = SAMPLE.lines().collect();
        let line = lines.remove(lost);
        let parsed = parse(lines.join("\n").as_bytes());
        assert!(
            parsed.brief.definitions.len() == 4 || parsed.problems.iter().any(Problem::is_error),
            "{line}"
        );
    }
}

fn with_screenshot(under_title: &str, block: &str) -> crate::brief::Parsed {
    let text = format!(
        "# Job\n{under_title}\n\n## Serve\n```sh\nserve\n```\n### D1: Neat\n```{block}\n```\n"
    );
    crate::brief::parse(text.as_bytes())
}

#[test]
fn keeps_assumptions_and_screenshots_read_the_same_however_they_are_typed() {
    let (keeps, assumptions) =
        ("- Keeps: 20260101-120000, 20260102-090000-2", "## Assumptions\n- One thing.\n- Two.");
    let shot = "screenshot\nurl: /inbox?a=b:c\nsize: 1000x640\nwait: #list li:first-child";
    let read = |keeps: &str, assumptions: &str, shot: &str| {
        let parsed = with_screenshot(&format!("{keeps}\n\n{assumptions}"), shot);
        assert_eq!(parsed.problems, [], "{keeps} {assumptions} {shot}");
        (
            parsed.brief.links.kept_runs,
            parsed.brief.assumptions,
            parsed.brief.definitions[0].check.clone(),
        )
    };
    let clean = read(keeps, assumptions, shot);
    assert_eq!((clean.0.len(), &clean.1), (2, &vec!["One thing.".to_owned(), "Two.".into()]));
    for keeps in [
        "keeps : `20260101-120000` and `20260102-090000-2`.",
        "* **Keeps:** implement-loop/20260101-120000 (search)\n* **KEEPS**: 20260102-090000-2",
        "-\u{a0}Keep 20260101-120000；20260102-090000-2",
    ] {
        assert_eq!(read(keeps, assumptions, shot), clean, "{keeps}");
    }
    for assumptions in [
        "### ASSUMPTIONS (unconfirmed):\n1. One\n   thing.\n2) Two.\n\n---",
        "**Assumptions**\n\nOne\nthing.\n\nTwo.",
        "Assumption\n----------\n* [ ] One thing.\n\n## Assumptions\n+ Two.",
    ] {
        assert_eq!(read(keeps, assumptions, shot), clean, "{assumptions}");
    }
    for shot in [
        "Screenshot\n- URL : `inbox?a=b:c`\n- Size: 1000 × 640 px\n- Wait for: \"#list li:first-child\"",
        "sh screenshot\n# The inbox.\n  url = http://localhost:$PORT/inbox?a=b:c\n\n  size: 1000px X 640px\nwait: #list li:first-child",
    ] {
        assert_eq!(read(keeps, assumptions, shot), clean, "{shot}");
    }
    assert_eq!(
        read("- Keeps: the old API", "## Assumptions\nNone.", shot),
        (vec![], vec![], clean.2)
    );
}

#[test]
fn what_was_meant_as_one_of_those_is_refused_and_not_dropped() {
    for (under_title, lines, wanted) in [
        ("- Kepes: 20260101-120000", "url: /", "is not an option"),
        ("- Keeps: 20260101", "url: /", "names no run"),
        ("## Notes\n- Keeps: 20260101-120000", "url: /", "no effect here"),
        ("## Asumptions\n- One.", "url: /", "read as prose"),
        ("", "size: 10x10", "no `url`"),
        ("", "url: https://example.com/", "cannot be used"),
        ("", "url: /\nurl: /b", "cannot be used"),
        ("", "url: /\nsize: 99999x1", "cannot be used"),
        ("", "url: /\nwait: 2s", "cannot be used"),
        ("", "url: /\nclick: a", "cannot be used"),
    ] {
        let problems = with_screenshot(under_title, &format!("screenshot\n{lines}")).problems;
        assert!(
            problems.iter().any(|it| it.is_error() && it.message.contains(wanted)),
            "{under_title} {lines}: {problems:?}"
        );
    }
}

#[test]
fn a_stored_example_marked_screenshot_does_not_displace_the_check() {
    let brief = crate::brief::read(
        b"# Job\n### D1: Neat\n```screenshot\n[ OK ]\n```\n```sh check\nls\n```\n",
    );
    assert_eq!(brief.definitions[0].check.script(), Some("ls"));
}

#[test]
fn links_are_read_as_people_type_them() {
    let read = |line: &str| crate::brief::read(format!("# Job\n{line}\n").as_bytes()).links;
    for (line, after) in [
        ("- After: a.md", "a.md"),
        ("**After:** `my job.md`, ../b.md.", "my job.md|../b.md"),
        ("- **After**: [the API](a.md) and b.MD (both first)", "a.md|b.MD"),
        ("* after a.md b.md", "a.md|b.md"),
        ("- `After: a.md`", "a.md"),
        ("After this, README.md", ""),
        ("- After: see README.md", ""),
    ] {
        assert_eq!(read(line).after.join("|"), after, "{line}");
    }
    for (line, closes) in [
        ("- Closes: #42", "#42"),
        ("Closes \\#4, 5 and GH-6.", "#4|#5|#6"),
        ("- Closes: `a/b#7`", "a/b#7"),
        ("- Closes: [#8](https://example.com/a/b/issues/8)", "https://example.com/a/b/issues/8"),
        ("- Closes the dialog after 5", ""),
    ] {
        assert_eq!(read(line).closes.join("|"), closes, "{line}");
    }
    let kept = read("- Keeps: 20260101-120000, a.md");
    assert_eq!((kept.kept_runs.len(), kept.kept_briefs), (1, vec!["a.md".to_owned()]));
}
