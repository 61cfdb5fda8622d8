//! `retro` says why a run went as it did, and proposes edits for the next. It applies none of them.
//!
//! The modules are listed in layers, lowest first. Each uses only modules that come before it.

mod facts;

mod edit;
mod loaded_run;
mod replay;

mod finding;
mod store;

mod cross_run;
mod prompt;

mod analyst;

mod view;

mod commands;

pub use commands::main;
