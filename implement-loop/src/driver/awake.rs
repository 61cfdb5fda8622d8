//! Keeping the machine from sleeping, where the system offers a way.

use std::time::Duration;

use donewhen_shared::OrLog;
use donewhen_shared::cancel::Cancel;
use donewhen_shared::git::Repo;
use donewhen_shared::process::Job;

const A_YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

/// Returns when `over` is set, or at once if there is no way or it is refused.
pub fn keep(repo: &Repo, over: &Cancel) {
    let inhibit = ["--what=idle:sleep", "--who=implement-loop", "--why=A run is under way"];
    for (program, options) in [("caffeinate", &["-i"][..]), ("systemd-inhibit", &inhibit)] {
        if let Some(program) = repo.env.which(program) {
            let job = Job::new(program, "/".as_ref(), repo.env.clone(), A_YEAR).args(options);
            let job = job.args(["sleep", &A_YEAR.as_secs().to_string()]).unconfined();
            repo.runner.run(Job { cancel: over.clone(), ..job }).or_log("keep the machine awake");
            return;
        }
    }
}
