//! Splits a statement at `&&`, `||` and `|`, and tells what each part is there for.

use std::collections::BTreeMap;
use std::ops::Range;

use tree_sitter::Node;

use super::script::{Script, children, is_subshell, walk};
use crate::test_results::files::among;

/// How far a handler is followed into groups and functions.
const MAX_DEPTH: usize = 4;

pub(super) struct Pipeline<'t> {
    /// The `&&` or `||` before it.
    pub operator: Option<Node<'t>>,
    pub is_negated: bool,
    /// Never empty. Each range takes in the stage's redirections.
    pub stages: Vec<(Node<'t>, Range<usize>)>,
}

impl<'t> Pipeline<'t> {
    pub fn follows(&self, operator: &str) -> bool {
        self.operator.is_some_and(|it| it.kind() == operator)
    }

    pub fn last(&self) -> Node<'t> {
        self.stages[self.stages.len() - 1].0
    }
}

/// What a command is there for, as far as its words tell.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Purpose {
    /// `echo` or `true`.
    Prints,
    /// `rm` or `kill`.
    CleansUp,
    /// `mkdir` or `export`.
    Prepares,
    /// `found=1`.
    Records,
    /// `test` or `grep -q`.
    Asks,
    Other,
    /// `break` or `exit 0`.
    Leaves,
    /// `exit 1` or `false`.
    Fails,
}

pub(super) struct ChainReader<'t> {
    pub script: &'t Script<'t>,
    /// The body of each function.
    pub functions: BTreeMap<&'t str, Node<'t>>,
}

impl<'t> ChainReader<'t> {
    pub fn new(script: &'t Script<'t>) -> Self {
        let function = |node: Node<'t>| {
            let body = node.child_by_field_name("body")?;
            Some((script.text(node.child_by_field_name("name")?), body))
        };
        let definitions = script.nodes().filter(|it| it.kind() == "function_definition");
        Self { script, functions: definitions.filter_map(function).collect() }
    }

    /// The grammar nests redirections and `!` differently from bash, so only the order counts.
    pub fn pipelines(&self, statement: Node<'t>) -> Vec<Pipeline<'t>> {
        let is_chain = |node: Node| {
            matches!(node.kind(), "list" | "pipeline" | "redirected_statement" | "negated_command")
        };
        let (mut chain, mut operator) = (Vec::<Pipeline>::new(), None::<Node>);
        for node in walk(statement, is_chain).filter(|it| !is_chain(*it) && it.kind() != "!") {
            let stage = (node, node.byte_range());
            match (node.kind(), chain.last_mut()) {
                ("&&" | "||" | "|" | "|&", _) => operator = Some(node),
                (kind, Some(Pipeline { stages, .. }))
                    if kind.ends_with("_redirect") && operator.is_none() =>
                {
                    stages.last_mut().into_iter().for_each(|it| it.1.end = node.end_byte());
                }
                (_, Some(pipeline))
                    if operator.take_if(|it| among(it.kind(), "| |&")).is_some() =>
                {
                    pipeline.stages.push(stage);
                }
                _ => {
                    let is_negated = self.start(node) < node.start_byte();
                    chain.push(Pipeline {
                        operator: operator.take(),
                        is_negated,
                        stages: vec![stage],
                    });
                }
            }
        }
        chain
    }

    /// Where a statement starts, with the `!` that may stand before it.
    pub fn start(&self, node: Node) -> usize {
        let before = self.script.source.get(..node.start_byte()).unwrap_or_default();
        before.trim_end_matches([' ', '\t']).strip_suffix('!').map_or(node.start_byte(), str::len)
    }

    pub fn program(&self, stage: Node) -> &'t str {
        let name = stage.child_by_field_name("name").filter(|_| stage.kind() == "command");
        name.map_or("", |name| self.script.text(name))
    }

    /// Whether this stage is a `grep`, which fails when it merely finds nothing.
    pub fn searches(&self, stage: Node) -> bool {
        among(self.program(stage), "grep egrep fgrep rg")
    }

    pub fn searches_quietly(&self, stage: Node) -> bool {
        let is_quiet = |word: &String| match word.strip_prefix('-') {
            Some("-quiet" | "-silent") => true,
            flags => {
                flags.is_some_and(|it| it.contains('q') && it.chars().all(char::is_alphanumeric))
            }
        };
        self.searches(stage) && self.script.words(stage).iter().any(is_quiet)
    }

    pub fn purpose(&self, pipeline: &Pipeline<'t>) -> Purpose {
        self.pipeline_purpose(pipeline, 0)
    }

    /// The weightiest purpose among these statements.
    pub fn block_purpose(&self, statements: &[Node<'t>]) -> Purpose {
        self.purpose_of_all(statements, 0)
    }

    fn purpose_of_all(&self, statements: &[Node<'t>], depth: usize) -> Purpose {
        let purpose = |statement: &Node<'t>| {
            let chain = self.pipelines(*statement);
            let purpose = chain.iter().map(|it| self.pipeline_purpose(it, depth)).max();
            // `test -f a || exit 1` does not always fail.
            purpose.map(|it| if chain.len() > 1 { it.min(Purpose::Other) } else { it })
        };
        statements.iter().filter_map(purpose).max().unwrap_or(Purpose::Prints)
    }

    fn pipeline_purpose(&self, pipeline: &Pipeline<'t>, depth: usize) -> Purpose {
        let (stage, program) = (pipeline.last(), self.program(pipeline.last()));
        let body = self.functions.get(program).copied().unwrap_or(stage);
        let argument =
            || stage.child_by_field_name("argument").map_or("", |it| self.script.text(it));
        match stage.kind() {
            _ if pipeline.is_negated || self.searches(stage) => Purpose::Asks,
            _ if among(program, "test cmp diff") => Purpose::Asks,
            _ if pipeline.stages.len() > 1 || depth > MAX_DEPTH => Purpose::Other,
            _ if is_group(body) => self.purpose_of_all(&statements(body), depth + 1),
            "test_command" => Purpose::Asks,
            "compound_statement" if !self.script.text(stage).contains("++") => Purpose::Asks,
            "compound_statement" => Purpose::Records,
            "variable_assignment" if !walk(stage, |_| true).any(is_subshell) => Purpose::Records,
            "declaration_command" | "unset_command" => Purpose::Prepares,
            _ => match program {
                "exit" | "return" if argument().parse().is_ok_and(|code: u8| code > 0) => {
                    Purpose::Fails
                }
                "false" | "fail" | "die" => Purpose::Fails,
                "exit" | "return" | "break" | "continue" => Purpose::Leaves,
                "echo" | "printf" | "true" | ":" => Purpose::Prints,
                "rm" | "rmdir" | "kill" | "pkill" => Purpose::CleansUp,
                "which" | "type" | "hash" => Purpose::Asks,
                "command" if argument() == "-v" => Purpose::Asks,
                _ if among(program, "mkdir cp mv ln touch chmod source . set shift sleep trap") => {
                    Purpose::Prepares
                }
                _ => Purpose::Other,
            },
        }
    }
}

/// `{ }` or `( )`. The grammar gives `(( ))` the same kind as `{ }`.
pub(super) fn is_group(node: Node) -> bool {
    node.kind() == "subshell"
        || (node.kind() == "compound_statement" && node.child(0).is_some_and(|it| it.kind() == "{"))
}

pub(super) fn statements(block: Node) -> Vec<Node> {
    children(block).into_iter().filter(Node::is_named).collect()
}
