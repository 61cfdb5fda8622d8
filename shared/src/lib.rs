//! What the donewhen programs have in common. Nothing here prints, prompts or reads the
//! environment: each program does that at its edge and passes values down.
//!
//! The modules stand in layers, lowest first. None uses a module of a later layer.
//!
//! This crate is internal. Its items are public only so that the programs can reach them.
#![doc(hidden)]

pub mod cancel;
pub mod env;
mod error;
pub mod files;
pub mod ids;
pub mod role;
#[cfg(test)]
mod seeded;
pub mod template;
pub mod text;
pub mod wrap;

pub mod document;
pub mod pixels;
pub mod shell;
pub mod test_results;

pub mod brief;
pub mod browser;
pub mod process;
pub mod secrets;
pub mod settings;
pub mod skills;

pub mod git;
pub mod program;

pub mod checkout;
pub mod record;

pub mod agent;
pub mod check;

pub use error::{Context, Error, ErrorKind, OrLog, Result};
