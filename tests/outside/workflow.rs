//! The GitHub workflow: linted, and its shell steps run against a bare remote. The platform itself
//! is played by [`Job`], and `cargo`, `npm` and `gh` are stand-ins.

use std::collections::BTreeMap;
use std::path::Path;

use rustix::process::{Pid, Signal};

use crate::harness::{Finished, Project, Running, has};
use crate::helpers::remote::*;

const FILE: &str = ".github/workflows/donewhen.yml";
const ODD_NAME: &str = "-a $(touch hit) `touch hit` 'b\".deliverable.md";

/// Links a program that `.ci/install-actionlint` installed, or else the one on PATH.
fn needs(project: &Project, tool: &str) {
    let installed = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/actionlint/bin").join(tool);
    if installed.exists() {
        std::os::unix::fs::symlink(installed, project.scratch.join("bin").join(tool)).unwrap();
    } else {
        project.needs(tool);
    }
}

/// A project whose origin has the workflow, and whose own settings name the scripted agent.
fn with_workflow(checks: &[&str]) -> Project {
    let project = with_origin(checks);
    project.write(".donewhen/config.toml", r#"agent-command = '. "$T/agent.sh"'"#);
    let mut generate = project.command(env!("CARGO_BIN_EXE_implement-loop"));
    generate.args(["ci", "github"]).env_remove("DONEWHEN_AGENT_COMMAND");
    project.launch(&mut generate).wait().exits(0);
    project.commit().sh("git push -q");
    project
}

/// A new machine with a checkout and no identity, which runs the workflow's steps by name.
struct Job {
    runner: Project,
    /// The value of each `${{ expression }}` that the steps use.
    context: BTreeMap<String, String>,
}

impl Job {
    fn new(project: &Project, context: &[(&str, &str)]) -> Self {
        let mut runner = other_machine(project, "");
        needs(&runner, "jq");
        install_fake_gh(&runner);
        let bin = runner.needs("timeout").scratch.join("bin");
        let program = env!("CARGO_BIN_EXE_implement-loop");
        write_script(&bin.join("cargo"), &format!(r#"ln -s '{program}' "$T/bin/implement-loop""#));
        runner.sh(r#"rm "$HOME/.gitconfig"; mv "$T/bin/timeout" "$T/timeout""#);
        write_script(&bin.join("timeout"), r#"echo $$ $3 > "$T/clock"; exec "$T/timeout" "$@""#);
        runner.env.remove("DONEWHEN_AGENT_COMMAND");
        for name in ["GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"] {
            runner.set(name, &runner.scratch.join(name).display().to_string());
        }
        runner.set("RUNNER_TEMP", &runner.scratch.display().to_string());
        runner.set("GITHUB_REF_NAME", "main");
        let usual = [
            ("github.token", "made-up-token"),
            ("github.event.repository.default_branch", "main"),
            ("vars.DONEWHEN_SOURCE", "https://example.com/donewhen"),
        ];
        let pairs = usual.iter().chain(context).map(|(a, b)| (a.to_string(), b.to_string()));
        Self { runner, context: pairs.collect() }
    }

    fn pairs(&self, file: &str) -> BTreeMap<String, String> {
        let pair = |line: &str| line.split_once('=').map(|(a, b)| (a.into(), b.into()));
        self.runner.noted(file).lines().filter_map(pair).collect()
    }

    fn output(&self, name: &str) -> Option<String> {
        self.pairs("GITHUB_OUTPUT").remove(name)
    }

    fn evaluate(&self, expression: &str) -> String {
        let value = |term: &str| match term.strip_prefix("steps.run.outputs.") {
            Some(name) => self.output(name),
            None if term.starts_with('\'') => Some(term.trim_matches('\'').into()),
            None => self.context.get(term).cloned(),
        };
        let terms = expression.trim_start_matches("${{ ").trim_end_matches(" }}").split(" || ");
        terms.filter_map(value).find(|value| !value.is_empty()).unwrap_or_default()
    }

    fn start(&self, name: &str) -> Running {
        let workflow = self.runner.read(FILE);
        let (_, step) = workflow.split_once(&format!("- name: {name}\n")).expect(name);
        let (keys, shell) = step.split_once("        run: |\n").unwrap();
        let shell: Vec<_> = shell.lines().map_while(|it| it.strip_prefix("          ")).collect();
        let mut bash = self.runner.command("bash");
        bash.args(["-eo", "pipefail", "-c", &shell.join("\n")]).envs(self.pairs("GITHUB_ENV"));
        for line in keys.lines().filter_map(|line| line.strip_prefix("          ")) {
            let (variable, expression) = line.split_once(": ").unwrap();
            bash.env(variable, self.evaluate(expression));
        }
        self.runner.launch(&mut bash)
    }

    fn step(&self, name: &str) -> Finished {
        self.start(name).wait()
    }

    fn begin(&self, builder: &str) -> Running {
        self.runner.builder(builder);
        self.step("Start the clock").exits(0);
        self.step("Install the programs").exits(0);
        self.start("Run")
    }

    fn briefs(&self) -> Vec<String> {
        self.step("Find the briefs").exits(0);
        serde_json::from_str(&self.output("briefs").unwrap()).unwrap()
    }
}

#[test]
fn the_workflow_passes_actionlint() {
    let project = Project::new();
    ["actionlint", "shellcheck"].iter().for_each(|tool| needs(&project, tool));
    project.write(".donewhen/config.toml", "judge-agent = 'gemini'");
    for (options, wanted) in [
        (&[][..], "npm install --global @anthropic-ai/claude-code\n"),
        (&["--agent", "codex", "--pr"], "DONEWHEN_AGENT: codex\n          DONEWHEN_PR: 'true'\n"),
        (&["--agent", "openai"], "OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}\n"),
    ] {
        let written = project.run(&[&["ci", "github", "--force"], options].concat());
        written.exits(0).says("gh secret set GEMINI_API_KEY");
        assert_eq!(project.sh("actionlint"), "");
        has(&project.read(FILE), wanted);
    }
}

#[test]
fn the_matrix_has_the_briefs_that_were_pushed() {
    let project = with_workflow(&["test -e one"]);
    let before = project.sh("git rev-parse HEAD");
    for name in [ODD_NAME, "app/deliverable.md", "deliverables/é.md", "deliverables/é.assets/a.md"]
    {
        project.write(name, "# A brief\n");
    }
    project.commit().sh("git push -q");
    let pushed = |before| {
        Job::new(&project, &[("github.event_name", "push"), ("github.event.before", before)])
    };
    assert_eq!(pushed(&before).briefs(), [ODD_NAME, "app/deliverable.md", "deliverables/é.md"]);
    let none = "0".repeat(40);
    assert_eq!(pushed(&none).briefs().len(), 4);

    let mut new_branch = pushed(&none);
    new_branch.runner.set("HOME", project.home.to_str().unwrap()).set("GITHUB_REF_NAME", "topic");
    new_branch.runner.sh("git rm -q deliverable.md; git commit -q -m Gone");
    assert_eq!(new_branch.briefs(), [""; 0]);
    new_branch.runner.write("b.deliverable.md", "# B\n").commit();
    assert_eq!(new_branch.briefs(), ["b.deliverable.md"]);

    let asked = [("github.event_name", "workflow_dispatch"), ("inputs.brief", "a\nstamp=1")];
    assert_eq!(Job::new(&project, &asked).briefs(), ["a\nstamp=1"]);
}

#[test]
fn a_job_that_runs_out_of_time_hands_over_to_one_that_finishes() {
    let project = with_workflow(&["test -e one", "echo '::error::forged'; test -e two"]);
    std::fs::rename(project.root.join("deliverable.md"), project.root.join(ODD_NAME)).unwrap();
    project.commit().sh("git push -q");

    let first = Job::new(&project, &[("matrix.brief", ODD_NAME)]);
    let running = first.begin(&format!("if [ $LOOP_ROUND = 1 ]; then touch one; else {WAIT}; fi"));
    first.runner.wait_for("waiting");
    let clock = first.runner.noted("clock");
    let clock: Vec<i32> = clock.split_whitespace().map(|it| it.parse().unwrap()).collect();
    assert!((5 * 3600..=340 * 60).contains(&clock[1]), "{clock:?}");
    // This is how `timeout` learns that its time is up.
    rustix::process::kill_process(Pid::from_raw(clock[0]).unwrap(), Signal::ALARM).unwrap();
    let log = running.wait().exits(0).stdout.clone();
    let token = log.lines().next().unwrap().strip_prefix("::stop-commands::").unwrap();
    has(&log, "::error::forged");
    assert!(log.ends_with(&format!("\n::{token}::\n")), "{log}");
    assert_eq!(first.output("unfinished").as_deref(), Some("true"));
    first.step("Hand over to a new job").exits(0);
    first.step("Report").exits(0);
    has(&first.runner.noted("GITHUB_STEP_SUMMARY"), "**Interrupted: 1 of 2");

    let stamp = stamp(&first.runner);
    let asked = first.runner.noted("gh").replace('\n', " ");
    let inputs = format!("--raw-field stamp={stamp} --raw-field jobs-left=6");
    assert_eq!(asked, format!("workflow run donewhen.yml --ref main {inputs} "));
    let context = [
        ("github.event_name", "workflow_dispatch"),
        ("inputs.brief", "deliverable.md"),
        ("inputs.stamp", &stamp),
        ("inputs.jobs-left", "0"),
    ];
    let second = Job::new(&project, &context);
    assert_eq!(second.briefs(), [stamp.as_str()]);
    second.begin("touch two").wait().exits(0);
    assert_eq!(second.output("unfinished"), None);
    second.step("Report").exits(0);
    has(&second.runner.noted("GITHUB_STEP_SUMMARY"), "**Done: 2 of 2");
    has(&second.runner.noted("report.html"), "Done: 2 of 2");
    assert_eq!(
        origin_git(&project, "log -1 --format='%s, %an' main"),
        "The job, github-actions[bot]"
    );
    assert_eq!(origin_git(&project, "diff --name-only --diff-filter=A main^ main"), "one\ntwo");
    assert!([&first, &second].iter().all(|job| !job.runner.root.join("hit").exists()));

    // Had it run out of time too, the chain would have ended here.
    second.step("Hand over to a new job").exits(1).says("not handed over again");
}

#[test]
fn a_job_fails_when_its_run_stops_short_or_its_work_is_not_pushed() {
    let project = with_workflow(&["test -e one"]);
    let job = |brief| Job::new(&project, &[("matrix.brief", brief)]);
    let stuck = job("deliverable.md");
    stuck.begin(":").wait().exits(3);
    stuck.step("Report").exits(0);
    has(&stuck.runner.noted("GITHUB_STEP_SUMMARY"), "Stopped short, stuck");

    let missing = job("none.md");
    missing.begin(":").wait().exits(2).says("there is no brief");
    assert_eq!(missing.output("stamp"), None);

    let cut_off = job("deliverable.md");
    cut_off.runner.sh("git remote set-url origin ../nowhere");
    cut_off.begin("touch one").wait().exits(1).says("Done").says("Not everything is pushed");
}
