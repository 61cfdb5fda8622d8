//! Follows the pages of docs/guide as a reader would, with a scripted agent.
//!
//! A block marked `file=PATH` is written to that file, one marked `append=PATH` is added to it, and
//! a diff marked `edit=PATH` is applied to it.
//! In a `console` block, each line that starts with `$ ` is run. It must exit with 0, or as its
//! comment `# exits N` says, and print the lines below it in that order, among any others.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::Path;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use regex::Regex;

use crate::harness::{Project, has};
use crate::helpers::briefs::example;

const JOIN_WORDS: &str = r#"echo "tr 'A-Z ' 'a-z-'" > slug.sh"#;
const SPELL_OUT: &str = r#"echo "sed 's/&/and/g' | tr 'A-Z ' 'a-z-'" > slug.sh"#;
const INTERVIEWER: &str = r#"once question || { echo '{"done":true}'; exit; }
echo '{"question":"What happens to a symbol such as &?","why":"It cannot stay in an address.",
"options":["It is spelt out","It is dropped"],"recommended":0,"done":false}'"#;

struct Block {
    /// The words after the opening fence.
    info: String,
    text: String,
}

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn blocks(path: &str) -> Vec<Block> {
    let (mut blocks, mut open) = (Vec::new(), None::<Block>);
    for event in Parser::new(&read(path)) {
        match (event, &mut open) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))), _) => {
                open = Some(Block { info: info.to_string(), text: String::new() });
            }
            (Event::Text(text), Some(block)) => block.text.push_str(&text),
            (Event::End(TagEnd::CodeBlock), _) => blocks.extend(open.take()),
            _ => {}
        }
    }
    blocks
}

fn first_block(path: &str, info: &str) -> String {
    blocks(path).into_iter().find(|block| block.info == info).unwrap().text
}

fn first_brief() -> String {
    first_block("docs/guide/first-run.md", "markdown")
}

fn with_programs(mut project: Project) -> Project {
    for program in [
        env!("CARGO_BIN_EXE_deliverable"),
        env!("CARGO_BIN_EXE_implement-loop"),
        env!("CARGO_BIN_EXE_retro"),
    ] {
        let name = Path::new(program).file_name().unwrap();
        symlink(program, project.scratch.join("bin").join(name)).unwrap();
    }
    project.set("DONEWHEN_POLISH", "false");
    project
}

/// The project that the first page makes. Its builder meets one definition in each round.
fn slugs() -> Project {
    let project = with_programs(Project::empty(""));
    project.write("slug.sh", "cat\n").commit();
    project.builder(&format!("if once build; then {JOIN_WORDS}; else {SPELL_OUT}; fi"));
    project
}

fn slugs_with_brief() -> Project {
    let project = slugs();
    project.write("deliverable.md", first_brief()).commit();
    project
}

/// Expects each line of `shown` in `printed`, in order, but for stamps, ids, seeds and times.
/// A line that ends with `…` gives only the start of one.
#[track_caller]
fn assert_shows(printed: &str, shown: &str) {
    let varying = r"\d{8}-\d{6}(-\d+)?|\b[0-9a-f]{7,40}\b|\b\d{4,}\b|\b(\d+m ?)?[\d.]+s\b|\s+";
    let varying = Regex::new(varying).unwrap();
    let plain = |line: &str| varying.replace_all(line, "").into_owned();
    let mut rest = printed.lines().map(plain);
    for line in shown.lines().filter(|line| !line.is_empty()) {
        let (wanted, is_cut) = (plain(line.trim_end_matches('…')), line.ends_with('…'));
        let is_it = |it: String| it == wanted || (is_cut && it.starts_with(&wanted));
        assert!(rest.any(is_it), "no {line:?} at its place in:\n{printed}");
    }
}

/// Each command gets empty lines as its input, and is added to `$T/typed` when it has ended.
#[track_caller]
fn follow(project: &Project, page: &str) {
    let (enter, mut typed) = (project.scratch.join("enter"), String::new());
    fs::write(&enter, "\n".repeat(20)).unwrap();
    for Block { info, text } in blocks(&format!("docs/guide/{page}.md")) {
        if let Some((_, path)) = info.split_once(" file=") {
            project.write(path, text);
        } else if let Some((_, path)) = info.split_once(" append=") {
            project.write(path, format!("{}\n{text}", project.read(path)));
        } else if let Some((_, path)) = info.split_once(" edit=") {
            let without = |sign| -> String {
                let kept = text.split_inclusive('\n').filter(|line| !line.starts_with(sign));
                kept.map(|line| &line[1..]).collect()
            };
            project.write(path, project.read(path).replace(&without('+'), &without('-')));
        } else if info == "console" {
            for step in format!("\n{text}").split("\n$ ").skip(1) {
                let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
                let code = line.split_once("# exits ").map_or(0, |it| it.1.parse().unwrap());
                let mut bash = project.command("bash");
                bash.args(["-c", &format!("exec 2>&1\n{line}")]).stdin(File::open(&enter).unwrap());
                assert_shows(&project.launch(&mut bash).wait().exits(code).stdout, shown);
                typed += &format!("{line}\n");
                fs::write(project.scratch.join("typed"), &typed).unwrap();
            }
        }
    }
    assert!(!typed.is_empty(), "{page} has no command");
}

#[test]
fn the_readme_shows_the_demos_brief_and_its_card() {
    has(&read("implement-loop/demo/project/deliverable.md"), &first_block("README.md", "markdown"));
    let mut project = Project::new();
    project.env.remove("DONEWHEN_AGENT_COMMAND");
    assert_shows(&project.run(&["demo"]).exits(0).stdout, &first_block("README.md", "text"));
}

#[test]
fn the_sample_agent_lands_a_brief() {
    let mut project = slugs();
    let is_script = |block: &Block| block.text.starts_with("#!/bin/sh");
    let script = blocks("docs/agents.md").into_iter().find(is_script).unwrap().text;
    project.brief(&["echo A B | sh slug.sh | grep a-b", "test -f slug.sh"]);
    project.set("DONEWHEN_AGENT_COMMAND", &script).run(&["--polish"]).exits(0);
    assert_eq!(project.landed().len(), 1);
}

#[test]
fn a_first_run() {
    let project = slugs();
    fs::write(project.scratch.join("draft"), first_brief()).unwrap();
    project.role("interviewer", INTERVIEWER).role("drafter", r#"cat "$T/draft""#);
    follow(project.role("brief-reviewer", r#"echo '{"problems":[]}'"#), "first-run");
}

#[test]
fn a_check_that_cannot_be_fooled() {
    let lazy = "echo 'echo hello-world' > slug.sh; echo 'WRONG D1: It always prints hello-world.'";
    follow(slugs().role("shortcutter", lazy), "checks");
}

/// A browser is needed to go further: `tests/outside` runs the same example to its end.
#[test]
fn a_page_with_a_mock_up() {
    let brief = read("docs/examples/web-page/deliverable.md");
    for block in blocks("docs/guide/mock-up.md").iter().filter(|it| it.info == "markdown") {
        has(&brief, &block.text);
    }
    follow(&with_programs(example("web-page")), "mock-up");
}

#[test]
fn overnight_and_the_morning_after() {
    let project = slugs_with_brief();
    project.role("all", "echo COST 0.40 >&2").builder(&format!(
        r#"if once build; then until grep -qs steer "$T/typed"; do sleep 0.05; done; {JOIN_WORDS}
        else {SPELL_OUT}; echo 'QUESTION D2: Should + be spelt out too? I left it.'; fi"#
    ));
    follow(&project, "overnight");
}

#[test]
fn a_backlog() {
    follow(&slugs(), "backlog");
}

#[test]
fn inside_your_own_agent() {
    follow(&slugs_with_brief(), "your-agent");
}

#[test]
fn in_ci() {
    follow(&slugs_with_brief(), "ci");
}

#[test]
fn when_a_run_goes_wrong() {
    // It gets no further until a check says what it wanted.
    let builder =
        format!(r#"if grep -q 'wanted rock' "$PROMPT"; then {SPELL_OUT}; else {JOIN_WORDS}; fi"#);
    follow(slugs().builder(&builder), "troubleshooting");
}

/// Commands in `sh` blocks need a model, a remote or a browser, so only their flags are tried.
#[test]
fn the_commands_that_are_not_run_are_understood() {
    let project = with_programs(Project::new());
    let ours =
        Regex::new(r"(?m)^((?:deliverable|implement-loop|retro)\b.*?)(?: +[#|] .*)?$").unwrap();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/guide");
    for page in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        for block in blocks(page.to_str().unwrap()).iter().filter(|it| it.info == "sh") {
            for command in ours.captures_iter(&block.text) {
                has(&project.sh(&format!("{} --help", &command[1])), "Usage:");
            }
        }
    }
}
