//! Keeps commands from writing outside their checkout, with Landlock. Reading and the network
//! stay open.

use std::path::{Path, PathBuf};

use crate::env::Env;
use crate::settings::Settings;
use crate::{Error, OrLog, Result, files};

const SCRATCH: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];
/// Each package manager, and its cache in the home folder.
const CACHES: [(&str, &str); 11] = [
    ("sh", ".cache"),
    ("bun", ".bun/install/cache"),
    ("cargo", ".cargo"),
    ("dotnet", ".nuget"),
    ("gem", ".gem"),
    ("go", "go/pkg"),
    ("java", ".gradle"),
    ("java", ".m2"),
    ("npm", ".npm"),
    ("pnpm", ".local/share/pnpm/store"),
    ("yarn", ".yarn"),
];
/// Variables that move a cache or the temporary folder.
const MOVED: [&str; 9] = [
    "TMPDIR",
    "XDG_CACHE_HOME",
    "CARGO_HOME",
    "CARGO_TARGET_DIR",
    "GOCACHE",
    "GOMODCACHE",
    "GRADLE_USER_HOME",
    "npm_config_cache",
    "UV_CACHE_DIR",
];

/// Temporary folders, the caches of the installed package managers, and the user's `writable`.
pub fn writable(settings: &Settings, env: &Env) -> Result<Vec<PathBuf>> {
    let home = env.get("HOME").map(Path::new);
    let mut folders: Vec<_> = SCRATCH.iter().map(PathBuf::from).filter(|it| it.is_dir()).collect();
    folders.extend(MOVED.iter().filter_map(|name| env.get(name)).map(PathBuf::from));
    let in_use = CACHES.iter().filter(|(program, _)| env.which(program).is_some());
    folders.extend(in_use.filter_map(|(_, cache)| Some(home?.join(cache))));
    folders.retain(|folder| folder.is_absolute());
    for typed in &settings.agents.writable {
        let in_home = typed.strip_prefix("~/").and_then(|rest| Some(home?.join(rest)));
        let folder = in_home.unwrap_or(PathBuf::from(&typed));
        if !folder.is_absolute() {
            return Err(Error::usage(format!("`writable` cannot hold the relative path {typed}"))
                .hint("start it with / or ~/"));
        }
        folders.push(folder);
    }
    Ok(folders)
}

pub fn is_available() -> bool {
    confined(&[], || ()).is_ok()
}

/// Runs `work` on a thread that can write only under `writable`, as can all that it starts.
pub fn confined<T: Send>(writable: &[PathBuf], work: impl FnOnce() -> T + Send) -> Result<T> {
    for folder in writable {
        // A cache that does not exist yet could not be created from inside the sandbox.
        files::create_folder(folder).or_log("create a writable folder");
    }
    let joined =
        std::thread::scope(|scope| scope.spawn(|| restrict(writable).map(|()| work())).join());
    joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

#[cfg(target_os = "linux")]
fn restrict(writable: &[PathBuf]) -> Result<()> {
    use landlock::{
        ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, path_beneath_rules,
    };

    use crate::Context;

    let devices = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts"];
    let paths = writable.iter().map(PathBuf::as_path).chain(devices.map(Path::new));
    let writing = AccessFs::from_write(ABI::V3);
    let status = (Ruleset::default().handle_access(writing))
        .and_then(|rules| {
            rules.create()?.add_rules(path_beneath_rules(paths, writing))?.restrict_self()
        })
        .context("set up the sandbox")?;
    match status.ruleset {
        RulesetStatus::NotEnforced => Err(Error::failed("this kernel has no Landlock")),
        _ => Ok(()),
    }
}

#[cfg(not(target_os = "linux"))]
fn restrict(_: &[PathBuf]) -> Result<()> {
    Err(Error::failed("only Linux has Landlock"))
}
