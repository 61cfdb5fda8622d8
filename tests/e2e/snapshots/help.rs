//! `--help` of each program and of each subcommand.

use super::assert_snapshot;
use crate::harness::Project;

#[test]
fn help_of_each_program_and_subcommand() {
    let project = Project::new();
    let programs = [
        ("deliverable", env!("CARGO_BIN_EXE_deliverable")),
        ("implement-loop", env!("CARGO_BIN_EXE_implement-loop")),
        ("retro", env!("CARGO_BIN_EXE_retro")),
    ];
    for (name, path) in programs {
        let help = |args: &[&str]| {
            let finished = project.launch(project.command(path).args(args).arg("--help")).wait();
            finished.exits(0).stdout.clone()
        };
        let overview = help(&[]);
        assert_snapshot(&format!("help-{name}"), &overview);
        for subcommand in subcommands(&overview) {
            assert_snapshot(&format!("help-{name}-{subcommand}"), &help(&[subcommand]));
        }
    }
}

/// The names under `Commands:`, without clap's own `help`.
fn subcommands(help: &str) -> impl Iterator<Item = &str> {
    let section = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let rows = section.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    rows.filter_map(|row| row.split_whitespace().next()).filter(|name| *name != "help")
}
