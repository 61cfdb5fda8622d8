//! Chooses the files that a model without tools is shown.

use std::collections::BTreeSet;

use crate::agent::call::Call;
use crate::agent::workspace::Workspace;
use crate::test_results::files::{file_name, is_test_file};
use crate::text;

/// Only this many files are opened to see whether they fit.
const MAX_OPENED: usize = 300;
/// A smaller excerpt of a file, in bytes, is not worth showing.
const MIN_EXCERPT: usize = 200;

pub struct ShownFile {
    pub name: String,
    pub content: String,
    pub whole: bool,
}

#[derive(Default)]
pub struct Selection {
    pub files: Vec<ShownFile>,
    pub omitted: Vec<String>,
}

/// Why a file is shown, best reason first. A long test must not crowd out the code that it tests.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Relevance {
    Requested,
    NamedInPrompt,
    /// The prompt, or a file that it names, has the file's name without its extension.
    Mentioned,
    RelatedTest,
    Unrelated,
}

impl Selection {
    /// Fills `budget` bytes: first the evidence, then files in the order of their [`Relevance`].
    pub fn new(call: &Call, workspace: &Workspace, requested: &[String], budget: usize) -> Self {
        let (task, mut selection) = (&call.task, Self::default());
        if !task.role.has_tools() {
            return selection;
        }
        let read = |name: &str| workspace.text(&workspace.resolve(name).ok()?).ok();
        let evidence: Vec<_> =
            task.attachments.iter().filter_map(|name| Some((name, read(name)?))).collect();
        // Two pieces of evidence that are compared get equal shares.
        for (name, content) in &evidence {
            selection.add(name, content, budget / evidence.len());
        }

        let mut names = workspace.list(&workspace.roots[0]);
        names.retain(|name| !is_hidden(name) && !task.attachments.contains(name));
        let in_prompt = words_of(&task.prompt);
        let is_named = |name: &str| in_prompt.contains(file_name(name));
        let named = names.iter().filter(|name| is_named(name)).take(MAX_OPENED);
        let named_text: String =
            named.flat_map(|it| Some(text::clip(&read(it)?, 20_000))).collect();
        let mentioned = &words_of(&named_text) | &in_prompt;
        let relevance = |name: &String| match name {
            _ if requested.contains(name) => Relevance::Requested,
            _ if !is_named(name) && !mentioned.contains(stem(name)) => Relevance::Unrelated,
            _ if is_test_file(name) => Relevance::RelatedTest,
            _ if is_named(name) => Relevance::NamedInPrompt,
            _ => Relevance::Mentioned,
        };
        let mut ranked: Vec<_> = names.iter().map(|name| (relevance(name), name)).collect();
        ranked.retain(|(relevance, _)| task.role.edits() || *relevance != Relevance::Unrelated);
        ranked.sort_by_key(|(relevance, name)| (*relevance, name.matches('/').count()));

        for (relevance, name) in ranked.into_iter().take(MAX_OPENED) {
            let Some(content) = read(name) else { continue };
            let room = budget.saturating_sub(selection.size() + name.len());
            if content.len() <= room {
                selection.add(name, &content, room);
            } else if relevance != Relevance::Unrelated && room / 2 >= MIN_EXCERPT {
                selection.add(name, &content, room / 2);
            }
        }
        names.retain(|name| !selection.files.iter().any(|file| file.name == *name));
        Self { omitted: names, ..selection }
    }

    fn add(&mut self, name: &str, content: &str, room: usize) {
        let (whole, content) = (content.len() <= room, text::clip(content, room));
        self.files.push(ShownFile { name: name.into(), content, whole });
    }

    pub fn size(&self) -> usize {
        self.files.iter().map(|file| file.name.len() + file.content.len()).sum()
    }

    /// The omitted files that a reply asks for with `READ path`.
    pub fn requested_in(&self, reply: &str) -> Vec<String> {
        let requests = reply.lines().filter_map(|line| line.trim().strip_prefix("READ "));
        let names = requests.map(|name| name.trim_matches([' ', '`', '"']).to_owned());
        names.filter(|name| self.omitted.contains(name)).take(20).collect()
    }

    /// The files for the prompt. Those that may change come last, next to the instructions.
    pub fn render(&self, max_listed: usize) -> String {
        let mut rendered = String::new();
        if !self.omitted.is_empty() {
            rendered += &format!("\n\nFiles not shown: {}", text::list(&self.omitted, max_listed));
        }
        let (last, first): (Vec<_>, Vec<_>) = self.files.iter().partition(|it| it.is_source());
        for ShownFile { name, content, whole } in first.into_iter().chain(last) {
            let note = if *whole { "" } else { " (in part, so it cannot be changed)" };
            let block = text::fenced(extension(name), content);
            rendered += &format!("\n\n{name}{note}\n{}", block.trim_end());
        }
        rendered
    }
}

impl ShownFile {
    /// Whether a builder's work is likely to be in this file.
    pub fn is_source(&self) -> bool {
        self.whole && !is_test_file(&self.name)
    }
}

pub fn extension(name: &str) -> &str {
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    if extension.chars().all(|c| c.is_ascii_alphanumeric()) { extension } else { "" }
}

fn stem(name: &str) -> &str {
    file_name(name).split('.').find(|part| !part.is_empty()).unwrap_or(name)
}

/// Each file name or word of the text, and each of its parts between dots.
fn words_of(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c));
    words.flat_map(|word| word.split('.').chain([word.trim_end_matches('.')])).collect()
}

/// Secrets, generated files and binary files are neither shown nor listed.
fn is_hidden(name: &str) -> bool {
    let folders = [".donewhen", "node_modules", "__pycache__"];
    let endings = [".lock", "-lock.json", "-lock.yaml", ".min.js", ".pem", ".key"];
    let binary = ["png", "jpg", "jpeg", "gif", "webp", "ico", "pdf", "zip", "woff2"];
    name.split('/').any(|part| part.starts_with(".env") || folders.contains(&part))
        || endings.iter().any(|ending| name.ends_with(ending))
        || binary.contains(&extension(name))
        || ["LICENSE", ".git"].iter().any(|start| file_name(name).starts_with(start))
}
