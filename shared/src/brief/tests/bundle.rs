//! Tests of how a brief's assets and inputs are loaded.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use tempfile::TempDir;

use super::*;

/// A project with a brief at `briefs/job.md`. Each other file holds its own path.
struct Project(TempDir);

impl Project {
    fn new(targets: &[&str], files: &[&str]) -> Self {
        let project = Self(TempDir::new().unwrap());
        let mut brief = "# T\n- Folder: web\n### D9: Plan\n```document plan.md\n\
                         dates-from: notes\ndates-from: later\n```\n"
            .to_owned();
        for (number, target) in targets.iter().enumerate() {
            brief += &format!("### D{number}: T\n- Target: {target}\n```capture\nrun\n```\n");
        }
        fs::write(project.path("briefs/job.md"), brief).unwrap();
        files.iter().for_each(|file| fs::write(project.path(file), file).unwrap());
        project
    }

    fn path(&self, relative: &str) -> PathBuf {
        let path = self.0.path().join(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    fn load(&self) -> Result<Bundle, Vec<Problem>> {
        Bundle::load(&self.path("briefs/job.md"), self.0.path(), &Default::default())
    }

    fn errors(&self) -> Vec<String> {
        self.load().unwrap_err().into_iter().map(|problem| problem.message).collect()
    }
}

#[test]
fn inputs_are_found_beside_the_brief_then_in_its_folder_then_in_the_root() {
    let files = ["briefs/a", "web/a", "a", "web/b", "b", "c", "briefs/job.assets/d", "notes"];
    let inputs = Project::new(&["a", "b", "c", "$ASSETS/d"], &files).load().unwrap().inputs;
    let found: Vec<_> =
        inputs.iter().map(|(typed, bytes)| (&**typed, str::from_utf8(bytes).unwrap())).collect();
    let asset = ("$ASSETS/d", "briefs/job.assets/d");
    assert_eq!(found, [asset, ("a", "briefs/a"), ("b", "web/b"), ("c", "c"), ("notes", "notes")]);
}

#[test]
fn assets_are_read_through_links_and_keep_their_mode() {
    let project = Project::new(
        &[],
        &["briefs/job.assets/hidden/run", "briefs/job.assets/.DS_Store", "art/a"],
    );
    fs::set_permissions(
        project.path("briefs/job.assets/hidden/run"),
        Permissions::from_mode(0o755),
    )
    .unwrap();
    symlink("../../art", project.path("briefs/job.assets/art")).unwrap();
    let assets = project.load().unwrap().assets;
    let found: Vec<_> = assets
        .iter()
        .map(|(path, asset)| (&**path, asset.executable, is_hidden_asset(path)))
        .collect();
    assert_eq!(found, [("art/a", false, false), ("hidden/run", true, true)]);
    assert_eq!(assets["art/a"].bytes, b"art/a");
    assert!(is_hidden_asset("interview.md") && !is_hidden_asset("hidden.png"));
}

#[test]
fn every_unusable_file_is_named() {
    let project = Project::new(&["gone.png", "web"], &["web/a"]);
    File::create(project.path("briefs/job.assets/big")).unwrap().set_len((25 << 20) + 1).unwrap();
    for (link, to) in [("dangling", "gone"), ("here", "."), ("self", "self"), ("up", "..")] {
        symlink(to, project.path(&format!("briefs/job.assets/{link}"))).unwrap();
    }
    let expected = [
        "the asset `big` is larger than 25 MiB",
        "the asset `dangling` is a link that dangles or loops",
        "the asset `here` cannot be read: it is a link that loops back to a folder above it",
        "the asset `self` is a link that dangles or loops",
        "the asset `up` cannot be read: it is a link that loops back to a folder above it",
        "`gone.png` does not exist",
        "`web` is a folder, not a file",
    ];
    assert_eq!(project.errors(), expected);
}

#[test]
fn a_brief_that_cannot_be_read() {
    let project = Project::new(&[], &[]);
    let path = project.path("briefs/job.md");
    File::create(&path).unwrap().set_len((1 << 20) + 1).unwrap();
    assert_eq!(project.errors(), ["the brief is larger than 1 MiB"]);
    fs::remove_file(&path).unwrap();
    assert_eq!(project.errors(), ["the brief does not exist"]);
}
