//! Small files of JSON.

use std::path::Path;

use donewhen_shared::{Context, Result, files};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    files::replace(path, serde_json::to_vec(value).context("write JSON")?)
}
