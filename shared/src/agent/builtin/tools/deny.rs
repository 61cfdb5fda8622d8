//! Refuses commands that no task needs. This catches mistakes; only the sandbox enforces limits.

use std::path::{Path, PathBuf};

use crate::agent::workspace::real_path;
use crate::env::Env;
use crate::shell::{Script, SimpleCommand};

/// Words after which the real command is still to come.
const PREFIXES: [&str; 8] = ["command", "env", "exec", "nice", "nohup", "time", "timeout", "xargs"];

/// Why `script` may not run. It starts in `roots[0]`, and may delete only within `roots` and the
/// temporary folders.
pub fn refusal(script: &str, roots: &[PathBuf], env: &Env) -> Option<&'static str> {
    refusal_in(script, roots[0].clone(), roots, env)
}

fn refusal_in(
    script: &str,
    mut folder: PathBuf,
    roots: &[PathBuf],
    env: &Env,
) -> Option<&'static str> {
    for SimpleCommand { words, .. } in Script::parse(script).commands() {
        let is_prefix = |word: &&String| {
            PREFIXES.contains(&word.as_str())
                || word.contains('=')
                || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        };
        let words: Vec<_> = words.iter().skip_while(is_prefix).map(String::as_str).collect();
        let Some((program, args)) = words.split_first() else { continue };
        let mut operands = args.iter().copied().filter(|arg| !arg.starts_with('-'));
        let has_flag = |letters: &[char]| {
            args.iter()
                .any(|arg| arg.starts_with('-') && !arg.starts_with("--") && arg.contains(letters))
        };
        match program.rsplit('/').next().unwrap_or_default() {
            "sudo" | "su" | "doas" | "pkexec" => {
                return Some("commands run as the user, never as root");
            }
            "git" if git_subcommand(args) == Some("push") => {
                return Some("nothing is pushed from here");
            }
            "cd" => folder = path_of(operands.next().unwrap_or("~"), &folder, env),
            "rm" if has_flag(&['r', 'R']) || args.contains(&"--recursive") => {
                let mut paths = operands.map(|operand| path_of(operand, &folder, env));
                if !paths.all(|path| may_delete(&path, roots, env)) {
                    return Some("it deletes outside the working folder");
                }
            }
            "sh" | "bash" | "zsh" if has_flag(&['c']) => {
                let inner = operands.find_map(|it| refusal_in(it, folder.clone(), roots, env));
                if inner.is_some() {
                    return inner;
                }
            }
            _ => {}
        }
    }
    None
}

fn git_subcommand<'a>(args: &[&'a str]) -> Option<&'a str> {
    match args {
        ["-C" | "-c" | "--git-dir" | "--work-tree", _, rest @ ..] => git_subcommand(rest),
        [option, rest @ ..] if option.starts_with('-') => git_subcommand(rest),
        _ => args.first().copied(),
    }
}

/// Where a word points, as far as can be told without running anything.
fn path_of(word: &str, folder: &Path, env: &Env) -> PathBuf {
    let (first, rest) = word.split_once('/').unwrap_or((word, ""));
    let name = if first == "~" { Some("HOME") } else { first.strip_prefix('$') };
    let name = name.map(|name| name.trim_matches(['{', '}'])).filter(|name| *name != "PWD");
    name.and_then(|name| env.get(name)).map_or(folder.join(word), |it| folder.join(it).join(rest))
}

fn may_delete(path: &Path, roots: &[PathBuf], env: &Env) -> bool {
    let Some(path) = real_path(path) else { return !path.iter().any(|part| part == "..") };
    let below = |folder: &Path| path.starts_with(folder) && path != folder;
    if roots.iter().any(|root| below(root)) {
        return true;
    }
    // A home or a checkout may itself lie in a temporary folder.
    let home = env.get("HOME").and_then(|home| real_path(Path::new(home)));
    let overlaps = |it: &PathBuf| it.starts_with(&path) || path.starts_with(it);
    let mut temporary = ["/tmp", "/var/tmp"].into_iter().chain(env.get("TMPDIR"));
    temporary.any(|folder| {
        real_path(Path::new(folder)).is_some_and(|it| below(&it) && path != it.join("*"))
    }) && !roots.iter().chain(&home).any(overlaps)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only reads the script: nothing is run.
    fn is_refused(script: &str) -> bool {
        let env = Env::new([("HOME", "/nowhere/home")]);
        refusal(script, &["/nowhere/checkout".into()], &env).is_some()
    }

    #[test]
    fn pushes_root_and_deleting_outside_are_refused() {
        for script in [
            "git push",
            "make && A=1 git -C . --no-pager push origin",
            "if true; then /usr/bin/sudo make; fi",
            "echo $(timeout 5 sudo id)",
            "bash -lc 'git push'",
            "! time git push",
            "while sudo true; do { make; }; done",
            "rm -rf /",
            "rm -fr build ~/code",
            "rm -r -f \"$HOME\"",
            "rm --recursive ../other",
            "cd /nowhere && rm -rf *",
            "rm -rf /tmp/*",
            "cat <<EOF\nx\nEOF\ngit push",
        ] {
            assert!(is_refused(script), "{script}");
        }
    }

    #[test]
    fn everyday_commands_are_not() {
        for script in [
            "git stash push; git log --grep push",
            "echo 'a; sudo b' \"git push\" # ; sudo",
            "cat > README.md <<'EOF'\nsudo make install\nEOF",
            "rm -rf build node_modules/* \"$out\" 2>/dev/null",
            "rm -rf /nowhere/checkout/dist /tmp/scratch-1 > /dev/null 2>&1",
            "cd sub && rm -rf target",
        ] {
            assert!(!is_refused(script), "{script}");
        }
    }
}
