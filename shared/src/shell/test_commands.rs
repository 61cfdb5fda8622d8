//! Finds out from a script's commands whether it runs tests, and which ones it names.

use std::collections::{BTreeMap, BTreeSet};

use globset::GlobBuilder;

use super::script::Script;
use crate::test_results::files::{among, file_name, is_test_file, is_test_folder};

const RUNNERS: &str = "pytest py.test unittest nose2 nosetests tox nox jest vitest mocha ava tap \
    jasmine karma rspec cucumber behave phpunit pest ctest bats prove gotestsum ginkgo busted";
/// These run tests when given a task that is named so.
const TASK_RUNNERS: &str = "npm pnpm yarn bun deno make gmake just task rake rails cargo go dotnet \
    mvn mvnw gradle gradlew mix swift zig dart flutter composer sbt stack cabal lein bazel meson \
    ninja playwright turbo nx ng hatch pdm poe mise xcodebuild manage.py setup.py artisan";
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

/// The tests that a command names, relative to the repository.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct NamedTests {
    pub files: BTreeSet<String>,
    pub folders: BTreeSet<String>,
}

/// A simple command without its wrappers, and the folder that it starts in.
struct Invocation {
    folder: String,
    program: String,
    arguments: Vec<String>,
}

/// Whether the script starts a test runner or executes a test file.
pub fn runs_tests(script: &str) -> bool {
    calls(script, "").iter().any(Invocation::runs_tests)
}

/// The tracked test files and test folders that the script names, when started in `folder`.
pub fn named_tests(script: &str, folder: Option<&str>, tracked: &BTreeSet<String>) -> NamedTests {
    let mut named = NamedTests::default();
    for call in calls(script, folder.unwrap_or("")) {
        if among(&call.program, "echo printf") {
            continue;
        }
        let is_unittest = call.program == "unittest";
        // A bare `test` is the builtin as a program, and a task's name after a task runner.
        let takes_tasks = among(file_name(&call.program), TASK_RUNNERS);
        let program = Some(&call.program).filter(|program| program.contains(['/', '.']));
        for word in program.into_iter().chain(&call.arguments) {
            if takes_tasks && among(word, "test tests spec e2e") {
                continue;
            }
            let word =
                word.strip_prefix('-').and_then(|it| it.split_once('=')).map_or(&**word, |it| it.1);
            let word = word.split(':').next().unwrap_or(word).trim_end_matches("/...");
            if let Some(path) = resolve(&call.folder, word) {
                named.add(&path, tracked);
            }
            if is_unittest {
                named.add_module(&call.folder, word, tracked);
            }
        }
    }
    named
}

impl NamedTests {
    fn add(&mut self, path: &str, tracked: &BTreeSet<String>) {
        if tracked.contains(path) {
            self.files.extend(is_test_file(path).then(|| path.to_owned()));
            return;
        }
        let wild = path.find(['*', '?', '[', '{', '$']);
        let folder = wild.map_or(path, |at| path[..at].rsplit_once('/').map_or("", |it| it.0));
        let prefix = format!("{folder}/");
        let mut inside = tracked.range(prefix.clone()..).take_while(|it| it.starts_with(&prefix));
        let is_spec = folder.split('/').any(|name| among(name, "spec specs"));
        if (is_test_folder(folder) || is_spec) && inside.any(|file| is_test_file(file)) {
            self.folders.insert(folder.to_owned());
        } else if wild.is_some()
            && is_test_file(path)
            && let Ok(glob) = GlobBuilder::new(path).literal_separator(true).build()
        {
            let glob = glob.compile_matcher();
            let matched = tracked.iter().filter(|file| glob.is_match(file) && is_test_file(file));
            self.files.extend(matched.cloned());
        }
    }

    /// `tests.test_calc.Sums.test_zero` names `tests/test_calc.py`.
    fn add_module(&mut self, folder: &str, module: &str, tracked: &BTreeSet<String>) {
        let mut path = String::new();
        for name in module.split('.') {
            path.push_str(name);
            if let Some(file) = resolve(folder, &format!("{path}.py")) {
                self.add(&file, tracked);
            }
            path.push('/');
        }
    }
}

impl Invocation {
    fn runs_tests(&self) -> bool {
        let program = file_name(&self.program);
        let has = |list| self.arguments.iter().any(|word| among(word, list));
        let is_test = |word: &str| {
            let outside = || file_name(word).to_owned();
            is_test_file(&resolve(&self.folder, word).unwrap_or_else(outside))
        };
        if among(program, RUNNERS) {
            return !has("--version --help");
        }
        if among(program, TASK_RUNNERS) && self.has_test_task(program) {
            return true;
        }
        if is_interpreter(program) || (program == "go" && has("run")) {
            let mut operands =
                self.arguments.iter().filter(|it| !it.starts_with('-') && *it != "run");
            let file = operands.find(|word| word.contains(['.', '/']));
            let only_reads = has("-c --eval --check") || (is_shell(program) && has("-n"));
            let inline = has("-e -p") && !is_shell(program);
            return has("--test") || (!only_reads && !inline && file.is_some_and(|it| is_test(it)));
        }
        self.program.contains('/') && !self.program.ends_with("/bin/test") && is_test(&self.program)
    }

    fn has_test_task(&self, program: &str) -> bool {
        let own = self.arguments.split(|word| word == "--").next().unwrap_or_default();
        let is_value = |at: usize| at > 0 && among(&own[at - 1], VALUED_OPTIONS);
        let tasks: Vec<&str> = (own.iter().enumerate())
            .filter(|(at, word)| {
                !word.starts_with(['-', '+']) && !word.contains('=') && !is_value(*at)
            })
            .map(|(_, word)| word.as_str())
            .collect();
        let Some(first) = tasks.first() else { return false };
        if among(program, "cargo go dotnet") {
            return among(first, "test t nextest llvm-cov tarpaulin");
        }
        if among(program, "npm pnpm yarn bun") && among(first, "install i add remove ls view") {
            return false;
        }
        let checks = among(program, "make gmake just task gradle gradlew mvn mvnw ninja");
        tasks.iter().any(|task| {
            let is_named = |part| among(part, "test tests spec e2e") || among(part, RUNNERS);
            task.starts_with("test")
                || task.ends_with("Test")
                || task.split([':', '-', '_']).any(is_named)
                || (checks && among(task, "check verify"))
                || (program == "npm" && *task == "t")
        })
    }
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
    finder.read(script, &resolve("", folder).unwrap_or_default(), 0);
    finder.calls
}

#[derive(Default)]
struct InvocationFinder {
    calls: Vec<Invocation>,
    /// Each variable's last value; for a loop's variable, the first of its list.
    variables: BTreeMap<String, String>,
}

impl InvocationFinder {
    fn read(&mut self, script: &str, start_folder: &str, depth: usize) {
        // Each `cd` holds until the byte at which its shell ends.
        let mut folders: Vec<(usize, String)> = Vec::new();
        for command in Script::parse(script).commands() {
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
                    self.read(inner, &folder, depth + 1);
                }
                _ => {
                    let (program, arguments) = (program.clone(), arguments.to_vec());
                    self.calls.push(Invocation { folder, program, arguments });
                }
            }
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
            || (is_interpreter(name) && among(file_name(second), "manage.py setup.py artisan"))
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
            "python manage.py test",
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
            "calc.py test.sh test_calc.py test/a.js tests/a.py tests/test_calc.py web/tests/b.js";
        let tracked = tracked.split(' ').map(String::from).collect();
        for (script, folder, files, folders) in [
            ("./test.sh && python calc.py", None, "test.sh", ""),
            ("pytest tests/a.py::test_x", None, "tests/a.py", ""),
            ("python -m unittest test_calc calc", None, "test_calc.py", ""),
            ("python -m unittest tests.test_calc.A.test_b", None, "tests/test_calc.py", ""),
            ("python -m unittest discover -s tests", None, "", "tests"),
            ("for t in tests/*.py; do python \"$t\"; done", None, "", "tests"),
            ("pytest test_*.py", None, "test_calc.py", ""),
            ("jest tests/; sh ../test.sh", Some("web"), "test.sh", "web/tests"),
            ("(cd web && node tests/b.js); ./test.sh", None, "test.sh web/tests/b.js", ""),
            ("npm test; test -f calc.py; echo tests; ./test_new.sh", None, "", ""),
        ] {
            let set = |list: &str| list.split_whitespace().map(String::from).collect();
            let wanted = NamedTests { files: set(files), folders: set(folders) };
            assert_eq!(named_tests(script, folder, &tracked), wanted, "{script}");
        }
    }
}
