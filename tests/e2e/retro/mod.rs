//! `retro`, on runs that each test makes first. Its agent is a script that gives prepared findings.

mod across;
mod causes;
pub mod conversation;
mod edits;
mod reading;
mod replay;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::harness::{Finished, Project};

const RETRO: &str = env!("CARGO_BIN_EXE_retro");
/// What the check of [`stuck_run`] prints.
const GAP: &str = "got nothing, wanted a file";

impl Project {
    fn retro(&self, args: &[&str]) -> Finished {
        self.launch(self.command(RETRO).args(args)).wait()
    }

    #[track_caller]
    fn retro_json(&self, args: &[&str]) -> Value {
        self.retro(&[args, &["--json"]].concat()).exits(0).json()
    }

    /// The agent gives these findings from now on.
    fn set_findings(&self, findings: &[Value]) -> &Self {
        self.role("retro", &reply(findings))
    }

    /// The text of each of the latest run's signs of this kind.
    #[track_caller]
    fn signs(&self, kind: &str) -> Vec<String> {
        let facts = &self.retro_json(&["--facts"])["facts"];
        let signs = facts["signs"].as_array().unwrap().iter().filter(|it| it["kind"] == kind);
        signs.map(|it| it["text"].as_str().unwrap().to_owned()).collect()
    }

    /// `retro --patch`, checked and applied by git.
    #[track_caller]
    fn apply_patch(&self) {
        self.sh(&format!(
            r#"'{RETRO}' --patch > "$T/patch"; git apply --check "$T/patch"; git apply "$T/patch""#
        ));
    }

    /// Every file of the repository, `.git` and all, and the user's settings.
    fn all_files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let mut files = BTreeMap::new();
        for path in [&self.root, &self.home.join(".config"), &self.home.join(".gitconfig")] {
            collect(path, &mut files);
        }
        files
    }
}

fn collect(path: &Path, files: &mut BTreeMap<PathBuf, Vec<u8>>) {
    files.insert(path.into(), std::fs::read(path).unwrap_or_default());
    for entry in std::fs::read_dir(path).into_iter().flatten() {
        collect(&entry.unwrap().path(), files);
    }
}

fn reply(findings: &[Value]) -> String {
    format!("cat <<'END'\n{}\nEND\n", json!({"findings": findings}))
}

fn finding(cause: &str, quote: &str, [file, old, new]: [&str; 3]) -> Value {
    json!({
        "cause": cause, "severity": "medium", "summary": format!("The {cause} was at fault."),
        "quote": quote, "file": file, "old": old, "new": new,
    })
}

fn with_summary(summary: &str, mut finding: Value) -> Value {
    finding["summary"] = summary.into();
    finding
}

/// A project whose runs skip the polish.
fn project() -> Project {
    let mut project = Project::new();
    project.set("DONEWHEN_POLISH", "false");
    project
}

/// Runs three rounds at $0.50 each, in which the builder does nothing.
fn stuck_run(project: &Project) {
    project.brief(&[&format!("echo '{GAP}'\ntest -f done")]);
    project
        .builder("echo 'COST 0.50' >&2; echo 'I see nothing to do.'")
        .run(&[])
        .exits(3)
        .says("  retro 2");
}

/// One field of each item of a list.
fn field_of_each(list: &Value, field: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|it| it[field].clone()).collect()
}

#[test]
fn the_patch_for_a_stuck_run_reaches_the_next_builder() {
    let (project, sentence) = (project(), "Make the file that a check asks for.");
    stuck_run(&project);
    project.builder(&format!(r#"if grep -q '{sentence}' "$PROMPT"; then touch done; fi"#));
    project.set_findings(&[finding("skill", GAP, [".donewhen/skills/builder.md", "", sentence])]);

    let finished = project.retro(&[]);

    finished.exits(0).says("Outcome: stuck").says(&format!("+ {sentence}"));
    let line = finished.stdout.lines().last().unwrap();
    assert!(line.starts_with(&format!("  git apply {}", project.home.display())), "{line}");
    project.sh(line);
    assert_eq!(project.result(&[], 0)["rounds"], 1);
    crate::harness::has(&project.prompt("builder", 1), sentence);
}

#[test]
fn no_mode_changes_a_byte_of_the_repository_or_the_settings() {
    let project = project();
    project.write("AGENTS.md", "Be brief.\n").write(".donewhen/config.toml", "rounds = 5\n");
    project.brief(&["echo 'wanted three'\ntest -f 3"]);
    project.builder("touch $LOOP_ROUND").run(&[]).exits(0);
    // Without its loose trees, a replay has to make them again somewhere.
    project.sh("git gc -q --prune=now; mkdir -p ~/.config/donewhen");
    project.sh("echo 'jobs = 2' > ~/.config/donewhen/config.toml; echo staged > a; git add a");
    project.sh("echo unstaged >> a; echo loose > b; touch README.md");
    let check = "git tag mark-$$; git config user.name Other; touch litter; test -f 2";
    let findings = [
        finding("deliverable", "wanted three", ["deliverable.md", "test -f 3", check]),
        finding("project", "Be brief.", ["AGENTS.md", "brief", "thorough"]),
        finding("model", "wanted three", [".donewhen/config.toml", "5", "9"]),
    ];
    project.role("retro", &format!("touch litter\n{}", reply(&findings)));
    let before = project.all_files();

    for mode in ["", "--facts", "--facts --json", "--json", "--patch", "--all", "--all --json"] {
        let finished = project.retro(&Vec::from_iter(mode.split_whitespace()));
        finished.exits(0);
        if mode.is_empty() {
            finished.says("The new check would have passed round 2.");
        }
        assert!(project.all_files() == before, "retro {mode}");
    }
    let mut terminal = conversation::Terminal::open(&project);
    terminal.answer("that is wrong").answer("k").answer("k").answer("d").ends(0);
    assert!(project.all_files() == before, "the conversation");
    assert_eq!(project.sh(r#"ls -A "$TMPDIR"; find ~ -name 'replay-*'"#), "");
}
