//! Identifiers that would be easy to mix up as plain strings. Each is stored as its text.

use std::borrow::Borrow;
use std::ffi::OsStr;
use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

macro_rules! identifier {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn new(text: impl Into<String>) -> Self {
                Self(text.into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<OsStr> for $name {
            fn as_ref(&self) -> &OsStr {
                self.0.as_ref()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.pad(&self.0)
            }
        }
    };
}

identifier! {
    /// The id of a git tree.
    TreeId
}
identifier! {
    /// The id of a git commit.
    CommitId
}
identifier! {
    /// A run's name: `YYYYMMDD-HHMMSS`, and a number after a clash.
    Stamp
}
identifier! {
    /// `D1`, however it was typed.
    DefinitionId
}

/// An id by which git can find files: a tree's, or a commit's.
pub trait TreeOrCommit: Deref<Target = str> {}
impl TreeOrCommit for TreeId {}
impl TreeOrCommit for CommitId {}

impl Stamp {
    pub fn parse(name: &str) -> Option<Self> {
        Some(Self::new(name)).filter(|stamp| stamp.order().is_some())
    }

    /// Sorts stamps by age, which their text does not do once ten runs share a second.
    pub fn order(&self) -> Option<Vec<u64>> {
        let numbers: Vec<u64> = self.split('-').map(|it| it.parse().ok()).collect::<Option<_>>()?;
        (2..=3).contains(&numbers.len()).then_some(numbers)
    }
}
