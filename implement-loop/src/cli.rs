//! The command line. Flags that are settings come from their keys.

use clap::{Arg, Command, value_parser};
use donewhen_shared::program::switch;
use donewhen_shared::settings::{self, Key, Name};

const EXIT_CODES: &str = "\
Exit codes:
  0      done, or nothing to do
  1      could not go on; `resume` when the cause is mended
  2      bad usage, brief or settings; nothing was created
  3      stopped short
  4      could not land; `land` tries again
  128+N  ended by signal N; `resume` goes on

Each setting is also DONEWHEN_<NAME>, or a key in .donewhen/config.toml or ~/.config/donewhen/config.toml.";

const LANDING: [Name; 7] = [
    Name::Message,
    Name::KeepBrief,
    Name::Push,
    Name::Pr,
    Name::Remote,
    Name::SetupTimeout,
    Name::SignTimeout,
];

pub fn command() -> Command {
    let brief =
        Arg::new("brief").value_name("BRIEF").value_parser(value_parser!(std::path::PathBuf));
    let on_run = |name, about| Command::new(name).about(about).arg(stamp());
    let steer = Command::new("steer").about("Leave a note for the next builder");
    with_run_flags(Command::new("implement-loop"))
        .version(env!("CARGO_PKG_VERSION"))
        .about("Has coding agents work, unattended, until a brief's checks pass, then lands one commit")
        .after_help(EXIT_CODES)
        .max_term_width(100)
        .args_conflicts_with_subcommands(true)
        .arg(brief.help("The definitions of done [default: deliverable.md]"))
        .subcommands([
            auto(),
            with_run_flags(on_run("resume", "Go on with a run, or give one that stopped short more room"))
                .after_help("Here --rounds, --time and --budget say how much more the run may use.")
                .arg(switch("all", "Every interrupted or paused run of yours").conflicts_with("stamp"))
                .arg(switch("leave-others", "").hide(true))
                .arg(switch("detached", "").hide(true)),
            on_run("status", "Show how a run stands, and which others are under way").arg(json()),
            on_run("watch", "Follow a run live until it ends"),
            Command::new("history").about("List the project's runs, newest first").arg(json()),
            steer.arg(Arg::new("text").value_name("TEXT").required(true)).arg(stamp()),
            on_run("skip", "End the agent that is at work, and go on"),
            on_run("stop", "Stop after the current round, and land the best tree")
                .arg(switch("now", "Do not wait for the round"))
                .arg(switch("all", "Every run of yours, at once").conflicts_with("stamp")),
            on_run("land", "Land a finished run that has not landed").arg(json()).args(flags(
                &settings::run_keys(),
                |name| Name::is_one_of(name, &LANDING),
            )),
            on_run("push", "Push what a run has not: its branch, its commit, its pull request")
                .args(flags(&settings::run_keys(), |name| Name::is_one_of(name, &[Name::Push, Name::Remote]))),
            on_run("report", "Print a run's report").arg(
                (Arg::new("html").long("html").value_name("FILE"))
                    .help("Write it as one page, with the evidence and the diff"),
            ),
            on_run("verify", "Run a run's hard checks on a clean checkout of HEAD, with no model")
                .arg(json())
                .args(flags(&settings::run_keys(), |name| name == Name::SetupTimeout.as_str())),
            Command::new("ci")
                .about("Write a workflow that runs each pushed brief")
                .arg(Arg::new("platform").value_name("PLATFORM").required(true).value_parser(["github"]))
                .args(flags(&settings::keys(), |name| Name::is_one_of(name, &[Name::Agent, Name::Pr])))
                .arg(switch("force", "Replace a workflow that is there")),
            with_settings(Command::new("ventilate").arg(json()))
                .about("Show each role's model and effort, and how they did in past runs"),
            with_settings(Command::new("doctor").arg(json()))
                .about("Check git, the agents, the sandbox and the settings"),
            Command::new("clean").about("Remove what finished runs left on disk"),
            with_settings(Command::new("demo"))
                .about("Run the loop on a small sample project; needs no agent")
                .arg(json()),
        ])
}

fn auto() -> Command {
    let words = Arg::new("words").value_name("WORDS").num_args(1..);
    with_run_flags(Command::new("auto"))
        .about("Draft and prove a brief from one sentence, then run it with no round cap")
        .override_usage(
            "implement-loop auto [OPTIONS] [TIME] [GOAL]\n       \
             implement-loop auto [OPTIONS] [TIME] last | '#N'\n       \
             implement-loop auto history | status | stop [all]",
        )
        .arg(words.help("A time such as 4h, 30m or 1.5h, then the goal; with none, it asks"))
        .args(["now", "all"].map(|name| switch(name, "").hide(true)))
}

/// The flags of a command that drives a run.
fn with_run_flags(command: Command) -> Command {
    with_settings(command.arg(json()).arg(switch("detach", "Go on in the background")))
}

fn with_settings(command: Command) -> Command {
    let under = |heading: &'static str, keys: &[Key]| {
        flags(keys, |_| true).into_iter().map(move |flag| flag.help_heading(heading))
    };
    command
        .args(under("The run", &settings::run_keys()))
        .args(under("Agents", &settings::agent_keys()))
}

fn flags(keys: &[Key], wanted: impl Fn(&str) -> bool) -> Vec<Arg> {
    keys.iter().filter(|key| wanted(&key.name)).flat_map(Key::flags).collect()
}

fn stamp() -> Arg {
    Arg::new("stamp").value_name("STAMP").help("The run [default: the latest]")
}

fn json() -> Arg {
    switch("json", "Print the result as JSON")
}

#[test]
fn the_command_line_is_consistent() {
    command().debug_assert();
}
