//! Ending a process that has left the agent's session. Perl starts it, since shell cannot.

use crate::harness::{Project, is_alive};
use crate::helpers::signals::assert_no_signal_leaves_an_orphan;

const START_DAEMON: &str = r#"perl -MPOSIX -e 'fork and exit; setsid; open F, ">", "$ENV{T}/stray"; print F $$; close F; sleep 600'"#;

fn with_perl() -> Project {
    let project = Project::new();
    project.needs("perl");
    project
}

#[test]
fn no_signal_leaves_a_daemon() {
    assert_no_signal_leaves_an_orphan(with_perl, START_DAEMON);
}

#[test]
fn an_orphan_whose_variables_ps_does_not_show_is_found_by_its_group() {
    let mut project = Project::new();
    project.set("LOOP_PORTABLE_CLEANUP", "1").needs("ps").brief(&["test -f answer"]);
    project
        .builder(r#"(env -i "$T/bin/sleep" 600 & echo $! > "$T/stray"); sleep 0.2; touch answer"#);
    project.run(&["--gate", "checks", "--no-polish"]).exits(0);
    assert!(!is_alive(&project.noted("stray")));
}

#[test]
fn no_signal_leaves_a_daemon_when_it_is_found_with_ps_as_on_macos() {
    let with_ps = || {
        let mut project = with_perl();
        project.set("LOOP_PORTABLE_CLEANUP", "1").needs("ps");
        project
    };
    assert_no_signal_leaves_an_orphan(with_ps, START_DAEMON);
}
