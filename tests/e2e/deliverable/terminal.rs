//! The interview on a pseudo-terminal.

use std::process::Command;

use rexpect::session::{PtySession, spawn_command};

use super::*;
use crate::harness::{has, lacks};

const ENTER: &str = "\r";
const DOWN: &str = "j";
const UP: &str = "k";

struct Terminal(PtySession);

impl Terminal {
    /// Runs shell in which `"$0"` is `deliverable`.
    fn open(project: &Project, script: &str) -> Self {
        let mut shell = Command::new("sh");
        shell.args([
            "-c",
            &format!("stty rows 40 cols 80 echo; {script}"),
            env!("CARGO_BIN_EXE_deliverable"),
        ]);
        shell.current_dir(&project.root).env_clear().envs(&project.env).env("TERM", "xterm");
        Self(spawn_command(shell, Some(300_000)).unwrap())
    }

    /// Waits for some text and presses keys. Returns what came before the text.
    #[track_caller]
    fn at(&mut self, text: &str, keys: &[&str]) -> String {
        let before = self.0.exp_string(text).unwrap();
        self.0.send(&keys.concat()).unwrap();
        self.0.flush().unwrap();
        before
    }
}

#[test]
fn an_interview_on_a_terminal_ends_in_a_landed_commit() {
    let mut project = project();
    project.set("EDITOR", r#". "$T/editor""#).needs("stty");
    let editor = r#"sed 's/Statement 1/It greets Ada/' "$1" > "$T/edited"; cp "$T/edited" "$1""#;
    fs::write(project.scratch.join("editor"), editor).unwrap();
    set_drafts(&project, &[&brief(&[GREETS]), &brief(&[GREETS, "test -x greet.sh"])]);

    let mut terminal = Terminal::open(&project, r#""$0" greet people; echo "exit $?""#);
    has(&terminal.at("Enough, write", &[UP, ENTER]), "Checks need it.");
    terminal.at("Go back", &[DOWN, DOWN, DOWN, ENTER]);
    terminal.at("Which word greets?", &[]);
    terminal.at("Enough, write", &[ENTER]);
    terminal.at("And with no name?", &[]);
    terminal.at("Enough, write", &[DOWN, DOWN, ENTER]);
    terminal.at("> ", &["Say who?\rand exit 2"]);
    has(&terminal.at("Try these commands now?", &[]), "./greet.sh Ada");
    terminal.at("Stop here", &[ENTER]);
    has(&terminal.at("Is this what done means?", &[]), "red, as it should be");
    terminal.at("Stop here", &[DOWN, ENTER]);
    terminal.at("> ", &["It must be executable", ENTER]);
    terminal.at("+test -x greet.sh", &[]);
    lacks(&terminal.at("Try these changed commands too?", &[]), "./greet.sh Ada");
    terminal.at("Stop here", &[ENTER]);
    terminal.at("Is this what done means?", &[]);
    terminal.at("Stop here", &[DOWN, DOWN, ENTER]);
    terminal.at("It greets Ada", &[]);
    terminal.at("Stop here", &[ENTER]);
    terminal.at("in the background", &[DOWN, ENTER]);
    terminal.at("Done: 2 of 2 definitions met", &[]);
    terminal.at("exit 0", &[]);

    let interview = project.sh("git show HEAD~:deliverable.assets/interview.md");
    has(
        &interview,
        "- Which word greets?\n\n  Hello\n- And with no name?\n\n  Say who?\n  and exit 2",
    );
    has(&interview, "- It must be executable");
    assert_eq!(project.landed().len(), 1);
    has(&project.sh("git log -1"), "D1: It greets Ada (pass)");
    assert_eq!(project.sh("./greet.sh Bo; git ls-files"), "Hello, Bo\nREADME.md\ngreet.sh");
    assert_untouched(&project);
}

#[test]
fn ctrl_c_restores_the_terminal_and_loses_no_answer() {
    let project = project();
    project.needs("stty");
    let script = r#"trap : INT; modes=$(stty -g); "$0" greet people; echo "exit $?"
        [ "$modes" = "$(stty -g)" ] && echo "as it was"; "$0"; echo "exit $?""#;
    let mut terminal = Terminal::open(&project, script);
    terminal.at("Enough, write", &[UP, ENTER]);
    terminal.at("And with no name?", &[]);
    terminal.at("Enough, write", &["\x03"]);
    has(&terminal.at("nothing is lost", &[]), "\x1b[?25h");
    terminal.at("exit 130", &[]);
    terminal.at("as it was", &[]);
    terminal.at("Go on with \"greet people\", with 1 answer?", &[]);
    terminal.at("start afresh", &[ENTER]);
    terminal.at("And with no name?", &[]);
    assert_eq!(project.calls_of("interviewer"), 2);
    terminal.at("Enough, write", &[UP, ENTER]);
    terminal.at("Stop here", &[UP, ENTER]);
    terminal.at("exit 1", &[]);
    has(&project.prompt("drafter", 0), "- Which word greets?\n\n  Hi\n");
    assert_untouched(&project);
}

#[test]
fn a_file_from_outside_is_committed_once_the_user_agrees() {
    let project = project();
    fs::write(project.needs("stty").scratch.join("mock.txt"), "A mock-up.").unwrap();
    project.role("interviewer", r#"echo '{"done":true}'"#);
    let mut terminal = Terminal::open(&project, r#""$0" greet --asset "$T/mock.txt""#);
    for question in ["Try these commands now?", "Is this what done means?"] {
        terminal.at(question, &[]);
        terminal.at("Stop here", &[ENTER]);
    }
    terminal.at("Yes, commit it", &[DOWN, ENTER]);
    terminal.at("Committed", &[]);
    assert_eq!(project.sh("git show HEAD:deliverable.assets/mock.txt"), "A mock-up.");
}

#[test]
fn a_long_concern_on_the_card_breaks_between_words() {
    let project = Project::new();
    let assumption = format!("## Assumptions\n- {}end", "several words ".repeat(6));
    project.brief_with(&assumption, &["test -f answer"]).builder("touch answer").needs("stty");

    let script = format!("'{}' --no-polish", env!("CARGO_BIN_EXE_implement-loop"));

    has(&Terminal::open(&project, &script).at("words end", &[]), "several words\r\n  several");
}
