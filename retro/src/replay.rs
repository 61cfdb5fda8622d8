//! Evidence for an edited check: what the old and the new one decide on each round's code. It runs
//! in a throw-away clone, since even a worktree would write to the user's repository.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use donewhen_shared::brief::{self, Brief, Bundle, Definition, Kind};
use donewhen_shared::cancel::Cancel;
use donewhen_shared::check::{self, Observation};
use donewhen_shared::checkout::{Checkout, Checkouts};
use donewhen_shared::git::Repo;
use donewhen_shared::ids::{DefinitionId, TreeId};
use donewhen_shared::record::{Record, Round, RunRef, Status};
use donewhen_shared::{Context, Error, Result, files, text};
use serde::Serialize;
use tempfile::TempDir;

use crate::edit::{Edit, Purpose};
use crate::facts::last_words;
use crate::study::Study;
use crate::view;

const OUT_OF_TIME: &str = "time ran out; --replay-time gives it longer";

#[derive(Debug, Clone, Default, Serialize)]
pub struct Replay {
    pub checks: Vec<ReplayedCheck>,
    /// Why some rounds, or all, were not tried.
    pub incomplete: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct ReplayedCheck {
    pub definition: DefinitionId,
    pub rounds: Vec<ReplayedRound>,
}

#[derive(Debug, Clone, Serialize)]
pub struct ReplayedRound {
    pub round: u32,
    /// What the run's own check gave at the time.
    pub recorded: Option<Status>,
    /// Null where there was no hard check.
    pub old: Option<Status>,
    pub new: Status,
    /// The last line that the new check printed.
    pub said: String,
}

pub struct Replayer<'a> {
    study: &'a Study,
    time: Duration,
    setup_timeout: Duration,
    cancel: Cancel,
    clone: Option<Throwaway>,
}

struct Throwaway {
    repo: Repo,
    folder: TempDir,
    _in_use: File,
}

/// By definition.
type Seen = BTreeMap<DefinitionId, Observation>;

impl<'a> Replayer<'a> {
    pub fn new(study: &'a Study, time: Duration, setup_timeout: Duration, cancel: &Cancel) -> Self {
        Self { study, time, setup_timeout, cancel: cancel.clone(), clone: None }
    }

    /// `None` unless the edit changes a hard check. Only being interrupted is an error.
    pub fn of(&mut self, edit: &Edit) -> Result<Option<Replay>> {
        let mut draft = self.study.targets.draft();
        let Some((target, edited)) =
            draft.apply(edit).ok().filter(|it| it.0.purpose == Purpose::Brief)
        else {
            return Ok(None);
        };
        let (before, after) = (target.document.bytes(), edited.bytes());
        let (old, new) = (self.bundle(before), self.bundle(after));
        let ids = self.affected(&old.brief, &new.brief);
        if ids.is_empty() {
            return Ok(None);
        }
        let mut seen = BTreeMap::new();
        let (deadline, time) = (self.cancel.child(), self.time);
        let tried = std::thread::scope(|scope| {
            scope.spawn(|| {
                deadline.sleep(time);
                deadline.set();
            });
            let tried = self.try_rounds(&ids, [old, new], &deadline, &mut seen);
            let late = deadline.is_set() && !time.is_zero();
            deadline.set();
            tried.map_err(|error| if late { OUT_OF_TIME.into() } else { error.message })
        });
        if self.cancel.is_set() {
            return Err(Error::failed("interrupted"));
        }
        let incomplete = tried.err().map(|why| text::one_line(&why, 400));
        let check = |id: &DefinitionId| {
            let replayed = |round: &Round| {
                let [old, new] = seen.get(&round.tree)?;
                let status = |it: &Observation| if it.passed { Status::Pass } else { Status::Fail };
                let recorded = round.checks.as_ref().and_then(|it| it.get(id));
                Some(ReplayedRound {
                    round: round.number,
                    recorded: recorded.map(|it| it.status),
                    old: old.get(id).map(status),
                    new: status(new.get(id)?),
                    said: text::one_line(&new[id].output, 200),
                })
            };
            ReplayedCheck {
                definition: id.clone(),
                rounds: self.rounds().filter_map(replayed).collect(),
            }
        };
        Ok(Some(Replay { checks: ids.iter().map(check).collect(), incomplete }))
    }

    fn rounds(&self) -> impl DoubleEndedIterator<Item = &'a Round> + use<'a> {
        self.study.record.state.each_round().filter(|it| it.number == 0 || it.verdicts().is_some())
    }

    /// The run's assets and inputs, with another brief.
    fn bundle(&self, source: Vec<u8>) -> Bundle {
        let mut bundle =
            Bundle { brief: brief::parse(&source).brief, source, ..self.study.bundle.clone() };
        for typed in bundle.brief.definitions.iter().filter_map(|it| it.check.compared_with()) {
            let asset = bundle.assets.iter().find(|(name, _)| typed.ends_with(&format!("/{name}")));
            if let Some((_, asset)) = asset {
                bundle.inputs.entry(typed.into()).or_insert_with(|| asset.bytes.clone());
            }
        }
        bundle
    }

    /// The hard checks that are new or changed. New surroundings change every check, of which the
    /// unmet ones are those that it could help.
    fn affected(&self, old: &Brief, new: &Brief) -> Vec<DefinitionId> {
        let moved = (&old.setup, &old.serve, &old.folder) != (&new.setup, &new.serve, &new.folder);
        let changed = |it: &&Definition| {
            let same = |old: &Definition| {
                (&old.id, &old.check, old.timeout) == (&it.id, &it.check, it.timeout)
            };
            !old.definitions.iter().any(same)
                || moved && !self.study.record.state.result().passes(&it.id)
        };
        hard(new).filter(changed).map(|it| it.id.clone()).collect()
    }

    /// The baseline comes first and then the latest rounds, which say most if time runs out.
    fn try_rounds(
        &mut self,
        ids: &[DefinitionId],
        bundles: [Bundle; 2],
        deadline: &Cancel,
        seen: &mut BTreeMap<&'a TreeId, [Seen; 2]>,
    ) -> Result<()> {
        let start = &self.study.record.state.start;
        if self.time.is_zero() {
            return Err(Error::failed("--replay-time is 0"));
        }
        let Bundle { brief, inputs, .. } = &bundles[1];
        let targets = hard(brief).filter(|it| ids.contains(&it.id));
        let missing =
            targets.filter_map(|it| it.check.compared_with()).find(|it| !inputs.contains_key(*it));
        if let Some(typed) = missing {
            return Err(Error::failed(format!("the run branch does not hold {typed}")));
        }
        view::say(&format!(
            "Trying the edited check of {} on the run's rounds…",
            text::list(ids, 5)
        ));
        let (repo, folder) = self.throwaway()?;
        let mut checkouts = Vec::new();
        for (name, bundle) in ["old", "new"].into_iter().zip(bundles) {
            let from = start.start_commit.as_ref();
            let mut maker =
                Checkouts::new(&repo, Arc::new(bundle), &start.base, from, folder.clone())?;
            (maker.setup_timeout, maker.cancel) = (self.setup_timeout, deadline.clone());
            checkouts.push(maker.fresh(name, &start.base)?);
        }
        for tree in self.rounds().take(1).chain(self.rounds().rev()).map(|it| &it.tree) {
            if seen.contains_key(tree) {
                continue;
            }
            let old = run_checks(&mut checkouts[0], tree, ids)?;
            seen.insert(tree, [old, run_checks(&mut checkouts[1], tree, ids)?]);
        }
        Ok(())
    }

    /// The clone, made when first needed, and a folder beside it for checkouts.
    fn throwaway(&mut self) -> Result<(Repo, PathBuf)> {
        let clone = self.clone.take().map_or_else(|| Throwaway::of(self.study), Ok)?;
        let clone = self.clone.insert(clone);
        Ok((clone.repo.clone(), clone.folder.path().join("checkouts")))
    }
}

impl Throwaway {
    fn of(Study { repo, record, facts, .. }: &Study) -> Result<Self> {
        let start = record.state.start.start_commit.as_ref();
        if start.is_some_and(|it| matches!(repo.resolve(&format!("{it}^{{commit}}")), Ok(None))) {
            let why = "this clone lacks the run's history; `git fetch --unshallow` gets it";
            return Err(Error::failed(why));
        }
        // Not the temporary folder, which is often too small for what `Setup` installs.
        let home = repo.state_folder()?.join("replays");
        let in_use = files::lock_file(&home.with_extension("lock"))?;
        if in_use.try_lock().is_ok() {
            // Whatever is there was left by a retro that was killed.
            files::remove(&home)?;
            in_use.unlock().context("unlock the folder for replays")?;
        }
        in_use.lock_shared().context("lock the folder for replays")?;
        files::create_folder(&home)?;
        let folder = TempDir::with_prefix_in("replay-", home).context("make a folder")?;
        let repo = repo.throwaway_clone(&folder.path().join("clone"))?;
        let run = RunRef { stamp: facts.stamp.clone(), commit: record.commit.clone() };
        Record::open(&repo, &run)?.restore_trees()?;
        Ok(Self { repo, folder, _in_use: in_use })
    }
}

impl Drop for Throwaway {
    fn drop(&mut self) {
        // Unlike `TempDir`, this gets past read-only folders.
        let _ = files::remove(self.folder.path());
    }
}

fn hard(brief: &Brief) -> impl Iterator<Item = &Definition> {
    brief.definitions.iter().filter(|it| it.check.kind() == Kind::Hard)
}

fn run_checks(checkout: &mut Checkout, tree: &TreeId, ids: &[DefinitionId]) -> Result<Seen> {
    let bundle = checkout.checkouts().bundle.clone();
    let definitions: Vec<_> = hard(&bundle.brief).filter(|it| ids.contains(&it.id)).collect();
    if definitions.is_empty() {
        return Ok(Seen::new());
    }
    let secrets = checkout.checkouts().secrets();
    let gist = |output: &str| last_words(&secrets.mask(output)).to_owned();
    checkout.move_to(tree)?;
    let pass = check::run_checks(checkout, &definitions, &mut ())?;
    let failed_setup = pass.failed_setup.map(|it| format!("Setup failed: {}", gist(&it.report())));
    let observation = |id| match pass.results.get(id).map(|it| &it.last) {
        Some(it) => Observation { passed: it.passed, ..Observation::failed(gist(&it.output)) },
        None => Observation::failed(failed_setup.clone().unwrap_or_default()),
    };
    Ok(definitions.iter().map(|it| (it.id.clone(), observation(&it.id))).collect())
}
