//! The folders outside a checkout that everyday tools write to.

use std::path::{Path, PathBuf};

use crate::env::Env;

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

/// Where the agent programs keep their logins and their state, in the home folder.
const AGENT_STATE: [&str; 7] = [
    ".claude",
    ".claude.json",
    ".codex",
    ".gemini",
    ".config/opencode",
    ".local/share/opencode",
    ".local/state/opencode",
];

/// Temporary folders, and the caches of the installed package managers. A cache may not exist yet.
pub fn caches(env: &Env) -> Vec<PathBuf> {
    let mut folders: Vec<_> = SCRATCH.iter().map(PathBuf::from).filter(|it| it.is_dir()).collect();
    folders.extend(MOVED.iter().filter_map(|name| env.get(name)).map(PathBuf::from));
    let in_use = CACHES.iter().filter(|(program, _)| env.which(program).is_some());
    folders.extend(in_use.filter_map(|(_, cache)| in_home(env, cache)));
    folders.retain(|folder| folder.is_absolute());
    folders
}

pub fn agent_state(env: &Env) -> impl Iterator<Item = PathBuf> {
    AGENT_STATE.iter().filter_map(|path| in_home(env, path))
}

pub fn in_home(env: &Env, path: &str) -> Option<PathBuf> {
    Some(Path::new(env.get("HOME")?).join(path))
}

pub fn temporary(env: &Env) -> &Path {
    Path::new(env.get("TMPDIR").unwrap_or("/tmp"))
}
