//! Runs an edited check and the old one on each round's code, to show what the edit would change.

mod scratch;

use std::collections::BTreeMap;
use std::time::Duration;

use donewhen_shared::brief::{self, Brief, Bundle, Definition, Kind};
use donewhen_shared::cancel::Cancel;
use donewhen_shared::checkout::{Checkout, Checkouts};
use donewhen_shared::ids::{DefinitionId, TreeId};
use donewhen_shared::process::Ending;
use donewhen_shared::record::{Round, Status};
use donewhen_shared::settings::RunSettings;
use donewhen_shared::{Error, Result, check, text};
use serde::Serialize;

use crate::edit::{Edit, EditableKind, TextFile};
use crate::loaded_run::LoadedRun;
use scratch::ReplayScratch;

const OUT_OF_TIME: &str = "time ran out; --replay-time gives it longer";

#[derive(Clone, Serialize)]
pub struct Replay {
    pub checks: Vec<ReplayedCheck>,
    /// Why some rounds, or all, were not tried.
    pub incomplete: Option<String>,
}

#[derive(Clone, Serialize)]
pub struct ReplayedCheck {
    pub definition: DefinitionId,
    pub rounds: Vec<ReplayedRound>,
}

#[derive(Clone, Serialize)]
pub struct ReplayedRound {
    pub round: u32,
    /// The verdict that the run recorded for this round.
    pub recorded: Option<Status>,
    /// `None` if the definition had no hard check before the edit.
    pub old: Option<Status>,
    pub new: Status,
    /// The last line that the new check printed.
    #[serde(rename = "said")]
    pub last_line: String,
}

pub struct Replayer<'a> {
    pub run: &'a LoadedRun,
    pub time_limit: Duration,
    pub settings: RunSettings,
    pub cancel: &'a Cancel,
    pub show_status: fn(&str),
    /// The first replay makes it, and later ones reuse it.
    pub scratch: Option<ReplayScratch>,
}

/// Each check's verdict on one tree, and the last line that it printed.
type TreeResults = BTreeMap<DefinitionId, (Status, String)>;

impl<'a> Replayer<'a> {
    /// Returns `None` unless the edit changes a hard check. The only error is an interruption.
    pub fn replay(&mut self, edit: &Edit) -> Result<Option<Replay>> {
        let edited = self.run.try_edit(edit).ok().filter(|it| it.0.kind == EditableKind::Brief);
        let Some((file, edited)) = edited else { return Ok(None) };
        let (old, new) = (self.bundle_with(&file.contents), self.bundle_with(&edited));
        let ids = self.affected_checks(&old.brief, &new.brief);
        if ids.is_empty() {
            return Ok(None);
        }
        let mut by_tree = BTreeMap::new();
        let (deadline, time_limit) = (self.cancel.child(), self.time_limit);
        let incomplete = std::thread::scope(|scope| {
            scope.spawn(|| {
                deadline.sleep(time_limit);
                deadline.set();
            });
            let error = self.run_rounds(&ids, [old, new], &deadline, &mut by_tree).err();
            let timed_out = deadline.is_set() && !time_limit.is_zero();
            deadline.set();
            error.map(|it| text::one_line(if timed_out { OUT_OF_TIME } else { &it.message }, 400))
        });
        if self.cancel.is_set() {
            return Err(Error::failed("interrupted"));
        }
        let check = |id: &DefinitionId| {
            let rounds = self.rounds().filter_map(|round| {
                let [old, new] = by_tree.get(&round.tree)?;
                let (old, (new, last_line)) = (old.get(id).map(|it| it.0), new.get(id)?.clone());
                let recorded = round.checks.as_ref().and_then(|it| it.get(id)).map(|it| it.status);
                Some(ReplayedRound { round: round.number, recorded, old, new, last_line })
            });
            ReplayedCheck { definition: id.clone(), rounds: rounds.collect() }
        };
        Ok(Some(Replay { checks: ids.iter().map(check).collect(), incomplete }))
    }

    fn rounds(&self) -> impl DoubleEndedIterator<Item = &'a Round> + use<'a> {
        self.run.record.state.each_round().filter(|it| it.number == 0 || it.verdicts().is_some())
    }

    /// The run's assets and inputs, with another brief.
    fn bundle_with(&self, brief: &TextFile) -> Bundle {
        let (source, brief) = (brief.raw.clone().into(), brief::parse(brief.raw.as_bytes()).brief);
        let mut bundle = Bundle { brief, source, ..self.run.bundle.clone() };
        for path in bundle.brief.definitions.iter().filter_map(|it| it.check.compared_with()) {
            let asset = bundle.assets.iter().find(|(name, _)| path.ends_with(&format!("/{name}")));
            if let Some((_, asset)) = asset {
                bundle.inputs.entry(path.into()).or_insert_with(|| asset.bytes.clone());
            }
        }
        bundle
    }

    /// The hard checks that are new or changed. A change to `Setup`, `Serve` or `Folder` adds the
    /// unmet ones, since those are the checks that it could help.
    fn affected_checks(&self, old: &Brief, new: &Brief) -> Vec<DefinitionId> {
        let same_setup =
            old.setup == new.setup && old.serve == new.serve && old.folder == new.folder;
        let is_affected = |new: &&Definition| {
            let old = old.definitions.iter().find(|it| it.id == new.id);
            old.is_none_or(|old| old.check != new.check || old.timeout != new.timeout)
                || !same_setup && !self.run.record.state.result().passes(&new.id)
        };
        let hard = new.definitions.iter().filter(|it| it.check.kind() == Kind::Hard);
        hard.filter(is_affected).map(|it| it.id.clone()).collect()
    }

    /// Runs the baseline and then the latest rounds first, as those matter most if time runs out.
    fn run_rounds(
        &mut self,
        ids: &[DefinitionId],
        [old, new]: [Bundle; 2],
        deadline: &Cancel,
        by_tree: &mut BTreeMap<&'a TreeId, [TreeResults; 2]>,
    ) -> Result<()> {
        if self.time_limit.is_zero() {
            return Err(Error::failed("--replay-time is 0"));
        }
        let affected = hard_checks(&new.brief, ids);
        let mut inputs = affected.iter().filter_map(|it| it.check.compared_with());
        if let Some(path) = inputs.find(|it| !new.inputs.contains_key(*it)) {
            return Err(Error::failed(format!("the run branch does not hold {path}")));
        }
        let names = text::list(ids, 5);
        (self.show_status)(&format!("Trying the edited check of {names} on the run's rounds…"));
        let scratch = self.scratch.take().map_or_else(|| ReplayScratch::of(self.run), Ok)?;
        let (scratch, start) = (&*self.scratch.insert(scratch), &self.run.record.state.start);
        let (commit, folder) = (start.base_commit(), scratch.folder.path().join("checkouts"));
        let mut checkouts = Checkouts::new(
            &scratch.repo,
            Default::default(),
            &start.base,
            commit,
            &start.reserved(),
            folder,
        )?;
        checkouts.configure(&self.settings, deadline);
        let check_out = |name, bundle| checkouts.with_bundle(bundle).fresh(name, &start.base);
        let (mut old, mut new) = (check_out("old", old.into())?, check_out("new", new.into())?);
        for tree in self.rounds().take(1).chain(self.rounds().rev()).map(|it| &it.tree) {
            if !by_tree.contains_key(tree) {
                let results = [check_tree(&mut old, tree, ids)?, check_tree(&mut new, tree, ids)?];
                by_tree.insert(tree, results);
            }
        }
        Ok(())
    }
}

fn hard_checks<'b>(brief: &'b Brief, ids: &[DefinitionId]) -> Vec<&'b Definition> {
    let named = brief.definitions.iter().filter(|it| ids.contains(&it.id));
    named.filter(|it| it.check.kind() == Kind::Hard).collect()
}

fn check_tree(checkout: &mut Checkout, tree: &TreeId, ids: &[DefinitionId]) -> Result<TreeResults> {
    let (bundle, secrets) = (checkout.checkouts().bundle.clone(), checkout.checkouts().secrets());
    let definitions = hard_checks(&bundle.brief, ids);
    let last_line = |it: &str| secrets.mask(it).trim().lines().next_back().unwrap_or("").to_owned();
    checkout.move_to(tree)?;
    let pass = check::run_checks(checkout, &definitions, None, &mut ())?;
    let setup_error =
        pass.failed_setup.map(|setup| match (setup.ending, last_line(&setup.output)) {
            (Ending::Exited(_), line) if !line.is_empty() => format!("Setup failed: {line}"),
            _ => format!("Setup failed: {}", setup.describe_ending()),
        });
    let result = |id: &DefinitionId| {
        let observation = pass.results.get(id).map(|it| &it.last);
        let status =
            if observation.is_some_and(|it| it.passed) { Status::Pass } else { Status::Fail };
        let line = observation.map(|it| last_line(&it.output)).or(setup_error.clone());
        (id.clone(), (status, text::one_line(&line.unwrap_or_default(), 200)))
    };
    Ok(definitions.iter().map(|it| result(&it.id)).collect())
}
