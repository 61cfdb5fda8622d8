//! The run's change, from the starting tree to its result, a file at a time.

use std::sync::LazyLock;

use donewhen_shared::git::{Repo, fields, path_from};
use donewhen_shared::record::Record;
use donewhen_shared::test_results::files::is_test_file;
use donewhen_shared::{Result, text};
use maud::{Markup, html};
use regex::{Captures, Regex};

use super::line;

/// Past these a file is only listed, so that a lock file or a vendored folder cannot sink the page.
const MOST_LINES_OF_A_FILE: usize = 2000;
const MOST_LINES: usize = 20_000;
const MOST_PATCHES: usize = 300;
const LARGEST_PATCH: usize = 256 << 10;
const MOST_LISTED: usize = 2000;
/// A longer patch starts folded.
const MOST_LINES_OPEN: usize = 300;

struct File {
    /// Two for a move.
    paths: Vec<String>,
    /// Lines added and removed; `None` if it is binary.
    counts: Option<(usize, usize)>,
    patch: Option<String>,
}

pub fn section(repo: &Repo, record: &Record) -> Markup {
    let state = &record.state;
    let (from, to) = (&state.start.base, &state.result().tree);
    let files = record.restore_trees().and_then(|()| files(repo, from, to));
    html! {
        section #diff {
            h2 { "The change" }
            @match &files {
                Err(error) => p .doubt { "This clone cannot show it: " (line(&error.message)) },
                Ok(files) if files.is_empty() => p .quiet { "No file changed." },
                Ok(files) => {
                    p .quiet {
                        (text::count(files.len(), "file")) ", from the starting tree to that of "
                        (state.result().name()) "."
                    }
                    @for file in files.iter().take(MOST_LISTED) { (file.render()) }
                    @if files.len() > MOST_LISTED {
                        p .doubt { "And " (files.len() - MOST_LISTED) " more, not listed." }
                    }
                }
            }
        }
    }
}

fn files(repo: &Repo, from: &str, to: &str) -> Result<Vec<File>> {
    // With no checkout and no index in sight, no `.gitattributes` can pass code off as binary.
    let diff = |format: &str| {
        let git = repo.git_in(&repo.common, &["diff-tree", "-r", "-M", "-z", format, from, to]);
        git.args(["--"]).env("GIT_INDEX_FILE", "no-index").env("GIT_DIR", ".")
    };
    let counted = diff("--numstat").bytes()?;
    let mut fields = fields(&counted);
    let (mut files, mut lines_left, mut patches_left) = (Vec::new(), MOST_LINES, MOST_PATCHES);
    while let Some(field) = fields.next() {
        let parts: Vec<_> = field.splitn(3, |byte| *byte == b'\t').collect();
        let [added, removed, path] = parts[..] else { continue };
        let paths: Vec<_> = match path {
            [] => fields.by_ref().take(2).map(path_from).collect(),
            path => vec![path_from(path)],
        };
        let count = |digits| String::from_utf8_lossy(digits).parse().ok();
        let names = paths.iter().map(|path| path.to_string_lossy().into()).collect();
        let mut file = File { paths: names, counts: count(added).zip(count(removed)), patch: None };
        if file.lines() <= MOST_LINES_OF_A_FILE.min(lines_left) && patches_left > 0 {
            (lines_left, patches_left) = (lines_left - file.lines(), patches_left - 1);
            let is_move = paths.len() > 1;
            let mut patch = diff("--patch").args(paths).keep(LARGEST_PATCH).text()?;
            if !is_move {
                patch.truncate(first_file(&patch));
            }
            file.patch = Some(patch).filter(|patch| !patch.is_empty());
        }
        files.push(file);
    }
    Ok(files)
}

/// The length of the first file's part. A file that became a folder is followed by the folder's.
fn first_file(patch: &str) -> usize {
    let header = patch.split_inclusive('\n').next();
    let is_own = |line: &&str| !line.starts_with("diff --git ") || Some(*line) == header;
    patch.split_inclusive('\n').take_while(is_own).map(str::len).sum()
}

impl File {
    fn lines(&self) -> usize {
        self.counts.map_or(0, |(added, removed)| added + removed)
    }

    fn render(&self) -> Markup {
        html! {
            details .file open[self.lines() <= MOST_LINES_OPEN] {
                summary {
                    code { (visible(&self.paths.join(" → "))) } " "
                    @if let Some((added, removed)) = self.counts {
                        span .good { "+" (added) } " " span .bad { "−" (removed) }
                    }
                    @if self.paths.iter().any(|path| is_test_file(path)) {
                        " " span .tag .doubt { "test" }
                    }
                }
                @match &self.patch {
                    Some(patch) => div .patch { (lines(patch)) },
                    None => p .doubt { "Not shown, for its size. Read it in git." },
                }
            }
        }
    }
}

fn lines(patch: &str) -> Markup {
    let (mut rows, mut number) = (Vec::new(), None::<usize>);
    for text in patch.lines() {
        let (class, counts) = match (text.chars().next(), number) {
            (Some('@'), _) => {
                let new = text.split(' ').nth(2).and_then(|range| range.split(',').next());
                number = Some(new.and_then(|first| first.parse().ok()).unwrap_or(0));
                ("hunk", false)
            }
            (Some('+'), Some(_)) => ("added", true),
            (Some('-'), Some(_)) => ("removed", false),
            (Some(' '), Some(_)) => ("same", true),
            _ if ["diff ", "index ", "--- ", "+++ "].iter().any(|it| text.starts_with(it)) => {
                continue;
            }
            _ => ("hunk", false),
        };
        let shown = number.filter(|_| counts);
        rows.push(html! { div .(class) data-line=[shown] { span { (visible(text)) } } });
        number = number.map(|number| number + usize::from(counts));
    }
    html! { @for row in rows { (row) } }
}

/// In code, a character that hides or reorders text is what a reviewer most needs to see.
fn visible(code: &str) -> String {
    static HIDING: LazyLock<Regex> =
        LazyLock::new(|| text::pattern(r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}--\t]"));
    let name = |found: &Captures| -> String {
        found[0].chars().map(|c| format!("⟨U+{:04X}⟩", u32::from(c))).collect()
    };
    HIDING.replace_all(code, name).into()
}

#[test]
fn a_line_of_code_that_looks_like_a_header_is_still_code() {
    let page =
        lines("diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -7,2 +9,2 @@\n--- a\n+++ b\n c\u{202e}");
    let wanted = [
        r#"<div class="hunk"><span>@@ -7,2 +9,2 @@</span></div>"#,
        r#"<div class="removed"><span>--- a</span></div>"#,
        r#"<div class="added" data-line="9"><span>+++ b</span></div>"#,
        r#"<div class="same" data-line="10"><span> c⟨U+202E⟩</span></div>"#,
    ];
    assert_eq!(page.into_string(), wanted.concat());
}

#[test]
fn no_character_of_code_is_invisible() {
    let shown = visible("\té\u{200f}\u{61c}\u{2028}\u{e0041}\x1b");
    assert_eq!(shown, "\té⟨U+200F⟩⟨U+061C⟩⟨U+2028⟩⟨U+E0041⟩⟨U+001B⟩");
}
