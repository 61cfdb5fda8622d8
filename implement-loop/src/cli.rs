//! The command line. Flags that are settings come from the settings table.

use std::path::PathBuf;

use clap::{Arg, ArgGroup, Args, CommandFactory, Parser, Subcommand};
use donewhen_shared::settings::{self, Key, Name};

use crate::view::Format;

const EXIT_CODES: &str = "\
Exit codes:
  0      done, or nothing to do
  1      could not go on; `resume` when the cause is fixed
  2      bad usage, brief or settings; nothing was created
  3      stopped short
  4      could not land or push; `land` or `push` tries again
  128+N  ended by signal N; `resume` goes on

Each setting is also DONEWHEN_<NAME>, or a key in .donewhen/config.toml or ~/.config/donewhen/config.toml.";

const COMMIT_ASSETS: &str = "Let the run branch hold the brief's files from outside the repository";

const AUTO_USAGE: &str = "implement-loop auto [OPTIONS] [TIME] [GOAL]
       implement-loop auto [OPTIONS] [TIME] last | '#N'
       implement-loop auto history | status | stop [all]";

/// Has coding agents work, unattended, until a brief's checks pass, then lands one commit
#[derive(Parser)]
#[command(name = "implement-loop", version, after_help = EXIT_CODES, max_term_width = 100)]
#[command(args_conflicts_with_subcommands = true)]
pub struct LoopCli {
    #[command(subcommand)]
    pub command: Option<LoopCommand>,
    /// The definitions of done [default: deliverable.md]
    pub brief: Option<PathBuf>,
    #[arg(long, help = COMMIT_ASSETS)]
    pub commit_assets: bool,
    #[command(flatten)]
    pub drive: DriveArgs,
}

#[derive(Subcommand)]
pub enum LoopCommand {
    /// Write a brief from one sentence, try its checks, and run it with no limit on rounds
    #[command(override_usage = AUTO_USAGE)]
    Auto(AutoArgs),
    /// Run several briefs, one after another, within one time and budget
    #[command(
        after_help = "Here --jobs is how many runs go at a time, and --time and --budget are for all of them."
    )]
    Queue(QueueArgs),
    /// One turn of one of a queue's entries
    #[command(hide = true)]
    QueueEntry { id: String, entry: usize },
    /// Check the working tree against a brief, whoever did the work
    #[command(args = flags_of(&[Name::Gate, Name::Budget, Name::Browser, Name::SetupTimeout]))]
    #[command(args = flags_under("Agents", settings::agent_keys()))]
    #[command(mut_arg("gate", |it| it.help("`agent` also calls the judges and the gate's agent [default: checks]")))]
    Check {
        #[command(flatten)]
        work: WorkArgs,
        #[command(flatten)]
        format: Format,
    },
    /// Give a run the brief as it now is, and keep the work
    Amend {
        #[command(flatten)]
        run: RunArg,
        #[arg(long, help = COMMIT_ASSETS)]
        commit_assets: bool,
    },
    /// Continue a run; a limit given here is how much more it may use
    #[command(after_help = "Here --rounds, --time and --budget say how much more the run may use.")]
    Resume(ResumeArgs),
    /// Show how a run stands, and all that waits for you
    Status(RunQuery),
    /// Follow a run live until it ends
    Watch(RunArg),
    /// List the project's runs, newest first
    History(Format),
    /// Leave a note that a builder gets before the run lands
    Steer {
        /// The note, in quotes
        text: String,
        #[command(flatten)]
        run: RunArg,
    },
    /// End the agent that is at work, and go on
    Skip(RunArg),
    /// Stop after the current round, and land the best tree
    Stop {
        #[command(flatten)]
        run: RunArg,
        /// Do not wait for the round
        #[arg(long)]
        now: bool,
        /// Every run of yours, at once
        #[arg(long, conflicts_with = "stamp")]
        all: bool,
    },
    /// Land a finished run that has not landed
    #[command(args = flags_of(&[Name::Message, Name::Signoff, Name::KeepBrief, Name::Push, Name::Pr]))]
    #[command(args = flags_of(&[Name::Remote, Name::SetupTimeout, Name::SignTimeout]))]
    Land(RunQuery),
    /// Push what is still missing: a run's branch, its commit, its pull request
    #[command(args = flags_of(&[Name::Push, Name::Remote]))]
    Push(RunArg),
    /// Print a run's report
    Report {
        #[command(flatten)]
        run: RunArg,
        /// Write it as one page, with the evidence and the diff
        #[arg(long, value_name = "FILE")]
        html: Option<String>,
    },
    /// Run a run's hard checks on a clean checkout of HEAD, against its starting code, with no model
    #[command(args = flags_of(&[Name::Browser, Name::SetupTimeout]))]
    Verify {
        #[command(flatten)]
        query: RunQuery,
        /// The checks of every run that landed here
        #[arg(long, conflicts_with = "stamp")]
        all: bool,
    },
    /// Write the plugin for Claude Code, Codex and Copilot, or install it in them
    Plugin(PluginArgs),
    /// Run a brief's checks each time that your own agent stops
    #[command(subcommand)]
    Hook(HookCommand),
    /// Write a workflow that runs each pushed brief
    #[command(args = flags_of(&[Name::Agent, Name::Pr]))]
    Ci {
        /// Where the workflow runs
        #[arg(value_parser = ["github"])]
        platform: String,
        /// Replace a workflow that is there
        #[arg(long, display_order = 100)]
        force: bool,
    },
    /// Approve the commands in the project's .donewhen/config.toml
    Trust {
        /// Also those that an older release stored on this run's branch
        stamp: Option<String>,
    },
    /// Show each role's model and effort, and how they did in past runs
    #[command(args = all_setting_flags())]
    Ventilate(Format),
    /// Check git, the agents, the sandbox and the settings
    #[command(args = all_setting_flags())]
    Doctor(Format),
    /// Remove what finished runs left on disk
    Clean,
    /// Run the loop on a small sample project; needs no agent
    #[command(args = all_setting_flags())]
    Demo(Format),
}

#[derive(Subcommand)]
pub enum HookCommand {
    /// Save a copy of a brief, and keep the agent working until its checks pass
    Arm(WorkArgs),
    /// What the agent runs as its stop hook; reads the hook's event on stdin
    Stop,
    /// Let the agent stop again
    Disarm,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct PluginArgs {
    /// Write it here, as a marketplace with the plugin in DIR/plugin
    #[arg(value_name = "DIR")]
    pub folder: Option<PathBuf>,
    /// Install it in each of those agents that is on PATH
    #[arg(long)]
    pub install: bool,
    /// Take it out of them again
    #[arg(long)]
    pub uninstall: bool,
}

#[derive(Args, Default)]
pub struct RunArg {
    /// The run [default: the latest]
    pub stamp: Option<String>,
}

/// A run, and how to print the answer about it.
#[derive(Args)]
pub struct RunQuery {
    #[command(flatten)]
    pub run: RunArg,
    #[command(flatten)]
    pub format: Format,
}

/// The flags of each command that drives a run.
#[derive(Args, Clone, Copy, Default)]
#[command(args = all_setting_flags())]
pub struct DriveArgs {
    #[command(flatten)]
    pub format: Format,
    /// Go on in the background
    #[arg(long)]
    pub detach: bool,
}

#[derive(Args)]
pub struct AutoArgs {
    /// A time such as 4h, 30m or 1.5h, then the goal; with none, it asks
    pub words: Vec<String>,
    /// A spec, issue or user story to start from; - reads stdin
    #[arg(long, value_name = "FILE")]
    pub from: Option<PathBuf>,
    #[arg(long, help = COMMIT_ASSETS)]
    pub commit_assets: bool,
    /// Make one run of it, however large the goal
    #[arg(long)]
    pub no_split: bool,
    #[command(flatten)]
    pub drive: DriveArgs,
    /// For `auto stop`
    #[arg(long, hide = true)]
    pub now: bool,
    /// For `auto stop` and `auto resume`
    #[arg(long, hide = true)]
    pub all: bool,
}

#[derive(Args)]
#[command(group = ArgGroup::new("work").required(true))]
pub struct QueueArgs {
    /// The briefs, in the order in which to run them
    #[arg(group = "work")]
    pub briefs: Vec<PathBuf>,
    /// The open issues that have this label; each gets a pull request
    #[arg(long, value_name = "LABEL", group = "work")]
    pub issues: Option<String>,
    /// Go on with a queue [default: the latest that has not finished]
    #[arg(long, value_name = "ID", group = "work")]
    pub resume: Option<Option<String>>,
    #[arg(long, help = COMMIT_ASSETS)]
    pub commit_assets: bool,
    #[command(flatten)]
    pub drive: DriveArgs,
    /// This is the process that `--detach` started
    #[arg(long, hide = true)]
    pub detached: bool,
}

/// Work that no run made, and the brief to hold it to.
#[derive(Args)]
pub struct WorkArgs {
    /// The definitions of done [default: deliverable.md]
    pub brief: Option<PathBuf>,
    /// Where the work began [default: where the branch left its upstream, or the brief's commit]
    #[arg(long, value_name = "REF")]
    pub base: Option<String>,
}

#[derive(Args, Default)]
pub struct ResumeArgs {
    #[command(flatten)]
    pub run: RunArg,
    /// After a conflict at landing, have a builder merge the work
    #[arg(long, conflicts_with = "all")]
    pub merge: bool,
    #[command(flatten)]
    pub drive: DriveArgs,
    /// Every interrupted or paused run of yours
    #[arg(long, conflicts_with = "stamp")]
    pub all: bool,
    /// Do not take over a run from another machine
    #[arg(long, hide = true)]
    pub leave_others: bool,
    /// This is the process that `--detach` started
    #[arg(long, hide = true)]
    pub detached: bool,
}

pub fn command_names() -> Vec<String> {
    LoopCli::command()
        .get_subcommands()
        .filter(|it| !it.is_hide_set())
        .map(|it| it.get_name().to_owned())
        .collect()
}

fn all_setting_flags() -> impl Iterator<Item = Arg> {
    flags_under("The run", settings::run_keys())
        .chain(flags_under("Agents", settings::agent_keys()))
}

fn flags_under(heading: &'static str, keys: Vec<Key>) -> impl Iterator<Item = Arg> {
    keys.into_iter().flat_map(|key| key.flags()).map(move |flag| flag.help_heading(heading))
}

fn flags_of(names: &[Name]) -> Vec<Arg> {
    let keys = settings::keys();
    keys.iter().filter(|key| Name::is_one_of(&key.name, names)).flat_map(Key::flags).collect()
}

#[test]
fn the_command_line_is_consistent() {
    LoopCli::command().debug_assert();
}
