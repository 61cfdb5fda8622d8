//! Finds the tests inside a product file, and replaces them with those of another version of it.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::{Language, Node, Parser};

use crate::text::pattern;

/// Real code nests far less, and the walk is recursive.
const MAX_DEPTH: usize = 50;

/// A test item, a doc comment or a docstring.
struct InlinePart {
    /// The same in each version of the file.
    key: String,
    range: Range<usize>,
    /// The part of the text that is test, without its layout.
    tests: String,
    /// What stays if the other version has no tests here.
    without_tests: String,
    /// The key of the place where it goes in a version that lacks it.
    place: String,
}

#[derive(Default)]
pub(super) struct InlineTests<'a> {
    text: &'a str,
    parts: Vec<InlinePart>,
    key_uses: HashMap<String, usize>,
    /// Where a part can be inserted, and what must follow it there.
    places: HashMap<String, (usize, String)>,
    /// The items of the product, in Rust.
    defined: Vec<&'a str>,
}

pub(super) fn lay(code: &InlineTests, tests: &InlineTests) -> String {
    let mut unused: HashMap<_, _> = tests.parts.iter().map(|it| (&it.key, it)).collect();
    let product = code.product();
    let mentioned: HashSet<_> = words(&product).collect();
    let mut gone: HashSet<_> =
        tests.defined.iter().copied().filter(|it| !mentioned.contains(it)).collect();
    // Where the code's own tests import a moved item, the other tests can find it too.
    static IMPORT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\buse (?:super::)?([\w:]+)::(\w+|\{[\w\s,]*\});"));
    let mut imports = String::new();
    for (_, [path, names]) in IMPORT.captures_iter(code.text).map(|it| it.extract()) {
        let moved = words(names).filter(|name| gone.remove(name));
        imports.extend(moved.map(|name| format!("\n#[cfg(test)]\nuse {path}::{name};\n")));
    }
    let source = |part: &InlinePart| match &tests.text[part.range.clone()] {
        text if gone.is_empty() || !part.without_tests.is_empty() => text.to_owned(),
        text => without_users_of(text, gone.iter().map(|it| it.to_string()).collect()),
    };
    let mut edits = Vec::new();
    for part in &code.parts {
        // The product's own `#[cfg(test)]` statements may need a new helper.
        let is_needed = part.key.rsplit_once(" helper ").is_some_and(|it| mentioned.contains(it.1));
        match unused.remove(&part.key) {
            Some(other) if other.tests == part.tests => {}
            Some(other) if !other.tests.is_empty() => {
                edits.push((part.range.clone(), source(other)))
            }
            _ if is_needed || part.tests.is_empty() => {}
            _ => edits.push((part.range.clone(), part.without_tests.clone())),
        }
    }
    for part in tests.parts.iter().filter(|it| unused.contains_key(&it.key) && !it.tests.is_empty())
    {
        if let Some((at, separator)) = code.places.get(&part.place) {
            let start = if part.place.ends_with(" end") { "\n" } else { "" };
            edits.push((*at..*at, format!("{start}{}{separator}", source(part))));
        }
    }
    if edits.is_empty() { code.text.to_owned() } else { edited(code.text, edits) + &imports }
}

fn edited(text: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut result, mut done) = (String::new(), 0);
    for (range, replacement) in edits {
        result.extend([text.get(done..range.start).unwrap_or(""), &replacement]);
        done = done.max(range.end);
    }
    result + &text[done..]
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

fn parse(text: &str, language: impl Into<Language>) -> Option<tree_sitter::Tree> {
    let mut parser = Parser::new();
    parser.set_language(&language.into()).ok()?;
    parser.parse(text, None)
}

/// A node's children, each with the attributes and comments before it.
fn rust_items(parent: Node) -> Vec<(Vec<Node>, Node)> {
    let (mut items, mut leading) = (Vec::new(), Vec::new());
    for node in parent.named_children(&mut parent.walk()) {
        let is_leading = node.kind() == "attribute_item" || node.kind().ends_with("comment");
        if is_leading && node.child_by_field_name("inner").is_none() {
            leading.push(node);
        } else {
            items.push((std::mem::take(&mut leading), node));
        }
    }
    items
}

/// Leaves out the Rust tests that use an item which has left the file, so that the others compile.
fn without_users_of(text: &str, mut gone: HashSet<String>) -> String {
    let Some(tree) = parse(text, tree_sitter_rust::LANGUAGE) else { return text.to_owned() };
    let (mut open, mut items) = (rust_items(tree.root_node()), Vec::new());
    while let Some((leading, node)) = open.pop() {
        let list =
            node.child_by_field_name("argument").and_then(|it| it.child_by_field_name("list"));
        match list.or(node.child_by_field_name("body").filter(|_| node.kind() == "mod_item")) {
            Some(inner) => open.extend(rust_items(inner)),
            None => items.push((leading.first().unwrap_or(&node).start_byte(), node)),
        }
    }
    // Tests that import the item from its new place, or that define its name, still compile.
    for (_, node) in &items {
        let source = &text[node.byte_range()];
        let name = node.child_by_field_name("name").map(|it| &text[it.byte_range()]);
        let is_import = node.kind() == "use_declaration" && !source.contains("super::");
        let imported = words(source).last().filter(|_| is_import && !source.contains("crate::"));
        name.filter(|_| node.kind() != "function_item").or(imported).map(|it| gone.remove(it));
    }
    let mut edits = Vec::new();
    let uses = |node: &Node, gone: &HashSet<String>| {
        let source = &text[node.byte_range()];
        let skipped = node.child_by_field_name("name").map(|it| it.end_byte() - node.start_byte());
        // A method may have the same name as the item.
        let rest = source[skipped.unwrap_or(0)..].replace('.', " _");
        words(&rest).any(|word| gone.contains(word))
    };
    while let Some(index) = items.iter().position(|(_, node)| uses(node, &gone)) {
        let (start, node) = items.swap_remove(index);
        let is_test = text[start..node.start_byte()].contains("test]");
        let name = node.child_by_field_name("name").filter(|_| !is_test);
        gone.extend(name.map(|it| text[it.byte_range()].to_owned()));
        let comma = node.next_sibling().filter(|it| it.kind() == ",");
        edits.push((start..comma.unwrap_or(node).end_byte(), String::new()));
    }
    edited(text, edits)
}

impl<'a> InlineTests<'a> {
    pub fn rust(text: &'a str) -> Self {
        let mut found = Self { text, ..Default::default() };
        if let Some(tree) = parse(text, tree_sitter_rust::LANGUAGE) {
            found.rust_scope(tree.root_node(), "", 0);
        }
        found
    }

    pub fn python(text: &'a str) -> Self {
        let mut found = Self { text, ..Default::default() };
        if let Some(tree) = parse(text, tree_sitter_python::LANGUAGE) {
            found.python_scope(tree.root_node(), "", 0);
        }
        found
    }

    /// The `test` key of a Vite config, or Vitest's `if (import.meta.vitest) { ... }`.
    pub fn javascript(text: &'a str, is_vite_config: bool) -> Self {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?s)//[^\n]*|/\*.*?\*/|(?<key>["']?\btest["']?\s*:\s*[{A-Za-z])|(?<block>\bif\s*\(import\.meta\.vitest\))|(?<config>(?:defineConfig\(|export default|exports\s*=|=>\s*\(|return)\s*\{)|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\])*`|\\.|[{}()\[\],]"#,
            )
        });
        let mut found = Self { text, ..Default::default() };
        let place = if is_vite_config { "config" } else { " end" };
        found.places.insert(" end".into(), (text.len(), "\n".into()));
        let (mut depth, mut open, mut config_depth) = (0, None, i64::MAX);
        for groups in TOKEN.captures_iter(text) {
            let token = groups.get_match();
            let starts = groups.name(if is_vite_config { "key" } else { "block" }).is_some();
            if open.is_none() && starts {
                open = Some((token.start(), depth));
            } else if groups.name("config").is_some() && depth <= config_depth {
                config_depth = depth;
                found.places.insert("config".into(), (token.end(), ",".into()));
            }
            let is_code = groups.iter().skip(1).any(|it| it.is_some()) || token.len() == 1;
            let count = |of: [char; 3]| token.as_str().matches(of).count() as i64;
            depth += if is_code { count(['{', '(', '[']) - count(['}', ')', ']']) } else { 0 };
            let Some((start, outer)) = open else { continue };
            let end = match token.as_str() {
                "}" if !is_vite_config && depth == outer => token.end(),
                "," | "}"
                    if is_vite_config && depth + i64::from(token.as_str() == "}") == outer =>
                {
                    token.start()
                }
                _ => continue,
            };
            // An empty spread keeps the comma after the key valid.
            let nothing = if is_vite_config { "...{}" } else { ";" };
            found.add("test", start..end, &text[start..end], nothing, place);
            open = None;
        }
        found
    }

    pub fn has_tests(&self) -> bool {
        self.parts.iter().any(|part| !part.tests.is_empty())
    }

    fn product(&self) -> String {
        edited(self.text, self.parts.iter().map(|it| (it.range.clone(), String::new())).collect())
    }

    fn add(&mut self, key: &str, range: Range<usize>, tests: &str, without: &str, place: &str) {
        // Parts with one key, such as two `use` lines, are told apart by their order.
        let uses = self.key_uses.entry(key.to_owned()).and_modify(|it| *it += 1).or_default();
        let key = format!("{uses} {key}");
        let tests = Vec::from_iter(tests.lines().map(str::trim)).join("\n").trim().to_owned();
        self.parts.push(InlinePart {
            key,
            range,
            tests,
            without_tests: without.into(),
            place: place.into(),
        });
    }

    /// Adds a doc comment or a docstring. Its tests are what `examples` matches before `closing`.
    fn add_docs(&mut self, key: &str, range: Range<usize>, examples: &Regex, closing: &str) {
        let docs = self.text[range.clone()].strip_suffix(closing).unwrap_or("");
        let tests: String = examples.find_iter(docs).map(|it| it.as_str()).collect();
        self.add(key, range, &tests, &format!("{} {closing}", examples.replace_all(docs, "")), key);
    }

    fn field(&self, node: Node, name: &str) -> &'a str {
        node.child_by_field_name(name).map_or("", |it| &self.text[it.byte_range()])
    }

    fn rust_scope(&mut self, body: Node, scope: &str, depth: usize) {
        static TEST: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"^#\[\s*(cfg\(\s*(all\(\s*([^()]*,\s*)?)?(doc)?test\s*[,)]|(\w+::)*(rs)?test(_case)?\b)",
            )
        });
        static EXAMPLES: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)```.*?```|~~~.*?~~~"));
        let (text, braces) = (self.text, usize::from(depth > 0));
        let (start, end) =
            if depth > 0 { (body.start_byte(), body.end_byte()) } else { (0, text.len()) };
        let (end_key, inner_key) = (format!("{scope} end"), format!("{scope} inner docs"));
        if depth > MAX_DEPTH || (depth > 0 && !text[start..end].ends_with('}')) {
            return;
        }
        self.places.insert(end_key.clone(), (end - braces, "\n".into()));
        self.places.insert(inner_key.clone(), (start + braces, "\n".into()));
        let items = rust_items(body);
        let is_inner_docs = |node: &Node| node.child_by_field_name("inner").is_some();
        let inner_docs: Vec<_> = items
            .iter()
            .map(|it| it.1)
            .take_while(|it| is_inner_docs(it) || it.kind() == "inner_attribute_item")
            .filter(is_inner_docs)
            .collect();
        if let Some((first, last)) = inner_docs.first().zip(inner_docs.last()) {
            self.add_docs(&inner_key, first.start_byte()..last.end_byte(), &EXAMPLES, "");
        }
        for (leading, node) in items.into_iter().filter(|it| !is_inner_docs(&it.1)) {
            let name = self.field(node, "name");
            let owner = if name.is_empty() {
                [self.field(node, "trait"), self.field(node, "type")]
            } else {
                [name, ""]
            };
            let key = format!("{scope}/{} {}", node.kind(), owner.join(" "));
            let first = leading.iter().find(|it| {
                it.kind() == "attribute_item" || it.child_by_field_name("outer").is_some()
            });
            let range = first.unwrap_or(&node).start_byte()..node.end_byte();
            let marks: Vec<_> = leading
                .iter()
                .map(|it| &text[it.byte_range()])
                .filter(|it| TEST.is_match(it))
                .collect();
            if !marks.is_empty() {
                let is_helper =
                    node.kind() != "mod_item" && marks.iter().all(|it| it.contains("cfg("));
                let key =
                    if is_helper { format!("{key} helper {name}") } else { format!("{key} test") };
                self.add(&key, range.clone(), &text[range], "", &end_key);
                continue;
            }
            self.defined.extend((depth == 0 && !name.is_empty()).then_some(name));
            self.places.entry(key.clone()).or_insert((range.start, "\n".into()));
            let docs: Vec<_> =
                leading.iter().filter(|it| it.child_by_field_name("outer").is_some()).collect();
            if let Some((first, last)) = docs.first().zip(docs.last()) {
                self.add_docs(&key, first.start_byte()..last.end_byte(), &EXAMPLES, "");
            }
            if let Some(inner) =
                node.child_by_field_name("body").filter(|it| it.kind().ends_with("_list"))
            {
                self.rust_scope(inner, &key, depth + 1);
            }
        }
    }

    fn python_scope(&mut self, body: Node, scope: &str, depth: usize) {
        static EXAMPLES: LazyLock<Regex> = LazyLock::new(|| pattern(r">>>.*(\n[ \t]*\S.*)*"));
        let mut statements: Vec<_> = body.named_children(&mut body.walk()).collect();
        statements.retain(|it| it.kind() != "comment");
        let Some(first) = statements.first().filter(|_| depth <= MAX_DEPTH) else { return };
        let before = self.text[..first.start_byte()].rsplit('\n').next().unwrap_or("");
        let separator = if before.trim().is_empty() { format!("\n{before}") } else { "; ".into() };
        self.places.entry(scope.to_owned()).or_insert((first.start_byte(), separator));
        if let Some(string) = first.child(0).filter(|it| it.kind() == "string")
            && let Some(quotes) = string.children(&mut string.walk()).last()
        {
            self.add_docs(scope, string.byte_range(), &EXAMPLES, &self.text[quotes.byte_range()]);
        }
        for statement in statements {
            let definition = statement.child_by_field_name("definition").unwrap_or(statement);
            if let Some(inner) = definition
                .child_by_field_name("body")
                .filter(|_| definition.kind().ends_with("_definition"))
            {
                self.python_scope(
                    inner,
                    &format!("{scope}.{}", self.field(definition, "name")),
                    depth + 1,
                );
            }
        }
    }
}
