//! Where a checkout and our files about it lie on disk.
//!
//! ```text
//! FOLDER/history/              what each checkout's repository starts as
//! FOLDER/PREFIX-NAME.json      what is known of the checkout NAME
//! FOLDER/NAME.private/         our index of it, and the like
//! FOLDER/NAME/.../PREFIX-NAME  the checkout, with nothing beside it that another one can reach
//! ```

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::{Context, Result, files};

#[derive(Clone)]
pub(super) struct Place {
    folder: PathBuf,
    pub name: String,
}

impl Place {
    pub fn new(folder: &Path, name: &str) -> Self {
        Self { folder: folder.to_owned(), name: name.to_owned() }
    }

    /// The places that have an entry in `listed`, such as a memo in `folder` itself.
    pub fn named_in(folder: &Path, listed: &Path) -> Vec<Self> {
        let prefix = Self::new(folder, "").full_name();
        let place = |entry: PathBuf| {
            let name = entry.file_stem()?.to_str()?.strip_prefix(&prefix)?;
            name.starts_with(char::is_alphabetic).then(|| Self::new(folder, name))
        };
        files::children(listed).into_iter().filter_map(place).collect()
    }

    /// The name of the checkout's own folder. It is unique, since tools such as Docker Compose
    /// name what they make after it.
    pub fn full_name(&self) -> String {
        format!("{}-{}", self.folder.file_name().unwrap_or_default().to_string_lossy(), self.name)
    }

    pub fn memo(&self) -> PathBuf {
        self.folder.join(self.full_name()).with_added_extension("json")
    }

    pub fn private(&self) -> PathBuf {
        self.folder.join(&self.name).with_added_extension("private")
    }

    pub fn surroundings(&self) -> PathBuf {
        self.folder.join(&self.name)
    }

    /// The checkout, below the folders `between` in its surroundings. `None` is for one that
    /// release 0.1.0 made, which stays where it is because what `Setup` installed may name its path.
    pub fn checkout(&self, between: Option<&Path>) -> PathBuf {
        let parent = between.map_or(self.folder.clone(), |it| self.surroundings().join(it));
        parent.join(self.full_name()).components().collect()
    }

    /// Its folder in the user's `.git`, if release 0.1.0 made it, as a linked worktree.
    pub fn linked_admin(&self, common: &Path) -> PathBuf {
        common.join("worktrees").join(self.full_name())
    }
}

/// Makes the folder of checkouts. Others can enter it only if anyone can read the project.
pub(super) fn create_folder(folder: &Path, project: &Path) -> Result<()> {
    files::create_folder(folder)?;
    let grants =
        |path: &Path, bits| path.metadata().is_ok_and(|it| it.permissions().mode() & bits == bits);
    if grants(project, 0o044) && project.ancestors().all(|path| grants(path, 0o011)) {
        return Ok(());
    }
    fs::set_permissions(folder, Permissions::from_mode(0o700))
        .context(format_args!("make {} private", folder.display()))
}
