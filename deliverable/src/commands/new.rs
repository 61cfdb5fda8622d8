//! `deliverable new`: a template, with what the project already tells filled in.

use std::path::Path;

use donewhen_shared::{Error, Result, files};

use super::Invocation;
use crate::project::Project;
use crate::ui;

const TEMPLATE: &str = include_str!("../../template.md");

pub fn new(call: &Invocation) -> Result<u8> {
    let repo = call.repo().ok();
    let root = repo.as_ref().map_or(&call.folder, |repo| &repo.root);
    let out = call.brief("out", root)?;
    let name = call.shown(&out);
    if out.symlink_metadata().is_ok() {
        return Err(Error::usage(format!("{name} exists already")).hint("name another with --out"));
    }
    let mut text = TEMPLATE.to_owned();
    if let Some(repo) = &repo {
        let tree = repo.tree_of(repo.resolve("HEAD")?.as_ref())?;
        if let Some(command) = Project::survey(repo, &tree, Path::new(""))?.test_command {
            text +=
                &format!("\n### D2: The project's own tests pass\n\n```sh check\n{command}\n```\n");
        }
    }
    files::write(&out, text)?;
    let named = call.named(&out, root);
    ui::print(&format!("Wrote {name}. Fill it in, then try it with `deliverable check{named}`."));
    Ok(0)
}
