//! The commands. Each returns the exit code.

mod check;
mod cli;
mod context;
mod local_assets;
mod new;
mod publish;
mod session;
mod split;
mod start;
mod unattended;
mod write;

use clap::{ArgMatches, FromArgMatches};
use donewhen_shared::process::Interrupt;
use donewhen_shared::text;

pub use cli::DeliverableArgs;
use cli::DeliverableCommand::{Check, New, Revise, Split};
use context::ProcessContext;
pub use unattended::{Drafted, Plan, Unattended, Wishes};

use crate::ui;

pub fn dispatch(matches: ArgMatches) -> u8 {
    let args = DeliverableArgs::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let flags = matches.subcommand().map_or(&matches, |(_, flags)| flags);
    let mut interrupt = Interrupt::default();
    let result = ProcessContext::new(flags.clone()).and_then(|context| {
        interrupt = context.interrupt.clone();
        let result = match &args.command {
            Some(Check(args)) => check::check(&context, args),
            Some(New { out }) => new::new(&context, out.as_deref()),
            Some(Revise { text, drafting }) => write::revise(&context, text, drafting),
            Some(Split { wanted, drafting }) => split::split(&context, wanted, drafting),
            None => write::write(&context, &args.wanted, &args.drafting),
        };
        for notice in context.runner.sandbox.take_notices() {
            ui::eprint(&text::printable(&format!("! {notice}")));
        }
        result
    });
    result.unwrap_or_else(|error| match interrupt.exit_code() {
        Some(code) => {
            let hint = error.hint.map(|hint| format!("\nhint: {hint}")).unwrap_or_default();
            ui::eprint(&text::printable(&format!("\nInterrupted.{hint}")));
            code
        }
        None => {
            ui::eprint(&error.render());
            error.exit_code()
        }
    })
}
