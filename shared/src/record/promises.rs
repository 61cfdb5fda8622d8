//! The runs that have landed here, and the promises that a new brief takes over from them.

use std::collections::BTreeSet;
use std::path::Path;

use super::event::FOLDER;
use super::local_files::LOCAL_LIST;
use super::read::{Record, RunRef, runs};
use crate::brief::{Asset, Bundle, Kind, kept_asset};
use crate::git::Repo;
use crate::ids::{DefinitionId, Stamp};
use crate::{Error, Result};

/// The stamps of the runs whose commits HEAD holds, newest first, each with its branch if that is here.
pub fn landed(repo: &Repo) -> Result<Vec<(Stamp, Option<RunRef>)>> {
    let format = "--format=%(trailers:key=Implement-Loop,valueonly)";
    let log = repo.git(&[
        "log",
        "--no-show-signature",
        "--ignore-missing",
        "--grep=^Implement-Loop: ",
        format,
        "HEAD",
        "--",
    ]);
    let (runs, mut seen) = (runs(repo)?, BTreeSet::new());
    let with_branch =
        |stamp: Stamp| (stamp.clone(), runs.iter().find(|run| run.stamp == stamp).cloned());
    Ok(log
        .text()?
        .lines()
        .filter_map(Stamp::parse)
        .filter(|it| seen.insert(it.clone()))
        .map(with_branch)
        .collect())
}

impl Record {
    /// The hard checks that the run met. Its own have no stamp in their ids.
    pub fn promises(&self) -> impl Iterator<Item = &DefinitionId> {
        let hard = self.state.start.definitions.iter().filter(|it| it.kind == Kind::Hard);
        hard.map(|it| &it.id).filter(|id| self.state.result().passes(id))
    }

    /// A promise's id as a later run has it.
    pub fn stamped(&self, id: &DefinitionId) -> DefinitionId {
        if id.contains('/') {
            id.clone()
        } else {
            DefinitionId::new(format!("{}/{id}", self.state.start.stamp))
        }
    }
}

/// The latest run that landed here, done, of the brief at this path from the project's root. `source`
/// is what that file holds now, since people use one name for many jobs.
pub fn landed_done(repo: &Repo, brief: &Path, source: Option<&[u8]>) -> Result<Option<Stamp>> {
    for run in landed(repo)?.into_iter().filter_map(|(_, branch)| branch) {
        let record = Record::open(repo, &run)?;
        if Path::new(&record.state.start.brief) == brief && record.state.outcome(false).is_success()
        {
            let is_same = source.is_none() || source == Some(&record.bundle()?.source);
            return Ok(is_same.then_some(run.stamp));
        }
    }
    Ok(None)
}

/// The bundle with the promises of each run that its `Keeps` names by stamp, and of `more`.
pub fn with_promises(repo: &Repo, mut bundle: Bundle, more: &[Stamp]) -> Result<Bundle> {
    let mut wanted = BTreeSet::new();
    for stamp in [&bundle.brief.links.kept_runs, more].concat() {
        let record = Record::find(repo, Some(&stamp)).map_err(|error| Error {
            message: format!("`Keeps` cannot be used: {}", error.message),
            ..error
        })?;
        if record.promises().next().is_none() && !more.contains(&stamp) {
            return Err(Error::usage(format!(
                "run {stamp} met no hard check, so it has no promise to keep"
            ))
            .hint("remove it from `Keeps`"));
        }
        record.require_local_files()?;
        wanted.extend(record.promises().map(|id| record.stamped(id)));
        let (earlier, start) = (record.bundle()?, &record.state.start);
        bundle.copy_promises(&stamp, &earlier);
        // What stayed on this machine then stays here now. An input does if an asset is its copy.
        let assets =
            start.local.iter().filter_map(|path| path.strip_prefix(&format!("{}/", start.assets)));
        let mut local: Vec<_> = assets.map(|name| kept_asset(&stamp, name)).collect();
        for (typed, copy) in
            start.inputs.iter().filter(|it| start.local.contains(&format!("{FOLDER}/{}", it.1)))
        {
            let (name, bytes) = (kept_asset(&stamp, copy), earlier.inputs[typed].clone());
            bundle.assets.insert(name.clone(), Asset { bytes, executable: false });
            local.push(name);
        }
        local.retain(|name| bundle.assets.contains_key(name));
        for name in local {
            let list = bundle
                .assets
                .entry(LOCAL_LIST.into())
                .or_insert(Asset { bytes: Vec::new(), executable: false });
            list.bytes.extend(format!("\n{name}").bytes());
        }
    }
    bundle.add_promises(|id| wanted.contains(id));
    Ok(bundle)
}
