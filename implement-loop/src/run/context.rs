//! What is fixed for the whole of a run.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use donewhen_shared::brief::{Brief, Bundle, Definition};
use donewhen_shared::check::Protection;
use donewhen_shared::checkout::Checkouts;
use donewhen_shared::git::Repo;
use donewhen_shared::ids::DefinitionId;
use donewhen_shared::process::Interrupt;
use donewhen_shared::record::Start;
use donewhen_shared::settings::Settings;
use donewhen_shared::{Error, Result, files};

use crate::store::{self, PROJECT_POINTER, RunFiles};
use crate::view::Screen;

pub struct RunContext {
    pub repo: Repo,
    pub start: Arc<Start>,
    pub settings: Settings,
    pub checkouts: Checkouts,
    pub protection: Protection,
    pub files: RunFiles,
    pub screen: Arc<Screen>,
    pub interrupt: Interrupt,
}

impl RunContext {
    pub fn new(
        mut repo: Repo,
        start: Arc<Start>,
        settings: Settings,
        bundle: Bundle,
        interrupt: Interrupt,
    ) -> Result<Self> {
        let files = RunFiles::of(&repo, &start.stamp);
        repo.runner = repo.runner.with_busy_lock(files.process().busy());
        let folder = store::checkouts_folder(&repo, &start.stamp)?;
        files::write(&folder.join(PROJECT_POINTER), repo.root.as_os_str().as_encoded_bytes())?;
        let protection = Protection::new(&repo, &start, &bundle.brief)?;
        let start_commit = start.base_commit();
        let mut checkouts = Checkouts::new(
            &repo,
            Arc::new(bundle),
            &start.base,
            start_commit,
            &start.reserved(),
            folder,
        )?;
        checkouts.configure(&settings.run, &interrupt.cancel);
        let screen = Arc::new(Screen::on_stderr(&repo.env));
        Ok(Self { repo, start, settings, checkouts, protection, files, screen, interrupt })
    }

    pub fn bundle(&self) -> &Bundle {
        &self.checkouts.bundle
    }

    pub fn brief(&self) -> &Brief {
        &self.bundle().brief
    }

    pub fn definitions<'a>(
        &'a self,
        ids: &'a [DefinitionId],
    ) -> impl Iterator<Item = &'a Definition> {
        self.brief().definitions.iter().filter(|definition| ids.contains(&definition.id))
    }

    /// An error if a signal has come.
    pub fn check_interrupt(&self) -> Result<()> {
        if self.interrupt.cancel.is_set() { Err(Error::failed("interrupted")) } else { Ok(()) }
    }

    /// Waits for a lock that other runs share, and shows `label` meanwhile.
    pub fn wait_for_lock(&self, lock: &Path, label: &str) -> Result<File> {
        let (file, _activity) = (files::lock_file(lock)?, self.screen.begin(&[], label));
        files::lock_within(&file, Duration::MAX, &self.interrupt.cancel);
        self.check_interrupt().map(|()| file)
    }

    /// For a run that has ended, all of whose work is on its branch.
    pub fn remove_checkouts(&self) {
        let _activity = self.screen.begin(&[], "tidying up");
        if let Err(error) = self.checkouts.clear() {
            self.screen.say(&format!("! {error}; `implement-loop clean` tries again"));
        }
    }
}
