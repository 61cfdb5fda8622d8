//! The command line.

use std::path::PathBuf;

use clap::{Arg, ArgAction, Command, value_parser};
use donewhen_shared::program::switch;
use donewhen_shared::settings::{self, Key};

const AFTERWORD: &str = "\
Examples:
  deliverable \"show an unread count on the bell\" --asset bell.png
  deliverable --from docs/spec.md
  deliverable revise \"cap the badge at 99\"

Exit codes:
  0      done
  1      could not go on; the same command resumes
  2      bad usage or settings, or a brief with a problem
  128+N  ended by signal N; the same command resumes";

pub fn command() -> Command {
    let goal = words("goal", "GOAL").help("What you want, in your own words and language");
    let from = path("from").long("from").help("A spec, issue or user story to start from");
    let check = Command::new("check")
        .about("Lint a brief and try its checks; needs no agent")
        .arg(path("brief").value_name("BRIEF").help("[default: deliverable.md]"))
        .arg(switch("no-run", "Run none of its commands"))
        .arg(switch("json", "Print the result as JSON"));
    let revise = Command::new("revise").about("Change a brief, in words");
    let revise = revise.arg(words("text", "TEXT").required(true).help("What should change"));
    drafting(Command::new("deliverable").arg(goal).arg(from))
        .version(env!("CARGO_PKG_VERSION"))
        .about("Settles what \"done\" means, as a brief whose checks have been tried")
        .after_help(AFTERWORD)
        .max_term_width(100)
        .args_conflicts_with_subcommands(true)
        .subcommands([
            check,
            drafting(revise),
            Command::new("new").about("Write a template to fill in; needs no agent").arg(out()),
        ])
}

fn drafting(command: Command) -> Command {
    let asset = Arg::new("asset").long("asset").value_name("FILE|URL").action(ArgAction::Append);
    let budget = settings::run_keys().into_iter().filter(|key| key.name == "budget");
    let keys = [settings::agent_keys(), budget.collect()].concat();
    command
        .arg(asset.help("A mock-up, screenshot or link to keep with the brief; may be repeated"))
        .arg(switch("yes", "Ask nothing: take every recommendation, and run the checks").short('y'))
        .arg(out())
        .arg(switch("no-commit", "Write the brief, but do not commit it"))
        .arg(switch("no-push", "Commit the brief, but do not push it"))
        .args(keys.iter().flat_map(Key::flags).map(|flag| flag.help_heading("Agents")))
}

fn out() -> Arg {
    path("out").long("out").help("The brief [default: deliverable.md]")
}

fn path(name: &'static str) -> Arg {
    Arg::new(name).value_name("FILE").value_parser(value_parser!(PathBuf))
}

fn words(name: &'static str, shown: &'static str) -> Arg {
    Arg::new(name).value_name(shown).num_args(1..)
}

#[test]
fn the_command_line_is_consistent() {
    command().debug_assert();
}
