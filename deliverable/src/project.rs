//! Gathers facts about the project for the prompts, so that the user is not asked for them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use donewhen_shared::git::Repo;
use donewhen_shared::ids::{Stamp, TreeId};
use donewhen_shared::record::{self, Record, RunRef};
use donewhen_shared::test_results::files::is_test_file;
use donewhen_shared::{Result, text};
use serde::Serialize;

use crate::draft::read_text;

/// Well-known programs. A job never consists in writing one of these.
pub const TOOLS: &str = "bash awk sed grep diff cmp curl wget jq yq rg bc timeout make cmake just gcc \
    cc g++ clang node npm npx pnpm yarn bun deno tsc jest vitest mocha eslint playwright python \
    python3 pip pip3 uv poetry pytest ruff mypy cargo go ruby bundle rspec php composer java mvn \
    gradle dotnet swift mix perl sqlite3 psql mysql docker chromium shellcheck bats tmux expect";
const DEPENDENCY_FOLDERS: [&str; 3] = [".venv", "node_modules", "venv"];
const MOST_PATHS: usize = 120;
/// Files that are quoted, with the most bytes of each.
const QUOTED: [(&str, usize); 10] = [
    ("AGENTS.md", 6000),
    ("CLAUDE.md", 6000),
    ("README.md", 2000),
    ("package.json", 2000),
    ("pyproject.toml", 1500),
    ("Cargo.toml", 1000),
    ("go.mod", 300),
    ("Makefile", 1500),
    ("justfile", 1500),
    (".worktreeinclude", 300),
];
/// A file, something in it, and the command that then runs the tests. The first that fits wins.
const TEST_COMMANDS: [(&str, &str, &str); 18] = [
    ("Makefile", "\ntest:", "make test"),
    ("justfile", "\ntest:", "just test"),
    ("pnpm-lock.yaml", "", "pnpm test"),
    ("yarn.lock", "", "yarn test"),
    ("package.json", "\"test\":", "npm test"),
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
    ("uv.lock", "", "uv run pytest"),
    ("pyproject.toml", "pytest", "python3 -m pytest"),
    ("pytest.ini", "", "python3 -m pytest"),
    ("requirements.txt", "pytest", "python3 -m pytest"),
    ("manage.py", "", "python3 manage.py test"),
    ("Gemfile", "rspec", "bundle exec rspec"),
    ("mix.exs", "", "mix test"),
    ("pom.xml", "", "mvn test"),
    ("gradlew", "", "./gradlew test"),
    ("composer.json", "phpunit", "vendor/bin/phpunit"),
    ("test.sh", "", "./test.sh"),
];

const MOST_RUNS: usize = 3;
const MOST_PROMISES: usize = 12;

#[derive(Serialize)]
pub struct ProjectSurvey {
    /// One line for the user. The other fields fill the `survey` part of the prompts.
    pub summary: String,
    pub test_command: Option<&'static str>,
    /// The latest runs whose promises a brief could keep.
    pub landed: Vec<LandedRun>,
    user_folder: String,
    tools: Vec<&'static str>,
    /// What the user's checkout has, and `Setup` would have to make in a clean one.
    dependency_folders: Vec<&'static str>,
    layout: String,
    commits: String,
    quoted_files: Vec<(String, String)>,
}

#[derive(Serialize)]
pub struct LandedRun {
    pub stamp: Stamp,
    pub title: String,
    promises: Vec<String>,
}

impl ProjectSurvey {
    /// `user_folder` is the current folder, relative to the repository's root.
    pub fn new(repo: &Repo, tree: &TreeId, user_folder: &Path) -> Result<Self> {
        let paths: Vec<_> = repo.files(tree, None)?.into_keys().collect();
        let mut folders = vec![user_folder, Path::new("")];
        folders.dedup();
        let has_tests = paths.iter().any(|it| is_test_file(&it.to_string_lossy()));
        let test_command = folders.iter().find_map(|folder| test_command(repo, folder));
        let test_command = test_command.filter(|it| has_tests || *it == "cargo test");

        let mut facts = vec![text::count(paths.len(), "file")];
        facts.extend(test_command.map(|command| format!("tests with `{command}`")));
        let mut quoted_files = Vec::<(String, String)>::new();
        for (folder, (name, most)) in folders.iter().flat_map(|it| QUOTED.map(|file| (it, file))) {
            let path = folder.join(name).display().to_string();
            let Some(body) = read(repo, path.as_ref()) else { continue };
            facts.extend(["AGENTS.md", "CLAUDE.md"].contains(&name).then(|| path.clone()));
            let body = text::clip(&body, most).trim_end_matches('\n').to_owned();
            if !body.trim().is_empty() && quoted_files.iter().all(|(_, other)| *other != body) {
                quoted_files.push((path, body));
            }
        }
        let subjects = repo.git(&["log", "-8", "--no-show-signature", "--format=%s", "HEAD", "--"]);
        let exists = |name: &&str| repo.root.join(user_folder).join(name).exists();
        Ok(Self {
            summary: match paths.len() {
                0 => "The project is empty so far.".into(),
                _ => format!("Read the project: {}.", facts.join(", ")),
            },
            test_command,
            landed: landed(repo)?,
            user_folder: user_folder.display().to_string(),
            tools: TOOLS.split_whitespace().filter(|it| repo.env.which(it).is_some()).collect(),
            dependency_folders: DEPENDENCY_FOLDERS.into_iter().filter(exists).collect(),
            layout: layout(&paths),
            commits: text::clip(&subjects.text().unwrap_or_default(), 1500),
            quoted_files,
        })
    }
}

fn landed(repo: &Repo) -> Result<Vec<LandedRun>> {
    let describe = |(stamp, branch): (Stamp, Option<RunRef>)| {
        let record = Record::open(repo, &branch?).ok()?;
        let met = record
            .state
            .start
            .definitions
            .iter()
            .filter(|it| record.promises().any(|id| *id == it.id));
        let promises: Vec<_> =
            met.take(MOST_PROMISES).map(|it| text::one_line(&it.title, 120)).collect();
        (!promises.is_empty()).then(|| LandedRun {
            stamp,
            title: text::one_line(&record.state.start.title, 80),
            promises,
        })
    };
    Ok(record::landed(repo)?.into_iter().filter_map(describe).take(MOST_RUNS).collect())
}

fn test_command(repo: &Repo, folder: &Path) -> Option<&'static str> {
    let fits = |(file, needle, _): &&(&str, &str, &str)| match *needle {
        "" => repo.root.join(folder).join(file).is_file(),
        _ => read(repo, &folder.join(file)).is_some_and(|it| format!("\n{it}").contains(needle)),
    };
    TEST_COMMANDS.iter().find(fits).map(|it| it.2)
}

/// A link that leaves the project is not followed: what is read here is sent to a model.
fn read(repo: &Repo, path: &Path) -> Option<String> {
    let real = repo.root.join(path).canonicalize().ok()?;
    let inside = real.starts_with(repo.root.canonicalize().ok()?);
    inside.then(|| read_text(&real).ok()).flatten().map(|it| text::printable(&it))
}

/// Every path if they are few; otherwise folders with counts, as deep as there is room for.
fn layout(paths: &[PathBuf]) -> String {
    let at_depth = |depth: usize| {
        let mut counts = BTreeMap::<PathBuf, Option<usize>>::new();
        for path in paths {
            let count = counts.entry(path.iter().take(depth).collect()).or_default();
            *count = (path.iter().count() > depth).then(|| count.unwrap_or(0) + 1);
        }
        let line = |(path, count): (PathBuf, Option<usize>)| match count {
            Some(count) => format!("{}/ ({})", path.display(), text::count(count, "file")),
            None => path.display().to_string(),
        };
        counts.into_iter().map(line).collect::<Vec<_>>()
    };
    let lines = [usize::MAX, 3, 2].into_iter().map(at_depth).find(|it| it.len() <= MOST_PATHS);
    text::clip(&text::printable(&lines.unwrap_or_else(|| at_depth(1)).join("\n")), 6000)
}

#[test]
fn a_large_project_is_listed_by_folder() {
    let mut paths: Vec<PathBuf> = vec!["Makefile".into(), "src/a/b/c/d.rs".into()];
    assert_eq!(layout(&paths), "Makefile\nsrc/a/b/c/d.rs");
    paths.extend((0..500).map(|number| format!("src/ui/{number}.rs").into()));
    assert_eq!(layout(&paths), "Makefile\nsrc/a/ (1 file)\nsrc/ui/ (500 files)");
}
