//! Files that belong in no commit, and files whose change calls for `Setup`.

use std::path::{Path, PathBuf};

/// Keep in step with the list in docs/runs.md.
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
const TEMPLATE_ENDINGS: [&str; 5] = [".example", ".sample", ".template", ".dist", ".defaults"];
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

pub fn is_dotenv(name: &str) -> bool {
    (name == ".env" || name.starts_with(".env."))
        && !TEMPLATE_ENDINGS.iter().any(|ending| name.ends_with(ending))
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
