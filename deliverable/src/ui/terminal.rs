//! Menus and typed answers on a terminal.

use std::io::{ErrorKind, stdin};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use console::{Term, style};
use dialoguer::theme::ColorfulTheme;
use dialoguer::{Input, Select};
use donewhen_shared::cancel::Cancel;
use donewhen_shared::{Context, Error, OrLog, Result, wrap};
use rustix::termios::{self, LocalModes, OptionalActions, QueueSelector};

use super::menu::Menu;
use super::output::width;

fn theme() -> ColorfulTheme {
    ColorfulTheme {
        active_item_prefix: style("❯".into()).for_stderr().cyan(),
        prompt_suffix: style(">".into()),
        ..ColorfulTheme::default()
    }
}

pub fn select<T>(menu: &Menu<T>, cancel: &Cancel) -> Result<usize> {
    // dialoguer takes a line's bytes for its width, and would erase too much after an accent.
    let fit = |label: &str| wrap::lines(label, width() - 5, str::len).join("\n    ");
    let items: Vec<_> = menu.items.iter().map(|item| fit(&item.label)).collect();
    let first = menu.recommended;
    guarded(cancel, move || Select::with_theme(&theme()).items(&items).default(first).interact())
}

pub fn input(cancel: &Cancel) -> Result<String> {
    // `interact_text` garbles a line that has wrapped once the user deletes from it.
    guarded(cancel, || {
        let line: String =
            Input::with_theme(&theme()).allow_empty(true).report(false).interact()?;
        // dialoguer has erased the last row of the line alone.
        let columns = usize::from(Term::stderr().size().1).max(1);
        let wrapped_rows = (console::measure_text_width(&line) + 1) / columns;
        Term::stderr().clear_last_lines(wrapped_rows)?;
        Ok(format!("{line}\n{}", rest_of_a_paste()))
    })
}

/// A key that was pressed during a wait must not answer a question that nobody has read.
pub fn discard_typed_keys() {
    termios::tcflush(stdin(), QueueSelector::IFlush).or_log("discard typed keys");
}

/// The lines that were pasted together with the first one.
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

/// Runs a dialoguer prompt, and restores the terminal however the prompt ends.
fn guarded<T: Send + 'static>(
    cancel: &Cancel,
    prompt: impl FnOnce() -> dialoguer::Result<T> + Send + 'static,
) -> Result<T> {
    let usual = termios::tcgetattr(stdin()).context("read from the terminal")?;
    // dialoguer sets its modes anew for each key, and what came in between would be echoed twice.
    let mut direct = usual.clone();
    direct.local_modes.remove(LocalModes::ICANON | LocalModes::ECHO);
    termios::tcsetattr(stdin(), OptionalActions::Now, &direct).or_log("turn off the echo");
    let answer = unless_cancelled(cancel, prompt);
    termios::tcsetattr(stdin(), OptionalActions::Now, &usual).or_log("restore the terminal");
    Term::stderr().show_cursor().or_log("show the cursor");
    match answer? {
        Err(dialoguer::Error::IO(error)) if error.kind() == ErrorKind::Interrupted => {
            // Ctrl-C came as a key and was raised as a signal, which sets the exit code.
            cancel.sleep(Duration::from_secs(1));
            Err(Error::failed("interrupted"))
        }
        other => other.context("read from the terminal"),
    }
}

/// A signal does not end a blocked read, so the read runs on a thread that can be abandoned.
pub fn unless_cancelled<T: Send + 'static>(
    cancel: &Cancel,
    read: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(read()));
    loop {
        match receiver.recv_timeout(Duration::from_millis(25)) {
            Ok(value) => return Ok(value),
            Err(RecvTimeoutError::Timeout) if !cancel.is_set() => {}
            Err(_) => return Err(Error::failed("interrupted")),
        }
    }
}
