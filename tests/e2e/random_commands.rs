//! A builder, a check and `Setup` run random git and file commands, in their own checkout and in
//! the user's. Afterwards all that is the user's is the same to the byte.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::Project;
use crate::helpers::sandbox::{QUICK, add_unsaved_work, project_under};

const COMMANDS: [&str; 28] = [
    "echo changed >> README.md",
    "echo changed > notes",
    ": > staged",
    "rm -f README.md notes secret.db",
    "mv notes moved",
    "mkdir -p new; echo new > new/file",
    "ln -sf /dev/null staged",
    "git add -A",
    "git commit -qam Random",
    "git commit -q --amend --allow-empty -m Amended",
    "git reset -q --hard",
    "git reset -q --hard HEAD~",
    "git checkout -q .",
    "git clean -fdxq",
    "git stash -u",
    "git stash pop",
    "git stash clear",
    "git switch -qc random",
    "git branch -f random",
    "git update-ref -d refs/heads/topic",
    "git tag -d v1",
    "git tag -f v2",
    "git config user.name Other",
    "git config core.hooksPath /none",
    r#"hooks=$(git rev-parse --git-path hooks) && echo false > "$hooks/post-commit""#,
    r#"git push -qf "$U" HEAD:refs/heads/pushed"#,
    "git reflog expire --expire=now --all; git gc -q --prune=now",
    "git worktree prune; git pack-refs --all",
];
const PLACES: [&str; 3] = [".", "$U", "$U/../other"];

/// Each command runs in a place of its own choosing, and only if it got there.
fn random_script(random: &mut fastrand::Rng) -> String {
    let line = |_| {
        let (place, command) = (random.choice(PLACES).unwrap(), random.choice(COMMANDS).unwrap());
        format!("(cd \"{place}\" || exit; {command}) > /dev/null 2>&1\n")
    };
    format!("U=$(cat \"$T/user\")\n{}true", (0..20).map(line).collect::<String>())
}

fn read_all(path: &Path, files: &mut BTreeMap<PathBuf, String>) {
    let Ok(entries) = fs::read_dir(path) else {
        files.insert(path.into(), fs::read(path).unwrap().escape_ascii().to_string());
        return;
    };
    entries.for_each(|entry| read_all(&entry.unwrap().path(), files));
}

/// Every file of the user's, but for those that the run's branch and its own notes add.
fn users_files(project: &Project) -> BTreeMap<PathBuf, String> {
    let mut files = BTreeMap::new();
    read_all(&project.root, &mut files);
    read_all(&project.root.with_file_name("other"), &mut files);
    let ours =
        ["objects", "donewhen", "refs/heads/implement-loop", "logs/refs/heads/implement-loop"];
    let ours = ours.map(|name| project.root.join(".git").join(name));
    files.retain(|path, _| !ours.iter().any(|folder| path.starts_with(folder)));
    files
}

fn assert_the_user_loses_nothing(mechanism: &str, seed: u64) {
    let (project, mut random) = (project_under(mechanism), fastrand::Rng::with_seed(seed));
    for name in ["setup", "check", "builder"] {
        project.write(&format!("../scratch/{name}.sh"), random_script(&mut random));
    }
    project.write(".gitignore", "*.db\n").write("secret.db", "rows");
    let check = "test -f answer || missing=1\nsh \"$T/check.sh\"\ntest -z \"$missing\"";
    project.brief_with("## Setup\n```sh\nsh \"$T/setup.sh\"\n```", &[check]);
    project.builder(r#"sh "$T/builder.sh"; touch answer"#);
    add_unsaved_work(&project);
    let before = users_files(&project);

    let run = project.run(&[QUICK, ["--rounds=1", "--land=never"]].concat());

    let context = format!("seed {seed} under {mechanism:?}:\n{}", run.stderr);
    assert_eq!(project.calls_of("builder"), 1, "{context}");
    assert_eq!(users_files(&project), before, "{context}");
    project.sh("git fsck --full");

    // The work may collide with the user's, and then it does not land.
    let show = "git for-each-ref refs/tags refs/stash refs/heads/topic; git stash list --format=%H
        git diff; git diff --cached; cat notes secret.db .git/config; ls .git/hooks";
    let (shown, start) = (project.sh(show), project.sh("git rev-parse main"));
    project.run(&["land"]);
    assert_eq!(project.sh(show), shown, "{context}");
    assert_eq!(project.sh(&format!("git rev-parse main~{}", project.landed().len())), start);
}

#[test]
fn under_this_systems_sandbox() {
    (1..=4).for_each(|seed| assert_the_user_loses_nothing("", seed));
}

#[cfg(target_os = "linux")]
#[test]
fn under_landlock() {
    (5..=8).for_each(|seed| assert_the_user_loses_nothing("landlock", seed));
}
