//! Makes a script log each program that it calls, and reads that log.

use std::collections::BTreeSet;

use tree_sitter::Node;

use super::script::{Script, children, is_subshell, walk};
use super::text_edits::Edits;
use crate::test_results::files::among;

/// The variable that names the log's file.
pub const PROGRAMS_LOG: &str = "DONEWHEN_PROGRAMS_LOG";

const BUILTINS: &str = ". : [ alias break builtin cd command continue declare echo eval exec exit \
    export false getopts hash kill let local popd printf pushd pwd read readonly return set shift \
    shopt source test time trap true type typeset ulimit umask unset wait";
/// These call the program that follows them.
const WRAPPERS: &str = "command exec time env nohup timeout";

/// Each program that a script of [`as_meant`](super::as_meant) called, and whether it was found.
/// One that was found at one call and not at another is there twice.
pub fn programs_called(log: &[u8]) -> Vec<(String, bool)> {
    let (log, mut known) = (String::from_utf8_lossy(log), BTreeSet::new());
    let entry = |line: &str| match line.split_once(' ')? {
        (state @ ("found" | "missing"), name) => Some((name.to_owned(), state == "found")),
        _ => None,
    };
    log.lines().filter(|line| known.insert(*line)).filter_map(entry).collect()
}

/// The function that writes the log, on one line. It runs in a subshell, and hands `$?` on.
/// `[bf]u*` is `builtin` or `function`.
pub(super) fn log_function() -> String {
    format!(
        "_dw_call() {{ local status=$? line=\"missing ${{1-}}\" log= file=${{{PROGRAMS_LOG}:-/dev/null}}; \
         if type -P -- \"${{1-}}\" || [[ ${{1-}} = */* && -f $1 ]]; then line=\"found $1\"; fi; \
         IFS= read -rd '' log <\"$file\"; \
         [[ $log = *\"$line\"$'\\n'* || $(type -t -- \"${{1:-:}}\") = [bf]u* ]] \
         || printf '%s\\n' \"$line\" >>\"$file\"; return $status; }}; "
    )
}

/// Puts a word that expands to nothing before each program's name.
pub(super) fn log_calls(script: &Script, edits: &mut Edits) {
    let commands = walk(script.root(), |it| script.is_understood(it));
    for command in commands.filter(|it| it.kind() == "command" && script.is_understood(*it)) {
        // A word is expanded a second time for the log, which must have no effect.
        let can_repeat = |word: Node| {
            let has_effect = |it: Node| match it.kind() {
                "expansion" => script.text(it).contains(['=', '+']),
                kind => kind == "arithmetic_expansion" || is_subshell(it),
            };
            !script.text(word).contains('\n') && !walk(word, |_| true).any(has_effect)
        };
        let (mut path, mut wrapper) = ("", "");
        for word in children(command).into_iter().filter(|it| !it.kind().ends_with("_redirect")) {
            let text = script.text(word);
            if text.starts_with("PATH=") && can_repeat(word) {
                path = text;
            } else if text.starts_with("PATH") || text.starts_with('-') {
                break;
            } else if word.kind() == "variable_assignment"
                || (!wrapper.is_empty() && text.contains('='))
            {
            } else if wrapper == "timeout" {
                // This word is the time limit.
                wrapper = "env";
            } else {
                // The grammar splits some assignments, such as `a=$b/c/$d/$e`, in the middle.
                let before = script.source.get(..word.start_byte()).unwrap_or_default();
                let starts_word =
                    before.is_empty() || before.ends_with(|it| " \t\n;&|()`".contains(it));
                if starts_word && !among(text, BUILTINS) && can_repeat(word) {
                    edits.insert_word(word.start_byte(), log_word(path, text, word.start_byte()));
                }
                if !among(text, WRAPPERS) {
                    break;
                }
                wrapper = text;
            }
        }
    }
}

fn log_word(path: &str, name: &str, position: usize) -> String {
    // `&& :` keeps a failing status from `-e` and from an `ERR` trap.
    let call = format!("$({path} _dw_call {name} >/dev/null 2>&1 && :)");
    if path.is_empty() && name.chars().all(|it| it.is_alphanumeric() || "._-".contains(it)) {
        // The variable spares a loop all forks but the first.
        format!("${{_dw_called{position}-{call}${{_dw_called{position}=}}}} ")
    } else {
        format!("{call} ")
    }
}
