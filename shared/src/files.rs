//! Small file operations whose errors name the path.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::{Context, Result};

pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).context(format_args!("create {}", path.display()))
}

/// Writes a file, and the folders above it.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    path.parent().map(create_folder).transpose()?;
    fs::write(path, bytes).context(format_args!("write {}", path.display()))
}

/// Writes a file that only its owner can read, and that no reader ever sees half written.
pub fn replace(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    create_folder(folder)?;
    let attempt = || -> std::io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes.as_ref())?;
        file.persist(path)?;
        Ok(())
    };
    attempt().context(format_args!("write {}", path.display()))
}

/// Removes a file, a link or a folder, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    let removed = match path.symlink_metadata() {
        Err(_) => Ok(()),
        Ok(it) if it.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            // Go's module cache, for one, makes its folders read-only.
            make_writable(path);
            fs::remove_dir_all(path)
        }),
        Ok(_) => fs::remove_file(path),
    };
    match removed {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other.context(format_args!("remove {}", path.display())),
    }
}

fn make_writable(folder: &Path) {
    let _ = fs::set_permissions(folder, fs::Permissions::from_mode(0o700));
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|it| it.is_dir()) {
            make_writable(&entry.path());
        }
    }
}

/// What a folder holds, in order; nothing if it is not there.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect();
    paths.sort();
    paths
}

/// The plain files below a folder, in order. Links to folders are not followed.
pub fn below(folder: &Path) -> Vec<PathBuf> {
    let expand = |path: PathBuf| match path.symlink_metadata() {
        Ok(it) if it.is_dir() => below(&path),
        _ => Vec::from_iter(path.is_file().then_some(path)),
    };
    children(folder).into_iter().flat_map(expand).collect()
}

/// Opens a file that exists only to be locked.
pub fn lock_file(path: &Path) -> Result<File> {
    path.parent().map(create_folder).transpose()?;
    let file = File::options().create(true).append(true).read(true).open(path);
    file.context(format_args!("open {}", path.display()))
}

/// Waits for a lock, which is held until the file is dropped or the process dies.
pub fn lock(path: &Path) -> Result<File> {
    let file = lock_file(path)?;
    file.lock().context(format_args!("lock {}", path.display()))?;
    Ok(file)
}
