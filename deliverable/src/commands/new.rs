//! `deliverable new`: writes a template, with the project's test command filled in.

use std::path::Path;

use donewhen_shared::{Error, Result, files};

use super::context::ProcessContext;
use crate::project::ProjectSurvey;
use crate::ui;

const TEMPLATE: &str = include_str!("../../template.md");

pub fn new(context: &ProcessContext, out: Option<&Path>) -> Result<u8> {
    let repo = context.repo().ok();
    let root = repo.as_ref().map_or(&context.folder, |repo| &repo.root);
    let out = context.brief_path(out, root)?;
    let name = context.display(&out);
    if out.symlink_metadata().is_ok() {
        return Err(Error::usage(format!("{name} exists already")).hint("name another with --out"));
    }
    let mut text = TEMPLATE.to_owned();
    if let Some(repo) = &repo {
        let tree = repo.tree_of(repo.resolve("HEAD")?.as_ref())?;
        if let Some(command) = ProjectSurvey::new(repo, &tree, Path::new(""))?.test_command {
            text +=
                &format!("\n### D2: The project's own tests pass\n\n```sh check\n{command}\n```\n");
        }
    }
    files::write(&out, text)?;
    let named = context.brief_argument(&out, root);
    ui::print(&format!("Wrote {name}. Fill it in, then try it with `deliverable check{named}`."));
    Ok(0)
}
