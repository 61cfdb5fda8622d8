//! The command line. The flags that are settings come from the settings table.

use std::time::Duration;

use clap::Parser;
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

/// Says why a run went as it did, and proposes the edits that would help the next
#[derive(Parser)]
#[command(name = "retro", version, after_help = AFTER_HELP, max_term_width = 100)]
#[command(args_conflicts_with_subcommands = true, args = agent_flags())]
#[group(skip)]
pub struct RetroArgs {
    /// The run [default: the latest]
    pub stamp: Option<String>,
    /// Only what code can tell; calls no agent
    #[arg(long)]
    pub facts: bool,
    /// Print the patch: the edits that you kept, or else all
    #[arg(long, conflicts_with_all = ["facts", "json", "all"])]
    pub patch: bool,
    /// Print the facts and the findings as JSON
    #[arg(long)]
    pub json: bool,
    /// Compare all runs, and list what recurs; calls no agent
    #[arg(long, conflicts_with = "stamp")]
    pub all: bool,
    /// How long to try an edited check on the run's rounds; 0 runs none
    #[arg(long, value_name = "TIME", value_parser = parse_time, default_value = "10m")]
    pub replay_time: Duration,
}

fn agent_flags() -> Vec<clap::Arg> {
    settings::agent_keys().iter().flat_map(Key::flags).map(|it| it.help_heading("Agents")).collect()
}

fn parse_time(text: &str) -> Result<Duration, &'static str> {
    text::parse_duration(text).ok_or("give a time such as 90s or 30m")
}

#[test]
fn the_command_line_is_consistent() {
    <RetroArgs as clap::CommandFactory>::command().debug_assert();
}
