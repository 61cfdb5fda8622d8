//! Files that belong in no commit, and files whose change calls for `Setup`.

use std::io::Read;
use std::path::{Path, PathBuf};

pub use crate::secrets::is_dotenv;

/// Keep in step with the list in docs/reference/landing.md.
const NAMES: [&str; 13] = [
    "node_modules",
    ".venv",
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".tox",
    ".next",
    ".nuxt",
    ".gradle",
    ".terraform",
    ".coverage",
    ".DS_Store",
];
const MANIFESTS: [&str; 19] = [
    "package.json",
    "package-lock.json",
    "pnpm-lock.yaml",
    "pnpm-workspace.yaml",
    "bun.lockb",
    "Cargo.toml",
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "Pipfile",
    "environment.yml",
    "go.mod",
    "go.sum",
    "Gemfile",
    "composer.json",
    "pom.xml",
    "mix.exs",
    "pubspec.yaml",
    "Package.swift",
];
const MANIFEST_ENDINGS: [&str; 5] = [".lock", ".gradle", ".gradle.kts", ".csproj", ".gemspec"];
const ELF_CORE: u8 = 4;
const MACH_O: [u8; 4] = [0xcf, 0xfa, 0xed, 0xfe];
const MACH_O_CORE: u8 = 4;

/// The junk file or folder that `path`, in `checkout`, is or lies in.
pub fn root_of(checkout: &Path, path: &Path) -> Option<PathBuf> {
    let mut root = PathBuf::new();
    for part in path {
        root.push(part);
        let beside = |name| checkout.join(&root).with_file_name(name).exists();
        let junk = match &*part.to_string_lossy() {
            "target" => beside("Cargo.toml") || beside("pom.xml"),
            "venv" | "env" | ".env" if checkout.join(&root).join("pyvenv.cfg").exists() => true,
            name => {
                NAMES.contains(&name)
                    || [".pyc", ".egg-info"].iter().any(|ending| name.ends_with(ending))
                    || (root == path && is_dotenv(name))
            }
        };
        if junk {
            return Some(root);
        }
    }
    None
}

/// By its name and its start: `core.1` may also be a manual page, and `core` a script.
pub fn is_core_dump(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let has_pid = |rest: &str| rest.split('.').any(|part| part.parse::<u32>().is_ok());
    let is_named = name == "core"
        || name.ends_with(".core")
        || name.strip_prefix("core.").is_some_and(has_pid);
    let mut start = [0; 20];
    is_named
        && file.is_file()
        && std::fs::File::open(file).and_then(|mut it| it.read_exact(&mut start)).is_ok()
        && match start {
            [0x7f, b'E', b'L', b'F', ..] => start[16] | start[17] == ELF_CORE,
            _ => start == [0; 20] || (start.starts_with(&MACH_O) && start[12] == MACH_O_CORE),
        }
}

pub fn is_manifest(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    MANIFESTS.contains(&&*name)
        || MANIFEST_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || (path.to_string_lossy().contains("requirements") && name.ends_with(".txt"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn junk_is_known_by_name_and_company() {
        let checkout = tempfile::tempdir().unwrap();
        crate::files::write(&checkout.path().join("crate/Cargo.toml"), "").unwrap();
        for (path, root) in [
            (".env", Some(".env")),
            ("api/.env.local", Some("api/.env.local")),
            (".env.example", None),
            (".envrc", None),
            ("web/node_modules/a/b.js", Some("web/node_modules")),
            ("crate/target/debug/x", Some("crate/target")),
            ("src/target/mod.rs", None),
            ("env/prod.yaml", None),
        ] {
            assert_eq!(root_of(checkout.path(), Path::new(path)), root.map(Into::into), "{path}");
        }
    }
}
