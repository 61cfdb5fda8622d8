//! Reads a `screenshot` block.

use std::sync::LazyLock;

use regex::Regex;

use super::fence::{CodeBlock, rule_lines};
use super::model::Screenshot;
use super::problem::{Problem, quote};
use super::typed::{letters, list_item, unwrapped};
use crate::text::pattern;

const DEFAULT_SIZE: (u32, u32) = (1280, 800);
const LONGEST_SIDE: u32 = 6000;

/// What was understood, and a problem for each line that was not.
pub(super) fn read(code: &CodeBlock) -> (Screenshot, Vec<Problem>) {
    let (mut url, mut size, mut wait, mut problems) = (None, None, None, Vec::new());
    for (line, text) in rule_lines(code) {
        let (name, value) =
            list_item(text).unwrap_or(text).split_once([':', '：', '=']).unwrap_or((text, ""));
        let value = Some(unwrapped(value)).filter(|value| !value.is_empty());
        let (is_read, fix) = match letters(name).as_str() {
            "url" => (
                set_once(&mut url, value.and_then(read_url)),
                "give one path that `Serve` serves, as in `url: /inbox`",
            ),
            "size" => (
                set_once(&mut size, value.and_then(read_size)),
                "give one size, of up to 6000 pixels a side, as in `size: 1000x640`",
            ),
            "wait" | "waitfor" => (
                set_once(&mut wait, value.filter(|it| !it.starts_with(char::is_numeric))),
                "give one CSS selector, as in `wait: .inbox li`",
            ),
            _ => (false, "write `url: /inbox`, `size: 1000x640` or `wait: SELECTOR`"),
        };
        problems.extend(
            (!is_read)
                .then(|| Problem::error(line, format!("{} cannot be used", quote(text)), fix)),
        );
    }
    if url.is_none() && problems.is_empty() {
        problems.push(Problem::error(
            code.line,
            "the screenshot has no `url`",
            "add a line such as `url: /`",
        ));
    }
    let (url, size) = (url.unwrap_or("/".into()), size.unwrap_or(DEFAULT_SIZE));
    (Screenshot { url, size, wait: wait.map(Into::into) }, problems)
}

fn set_once<T>(slot: &mut Option<T>, value: Option<T>) -> bool {
    let is_first = slot.is_none();
    *slot = slot.take().or(value);
    is_first && slot.is_some()
}

fn read_url(value: &str) -> Option<String> {
    static OWN_HOST: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:http://)?(?:localhost|127\.0\.0\.1):\$\{?PORT\}?"));
    let path = OWN_HOST.replace(value, "");
    let is_elsewhere = path.split(['/', '?', '#']).next().is_some_and(|host| host.contains(':'))
        || path.starts_with("//");
    (!is_elsewhere).then(|| format!("/{}", path.trim_start_matches("./").trim_start_matches('/')))
}

fn read_size(value: &str) -> Option<(u32, u32)> {
    static SIZE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^([0-9]+) ?(?:px)? ?[xX×*,] ?([0-9]+) ?(?:px)?$"));
    let sides = SIZE.captures(value)?;
    let side =
        |index: usize| sides[index].parse().ok().filter(|it| (1..=LONGEST_SIDE).contains(it));
    side(1).zip(side(2))
}
