//! The checks of earlier runs that a brief keeps. Each earlier brief is copied among the hidden
//! assets, with its own, so a run needs nothing from the branch of another.

use std::path::Path;

use super::bundle::{Asset, Bundle};
use super::model::{Brief, Capture, Check, Definition, Kind};
use super::read::read;
use crate::document::Rule;
use crate::ids::{DefinitionId, Stamp};
use crate::text::shell_word;

const FOLDER: &str = "hidden/kept";

/// The name that an asset of the run `stamp` has in a brief that keeps that run's promises.
pub fn kept_asset(stamp: &Stamp, name: &str) -> String {
    if name.starts_with(FOLDER) { name.to_owned() } else { format!("{FOLDER}/{stamp}/{name}") }
}

impl Bundle {
    /// Copies in all that the checks of the run `stamp` need, and of the runs that it kept.
    pub fn copy_promises(&mut self, stamp: &Stamp, earlier: &Self) {
        let source = Asset { bytes: earlier.source.clone(), executable: false };
        self.assets.insert(format!("{FOLDER}/{stamp}.md"), source);
        let assets = earlier.assets.iter().filter(|(name, _)| *name != "interview.md");
        self.assets.extend(assets.map(|(name, it)| (kept_asset(stamp, name), it.clone())));
        self.inputs
            .extend(earlier.inputs.iter().map(|(path, it)| (kept_asset(stamp, path), it.clone())));
    }

    /// Adds the `wanted` hard checks of the copied briefs as definitions, each with the id `STAMP/D1`.
    /// `Setup`, `Serve` and `Teardown` come along where this brief has none.
    pub fn add_promises(&mut self, wanted: impl Fn(&DefinitionId) -> bool) {
        let stamp = |name: &str| {
            Stamp::parse(name.strip_prefix(FOLDER)?.strip_prefix('/')?.strip_suffix(".md")?)
        };
        // The latest run has the first say on `Setup`.
        let briefs: Vec<_> = self
            .assets
            .iter()
            .rev()
            .filter_map(|(name, it)| Some((stamp(name)?, read(&it.bytes))))
            .collect();
        for (stamp, earlier) in briefs {
            let folder = way_to(&self.brief, &earlier);
            let own = shell_word(&kept_asset(&stamp, ""));
            let moved = |script: &String| {
                format!("export ASSETS=\"$ASSETS\"/{own}; cd {}\n{script}", shell_word(&folder))
            };
            let kept = |definition: &Definition| {
                let id = DefinitionId::new(format!("{stamp}/{}", definition.id));
                let mut kept = Definition { id, line: 0, ..definition.clone() };
                match &mut kept.check {
                    Check::Shell { script } => *script = moved(script),
                    Check::Pixels { capture, target, .. } => {
                        *target = kept_asset(&stamp, target);
                        if let Capture::Script(script) = capture {
                            *script = moved(script);
                        }
                    }
                    Check::Document { path, rules } => {
                        *path = format!("{folder}/{path}");
                        for rule in rules {
                            if let Rule::DatesFrom(path) = rule {
                                let frozen = Some(kept_asset(&stamp, path))
                                    .filter(|it| self.inputs.contains_key(it));
                                *path = frozen.unwrap_or(format!("{folder}/{path}"));
                            }
                        }
                    }
                    Check::Judged { .. } => {}
                }
                kept
            };
            let kept = earlier.definitions.iter().map(kept);
            let kept: Vec<_> =
                kept.filter(|it| it.check.kind() == Kind::Hard && wanted(&it.id)).collect();
            let Brief { setup, serve, teardown, definitions, .. } = &mut self.brief;
            for (own, theirs) in
                [(setup, earlier.setup), (serve, earlier.serve), (teardown, earlier.teardown)]
            {
                *own = own.take().or(theirs.as_ref().map(moved).filter(|_| !kept.is_empty()));
            }
            definitions.extend(kept);
        }
    }
}

/// The relative path from one brief's `Folder` to another's.
fn way_to(from: &Brief, to: &Brief) -> String {
    if from.folder == to.folder {
        return ".".into();
    }
    let depth = Path::new(from.folder.as_deref().unwrap_or_default()).iter().count();
    "../".repeat(depth) + to.folder.as_deref().unwrap_or(".")
}
