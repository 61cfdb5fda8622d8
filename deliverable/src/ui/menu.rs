//! A question with a fixed list of answers.

use donewhen_shared::text;

pub const YES: &[&str] = &["y", "yes", "ok", "oui"];
pub const NO: &[&str] = &["n", "no", "non"];

pub struct Menu<'a, T> {
    pub question: &'a str,
    pub why: &'a str,
    pub items: Vec<MenuItem<T>>,
    pub recommended: usize,
}

pub struct MenuItem<T> {
    pub value: T,
    pub label: String,
    /// The words that pick it without a terminal, besides its number and its label.
    pub words: &'static [&'static str],
}

impl<'a, T> Menu<'a, T> {
    /// The first item will be the recommended one.
    pub fn new(question: &'a str) -> Self {
        Self { question, why: "", items: Vec::new(), recommended: 0 }
    }

    pub fn item(mut self, value: T, label: &str, words: &'static [&'static str]) -> Self {
        self.items.push(MenuItem { value, label: text::one_line(label, 400), words });
        self
    }
}
