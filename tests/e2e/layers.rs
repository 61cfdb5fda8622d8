//! The layers of docs/architecture.md, read from the paths that the source names.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// Each crate's layers, lowest first. A module may use those of its own layer and below.
const LAYERS: [(&str, &str); 4] = [
    (
        "shared",
        "error text env files ids role cancel template wrap seeded < shell test_results pixels document \
         < process browser < brief < settings skills secrets < git program < record < checkout < check < agent",
    ),
    ("implement-loop", "policy < view < store < run < remote < steps < driver < cli commands"),
    (
        "deliverable",
        "draft notes project user_assets < dry_run < shortcuts < drafting interview < ui < commands",
    ),
    (
        "retro",
        "facts < edit loaded_run replay < finding store < cross_run prompt analyst < view < commands",
    ),
];

/// A module's path in its crate.
type Module = Vec<String>;

/// The code of each module under `folder`, without comments and tests.
fn read_modules(folder: &Path, parent: &[String], modules: &mut BTreeMap<Module, String>) {
    let not_code = Regex::new(r"(?s)#\[cfg\(test\)\]\s*mod \w+ \{.*|//[^\n]*").unwrap();
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let own_name = Some(name.clone()).filter(|name| name != "mod" && name != "lib");
        let module: Module = parent.iter().cloned().chain(own_name).collect();
        if name != "tests" && path.is_dir() {
            read_modules(&path, &module, modules);
        } else if name != "tests" && path.extension().is_some_and(|it| it == "rs") {
            let code = std::fs::read_to_string(path).unwrap();
            modules.insert(module, not_code.replace_all(&code, "").into_owned());
        }
    }
}

/// The paths that `code` spells from `crate`, `super` or a child of its module, with braces expanded.
fn paths(module: &Module, code: &str) -> Vec<Module> {
    let (mut found, mut groups, mut path) = (Vec::new(), Vec::<Module>::new(), module.clone());
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+|::|\S").unwrap());
    let tokens: Vec<_> = TOKEN.find_iter(code).map(|it| it.as_str()).collect();
    for (index, token) in tokens.iter().enumerate() {
        let follows_colons = index > 0 && tokens[index - 1] == "::";
        let is_word = token.starts_with(|c: char| c.is_alphabetic());
        let is_in_path =
            follows_colons || !groups.is_empty() || tokens.get(index + 1) == Some(&"::");
        match *token {
            "::" => {}
            "{" if follows_colons => groups.push(path.clone()),
            "crate" if is_in_path => path.clear(),
            "super" if is_in_path => drop(path.pop()),
            word if is_word && is_in_path => path.extend((word != "self").then(|| word.to_owned())),
            _ => {
                let was_empty = Some(&path) == groups.last() && tokens[index - 1] != "self";
                if *token == "}" {
                    groups.pop();
                }
                let start = groups.last().unwrap_or(module).clone();
                found.extend(Some(std::mem::replace(&mut path, start)).filter(|_| !was_empty));
            }
        }
    }
    found
}

/// Which module uses which. A name that a module only passes on counts as that of its source.
fn uses(modules: &BTreeMap<Module, String>) -> BTreeSet<(Module, Module)> {
    let pub_use = Regex::new(r"pub(\(\w+\))? use [^;]*;").unwrap();
    let owner = |path: &Module| (0..=path.len()).rfind(|end| modules.contains_key(&path[..*end]));
    let exports = |(module, code): (&Module, &String)| {
        let paths = pub_use.find_iter(code).flat_map(|it| paths(module, it.as_str()));
        (module.clone(), paths.collect::<Vec<_>>())
    };
    let exports: BTreeMap<_, _> = modules.iter().map(exports).collect();
    let mut uses = BTreeSet::new();
    for (module, code) in modules {
        for path in paths(module, &pub_use.replace_all(code, "")) {
            let end = owner(&path).unwrap();
            let passed_on = exports[&path[..end]].iter().find(|it| it.last() == path.get(end));
            let source = passed_on.unwrap_or(&path);
            uses.insert((module.clone(), source[..owner(source).unwrap()].to_vec()));
        }
    }
    uses
}

/// The modules that are in a circle, among the children of any one parent and that parent's own code.
fn circles(uses: &BTreeSet<(Module, Module)>) -> BTreeSet<String> {
    let mut edges = BTreeSet::new();
    for (from, to) in uses.iter().filter(|(from, to)| from != to) {
        let shared = from.iter().zip(to).take_while(|(a, b)| a == b).count();
        let node = |module: &Module| {
            let name = module.get(shared).map_or("mod", String::as_str);
            format!("{}/{name}", module[..shared].join("/"))
        };
        edges.insert((node(from), node(to)));
    }
    loop {
        let (users, used): (BTreeSet<_>, BTreeSet<_>) = edges.iter().cloned().unzip();
        let before = edges.len();
        edges.retain(|(from, to)| used.contains(from) && users.contains(to));
        if edges.len() == before {
            return users;
        }
    }
}

#[test]
fn modules_keep_to_their_layers_and_form_no_circle() {
    for (name, layers) in LAYERS {
        let mut modules = BTreeMap::new();
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(name).join("src");
        read_modules(&source, &[], &mut modules);
        let layer = |module: &str| {
            let has = |layer: &str| layer.split_whitespace().any(|it| it == module);
            layers.split('<').position(has).unwrap_or_else(|| panic!("{module} is in no layer"))
        };
        let uses = uses(&modules);
        let top = uses.iter().filter_map(|(from, to)| from.first().zip(to.first()));
        let upward: BTreeSet<_> = top.filter(|(from, to)| layer(from) < layer(to)).collect();
        assert!(upward.is_empty(), "in {name}, these use a higher layer: {upward:?}");
        assert_eq!(circles(&uses), BTreeSet::new(), "in {name}");
    }
}

#[test]
fn a_circle_is_seen_through_braces_and_names_that_are_passed_on() {
    let circles_with = |code: &str| {
        let modules =
            [("", ""), ("a", "pub use c::C;"), ("a/b", "use crate::a::{x, C};"), ("a/c", code)];
        let module = |path: &str| path.split_terminator('/').map(str::to_owned).collect();
        circles(&uses(&modules.map(|(path, code)| (module(path), code.to_owned())).into()))
    };
    assert_eq!(circles_with("fn f() { super::b::g() }"), ["a/b".into(), "a/c".into()].into());
    assert_eq!(circles_with("fn b() {}"), BTreeSet::new());
}
