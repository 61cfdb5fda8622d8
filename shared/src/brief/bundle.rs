//! A brief with every file that it needs, read once so that a run can freeze them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::model::{Brief, Check};
use super::problem::{Problem, quote};
use super::read::read;
use super::rules::{self, MAX_BYTES, too_large};
use crate::document::Rule;
use crate::{Context, files};

/// The name of the spec among the assets, before its ending.
pub const SPEC: &str = "spec";
pub const MAX_ASSET_BYTES: usize = 25 << 20;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Bundle {
    pub source: Vec<u8>,
    pub brief: Brief,
    pub warnings: Vec<Problem>,
    /// By path relative to the assets folder.
    pub assets: BTreeMap<String, Asset>,
    /// Each `Target` and `Reference`, and each `dates-from` file that exists, by path as typed.
    pub inputs: BTreeMap<String, Vec<u8>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Asset {
    pub bytes: Vec<u8>,
    pub executable: bool,
}

impl Asset {
    /// Replaces whatever is at `path`, which may be a link to a file that is not ours to change.
    pub fn write(&self, path: &Path) -> crate::Result<()> {
        files::remove(path)?;
        files::write(path, &self.bytes)?;
        let mode = if self.executable { 0o755 } else { 0o644 };
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).context("write an asset")
    }
}

/// `NAME.assets`, beside `NAME.md`.
pub fn assets_folder(brief_path: &Path) -> PathBuf {
    brief_path.with_extension("assets")
}

/// Whether builders must not get this asset. Case is ignored, as macOS ignores it.
pub fn is_hidden_asset(relative: &str) -> bool {
    let relative = relative.to_lowercase();
    relative.starts_with("hidden/") || relative == "interview.md"
}

impl Bundle {
    /// The asset that holds the spec that the brief was drafted from.
    pub fn spec(&self) -> Option<&str> {
        // It gets a number if its name is taken.
        let number = |name: &str| match name.rsplit_once('.')?.0.strip_prefix(SPEC)? {
            "" => Some(1),
            rest => rest.strip_prefix('-')?.parse::<u8>().ok(),
        };
        let texts = self
            .assets
            .iter()
            .filter(|(name, it)| number(name).is_some() && str::from_utf8(&it.bytes).is_ok());
        texts.map(|(name, _)| name.as_str()).max_by_key(|name| number(name))
    }

    /// The error holds every problem, warnings included. `tracked` is the project's files.
    pub fn load(
        brief_path: &Path,
        project_root: &Path,
        tracked: &BTreeSet<String>,
    ) -> Result<Self, Vec<Problem>> {
        Self::load_draft(brief_path, brief_path, project_root, tracked)
    }

    /// Reads a brief that will be moved to `destination`, and may name files that lie there.
    pub fn load_draft(
        brief_path: &Path,
        destination: &Path,
        project_root: &Path,
        tracked: &BTreeSet<String>,
    ) -> Result<Self, Vec<Problem>> {
        let source = files::read(brief_path, MAX_BYTES).map_err(|error| match error.kind() {
            ErrorKind::FileTooLarge => vec![too_large()],
            _ => {
                let fix = "give the path of a brief, or write one with `deliverable`";
                vec![Problem::error(0, format!("the brief {}", fault(&error)), fix)]
            }
        })?;
        let (brief, mut problems) = (read(&source), rules::problems(&source));
        if !problems.iter().any(Problem::is_error) {
            problems.extend(rules::near_misses(&source, project_root, tracked));
        }
        let mut reader = AssetReader::default();
        let folder = assets_folder(brief_path);
        if folder.symlink_metadata().is_ok() {
            reader.visit(&folder, "");
        }
        problems.append(&mut reader.problems);
        let inputs = inputs(&brief, [brief_path, destination], project_root, &mut problems);
        problems.sort_by_key(|problem| problem.line);
        if problems.iter().any(Problem::is_error) {
            return Err(problems);
        }
        Ok(Self { source, brief, warnings: problems, assets: reader.assets, inputs })
    }
}

fn fault(error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::NotFound => "does not exist".to_owned(),
        ErrorKind::IsADirectory => "is a folder, not a file".to_owned(),
        ErrorKind::FileTooLarge => "is larger than 25 MiB".to_owned(),
        _ => format!("cannot be read: {error}"),
    }
}

fn inputs(
    brief: &Brief,
    places @ [brief_path, _]: [&Path; 2],
    root: &Path,
    problems: &mut Vec<Problem>,
) -> BTreeMap<String, Vec<u8>> {
    let [beside, later] = places.map(|place| place.parent().unwrap_or(Path::new("")));
    let bases = [beside, later, &root.join(brief.folder.as_deref().unwrap_or("")), root];
    let locate = |typed: &str| {
        let path = match typed.strip_prefix("$ASSETS/").or(typed.strip_prefix("${ASSETS}/")) {
            Some(asset) => Some(assets_folder(brief_path).join(asset.trim_start_matches('/'))),
            None => bases.iter().map(|base| base.join(typed)).find(|path| path.exists()),
        };
        path.ok_or(io::Error::from(ErrorKind::NotFound))
    };
    let mut inputs = BTreeMap::new();
    for definition in &brief.definitions {
        let required = definition.check.compared_with();
        for typed in required.into_iter().chain(date_sources(&definition.check)) {
            if inputs.contains_key(typed) {
                continue;
            }
            match locate(typed).and_then(|path| files::read(&path, MAX_ASSET_BYTES)) {
                Ok(bytes) => drop(inputs.insert(typed.to_owned(), bytes)),
                // The work itself may be to write it.
                Err(error) if required.is_none() && error.kind() == ErrorKind::NotFound => {}
                Err(error) => {
                    let fix = match error.kind() {
                        ErrorKind::FileTooLarge => "use a smaller file",
                        _ if typed.contains("://") => {
                            "save it in the assets folder and give its path"
                        }
                        _ => "give a file's path, from the brief's folder or the project's root",
                    };
                    let message = format!("{} {}", quote(typed), fault(&error));
                    let problem = Problem::error(definition.line, message, fix);
                    problems.push(problem.in_definition(&definition.id));
                }
            }
        }
    }
    inputs
}

fn date_sources(check: &Check) -> impl Iterator<Item = &str> {
    let rules = if let Check::Document { rules, .. } = check { &rules[..] } else { &[] };
    rules
        .iter()
        .filter_map(|rule| if let Rule::DatesFrom(path) = rule { Some(&**path) } else { None })
}

/// Reads the assets folder, following links.
#[derive(Default)]
struct AssetReader {
    assets: BTreeMap<String, Asset>,
    problems: Vec<Problem>,
    /// The real paths of the folders that are being read.
    open: Vec<PathBuf>,
}

impl AssetReader {
    fn visit(&mut self, path: &Path, relative: &str) {
        let Err(error) = self.try_visit(path, relative) else { return };
        let (fault, fix) = if path.is_symlink() && !path.exists() {
            ("is a link that dangles or loops".to_owned(), "point it at a file, or remove it")
        } else {
            (fault(&error), "replace it, or move it out of the assets folder")
        };
        let what = match relative {
            "" => format!("the assets folder `{}`", path.display()),
            _ => format!("the asset `{relative}`"),
        };
        self.problems.push(Problem::error(0, format!("{what} {fault}"), fix));
    }

    fn try_visit(&mut self, path: &Path, relative: &str) -> io::Result<()> {
        let metadata = fs::metadata(path)?;
        if !metadata.is_dir() && !relative.is_empty() {
            let executable = metadata.permissions().mode() & 0o100 != 0;
            let asset = Asset { bytes: files::read(path, MAX_ASSET_BYTES)?, executable };
            self.assets.insert(relative.to_owned(), asset);
            return Ok(());
        }
        let real = path.canonicalize()?;
        if self.open.iter().any(|open| open.starts_with(&real)) {
            return Err(io::Error::other("it is a link that loops back to a folder above it"));
        }
        let names = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name()));
        let mut names = names.collect::<io::Result<Vec<_>>>()?;
        // Git refuses to store a path that holds `.git`.
        names.retain(|name| name != ".DS_Store" && name != ".git");
        names.sort();
        if let Some(name) = names.iter().find(|name| name.to_str().is_none()) {
            return Err(io::Error::other(format!("the name `{}` is not UTF-8", name.display())));
        }
        self.open.push(real);
        for name in names {
            self.visit(&path.join(&name), &Path::new(relative).join(&name).to_string_lossy());
        }
        self.open.pop();
        Ok(())
    }
}
