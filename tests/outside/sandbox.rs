//! The mechanisms that not every Linux system has.
#![cfg(target_os = "linux")]

use crate::helpers::sandbox::assert_all_holds_under;

#[test]
fn a_mount_namespace_confines_every_process() {
    assert_all_holds_under("namespace");
}

#[test]
fn bubblewrap_confines_every_process() {
    assert_all_holds_under("bwrap");
}
