//! Landing: one commit on the start branch. Until its very last move nothing of the user's is
//! touched, and that move is git's own fast-forward, which refuses to overwrite anything. If it
//! fails midway, it is undone.

mod backup;
mod commit;
mod hooks;
mod layout;
mod local;
mod upstream;

use donewhen_shared::ids::CommitId;
use donewhen_shared::record::{self, Event, Proposal};
use donewhen_shared::settings::LandMode;
use donewhen_shared::{Error, ErrorKind, Result, text};

use backup::Backup;
pub use commit::Committer;
use local::LocalBranch;
pub use local::merge_result;
pub use upstream::{Published, publish};
use upstream::{RACES, Upstream};

use crate::policy;
use crate::remote::Mirror;
use crate::run::{Recorder, RunContext};

/// Lands the result, if there is one that `mode` lets land. An error in `committer` matters only then.
pub fn land(
    context: &RunContext,
    recorder: &Recorder,
    mirror: &Mirror,
    committer: &Result<Committer>,
    mode: Option<LandMode>,
) -> Result<()> {
    mention_users_commits(context, recorder)?;
    if let Some(reason) = policy::landing::reason_to_skip(&recorder.state(), mode) {
        return recorder.record(Event::NotLanded {
            reason,
            refused: false,
            conflict: None,
            needless: false,
        });
    }
    let lock = context.repo.private_folder().join("landing.lock");
    let _alone = context.wait_for_lock(&lock, "waiting for another run to land")?;
    let _activity = context.screen.begin(&[], "landing");
    let mut parent = None;
    let landed = committer.as_ref().map_err(Clone::clone).and_then(|committer| {
        let branch = LocalBranch::new(context, recorder, committer);
        let event = commit_and_deliver(&branch, mirror, &mut parent)?;
        if let (Some(branch), Event::Landed { .. }) = (branch.proposal, &event) {
            recorder.add(Event::Proposed(Proposal { branch, url: None }))?;
        }
        Ok(event)
    });
    recorder.record(landed.or_else(|error| {
        let has_moved = |it: &CommitId| Some(it) != context.start.base_commit();
        let conflict = parent.filter(|it| error.kind == ErrorKind::Conflict && has_moved(it));
        let event = Event::NotLanded {
            reason: error.and_hint("\n"),
            refused: true,
            conflict,
            needless: false,
        };
        context.check_interrupt().map(|()| event)
    })?)
}

/// `tried_on` gets the commit that the landing was to go on.
fn commit_and_deliver(
    branch: &LocalBranch,
    mirror: &Mirror,
    tried_on: &mut Option<CommitId>,
) -> Result<Event> {
    let (context, name, upstream) = (branch.context, branch.name(), Upstream(branch));
    Backup::recover(context)?;
    for _ in 0..RACES {
        let tip = branch.tip()?;
        let base = upstream.base(tip.as_ref(), mirror)?;
        let (tip, parent) = (tip.as_ref(), base.commit.as_ref());
        tried_on.clone_from(&base.commit);
        if let (None, Some(start)) = (parent, &context.start.start_commit) {
            let hint =
                format!("`git branch {} {start:.12}` makes it again", text::shell_word(name));
            return Err(Error::failed(format!("there is no branch {name} here")).hint(hint));
        }
        if let Some((commit, previous)) = branch.landed_unrecorded(parent)? {
            upstream.follow_remote(&base, tip);
            return Ok(Event::Landed { commit, previous });
        }
        let Some(tree) = branch.tree_to_land(parent, tip)? else {
            let reason = format!("{name} already has all of it");
            return Ok(Event::NotLanded { reason, refused: false, conflict: None, needless: true });
        };
        let message = commit::message(context, &branch.recorder.masked_state(), branch.committer);
        let commit = branch
            .committer
            .commit(context, message, &tree, parent, name, |tree| branch.recheck(tree))?;
        context.check_interrupt()?;
        if upstream.deliver(&base, tip, &commit)? {
            return Ok(Event::Landed { commit, previous: base.commit });
        }
    }
    Err(Error::failed(format!("{name} keeps moving")))
}

/// Whoever committed on the run branch may expect that to land.
fn mention_users_commits(context: &RunContext, recorder: &Recorder) -> Result<()> {
    let Some(tip) = recorder.tip() else { return Ok(()) };
    let before = context.start.since();
    let format = ["--no-commit-header", "--format=%h %cn <%ce>"];
    // While it is checked out, the branch is not in the history of the run's last commit.
    let branch = format!("refs/heads/{}", record::branch(&context.start.stamp));
    let list = context.repo.git(&["rev-list", "--ignore-missing", &tip, &branch]);
    let commits = list.args(format).args(before).text();
    // A shallow clone may lack the starting commit.
    let commits = commits.unwrap_or_default();
    let commits = commits.lines().filter_map(|line| line.split_once(' '));
    let theirs = commits.filter(|(_, by)| *by != record::COMMITTER).map(|(id, _)| id.to_owned());
    let theirs: Vec<_> = theirs.collect();
    if theirs.is_empty() {
        return Ok(());
    }
    let ids = text::list(&theirs, 5);
    recorder.notice(&format!("what you committed on the run branch ({ids}) is not in the work"))
}
