//! The pull request, through `gh`. Its title is one argument and its body is stdin: no shell.

use std::path::PathBuf;
use std::time::Duration;

use donewhen_shared::cancel::Cancel;
use donewhen_shared::git::Repo;
use donewhen_shared::process::Job;
use donewhen_shared::record::{Event, Proposal, State};
use donewhen_shared::{Error, Result, text};

use super::git::Remote;
use crate::run::{Recorder, RunContext};
use crate::view::report;

const TIMEOUT: Duration = Duration::from_secs(120);
const LONGEST_REPLY: usize = 64 << 20;
/// GitHub takes 65,536 characters in a body, and 256 in a title.
const LONGEST_BODY: usize = 60_000;
const LONGEST_TITLE: usize = 250;

pub fn find_gh(repo: &Repo) -> Result<PathBuf> {
    repo.env.which("gh").ok_or_else(|| {
        Error::usage("a pull request needs `gh`, which is not on PATH")
            .hint("install the GitHub CLI, and run `gh auth login`")
    })
}

/// Opens the run's pull request, if it is to have one, or brings the open one up to date.
pub fn open(context: &RunContext, recorder: &Recorder, remote: &Remote) -> Result<()> {
    let state = recorder.masked_state();
    let (Some(Proposal { branch, .. }), Some(landing)) = (&state.proposal, state.landings.last())
    else {
        return Ok(());
    };
    let subject = ["log", "-1", "--no-show-signature", "--format=%s", &landing.commit];
    let subject = text::one_line(&context.repo.git(&subject).text()?, LONGEST_TITLE);
    let (title, head) = (format!("--title={subject}"), format!("--head={branch}"));
    let (body, done) = (body(&state), state.outcome(false).is_success());
    let gh = |args: &[&str], stdin: &str| {
        let replied = gh(&context.repo, remote, args, stdin, &context.interrupt.cancel);
        replied.map_err(|error| Error::failed(format!("the branch is pushed, but {error}")))
    };

    let listed = gh(&["pr", "list", &head, "--state=open", "--json=url"], "")?;
    let listed: serde_json::Value = serde_json::from_str(&listed).unwrap_or_default();
    let url = if let Some(url) = listed[0]["url"].as_str() {
        // Before 2.82.1, `gh pr edit` asks for a kind of project that GitHub has retired, and fails.
        let host = format!("--hostname={}", url.split('/').nth(2).unwrap_or_default());
        let number = url.rsplit('/').next().unwrap_or_default();
        let endpoint = format!("repos/{{owner}}/{{repo}}/pulls/{number}");
        let fields = serde_json::json!({ "title": subject, "body": body }).to_string();
        gh(&["api", &endpoint, &host, "--method=PATCH", "--input=-", "--silent"], &fields)?;
        if done {
            gh(&["pr", "ready", branch], "")?;
        }
        url.to_owned()
    } else {
        let base = format!("--base={}", state.start.start_branch);
        let mut create = vec!["pr", "create", &base, &head, &title, "--body-file=-"];
        create.extend((!done).then_some("--draft"));
        gh(&create, &body)?.trim().lines().last().unwrap_or_default().to_owned()
    };
    let url = Some(text::one_line(&url, 300));
    recorder.record(Event::Proposed(Proposal { branch: branch.clone(), url }))
}

/// Returns what it printed.
pub fn gh(
    repo: &Repo,
    remote: &Remote,
    args: &[&str],
    stdin: &str,
    cancel: &Cancel,
) -> Result<String> {
    let mut env = repo.env.clone().with("GH_PROMPT_DISABLED", "1");
    // Among several remotes, `gh` may choose one that does not have the branch.
    if repo.git(&["remote"]).text()?.lines().count() > 1 && env.get("GH_REPO").is_none() {
        env = env.with("GH_REPO", repo.git(&["remote", "get-url", "--", &remote.name]).text()?);
    }
    let mut job = Job::new(find_gh(repo)?, &repo.root, env, TIMEOUT).unconfined().args(args);
    (job.stdin, job.cancel, job.keep) = (stdin.into(), cancel.clone(), LONGEST_REPLY);
    let output = repo.runner.run(job)?;
    let why = match output.success() {
        true if output.stdout.is_whole() => return Ok(output.stdout.text()),
        true => "its reply is over 64 MiB".into(),
        false => text::clip(output.stderr.text().trim(), 1500),
    };
    Err(Error::failed(format!("`gh {}` failed: {why}", args[..2].join(" "))))
}

fn body(state: &State) -> String {
    // GitHub reads mentions and "fixes #1" after Markdown's escapes are gone, and takes `GH-1` or
    // an address for `#1`. A word joiner, which does not show, keeps an agent's words from calling
    // people or closing issues.
    let live = text::pattern(r"(?i)\\[@#]|\bgh-|\b(clos|fix|resolv)\w*:? +http");
    let report = report::markdown(state, false);
    let closed = state.start.closes.iter().filter(|_| state.outcome(false).is_success());
    let closed: String =
        closed.map(|issue| format!("Closes {}\n\n", text::one_line(issue, 200))).collect();
    closed + &cut(&live.replace_all(&report, "${0}\u{2060}"), &state.start.stamp)
}

/// Only the end is cut: a cut in the middle could take away a fence and leave its text as markup.
fn cut(report: &str, stamp: &str) -> String {
    if report.len() <= LONGEST_BODY {
        return report.to_owned();
    }
    let kept = &report[..report.floor_char_boundary(LONGEST_BODY)];
    let kept = kept.rsplit_once('\n').map_or(kept, |(whole_lines, _)| whole_lines);
    format!("This report is cut short. `implement-loop report {stamp}` prints it all.\n\n{kept}\n")
}

#[test]
fn a_long_report_is_cut_at_the_end_of_a_line() {
    let body = cut(&"é漢🎉\n".repeat(10_000), "1-2");
    assert!(body.len() < 65_536 && body.ends_with("é漢🎉\n"));
    assert!(body.starts_with("This report is cut short"));
    assert_eq!(cut("short\n", "1-2"), "short\n");
}
