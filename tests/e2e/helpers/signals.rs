//! What must hold when a signal ends a run.

use rustix::process::Signal;

use crate::harness::{Project, is_alive, wait_until};

/// Ends a run with each signal, and expects the agent and its stray process to end too.
/// `start_stray` is shell that starts that process and writes its id to `$T/stray`.
pub fn assert_no_signal_leaves_an_orphan(new_project: fn() -> Project, start_stray: &str) {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::KILL] {
        let project = new_project();
        project.brief(&["test -f answer"]).builder(&format!(
            r#"once stubborn || {{ touch answer; exit; }}
            trap '' TERM INT HUP
            {start_stray}
            until [ -s "$T/stray" ]; do sleep 0.05; done
            echo $$ > "$T/agent"; touch "$T/working"; sleep 600"#,
        ));
        let mut bystander = project.launch(project.command("sleep").arg("600"));
        let running = project.start(&[]);
        project.wait_for("working");

        running.signal(signal);

        running.wait().exits(128 + signal.as_raw());
        for pid in ["agent", "stray"].map(|name| project.noted(name)) {
            wait_until("the agent's processes to end", || !is_alive(&pid));
        }
        assert!(bystander.child.try_wait().unwrap().is_none());
        assert_eq!(project.result(&["status"], 0)[0]["outcome"], "interrupted");
        assert_eq!(project.result(&["resume"], 0)["rounds"], 1);
    }
}
