//! Finds shell that does not do what it seems to under `bash -eo pipefail`.

use std::collections::BTreeSet;

use tree_sitter::Node;

use super::script::{Script, children, is_subshell, walk};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pitfall {
    SpaceAfterBackslash,
    SpaceAtHereDocumentEnd,
    QuietGrepInPipe,
    Prompt,
    TypographicCharacter,
    Negation,
    AndList,
    LastCommandCannotFail,
}

/// Where a failure does not fail the script, by line from 0.
pub fn ignored_failures(script: &Script) -> BTreeSet<(usize, Pitfall)> {
    let mut last = script.root();
    while (is_block(last) || last.kind() == "case_statement")
        && last.kind() != "do_group"
        && let Some(child) = children(last).into_iter().rfind(Node::is_named)
    {
        last = child;
    }
    let mut found = BTreeSet::new();
    if let [.., operator, fallback] = chain(last)[..]
        && operator.kind() == "||"
        && always_passes(&script.words(fallback))
    {
        found.insert((line(last), Pitfall::LastCommandCannotFail));
    }
    for block in walk(script.root(), |it| !is_subshell(it)).filter(|it| is_block(*it)) {
        let mut parts = children(block);
        parts.retain(|part| part.kind() != ";");
        let body = parts.iter().position(|part| part.kind() == "then").unwrap_or(0);
        for (index, statement) in parts.iter().enumerate().skip(body) {
            // The last command of a function gives its status to the whole.
            let uses_status = |next: &Node| {
                matches!(next.kind(), "}" | "&")
                    || script.text(*next).lines().next().is_some_and(|it| it.contains("$?"))
            };
            if let Some(pitfall) = unchecked(script, *statement)
                && *statement != last
                && !parts.get(index + 1).is_some_and(uses_status)
            {
                found.insert((line(*statement), pitfall));
            }
        }
    }
    found
}

/// Why `set -e` does not see this statement fail, unless its author plainly meant that.
fn unchecked(script: &Script, statement: Node) -> Option<Pitfall> {
    let chain = chain(statement);
    let has = |kind| chain.iter().any(|part| part.kind() == kind);
    let is_guard = |[operator, action]: &[Node; 2]| {
        let program = action.child_by_field_name("name").map_or("", |name| script.text(name));
        operator.kind() == "&&"
            && (matches!(action.kind(), "compound_statement" | "subshell" | "variable_assignment")
                || matches!(program, "exit" | "return" | "break" | "continue" | "false"))
    };
    if has("||") || chain.array_windows().any(is_guard) {
        None
    } else if chain.first()?.kind() == "negated_command" {
        Some(Pitfall::Negation)
    } else {
        has("&&").then_some(Pitfall::AndList)
    }
}

fn always_passes(words: &[String]) -> bool {
    words == ["exit", "0"]
        || words.first().is_some_and(|it| matches!(it.as_str(), "true" | ":" | "echo" | "printf"))
}

/// Where a script fails for the wrong reason, by line from 0.
pub fn misleading_failures(script: &Script) -> BTreeSet<(usize, Pitfall)> {
    let (mut found, mut terminators) = (BTreeSet::new(), BTreeSet::new());
    for node in script.nodes() {
        if node.kind() == "heredoc_start" {
            terminators.insert(script.text(node).trim_matches(['\'', '"', '\\']));
        } else if node.kind() == "pipeline" && pipes_into_quiet_grep(script, node) {
            found.insert((line(node), Pitfall::QuietGrepInPipe));
        }
    }
    let lines = script.source.trim_end().lines().enumerate();
    for ((line, text), code) in lines.zip(without_quoted_text(script).lines()) {
        let is_terminator = terminators.contains(text.trim());
        let pitfalls = [
            (
                text.trim_end().ends_with('\\') && !text.ends_with('\\'),
                Pitfall::SpaceAfterBackslash,
            ),
            (is_terminator && text.contains(' '), Pitfall::SpaceAtHereDocumentEnd),
            (code.trim_start().starts_with("$ "), Pitfall::Prompt),
            (
                code.contains(['\u{a0}', '\u{202f}', '“', '”', '‘', '’']),
                Pitfall::TypographicCharacter,
            ),
        ];
        found.extend(pitfalls.into_iter().filter_map(|(holds, it)| holds.then_some((line, it))));
    }
    found
}

fn pipes_into_quiet_grep(script: &Script, pipeline: Node) -> bool {
    let is_quiet = |word: &String| match word.strip_prefix('-') {
        Some("-quiet" | "-silent") => true,
        flags => flags.is_some_and(|it| it.contains('q') && it.chars().all(char::is_alphanumeric)),
    };
    children(pipeline).into_iter().skip(1).any(|stage| {
        let command = walk(stage, is_chain).find(|node| !is_chain(*node));
        let words = command.filter(|it| it.kind() == "command").map(|it| script.words(it));
        matches!(words.as_deref(), Some([program, arguments @ ..])
            if matches!(program.as_str(), "grep" | "egrep" | "fgrep") && arguments.iter().any(is_quiet))
    })
}

/// The source with `_` for each character of its quotes, comments and here-documents.
fn without_quoted_text(script: &Script) -> String {
    let is_text = |node: Node| {
        matches!(
            node.kind(),
            "string" | "raw_string" | "ansi_c_string" | "comment" | "heredoc_body"
        )
    };
    let mut code = script.source.as_bytes().to_vec();
    for node in walk(script.root(), |it| !is_text(it)).filter(|it| is_text(*it)) {
        code[node.byte_range()].iter_mut().filter(|it| **it != b'\n').for_each(|it| *it = b'_');
    }
    String::from_utf8_lossy(&code).into_owned()
}

/// The commands of a statement and the `&&`, `||` and `|` between them.
fn chain(statement: Node) -> Vec<Node> {
    let is_part = |node: &Node| {
        !is_chain(*node) && !["redirect", "heredoc", "<<"].iter().any(|it| node.kind().contains(it))
    };
    walk(statement, is_chain).filter(is_part).collect()
}

/// The grammar puts what follows `<<END` on its line inside the redirection.
fn is_chain(node: Node) -> bool {
    matches!(node.kind(), "list" | "pipeline" | "redirected_statement" | "heredoc_redirect")
}

/// Whether the node's children are statements that run one after another.
fn is_block(node: Node) -> bool {
    matches!(node.kind(), "program" | "compound_statement" | "do_group" | "case_item")
        || matches!(node.kind(), "if_statement" | "elif_clause" | "else_clause")
}

fn line(node: Node) -> usize {
    node.start_position().row
}
