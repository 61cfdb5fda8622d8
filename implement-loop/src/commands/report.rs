//! `report`: prints a run as Markdown, or reads its diff from git and writes it as one HTML page.

use donewhen_shared::git::{Repo, fields, path_from};
use donewhen_shared::record::Record;
use donewhen_shared::{Result, files, text};

use super::context::CommandContext;
use super::lookup;
use crate::cli::RunArg;
use crate::view::page::{self, FileDiff};
use crate::view::{self, report};

/// Past these limits a file is only listed, so that generated files cannot make the page huge.
const MOST_LINES_OF_A_FILE: usize = 2000;
const MOST_LINES: usize = 20_000;
const MOST_PATCHES: usize = 300;
const LARGEST_PATCH: usize = 256 << 10;

pub fn report(context: &CommandContext, run: &RunArg, html: Option<&str>) -> Result<u8> {
    let repo = context.repo()?;
    let record = Record::find(&repo, run.stamp.as_deref())?;
    let running = lookup::is_running(&repo, &record);
    let page = || page::render(&record, running, &read_diff(&repo, &record));
    match html {
        None => view::print(report::markdown(&record.state, running).trim_end()),
        Some("-") => view::print(&page()?),
        Some(file) => {
            files::write(&context.folder.join(file), page()?)?;
            view::tell(&format!("Wrote {}.", text::printable(file)));
        }
    }
    Ok(0)
}

/// The change from the run's starting tree to its result.
fn read_diff(repo: &Repo, record: &Record) -> Result<Vec<FileDiff>> {
    record.restore_trees()?;
    let (from, to) = (&record.state.start.base, &record.state.result().tree);
    // With no checkout and no index, no `.gitattributes` can hide code by calling it binary.
    let diff = |format: &str| {
        let git = repo.git_in(&repo.common, &["diff-tree", "-r", "-M", "-z", format, from, to]);
        git.args(["--"]).env("GIT_INDEX_FILE", "no-index").env("GIT_DIR", ".")
    };
    let numstat = diff("--numstat").bytes()?;
    let mut fields = fields(&numstat);
    let (mut files, mut lines_left, mut patches_left) = (Vec::new(), MOST_LINES, MOST_PATCHES);
    while let Some(field) = fields.next() {
        let parts: Vec<_> = field.splitn(3, |byte| *byte == b'\t').collect();
        let [added, removed, path] = parts[..] else { continue };
        let paths: Vec<_> = match path {
            [] => fields.by_ref().take(2).map(path_from).collect(),
            path => vec![path_from(path)],
        };
        let count = |digits| String::from_utf8_lossy(digits).parse().ok();
        let mut file = FileDiff { paths, counts: count(added).zip(count(removed)), patch: None };
        if file.lines() <= MOST_LINES_OF_A_FILE.min(lines_left) && patches_left > 0 {
            (lines_left, patches_left) = (lines_left - file.lines(), patches_left - 1);
            let patch = diff("--patch").args(&file.paths).keep(LARGEST_PATCH).text()?;
            let is_move = file.paths.len() > 1;
            let patch = if is_move { patch } else { first_file(&patch) };
            file.patch = Some(patch).filter(|patch| !patch.is_empty());
        }
        files.push(file);
    }
    Ok(files)
}

/// The patch of a file that became a folder also has the folder's files, which this leaves out.
fn first_file(patch: &str) -> String {
    let header = patch.split_inclusive('\n').next();
    let is_own = |line: &&str| !line.starts_with("diff --git ") || Some(*line) == header;
    patch.split_inclusive('\n').take_while(is_own).collect()
}
