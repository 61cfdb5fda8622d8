//! Small file operations. Their errors name the path.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::cancel::Cancel;
use crate::{Context, Error, OrLog, Result, text};

/// A text file that the user may have written; `None` if there is none. `name` is for errors.
pub fn read_optional(path: &Path, name: &str, limit: usize) -> Result<Option<String>> {
    let refuse = |why: &str| Error::usage(format!("{name}: {why}"));
    let bytes = match read(path, limit) {
        Ok(bytes) => bytes,
        Err(_) if !path.exists() && !path.is_symlink() => return Ok(None),
        Err(_) if !path.exists() => {
            return Err(refuse("is a link that dangles or loops").hint("fix it, or remove it"));
        }
        Err(_) if !path.is_file() => {
            return Err(refuse("is not an ordinary file").hint("put a text file in its place"));
        }
        Err(error) if error.kind() == ErrorKind::FileTooLarge => {
            let most = match limit >> 20 {
                0 => format!("{} KiB", limit >> 10),
                mebibytes => format!("{mebibytes} MiB"),
            };
            return Err(refuse(&format!("is over {most}")).hint("shorten it"));
        }
        Err(error) => return Err(refuse(&error.to_string())),
    };
    let not_text = |line| refuse(&format!("line {line} is not UTF-8")).hint("save it as UTF-8");
    text::decode(&bytes).map(Some).map_err(not_text)
}

pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).context(format_args!("create {}", path.display()))
}

/// Reads an ordinary file. Looking first keeps a pipe from blocking and a huge file out of memory.
pub fn read(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    if metadata.is_dir() {
        return Err(ErrorKind::IsADirectory.into());
    } else if !metadata.is_file() {
        return Err(io::Error::new(ErrorKind::InvalidInput, "it is not an ordinary file"));
    } else if metadata.len() > limit as u64 {
        return Err(ErrorKind::FileTooLarge.into());
    }
    let mut bytes = Vec::new();
    File::open(path)?.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() > limit { Err(ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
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
    let attempt = || -> io::Result<()> {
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
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700)).or_log("make a folder writable");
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

/// It is removed when dropped. Only the user can look inside, since it may get their code or keys.
pub fn temporary_folder() -> Result<tempfile::TempDir> {
    let private = fs::Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new().permissions(private).tempdir();
    folder.context("make a temporary folder")
}

/// Waits for a lock, which is held until the file is dropped or the process dies.
pub fn lock(path: &Path) -> Result<File> {
    let file = lock_file(path)?;
    file.lock().context(format_args!("lock {}", path.display()))?;
    Ok(file)
}

/// Waits for a lock for at most `patience`, and says whether it got it.
pub fn lock_within(file: &File, patience: Duration, cancel: &Cancel) -> bool {
    let started = Instant::now();
    while file.try_lock().is_err() {
        if started.elapsed() >= patience || cancel.is_set() {
            return false;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    true
}
