//! What the words after `auto` mean. A mistyped command must never be taken for a goal.

use donewhen_shared::ids::Stamp;
use donewhen_shared::{Error, Result, text};

use crate::cli;

#[derive(Debug, PartialEq)]
pub enum AutoRequest {
    /// Empty if the user is to be asked for it.
    Goal(String),
    /// A goal's number in the history; `None` for the last.
    Repeat(Option<usize>),
    History,
    /// Another command of this program, with its arguments.
    Command(Vec<String>),
}

/// Returns the time limit as typed, and the request.
pub fn read(arguments: &[String]) -> Result<(Option<String>, AutoRequest)> {
    // Days are left out: "3d viewer" is a goal.
    let time = arguments.first().filter(|word| !word.ends_with(['d', 'D']));
    let time = time.filter(|word| text::parse_duration(word).is_some()).cloned();
    let goal = text::printable(&arguments[usize::from(time.is_some())..].join(" "));
    let (goal, lower) = (goal.trim(), goal.to_lowercase());
    let names = cli::command_names();
    let commands = || names.iter().map(String::as_str).filter(|it| *it != "auto");
    let is_command = |word: &str| commands().any(|it| it == word);
    let command =
        |words: &[&str]| AutoRequest::Command(words.iter().map(|&it| it.into()).collect());
    let request = match lower.split_whitespace().collect::<Vec<_>>()[..] {
        ["history"] => AutoRequest::History,
        ["last"] => AutoRequest::Repeat(None),
        ["help"] => command(&["auto", "--help"]),
        [name @ ("stop" | "resume"), "all"] => command(&[name, "--all"]),
        ["stop", "now"] => command(&["stop", "--now"]),
        [name, stamp] if is_command(name) && Stamp::parse(stamp).is_some() => {
            command(&[name, stamp])
        }
        [name] if is_command(name) => command(&[name]),
        [word] if word.trim_start_matches('#').bytes().all(|it| it.is_ascii_digit()) => {
            let number = word.strip_prefix('#').and_then(|it| it.parse().ok());
            AutoRequest::Repeat(Some(number.ok_or_else(|| {
                Error::usage(format!("\"{word}\" is neither a time nor a goal"))
                    .hint("a time reads 4h or 30m, and a goal of `auto history` '#3'")
            })?))
        }
        [word] if let Some(meant) = text::nearest(word, commands().chain(["last"])) => {
            return Err(Error::usage(format!("\"{word}\" does not read like a goal"))
                .hint(format!("did you mean `implement-loop auto {meant}`?")));
        }
        _ => AutoRequest::Goal(goal.into()),
    };
    Ok((time, request))
}

#[test]
fn commands_times_and_goals_are_told_apart() {
    let goal = |text: &str| AutoRequest::Goal(text.into());
    let command = |line: &str| AutoRequest::Command(line.split(' ').map(Into::into).collect());
    let read = |line: &str| read(&line.split('|').map(Into::into).collect::<Vec<_>>());
    for (line, time, request) in [
        ("4h|Add search", Some("4h"), goal("Add search")),
        ("1.5h|add|search", Some("1.5h"), goal("add search")),
        ("30m", Some("30m"), goal("")),
        ("3d|viewer", None, goal("3d viewer")),
        ("404|page", None, goal("404 page")),
        ("stop|the|flicker", None, goal("stop the flicker")),
        ("status page", None, goal("status page")),
        ("#3 is broken", None, goal("#3 is broken")),
        ("Status", None, command("status")),
        ("4h|stop", Some("4h"), command("stop")),
        ("stop all", None, command("stop --all")),
        ("stop|20260925-161121", None, command("stop 20260925-161121")),
        ("history", None, AutoRequest::History),
        ("2h|last", Some("2h"), AutoRequest::Repeat(None)),
        ("#3", None, AutoRequest::Repeat(Some(3))),
    ] {
        assert_eq!(read(line).unwrap(), (time.map(Into::into), request), "{line}");
    }
    for line in ["stauts", "3", "#", "#99999999999999999999999"] {
        assert!(read(line).is_err(), "{line}");
    }
}
