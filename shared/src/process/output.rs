//! Reads output of any size in a fixed amount of memory.

use std::collections::VecDeque;

/// The start and the end of a stream.
#[derive(Debug, Clone)]
pub struct Bounded {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    keep: usize,
    cut: u64,
}

impl Bounded {
    pub fn new(keep: usize) -> Self {
        Self { head: Vec::new(), tail: VecDeque::new(), keep, cut: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.keep / 2 - self.head.len()));
        self.head.extend(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(self.keep - self.keep / 2);
        self.tail.drain(..excess);
        self.cut += excess as u64;
    }

    pub fn is_whole(&self) -> bool {
        self.cut == 0
    }

    /// What was kept, with a line that says how much was not.
    pub fn bytes(&self) -> Vec<u8> {
        let mut bytes = self.head.clone();
        if !self.is_whole() {
            bytes.extend(format!("\n[… {} bytes cut …]\n", self.cut).bytes());
        }
        bytes.extend(&self.tail);
        bytes
    }

    /// What was kept, as printable text.
    pub fn text(&self) -> String {
        crate::text::printable(&String::from_utf8_lossy(&self.bytes()))
    }
}

/// Splits a stream into lines, and keeps only the start of one that is too long.
#[derive(Debug)]
pub struct Lines {
    partial: Vec<u8>,
    longest: usize,
}

impl Lines {
    pub fn new(longest: usize) -> Self {
        Self { partial: Vec::new(), longest }
    }

    pub fn push(&mut self, bytes: &[u8], mut each: impl FnMut(&str)) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.partial.extend(&piece[..piece.len().min(self.longest - self.partial.len())]);
            if piece.ends_with(b"\n") {
                self.finish(&mut each);
            }
        }
    }

    /// Hands over a last line that has no newline.
    pub fn finish(&mut self, mut each: impl FnMut(&str)) {
        if !self.partial.is_empty() {
            each(String::from_utf8_lossy(&self.partial).trim_end_matches(['\r', '\n']));
            self.partial.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_start_and_the_end() {
        let mut kept = Bounded::new(6);
        kept.push(b"abcde");
        assert_eq!(kept.text(), "abcde");
        kept.push(b"fghij");
        assert_eq!(kept.text(), "abc\n[… 4 bytes cut …]\nhij");
    }

    #[test]
    fn lines_span_chunks_and_are_bounded() {
        let (mut lines, mut received) = (Lines::new(4), Vec::new());
        for chunk in ["a", "b\r\nlong li", "ne\nc"] {
            lines.push(chunk.as_bytes(), |line| received.push(line.to_owned()));
        }
        lines.finish(|line| received.push(line.to_owned()));
        assert_eq!(received, ["ab", "long", "c"]);
    }
}
