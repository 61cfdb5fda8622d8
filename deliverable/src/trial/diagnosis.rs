//! Tells a check that fails for want of the work from one that would fail whatever is built.

use std::sync::LazyLock;

use donewhen_shared::brief::{Brief, Definition};
use donewhen_shared::process::Ending;
use donewhen_shared::text;
use donewhen_shared::text::pattern;
use regex::Regex;

/// Programs that are installed, not written: one of these that is missing is never the job.
pub const TOOLS: &str = "bash awk sed grep diff cmp curl wget jq yq rg bc timeout make cmake just gcc \
    cc g++ clang node npm npx pnpm yarn bun deno tsc jest vitest mocha eslint playwright python \
    python3 pip pip3 uv poetry pytest ruff mypy cargo go ruby bundle rspec php composer java mvn \
    gradle dotnet swift mix perl sqlite3 psql mysql docker chromium shellcheck bats tmux expect";

#[derive(Debug, PartialEq)]
pub enum Diagnosis {
    Sound,
    Doubtful { why: String, fix: String },
    Broken { why: String, fix: String },
}

/// `definition` is `None` for `Setup` and `Serve`.
pub fn diagnose(
    brief: &Brief,
    definition: Option<&Definition>,
    script: &str,
    ending: Option<Ending>,
    output: &str,
) -> Diagnosis {
    let broken = |why: String, fix: &str| Diagnosis::Broken { why, fix: fix.into() };
    if ending.is_some_and(|it| !matches!(it, Ending::Exited(_))) {
        return broken(
            "it timed out".into(),
            "make it end by itself, or give it a longer `Timeout`",
        );
    }
    let passed = ending == Some(Ending::Exited(0));
    if let Some(line) = own_fault(output).filter(|_| !passed) {
        return broken(text::one_line(line, 200), "mend the check's own code");
    }
    let mut diagnosis = Diagnosis::Sound;
    for Missing { name, by_the_script } in missing(output, ending == Some(Ending::Exited(127))) {
        let not_installed = || {
            let fix = "install it, here or in `Setup`, or do without it; a program that the job \
                       creates is called by its path";
            broken(format!("`{name}` is not installed"), fix)
        };
        let is_tool = TOOLS.split_whitespace().any(|tool| tool == name);
        // A script that sources a file or sets its PATH may be calling the project's own code.
        let reaches_project = pattern(r"(?m)PATH=|(^|[;&(]\s*)\s*(\.|source) ").is_match(script);
        if passed && !by_the_script {
            continue;
        } else if is_tool && !definition.is_some_and(|it| it.tooling && brief.setup.is_some())
            || name.starts_with('/')
        {
            return not_installed();
        } else if is_tool || name.contains('/') || !by_the_script || reaches_project {
            continue;
        } else if !is_named(brief, definition, name) {
            return not_installed();
        } else if brief.setup.is_none() {
            diagnosis = Diagnosis::Doubtful {
                why: format!("`{name}` seems to be the job, but nothing would put it on PATH"),
                fix: "call it by its path, or install it in `Setup`".into(),
            };
        }
    }
    diagnosis
}

/// A line without the shell's `script: line 3: `.
pub fn without_place(line: &str) -> &str {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^script: (\w+ )?\d+\s?: "));
    PLACE.find(line).map_or(line, |place| &line[place.end()..])
}

/// An error in the check's own code: in a program that it spells out, or in an asset.
fn own_fault(output: &str) -> Option<&str> {
    static FAULT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r#"(?m)File "(?:<string>|<stdin>|\.deliverable/[^"]*)", line \d+\n(?: {4}.*\n){0,2}((?:Syntax|Indentation)Error.*)"#,
            r"|^(?:\[eval\]|\[stdin\]|\.deliverable/\S*):\d+\n(?:.*\n){1,4}(SyntaxError.*)",
            r"|^(jq: error: syntax error.*)",
            r"|^(?:script|\.deliverable/\S*): (?:line )?\d+: ([sS]yntax error.*|unexpected EOF.*)",
            r"|^script: (?:line )?\d+: (\.deliverable/\S*: Permission denied)",
        ))
    });
    FAULT.captures(output)?.iter().skip(1).flatten().next().map(|it| it.as_str())
}

struct Missing<'a> {
    name: &'a str,
    /// Called by the script itself, not by something of the project's that it started.
    by_the_script: bool,
}

/// The programs that were not found. A shell says so in the user's language, but always ends
/// with 127.
fn missing(output: &str, ended_so: bool) -> Vec<Missing<'_>> {
    static NOT_FOUND: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"([^\s:]+): (?:command )?not found$",
            r"|^(?:\S*env|make|xargs): ['‘]?([^\s:'’]+)['’]?: No such file",
            r"|^timeout: failed to run command ['‘]([^\s'’]+)['’]: No such file",
            r"|^\S*python[\d.]*: No module named (pytest|pip|mypy|ruff)$",
        ))
    });
    static ANY_LANGUAGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([^\s:]+)\s?: "));
    let last = output.lines().rfind(|line| without_place(line) != *line).filter(|_| ended_so);
    let read = |line| {
        let said = without_place(line);
        let found = NOT_FOUND.captures(said);
        let found = found.or_else(|| ANY_LANGUAGE.captures(said).filter(|_| last == Some(line)))?;
        let name = found.iter().skip(1).flatten().next()?.as_str();
        Some(Missing { name, by_the_script: said != line })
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
fn what_a_builder_can_mend_is_not_broken() {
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
        let got = match diagnose(&brief, brief.definitions.first(), script, ending, output) {
            Diagnosis::Sound => "sound",
            Diagnosis::Doubtful { .. } => "doubtful",
            Diagnosis::Broken { .. } => "broken",
        };
        assert_eq!(got, wanted, "{output}");
    }
}
