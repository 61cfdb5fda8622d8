//! The commands. Each returns the exit code.

mod all_projects;
mod amend;
mod auto;
mod check;
mod ci;
mod clean;
mod context;
mod control;
mod demo;
mod doctor;
mod drafted;
mod drive;
mod hook;
mod inbox;
mod land;
mod locked_run;
mod lookup;
mod plugin;
mod queue;
mod report;
mod resume;
mod start;
mod status;
mod trust;
mod ventilate;
mod verify;
mod watch;

use clap::{ArgMatches, FromArgMatches};
use donewhen_shared::{Context, Result};

use crate::cli::{HookCommand, LoopCli, LoopCommand};
use crate::store::Request;
use crate::view;
use context::CommandContext;

pub fn dispatch(matches: ArgMatches) -> Result<u8> {
    let cli = LoopCli::from_arg_matches(&matches).context("read the arguments")?;
    let context = CommandContext::new(matches)?;
    let result = run_command(cli, &context);
    // A run has taken its notices for its card, so these are of commands such as `verify`.
    for notice in context.runner.sandbox.take_notices() {
        view::tell(&format!("! {notice}"));
    }
    result
}

fn run_command(cli: LoopCli, context: &CommandContext) -> Result<u8> {
    let Some(command) = cli.command else {
        return start::start(context, cli.brief, cli.commit_assets, cli.drive);
    };
    match command {
        LoopCommand::Auto(args) => match auto::as_other_command(&args)? {
            Some(matches) => dispatch(matches),
            None => auto::auto(context, &args),
        },
        LoopCommand::Queue(args) => queue::queue(context, &args),
        LoopCommand::QueueEntry { id, entry } => queue::take_turn(context, &id, entry),
        LoopCommand::Check { work, format } => check::check(context, &work, format),
        LoopCommand::Plugin(args) => plugin::plugin(context, &args),
        LoopCommand::Hook(HookCommand::Arm(work)) => hook::arm(context, &work),
        LoopCommand::Hook(HookCommand::Stop) => Ok(hook::stop(context)),
        LoopCommand::Hook(HookCommand::Disarm) => hook::disarm(context),
        LoopCommand::Amend { run, commit_assets } => amend::amend(context, &run, commit_assets),
        LoopCommand::Resume(args) if args.all => all_projects::resume(context, args.drive),
        LoopCommand::Resume(args) => resume::resume(context, &args),
        LoopCommand::Status(query) => status::status(context, &query),
        LoopCommand::Watch(run) => watch::watch(context, &run),
        LoopCommand::History(format) => status::history(context, format),
        LoopCommand::Steer { text, run } => control::steer(context, text, run),
        LoopCommand::Skip(run) => control::send(context, &run, Request::Skip),
        LoopCommand::Stop { all: true, .. } => all_projects::stop(context),
        LoopCommand::Stop { run, now: true, .. } => control::send(context, &run, Request::StopNow),
        LoopCommand::Stop { run, .. } => control::send(context, &run, Request::Stop),
        LoopCommand::Land(query) => land::land(context, &query),
        LoopCommand::Push(run) => land::push(context, &run),
        LoopCommand::Report { run, html } => report::report(context, &run, html.as_deref()),
        LoopCommand::Verify { query, all } => verify::verify(context, &query, all),
        LoopCommand::Ci { force, .. } => ci::ci(context, force),
        LoopCommand::Trust { stamp } => trust::trust(context, stamp.as_deref()),
        LoopCommand::Ventilate(format) => ventilate::ventilate(context, format),
        LoopCommand::Doctor(format) => doctor::doctor(context, format),
        LoopCommand::Clean => clean::clean(context),
        LoopCommand::Demo(format) => demo::demo(context.clone(), format),
    }
}
