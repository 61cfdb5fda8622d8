//! Questions without a terminal: each answer is a line on stdin.

use std::io::{BufRead, Read};

use donewhen_shared::cancel::Cancel;
use donewhen_shared::{Context, Error, Result, text};

use super::menu::Menu;
use super::output::eprint;
use super::terminal::unless_cancelled;

const LONGEST_LINE: u64 = 64 << 10;

pub fn choose<T: Clone>(
    menu: &Menu<T>,
    own: Option<&T>,
    cancel: &Cancel,
) -> Result<(T, Option<String>)> {
    for (index, item) in menu.items.iter().enumerate() {
        let word = item.words.first().map(|word| format!(" [{word}]")).unwrap_or_default();
        let mark = if index == menu.recommended { " (recommended)" } else { "" };
        eprint(&format!("  {}. {}{word}{mark}", index + 1, item.label));
    }
    loop {
        let line = text::one_line(&read(cancel)?, usize::MAX);
        match (pick(menu, &line), own) {
            (Some(index), _) => return Ok((menu.items[index].value.clone(), None)),
            (None, Some(own)) => return Ok((own.clone(), Some(line))),
            (None, None) => eprint(&format!("Give a number from 1 to {}.", menu.items.len())),
        }
    }
}

fn pick<T>(menu: &Menu<T>, line: &str) -> Option<usize> {
    let line = line.to_lowercase();
    let items = || menu.items.iter();
    // A label wins over a number: of the options 2, 3 and 5, "2" means the first.
    (line.is_empty().then_some(menu.recommended))
        .or_else(|| items().position(|it| it.label.to_lowercase() == line))
        .or_else(|| items().position(|it| it.words.contains(&line.trim_end_matches(['.', '!']))))
        .or_else(|| line.parse::<usize>().ok()?.checked_sub(1).filter(|it| *it < items().len()))
}

/// Reads a line. The end of the input is an error, so that it is never taken as consent.
pub fn read(cancel: &Cancel) -> Result<String> {
    let read = || {
        let mut line = Vec::new();
        std::io::stdin().lock().take(LONGEST_LINE + 1).read_until(b'\n', &mut line).map(|_| line)
    };
    let line = unless_cancelled(cancel, read)?.context("read an answer")?;
    if line.is_empty() {
        return Err(Error::usage("stdin ended before this question was answered")
            .hint("give a line for each question, or take every recommendation with --yes"));
    }
    if line.len() as u64 > LONGEST_LINE {
        return Err(Error::usage("an answer is over 64 KiB").hint("give a long text with --from"));
    }
    let not_text = |_| Error::usage("an answer is not UTF-8").hint("save the answers as UTF-8");
    Ok(String::from_utf8(line).map_err(not_text)?.replace('\u{feff}', ""))
}

#[test]
fn a_line_picks_by_label_word_or_number() {
    let numbers =
        Menu::new("How many?").item((), "2", &[]).item((), "Three", &[]).item((), "5", &[]);
    let menu = Menu { recommended: 1, ..numbers.item((), "Go back", &["back"]) };
    let picks =
        ["", "2", "three", "3", "Back!", "0", "9", "as many as fit"].map(|it| pick(&menu, it));
    assert_eq!(picks, [Some(1), Some(0), Some(1), Some(2), Some(3), None, None, None]);
}
