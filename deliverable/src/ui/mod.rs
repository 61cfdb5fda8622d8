//! Talks to the user: with menus on a terminal, and in plain lines anywhere else.

mod ask;
mod dialogs;
mod lines;
mod menu;
mod output;
mod show;
mod terminal;

pub use ask::Ui;
pub use menu::{Menu, NO, YES};
pub use output::{eprint, print};
pub use show::outcomes;
