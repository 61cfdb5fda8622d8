//! Reads a project's open issues through `gh`, and finds out who may write to the project.

use donewhen_shared::cancel::Cancel;
use donewhen_shared::git::Repo;
use donewhen_shared::{Context, Result, text};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::git::Remote;
use super::pull_request::gh;

const PROJECT: &str = "repos/{owner}/{repo}";

#[derive(Deserialize)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: Option<String>,
    /// `None` for an account that was deleted.
    pub user: Option<Author>,
    /// GitHub lists pull requests among the issues.
    pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub struct Author {
    pub login: String,
}

pub struct Tracker<'a> {
    pub repo: &'a Repo,
    pub remote: Remote,
    pub cancel: &'a Cancel,
}

impl Tracker<'_> {
    /// Oldest first.
    pub fn open_issues(&self, label: &str) -> Result<Vec<Issue>> {
        let (endpoint, label) =
            (format!("{PROJECT}/issues"), format!("--raw-field=labels={label}"));
        let options =
            ["--paginate", "--method=GET", "--raw-field=state=open", "--raw-field=per_page=100"];
        let reply = self.api(&[&["api", &endpoint, &label], &options[..]].concat())?;
        let mut issues = Vec::new();
        // `gh` prints a list for each page, or one for them all.
        for page in serde_json::Deserializer::from_str(&reply).into_iter::<Vec<Issue>>() {
            issues.extend(page.context("read the list of issues")?);
        }
        issues.retain(|it| it.pull_request.is_none());
        issues.sort_by_key(|it| it.number);
        // One that is opened meanwhile moves another to the next page.
        issues.dedup_by_key(|it| it.number);
        Ok(issues)
    }

    /// Being a member or a collaborator is not enough, since either may be allowed only to read.
    pub fn may_write(&self, login: &str) -> Result<bool> {
        if !text::pattern(r"^[A-Za-z0-9_-]+$").is_match(login) {
            return Ok(false);
        }
        let reply = self.api(&["api", &format!("{PROJECT}/collaborators/{login}/permission")])?;
        let reply: serde_json::Value =
            serde_json::from_str(&reply).context("read who may write")?;
        Ok(reply["permission"] == "admin" || reply["permission"] == "write")
    }

    fn api(&self, args: &[&str]) -> Result<String> {
        gh(self.repo, &self.remote, args, "", self.cancel)
    }
}
