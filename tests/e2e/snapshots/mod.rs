//! Snapshots of the text that agents and users read: prompts, help, the card and the report.
//!
//! They are taken through the programs, so they do not depend on how the source is arranged. After
//! a change of wording, run the tests with `INSTA_UPDATE=always` and read the diff.

mod drafting;
mod help;
mod retro;
mod runs;

use regex::Regex;

use crate::harness::Project;

/// Saves each prompt as `$T/saved/ROLE-ROUND-DEFINITIONS-N`, and each role's reply schema.
/// Judges work in parallel, so a count over all calls would not be stable.
const SAVE_PROMPT: &str = r#"
mkdir -p "$T/saved"
call="$LOOP_ROLE-$LOOP_ROUND-$(echo $LOOP_DEFINITIONS | sed 's/ .*//')"
CALL=1
while [ -e "$T/saved/$call-$CALL" ]; do CALL=$((CALL + 1)); done
cp "$PROMPT" "$T/saved/$call-$CALL"
[ -z "$LOOP_SCHEMA" ] || cp "$LOOP_SCHEMA" "$T/saved/$call.schema"
echo 'COST 0.25' >&2
"#;

/// A project whose agent saves its prompts. Role scripts get `$CALL`, the number of the call.
fn project() -> Project {
    let project = Project::new();
    project.role("all", SAVE_PROMPT);
    project
}

/// Compares `text` with the file `expected/NAME.snap`.
#[track_caller]
pub fn assert_snapshot(name: &str, text: &str) {
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path("expected");
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(name, text));
}

/// Compares saved prompts with their snapshots. Each pair is a snapshot's name and a call.
#[track_caller]
fn assert_prompts(project: &Project, prompts: &[(&str, &str)]) {
    for (name, call) in prompts {
        assert_snapshot(&format!("prompt-{name}"), &scrub(project, &saved(project, call)));
    }
}

/// Compares the JSON schema that a call was given with its role's snapshot.
#[track_caller]
fn assert_schema(project: &Project, role: &str, call: &str) {
    let schema: serde_json::Value =
        serde_json::from_str(&saved(project, &format!("{call}.schema"))).unwrap();
    assert_snapshot(&format!("schema-{role}"), &format!("{schema:#}"));
}

#[track_caller]
fn saved(project: &Project, name: &str) -> String {
    let text = project.noted(&format!("saved/{name}"));
    assert!(!text.is_empty(), "no {name} among:\n{}", project.sh(r#"ls "$T/saved""#));
    text
}

/// Replaces the paths, stamps and hashes that differ from one run to the next.
fn scrub(project: &Project, text: &str) -> String {
    let sandbox = project.root.parent().unwrap().to_str().unwrap();
    let text = text.replace(sandbox, "[sandbox]");
    let text = replace(&text, r"\.tmp\w{6}", "[temporary]");
    let text = replace(&text, r"\b\d{8}-\d{6}(-\d+)?\b", "[stamp]");
    replace(&text, r"\b([0-9a-f]{40}|[0-9a-f]{7})\b", "[hash]")
}

/// Also replaces measured durations. One after `=` is a setting, so it stays.
fn scrub_with_times(project: &Project, text: &str) -> String {
    replace(&scrub(project, text), r"([^=] )(\d+(\.\d)?s|\d+m(\d\d)?)\b", "$1[time]")
}

fn replace(text: &str, pattern: &str, replacement: &str) -> String {
    Regex::new(pattern).unwrap().replace_all(text, replacement).into_owned()
}
