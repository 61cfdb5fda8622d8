//! Finds every process that a command started, including those that left its group.
//!
//! On Linux the watchdog adopts orphans, so they are all below it in the process tree. Elsewhere
//! an orphan goes to init, and is known by its process group, by a variable that it inherited, or
//! by having been seen below the watchdog earlier.

use std::collections::HashSet;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{self, Pid, Signal};

use crate::OrLog;
use crate::env::Env;

/// Makes Linux take the path that macOS does, so that tests can cover it.
const PORTABLE: &str = "LOOP_PORTABLE_CLEANUP";
const GRACE: Duration = Duration::from_secs(2);
/// A process stuck in the kernel cannot be killed; waiting longer would hang the run.
const GIVE_UP: Duration = Duration::from_secs(10);

pub(super) struct DescendantFinder {
    /// The watchdog, while it lives.
    root: Option<i32>,
    adopts_orphans: bool,
    mark: String,
    /// The command's process group. On macOS `ps` does not show every process's variables.
    group: Option<i32>,
    ps: Option<std::path::PathBuf>,
    /// The descendants found so far, with their start times, since an id can be used again.
    remembered: HashSet<(i32, String)>,
}

struct ProcessRow {
    id: i32,
    parent: i32,
    started: String,
    marked: bool,
}

impl DescendantFinder {
    pub fn for_this_process(env: &Env) -> Self {
        let me = process::getpid();
        let adopts_orphans = env.get(PORTABLE).is_none() && adopt_orphans(me);
        let mark = mark(process::getppid(), me);
        Self { root: Some(me.as_raw_pid()), adopts_orphans, mark, ..Self::marked(env, me) }
    }

    /// Finds what was started under a watchdog of ours that has died.
    pub fn marked(env: &Env, watchdog: Pid) -> Self {
        let usual = ["/bin/ps", "/usr/bin/ps"].map(std::path::PathBuf::from);
        Self {
            root: None,
            adopts_orphans: false,
            mark: mark(Some(process::getpid()), watchdog),
            group: None,
            ps: usual.into_iter().find(|path| path.exists()).or_else(|| env.which("ps")),
            remembered: HashSet::new(),
        }
    }

    /// The name of the variable that the command must be given.
    pub fn mark(&self) -> &str {
        &self.mark
    }

    pub fn include_group(&mut self, leader: Pid) {
        self.group = Some(leader.as_raw_pid());
    }

    /// Notes the descendants of the moment, in case one later loses both parent and mark.
    pub fn remember_living(&mut self) {
        if !self.adopts_orphans {
            self.living();
        }
    }

    /// Asks each to end, and kills those that do not.
    pub fn end_all(&mut self) {
        let (started, mut asked) = (Instant::now(), HashSet::new());
        while started.elapsed() < GIVE_UP {
            let living = self.living();
            if living.is_empty() {
                return;
            }
            for pid in living.into_iter().filter_map(Pid::from_raw) {
                if started.elapsed() >= GRACE {
                    process::kill_process(pid, Signal::KILL).or_log("kill a leftover process");
                } else if asked.insert(pid) {
                    process::kill_process(pid, Signal::TERM).or_log("end a leftover process");
                }
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    fn living(&mut self) -> Vec<i32> {
        if self.adopts_orphans && childless() {
            return Vec::new();
        }
        let table = if self.adopts_orphans { read_proc() } else { self.ask_ps() };
        let known =
            |it: &&ProcessRow| it.marked || self.remembered.contains(&(it.id, it.started.clone()));
        let mut ours: HashSet<i32> = table.iter().filter(known).map(|it| it.id).collect();
        ours.extend(self.root);
        loop {
            let before = ours.len();
            for process in &table {
                if ours.contains(&process.parent) {
                    ours.insert(process.id);
                }
            }
            if ours.len() == before {
                break;
            }
        }
        let ours = table.into_iter().filter(|it| ours.contains(&it.id) && Some(it.id) != self.root);
        self.remembered = ours.map(|it| (it.id, it.started)).collect();
        self.remembered.iter().map(|(id, _)| *id).collect()
    }

    fn ask_ps(&self) -> Vec<ProcessRow> {
        let Some(ps) = &self.ps else { return Vec::new() };
        let with_environment = if cfg!(target_os = "macos") { "-E" } else { "e" };
        let mut command = Command::new(ps);
        let columns = "pid=,ppid=,pgid=,stat=,lstart=,command=";
        command.args(["-A", "-ww", with_environment, "-o", columns]);
        command.env_clear().stdin(Stdio::null()).stderr(Stdio::null()).stdout(Stdio::piped());
        let Ok(mut child) = command.spawn() else { return Vec::new() };
        let mut listing = Vec::new();
        if let Some(mut stdout) = child.stdout.take() {
            std::io::Read::read_to_end(&mut stdout, &mut listing).or_log("read the output of ps");
        }
        // This fails if the watchdog's thread that waits for all children was faster.
        child.wait().or_log("wait for ps");
        let mark = format!("{}=1", self.mark);
        let parse = |line: &str| {
            let mut words = line.split_whitespace();
            let (id, parent) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
            let is_in_group = Some(words.next()?.parse().ok()?) == self.group;
            let alive = !words.next()?.starts_with('Z') && id as u32 != child.id();
            let started = words.by_ref().take(5).collect();
            alive.then(|| ProcessRow {
                id,
                parent,
                started,
                marked: is_in_group || words.any(|word| word == mark),
            })
        };
        String::from_utf8_lossy(&listing).lines().filter_map(parse).collect()
    }
}

fn mark(owner: Option<Pid>, watchdog: Pid) -> String {
    format!("LOOP_STEP_{}_{}", Pid::as_raw(owner), watchdog.as_raw_pid())
}

#[cfg(target_os = "linux")]
fn adopt_orphans(me: Pid) -> bool {
    std::path::Path::new("/proc/self/stat").exists()
        && process::set_child_subreaper(Some(me)).is_ok()
}

#[cfg(not(target_os = "linux"))]
fn adopt_orphans(_: Pid) -> bool {
    false
}

fn childless() -> bool {
    use process::{WaitId, WaitIdOptions as Options};
    let peek = Options::EXITED | Options::NOHANG | Options::NOWAIT;
    matches!(process::waitid(WaitId::All, peek), Err(rustix::io::Errno::CHILD))
}

fn read_proc() -> Vec<ProcessRow> {
    let parse = |entry: std::fs::DirEntry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The name before these fields is in brackets, and may hold anything.
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
        let parent = fields.nth(1)?.parse().ok()?;
        Some(ProcessRow { id, parent, started: fields.nth(17)?.to_owned(), marked: false })
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(parse).collect()
}
