//! Warnings about shell that does not do what it seems to under `bash -eo pipefail`.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::Problem;
use crate::text::pattern;

/// The script without the blank lines around it.
pub(super) fn trimmed(script: &str) -> String {
    let lines: Vec<_> =
        script.trim_end().lines().skip_while(|line| line.trim().is_empty()).collect();
    lines.join("\n")
}

pub(super) fn is_empty(script: &str) -> bool {
    script.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#'))
}

/// Lines of a check whose failure goes unnoticed. `first_line` is where the script starts.
pub(super) fn cannot_fail(script: &str, first_line: usize) -> Vec<Problem> {
    static FORGIVEN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\|\|\s*(?:true|:|exit 0|(?:echo|printf)\b[^&|]*)$"));
    static DELIBERATE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(?:if|elif|while|until)\b|\|\||&$|&&\s*(?:[{(]|\w+=|(?:exit|return|break|continue|false)\b)",
        )
    });
    let mut commands = commands(script);
    while commands.pop_if(|(_, last)| matches!(last.as_str(), "fi" | "}" | "esac")).is_some() {}
    let mut problems = Vec::new();
    let mut warn =
        |line, message, fix| problems.push(Problem::warning(first_line + line, message, fix));
    for (index, (line, command)) in commands.iter().enumerate() {
        let Some((_, next)) = commands.get(index + 1) else {
            if FORGIVEN.is_match(command) {
                let fix = "remove the `||` and what follows it, so that a failure fails the check";
                warn(*line, "the last command cannot fail", fix);
            }
            break;
        };
        // The last command of a function or a branch gives its status to the whole.
        if DELIBERATE.is_match(command) || next == "}" || next.contains("$?") {
            continue;
        }
        let command = command.trim_start_matches("then ").trim_start_matches("do ");
        if command.starts_with("! ") {
            let message = "`! command` cannot fail the check unless it is the last line";
            warn(*line, message, "write `if command; then exit 1; fi`");
        } else if command.contains("&&") {
            let message =
                "in `a && b`, a failing `a` cannot fail the check unless it is the last line";
            warn(*line, message, "put each command on its own line");
        }
    }
    problems
}

/// Lines of any script that fail for the wrong reason.
pub(super) fn hazards(script: &str, first_line: usize) -> Vec<Problem> {
    static HAZARDS: LazyLock<[(Regex, &str, &str); 3]> = LazyLock::new(|| {
        [
            (
                pattern(
                    r"(?:^|[^|])\|&?\s*[ef]?grep\s(?:[^|&]*\s)?(?:-[a-zA-Z]*q|--quiet|--silent)",
                ),
                "`| grep -q` stops reading at the first match, so under pipefail it can fail at random",
                "write `| grep PATTERN >/dev/null`",
            ),
            (pattern(r"^\$ "), "the line starts with a prompt", "remove the `$ `"),
            (
                pattern("[\u{a0}\u{202f}“”‘’]"),
                "the shell takes a non-breaking space or a curly quote for part of a word",
                "retype the line's spaces and quotes",
            ),
        ]
    });
    let mut problems = stray_spaces(script, first_line);
    for (line, command) in commands(script) {
        for (_, message, fix) in HAZARDS.iter().filter(|(hazard, ..)| hazard.is_match(&command)) {
            problems.push(Problem::warning(first_line + line, *message, *fix));
        }
    }
    problems
}

/// Spaces that nobody sees, where the shell minds them.
fn stray_spaces(script: &str, first_line: usize) -> Vec<Problem> {
    static HERE_DOCUMENT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?:^|[^<])<<-?[ \t]*['"\\]?([A-Za-z_]\w*)"#));
    let openings = HERE_DOCUMENT.captures_iter(script).filter_map(|parts| parts.get(1));
    let terminators: BTreeSet<_> = openings.map(|word| word.as_str()).collect();
    let fault = |(line, text): (usize, &str)| {
        let message = if text.trim_end().ends_with('\\') && !text.ends_with('\\') {
            "with a space after it, `\\` does not continue the line"
        } else if terminators.contains(text.trim()) && text.contains(' ') {
            "with a space on it, this line does not end the here-document, so what follows never runs"
        } else {
            return None;
        };
        Some(Problem::warning(line, message, "remove the space"))
    };
    (first_line..).zip(script.trim_end().lines()).filter_map(fault).collect()
}

/// Each command with its line, from 0, without comments, here-documents, and the inside of quotes
/// and `[[ ]]`. What is in brackets keeps its pipes and loses its `&&`. Good enough for warnings.
fn commands(script: &str) -> Vec<(usize, String)> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r#"(?s)\\.|'[^']*'|"(?:[^"\\]|\\.)*"|<<<"#,
            // Each gives up at the next of its kind, or a line of unclosed ones would take minutes.
            r"|\[\[ (?:[^\n\[]|\[+[^\n\[ ])*? \]\]|\$\{[^{}\n]*\}",
            r#"|<<-?[ \t]*['"\\]?[A-Za-z_]\w*['"]?|&&|[\w$][\w#]*|#[^\n]*|."#,
        ))
    });
    let (mut commands, mut command) = (Vec::new(), String::new());
    let (mut at, mut line, mut start, mut depth) = (0, 0, 0, 0usize);
    let mut terminator = None;
    while let Some(token) = TOKEN.find_at(script, at).map(|token| token.as_str()) {
        at += token.len();
        if command.is_empty() {
            start = line;
        }
        line += token.matches('\n').count();
        let is_open = depth > 0 || command.ends_with("&& ") || command.ends_with("| ");
        match token {
            "\n" | ";" if !is_open && !command.ends_with('|') && !command.ends_with("&&") => {
                commands.push((start, std::mem::take(&mut command).trim_end().to_owned()));
            }
            "\n" | "\\\n" | " " | "\t" if command.is_empty() || command.ends_with(' ') => {}
            "\n" | "\\\n" | "\t" => command.push(' '),
            "&&" if depth > 0 => command.push(';'),
            "(" | ")" => {
                depth = if token == "(" { depth + 1 } else { depth.saturating_sub(1) };
                command.push_str(token);
            }
            _ if token.starts_with('#') => {}
            _ if token.starts_with("<<") && token != "<<<" => {
                terminator = Some(token.trim_matches(|c| "<- \t'\"\\".contains(c)));
            }
            _ if token.contains("$?") => command.push_str("$?"),
            _ if token.starts_with(['\'', '"', '\\']) || token.starts_with("[[") => {
                command.push('_')
            }
            _ => command.push_str(token),
        }
        if let Some(word) = terminator.take_if(|_| token == "\n") {
            for text in script[at..].split_inclusive('\n') {
                (at, line) = (at + text.len(), line + 1);
                if text.trim() == word {
                    break;
                }
            }
        }
    }
    commands.push((start, command.trim_end().to_owned()));
    commands.retain(|(_, command)| !command.is_empty());
    commands
}
