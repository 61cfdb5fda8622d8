//! Masks what a text quotes from a private file, however it is wrapped, indented or punctuated.

use std::collections::HashSet;
use std::ops::Range;

use crate::pixels;

/// A passage is a quotation once it has this many letters and digits.
const PASSAGE: usize = 24;
/// So is a whole line of this many.
const SHORTEST_LINE: usize = 12;
const MARK: &str = "[masked quotation]";

/// Holds hashes, since a private file may have millions of words.
#[derive(Default)]
pub struct Quotations {
    passages: HashSet<u64>,
    /// Of each passage's first [`SHORTEST_LINE`] letters, which rules out most places at once.
    openings: HashSet<u64>,
}

/// A letter or a digit, with its offset in the text.
type Letter = (usize, char);

impl Quotations {
    pub fn add_file(&mut self, bytes: &[u8]) {
        if pixels::is_image(bytes) {
            return;
        }
        let text = crate::text::decode(bytes);
        let text = text.unwrap_or_else(|_| String::from_utf8_lossy(bytes).into_owned());
        let lines = text.split(|it: char| it.is_control() && it != '\t');
        for line in lines.map(letters).filter(|line| line.len() >= SHORTEST_LINE) {
            let last = line.len().saturating_sub(PASSAGE);
            let starts_word = |at: usize| line[at - 1].0 + line[at - 1].1.len_utf8() < line[at].0;
            for at in (0..=last).filter(|at| at % 12 == 0 || *at == last || starts_word(*at)) {
                self.openings.insert(hash(&line[at..at + SHORTEST_LINE]));
                self.passages.insert(hash(&line[at..line.len().min(at + PASSAGE)]));
            }
        }
    }

    /// Forgets the passages of a text that is public anyway.
    pub fn allow(&mut self, text: &str) {
        let letters = letters(text);
        for passage in self.find(&letters) {
            self.passages.remove(&hash(&letters[passage]));
        }
    }

    pub fn mask(&self, text: &str) -> String {
        let letters = if self.passages.is_empty() { Vec::new() } else { letters(text) };
        let (mut masked, mut copied, mut next) = (String::new(), 0, 0);
        for passage in self.find(&letters) {
            if passage.start >= next {
                masked.extend([&text[copied..letters[passage.start].0], MARK]);
            }
            next = next.max(passage.end);
            copied = letters[next - 1].0 + letters[next - 1].1.len_utf8();
        }
        masked + &text[copied..]
    }

    /// Where the known passages are among the letters, in order. They may overlap.
    fn find(&self, letters: &[Letter]) -> Vec<Range<usize>> {
        let openings = letters.windows(SHORTEST_LINE).enumerate();
        let starts = openings.filter(|(_, it)| self.openings.contains(&hash(it))).map(|it| it.0);
        let candidates =
            |at| (at + SHORTEST_LINE..=letters.len().min(at + PASSAGE)).map(move |end| at..end);
        let is_known = |it: &Range<usize>| self.passages.contains(&hash(&letters[it.clone()]));
        starts.flat_map(candidates).filter(is_known).collect()
    }
}

fn letters(text: &str) -> Vec<Letter> {
    text.char_indices().filter(|(_, it)| it.is_alphanumeric()).collect()
}

fn hash(letters: &[Letter]) -> u64 {
    let mix =
        |hash: u64, (_, letter): &Letter| (hash ^ u64::from(*letter)).wrapping_mul(0x100_0000_01b3);
    letters.iter().fold(0xcbf2_9ce4_8422_2325, mix)
}

#[test]
fn a_quotation_is_masked_in_any_layout() {
    let mut quotations = Quotations::default();
    let file = "# Ticket\nTo see it, log in to staging with made-up-word.\nada,4111222233334444\n\
                The badge counts unread messages\n";
    quotations.add_file(file.as_bytes());
    quotations.allow("### D1: The badge counts unread messages");
    for (text, masked) in [
        ("> To see it, log in to\n> staging with made-up-word.", "> [masked quotation]."),
        ("I must log in to staging with `made-up-word` now", "I must [masked quotation]` now"),
        (r"1\nada,4111222233334444next", r"1\n[masked quotation]next"),
        (r#"got ["ada", 4111222233334444]"#, r#"got ["[masked quotation]]"#),
    ] {
        assert_eq!(quotations.mask(text), masked);
    }
    for text in ["Ticket: log in to see it", "The badge counts unread messages"] {
        assert_eq!(quotations.mask(text), text);
    }
}
