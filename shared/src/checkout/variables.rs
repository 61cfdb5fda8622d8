//! Changes the user's environment so that it leads to a checkout, and not back to their own.

use std::path::{Path, PathBuf};

use super::memo::Memo;
use crate::env::Env;
use crate::files;
use crate::git::Repo;

/// These name the user's logins and settings, which no checkout has a copy of.
const PERSONAL: [&str; 7] =
    ["HOME", "XDG_", "CLAUDE_", "CODEX_", "GIT_CONFIG", "SSL_CERT_", "NODE_EXTRA_CA_CERTS"];
/// Tools fail if one of these names a folder that is not there.
const MUST_EXIST: [&str; 3] = ["VIRTUAL_ENV", "CONDA_PREFIX", "TMPDIR"];
/// Cargo's build folders: the variables that set each, and its key in the user's settings.
const BUILD_FOLDERS: [(&[&str], &str); 2] = [
    (&["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"], "target-dir"),
    (&["CARGO_BUILD_BUILD_DIR"], "build-dir"),
];

/// Where the assets are from the brief's `Folder`. A fresh checkout adds to the name.
pub(super) const USUAL_ASSETS: &str = ".deliverable/assets";

/// Our ignored folder. It lies in the brief's `Folder`, so that a script among the assets finds
/// the project's dependencies.
pub(super) fn own_folder(commands_folder: &Path) -> PathBuf {
    commands_folder.join(".deliverable")
}

pub(super) fn assets(commands_folder: &Path, memo: &Memo) -> PathBuf {
    commands_folder.join(format!("{USUAL_ASSETS}{}", memo.assets_suffix))
}

/// What stands for [`USUAL_ASSETS`] in the checkout that has this environment.
pub(super) fn assets_name(env: &Env) -> String {
    let suffix = env.get("ASSETS").and_then(|path| path.rsplit_once(USUAL_ASSETS));
    format!("{USUAL_ASSETS}{}", suffix.unwrap_or_default().1)
}

pub(super) fn of_checkout(
    repo: &Repo,
    checkout: &Path,
    commands_folder: &Path,
    memo: &Memo,
    port: u16,
) -> Env {
    let mut env = moved(&repo.env, &repo.root, checkout);
    for name in shared_build_folders(&repo.env) {
        env = env.with(name, own_folder(commands_folder).join("target"));
    }
    if !memo.python_path.is_empty() {
        let paths = memo
            .python_path
            .iter()
            .cloned()
            .chain(env.get("PYTHONPATH").into_iter().flat_map(std::env::split_paths));
        let joined = std::env::join_paths(paths).unwrap_or_default();
        env = env.with("PYTHONPATH", joined);
    }
    (env.with("ASSETS", assets(commands_folder, memo)))
        .with("LOOP_SLOT", memo.slot.to_string())
        .with("PORT", port.to_string())
        // Python trusts its cache for an edit of the same size within the same second.
        .with("PYTHONDONTWRITEBYTECODE", "1")
}

/// `env` with each path into the user's checkout `root` moved into `checkout`.
fn moved(env: &Env, root: &Path, checkout: &Path) -> Env {
    // A project that is the home folder holds the user's tools too.
    if env.get("HOME").is_some_and(|home| Path::new(home) == root) {
        return env.clone();
    }
    // The user may have come to their project through a link.
    let typed = Path::new(env.get("PWD").unwrap_or_default()).ancestors();
    let typed = typed.filter(|it| *it != root && it.canonicalize().is_ok_and(|real| real == root));
    let spellings: Vec<_> = typed.chain([root]).filter_map(Path::to_str).collect();
    // If an agent deletes the checkout's `.git`, git must not find a repository above it.
    let mut result =
        env.clone().with("GIT_CEILING_DIRECTORIES", checkout.parent().unwrap_or(checkout));
    for (name, value) in env.iter().filter_map(|(name, value)| name.to_str().zip(value.to_str())) {
        let new = replace_folder(value, &spellings, &checkout.to_string_lossy());
        if new == value || PERSONAL.iter().any(|start| name.starts_with(start)) {
            continue;
        }
        let is_missing = MUST_EXIST.contains(&name) && !Path::new(&new).is_dir();
        result = if is_missing { result.without(&[name]) } else { result.with(name, new) };
    }
    result
}

/// The variables that must name a folder in the checkout, because the user shares one build folder
/// among projects. There, cargo would take one checkout's output for another's.
pub(super) fn shared_build_folders(env: &Env) -> Vec<&'static str> {
    let in_home = || Some(Path::new(env.get("HOME")?).join(".cargo"));
    let cargo_home = env.get("CARGO_HOME").map(PathBuf::from).or_else(in_home).unwrap_or_default();
    let settings = files::read(&cargo_home.join("config.toml"), 1 << 20).unwrap_or_default();
    let settings: toml::Table = toml::from_slice(&settings).unwrap_or_default();
    let is_shared = |(variables, key): &(&[&str], &str)| {
        let configured = settings.get("build").and_then(|build| build.get(key)?.as_str());
        let folder = variables.iter().find_map(|name| env.get(name));
        folder.map_or(configured.is_some(), |it| it.starts_with(['/', '{']) || it.starts_with(".."))
    };
    BUILD_FOLDERS.into_iter().filter(is_shared).map(|(variables, _)| variables[0]).collect()
}

/// `text` with `new` for each path that is one of the `old` folders, or leads into one.
pub(super) fn replace_folder(text: &str, old: &[&str], new: &str) -> String {
    let is_in_name = |c: char| c.is_alphanumeric() || "._-~+@".contains(c);
    let starts_a_path = |before: &str| {
        !before.ends_with(|c| is_in_name(c) || c == '/')
            || ["://", ":///", "-I", "-L"].iter().any(|it| before.ends_with(it))
    };
    let (mut result, mut copied) = (String::new(), 0);
    for (at, _) in text.match_indices('/') {
        let is_here = |folder: &&&str| {
            text[at..]
                .strip_prefix(**folder)
                .is_some_and(|rest| !rest.starts_with(is_in_name) && !rest.starts_with("/.."))
        };
        if let Some(folder) =
            old.iter().find(is_here).filter(|_| at >= copied && starts_a_path(&text[..at]))
        {
            result.extend([&text[copied..at], new]);
            copied = at + folder.len();
        }
    }
    result + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_paths_into_the_folder_are_replaced() {
        for (text, expected) in [
            ("/app", "/new"),
            ("/app/bin:/usr/bin:/app/x", "/new/bin:/usr/bin:/new/x"),
            ("-I/app/include --require '/app/a.js'", "-I/new/include --require '/new/a.js'"),
            ("sqlite:////app/db file:///app", "sqlite:////new/db file:///new"),
        ] {
            assert_eq!(replace_folder(text, &["/app"], "/new"), expected);
        }
        for text in ["/app-data:/apple", "/srv/app", "/app/../lib", "postgres://app:word@host/app"]
        {
            assert_eq!(replace_folder(text, &["/app"], "/new"), text);
        }
    }
}
