//! The skills of a run's roles: built in, with the project's additions, or as the run froze them.

use donewhen_shared::git::Repo;
use donewhen_shared::role::Role;
use donewhen_shared::{Result, record, skills};

use super::recorder::Recorder;

pub const BUILT_IN: [(Role, &str); 9] = [
    (Role::Explainer, include_str!("../../skills/explainer.md")),
    (Role::Architect, include_str!("../../skills/architect.md")),
    (Role::Builder, include_str!("../../skills/builder.md")),
    (Role::Capturer, include_str!("../../skills/capturer.md")),
    (Role::Judge, include_str!("../../skills/judge.md")),
    (Role::Comparer, include_str!("../../skills/comparer.md")),
    (Role::Gate, include_str!("../../skills/gate.md")),
    (Role::Simplifier, include_str!("../../skills/simplifier.md")),
    (Role::CodeReviewer, include_str!("../../skills/code-reviewer.md")),
];

/// The skills that a new run freezes.
pub fn load(repo: &Repo) -> Result<Vec<(Role, String)>> {
    let load = |(role, built_in)| Ok((role, skills::load(&repo.root, role, built_in)?));
    BUILT_IN.into_iter().map(load).collect()
}

pub fn frozen(recorder: &Recorder, role: Role) -> Result<String> {
    let built_in = BUILT_IN.iter().find(|(it, _)| *it == role).map_or("", |(_, skill)| skill);
    let frozen = recorder.read(&record::skill_file(role))?.unwrap_or(built_in.into());
    Ok(String::from_utf8_lossy(&frozen).into_owned())
}
