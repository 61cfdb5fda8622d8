//! What the baseline shows that the user should hear before any agent is paid.

use donewhen_shared::checkout::{Checkout, is_dotenv};
use donewhen_shared::record::{Verdict, Verdicts};
use donewhen_shared::{Result, files, text};

use crate::run::Run;

const DEPENDENCIES: [&str; 4] = ["node_modules", ".venv", "venv", "vendor"];

pub fn after_baseline(run: &Run, checkout: &Checkout, verdicts: &Verdicts) -> Result<()> {
    if verdicts.values().all(Verdict::passes) {
        let judged_remain = !verdicts.is_empty() && verdicts.len() < run.brief().definitions.len();
        let notice =
            "no hard check is red at the start, so only judges can tell that the work is done";
        return if judged_remain { run.notice(notice) } else { Ok(()) };
    }
    let folders = [Some(""), run.brief().folder.as_deref()].into_iter().flatten();
    let (mut settings, mut dependencies) = (Vec::new(), Vec::new());
    for path in folders.flat_map(|folder| files::children(&run.repo.root.join(folder))) {
        let relative = path.strip_prefix(&run.repo.root).unwrap_or(&path);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if !checkout.path().join(relative).exists() {
            settings.extend(is_dotenv(&name).then(|| relative.display().to_string()));
            dependencies
                .extend(DEPENDENCIES.contains(&&*name).then(|| relative.display().to_string()));
        }
    }
    for (missing, remedy) in [
        (settings, "ignore it and name it in .worktreeinclude"),
        (dependencies, "install it in the brief's `## Setup`"),
    ] {
        if !missing.is_empty() {
            run.notice(&format!(
                "the run's checkout lacks your {}; if a check needs that, {remedy}, and start again",
                text::list(&missing, 4)
            ))?;
        }
    }
    Ok(())
}
