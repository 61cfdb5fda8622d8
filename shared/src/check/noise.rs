//! Whether two failures are the same failure. Line numbers never count. Other noise is measured: it
//! is what differs between two executions of a check on one tree.

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::Regex;
use similar::{Algorithm, DiffOp, DiffTag};

use crate::text;

/// Past this, a comparison is less exact, and finds more differences.
const TIME_FOR_A_DIFF: Duration = Duration::from_secs(1);

/// What differed between two executions on one tree.
pub struct Noise {
    words: Vec<String>,
    /// The indexes of the words that differed, and of the places where words came or went.
    changed: BTreeSet<usize>,
    /// Such as `(#ms)`. Of many short timings, some are equal by chance.
    shapes: BTreeSet<String>,
}

/// A name for what a failed check said, the same however its line numbers move.
pub fn fingerprint(output: &str) -> String {
    text::digest(words(output).join(" ").as_bytes())
}

impl Noise {
    pub fn between(first: &str, second: &str) -> Self {
        let (words, other) = (words(first), words(second));
        let mut changed = BTreeSet::new();
        for difference in differences(&words, &other) {
            let range = difference.old_range();
            changed.extend(range.start..range.end.max(range.start + 1));
        }
        let shapes = changed.iter().filter_map(|index| shape(words.get(*index)?)).collect();
        Self { words, changed, shapes }
    }

    pub fn is_empty(&self) -> bool {
        self.changed.is_empty()
    }

    /// Whether `output` differs from the first execution only where the second did.
    pub fn explains(&self, output: &str) -> bool {
        let other = words(output);
        let has_noisy_shape =
            |word: &String| shape(word).is_some_and(|it| self.shapes.contains(&it));
        differences(&self.words, &other).iter().all(|difference| match difference.old_range() {
            range if range.is_empty() => {
                self.changed.range(range.start.saturating_sub(1)..=range.start).next().is_some()
                    || other[difference.new_range()].iter().all(has_noisy_shape)
            }
            mut range => {
                range.all(|at| self.changed.contains(&at) || has_noisy_shape(&self.words[at]))
            }
        })
    }
}

fn words(output: &str) -> Vec<String> {
    static LINE_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(
            r"(?m)(\.[A-Za-z]\w*)(?::\d+(?::\d+)?|\(\d+(?:,\d+)?\))|\b([Ll]ine) \d+|^[ >]*\d+ *\|",
        )
    });
    LINE_NUMBER.replace_all(output, "$1$2").split_whitespace().map(str::to_owned).collect()
}

/// A number with its unit or its label. A bare number has no shape, since it could be a result.
fn shape(word: &str) -> Option<String> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"\d+(\.\d+)?"));
    let shape = NUMBER.replace_all(word, "#");
    (shape != word && shape.contains(char::is_alphabetic)).then(|| shape.into_owned())
}

fn differences(old: &[String], new: &[String]) -> Vec<DiffOp> {
    let deadline = Some(Instant::now() + TIME_FOR_A_DIFF);
    let mut all = similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, deadline);
    all.retain(|difference| difference.tag() != DiffTag::Equal);
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_numbers_never_count_and_other_numbers_do() {
        for (before, after, same) in [
            ("File \"calc.py\", line 3, in add", "File \"calc.py\", line 14, in add", true),
            ("at src/lib.rs:3:5:", "at src/lib.rs:40:9:", true),
            ("App.cs(3,1): error", "App.cs(9,22): error", true),
            (">  9 | add(1)", "> 10 | add(1)", true),
            ("got 01:00:00", "got 02:00:00", false),
            ("took 1.5s, wanted 1s", "took 1.2s, wanted 1s", false),
        ] {
            assert_eq!(fingerprint(before) == fingerprint(after), same, "{before}");
        }
    }

    #[test]
    fn noise_is_what_two_executions_on_one_tree_differ_in() {
        for (first, second, earlier, same) in [
            ("<Mock id=11> got 3", "<Mock id=25> got 3", "<Mock id=907> got 3", true),
            ("<Mock id=11> got 3", "<Mock id=25> got 3", "<Mock id=907> got 2", false),
            ("took 5s", "took 5s", "took 9s", false),
            ("a (1ms) b (2ms)", "a (3ms) b (2ms)", "a (1ms) b (7ms)", true),
            ("pid 11 got 3", "pid 12 got 3", "pid 13 got 4", false),
            ("Compiling app; failed", "failed", "Compiling lib; failed", true),
            ("failed", "retrying failed", "retrying twice failed", true),
            ("at 1 failed", "at 2 failed", "at 3 failed twice", false),
        ] {
            assert_eq!(
                Noise::between(first, second).explains(earlier),
                same,
                "{first} / {earlier}"
            );
        }
    }
}
