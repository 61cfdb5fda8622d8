//! Knows that nothing was written in a folder, without looking at every file. Only Linux can.

use std::os::fd::OwnedFd;
use std::path::Path;

pub(super) struct WriteWatch(Option<OwnedFd>);

impl WriteWatch {
    /// Watches `root` and the folders in it that `skip` does not name, if the system allows.
    #[cfg(target_os = "linux")]
    pub fn start(root: &Path, skip: impl Fn(&Path) -> bool) -> Option<Self> {
        use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

        let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok()?;
        // The user's editor and the checks themselves need watches too.
        let mut allowed = limit.trim().parse::<usize>().ok()? / 4;
        let events = inotify::init(CreateFlags::CLOEXEC).ok()?;
        let reads = WatchFlags::ACCESS | WatchFlags::OPEN | WatchFlags::CLOSE_NOWRITE;
        let mut folders = vec![root.to_owned()];
        while let Some(folder) = folders.pop() {
            allowed = allowed.checked_sub(1)?;
            inotify::add_watch(&events, &folder, WatchFlags::ALL_EVENTS - reads).ok()?;
            for entry in folder.read_dir().ok()? {
                let entry = entry.ok()?;
                if entry.file_type().ok()?.is_dir() && !skip(&entry.path()) {
                    folders.push(entry.path());
                }
            }
        }
        Some(Self(Some(events)))
    }

    #[cfg(not(target_os = "linux"))]
    pub fn start(_root: &Path, _skip: impl Fn(&Path) -> bool) -> Option<Self> {
        None
    }

    pub fn saw_nothing(&self) -> bool {
        self.0.as_ref().is_some_and(|events| rustix::io::ioctl_fionread(events) == Ok(0))
    }
}

impl Drop for WriteWatch {
    fn drop(&mut self) {
        // Closing it takes the kernel longer than a scan of a small project.
        let events = self.0.take();
        std::thread::spawn(move || drop(events));
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn it_sees_every_kind_of_write_and_no_read() {
        for (script, is_quiet) in [
            ("cat a/b/file; ls -R; touch skipped/new", true),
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
                let output = command.args(["-ec", script]).current_dir(&folder).output();
                assert!(output.unwrap().status.success(), "{script}");
            };
            sh("mkdir -p a/b empty skipped; touch a/b/file");
            let watch = WriteWatch::start(folder.path(), |it| it.ends_with("skipped")).unwrap();
            sh(script);
            assert_eq!(watch.saw_nothing(), is_quiet, "{script}");
        }
    }
}
