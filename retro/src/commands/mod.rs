//! The entry point, and the modes that call no agent.

mod analyse;
mod args;
mod review;

use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory, FromArgMatches};
use donewhen_shared::env::Env;
use donewhen_shared::git::Repo;
use donewhen_shared::process::{Interrupt, Runner};
use donewhen_shared::record::Record;
use donewhen_shared::{Context, Result, program, text};
use serde_json::json;

use crate::cross_run::{self, CrossRunReport};
use crate::facts::Facts;
use crate::loaded_run::LoadedRun;
use crate::store::RetroStore;
use crate::view::{self, terminal::print, terminal::write_stderr};
use analyse::AnalyseCommand;
use args::RetroArgs;

/// Runs the program with the arguments and environment of this process.
pub fn main() -> ExitCode {
    program::start(RetroArgs::command, std::io::stdout(), |flags| {
        dispatch(&flags).unwrap_or_else(|error| {
            write_stderr(&(error.render() + "\n"));
            error.exit_code()
        })
    })
}

/// Returns the exit code.
fn dispatch(flags: &ArgMatches) -> Result<u8> {
    let args = RetroArgs::from_arg_matches(flags).context("read the arguments")?;
    let folder = std::env::current_dir().context("find the current folder")?;
    let env = Env::new(std::env::vars_os());
    let runner = Runner::for_this_program(&env)?;
    let repo = Repo::discover(&folder, &env, &runner)?;
    if args.all {
        return compare_runs(&args, &repo).map(|()| 0);
    }
    let record = Record::find(&repo, args.stamp.as_deref())?;
    let facts = Facts::of(&record.entries, &record.state);
    if args.facts {
        print(&match args.json {
            true => json!({"facts": facts, "findings": []}).to_string(),
            false => view::facts::page(&facts),
        });
        return Ok(0);
    }
    if !args.json && !args.patch {
        print(&(view::facts::page(&facts) + "\n"));
    }
    let interrupt = Interrupt::listen()?;
    let (store, in_root) = (RetroStore::of(&repo)?, folder == repo.root);
    let run = LoadedRun::new(repo, record, facts)?;
    let result = AnalyseCommand { run, store, in_root }.execute(&args, flags, &interrupt.cancel);
    for notice in runner.sandbox.take_notices() {
        write_stderr(&text::printable(&format!("! {notice}\n")));
    }
    interrupt.exit_code().map_or(result.map(|()| 0), Ok)
}

fn compare_runs(args: &RetroArgs, repo: &Repo) -> Result<()> {
    let report = CrossRunReport::read(repo)?;
    if report.runs.is_empty() {
        // This fails with the right message: there is no run, or the latest is damaged.
        Record::find(repo, None)?;
    }
    let retros = RetroStore::of(repo).ok().filter(|_| !args.facts).map(|it| it.retros());
    let findings = cross_run::merge_findings(retros.unwrap_or_default());
    print(&match args.json {
        true => json!({"facts": report, "findings": findings}).to_string(),
        false => view::cross_run::page(&report, &findings),
    });
    Ok(())
}
