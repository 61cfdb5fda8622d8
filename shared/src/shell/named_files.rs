//! Finds out from a script's commands which tracked files it names, and whether it runs tests.

use std::collections::{BTreeMap, BTreeSet};

use super::meaning::Meaning;
use super::script::Script;
use crate::test_results::files::{among, file_name, is_test_file, is_test_folder};

const RUNNERS: &str =
    "pytest unittest tox nox jest vitest mocha ava rspec phpunit ctest bats prove";
/// These run tests when given a task that is named so.
const TASK_RUNNERS: &str = "npm pnpm yarn bun deno make just task rake cargo go dotnet mvn mvnw \
    gradle gradlew mix swift zig dart flutter composer sbt bazel playwright";
const INTERPRETERS: &str = "sh bash zsh dash ksh source . python pypy py node tsx ts-node bun deno \
    ruby perl php lua Rscript julia elixir pwsh";
/// These start the command that follows them.
const WRAPPERS: &str = "time exec command env timeout nice nohup stdbuf xargs xvfb-run npx bunx \
    pnpx uvx cross-env c8 nyc";
const TWO_WORD_WRAPPERS: &str = "uv:run poetry:run pipenv:run pdm:run hatch:run pipx:run \
    bundle:exec npm:exec pnpm:exec pnpm:dlx yarn:exec yarn:dlx bun:x coverage:run";
/// Options of wrappers and task runners whose value is the next word.
const VALUED_OPTIONS: &str = "-C -f -u -p --prefix --cwd --dir --directory --filter --workspace \
    --with --extra --group --python --project --package --signal --manifest-path";
/// How often `sh -c` is followed into another `sh -c`.
const MAX_NESTED_SHELLS: usize = 8;

/// The tracked paths that a script names, from the repository's root.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct NamedFiles {
    /// The verdict scripts whose name or folder says that they are tests.
    pub test_scripts: BTreeSet<String>,
    /// The scripts whose exit code is the verdict, and whose output is not examined.
    pub verdict_scripts: BTreeSet<String>,
    /// Test folders.
    pub folders: BTreeSet<String>,
    /// Every file and folder.
    pub paths: BTreeSet<String>,
}

/// A simple command without its wrappers, and the folder that it starts in.
struct Invocation {
    folder: String,
    program: String,
    arguments: Vec<String>,
    is_verdict: bool,
}

/// Whether the script starts a test runner or executes a test file.
pub fn runs_tests(script: &str) -> bool {
    calls(script, "").iter().any(|call| {
        let program = file_name(&call.program);
        let is_task = |word: &String| {
            word.split([':', '-']).any(|it| among(it, "test nextest verify"))
                || (program == "make" && word == "check")
        };
        let mut own_words = call.arguments.iter().take_while(|it| *it != "--");
        among(program, RUNNERS)
            || (among(program, TASK_RUNNERS) && own_words.any(is_task))
            || (program == "node" && call.arguments.iter().any(|it| it == "--test"))
            || call.script().is_some_and(|it| {
                is_test_script(&resolve(&call.folder, it).unwrap_or(file_name(it).into()))
            })
    })
}

/// What the script names when it starts in `folder`.
pub fn named_files(script: &str, folder: Option<&str>, tracked: &BTreeSet<String>) -> NamedFiles {
    let mut named = NamedFiles::default();
    for call in calls(script, folder.unwrap_or("")) {
        let executed =
            call.script().filter(|_| call.is_verdict).and_then(|it| resolve(&call.folder, it));
        named.verdict_scripts.extend(executed.filter(|it| tracked.contains(it)));
        // A bare `test` is the builtin as a program, and a task's name after a task runner.
        let takes_tasks = among(file_name(&call.program), TASK_RUNNERS);
        let is_path = |word: &&String| {
            !(among(&call.program, "echo printf")
                || (takes_tasks && among(word, "test tests spec e2e")))
        };
        let program = Some(&call.program).filter(|program| program.contains('/'));
        for word in program.into_iter().chain(&call.arguments).filter(is_path) {
            let word =
                word.strip_prefix('-').and_then(|it| it.split_once('=')).map_or(&**word, |it| it.1);
            let word = word.split(':').next().unwrap_or(word).trim_end_matches("/...");
            if let Some(path) = resolve(&call.folder, word) {
                named.add(&path, tracked);
            }
        }
    }
    named.test_scripts =
        named.verdict_scripts.iter().filter(|it| is_test_script(it)).cloned().collect();
    named
}

impl NamedFiles {
    /// Of a pattern such as `tests/*.py`, only the folder is named literally.
    fn add(&mut self, path: &str, tracked: &BTreeSet<String>) {
        let wild = path.find(['*', '?', '[', '{', '$']).filter(|_| !tracked.contains(path));
        let path = wild.map_or(path, |at| path[..at].rsplit_once('/').map_or("", |it| it.0));
        let prefix = format!("{path}/");
        let mut inside =
            tracked.range(prefix.clone()..).take_while(|it| it.starts_with(&prefix)).peekable();
        if tracked.contains(path) || inside.peek().is_some() {
            self.paths.insert(path.to_owned());
        }
        let is_spec = path.split('/').any(|name| among(name, "spec specs"));
        if (is_test_folder(path) || is_spec) && inside.any(|file| is_test_file(file)) {
            self.folders.insert(path.to_owned());
        }
    }
}

impl Invocation {
    /// The file that is executed, by itself or by an interpreter.
    fn script(&self) -> Option<&str> {
        if !is_interpreter(file_name(&self.program)) {
            return Some(&*self.program)
                .filter(|it| it.contains('/') && !it.ends_with("/bin/test"));
        }
        let mut words = self.arguments.iter().map(String::as_str);
        let inline =
            if is_shell(&self.program) { "-c -n" } else { "-c -e -p --eval --check --test test" };
        let file = words.find(|it| {
            among(it, inline) || !(it.starts_with('-') || among(it, "run pipefail tsx"))
        });
        file.filter(|it| !among(it, inline))
    }
}

fn is_test_script(path: &str) -> bool {
    let is_test_word = |word| among(word, "smoke e2e acceptance");
    is_test_file(path) || path.to_lowercase().split(['/', '_', '-', '.']).any(is_test_word)
}

fn is_interpreter(program: &str) -> bool {
    let unversioned = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    program == "." || among(unversioned, INTERPRETERS)
}

fn is_shell(program: &str) -> bool {
    among(file_name(program), "sh bash zsh dash ksh")
}

fn calls(script: &str, folder: &str) -> Vec<Invocation> {
    let mut finder = InvocationFinder::default();
    finder.read(script, &resolve("", folder).unwrap_or_default(), true, 0);
    finder.calls
}

#[derive(Default)]
struct InvocationFinder {
    calls: Vec<Invocation>,
    /// Each variable's last value; for a loop's variable, the first of its list.
    variables: BTreeMap<String, String>,
}

impl InvocationFinder {
    fn read(&mut self, script: &str, start_folder: &str, is_verdict: bool, depth: usize) {
        // Each `cd` holds until the byte at which its shell ends.
        let mut folders: Vec<(usize, String)> = Vec::new();
        let script = Script::parse_code(script);
        let verdicts = Meaning::of(&script).verdicts;
        for command in script.commands() {
            let is_verdict = is_verdict && verdicts.contains(&command.start);
            while folders.pop_if(|(end, _)| *end <= command.start).is_some() {}
            let folder = folders.last().map_or(start_folder, |(_, folder)| folder).to_owned();
            let words: Vec<String> = command.words.iter().map(|word| self.expand(word)).collect();
            if words.iter().all(|word| word.contains('=') || among(word, "export local")) {
                let pairs = words.iter().filter_map(|word| word.split_once('='));
                self.variables.extend(pairs.map(|(name, value)| (name.into(), value.into())));
                continue;
            }
            if let [keyword, name, _, first, ..] = &words[..]
                && keyword == "for"
            {
                self.variables.insert(name.clone(), first.clone());
            }
            let Some((program, arguments)) = unwrapped(&words).split_first() else { continue };
            let inline_script = arguments.array_windows().find(|[flag, _]| {
                flag.starts_with('-') && !flag.starts_with("--") && flag.ends_with('c')
            });
            match (program.as_str(), arguments, inline_script) {
                ("cd" | "pushd", [.., target], _) => {
                    folders.push((command.shell_end, resolve(&folder, target).unwrap_or_default()));
                }
                ("popd", ..) => folders.push((command.shell_end, String::new())),
                (_, _, Some([_, inner])) if is_shell(program) && depth < MAX_NESTED_SHELLS => {
                    self.read(inner, &folder, is_verdict, depth + 1);
                }
                _ => {}
            }
            let arguments = [arguments, &command.inputs].concat();
            self.calls.push(Invocation { folder, program: program.clone(), arguments, is_verdict });
        }
    }

    /// Expands a variable that is the whole word, or the first folder of a path.
    fn expand(&self, word: &str) -> String {
        let (head, rest) = word.split_at(word.find('/').unwrap_or(word.len()));
        let name = head.strip_prefix('$').map(|name| name.trim_matches(['{', '}']));
        match name.and_then(|name| self.variables.get(name)) {
            Some(value) => format!("{value}{rest}"),
            None if name == Some("PWD") => format!(".{rest}"),
            None => word.to_owned(),
        }
    }
}

/// The command that is left after assignments, wrappers and `python -m`.
fn unwrapped(mut words: &[String]) -> &[String] {
    while let [first, rest @ ..] = words {
        let name = file_name(first);
        let second = rest.first().map_or("", String::as_str);
        let options = || rest.iter().take(4).take_while(|word| !word.ends_with(".py"));
        words = if name == "command" && among(second, "-v -V") {
            &[]
        } else if among(first, VALUED_OPTIONS)
            || among(&format!("{name}:{second}"), TWO_WORD_WRAPPERS)
        {
            rest.get(1..).unwrap_or_default()
        } else if among(name, WRAPPERS)
            || first.contains('=')
            || first.starts_with('-')
            || (first.starts_with(|c: char| c.is_ascii_digit()) && !first.contains('/'))
        {
            rest
        } else if is_interpreter(name)
            && name.starts_with("py")
            && let Some(at) = options().position(|word| word == "-m")
        {
            &rest[at + 1..]
        } else {
            break;
        };
    }
    words
}

/// The path relative to the repository, unless it leads outside.
fn resolve(folder: &str, path: &str) -> Option<String> {
    if path.is_empty() || path.starts_with(['/', '$', '~', '-']) {
        return None;
    }
    let mut names = Vec::new();
    for name in folder.split('/').chain(path.split('/')) {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()?),
            _ => names.push(name),
        }
    }
    Some(names.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scripts_that_run_tests() {
        for script in [
            "CI=1 timeout 60 uv run --with x pytest -q 2>&1 | tail",
            ".venv/bin/python3.12 -m unittest",
            "cargo +nightly test a",
            "cd web && npm run test:unit",
            "pnpm --filter web test",
            "make -C lib check",
            "out=\"$(npx -y vitest run)\"",
            "bash -ec 'go test ./...'",
            "if ! node --test; then exit 1; fi",
            "./test.sh",
            "sh -e tests/run.sh",
            "cd tests; python3 a.py",
            "for t in tests/*.sh; do sh \"$t\"; done",
            "cat <<'END'\nit's\nEND\necho $((1 << 2))\njust test",
        ] {
            assert!(runs_tests(script), "{script}");
        }
    }

    #[test]
    fn scripts_that_do_not() {
        for script in [
            "test \"$x\" = 3",
            "/usr/bin/test -f tests/a.py",
            "make install",
            "make -C tests clean",
            "grep version package.json",
            "grep -q foo tests/a.py",
            "./greet.sh",
            "python3 app.py tests/input.txt",
            "cargo run -- test",
            "npm install jest",
            "command -v pytest",
            "echo 'a; pytest' # && pytest",
            "cat <<-END\npytest\n\tEND",
            &"$( \"`".repeat(5000),
        ] {
            assert!(!runs_tests(script), "{script}");
        }
    }

    #[test]
    fn named_files_and_folders() {
        let tracked =
            "calc.py check.sh e2e/run.js smoke.sh test.sh test/a.js tests/a.py web/tests/b.js";
        let tracked = tracked.split(' ').map(String::from).collect();
        // Test scripts; other verdict scripts; folders; other paths.
        for (script, folder, wanted) in [
            ("./test.sh && python calc.py", None, "test.sh; calc.py;;"),
            (
                "bash -eo pipefail smoke.sh | tee log; node e2e/run.js",
                None,
                "smoke.sh e2e/run.js;;;",
            ),
            ("./test.sh >log 2>&1 || { cat log; exit 1; }", None, "test.sh;;;"),
            ("set +e; ./test.sh; code=$?; exit $code", None, "test.sh;;;"),
            ("if ! sh smoke.sh; then exit 1; fi", None, "smoke.sh;;;"),
            (
                "run() { timeout 5 ./test.sh; }; sh -c 'sh smoke.sh'; run",
                None,
                "test.sh smoke.sh;;;",
            ),
            ("./check.sh a | grep ok; test \"$(sh smoke.sh)\" = 1", None, ";;; check.sh smoke.sh"),
            ("./check.sh > out; diff out - <calc.py", None, ";;; check.sh calc.py"),
            (
                "diff <(./check.sh) a; ! ./test.sh; sh -n smoke.sh",
                None,
                ";;; check.sh test.sh smoke.sh",
            ),
            ("pytest tests/a.py::test_x; node --test test/a.js", None, ";;; tests/a.py test/a.js"),
            ("python3 -m unittest tests/a.py", None, ";;; tests/a.py"),
            ("python -m unittest discover -s tests", None, ";; tests;"),
            ("for t in tests/*.py; do python \"$t\"; done", None, ";; tests;"),
            ("jest tests/; sh ../test.sh", Some("web"), "test.sh;; web/tests;"),
            ("(cd web && node tests/b.js); ./test.sh", None, "test.sh web/tests/b.js;;; web"),
            ("npm test; test -f calc.py; echo tests; ./test_new.sh", None, ";;; calc.py"),
        ] {
            let lists: Vec<_> = wanted.split(';').collect();
            let set = |parts: &[usize]| {
                parts
                    .iter()
                    .flat_map(|it| lists[*it].split_whitespace())
                    .map(String::from)
                    .collect()
            };
            let wanted = NamedFiles {
                test_scripts: set(&[0]),
                verdict_scripts: set(&[0, 1]),
                folders: set(&[2]),
                paths: set(&[0, 1, 2, 3]),
            };
            assert_eq!(named_files(script, folder, &tracked), wanted, "{script}");
        }
    }
}
