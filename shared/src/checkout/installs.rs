//! Installs that point at a checkout from outside it, as `pip install -e` and `npm link` make.
//! The user's copy of each is pointed at their own checkout, which is still there after the run.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::variables::replace_folder;
use crate::env::Env;
use crate::process::{Job, Runner};
use crate::{Context, Result, files};

const LIST_SITES: &str =
    "import site; print(*site.getsitepackages(), site.getusersitepackages(), sep='\\n')";

/// The folders outside `checkout` that the Python on `PATH` installs into.
pub(super) fn python_sites(runner: &Runner, env: &Env, checkout: &Path) -> Result<Vec<PathBuf>> {
    let Some(python) = env.which("python3") else { return Ok(Vec::new()) };
    let job = Job::new(python, checkout, env.clone(), Duration::from_secs(60));
    let listing = runner.run(job.args(["-c", LIST_SITES]))?.stdout.text();
    let sites = listing.lines().map(PathBuf::from);
    Ok(sites.filter(|site| site.is_absolute() && !site.starts_with(checkout)).collect())
}

/// Points the editable installs of `checkout` at `root`. Returns the `PYTHONPATH` that keeps them
/// working for the checkout alone, which may name the folder `modules`.
pub(super) fn redirect_python(
    sites: &[PathBuf],
    checkout: &Path,
    root: &Path,
    modules: &Path,
) -> Result<Vec<PathBuf>> {
    let mut search_path = Vec::new();
    for file in sites.iter().flat_map(|site| files::children(site)) {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let is_module = name.ends_with(".py") && name.contains("editable");
        if !is_module && !name.ends_with(".pth") && !name.ends_with(".egg-link") {
            continue;
        }
        let Ok(text) = std::fs::read_to_string(&file) else { continue };
        let redirected =
            replace_folder(&text, &[&checkout.to_string_lossy()], &root.to_string_lossy());
        if redirected == text {
            continue;
        }
        if is_module {
            files::write(&modules.join(&*name), &text)?;
            search_path.push(modules.to_owned());
        }
        search_path.extend(text.lines().map(PathBuf::from).filter(|it| it.starts_with(checkout)));
        files::write(&file, redirected)?;
    }
    Ok(search_path)
}

/// Points the links to `checkout` among the user's programs and global npm packages at `root`.
pub(super) fn redirect_links(env: &Env, checkout: &Path, root: &Path) -> Result<()> {
    let programs = std::env::split_paths(env.get("PATH").unwrap_or_default());
    for folder in programs.filter(|it| it.is_absolute() && !it.starts_with(root)) {
        let packages = files::children(&folder.with_file_name("lib/node_modules"));
        let is_scope = |it: &&PathBuf| {
            it.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"@"))
        };
        let scoped =
            packages.iter().filter(is_scope).flat_map(|scope| files::children(scope)).collect();
        for link in [files::children(&folder), scoped, packages].concat() {
            // npm makes relative links, which still end in the checkout's unique name.
            let Ok(target) = link.read_link() else { continue };
            if !target.iter().any(|part| Some(part) == checkout.file_name()) {
                continue;
            }
            let (Ok(real), Ok(checkout)) = (link.canonicalize(), checkout.canonicalize()) else {
                continue;
            };
            if let Ok(inside) = real.strip_prefix(checkout) {
                files::remove(&link)?;
                std::os::unix::fs::symlink(root.join(inside), &link)
                    .context(format_args!("restore {}", link.display()))?;
            }
        }
    }
    Ok(())
}
