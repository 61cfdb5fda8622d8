//! Which files a model without tools is shown.

use std::collections::BTreeSet;

use crate::agent::builtin::workspace::Workspace;
use crate::agent::call::Call;
use crate::text;

/// Of the files that nothing points to, only this many are opened to see whether they fit.
const MOST_OPENED: usize = 300;

pub struct Shown {
    pub name: String,
    pub content: String,
    pub whole: bool,
    /// A test, or a file that the prompt protects: never the guess for an unnamed block.
    pub is_fixed: bool,
}

#[derive(Default)]
pub struct Selection {
    pub files: Vec<Shown>,
    unshown: Vec<String>,
    /// As many of those as there is room to name.
    listing: String,
}

impl Shown {
    pub fn render(&self) -> String {
        let note = if self.whole { "" } else { " (in part, so it cannot be changed)" };
        let block = text::fenced(super::reply::extension(&self.name), &self.content);
        format!("{}{note}\n{}", self.name, block.trim_end())
    }
}

impl Selection {
    /// Fills `budget` bytes, in this order: evidence, what the model asked for, what the prompt
    /// names, what those files name, and for a role that edits, whatever else fits.
    pub fn new(call: &Call, workspace: &Workspace, wanted: &[String], budget: usize) -> Self {
        let mut selection = Self::default();
        if !call.task.role.has_tools() {
            return selection;
        }
        let read = |name: &str| workspace.text(&workspace.resolve(name).ok()?).ok();
        let mut names = workspace.list(&workspace.roots[0]);
        names.retain(|name| !is_noise(name) && !call.task.attachments.contains(name));

        let evidence: Vec<_> =
            call.task.attachments.iter().filter_map(|name| Some((name, read(name)?))).collect();
        // Equal shares: of two that are compared, neither may crowd the other out.
        for (name, content) in &evidence {
            selection.add(name, content, budget / evidence.len(), false);
        }
        let protected = protected_by(&call.task.prompt);
        let is_fixed = |name: &str| is_test(name) || protected.is_match(name);
        let in_prompt = words_of(&call.task.prompt);
        let is_named = |name: &&String| {
            in_prompt.contains(name.as_str()) || in_prompt.contains(base_name(name))
        };
        let mut named: Vec<_> = names.iter().filter(is_named).take(MOST_OPENED).collect();
        named.sort_by_key(|name| is_fixed(name));
        let named_text: String =
            named.iter().filter_map(|name| read(name)).map(|it| text::clip(&it, 20_000)).collect();
        let in_named = words_of(&named_text);
        let is_hinted =
            |name: &str| [&in_prompt, &in_named].iter().any(|words| words.contains(stem(name)));
        let mut others: Vec<_> =
            names.iter().filter(|name| call.task.role.edits() || is_hinted(name)).collect();
        others.sort_by_key(|name| (!is_hinted(name), is_fixed(name), name.matches('/').count()));

        // A long test must not crowd out the code that it tests.
        let code = others.iter().copied().filter(|name| is_hinted(name) && !is_fixed(name)).take(3);
        let (tests, named): (Vec<_>, Vec<_>) = named.into_iter().partition(|name| is_fixed(name));
        let first: Vec<_> = wanted.iter().chain(named).chain(code).chain(tests).collect();
        let mut too_long = None;
        for (rank, name) in
            first.iter().copied().chain(others.iter().copied().take(MOST_OPENED)).enumerate()
        {
            let room = budget.saturating_sub(selection.size());
            if rank == first.len() {
                selection.add_start_of(too_long.take(), room);
            }
            let room = budget.saturating_sub(selection.size());
            match read(name).filter(|_| !selection.shows(name)) {
                Some(content) if name.len() + content.len() <= room => {
                    selection.add(name, &content, room, is_fixed(name))
                }
                Some(content) if rank < first.len() => {
                    too_long = too_long.or(Some((name, content)))
                }
                _ => {}
            }
        }
        selection.add_start_of(too_long, budget.saturating_sub(selection.size()));
        selection.unshown = names
            .iter()
            .filter(|name| !selection.shows(name) && !is_binary(name))
            .cloned()
            .collect();
        selection.listing = text::list(&selection.unshown, budget / 200);
        selection
    }

    fn add(&mut self, name: &str, content: &str, room: usize, is_fixed: bool) {
        let (whole, content) = (content.len() <= room, text::clip(content, room));
        self.files.push(Shown { name: name.into(), content, whole, is_fixed });
    }

    /// Part of a file that matters is worth more than all of one that may not.
    fn add_start_of(&mut self, file: Option<(&String, String)>, room: usize) {
        if let Some((name, content)) = file.filter(|_| room >= 300) {
            self.add(name, &content, room * 2 / 3, true);
        }
    }

    fn shows(&self, name: &str) -> bool {
        self.files.iter().any(|file| file.name == name)
    }

    pub fn size(&self) -> usize {
        self.files.iter().map(|file| file.name.len() + file.content.len()).sum()
    }

    /// The one file that the work can be in, if the task names it and no other that may change.
    pub fn only_code(&self, task: &str) -> Option<&Shown> {
        let (words, open) = (words_of(task), self.files.iter().filter(|file| !file.is_fixed));
        let mut named = open.filter(|file| words.contains(file.name.as_str()));
        named.next().filter(|_| named.next().is_none())
    }

    pub fn has_more(&self) -> bool {
        !self.unshown.is_empty()
    }

    /// The files that a reply asks for with `READ path`.
    pub fn asked_for(&self, reply: &str) -> Vec<String> {
        let asked = reply.lines().filter_map(|line| line.trim().strip_prefix("READ "));
        let names = asked.map(|name| name.trim_matches([' ', '`', '"']).to_owned());
        names.filter(|name| self.unshown.contains(name)).take(20).collect()
    }

    /// What may change comes last, where a small model attends most.
    pub fn render(&self) -> String {
        let mut words = String::new();
        if self.has_more() {
            words += &format!("\n\nFiles not shown: {}", self.listing);
        }
        let (fixed, open): (Vec<_>, Vec<_>) = self.files.iter().partition(|file| file.is_fixed);
        for file in fixed.into_iter().chain(open) {
            words += &format!("\n\n{}", file.render());
        }
        words
    }
}

fn base_name(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

fn stem(name: &str) -> &str {
    base_name(name).split('.').find(|part| !part.is_empty()).unwrap_or(name)
}

/// Each path or word of the text, and each of its parts.
fn words_of(text: &str) -> BTreeSet<&str> {
    let paths = text.split(|c: char| !c.is_alphanumeric() && !"_-./".contains(c));
    let paths = paths.map(|path| path.trim_start_matches("./").trim_end_matches('.'));
    paths
        .flat_map(|path| [path, base_name(path)].into_iter().chain(path.split(['.', '/'])))
        .collect()
}

fn protected_by(prompt: &str) -> globset::GlobSet {
    let lines = prompt.lines().filter_map(|line| line.strip_prefix("Protected files"));
    let words =
        lines.flat_map(|line| line.split([' ', ',', '`', ':']).map(|it| it.trim_end_matches('.')));
    let mut set = globset::GlobSetBuilder::new();
    for word in words.map(|word| word.trim_start_matches("./")) {
        let pattern = if word.ends_with('/') { format!("{word}**") } else { word.into() };
        if let Ok(glob) = globset::Glob::new(&pattern) {
            set.add(glob);
        }
    }
    set.build().unwrap_or_default()
}

fn is_test(name: &str) -> bool {
    let marks = ["test", "tests", "spec", "specs", "conftest"];
    name.split(['/', '.', '_', '-'])
        .any(|part| marks.iter().any(|mark| part.eq_ignore_ascii_case(mark)))
}

/// Secrets, and what no model needs to read.
fn is_noise(name: &str) -> bool {
    let base = base_name(name);
    name.split('/').any(|part| {
        part.starts_with(".env") || [".donewhen", "node_modules", "__pycache__"].contains(&part)
    }) || [".lock", "-lock.json", "-lock.yaml", ".min.js", ".pem", ".key"]
        .iter()
        .any(|end| base.ends_with(end))
        || ["LICENSE", ".git"].iter().any(|start| base.starts_with(start))
}

fn is_binary(name: &str) -> bool {
    ["png", "jpg", "jpeg", "gif", "webp", "ico", "pdf", "zip", "woff2"]
        .contains(&super::reply::extension(name))
}
