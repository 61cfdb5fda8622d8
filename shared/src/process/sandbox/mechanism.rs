//! The ways in which a system can enforce a policy.

use std::ffi::{OsStr, OsString};
use std::io;
use std::process::Command;

use strum::{Display, EnumString, VariantArray};

use super::policy::AccessPolicy;
use super::wrappers;
#[cfg(target_os = "linux")]
use super::{landlock, namespace};

/// In the order in which they are tried.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Mechanism {
    Namespace,
    Bwrap,
    Landlock,
    SandboxExec,
    /// Enforces nothing. The user's work is saved before each job instead.
    SavedCopy,
}

/// What a watchdog is to enforce.
#[derive(Debug, Clone)]
pub struct Restriction {
    pub mechanism: Mechanism,
    pub policy: AccessPolicy,
}

impl Restriction {
    pub fn to_args(&self) -> impl Iterator<Item = OsString> {
        std::iter::once(self.mechanism.to_string().into()).chain(self.policy.to_args())
    }

    pub fn from_args(args: &[OsString]) -> Option<Self> {
        let (name, rules) = args.split_first()?;
        let mechanism = name.to_str()?.parse().ok()?;
        Some(Self { mechanism, policy: AccessPolicy::from_args(rules)? })
    }

    /// The command that runs `program` confined. This may confine the calling process too, which
    /// must have only one thread.
    pub fn command(&self, program: &OsStr) -> io::Result<Command> {
        match self.mechanism {
            Mechanism::Bwrap => Ok(wrappers::bwrap(&self.policy, program)),
            Mechanism::SandboxExec => Ok(wrappers::sandbox_exec(&self.policy, program)),
            #[cfg(target_os = "linux")]
            Mechanism::Namespace => namespace::enter(&self.policy).map(|()| Command::new(program)),
            #[cfg(target_os = "linux")]
            Mechanism::Landlock => landlock::restrict(&self.policy).map(|()| Command::new(program)),
            _ => Err(io::ErrorKind::Unsupported.into()),
        }
    }
}
