//! What the donewhen programs have in common. Nothing here prints, prompts or reads the
//! environment: each program does that at its edge and passes values down.
//!
//! This crate is internal. Its items are public only so that the programs can reach them.
#![doc(hidden)]

pub mod agent;
pub mod brief;
pub mod check;
pub mod checkout;
pub mod env;
mod error;
pub mod files;
pub mod git;
pub mod process;
pub mod program;
pub mod record;
pub mod secrets;
pub mod settings;
pub mod skills;
pub mod text;
pub mod wrap;

pub use error::{Context, Error, ErrorKind, Result};
