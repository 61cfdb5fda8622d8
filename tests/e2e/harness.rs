//! A test's project: an empty environment, a new home, a PATH of named tools and a scripted agent.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use serde_json::Value;
use tempfile::TempDir;

const TOOLS: &str = "git sh bash cat chmod cp cut date dirname basename echo env false find grep head \
                     ln ls mkdir mv printf rm sed seq sleep sort tail test touch tr true uname wc";
/// The standard tools that a test in `tests/e2e` may add to those.
const OPTIONAL_TOOLS: &str = "cmp mkfifo mktemp stty uniq";
/// Only a hung program takes this long.
const TIMEOUT: Duration = Duration::from_secs(300);

/// Logs each call and runs the test's `$T/roles/<role>`. Without one, it gives a reply that passes.
const AGENT: &str = r#"
echo "$LOOP_ROLE $LOOP_ROUND $LOOP_DEFINITIONS" >> "$T/calls"
PROMPT="$T/prompts/$LOOP_ROLE-$LOOP_ROUND-$$"
cat > "$PROMPT"
cp "$PROMPT" "$T/prompts/$LOOP_ROLE-$LOOP_ROUND"
# once NAME: true the first time that it is asked.
once() { [ ! -e "$T/once-$1" ] && : > "$T/once-$1"; }
agree() {
    case $LOOP_ROLE in
    architect) echo '{"tasks":[{"definitions":["'"$(echo $LOOP_DEFINITIONS | sed 's/ /","/g')"'"],"order":""}]}' ;;
    gate) echo '{"definitions":['"$(echo $LOOP_DEFINITIONS | sed 's/[^ ]*D[0-9]*/{"id":"&","evidence":"seen","verdict":"pass","gap":""}/g; s/} {/},{/g')"']}' ;;
    esac
}
[ ! -e "$T/roles/all" ] || . "$T/roles/all"
if [ -e "$T/roles/$LOOP_ROLE" ]; then . "$T/roles/$LOOP_ROLE"; else agree; fi
"#;

/// The command `as-user`. No agent or check can write to the user's checkout, so a script that plays
/// a user at work there passes the shell on its stdin to a thread of the test, and waits for it.
const AS_USER: &str = r#"#!/bin/sh
{ export -p; cat; } > "$T/request-$$"
mv "$T/request-$$" "$T/requests/$$"
while [ -e "$T/requests/$$" ]; do sleep 0.02; done
"#;

pub struct Project {
    _folder: TempDir,
    /// The repository. Its path has a space in it.
    pub root: PathBuf,
    /// A folder outside the repository, which scripts know as `$T`.
    pub scratch: PathBuf,
    pub home: PathBuf,
    pub env: BTreeMap<String, String>,
    /// How long a program may take.
    pub patience: Duration,
    started: AtomicUsize,
}

pub struct Running {
    pub child: Child,
    output: PathBuf,
    patience: Duration,
}

#[derive(Debug)]
pub struct Finished {
    /// 128+N after death by signal N.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    /// A repository on `main` with one commit, and the scripted agent as its agent.
    pub fn new() -> Self {
        let project = Self::empty("");
        project.write("README.md", "A project.\n").commit();
        project
    }

    /// A repository with no commit, made with these options to `git init`.
    pub fn empty(init_options: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let base = folder.path().canonicalize().unwrap();
        let [root, scratch, home] = ["my project", "scratch", "home"].map(|name| base.join(name));
        let inner = ["bin", "roles", "prompts", "requests", "tmp"].map(|name| scratch.join(name));
        for path in [&root, &home].into_iter().chain(&inner) {
            fs::create_dir_all(path).unwrap();
        }
        let path = |path: &Path| path.to_str().unwrap().to_owned();
        let env = [
            ("HOME", path(&home)),
            ("PATH", path(&scratch.join("bin"))),
            ("TMPDIR", path(&scratch.join("tmp"))),
            ("T", path(&scratch)),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            ("DONEWHEN_AGENT_COMMAND", r#". "$T/agent.sh""#.into()),
            ("DONEWHEN_RETRY_DELAY", "10ms".into()),
        ];
        let env = env.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        let project = Self {
            _folder: folder,
            root,
            scratch,
            home,
            env,
            patience: TIMEOUT,
            started: 0.into(),
        };
        project.needs(TOOLS);
        fs::write(project.scratch.join("agent.sh"), AGENT).unwrap();
        project.write("../scratch/bin/as-user", AS_USER);
        let (requests, root) = (project.scratch.join("requests"), project.root.clone());
        std::thread::spawn(move || act_as_user(&requests, &root));
        let identity = "[user]\nname = Test User\nemail = user@example.com\n";
        fs::write(project.home.join(".gitconfig"), identity).unwrap();
        project.sh(&format!("git init -q -b main {init_options}"));
        project
    }

    /// Puts outside programs on the project's PATH, or fails and names the one that is missing.
    pub fn needs(&self, tools: &str) -> &Self {
        let path = std::env::var_os("PATH").unwrap_or_default();
        // A version manager's shim does not work without its own environment.
        let folders = || std::env::split_paths(&path).filter(|folder| !folder.ends_with("shims"));
        for tool in tools.split_whitespace() {
            let is_standard = [TOOLS, OPTIONAL_TOOLS].join(" ").split(' ').any(|name| name == tool);
            assert!(
                is_standard || env!("CARGO_CRATE_NAME") != "e2e",
                "a test that needs `{tool}` belongs in tests/outside"
            );
            let found = folders().map(|folder| folder.join(tool)).find(|path| path.is_file());
            let found = found.unwrap_or_else(|| panic!("this test needs `{tool}` on PATH"));
            symlink(found, self.scratch.join("bin").join(tool)).unwrap();
        }
        self
    }

    pub fn set(&mut self, name: &str, value: &str) -> &mut Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Writes a file in the repository; one that starts with `#!` is executable.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let (path, content) = (self.root.join(path), content.as_ref());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        if content.starts_with(b"#!") {
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        self
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// Reads a file that a script wrote under `$T`. A missing file reads as empty.
    pub fn noted(&self, path: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.scratch.join(path)).unwrap_or_default()).into()
    }

    pub fn commit(&self) -> &Self {
        self.sh("git add -A && git commit -q -m 'Work of the user'");
        self
    }

    /// Writes a brief with one definition for each of these shell checks, and commits every file.
    pub fn brief(&self, checks: &[&str]) -> &Self {
        self.brief_with("", checks)
    }

    /// Like [`Self::brief`], with `sections` before the definitions.
    pub fn brief_with(&self, sections: &str, checks: &[&str]) -> &Self {
        let definition = |(number, check)| {
            format!("### D{number}: Statement {number}\n```sh check\n{check}\n```\n\n")
        };
        let definitions: String = (1..).zip(checks).map(definition).collect();
        let brief = format!("# The job\n\n{sections}\n\n## Definitions of done\n\n{definitions}");
        self.write("deliverable.md", brief).commit()
    }

    /// Sets the agent's script for a role; `all` runs first in every role. The script has `$PROMPT`
    /// (a file), `once NAME` and `agree`.
    pub fn role(&self, role: &str, script: &str) -> &Self {
        fs::write(self.scratch.join("roles").join(role), script).unwrap();
        self
    }

    pub fn builder(&self, script: &str) -> &Self {
        self.role("builder", script)
    }

    /// Each call so far, as `role round definitions`.
    pub fn calls(&self) -> Vec<String> {
        self.noted("calls").lines().map(|line| line.trim_end().to_owned()).collect()
    }

    pub fn calls_of(&self, role: &str) -> usize {
        self.calls().iter().filter(|call| call.split(' ').next() == Some(role)).count()
    }

    /// The last prompt of a role in a round.
    pub fn prompt(&self, role: &str, round: u32) -> String {
        let prompt = self.noted(&format!("prompts/{role}-{round}"));
        assert!(!prompt.is_empty(), "no {role} in round {round}: {:?}", self.calls());
        prompt
    }

    /// A command that runs in the repository, with only the project's environment.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).env_clear().envs(&self.env).stdin(Stdio::null());
        command
    }

    /// Runs shell that must succeed, and returns what it printed, trimmed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let finished = self.launch(self.command("sh").args(["-ec", script])).wait();
        assert_eq!(finished.code, 0, "{script}\n{}{}", finished.stdout, finished.stderr);
        finished.stdout.trim().to_owned()
    }

    pub fn launch(&self, command: &mut Command) -> Running {
        let number = self.started.fetch_add(1, Ordering::Relaxed);
        let output = self.scratch.join(format!("output-{number}"));
        let file = |extension| fs::File::create(output.with_extension(extension)).unwrap();
        Running {
            child: command.stdout(file("out")).stderr(file("err")).spawn().unwrap(),
            output,
            patience: self.patience,
        }
    }

    /// Starts `implement-loop`.
    pub fn start(&self, args: &[&str]) -> Running {
        self.launch(self.command(env!("CARGO_BIN_EXE_implement-loop")).args(args))
    }

    /// Runs `implement-loop`.
    pub fn run(&self, args: &[&str]) -> Finished {
        self.start(args).wait()
    }

    /// Runs `implement-loop --json`, expects an exit code, and returns the JSON.
    #[track_caller]
    pub fn result(&self, args: &[&str], code: i32) -> Value {
        self.run(&[args, &["--json"]].concat()).exits(code).json()
    }

    /// Waits until a script has made this file under `$T`.
    #[track_caller]
    pub fn wait_for(&self, path: &str) {
        wait_until(path, || self.scratch.join(path).exists());
    }

    /// Whether any process has this project's environment.
    pub fn has_processes(&self) -> bool {
        let home = format!("HOME={}", self.home.display());
        let has_home = |listing: &[u8]| String::from_utf8_lossy(listing).contains(&home);
        if !cfg!(target_os = "linux") {
            return has_home(&ps(&["-A", "-ww", "-E"]));
        }
        let mut processes = fs::read_dir("/proc").unwrap().flatten();
        processes
            .any(|process| has_home(&fs::read(process.path().join("environ")).unwrap_or_default()))
    }

    /// The latest run's branch.
    pub fn run_branch(&self) -> String {
        self.sh(
            "git for-each-ref --format='%(refname:short)' refs/heads/implement-loop | tail -n 1",
        )
    }

    /// A file of the latest run's record.
    pub fn record(&self, path: &str) -> String {
        self.sh(&format!("git show {}:.implement-loop/{path}", self.run_branch()))
    }

    /// The commits that runs have landed on `main`, newest first.
    pub fn landed(&self) -> Vec<String> {
        let commits = self.sh("git rev-list --ignore-missing --grep=^Implement-Loop: main --");
        commits.lines().map(Into::into).collect()
    }
}

/// Runs each request of `as-user` in the repository, until the project is removed.
fn act_as_user(requests: &Path, root: &Path) {
    while let Ok(entries) = fs::read_dir(requests) {
        for request in entries.flatten().map(|entry| entry.path()) {
            Command::new("/bin/sh").arg(&request).current_dir(root).env_clear().output().unwrap();
            fs::remove_file(request).unwrap();
        }
        std::thread::sleep(Duration::from_millis(50));
    }
}

impl Running {
    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn stderr(&self) -> String {
        self.printed("err")
    }

    #[track_caller]
    pub fn wait(mut self) -> Finished {
        let started = Instant::now();
        while self.child.try_wait().unwrap().is_none() {
            assert!(started.elapsed() < self.patience, "it hangs:\n{}", self.stderr());
            std::thread::sleep(Duration::from_millis(3));
        }
        let status = self.child.wait().unwrap();
        let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap());
        Finished { code, stdout: self.printed("out"), stderr: self.stderr() }
    }

    fn printed(&self, extension: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.output.with_extension(extension)).unwrap()).into()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Finished {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, code, "\n{}{}", self.stderr, self.stdout);
        self
    }

    /// Expects `text` on stdout or stderr.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        has(&format!("{}{}", self.stderr, self.stdout), text);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

#[track_caller]
pub fn has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "no {wanted:?} in:\n{text}");
}

#[track_caller]
pub fn lacks(text: &str, unwanted: &str) {
    assert!(!text.contains(unwanted), "{unwanted:?} is in:\n{text}");
}

/// The state of each definition of a result, as `pass stuck`.
pub fn states(result: &Value) -> String {
    let definitions = result["definitions"].as_array().unwrap().iter();
    definitions
        .map(|definition| definition["state"].as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < TIMEOUT, "timed out waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Whether the process with this id still runs. One that only waits to be reaped does not.
pub fn is_alive(pid: &str) -> bool {
    let pid: u32 = pid.trim().parse().unwrap_or_else(|_| panic!("{pid:?} is no process id"));
    let state = if cfg!(target_os = "linux") {
        // The state follows the command's name, which is in brackets.
        let stat = fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
        stat.rsplit(|byte| *byte == b')').next().unwrap_or_default().to_vec()
    } else {
        ps(&["-o", "stat=", "-p", &pid.to_string()])
    };
    !matches!(state.trim_ascii().first(), None | Some(b'Z' | b'X'))
}

/// Linux may lack `ps`, so the tests read `/proc` there. macOS always has it.
fn ps(args: &[&str]) -> Vec<u8> {
    Command::new("ps").args(args).output().expect("this test needs `ps` on PATH").stdout
}
