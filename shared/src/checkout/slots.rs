//! `$LOOP_SLOT`: a small number for each checkout, which no other of this user's has at the time.

use std::fs;
use std::path::Path;

use crate::env::Env;
use crate::git::path_from;
use crate::{Result, files};

/// The lowest number that none of this user's checkouts holds.
pub(super) fn claim(env: &Env, checkout: &Path) -> Result<u32> {
    let slots = env.state_folder()?.join("slots");
    let _alone = files::lock(&slots.join("lock"))?;
    let taken = |slot: &u32| {
        let holder = fs::read(slots.join(slot.to_string())).map(|it| path_from(&it));
        holder.is_ok_and(|holder| holder != checkout && holder.is_dir())
    };
    let slot = (1..).find(|slot| !taken(slot)).unwrap_or(0);
    files::write(&slots.join(slot.to_string()), checkout.as_os_str().as_encoded_bytes())?;
    Ok(slot)
}

pub(super) fn release(env: &Env, slot: u32, checkout: &Path) -> Result<()> {
    let claim = env.state_folder()?.join("slots").join(slot.to_string());
    let ours = fs::read(&claim).is_ok_and(|holder| path_from(&holder) == checkout);
    if ours { files::remove(&claim) } else { Ok(()) }
}
