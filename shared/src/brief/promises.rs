//! The checks of earlier runs that a brief keeps. Each earlier brief is copied among the hidden
//! assets, with its own, so a run needs nothing from the branch of another.

use std::path::Path;

use super::bundle::{Asset, Bundle};
use super::model::{Brief, Capture, Check, Definition, Kind};
use super::read::read;
use crate::document::Rule;
use crate::ids::{DefinitionId, Stamp};
use crate::text::shell_word;

pub const BROKEN_PROMISE: &str =
    "fix that first, give it the `Serve` that it needs, or remove its run from `Keeps`";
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

    /// The source of each copied brief, newest first.
    pub fn kept_briefs(&self) -> impl Iterator<Item = (Stamp, &[u8])> {
        let stamp = |name: &str| {
            Stamp::parse(name.strip_prefix(FOLDER)?.strip_prefix('/')?.strip_suffix(".md")?)
        };
        self.assets.iter().rev().filter_map(move |(name, it)| Some((stamp(name)?, &*it.bytes)))
    }

    /// Adds the `wanted` hard checks of the copied briefs as definitions, each with the id `STAMP/D1`,
    /// and what those checks rest on.
    pub fn add_promises(&mut self, wanted: impl Fn(&DefinitionId) -> bool) {
        let briefs = self.kept_briefs().map(|(stamp, source)| (stamp, read(source)));
        let own = self.brief.clone();
        let mut scripts_run = vec![(own.folder.clone(), own.setup.clone(), own.teardown.clone())];
        for (stamp, earlier) in briefs.collect::<Vec<_>>() {
            let kept = KeptBrief { stamp, folder: way_to(&own, &earlier) };
            let hard = earlier.definitions.iter().filter(|it| it.check.kind() == Kind::Hard);
            let definitions: Vec<_> =
                hard.map(|it| kept.definition(it, self)).filter(|it| wanted(&it.id)).collect();
            if definitions.is_empty() {
                continue;
            }
            let (brief, scripts) = (
                &mut self.brief,
                (earlier.folder.clone(), earlier.setup.clone(), earlier.teardown.clone()),
            );
            brief.definitions.extend(definitions);
            let in_folder = |pattern| Some(format!("{}/{pattern}", earlier.folder.as_ref()?));
            brief.protected.extend(
                earlier.protected.iter().filter_map(in_folder).chain(earlier.protected.clone()),
            );
            // There is one `$PORT`, so the latest brief that has a server decides.
            brief.serve = brief.serve.take().or(earlier.serve.map(|it| kept.script(&it)));
            if !scripts_run.contains(&scripts) {
                for (own, theirs) in
                    [(&mut brief.setup, &earlier.setup), (&mut brief.teardown, &earlier.teardown)]
                {
                    let first = theirs.as_ref().map(|it| format!("(\n{}\n)\n", kept.script(it)));
                    *own = first.into_iter().chain(own.take()).reduce(|first, then| first + &then);
                }
                scripts_run.push(scripts);
            }
        }
    }
}

/// Moves an earlier brief's commands to its own folder and assets.
struct KeptBrief {
    stamp: Stamp,
    /// From the new brief's folder.
    folder: String,
}

impl KeptBrief {
    fn script(&self, script: &str) -> String {
        let [assets, folder] =
            [kept_asset(&self.stamp, ""), self.folder.clone()].map(|it| shell_word(&it));
        format!("export ASSETS=\"$ASSETS\"/{assets}; cd {folder}\n{script}")
    }

    /// A script among the assets finds a folder's dependencies only from inside that folder.
    fn check(&self, script: &str) -> String {
        let copy = "if [ -d \"$ASSETS\" ]; then cp -R \"$ASSETS\" .kept-assets; ASSETS=$PWD/.kept-assets; fi\n";
        self.script(&format!("{}{script}", if self.folder == "." { "" } else { copy }))
    }

    fn definition(&self, definition: &Definition, bundle: &Bundle) -> Definition {
        let id = DefinitionId::new(format!("{}/{}", self.stamp, definition.id));
        let mut kept = Definition { id, line: 0, ..definition.clone() };
        match &mut kept.check {
            Check::Shell { script } => *script = self.check(script),
            Check::Pixels { capture, target, .. } => {
                *target = kept_asset(&self.stamp, target);
                if let Capture::Script(script) = capture {
                    *script = self.check(script);
                }
            }
            Check::Document { path, rules } => {
                *path = format!("{}/{path}", self.folder);
                for rule in rules {
                    if let Rule::DatesFrom(path) = rule {
                        let frozen = Some(kept_asset(&self.stamp, path))
                            .filter(|it| bundle.inputs.contains_key(it));
                        *path = frozen.unwrap_or(format!("{}/{path}", self.folder));
                    }
                }
            }
            Check::Judged { .. } => {}
        }
        kept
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
