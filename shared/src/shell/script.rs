//! Parses a script with tree-sitter-bash, and lists its commands. Nothing is expanded.

use tree_sitter::{Node, Parser, Tree};

/// Later `|` are read as letters, because an unfinished pipeline takes quadratic time and memory.
const MAX_PIPES: usize = 2000;

/// A parsed script. Any text parses: what is not valid bash holds no commands. The grammar takes
/// the `;` of `cat <<END; a` for part of `END`, and so all that follows for the here-document.
pub struct Script<'a> {
    pub(super) source: &'a str,
    tree: Tree,
}

/// A program and its arguments. The head of a `for` loop and a `[ ]` test count as one, and so
/// does an array, because `"${array[@]}"` often runs it.
#[derive(Debug, PartialEq)]
pub struct SimpleCommand {
    /// Leading assignments included, without quotes or redirections. A `$( )` is left as `$`.
    pub words: Vec<String>,
    /// The byte at which the command starts.
    pub start: usize,
    /// The byte at which its shell or subshell ends, and with it the effect of a `cd`.
    pub shell_end: usize,
}

impl<'a> Script<'a> {
    pub fn parse(source: &'a str) -> Self {
        // The grammar's scanner passes characters to C's `isdigit`, which can crash beyond ASCII.
        let mut ascii: Vec<u8> =
            source.bytes().map(|it| if it.is_ascii() { it } else { b'_' }).collect();
        ascii.iter_mut().filter(|it| **it == b'|').skip(MAX_PIPES).for_each(|it| *it = b'_');
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("a compatible grammar");
        Self { source, tree: parser.parse(ascii, None).expect("a parse that nothing cancels") }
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
                    commands.push(SimpleCommand { words: self.words(node), start, shell_end });
                }
                // The grammar reads the `b` of `a 2>log b` as part of the redirection.
                "file_redirect" => {
                    let arguments = field(node, "destination").into_iter().skip(1);
                    if arguments.len() > 0
                        && let Some(owner) =
                            commands.iter_mut().rfind(|it| it.shell_end == shell_end)
                    {
                        owner.words.extend(arguments.map(|it| self.word(it)));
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
