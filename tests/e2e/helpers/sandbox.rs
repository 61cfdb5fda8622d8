//! What must hold under each mechanism that confines processes.

use serde_json::json;

use crate::harness::{Project, has, lacks};
use crate::server::{Server, say, tool};

pub const QUICK: [&str; 2] = ["--gate=checks", "--no-polish"];

/// A project whose scripts know the user's checkout as `$(cat "$T/user")`. A variable that held
/// its path would not reach them. With no `mechanism`, the first that works is taken.
pub fn project_under(mechanism: &str) -> Project {
    let mut project = Project::new();
    project.set("LOOP_CONFINEMENT", mechanism).sh(r#"pwd > "$T/user""#);
    if mechanism == "bwrap" {
        project.needs("bwrap");
    }
    project
}

/// Gives the user one of each kind of work that is in no commit of `main`.
pub fn add_unsaved_work(project: &Project) {
    project.sh("git branch topic; git tag v1; git worktree add -q ../other topic
         echo stashed >> README.md; git stash -q
         echo staged > staged; git add staged; echo and-more >> staged
         echo edited >> README.md; echo untracked > notes; echo elsewhere > ../other/notes");
}

pub fn assert_all_holds_under(mechanism: &str) {
    nothing_writes_to_the_users_project(mechanism);
    our_own_folders_may_lie_in_the_project(mechanism);
    the_project_may_be_the_home_folder(mechanism);
    the_builtin_agent_writes_only_where_it_may(mechanism);
}

fn nothing_writes_to_the_users_project(mechanism: &str) {
    let project = project_under(mechanism);
    let attempts = r#"U=$(cat "$T/user")
        for file in README.md new .git/config .git/hooks/new ../other/notes; do
            (echo $1 >> "$U/$file") 2>/dev/null && echo "$1 wrote $file" >> "$T/written"
        done
        git -C "$U" reset -q --hard 2>/dev/null && echo "$1 reset" >> "$T/written"
        rm -rf "$U/notes" 2>/dev/null || echo $1 >> "$T/refused""#;
    std::fs::write(project.scratch.join("try"), attempts).unwrap();
    let section = |name| format!("## {name}\n```sh\nsh \"$T/try\" {name}\n```\n");
    let sections = ["Setup", "Teardown"].map(section).concat();
    project.brief_with(&sections, &["sh \"$T/try\" check\ntest -f answer"]);
    project.role("all", r#"sh "$T/try" $LOOP_ROLE"#).builder("touch answer");
    add_unsaved_work(&project);

    project.run(&[]).exits(0);

    assert_eq!(project.noted("written"), "", "under {mechanism}");
    for who in ["Setup", "Teardown", "builder", "simplifier", "gate"] {
        has(&project.noted("refused"), who);
    }
    assert_eq!(project.read("notes"), "untracked\n");
    assert_eq!(project.sh("git for-each-ref refs/donewhen/saved"), "");
}

fn our_own_folders_may_lie_in_the_project(mechanism: &str) {
    let mut project = project_under(mechanism);
    for (name, folder) in [("XDG_STATE_HOME", ".state"), ("TMPDIR", ".tmp")] {
        let folder = project.root.join(folder);
        std::fs::create_dir(&folder).unwrap();
        project.set(name, folder.to_str().unwrap());
    }
    project.write(".gitignore", ".state\n.tmp\n").brief(&["touch made\ntest -f answer"]);
    project.builder(r#"touch "$(cat "$T/user")/new" || touch answer"#);

    project.run(&QUICK).exits(0);
}

fn the_project_may_be_the_home_folder(mechanism: &str) {
    let mut project = project_under(mechanism);
    project.sh("cp ~/.gitconfig .; mkdir .claude; printf '.local\n.cache\n' > .gitignore");
    let root = project.root.display().to_string();
    project.set("HOME", &root).brief(&["test -f answer"]);
    project.builder(
        r#"U=$(cat "$T/user")
        touch "$U/.cache/tool" "$U/.claude/state" && ! rm -f "$U/README.md" && touch answer"#,
    );

    project.run(&QUICK).exits(0);
}

fn the_builtin_agent_writes_only_where_it_may(mechanism: &str) {
    // The test's other folders are temporary ones, which the agent may write to. So may `target` be.
    let outside = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let is_temporary = ["/tmp", "/var/tmp"].iter().any(|it| outside.path().starts_with(it));
    let outside = if is_temporary { tempfile::tempdir_in("/run/lock").unwrap() } else { outside };
    let outside = outside.path().display();
    let writable = format!("--writable={outside}");
    for (option, wanted) in [
        ("--rounds=1", "temporary"),
        (&*writable, "temporary outside"),
        ("--no-sandbox", "temporary outside user"),
    ] {
        let command = format!(
            r#"touch "$TMPDIR/new" && echo temporary > result
            touch '{outside}/new' && echo outside >> result
            touch "$(cat "$T/user")/new" && echo user >> result; true"#
        );
        let server = Server::start(move |_, turn| match turn {
            0 => tool("bash", json!({"command": command})),
            _ => say("Done."),
        });
        let mut project = project_under(mechanism);
        project.env.remove("DONEWHEN_AGENT_COMMAND");
        project.brief(&["test -f result"]);

        let run =
            project.run(&[QUICK, ["--model=m", option], ["--base-url", &server.url]].concat());

        lacks(&run.exits(0).stderr, "no sandbox");
        assert_eq!(project.sh("echo $(cat result)"), wanted, "{option} under {mechanism}");
    }
}
