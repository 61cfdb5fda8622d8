//! What each program does first: serve as a watchdog, describe itself to a shell or to `man`, or
//! open the debug log.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use clap_complete::Shell;

use crate::Context;
use crate::env::Env;
use crate::process::serve_as_watchdog_if_asked;
use crate::secrets::Secrets;

/// Reads the arguments, and calls `run` unless they ask for something that is written to `out`.
pub fn start(
    command: fn() -> Command,
    mut out: impl Write,
    run: impl FnOnce(ArgMatches) -> u8,
) -> ExitCode {
    if let Some(code) = serve_as_watchdog_if_asked() {
        return code;
    }
    let command = || command().subcommands(self_descriptions());
    let args = command().get_matches();
    let written = match args.subcommand() {
        Some(("completions", args)) => args
            .get_one("shell")
            .map_or(Ok(()), |it| out.write_all(completions(command(), *it).as_bytes())),
        Some(("man", args)) => match args.get_one::<PathBuf>("folder") {
            Some(folder) => std::fs::create_dir_all(folder)
                .and_then(|()| clap_mangen::generate_to(command(), folder)),
            None => clap_mangen::Man::new(command()).render(&mut out),
        },
        _ => {
            if let Err(error) = open_debug_log(&Env::new(std::env::vars_os())) {
                command().error(ErrorKind::Io, error).exit();
            }
            return run(args).into();
        }
    };
    match written {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            command().error(ErrorKind::Io, format!("could not write there: {error}")).exit()
        }
        _ => ExitCode::SUCCESS,
    }
}

/// Appends what `tracing` is told to the file that `DONEWHEN_DEBUG_LOG` names.
fn open_debug_log(env: &Env) -> crate::Result<()> {
    let Some(path) = env.get("DONEWHEN_DEBUG_LOG") else { return Ok(()) };
    let file = std::fs::File::options().create(true).append(true).open(path);
    let log = MaskedFile(file.context("open DONEWHEN_DEBUG_LOG")?, Secrets::from_env(env));
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG);
    subscriber.with_writer(Mutex::new(log)).try_init().context("start the debug log")?;
    tracing::info!("donewhen {} on {}", env!("CARGO_PKG_VERSION"), std::env::consts::OS);
    Ok(())
}

/// People attach the debug log to reports, so it holds no secret that can be told as one.
struct MaskedFile(std::fs::File, Secrets);

impl Write for MaskedFile {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        self.0.write_all(&self.1.mask_bytes(line)).map(|()| line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}

/// A flag that takes no value.
pub fn switch(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).action(ArgAction::SetTrue).help(help)
}

fn self_descriptions() -> [Command; 2] {
    let shell = Arg::new("shell").value_name("SHELL").value_parser(value_parser!(Shell));
    let folder = Arg::new("folder").value_name("FOLDER").value_parser(value_parser!(PathBuf));
    [
        Command::new("completions").about("Print a shell's completions").arg(shell.required(true)),
        Command::new("man")
            .about("Print the man page")
            .arg(folder.help("Write it here instead, with one for each command")),
    ]
}

fn completions(mut command: Command, shell: Shell) -> String {
    // With an optional argument first, zsh would offer the commands only after it. Clap cannot
    // remove an argument, so it becomes a flag whose line is then dropped.
    const DROPPED: &str = "not-for-zsh";
    if shell == Shell::Zsh {
        command = command.mut_args(|arg| if arg.is_positional() { arg.long(DROPPED) } else { arg });
    }
    let (name, mut script) = (command.get_name().to_owned(), Vec::new());
    clap_complete::generate(shell, &mut command, name, &mut script);
    String::from_utf8_lossy(&script)
        .split_inclusive('\n')
        .filter(|it| !it.contains(DROPPED))
        .collect()
}
