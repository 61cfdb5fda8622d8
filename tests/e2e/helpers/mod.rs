//! Set-ups and assertions that several test files use, here and in `tests/outside`.

pub mod briefs;
pub mod remote;
pub mod sandbox;
pub mod signals;
