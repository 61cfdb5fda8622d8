//! A text file that can be edited without disturbing its encoding, its mark or its line endings.

use donewhen_shared::text;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Document {
    /// With its byte-order mark and its carriage returns.
    raw: String,
    encoding: Encoding,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum Encoding {
    #[default]
    Utf8,
    Utf16Le,
    Utf16Be,
}

impl Document {
    /// `None` for bytes that could not be written back as they are.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let wanted = text::decode(bytes).ok()?;
        let utf16 = |unit: fn([u8; 2]) -> u16| {
            String::from_utf16(&Vec::from_iter(bytes.as_chunks().0.iter().copied().map(unit))).ok()
        };
        let readings = [
            (String::from_utf8(bytes.into()).ok(), Encoding::Utf8),
            (utf16(u16::from_le_bytes), Encoding::Utf16Le),
            (utf16(u16::from_be_bytes), Encoding::Utf16Be),
        ];
        let documents =
            readings.into_iter().filter_map(|(raw, encoding)| Some(Self { raw: raw?, encoding }));
        documents.into_iter().find(|it| it.text() == wanted && it.bytes() == bytes)
    }

    /// As the agent is shown it.
    pub fn text(&self) -> String {
        self.raw.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
    }

    pub fn bytes(&self) -> Vec<u8> {
        match self.encoding {
            Encoding::Utf8 => self.raw.clone().into(),
            Encoding::Utf16Le => self.raw.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Encoding::Utf16Be => self.raw.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }

    /// As git holds a file that has a `working-tree-encoding`.
    pub fn utf8(&self) -> Vec<u8> {
        self.raw.trim_start_matches('\u{feff}').into()
    }

    pub fn with_every(self, old: &str, new: &str) -> Self {
        Self { raw: self.raw.replace(old, new), ..self }
    }

    /// The document with `new` in place of `old`, or after its end if `old` is empty. The error
    /// finishes a sentence about the edit.
    pub fn edited(&self, old: &str, new: &str) -> Result<Self, &'static str> {
        let (text, mut raw) = (self.text(), self.raw.clone());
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
        Ok(Self { raw, encoding: self.encoding })
    }

    /// The commonest.
    fn line_ending(&self) -> &'static str {
        let count = |ending| self.raw.matches(ending).count();
        let both = count("\r\n");
        let counts = [(count("\r") - both, "\r"), (both, "\r\n"), (count("\n") - both, "\n")];
        counts.into_iter().max_by_key(|(count, _)| *count).map_or("\n", |(_, ending)| ending)
    }

    /// Where an offset in [`Self::text`] lies in the raw text.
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
        let edited = Document::read(file.as_bytes()).unwrap().edited(old, new)?;
        Ok(String::from_utf8(edited.bytes()).unwrap())
    }

    #[test]
    fn an_edit_keeps_the_files_own_habits() {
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
        ] {
            assert!(edit(file, old, new).unwrap_err().contains(why), "{file} {old} {new}");
        }
        assert_eq!(Document::read(b"caf\xe9"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

        #[test]
        fn nothing_but_the_match_changes_in_any_encoding(
            before in "(a|é|語|😀| |\n|\r\n){0,12}",
            after in "(a|é|語|😀| |\n|\r\n){0,12}",
            encoding in prop::sample::select(vec![Encoding::Utf8, Encoding::Utf16Le, Encoding::Utf16Be]),
        ) {
            let saved = |word| Document { raw: format!("\u{feff}{before}{word}{after}"), encoding }.bytes();
            let edited = Document::read(&saved("OLD")).unwrap().edited("OLD", "née").unwrap();
            prop_assert_eq!(edited.bytes(), saved("née"));
        }
    }
}
