//! The command line.

use std::path::PathBuf;

use clap::{Arg, Args, Parser, Subcommand};
use donewhen_shared::settings::{self, Key, Name};

const AFTER_HELP: &str = "\
Examples:
  deliverable \"show an unread count on the bell\" --asset bell.png
  deliverable --from docs/spec.md
  deliverable revise \"cap the badge at 99\"

Exit codes:
  0      done
  1      could not go on; the same command resumes
  2      bad usage or settings, or a brief with a problem
  128+N  ended by signal N; the same command resumes";

const OUT_HELP: &str = "The brief [default: deliverable.md]";

/// Settles what "done" means, as a brief whose checks have been tried
#[derive(Parser)]
#[command(name = "deliverable", version, after_help = AFTER_HELP, max_term_width = 100)]
#[command(args_conflicts_with_subcommands = true)]
pub struct DeliverableArgs {
    #[command(flatten)]
    pub wanted: GoalArgs,
    #[command(flatten)]
    pub drafting: DraftingArgs,
    #[command(subcommand)]
    pub command: Option<DeliverableCommand>,
}

#[derive(Args)]
pub struct GoalArgs {
    /// What you want, in your own words and language
    pub goal: Vec<String>,
    /// A spec, issue or user story to start from; - reads stdin
    #[arg(long, value_name = "FILE")]
    pub from: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum DeliverableCommand {
    /// Lint a brief and try its checks; needs no agent, but for --shortcuts
    Check(CheckBriefArgs),
    /// Change a brief, in words
    Revise {
        /// What should change
        #[arg(required = true)]
        text: Vec<String>,
        #[command(flatten)]
        drafting: DraftingArgs,
    },
    /// Write a large goal as several briefs, for `implement-loop queue`
    #[command(mut_arg("out", |it| it.value_name("FOLDER").help("Where they go [default: milestones]")))]
    Split {
        #[command(flatten)]
        wanted: GoalArgs,
        #[command(flatten)]
        drafting: DraftingArgs,
    },
    /// Write a template to fill in; needs no agent
    New {
        #[arg(long, value_name = "FILE", help = OUT_HELP)]
        out: Option<PathBuf>,
    },
}

#[derive(Args)]
#[command(args = setting_flags(&[]))]
pub struct CheckBriefArgs {
    #[arg(help = OUT_HELP)]
    pub brief: Option<PathBuf>,
    /// Run none of its commands
    #[arg(long)]
    pub no_run: bool,
    /// Have an agent try to pass its checks with a wrong build
    #[arg(long = "shortcuts", conflicts_with = "no_run")]
    pub with_shortcuts: bool,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
#[command(args = setting_flags(&[Name::Shortcuts]))]
pub struct DraftingArgs {
    /// A mock-up, screenshot or link to keep with the brief; may be repeated
    #[arg(long, value_name = "FILE|URL")]
    pub asset: Vec<String>,
    /// Ask nothing: take every recommendation, and run the checks
    #[arg(long, short)]
    pub yes: bool,
    #[arg(long, value_name = "FILE", help = OUT_HELP)]
    pub out: Option<PathBuf>,
    /// Commit a spec or an asset that comes from outside the repository
    #[arg(long)]
    pub commit_assets: bool,
    /// Write the brief, but do not commit it
    #[arg(long)]
    pub no_commit: bool,
    /// Commit the brief, but do not push it
    #[arg(long)]
    pub no_push: bool,
}

fn setting_flags(more: &[Name]) -> Vec<Arg> {
    let names = [&[Name::Budget, Name::Browser], more].concat();
    let of_runs = settings::run_keys().into_iter().filter(|key| Name::is_one_of(&key.name, &names));
    let keys = [settings::agent_keys(), of_runs.collect()].concat();
    keys.iter().flat_map(Key::flags).map(|flag| flag.help_heading("Agents")).collect()
}
