//! Parses a script with tree-sitter-bash, and lists its commands. Nothing is expanded.

use std::ops::Range;

use tree_sitter::{Node, Parser, Tree};

use super::here_documents::HereDocument;
use crate::test_results::files::among;

/// Later `|` are read as letters, because an unfinished pipeline takes quadratic time and memory.
const MAX_PIPES: usize = 2000;
/// Each correction for the grammar costs another parse.
const MAX_PARSED_BYTES: usize = 1 << 20;
const KEYWORDS: &str =
    "{ } ! [[ if then elif else fi for while until do done case esac select coproc function";

/// A parsed script. Any text parses: what is not valid bash holds no commands. The grammar takes
/// the `;` of `cat <<END; a` for part of `END`, and so all that follows for the here-document.
pub struct Script<'a> {
    pub(super) source: &'a str,
    tree: Tree,
    /// Those that [`Script::parse_code`] took out.
    pub(super) here_documents: Vec<HereDocument>,
    /// The start of the first statement that the grammar has misread.
    pub(super) misread_from: Option<usize>,
}

/// A program and its arguments. The head of a `for` loop and a `[ ]` test count as one, and so
/// does an array, because `"${array[@]}"` often runs it.
#[derive(Debug, PartialEq)]
pub struct SimpleCommand {
    /// Leading assignments included, without quotes or redirections. A `$( )` is left as `$`.
    pub words: Vec<String>,
    /// The files that it reads through `<`.
    pub inputs: Vec<String>,
    /// The byte at which the command starts.
    pub start: usize,
    /// The byte at which its shell or subshell ends, and with it the effect of a `cd`.
    pub shell_end: usize,
}

impl<'a> Script<'a> {
    pub fn parse(source: &'a str) -> Self {
        Self {
            source,
            tree: tree(&readable(source)),
            here_documents: Vec::new(),
            misread_from: None,
        }
    }

    /// Parses a script whose statements must be told apart exactly. What the grammar would misread
    /// is hidden from it: here-documents, the `!` before a group, and line ends that it skips.
    pub(super) fn parse_code(source: &'a str) -> Self {
        let (mut code, mut here_documents) = (readable(source), Vec::new());
        source.match_indices("! {").for_each(|(at, _)| code[at] = b' ');
        let mut parsed_bytes = 0;
        let tree = loop {
            let tree = tree(&code);
            parsed_bytes += code.len();
            let is_fault = |node: &Node| {
                node.kind() == "heredoc_start" || joined_lines(source, *node).is_some()
            };
            let faults = walk(tree.root_node(), |_| true).filter(is_fault);
            let start =
                |node: &Node| joined_lines(source, *node).map_or(node.start_byte(), |it| it.start);
            let Some(fault) = faults.min_by_key(start).filter(|_| parsed_bytes < MAX_PARSED_BYTES)
            else {
                break tree;
            };
            if let Some(gap) = joined_lines(source, fault) {
                code[gap.clone()].fill(b' ');
                code[gap.start] = b';';
                continue;
            }
            let opening = source.get(..fault.start_byte()).and_then(|it| it.rfind("<<"));
            let Some(document) = opening.and_then(|at| HereDocument::read(source, at)) else {
                break tree;
            };
            code[document.opening.start + 1..document.opening.end].fill(b'_');
            code[document.body.clone()]
                .iter_mut()
                .filter(|it| **it != b'\n')
                .for_each(|it| *it = b' ');
            here_documents.push(document);
        };
        let mut script = Self { source, tree, here_documents, misread_from: None };
        let statements = children(script.root());
        // What stands before it on its line may be a part of it.
        let first = statements.iter().find(|it| script.is_misread(**it)).and_then(|misread| {
            let row = misread.start_position().row;
            statements.iter().find(|it| it.end_position().row >= row).map(Node::start_byte)
        });
        script.misread_from = if script.root().is_error() { Some(0) } else { first };
        script
    }

    /// An error within one line's `${ }` or test leaves the statements around it as they are.
    fn is_misread(&self, statement: Node) -> bool {
        let is_contained = |node: Node| {
            among(node.kind(), "expansion arithmetic_expansion test_command")
                && !self.text(node).contains('\n')
                && self.text(node).ends_with(['}', ')', ']'])
        };
        let has_keyword = |node: Node| {
            let start = node.child_by_field_name("name").unwrap_or(node).start_byte();
            let mut words =
                self.source.get(start..node.end_byte()).unwrap_or_default().split_whitespace();
            words.find(|it| *it != "time").is_some_and(|it| among(it, KEYWORDS))
        };
        walk(statement, |it| !is_contained(it)).any(|node| {
            node.is_error()
                || node.is_missing()
                || node.kind() == "heredoc_start"
                || joined_lines(self.source, node).is_some()
                || (node.kind() == "command" && has_keyword(node))
        })
    }

    /// Whether text may be put into this node. Bash reads what is in backticks twice.
    pub(super) fn is_understood(&self, node: Node) -> bool {
        let text = self.text(node);
        node == self.root()
            || (self.misread_from.is_none_or(|start| node.start_byte() < start)
                && !node.is_error()
                && !(node.kind() == "command_substitution"
                    && text.ends_with('`')
                    && text.contains('\\')))
    }

    /// The line of a byte, from 0.
    pub(super) fn line(&self, at: usize) -> usize {
        self.source.bytes().take(at).filter(|it| *it == b'\n').count()
    }

    /// Every command in the order of the text, at any depth.
    pub fn commands(&self) -> Vec<SimpleCommand> {
        let (mut commands, mut subshells) = (Vec::<SimpleCommand>::new(), Vec::new());
        let mut name_end = 0;
        for node in self.nodes() {
            let start = node.start_byte();
            while subshells.pop_if(|end| *end <= start).is_some() {}
            let shell_end = subshells.last().copied().unwrap_or(usize::MAX);
            match node.kind() {
                _ if is_subshell(node) => subshells.push(node.end_byte()),
                // This assignment is already a word of the command that it stands before.
                "variable_assignment" if start < name_end => {}
                "command"
                | "declaration_command"
                | "variable_assignment"
                | "test_command"
                | "for_statement"
                | "array" => {
                    name_end = node.child_by_field_name("name").map_or(0, |it| it.start_byte());
                    commands.push(SimpleCommand {
                        words: self.words(node),
                        inputs: Vec::new(),
                        start,
                        shell_end,
                    });
                }
                // The grammar reads the `b` of `a 2>log b` as part of the redirection.
                "file_redirect" => {
                    if let Some(owner) = commands.iter_mut().rfind(|it| it.shell_end == shell_end) {
                        let mut words =
                            field(node, "destination").into_iter().map(|it| self.word(it));
                        owner
                            .inputs
                            .extend(words.next().filter(|_| self.text(node).starts_with('<')));
                        owner.words.extend(words);
                    }
                }
                _ => {}
            }
        }
        commands
    }

    /// Whether the script sources a file or sets `PATH`, and so may call programs of its own.
    pub fn sources_or_sets_path(&self) -> bool {
        self.commands().iter().any(|SimpleCommand { words, .. }| {
            words.first().is_some_and(|program| program == "." || program == "source")
                || words.iter().any(|word| word.contains("PATH="))
        })
    }

    /// The paths that must exist in the folder `$variable`, each up to its first space, variable
    /// or wildcard. There are none if the script writes there, since it may read what it wrote.
    pub fn paths_needed_in(&self, variable: &str) -> Vec<&'a str> {
        let path_after = |node: Node| {
            let name = node.named_child(0).filter(|_| node.kind().ends_with("expansion"))?;
            let rest =
                self.source.get(name.end_byte()..).filter(|_| self.text(name) == variable)?;
            let path = rest.trim_start_matches(['}', '"']).strip_prefix('/')?;
            path.split(|it: char| !it.is_alphanumeric() && !"_./-".contains(it)).next()
        };
        let writes_there = |node: Node| {
            let is_output = || children(node).iter().any(|part| part.kind().contains('>'));
            let file = node.child_by_field_name("destination").filter(|_| is_output());
            file.is_some_and(|file| {
                walk(file, |it| !is_subshell(it)).find_map(path_after).is_some()
            })
        };
        if self.nodes().any(writes_there) {
            return Vec::new();
        }
        self.nodes().filter_map(path_after).filter(|path| !path.is_empty()).collect()
    }

    pub(super) fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    pub(super) fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        walk(self.root(), |_| true)
    }

    pub(super) fn text(&self, node: Node) -> &'a str {
        self.source.get(node.byte_range()).unwrap_or_default()
    }

    pub(super) fn words(&self, command: Node) -> Vec<String> {
        let is_group = |node: Node| {
            node.kind().ends_with("_expression")
                || (node == command && node.kind() != "variable_assignment")
        };
        let is_word = |node: &Node| {
            !is_group(*node)
                && !node.kind().ends_with("_redirect")
                && !matches!(node.kind(), "do_group" | "comment" | "subshell" | "(" | ")" | ";")
        };
        walk(command, is_group).filter(is_word).map(|node| self.word(node)).collect()
    }

    fn word(&self, node: Node) -> String {
        let (mut quoted, mut start) = (String::new(), node.start_byte());
        for inner in walk(node, |it| !is_subshell(it)).filter(|it| is_subshell(*it)) {
            quoted.extend([self.source.get(start..inner.start_byte()).unwrap_or_default(), "$"]);
            start = inner.end_byte();
        }
        quoted.push_str(self.source.get(start..node.end_byte()).unwrap_or_default());
        shlex::split(&quoted).map_or(quoted, |parts| parts.join(" "))
    }
}

/// The grammar's scanner passes characters to C's `isdigit`, which can crash beyond ASCII.
fn readable(source: &str) -> Vec<u8> {
    let mut ascii: Vec<u8> =
        source.bytes().map(|it| if it.is_ascii() { it } else { b'_' }).collect();
    ascii.iter_mut().filter(|it| **it == b'|').skip(MAX_PIPES).for_each(|it| *it = b'_');
    ascii
}

/// The line end inside what the grammar takes for one command, as it may after a long pipeline.
fn joined_lines(source: &str, node: Node) -> Option<Range<usize>> {
    let is_one_line = among(
        node.kind(),
        "command declaration_command unset_command redirected_statement file_redirect variable_assignments",
    );
    let parts = if is_one_line { children(node) } else { Vec::new() };
    let mut gaps = parts.array_windows().map(|[a, b]| a.end_byte()..b.start_byte());
    gaps.find(|gap| source.get(gap.clone()).is_some_and(|it| it.replace("\\\n", "").contains('\n')))
}

fn tree(code: &[u8]) -> Tree {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("a compatible grammar");
    parser.parse(code, None).expect("a parse that nothing cancels")
}

/// `root` and the nodes below it in the order of the text, going only into those that `enter`
/// accepts. It does not recurse, so no script is too deep for it.
pub(super) fn walk<'t>(
    root: Node<'t>,
    enter: impl Fn(Node<'t>) -> bool,
) -> impl Iterator<Item = Node<'t>> {
    let mut pending = vec![root];
    std::iter::from_fn(move || {
        let node = pending.pop()?;
        if node.child_count() > 0 && enter(node) {
            pending.extend(children(node).into_iter().rev());
        }
        Some(node)
    })
}

pub(super) fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
}

fn field<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}

pub(super) fn is_subshell(node: Node) -> bool {
    matches!(node.kind(), "subshell" | "command_substitution" | "process_substitution")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_words_without_quotes_or_redirections() {
        for (source, expected) in [
            ("A=1 b 'c d' \"é \"f 2>log g # h", "A=1|b|c d|é f|g"),
            ("if ! a \"$(b)/c\"; then [ -f d ]; fi", "a|$/c; b; [|-f|d|]"),
            ("cat <<'END' | a\nb\nEND\nfor c in d e; do f; done", "cat; a; for|c|in|d|e; f"),
            ("echo {\u{10ffff}", "echo|{\u{10ffff}"),
        ] {
            let commands = Script::parse(source).commands();
            let lines: Vec<_> = commands.iter().map(|command| command.words.join("|")).collect();
            assert_eq!(lines.join("; "), expected);
        }
    }

    #[test]
    fn no_script_is_too_deep() {
        let source = format!("{}b{}", "a $(".repeat(20_000), ")".repeat(20_000));
        assert_eq!(Script::parse(&source).commands().len(), 20_001);
    }

    #[test]
    fn what_a_script_needs() {
        let paths = |source| Script::parse(source).paths_needed_in("A");
        assert_eq!(paths("x \"$A\"/b.sh ${A}/c/*.py <$A/d $AB/e # $A/f"), ["b.sh", "c/", "d"]);
        assert!(paths("x >\"$A/b\"; cat $A/b").is_empty());
        let extends = |source| Script::parse(source).sources_or_sets_path();
        assert!(
            extends("(. ./lib.sh; a)") && extends("export PATH=bin") && !extends("ls . # PATH=")
        );
    }
}
