//! Tells a check that fails because the work is not done from one that could never pass.

use std::sync::LazyLock;

use donewhen_shared::brief::{Brief, Definition, Problem};
use donewhen_shared::process::Ending;
use donewhen_shared::shell::Script;
use donewhen_shared::text::{self, pattern};
use regex::Regex;

use crate::project::TOOLS;

const INSTALL_IT: &str = "install it, here or in `Setup`, or do without it; a program that the job \
    creates is called by its path";

/// An error if the script is broken, and a warning if it may be. `definition` is `None` for `Setup`
/// and `Serve`.
pub fn diagnose(
    brief: &Brief,
    definition: Option<&Definition>,
    script: &str,
    ending: Option<Ending>,
    output: &str,
) -> Option<Problem> {
    let line = definition.map_or(0, |it| it.line);
    let broken =
        |why: &str, fix| Some(Problem::error(line, format!("the check is broken: {why}"), fix));
    if ending.is_some_and(|it| !matches!(it, Ending::Exited(_))) {
        return broken("it timed out", "make it end by itself, or give it a longer `Timeout`");
    }
    let passed = ending == Some(Ending::Exited(0));
    if let Some(line) = error_in_check(output).filter(|_| !passed) {
        return broken(&text::one_line(line, 200), "fix the check's own code");
    }
    // A script that sources a file or sets its PATH may be calling the project's own code.
    let reaches_project = Script::parse(script).sources_or_sets_path();
    let installs_tools = definition.is_some_and(|it| it.tooling && brief.setup.is_some());
    let mut warning = None;
    for MissingProgram { name, by_the_script } in missing(output, ending) {
        let not_installed = broken(&format!("`{name}` is not installed"), INSTALL_IT);
        let is_tool = TOOLS.split_whitespace().any(|tool| tool == name);
        if passed && !by_the_script {
            continue;
        } else if (is_tool && !installs_tools) || name.starts_with('/') {
            return not_installed;
        } else if is_tool || name.contains('/') || !by_the_script || reaches_project {
            continue;
        } else if !is_named(brief, definition, name) {
            return not_installed;
        } else if brief.setup.is_none() {
            let why = format!("`{name}` seems to be the job, but nothing would put it on PATH");
            let fix = "call it by its path, or install it in `Setup`";
            warning = Some(Problem::warning(line, why, fix));
        }
    }
    warning
}

/// A line without the shell's `script: line 3: `.
pub fn without_location(line: &str) -> &str {
    static LOCATION: LazyLock<Regex> = LazyLock::new(|| pattern(r"^script: (\w+ )?\d+\s?: "));
    LOCATION.find(line).map_or(line, |location| &line[location.end()..])
}

/// An error in the check's own code: in a program that it spells out, or in an asset.
fn error_in_check(output: &str) -> Option<&str> {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r#"(?m)File "(?:<string>|<stdin>|\.deliverable/[^"]*)", line \d+\n(?: {4}.*\n){0,2}((?:Syntax|Indentation)Error.*)"#,
            r"|^(?:\[eval\]|\[stdin\]|\.deliverable/\S*):\d+\n(?:.*\n){1,4}(SyntaxError.*)",
            r"|^(jq: error: syntax error.*)",
            r"|^(?:script|\.deliverable/\S*): (?:line )?\d+: ([sS]yntax error.*|unexpected EOF.*)",
            r"|^script: (?:line )?\d+: (\.deliverable/\S*: Permission denied)",
        ))
    });
    ERROR.captures(output)?.iter().skip(1).flatten().next().map(|it| it.as_str())
}

struct MissingProgram<'a> {
    name: &'a str,
    /// Called by the script itself, not by something of the project's that it started.
    by_the_script: bool,
}

/// The programs that were not found. A shell says so in any language, but always exits with 127.
fn missing(output: &str, ending: Option<Ending>) -> Vec<MissingProgram<'_>> {
    static NOT_FOUND: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"([^\s:]+): (?:command )?not found$",
            r"|^(?:\S*env|make|xargs): ['‘]?([^\s:'’]+)['’]?: No such file",
            r"|^timeout: failed to run command ['‘]([^\s'’]+)['’]: No such file",
            r"|^\S*python[\d.]*: No module named (pytest|pip|mypy|ruff)$",
        ))
    });
    static ANY_LANGUAGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([^\s:]+)\s?: "));
    let exited_127 = ending == Some(Ending::Exited(127));
    let last = output.lines().rfind(|line| without_location(line) != *line).filter(|_| exited_127);
    let read = |line| {
        let message = without_location(line);
        let found = NOT_FOUND.captures(message);
        let found =
            found.or_else(|| ANY_LANGUAGE.captures(message).filter(|_| last == Some(line)))?;
        let name = found.iter().skip(1).flatten().next()?.as_str();
        Some(MissingProgram { name, by_the_script: message != line })
    };
    output.lines().filter_map(read).collect()
}

/// Whether the brief speaks of the program: in a title, or in backticks.
fn is_named(brief: &Brief, definition: Option<&Definition>, name: &str) -> bool {
    let is_part = |it: char| it.is_alphanumeric() || "-_".contains(it);
    let mut titles = definition.map(|it| &it.title).into_iter().chain([&brief.title]);
    let mut prose = brief.definitions.iter().map(|it| &it.statement).chain([&brief.context]);
    titles.any(|title| title.split(|it| !is_part(it)).any(|word| word.eq_ignore_ascii_case(name)))
        || prose.any(|it| it.contains(&format!("`{name}`")) || it.contains(&format!("`{name} ")))
}

#[test]
fn what_a_builder_can_fix_is_not_broken() {
    let source = "# Add greet\n### D1: It counts with jq\nRun `tally FILE`.\n```sh check\nx\n```\n";
    let brief = donewhen_shared::brief::parse(source.as_bytes()).brief;
    let python =
        |file| format!("  File \"{file}\", line 1\n    x =\n       ^\nSyntaxError: invalid syntax");
    for (script, code, output, wanted) in [
        ("", 1, "got 2, wanted 3", "sound"),
        ("", 1, "page: not found", "sound"),
        ("", 127, "script: line 1: ./slug.sh: No such file or directory", "sound"),
        ("", 1, "./test.sh: line 4: slugify: command not found", "sound"),
        (". ./lib.sh; slugify", 127, "script: line 1: slugify: command not found", "sound"),
        ("PATH=$PWD/bin:$PATH", 127, "script: 2: wc2: not found", "sound"),
        ("", 1, "/usr/bin/python3: No module named checkouts", "sound"),
        ("", 0, "./test.sh: line 2: docker: command not found", "sound"),
        ("", 1, &python("checkouts.py"), "sound"),
        ("", 127, "script: line 1: greet: command not found", "doubtful"),
        ("", 127, "script: line 1: tally: command not found", "doubtful"),
        ("", 127, "script: line 1: jq: command not found", "broken"),
        ("", 127, "script: line 1: frobnicate: command not found", "broken"),
        ("", 0, "script: line 1: frobnicate: command not found", "broken"),
        ("", 127, "script: ligne 1: frobnicate : commande introuvable", "broken"),
        ("", 127, "script: line 1: /opt/x/bin/x: No such file or directory", "broken"),
        ("", 127, "sh: 1: vitest: not found", "broken"),
        ("", 127, "/usr/bin/env: ‘node’: No such file or directory", "broken"),
        ("", 2, "make: pytest: No such file or directory", "broken"),
        ("", 1, "/usr/bin/python3: No module named pytest", "broken"),
        ("", 1, &python("<string>"), "broken"),
        ("", 1, "[eval]:1\nlet = ;\n      ^\n\nSyntaxError: Unexpected token ';'", "broken"),
        ("", 2, ".deliverable/assets/a.sh: line 2: syntax error near `fi'", "broken"),
        ("", 126, "script: line 1: .deliverable/assets/a.sh: Permission denied", "broken"),
    ] {
        let ending = Some(Ending::Exited(code));
        let problem = diagnose(&brief, brief.definitions.first(), script, ending, output);
        let got = problem.map_or("sound", |it| if it.is_error() { "broken" } else { "doubtful" });
        assert_eq!(got, wanted, "{output}");
    }
}
