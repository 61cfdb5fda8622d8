//! The command line. Flags that are settings come from their keys.

use clap::{Arg, Command};
use donewhen_shared::program::switch;
use donewhen_shared::settings::{self, Key};
use donewhen_shared::text;

const AFTER_HELP: &str = "\
On a terminal, retro goes through its findings with you, and saves what you keep
as a patch. It never changes the repository.

Exit codes:
  0      done, with or without findings
  1      could not go on (the agent, git)
  2      bad usage or settings, or no such run
  128+N  ended by signal N";

pub fn command() -> Command {
    let agent_keys = settings::agent_keys();
    let time = |typed: &str| text::parse_duration(typed).ok_or("give a time such as 90s or 30m");
    Command::new("retro")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Says why a run went as it did, and proposes the edits that would help the next")
        .after_help(AFTER_HELP)
        .max_term_width(100)
        .args_conflicts_with_subcommands(true)
        .args([
            Arg::new("stamp").value_name("STAMP").help("The run [default: the latest]"),
            switch("facts", "Only what code can tell; calls no agent"),
            switch("patch", "Print the patch: the edits that you kept, or else all")
                .conflicts_with_all(["facts", "json", "all"]),
            switch("json", "Print the facts and the findings as JSON"),
            switch("all", "Compare all runs, and list what recurs; calls no agent")
                .conflicts_with("stamp"),
            Arg::new("replay-time")
                .long("replay-time")
                .value_name("TIME")
                .value_parser(time)
                .default_value("10m")
                .help("How long to try an edited check on the run's rounds; 0 runs none"),
        ])
        .args(agent_keys.iter().flat_map(Key::flags).map(|flag| flag.help_heading("Agents")))
}

#[test]
fn the_command_line_is_consistent() {
    command().debug_assert();
}
