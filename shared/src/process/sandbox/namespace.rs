//! Enforces a policy with mounts in a private mount namespace.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::mount::{self, MountFlags, MountPropagationFlags};
use rustix::process::{getegid, geteuid};
use rustix::thread::UnshareFlags;

use super::policy::{Access, AccessPolicy};

pub fn enter(policy: &AccessPolicy) -> io::Result<()> {
    let folder = std::env::current_dir()?;
    unshare()?;
    // Our mounts must not show outside, while the system's later ones still show here.
    mount::mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;

    // Each folder is opened first, because hiding an outer folder takes its path away.
    let mut sources = Vec::new();
    for (path, access) in policy.rules().filter(|(path, _)| path.parent().is_some()) {
        let source = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        sources.push((path, access, source));
    }
    for (path, access, source) in sources {
        if !path.exists() {
            fs::create_dir_all(path)?;
        }
        match access {
            Access::Hidden => mount::mount("tmpfs", path, "tmpfs", MountFlags::empty(), None)?,
            _ => {
                mount::mount_bind_recursive(format!("/proc/self/fd/{}", source.as_raw_fd()), path)?
            }
        }
    }

    // A remount is not recursive, so each mount gets its own.
    for (path, flags) in mounts()?.iter().filter(|(it, _)| policy.access(it) != Access::Write) {
        match mount::mount_remount(path, *flags | MountFlags::BIND | MountFlags::RDONLY, "") {
            // A mount that is covered, or closed to this user, cannot be written to either.
            Err(Errno::NOENT | Errno::INVAL | Errno::ACCESS) if !has_rule(policy, path) => {}
            other => other?,
        }
    }
    // The working folder still refers to the mount that was there before.
    std::env::set_current_dir(folder)
}

fn has_rule(policy: &AccessPolicy, path: &Path) -> bool {
    policy.rules().any(|(folder, _)| folder == path)
}

/// Anyone but root may mount only inside a user namespace, where they keep their own ids.
#[expect(
    deprecated,
    reason = "its successor is `unsafe` only because of a flag that we never pass"
)]
fn unshare() -> io::Result<()> {
    let (user, group) = (geteuid(), getegid());
    if user.is_root() {
        return Ok(rustix::thread::unshare(UnshareFlags::NEWNS)?);
    }
    rustix::thread::unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNS)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{0} {0} 1", user.as_raw()))?;
    fs::write("/proc/self/gid_map", format!("{0} {0} 1", group.as_raw()))
}

/// Each mount point, with the flags that a remount must repeat.
fn mounts() -> io::Result<BTreeMap<PathBuf, MountFlags>> {
    let flag = |option: &[u8]| match option {
        b"nosuid" => MountFlags::NOSUID,
        b"nodev" => MountFlags::NODEV,
        b"noexec" => MountFlags::NOEXEC,
        _ => MountFlags::empty(),
    };
    let parse = |line: &[u8]| {
        let mut fields = line.split(|byte| *byte == b' ').skip(4);
        Some((unescape(fields.next()?), fields.next()?.split(|it| *it == b',').map(flag).collect()))
    };
    Ok(fs::read("/proc/self/mountinfo")?.split(|byte| *byte == b'\n').filter_map(parse).collect())
}

/// The kernel writes a space, tab, newline or backslash as a backslash and three octal digits.
fn unescape(field: &[u8]) -> PathBuf {
    let mut parts = field.split(|byte| *byte == b'\\');
    let mut path = parts.next().unwrap_or_default().to_vec();
    for (digits, rest) in parts.filter_map(|part| part.split_at_checked(3)) {
        path.push(digits.iter().fold(0, |byte, digit| byte << 3 | digit & 7));
        path.extend(rest);
    }
    OsString::from_vec(path).into()
}
