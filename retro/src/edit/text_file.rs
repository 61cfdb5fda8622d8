//! Edits a UTF-8 file in memory, and keeps its byte-order mark and its line endings.

use donewhen_shared::text;

#[derive(Clone, Default)]
pub struct TextFile {
    /// The contents, with any byte-order mark and carriage returns.
    pub raw: String,
    /// Such a file can be shown to the agent, but not edited: `raw` is not what is on disk.
    is_utf16: bool,
}

impl TextFile {
    pub fn new(raw: String) -> Self {
        Self { raw, is_utf16: false }
    }

    /// Returns `None` if the bytes are not text.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        match std::str::from_utf8(bytes) {
            // UTF-16 with no byte-order mark can be valid UTF-8, but it has zero bytes.
            Ok(raw) if !raw.contains('\0') => Some(Self::new(raw.into())),
            _ => Some(Self { raw: text::decode(bytes).ok()?, is_utf16: true }),
        }
    }

    /// The contents as the agent sees them: no byte-order mark, and `\n` after each line.
    pub fn text(&self) -> String {
        self.raw.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
    }

    /// The file with `new` in place of `old`, or with `new` appended if `old` is empty. An error
    /// completes the sentence "The edit …".
    pub fn edited(&self, old: &str, new: &str) -> Result<Self, &'static str> {
        let (text, mut raw) = (self.text(), self.raw.clone());
        if self.is_utf16 {
            return Err("is to a UTF-16 file; save that as UTF-8, and run `retro` again");
        }
        if old == new || (old.is_empty() && new.trim().is_empty()) {
            return Err("changes nothing");
        }
        if old.is_empty() {
            let new = new.trim_end_matches('\n');
            if format!("\n{text}\n").contains(&format!("\n{}\n", new.trim_start_matches('\n'))) {
                return Err("adds what the file already says");
            }
            let finish_line = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
            raw += &format!("{finish_line}{new}\n").replace('\n', self.line_ending());
        } else {
            let start = text.find(old).ok_or("replaces text that is not in the file")?;
            if text.rfind(old) != Some(start) {
                return Err("replaces text that is in the file more than once");
            }
            if new.contains(old) && text.contains(new) {
                return Err("adds what the file already says");
            }
            let span = self.raw_offset(start)..self.raw_offset(start + old.len());
            raw.replace_range(span, &new.replace('\n', self.line_ending()));
        }
        Ok(Self::new(raw))
    }

    /// The line ending that the file uses most.
    fn line_ending(&self) -> &'static str {
        let count = |ending| self.raw.matches(ending).count();
        let both = count("\r\n");
        let counts = [(count("\r") - both, "\r"), (both, "\r\n"), (count("\n") - both, "\n")];
        counts.into_iter().max_by_key(|(count, _)| *count).map_or("\n", |(_, ending)| ending)
    }

    /// Converts an offset in [`Self::text`] to the same place in `raw`.
    fn raw_offset(&self, offset: usize) -> usize {
        let mark = self.raw.len() - self.raw.trim_start_matches('\u{feff}').len();
        let step =
            |at: usize, _| at + 1 + usize::from(self.raw.as_bytes()[at..].starts_with(b"\r\n"));
        (0..offset).fold(mark, step)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn edit(file: &str, old: &str, new: &str) -> Result<String, &'static str> {
        Ok(TextFile::read(file.as_bytes()).unwrap().edited(old, new)?.raw)
    }

    #[test]
    fn an_edit_keeps_the_byte_order_mark_and_the_line_endings() {
        for (file, old, new, wanted) in [
            ("a\r\nb\r\nc", "a\nb", "x\ny", "x\r\ny\r\nc"),
            ("\u{feff}é\r\nb", "b", "c", "\u{feff}é\r\nc"),
            ("a\r\nb", "", "c", "a\r\nb\r\nc\r\n"),
            ("a\nb\r\nc\n", "c", "c\nd", "a\nb\r\nc\nd\n"),
            ("", "", "a\n", "a\n"),
            ("Do not use tabs.\n", "", "use tabs.", "Do not use tabs.\nuse tabs.\n"),
        ] {
            assert_eq!(edit(file, old, new).unwrap(), wanted);
        }
    }

    #[test]
    fn an_edit_must_match_exactly_once_and_change_something() {
        for (file, old, new, why) in [
            ("a", "b", "c", "not in the file"),
            ("a b a", "a", "c", "more than once"),
            ("aaa", "aa", "c", "more than once"),
            ("a", "a", "a", "changes nothing"),
            ("a", "", " \n", "changes nothing"),
            ("a\r\nb", "", "b\n", "already says"),
            ("a b", "a", "a b", "already says"),
            ("a\0b\0", "", "c", "UTF-16"),
        ] {
            assert!(edit(file, old, new).unwrap_err().contains(why), "{file} {old} {new}");
        }
        assert!(TextFile::read(b"caf\xe9").is_none());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

        #[test]
        fn nothing_but_the_match_changes(
            before in "(a|é|語|😀| |\n|\r\n){0,12}",
            after in "(a|é|語|😀| |\n|\r\n){0,12}",
        ) {
            let file = |word| format!("\u{feff}{before}{word}{after}");
            prop_assert_eq!(edit(&file("OLD"), "OLD", "née"), Ok(file("née")));
        }
    }
}
