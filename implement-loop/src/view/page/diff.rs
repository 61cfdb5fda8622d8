//! The run's change, from the starting tree to its result, a file at a time.

use std::path::PathBuf;
use std::sync::LazyLock;

use donewhen_shared::record::State;
use donewhen_shared::test_results::files::is_test_file;
use donewhen_shared::{Result, text};
use maud::{Markup, html};
use regex::{Captures, Regex};

use super::cells::line;

const MOST_LISTED: usize = 2000;
/// A longer patch starts folded.
const MOST_LINES_OPEN: usize = 300;

pub struct FileDiff {
    /// One path, or the old and the new one of a move.
    pub paths: Vec<PathBuf>,
    /// Lines added and removed; `None` if the file is binary.
    pub counts: Option<(usize, usize)>,
    /// `None` if it is too large to show.
    pub patch: Option<String>,
}

pub fn section(state: &State, files: &Result<Vec<FileDiff>>) -> Markup {
    html! {
        section #diff {
            h2 { "The change" }
            @match files {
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

impl FileDiff {
    pub fn lines(&self) -> usize {
        self.counts.map_or(0, |(added, removed)| added + removed)
    }

    fn render(&self) -> Markup {
        let paths: Vec<_> = self.paths.iter().map(|path| path.to_string_lossy()).collect();
        html! {
            details .file open[self.lines() <= MOST_LINES_OPEN] {
                summary {
                    code { (visible(&paths.join(" → "))) } " "
                    @if let Some((added, removed)) = self.counts {
                        span .good { "+" (added) } " " span .bad { "−" (removed) }
                    }
                    @if paths.iter().any(|path| is_test_file(path)) {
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
        let (class, numbered) = match (text.chars().next(), number) {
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
        let shown = number.filter(|_| numbered);
        rows.push(html! { div .(class) data-line=[shown] { span { (visible(text)) } } });
        number = number.map(|number| number + usize::from(numbered));
    }
    html! { @for row in rows { (row) } }
}

/// Spells out each character that could hide or reorder code in front of a reviewer.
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
