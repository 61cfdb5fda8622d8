//! Menus and typed answers on a terminal, which is left as it was found however they end.

use std::fmt;
use std::io::{ErrorKind, stdin};
use std::time::Duration;

use console::{Style, Term};
use dialoguer::theme::Theme;
use dialoguer::{Input, Select};
use donewhen_shared::cancel::Cancel;
use donewhen_shared::{Context, Result};
use rustix::termios::{self, LocalModes, OptionalActions, QueueSelector};

use super::{interrupted, paint, unless_cancelled, width, wrap};

struct Look;

impl Theme for Look {
    fn format_select_prompt_item(
        &self,
        out: &mut dyn fmt::Write,
        label: &str,
        active: bool,
    ) -> fmt::Result {
        match active {
            true => write!(out, "{}", paint(Style::new().cyan(), &format!("❯ {label}"))),
            false => write!(out, "  {label}"),
        }
    }

    fn format_input_prompt(
        &self,
        out: &mut dyn fmt::Write,
        _: &str,
        _: Option<&str>,
    ) -> fmt::Result {
        write!(out, "> ")
    }
}

pub fn select(labels: &[String], recommended: usize, cancel: &Cancel) -> Result<usize> {
    // dialoguer takes a line's bytes for its width, and would erase too much after an accent.
    let fit = |label: &String| wrap::lines(label, width() - 5, str::len).join("\n    ");
    let items: Vec<_> = labels.iter().map(fit).collect();
    guarded(cancel, move || Select::with_theme(&Look).items(&items).default(recommended).interact())
}

pub fn input(cancel: &Cancel) -> Result<String> {
    // `interact_text` garbles a line that has wrapped once the user deletes from it.
    guarded(cancel, || {
        let line: String = Input::with_theme(&Look).allow_empty(true).report(false).interact()?;
        // dialoguer has erased the last row of the line alone.
        let columns = usize::from(Term::stderr().size().1).max(1);
        let wrapped_rows = (console::measure_text_width(&line) + 1) / columns;
        Term::stderr().clear_last_lines(wrapped_rows)?;
        Ok(format!("{line}\n{}", rest_of_a_paste()))
    })
}

/// A key that was pressed during a wait must not answer a question that nobody has read.
pub fn forget_typing() {
    let _ = termios::tcflush(stdin(), QueueSelector::IFlush);
}

/// The lines that came with the first.
fn rest_of_a_paste() -> String {
    let (mut pasted, mut buffer) = (Vec::new(), [0; 4096]);
    loop {
        std::thread::sleep(Duration::from_millis(15));
        let waiting = rustix::io::ioctl_fionread(stdin()).is_ok_and(|bytes| bytes > 0);
        match waiting.then(|| rustix::io::read(stdin(), &mut buffer)) {
            Some(Ok(read @ 1..)) => pasted.extend(&buffer[..read]),
            _ => return String::from_utf8_lossy(&pasted).into_owned(),
        }
    }
}

fn guarded<T: Send + 'static>(
    cancel: &Cancel,
    prompt: impl FnOnce() -> dialoguer::Result<T> + Send + 'static,
) -> Result<T> {
    let usual = termios::tcgetattr(stdin()).context("read from the terminal")?;
    // dialoguer sets its modes anew for each key, and what came in between would be echoed twice.
    let mut direct = usual.clone();
    direct.local_modes.remove(LocalModes::ICANON | LocalModes::ECHO);
    let _ = termios::tcsetattr(stdin(), OptionalActions::Now, &direct);
    let answer = unless_cancelled(cancel, prompt);
    let _ = termios::tcsetattr(stdin(), OptionalActions::Now, &usual);
    let _ = Term::stderr().show_cursor();
    match answer? {
        Err(dialoguer::Error::IO(error)) if error.kind() == ErrorKind::Interrupted => {
            // Ctrl-C came as a key and was raised as a signal, which sets the exit code.
            cancel.sleep(Duration::from_secs(1));
            Err(interrupted())
        }
        other => other.context("read from the terminal"),
    }
}
