//! Enforces a policy through another program: bubblewrap, or `sandbox-exec` on macOS.

use std::ffi::{OsStr, OsString};
use std::process::Command;

use super::policy::{Access, AccessPolicy};

pub fn bwrap(policy: &AccessPolicy, program: &OsStr) -> Command {
    let mut command = Command::new("bwrap");
    command.args(["--dev-bind", "/", "/"]);
    for (path, access) in policy.rules() {
        match access {
            Access::Hidden => command.arg("--tmpfs").arg(path),
            Access::Read => command.arg("--ro-bind").args([path, path]),
            Access::Write => command.arg("--dev-bind").args([path, path]),
        };
    }
    // This comes last, because the mount points inside a hidden folder must be made first.
    for (path, _) in policy.rules().filter(|(_, access)| *access == Access::Hidden) {
        command.arg("--remount-ro").arg(path);
    }
    command.arg("--").arg(program);
    command
}

/// In a profile the last rule that matches counts. Paths are parameters, so they need no quoting.
pub fn sandbox_exec(policy: &AccessPolicy, program: &OsStr) -> Command {
    let mut command = Command::new("/usr/bin/sandbox-exec");
    let mut profile = "(version 1)\n(allow default)\n".to_owned();
    for (number, (path, access)) in policy.rules().enumerate() {
        let parameter = format!("P{number}=");
        command.arg("-D").arg(OsString::from_iter([parameter.as_ref(), path.as_os_str()]));
        for (operation, needed) in
            [("file-read-data", Access::Read), ("file-write*", Access::Write)]
        {
            let action = if access >= needed { "allow" } else { "deny" };
            profile += &format!("({action} {operation} (subpath (param \"P{number}\")))\n");
        }
    }
    command.args(["-p", &profile]).arg(program);
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_macos_profile_puts_inner_folders_last_and_quotes_no_path() {
        let rules = ["write=/a \"b\"/state", "read=/a \"b\"/.git", "hide=/a \"b\"", "write=/tmp"];
        let policy = AccessPolicy::from_args(&rules.map(OsString::from)).unwrap();
        let command = sandbox_exec(&policy, "/bin/sh".as_ref());
        let args: Vec<_> = command.get_args().map(OsStr::to_string_lossy).collect();
        let expected = r#"-D|P0=/a "b"|-D|P1=/a "b"/.git|-D|P2=/a "b"/state|-p|(version 1)
(allow default)
(deny file-read-data (subpath (param "P0")))
(deny file-write* (subpath (param "P0")))
(allow file-read-data (subpath (param "P1")))
(deny file-write* (subpath (param "P1")))
(allow file-read-data (subpath (param "P2")))
(allow file-write* (subpath (param "P2")))
|/bin/sh"#;
        assert_eq!(args.join("|"), expected);
    }
}
