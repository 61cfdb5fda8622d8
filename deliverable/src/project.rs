//! What the repository can answer, gathered with no model, so that nobody is asked for it.

use donewhen_shared::ids::TreeId;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use donewhen_shared::git::Repo;
use donewhen_shared::test_results::files::is_test_file;
use donewhen_shared::{Result, files, text};

use crate::draft::read_text;
use crate::trial::TOOLS;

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

pub struct Project {
    /// For the agents, as Markdown.
    pub survey: String,
    /// For the user, in a line.
    pub summary: String,
    pub test_command: Option<&'static str>,
}

impl Project {
    /// `within` is the user's own folder, from the repository's root.
    pub fn survey(repo: &Repo, tree: &TreeId, within: &Path) -> Result<Self> {
        let paths: Vec<_> = repo.files(tree, None)?.into_keys().collect();
        let mut folders = vec![within, Path::new("")];
        folders.dedup();
        let has_tests = paths.iter().any(|it| is_test_file(&it.to_string_lossy()));
        let test_command = folders.iter().find_map(|folder| test_command(repo, folder));
        let test_command = test_command.filter(|it| has_tests || *it == "cargo test");

        let subjects = repo.git(&["log", "-8", "--no-show-signature", "--format=%s", "HEAD", "--"]);
        let tools = TOOLS.split_whitespace().filter(|tool| repo.env.which(tool).is_some());
        let facts = [
            ("The user is in the folder", within.display().to_string()),
            ("Tests seem to run with", test_command.unwrap_or_default().to_owned()),
            ("Installed, of the usual tools", tools.collect::<Vec<_>>().join(" ")),
            ("Not in a clean checkout", ignored(repo, within)),
        ];
        let mut survey = "# The project\n\n".to_owned();
        for (name, fact) in facts.iter().filter(|(_, fact)| !fact.is_empty()) {
            survey += &format!("- {name}: {fact}\n");
        }
        let mut quote = |name: &str, body: &str| {
            if !body.trim().is_empty() && !survey.contains(&text::fenced("text", body)) {
                survey += &format!("\n## {name}\n\n{}", text::fenced("text", body));
            }
        };
        quote(
            "Files",
            &if paths.is_empty() { "None yet: it is empty.".into() } else { layout(&paths) },
        );
        quote("Latest commits", &text::clip(&subjects.text().unwrap_or_default(), 1500));
        let mut known = vec![text::count(paths.len(), "file")];
        known.extend(test_command.map(|command| format!("tests with `{command}`")));
        for (folder, (name, most)) in folders.iter().flat_map(|it| QUOTED.map(|file| (it, file))) {
            let path = folder.join(name).display().to_string();
            if let Some(body) = read(repo, path.as_ref()) {
                quote(&path, &text::clip(&body, most));
                known.extend(["AGENTS.md", "CLAUDE.md"].contains(&name).then_some(path));
            }
        }
        let summary = match paths.len() {
            0 => "The project is empty so far.".into(),
            _ => format!("Read the project: {}.", known.join(", ")),
        };
        Ok(Self { survey, summary, test_command })
    }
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
    inside.then(|| read_text(&real, 1 << 20).ok()).flatten().map(|it| text::printable(&it))
}

/// What the user's checkout has that `Setup` would have to make.
fn ignored(repo: &Repo, within: &Path) -> String {
    let paths = files::children(&repo.root.join(within));
    let names = paths.iter().filter_map(|path| path.file_name()?.to_str());
    names.filter(|it| ["node_modules", ".venv", "venv"].contains(it)).collect::<Vec<_>>().join(" ")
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
