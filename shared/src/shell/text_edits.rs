//! Collects changes to a script's text, and applies them.

use std::ops::Range;

#[derive(Default)]
pub(super) struct Edits(Vec<Edit>);

struct Edit {
    range: Range<usize>,
    /// Text that joins a command goes after whatever opens around that command.
    joins_command: bool,
    text: String,
}

impl Edits {
    /// Insertions at one place come out in the order in which they were made.
    pub fn insert(&mut self, at: usize, text: impl Into<String>) {
        self.replace(at..at, text);
    }

    pub fn insert_word(&mut self, at: usize, text: String) {
        self.0.push(Edit { range: at..at, joins_command: true, text });
    }

    pub fn replace(&mut self, range: Range<usize>, text: impl Into<String>) {
        self.0.push(Edit { range, joins_command: false, text: text.into() });
    }

    /// The edited text of a `$( )`, whose edits are then used up.
    pub fn take(&mut self, source: &str, range: Range<usize>) -> String {
        let is_inside =
            |edit: &mut Edit| range.start < edit.range.start && edit.range.start < range.end;
        Self(self.0.extract_if(.., is_inside).collect()).apply(source, range)
    }

    pub fn apply(mut self, source: &str, range: Range<usize>) -> String {
        self.0.sort_by_key(|edit| (edit.range.start, edit.range.end, edit.joins_command));
        let (mut text, mut copied) = (String::new(), range.start);
        for edit in self.0 {
            if let Some(before) = source.get(copied..edit.range.start) {
                text.extend([before, &edit.text]);
                copied = edit.range.end;
            }
        }
        text + source.get(copied..range.end).unwrap_or_default()
    }
}
