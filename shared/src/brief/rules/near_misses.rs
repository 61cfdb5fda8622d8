//! Finds a `Protected` pattern that matches nothing, but nearly matches a tracked path.

use std::collections::BTreeSet;
use std::path::Path;

use crate::brief::outline::{Outline, SectionName};
use crate::brief::problem::{Problem, quote};
use crate::brief::protected::{patterns, protected_set};
use crate::brief::{blocks, headings, read};
use crate::text;

/// Each correction that is tried costs a pass over the tracked files.
const MAX_CORRECTIONS: usize = 20;

pub fn near_misses(source: &[u8], root: &Path, tracked: &BTreeSet<String>) -> Vec<Problem> {
    let blocks = headings::mark(blocks::split(&text::decode(source).unwrap_or_default()).0);
    let Some((_, body)) = Outline::of(&blocks).section(SectionName::Protected) else {
        return Vec::new();
    };
    let folder = format!("{}/", read::read(source).folder.unwrap_or_default());
    let first_match = |pattern: &String| {
        let set = protected_set(std::slice::from_ref(pattern));
        tracked.iter().find(|path| {
            set.is_match(path) || path.strip_prefix(&folder).is_some_and(|it| set.is_match(it))
        })
    };
    let names: BTreeSet<&str> = tracked.iter().flat_map(|path| path.split('/')).collect();
    let problem = |(line, pattern): (usize, String)| {
        // A path that is there but not tracked is no typing mistake.
        let is_there = root.join(pattern.trim_matches(['/', '*'])).exists();
        if is_there || first_match(&pattern).is_some() {
            return None;
        }
        let mut corrections = corrections(&pattern, &names).into_iter().take(MAX_CORRECTIONS);
        let (path, meant) = corrections.find_map(|it| Some((first_match(&it)?, it)))?;
        let message = format!("{} matches no file, so it protects nothing", quote(&pattern));
        let fix = format!("write {}, which covers {}, or remove it", quote(&meant), quote(path));
        Some(Problem::error(line, message, fix))
    };
    patterns(body).into_iter().filter_map(problem).collect()
}

/// The pattern with one name or ending as the project has it, or with another start.
fn corrections(pattern: &str, names: &BTreeSet<&str>) -> Vec<String> {
    let endings: BTreeSet<&str> =
        names.iter().filter_map(|it| Some(it.rsplit_once('.')?.1)).collect();
    let mut corrections = Vec::new();
    let parts: Vec<_> = pattern.split('/').collect();
    for (index, part) in parts.iter().enumerate() {
        let (start, typed, known) = match part.rsplit_once("*.") {
            Some((_, ending)) => (&part[..part.len() - ending.len()], ending, &endings),
            None => ("", *part, names),
        };
        for name in known.iter().filter(|name| is_near(typed, name)) {
            let fixed = format!("{start}{name}");
            corrections.push([&parts[..index], &[&fixed], &parts[index + 1..]].concat().join("/"));
        }
    }
    corrections.push(format!("**/{}", pattern.trim_start_matches("./").trim_start_matches('/')));
    corrections.push(pattern.replace("/*.", "/**/*."));
    corrections.push(pattern.replace('\\', "/"));
    corrections
}

fn is_near(typed: &str, name: &str) -> bool {
    let allowed = match typed.len().min(name.len()) {
        ..3 => 0,
        3..8 => 1,
        _ => 2,
    };
    typed != name
        && typed.len().abs_diff(name.len()) <= allowed
        && strsim::damerau_levenshtein(&typed.to_lowercase(), &name.to_lowercase()) <= allowed
}
