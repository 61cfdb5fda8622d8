//! Holds what one process knows about confinement, and decides each job's policy.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use strum::VariantArray;

use super::folders;
use super::mechanism::{Mechanism, Restriction};
use super::policy::{Access, AccessPolicy};
use super::project::UserProject;
use crate::env::Env;
use crate::process::job::{Confinement, Job};
use crate::{Error, OrLog, Result, files};

/// Forces one mechanism, so that tests can cover each.
const FORCED: &str = "LOOP_CONFINEMENT";
const PROBE: &str = "true > allowed && ! true > locked/new && ! true < hidden/file";
/// How the mechanisms' refusals read, in C's words and in Node's.
const REFUSALS: [&str; 6] = [
    "read-only file system",
    "permission denied",
    "operation not permitted",
    "erofs",
    "eacces",
    "eperm",
];

/// Runs a job under a restriction, and says whether it succeeded.
pub type RunProbe<'a> = &'a dyn Fn(Job, &Restriction) -> bool;

/// Shared by all clones of a runner.
#[derive(Debug, Default)]
pub struct Sandbox {
    env: Env,
    project: OnceLock<UserProject>,
    probed: OnceLock<Result<Mechanism>>,
    options: Mutex<SandboxOptions>,
    dependencies: Mutex<BTreeSet<PathBuf>>,
    notices: Mutex<Vec<String>>,
}

#[derive(Debug, Default)]
struct SandboxOptions {
    off: bool,
    writable: Vec<PathBuf>,
}

impl Sandbox {
    pub(in crate::process) fn new(env: &Env) -> Self {
        Self { env: env.clone(), ..Self::default() }
    }

    /// Only the first call counts: a program finds the user's repository before it makes its own.
    pub fn protect(&self, project: UserProject) {
        self.project.get_or_init(|| project);
    }

    /// Makes the user's folders that checkouts link to read-only, unless tools need to write there.
    pub fn protect_dependencies(&self, paths: &BTreeSet<PathBuf>) {
        let home = self.env.get("HOME").map(PathBuf::from);
        let needed =
            [home, self.env.state_folder().ok(), Some(folders::temporary(&self.env).into())];
        let is_needed =
            |path: &PathBuf| needed.iter().flatten().any(|it| real(it).starts_with(real(path)));
        locked(&self.dependencies).extend(paths.iter().filter(|it| !is_needed(it)).cloned());
    }

    /// Applies the settings `sandbox` and `writable`. Until then, confinement is on.
    pub fn configure(&self, on: bool, writable: &[String]) -> Result<()> {
        let resolve = |typed: &String| {
            let in_home = typed.strip_prefix("~/").and_then(|it| folders::in_home(&self.env, it));
            Some(in_home.unwrap_or(typed.into())).filter(|it| it.is_absolute()).ok_or_else(|| {
                Error::usage(format!("`writable` cannot hold the relative path {typed}"))
                    .hint("start it with / or ~/")
            })
        };
        let writable = writable.iter().map(resolve).collect::<Result<_>>()?;
        *locked(&self.options) = SandboxOptions { off: !on, writable };
        Ok(())
    }

    /// Temporary folders, the caches of the installed package managers, and the user's `writable`.
    pub fn usual_writable(&self, env: &Env) -> Vec<PathBuf> {
        [folders::caches(env), locked(&self.options).writable.clone()].concat()
    }

    /// What unconfined jobs have cost the user since the last call, each with how to restore it.
    pub fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut locked(&self.notices))
    }

    /// Whether a line of a process's output tells of a refused write to the user's checkout.
    pub fn shows_refused_write(&self, output: &str) -> bool {
        let Some(project) = self.project.get() else { return false };
        let root = project.root.to_string_lossy();
        output.lines().any(|line| line.contains(&*root) && names_refusal(line))
    }

    /// Whether the user's working files can be hidden without hiding the tools and scripts too.
    pub(in crate::process) fn is_hideable(&self) -> bool {
        let worktrees = self.worktrees();
        let is_temporary = |it: &PathBuf| real(folders::temporary(&self.env)) == *it;
        !self.holds_home(&worktrees) && !worktrees.iter().any(is_temporary)
    }

    pub(in crate::process) fn mechanism(&self, run: RunProbe) -> Result<Mechanism> {
        if locked(&self.options).off {
            return Ok(Mechanism::SavedCopy);
        }
        self.probed.get_or_init(|| self.choose_mechanism(run)).clone()
    }

    /// What the job's watchdog is to enforce. `None` if the job must run unconfined.
    pub(in crate::process) fn restriction(
        &self,
        job: &mut Job,
        run: RunProbe,
    ) -> Result<Option<Restriction>> {
        let mechanism = self.mechanism(run)?;
        // Only in our own namespace can a program still set up a sandbox of its own.
        let cannot_nest =
            job.confinement == Confinement::OwnSandbox && mechanism != Mechanism::Namespace;
        if mechanism == Mechanism::SavedCopy || cannot_nest {
            return Ok(None);
        }
        if mechanism == Mechanism::Landlock {
            self.prepare_for_landlock(job)?;
        }
        Ok(Some(Restriction { mechanism, policy: self.policy(job) }))
    }

    pub(in crate::process) fn with_saved_copy<T>(&self, run: impl FnOnce() -> T) -> Result<T> {
        let Some(project) = self.project.get() else { return Ok(run()) };
        let find_loss = project.saver.save()?;
        let result = run();
        if let Some(notice) = find_loss()? {
            let mut notices = locked(&self.notices);
            notices.retain(|earlier| *earlier != notice);
            notices.push(notice);
        }
        Ok(result)
    }

    fn policy(&self, job: &Job) -> AccessPolicy {
        let (mut policy, worktrees) = (AccessPolicy::default(), self.worktrees());
        let mut writable = [job.writable.clone(), locked(&self.options).writable.clone()].concat();
        if job.confinement == Confinement::WritableOnly {
            policy.set(Path::new("/"), Access::Read);
            // A browser's own sandbox writes to `/proc`.
            writable.extend(["/dev", "/proc"].map(PathBuf::from));
            let is_users = |path: &PathBuf| worktrees.iter().any(|it| real(path).starts_with(it));
            writable.extend(folders::caches(&job.env).into_iter().filter(|it| !is_users(it)));
        }
        locked(&self.dependencies).iter().for_each(|path| policy.set(path, Access::Read));
        let holds_home = self.holds_home(&worktrees);
        if holds_home {
            writable.extend(folders::caches(&job.env));
        }
        // Our own folders stay writable when they lie inside the project.
        let ours =
            self.env.state_folder().into_iter().chain([folders::temporary(&self.env).into()]);
        writable.extend(ours.filter(|path| worktrees.iter().any(|it| real(path).starts_with(it))));
        for folder in &writable {
            // A folder that does not exist yet could not be created from inside the sandbox.
            files::create_folder(folder).or_log("create a writable folder");
        }
        writable.extend(folders::agent_state(&job.env).filter(|_| holds_home));
        writable.iter().for_each(|folder| policy.set(folder, Access::Write));
        job.read_only.iter().for_each(|folder| policy.set(folder, Access::Read));

        let hides = job.confinement == Confinement::HideProject && self.is_hideable();
        let access = if hides { Access::Hidden } else { Access::Read };
        worktrees.iter().for_each(|folder| policy.set(folder, access));
        self.project.get().inspect(|project| policy.set(&project.common, Access::Read));
        policy
    }

    /// Under Landlock a folder above the project can get no new entry, so what tools would create
    /// in the home folder is created now, and temporary files go elsewhere.
    fn prepare_for_landlock(&self, job: &mut Job) -> Result<()> {
        let kept = Vec::from_iter(
            self.worktrees().into_iter().chain(job.read_only.iter().map(|it| real(it))),
        );
        let is_above = |folder: &Path| kept.iter().any(|it| it.starts_with(real(folder)));
        if job.env.get("HOME").is_some_and(|home| is_above(home.as_ref())) {
            for cache in folders::caches(&job.env) {
                files::create_folder(&cache).or_log("create a cache folder");
            }
        }
        if is_above(folders::temporary(&job.env)) {
            let folder = self.env.state_folder()?.join("tmp");
            job.env = job.env.clone().with("TMPDIR", &folder);
            job.writable.push(folder);
        }
        Ok(())
    }

    fn worktrees(&self) -> Vec<PathBuf> {
        let ours = self.env.state_folder().ok();
        self.project.get().map(|project| project.worktrees(ours.as_deref())).unwrap_or_default()
    }

    fn holds_home(&self, worktrees: &[PathBuf]) -> bool {
        let home = self.env.get("HOME").map(|home| real(home.as_ref()));
        home.is_some_and(|home| worktrees.iter().any(|it| home.starts_with(it)))
    }

    fn choose_mechanism(&self, run: RunProbe) -> Result<Mechanism> {
        let folder = files::temporary_folder()?;
        let mut policy = AccessPolicy::default();
        for (name, access) in [("locked", Access::Read), ("hidden", Access::Hidden)] {
            files::write(&folder.path().join(name).join("file"), "")?;
            policy.set(&folder.path().join(name), access);
        }
        // Landlock lets no file be created beside a restricted folder.
        files::write(&folder.path().join("allowed"), "")?;
        let job = Job::new("/bin/sh", folder.path(), self.env.clone(), Duration::from_secs(60));
        let job = job.args(["-c", PROBE]);
        let forced = self.env.get(FORCED);
        let works = |mechanism: &Mechanism| {
            let restriction = Restriction { mechanism: *mechanism, policy: policy.clone() };
            forced.is_none_or(|name| name == mechanism.to_string())
                && (*mechanism == Mechanism::SavedCopy || run(job.clone(), &restriction))
        };
        Mechanism::VARIANTS.iter().copied().find(works).ok_or_else(|| {
            let names: Vec<_> = Mechanism::VARIANTS.iter().map(Mechanism::to_string).collect();
            Error::usage(format!("{FORCED}={} does not work here", forced.unwrap_or_default()))
                .hint(format!("unset it, or try another of {}", names.join(", ")))
        })
    }
}

/// Whether a process's output holds an error that a mechanism's refusal could have caused.
pub fn names_refusal(output: &str) -> bool {
    let output = output.to_lowercase();
    REFUSALS.iter().any(|words| output.contains(words))
}

/// The path with its links resolved, if it exists.
fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or(path.to_owned())
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
