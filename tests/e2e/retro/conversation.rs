//! Going through the findings on a terminal.

use rexpect::process::WaitStatus;
use rexpect::session::{PtySession, spawn_command};

use super::{GAP, RETRO, finding, project, reply, stuck_run, with_summary};
use crate::harness::{Project, has, lacks};

pub struct Terminal {
    session: PtySession,
    /// What was shown before the last answer.
    shown: String,
}

impl Terminal {
    pub fn open(project: &Project) -> Self {
        let mut command = std::process::Command::new(RETRO);
        command.current_dir(&project.root).env_clear().envs(&project.env);
        Self { session: spawn_command(command, Some(300_000)).unwrap(), shown: String::new() }
    }

    fn asked(&mut self) -> &mut Self {
        self.shown = self.session.exp_string("say what is wrong with it: ").unwrap();
        self
    }

    pub fn answer(&mut self, words: &str) -> &mut Self {
        self.asked().session.send_line(words).unwrap();
        self
    }

    #[track_caller]
    fn after(&mut self, text: &str) -> &mut Self {
        has(&self.shown, text);
        self
    }

    #[track_caller]
    pub fn ends(&mut self, code: i32) -> String {
        let rest = self.session.exp_eof().unwrap();
        let status = self.session.process().wait().unwrap();
        assert!(matches!(status, WaitStatus::Exited(_, it) if it == code), "{status:?}\n{rest}");
        rest
    }
}

fn finding_that_adds(line: &str) -> serde_json::Value {
    with_summary(&format!("Say {line}"), finding("project", GAP, ["AGENTS.md", "", line]))
}

#[test]
fn what_is_kept_becomes_the_patch() {
    let project = project();
    stuck_run(&project);
    let first = reply(&["Use npm.", "Use tabs.", "Use luck.", "Use make."].map(finding_that_adds));
    let revised = reply(&[finding("project", "we use pnpm", ["AGENTS.md", "", "Use pnpm."])]);
    let script = format!(
        "if grep -q 'we use pnpm' \"$PROMPT\"; then\n{revised}\
         elif grep -q 'not true' \"$PROMPT\"; then\n{}else\n{first}fi",
        reply(&[])
    );
    project.role("retro", &script);

    let mut terminal = Terminal::open(&project);
    terminal.answer("no, we use pnpm").after("Finding 1 of 4").after(GAP).after("+ Use npm.");
    terminal
        .answer("kep")
        .after("1 of 4, revised")
        .after("From your objection")
        .after("+ Use pnpm.");
    terminal.answer("k").after("Type k, d or q");
    terminal.answer("d").after("+ Use tabs.").answer("that is not true");
    let closing = terminal.answer("keep").after("The agent withdraws").after("4 of 4").ends(0);

    has(&closing, "You kept 2 of 4 findings.");
    let line = closing.lines().find(|line| line.contains("git apply")).unwrap();
    project.sh(line);
    assert_eq!(project.read("AGENTS.md"), "Use pnpm.\nUse make.\n");
    project.sh("rm AGENTS.md");
    project.apply_patch();
    assert_eq!(project.read("AGENTS.md"), "Use pnpm.\nUse make.\n");
    assert_eq!(project.calls_of("retro"), 3);
    lacks(&project.retro(&["--all"]).says("Say Use make.").stdout, "Use tabs.");
}

#[test]
fn neither_a_failed_revision_nor_ctrl_c_loses_what_was_kept() {
    let project = project();
    stuck_run(&project);
    let findings = reply(&["Use npm.", "Use tabs."].map(finding_that_adds));
    project.role("retro", &format!("once first || exit 0\n{findings}"));

    for (key, code) in [('c', 130), ('d', 0)] {
        project.sh(r#"rm -f "$T/once-first""#);
        let mut terminal = Terminal::open(&project);
        terminal.answer("k").answer("think again").asked().after("no usable findings");
        terminal.session.send_control(key).unwrap();
        has(&terminal.ends(code), "git apply");
        lacks(&project.retro(&["--patch"]).says("+Use npm.").stdout, "tabs");
    }
}
