//! Splits shell into simple commands, and those into words. Nothing is expanded.

use std::iter::Peekable;
use std::str::Chars;

/// Deeper brackets are read as if they were not there, which bounds the stack.
const DEEPEST: usize = 32;

#[derive(Debug, PartialEq)]
pub enum Step {
    Command(Vec<String>),
    /// A subshell, whose `cd` ends with it.
    Subshell(Vec<Step>),
}

pub fn parse(script: &str) -> Vec<Step> {
    Reader::default().read(&mut script.chars().peekable(), None, 0)
}

type Input<'a> = Peekable<Chars<'a>>;

#[derive(Default)]
struct Reader {
    steps: Vec<Step>,
    words: Vec<String>,
    word: Option<String>,
    /// The operator that the next word belongs to.
    redirect: Option<&'static str>,
    /// The closing words of the here-documents that start after this line.
    documents: Vec<String>,
}

impl Reader {
    fn read(mut self, input: &mut Input, closer: Option<char>, depth: usize) -> Vec<Step> {
        let mut quoted = false;
        while let Some(c) = input.next() {
            match c {
                '\\' => input.next().into_iter().filter(|c| *c != '\n').for_each(|c| self.push(c)),
                '"' => {
                    quoted = !quoted;
                    self.word.get_or_insert_default();
                }
                _ if Some(c) == closer && !quoted => break,
                '`' => self.subshell(input, '`', depth),
                '$' if input.next_if_eq(&'(').is_some() => {
                    self.push('$');
                    self.subshell(input, ')', depth);
                }
                _ if quoted => self.push(c),
                '\'' => {
                    self.word.get_or_insert_default().extend(input.take_while(|c| *c != '\''));
                }
                '#' if self.word.is_none() => while input.next_if(|c| *c != '\n').is_some() {},
                '(' if input.peek() == Some(&'(') => input.take_while(|c| *c != ')').for_each(drop),
                '(' => self.subshell(input, ')', depth),
                '<' | '>' => self.start_redirect(c, input),
                '\n' => {
                    self.end_command();
                    self.skip_documents(input);
                }
                ';' | '&' | '|' | ')' => self.end_command(),
                _ if c.is_whitespace() => self.end_word(),
                _ => self.push(c),
            }
        }
        self.end_command();
        self.steps
    }

    fn push(&mut self, c: char) {
        self.word.get_or_insert_default().push(c);
    }

    fn subshell(&mut self, input: &mut Input, closer: char, depth: usize) {
        if depth < DEEPEST {
            let mut inner = Self::default();
            // `$((1 << 2))` is arithmetic, and starts no here-document.
            if input.next_if_eq(&'(').is_some() {
                input.take_while(|c| *c != ')').for_each(drop);
                inner.word = Some(String::new());
            }
            self.steps.push(Step::Subshell(inner.read(input, Some(closer), depth + 1)));
        }
    }

    fn start_redirect(&mut self, first: char, input: &mut Input) {
        self.word.take_if(|word| word.len() == 1 && word.parse::<u8>().is_ok());
        self.end_word();
        let mut operator = String::from(first);
        operator.extend(std::iter::from_fn(|| input.next_if(|c| "<>&|-".contains(*c))));
        if input.peek() != Some(&'(') {
            self.redirect = Some(if operator.trim_end_matches('-') == "<<" { "<<" } else { ">" });
        }
    }

    fn skip_documents(&mut self, input: &mut Input) {
        for closer in self.documents.drain(..) {
            while input.peek().is_some()
                && input.take_while(|c| *c != '\n').collect::<String>().trim() != closer
            {
            }
        }
    }

    fn end_word(&mut self) {
        let Some(word) = self.word.take() else { return };
        match self.redirect.take() {
            Some("<<") => self.documents.push(word),
            Some(_) => {}
            None => self.words.push(word),
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        if !self.words.is_empty() {
            self.steps.push(Step::Command(std::mem::take(&mut self.words)));
        }
    }
}
