//! Completions and man pages work, and the manual names every flag and has no dead link.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::harness::{Finished, Project, has};

const PROGRAMS: [(&str, &str); 3] = [
    (env!("CARGO_BIN_EXE_deliverable"), "--asset"),
    (env!("CARGO_BIN_EXE_implement-loop"), "--rounds"),
    (env!("CARGO_BIN_EXE_retro"), "--facts"),
];

fn run(project: &Project, program: &str, args: &[&str]) -> Finished {
    project.launch(project.command(program).args(args)).wait()
}

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|it| it == "md"));
    let read = |path| fs::read_to_string(&path).map(|text| (path, text)).unwrap();
    pages.chain([root.join("README.md")]).map(read).collect()
}

/// The first group of each match of `pattern`.
fn captures<'a>(pattern: &str, text: &'a str) -> BTreeSet<&'a str> {
    let pattern = Regex::new(pattern).unwrap();
    pattern.captures_iter(text).map(|groups| groups.get(1).unwrap().as_str()).collect()
}

#[test]
fn bash_completes_each_programs_flags() {
    let project = Project::new();
    for (program, flag) in PROGRAMS {
        let name = program.rsplit('/').next().unwrap();
        let script = run(&project, program, &["completions", "bash"]).exits(0).stdout.clone();
        let ask = format!(
            "COMP_WORDS=({name} {0}); COMP_CWORD=1; set -- $(complete -p {name})
            ${{@: -2:1}} {name} {0} {name}; echo $COMPREPLY",
            &flag[..5]
        );
        assert_eq!(project.write("ask", script + &ask).sh("bash ask"), flag);
        for shell in ["zsh", "fish"] {
            run(&project, program, &["completions", shell]).exits(0).says(&flag[2..]);
        }
    }
}

#[test]
fn each_program_has_a_man_page_for_each_command() {
    let project = Project::new();
    for (program, flag) in PROGRAMS {
        run(&project, program, &["man"]).exits(0).says(".TH").says(&flag[2..]);
        run(&project, program, &["man", "man1"]).exits(0);
        run(&project, program, &["man", "README.md/man1"]).exits(2).says("could not write");
    }
    has(&project.read("man1/implement-loop-resume.1"), "how much more");
    has(&project.read("man1/deliverable-check.1"), "Lint a brief");
}

#[test]
fn the_manual_names_every_flag() {
    let project = Project::new();
    for (program, _) in PROGRAMS {
        run(&project, program, &["man", "man1"]).exits(0);
    }
    let man_pages = project.sh("cat man1/*").replace(r"\-", "-");
    let manual: String = pages().into_iter().map(|(_, text)| text).collect();
    let flags = captures(r"\\fB--([a-z-]+)", &man_pages);
    assert!(flags.contains("rounds"), "{flags:?}");

    // Whole names are compared, so that `--prices` does not stand in for `--pr`. A setting's flag
    // may be documented as the setting, in the first column of a table.
    let documented_flags = captures(r"(?:^|[^\w-])--([\w-]+)", &manual);
    let first_columns = captures(r"(?m)^\|([^|]*)\|", &manual);
    let documented_settings: BTreeSet<_> =
        first_columns.iter().flat_map(|cell| captures(r"`([\w-]+)`", cell)).collect();
    let is_documented = |flag: &str| {
        documented_flags.contains(flag)
            || documented_settings.contains(flag.trim_start_matches("no-"))
    };
    assert_eq!(Vec::from_iter(flags.into_iter().filter(|flag| !is_documented(flag))), [""; 0]);
}

#[test]
fn the_manuals_links_lead_somewhere() {
    let anchor = |heading: &str| {
        let kept = heading.chars().filter(|c| c.is_alphanumeric() || " -".contains(*c));
        kept.collect::<String>().trim().to_lowercase().replace(' ', "-")
    };
    for (page, text) in pages() {
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, part) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let text = fs::read_to_string(&target).unwrap_or_default();
            let mut headings = text.lines().filter(|line| line.starts_with('#'));
            let found = part.is_empty() || headings.any(|heading| anchor(heading) == part);
            assert!(target.exists() && found, "{}: {link}", page.display());
        }
    }
}
