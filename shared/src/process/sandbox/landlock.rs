//! Enforces a policy with Landlock.
//!
//! Landlock can only grant, and a grant covers all that is below a folder. So a folder on the way
//! to a restricted one is not granted itself: its other entries are, and it can get no new one.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    path_beneath_rules,
};

use super::policy::{Access, AccessPolicy};

pub fn restrict(policy: &AccessPolicy) -> io::Result<()> {
    // Before ABI 3, Landlock does not keep a file from being truncated.
    let mut rights = vec![(Access::Write, AccessFs::from_write(ABI::V3))];
    if policy.rules().any(|(_, access)| access == Access::Hidden) {
        rights.push((Access::Read, AccessFs::ReadFile.into()));
    }
    let apply = || -> Result<_, RulesetError> {
        let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        let handled = rights.iter().try_fold(strict, |all, (_, it)| all.handle_access(*it))?;
        let mut ruleset = handled.create()?;
        for (needed, right) in &rights {
            ruleset = ruleset.add_rules(path_beneath_rules(grants(policy, *needed), *right))?;
        }
        ruleset.restrict_self()
    };
    apply().map(drop).map_err(io::Error::other)
}

/// The paths under which everything has at least the `needed` access.
fn grants(policy: &AccessPolicy, needed: Access) -> Vec<PathBuf> {
    let (allowed, denied): (Vec<_>, Vec<_>) = policy.rules().partition(|(_, it)| *it >= needed);
    let on_the_way = denied.iter().flat_map(|(folder, _)| folder.ancestors().skip(1));
    let on_the_way: BTreeSet<&Path> = on_the_way.collect();
    // A grant for a link would be a grant for its target.
    let entries = (on_the_way.iter().flat_map(|folder| folder.read_dir()).flatten().flatten())
        .filter(|entry| entry.file_type().is_ok_and(|it| !it.is_symlink()))
        .map(|entry| entry.path());
    (entries.chain(allowed.iter().map(|(folder, _)| folder.into())))
        .filter(|path| policy.access(path) >= needed && !on_the_way.contains(path.as_path()))
        .collect()
}
