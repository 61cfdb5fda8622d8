//! Knowing that a check wrote nothing, without a scan of every file after each one.

use std::path::{Path, PathBuf};

pub(super) use system::Sentry;

/// `root` and the folders below it, but for those that `skip` names; `None` past `most`.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
fn folders(root: &Path, skip: impl Fn(&Path) -> bool, most: usize) -> Option<Vec<PathBuf>> {
    let (mut found, mut read) = (vec![root.to_owned()], 0);
    while read < found.len() {
        for entry in std::fs::read_dir(&found[read]).ok()? {
            let entry = entry.ok()?;
            if entry.file_type().ok()?.is_dir() && !skip(&entry.path()) {
                found.push(entry.path());
            }
        }
        read += 1;
        if found.len() > most {
            return None;
        }
    }
    Some(found)
}

#[cfg(target_os = "linux")]
mod system {
    use std::os::fd::OwnedFd;
    use std::path::Path;

    use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

    /// The user's editor, and the checks themselves, need watches too.
    const SHARE_OF_WATCHES: usize = 4;

    pub struct Sentry(Option<OwnedFd>);

    impl Sentry {
        /// Watches `root` with its folders, and `also` alone. `None` if the system will not.
        pub fn post(root: &Path, also: &Path, skip: impl Fn(&Path) -> bool) -> Option<Self> {
            let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok()?;
            let most = limit.trim().parse::<usize>().ok()? / SHARE_OF_WATCHES;
            let folders = super::folders(root, skip, most)?;
            let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            let reads = WatchFlags::ACCESS | WatchFlags::OPEN | WatchFlags::CLOSE_NOWRITE;
            for folder in folders.iter().map(AsRef::as_ref).chain([also]) {
                inotify::add_watch(&events, folder, WatchFlags::ALL_EVENTS - reads).ok()?;
            }
            Some(Self(Some(events)))
        }

        pub fn saw_nothing(&self) -> bool {
            self.0.as_ref().is_some_and(|events| rustix::io::ioctl_fionread(events) == Ok(0))
        }
    }

    impl Drop for Sentry {
        fn drop(&mut self) {
            // The kernel takes milliseconds to let go of the watches.
            let events = self.0.take();
            std::thread::spawn(move || drop(events));
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::path::Path;

    pub enum Sentry {}

    impl Sentry {
        pub fn post(_root: &Path, _also: &Path, _skip: impl Fn(&Path) -> bool) -> Option<Self> {
            None
        }

        pub fn saw_nothing(&self) -> bool {
            match *self {}
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn any_write_is_seen_and_no_read() {
        for (script, quiet) in [
            ("cat a/b/file; ls -R; touch skipped/x", true),
            ("echo >> a/b/file", false),
            ("chmod +x a/b/file", false),
            ("rm a/b/file", false),
            ("mv a/b skipped", false),
            ("touch empty/new", false),
            ("ln -s a link", false),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let sh = |script| {
                let mut command = std::process::Command::new("sh");
                command.args(["-ec", script]).current_dir(&folder).output().unwrap().status
            };
            assert!(sh("mkdir -p a/b empty skipped; touch a/b/file").success());
            let sentry = Sentry::post(folder.path(), folder.path(), |it| it.ends_with("skipped"));
            assert!(sh(script).success());
            assert_eq!(sentry.unwrap().saw_nothing(), quiet, "{script}");
        }
    }
}
