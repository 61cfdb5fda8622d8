//! A bare repository as the remote, clones as other machines, and a script in place of `gh`.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::harness::Project;

/// Makes `$T/waiting`, then waits until the test makes `$T/go`.
pub const WAIT: &str = r#": > "$T/waiting"; until [ -e "$T/go" ]; do sleep 0.05; done"#;

/// A project whose `main`, with a brief of these checks, is pushed to a bare `origin`.
pub fn with_origin(checks: &[&str]) -> Project {
    let project = Project::new();
    project.brief(checks).sh(r#"git init -q --bare -b main "$T/origin.git"
        git remote add origin "$T/origin.git" && git push -q -u origin main"#);
    project
}

pub fn origin(project: &Project) -> PathBuf {
    project.scratch.join("origin.git")
}

/// Another machine: a clone of the project's origin, with its own home and its own agent.
pub fn other_machine(first: &Project, clone_options: &str) -> Project {
    let other = Project::empty("");
    other.sh(&format!("rm -rf .git; git clone -q {clone_options} '{}' .", origin(first).display()));
    other
}

/// Runs git in the project's origin.
#[track_caller]
pub fn origin_git(project: &Project, git: &str) -> String {
    project.sh(&format!(r#"git -C "$T/origin.git" {git}"#))
}

/// Someone else changes `main` on the origin.
pub fn colleague_pushes(project: &Project, change: &str) {
    other_machine(project, "")
        .sh(&format!("{change}; git add -A; git commit -qm Theirs; git push -q"));
}

pub fn stamp(project: &Project) -> String {
    project.run_branch().replace("implement-loop/", "")
}

pub fn write_script(path: &Path, body: &str) {
    std::fs::write(path, format!("#!/bin/sh\n{body}\n")).unwrap();
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
}

/// Each call adds its arguments to `$T/gh`, a line each, and leaves its stdin in `$T/gh-VERB`.
pub fn install_fake_gh(project: &Project) {
    let body = r#"
        [ ! -e "$T/gh-fails" ] || { echo "To get started, run: gh auth login" >&2; exit 4; }
        printf '%s\n' "$@" >> "$T/gh"
        if [ $1 = api ]; then cat > "$T/gh-api"; else cat > "$T/gh-$2"; fi
        url=https://example.com/pull/1
        case $2 in
        list) if [ -e "$T/gh-create" ]; then echo "[{\"url\":\"$url\"}]"; else echo '[]'; fi ;;
        edit) echo "GraphQL: Projects (classic) is being deprecated" >&2; exit 1 ;;
        create) echo "$url" ;;
        esac"#;
    write_script(&project.scratch.join("bin/gh"), body);
}

/// Every commit of every branch, with its message and all that it changed.
pub fn history(project: &Project) -> String {
    project.sh("git log --branches --patch --text")
}
