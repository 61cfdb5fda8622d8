//! Decides which assets of a finished brief enter no commit, and keeps git from adding them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use donewhen_shared::brief::{Asset, assets_folder};
use donewhen_shared::git::Repo;
use donewhen_shared::record::{self, LOCAL_LIST, WhyLocal};
use donewhen_shared::secrets::{Quotations, Secrets};
use donewhen_shared::{Result, files, text};

use crate::draft::{BriefDraft, INTERVIEW};
use crate::drafting::User;
use crate::dry_run::brief_paths;
use crate::notes::Notes;
use crate::ui::Ui;

const LIST_HEADING: &str =
    "# These assets are in no commit. A run on another machine asks for them.\n";

pub struct LocalAssets<'a> {
    pub repo: &'a Repo,
    pub ui: &'a Ui,
    /// Where the brief will be written.
    pub out: &'a Path,
    pub secrets: Secrets,
    pub commit_assets: bool,
}

/// A brief that is ready to be written.
pub struct FinishedBrief {
    pub draft: BriefDraft,
    /// The assets that must not be committed.
    pub local: BTreeSet<String>,
    /// Whether the brief's own text has a secret in it.
    pub holds_secret: bool,
}

impl LocalAssets<'_> {
    /// Adds interview.md and the list of local assets to the draft, and has git ignore those.
    pub fn finish(mut self, mut draft: BriefDraft, mut notes: Notes) -> Result<FinishedBrief> {
        self.waive_if_agreed(&mut notes)?;
        let mut reasons = notes.local_assets.clone();
        let mut local = record::listed_as_local(draft.assets.remove(LOCAL_LIST).as_ref());
        let may_be_committed = |name: &&String| !reasons.contains_key(*name);
        let given: BTreeSet<_> =
            notes.newly_given.iter().filter(may_be_committed).cloned().collect();
        local.retain(|name| !given.contains(name));
        self.set_ignored(&given, &BTreeSet::new())?;
        self.add_reasons_of_place(&draft, &mut reasons)?;
        reasons.retain(|name, _| draft.assets.contains_key(name));
        for (name, why) in &reasons {
            self.ui
                .warn(&format!("{name} stays on this machine and is in no commit, since {why}."));
        }
        local.extend(reasons.into_keys());

        if let Some((spec, name)) =
            notes.spec.as_mut().zip(notes.spec_asset.as_ref().filter(|it| local.contains(*it)))
        {
            spec.text = format!("It is the asset {name}, which is in no commit.");
        }
        let mut draft = self.with_interview(draft, &notes, &local)?;
        if !local.is_empty() {
            let names: String = local.iter().map(|name| format!("{name}\n")).collect();
            let bytes = format!("{LIST_HEADING}{names}").into();
            draft.assets.insert(LOCAL_LIST.into(), Asset { bytes, executable: false });
        }
        self.set_ignored(&BTreeSet::new(), &local)?;
        // No run needs it, so it is not listed.
        let interview = [(assets_folder(self.out).join(INTERVIEW), &[][..])];
        if record::why_local(self.repo, &self.secrets, &interview)? == [Some(WhyLocal::Ignored)] {
            local.insert(INTERVIEW.into());
        }
        let holds_secret = !self.secrets.find_certain(&draft.text).is_empty();
        Ok(FinishedBrief { draft, local, holds_secret })
    }

    /// Forgets that files came from outside the repository, if the user agrees to commit them.
    fn waive_if_agreed(&self, notes: &mut Notes) -> Result<()> {
        let is_outside = |why: &WhyLocal| *why == WhyLocal::Outside;
        let assets = notes.local_assets.iter().filter(|(_, why)| is_outside(why)).map(|it| it.0);
        let names: Vec<_> = assets.map(String::as_str).collect();
        let question = format!(
            "Commit {}, from outside the repository? Whoever can read the repository could read that.",
            text::printable(&text::list(&names, 20))
        );
        let ask = || self.ui.confirm(&question, "No, keep it on this machine", "Yes, commit it");
        if !names.is_empty() && (self.commit_assets || self.ui.is_at_terminal() && ask()?) {
            notes.local_assets.retain(|_, why| !is_outside(why));
        }
        Ok(())
    }

    /// Adds the assets that hold a secret, that git would ignore, or that are copies of local ones.
    fn add_reasons_of_place(
        &self,
        draft: &BriefDraft,
        reasons: &mut BTreeMap<String, WhyLocal>,
    ) -> Result<()> {
        let (folder, assets) = (assets_folder(self.out), &draft.assets);
        let files: Vec<_> =
            assets.iter().map(|(name, it)| (folder.join(name), &it.bytes[..])).collect();
        let of_place = record::why_local(self.repo, &self.secrets, &files)?;
        let given = reasons.clone();
        for ((name, asset), why) in assets.iter().zip(of_place) {
            let is_same =
                |other: &String| assets.get(other).is_some_and(|it| it.bytes == asset.bytes);
            let of_copy = given.iter().find(|(other, _)| !asset.bytes.is_empty() && is_same(other));
            // A brief outside the repository is not committed at all.
            if let Some(why) = why.filter(|it| *it != WhyLocal::Outside).or(of_copy.map(|it| *it.1))
            {
                reasons.entry(name.clone()).or_insert(why);
            }
        }
        Ok(())
    }

    /// Questions and answers may quote a local file, or hold a secret or a link's query.
    fn with_interview(
        &mut self,
        draft: BriefDraft,
        notes: &Notes,
        local: &BTreeSet<String>,
    ) -> Result<BriefDraft> {
        let (transcript, mut quotations) = (notes.transcript()?, Quotations::default());
        for (name, asset) in draft.assets.iter().filter(|(name, _)| local.contains(*name)) {
            quotations.add_file(&asset.bytes);
            if self.secrets.may_be_in(&asset.bytes) {
                self.secrets.add_file(name, &asset.bytes);
            }
        }
        for public in [&draft.text, &notes.goal] {
            quotations.allow(public);
        }
        self.secrets.allow(&draft.text);
        self.secrets.add_links(&transcript);
        Ok(draft.with_interview(quotations.mask(&self.secrets.mask(&transcript))))
    }

    /// Edits the clone's own list of ignored files. That outlasts the brief, which landing removes.
    fn set_ignored(&self, remove: &BTreeSet<String>, add: &BTreeSet<String>) -> Result<()> {
        let Some([_, folder]) = brief_paths(self.repo, self.out) else { return Ok(()) };
        let special = text::pattern(r"[\\*?\[ ]");
        let line =
            |name| format!("{}\n", special.replace_all(&format!("/{folder}/{name}"), r"\$0"));
        let path = self.repo.common.join("info/exclude");
        let old = std::fs::read(&path).unwrap_or_default();
        let removed: BTreeSet<_> =
            remove.iter().chain(add).map(|it| line(it).into_bytes()).collect();
        let kept = old.split_inclusive(|byte| *byte == b'\n').filter(|it| !removed.contains(*it));
        let mut new: Vec<u8> = kept.flatten().copied().collect();
        if !add.is_empty() && new.last().is_some_and(|byte| *byte != b'\n') {
            new.push(b'\n');
        }
        new.extend(add.iter().flat_map(|name| line(name).into_bytes()));
        if new == old { Ok(()) } else { files::write(&path, new) }
    }
}
