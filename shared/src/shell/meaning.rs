//! Works out which failures a check's author meant to count, and rewrites it so that they do.
//!
//! Bash's `-e` is off in many places, and in more of them in bash 3.2. Wherever it may be off, a
//! test of `$?` is put after the statement, on the same line.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use tree_sitter::Node;

use super::chain::{ChainReader, Pipeline, Purpose, is_group, statements};
use super::here_documents::HereDocumentEnd;
use super::programs::{log_calls, log_function};
use super::script::{Script, children, is_subshell, walk};
use super::text_edits::Edits;
use crate::test_results::files::among;

/// What is nested deeper runs as it was written.
const MAX_DEPTH: usize = 40;
/// Each pass learns how one more level of functions is called.
const MAX_PASSES: usize = 6;

/// The bash that is run for a check, as `bash -eo pipefail FILE`. It has the same number of lines.
pub fn as_meant(source: &str) -> String {
    let script = Script::parse_code(source);
    log_function() + &Meaning::of(&script).edits.apply(source, 0..source.len())
}

/// What a script's author meant, and the edits that make bash do that.
#[derive(Default)]
pub(super) struct Meaning<'t> {
    edits: Edits,
    /// Failures that cannot be made to count, by the byte at which their statement starts.
    pub lost: Vec<(usize, LostFailure)>,
    /// The bytes at which the commands start whose exit code is the verdict.
    pub verdicts: BTreeSet<usize>,
    /// Where each function is called. `None` if its calls differ in what they want.
    calls: BTreeMap<&'t str, Option<Place>>,
}

#[derive(Clone, Copy)]
pub(super) enum LostFailure {
    OnLastLine,
    OnlyPrinted,
    AfterSetPlusE,
}

/// What the check needs of a command in order to pass.
#[derive(Clone, Copy, PartialEq)]
enum Want {
    Success,
    Failure,
    Either,
}

/// What holds where a statement stands.
#[derive(Clone, Copy, PartialEq)]
struct Place {
    want: Want,
    /// The script itself looks at the status, so a failure must not end the shell.
    is_handled: bool,
    /// The script fails by itself on this status, after it has said why.
    is_reported: bool,
    /// `exit` or `return`. `None` where only `-e` can tell whether a failure counts.
    leave: Option<&'static str>,
    has_errexit: bool,
    in_substitution: bool,
    /// What is printed here is data for another command.
    is_captured: bool,
    /// A failure while the words are expanded counts, whatever is wanted of the command.
    checks_words: bool,
    is_verdict: bool,
    is_last: bool,
    depth: usize,
}

const TOP: Place = Place {
    want: Want::Success,
    is_handled: false,
    is_reported: false,
    leave: Some("exit"),
    has_errexit: true,
    in_substitution: false,
    is_captured: false,
    checks_words: true,
    is_verdict: true,
    is_last: true,
    depth: 0,
};

impl Place {
    fn is_strict(self) -> bool {
        self.want == Want::Success && !self.is_handled
    }

    fn ignored(self) -> Self {
        Self { want: Want::Either, checks_words: false, ..self }
    }

    fn in_subshell(self) -> Self {
        Self { is_handled: false, is_reported: false, leave: self.leave.and(Some("exit")), ..self }
    }
}

impl<'t> Meaning<'t> {
    pub fn of(script: &'t Script<'t>) -> Self {
        let (reader, mut meaning) = (ChainReader::new(script), Self::default());
        for _ in 0..MAX_PASSES {
            let known_calls = std::mem::take(&mut meaning).calls;
            log_calls(script, &mut meaning.edits);
            let mut pass = Rewriter {
                script,
                reader: &reader,
                known_calls: &known_calls,
                meaning: &mut meaning,
                errexit_off: None,
            };
            pass.block(&statements(script.root()), TOP);
            if meaning.calls == known_calls {
                break;
            }
        }
        for document in &script.here_documents {
            if let HereDocumentEnd::Spaced(line) = &document.end {
                meaning.edits.replace(line.clone(), &document.delimiter);
            }
        }
        meaning
    }
}

struct Rewriter<'a, 't> {
    script: &'t Script<'t>,
    reader: &'a ChainReader<'t>,
    known_calls: &'a BTreeMap<&'t str, Option<Place>>,
    meaning: &'a mut Meaning<'t>,
    /// The start of the `set +e` that is in force.
    errexit_off: Option<usize>,
}

impl<'t> Rewriter<'_, 't> {
    fn block(&mut self, statements: &[Node<'t>], outer: Place) {
        for (index, statement) in statements.iter().enumerate() {
            let mut place = Place { depth: outer.depth + 1, ..outer };
            if let Some(next) = statements.get(index + 1).map(|it| self.script.text(*it)) {
                let first_command = next.split(['\n', ';', '|', '&']).next().unwrap_or(next);
                if !outer.is_strict()
                    || (outer.is_captured && matches!(next, "true" | ":" | "exit 0"))
                {
                    place = place.ignored();
                }
                place.is_handled |=
                    ["$?", "${?", "PIPESTATUS"].iter().any(|it| first_command.contains(it));
                (place.is_last, place.is_reported) = (false, false);
            }
            let after = self.script.source.get(statement.end_byte()..).unwrap_or_default();
            if after.trim_start().starts_with('&') {
                place = Place { is_verdict: false, ..place.ignored() };
            }
            if place.depth < MAX_DEPTH && self.script.is_understood(*statement) {
                self.statement(*statement, place);
            }
        }
    }

    fn statement(&mut self, statement: Node<'t>, mut place: Place) {
        let chain = self.reader.pipelines(statement);
        let purposes: Vec<_> = chain.iter().map(|it| self.reader.purpose(it)).collect();
        let (Some(last), Some(&purpose)) = (chain.last(), purposes.last()) else { return };
        let is_alone = chain.len() == 1 && last.stages.len() == 1 && !last.is_negated;
        let is_compound = is_alone && has_statements(last.last());
        self.find_lost_failure(statement, &chain, &purposes, place);
        if self.errexit_off.is_some()
            && !is_compound
            && !matches!(purpose, Purpose::Asks | Purpose::Fails)
        {
            place = place.ignored();
        }
        place.checks_words &= place.is_strict();
        self.follow_set(last.last());

        let asks = purposes.iter().take_while(|it| **it == Purpose::Asks).count();
        let action = purposes[asks..]
            .iter()
            .max()
            .filter(|_| asks > 0 && !chain.iter().any(|it| it.follows("||")));
        // Where the `then` of a conditional goes, if its status must be 0 when it does nothing.
        let then = match (purpose, action) {
            (Purpose::Fails, _) if last.follows("&&") => last.operator,
            (_, Some(Purpose::CleansUp)) => chain[asks].operator,
            _ => None,
        };
        let is_conditional = then.is_none()
            && last.follows("&&")
            && (matches!(purpose, Purpose::Leaves | Purpose::Records)
                || action == Some(&Purpose::Prepares)
                || (action == Some(&Purpose::Prints) && place.is_captured));
        let then = then.filter(|_| place.is_strict());
        if then.is_some() {
            self.meaning.edits.insert(self.reader.start(statement), "if ");
        }
        let is_tested = is_conditional || (then.is_some() && purpose != Purpose::Fails);
        self.chain(&chain, &purposes, place, is_tested);
        if let Some(operator) = then {
            self.meaning.edits.replace(operator.byte_range(), "; then ");
            self.meaning.edits.insert(statement.end_byte(), "; fi");
        }

        let is_simple = is_alone
            && among(last.last().kind(), "command variable_assignment declaration_command");
        let is_covered =
            is_simple && self.errexit_off.is_none() && (place.has_errexit || place.leave.is_none());
        let is_data = place.is_captured && self.may_find_nothing(statement);
        if place.is_strict()
            && !(place.is_reported || is_compound || is_conditional || is_covered || is_data)
        {
            let test = match place.leave {
                // After a here-document in `$( )`, bash 5.2 loses the next `;`.
                Some(leave) if place.in_substitution => format!(" || {leave} $?"),
                None if place.in_substitution => return,
                Some(leave) => {
                    format!("; _dw_status=$?; [[ $_dw_status = 0 ]] || {leave} $_dw_status")
                }
                None => "; _dw_status=$(exit $?)".to_owned(),
            };
            self.meaning.edits.insert(statement.end_byte(), test);
        }
    }

    fn follow_set(&mut self, command: Node) {
        if self.reader.program(command) != "set" {
            return;
        }
        let words = self.script.words(command);
        for [flag, next] in [&words[1..], &[String::new()]].concat().array_windows() {
            if flag.starts_with(['+', '-']) && (flag.contains('e') || next == "errexit") {
                self.errexit_off = flag.starts_with('+').then(|| command.start_byte());
            }
        }
    }

    fn find_lost_failure(
        &mut self,
        statement: Node<'t>,
        chain: &[Pipeline<'t>],
        purposes: &[Purpose],
        place: Place,
    ) {
        let (Some(last), [earlier @ .., purpose]) = (chain.last(), purposes) else { return };
        if !place.is_strict() || place.is_captured || earlier.contains(&Purpose::Fails) {
            return;
        }
        let (start, words) = (statement.start_byte(), self.script.words(last.last()));
        let passes = *purpose == Purpose::Prints || words == ["exit", "0"];
        let is_alarm =
            words.get(1).is_some_and(|it| it.starts_with("FAIL") || it.starts_with("ERROR"));
        let is_tidying = earlier.iter().all(|it| *it == Purpose::CleansUp)
            || self.reader.program(chain[0].last()) == "wait";
        let lost = if place.is_last && last.follows("||") && passes && !is_tidying {
            (start, LostFailure::OnLastLine)
        } else if passes
            && is_alarm
            && earlier.contains(&Purpose::Asks)
            && place.leave == Some("exit")
            && !self.can_fail_after(statement)
        {
            (start, LostFailure::OnlyPrinted)
        } else if let Some(set) = self.errexit_off
            && statement.kind() == "command"
            && *purpose == Purpose::Other
            && !place.is_last
            && words.first().is_some_and(|it| !among(it, "cd cat wait"))
            && !["set -e", "-o errexit", "$?"]
                .iter()
                .any(|it| self.script.source[set..].contains(it))
        {
            (set, LostFailure::AfterSetPlusE)
        } else {
            return;
        };
        self.meaning.lost.push(lost);
    }

    /// Whether the next statement fails the check, so that this one only has to explain why.
    fn can_fail_after(&self, statement: Node<'t>) -> bool {
        statement
            .next_named_sibling()
            .is_some_and(|it| self.reader.block_purpose(&[it]) == Purpose::Fails)
    }

    /// Whether a `grep` or `diff` that prints its result gives this statement its status.
    fn may_find_nothing(&self, statement: Node<'t>) -> bool {
        let prints = |(stage, range): &(Node, Range<usize>)| {
            (self.reader.searches(*stage) || self.reader.program(*stage) == "diff")
                && !self.reader.searches_quietly(*stage)
                && self.output_file(*stage, range).is_none()
        };
        self.reader
            .pipelines(statement)
            .last()
            .is_some_and(|it| !it.is_negated && it.stages.iter().any(prints))
    }

    fn output_file(&self, stage: Node, range: &Range<usize>) -> Option<&'t str> {
        let redirections = self.script.source.get(stage.end_byte()..range.end)?;
        let (at, _) =
            redirections.match_indices('>').find(|(at, _)| !redirections[..*at].ends_with('2'))?;
        redirections[at..].trim_start_matches('>').split_whitespace().next()
    }

    /// With `is_tested`, the pipelines before the last one are a condition.
    fn chain(
        &mut self,
        chain: &[Pipeline<'t>],
        purposes: &[Purpose],
        outer: Place,
        is_tested: bool,
    ) {
        for (index, pipeline) in chain.iter().enumerate() {
            let mut place = outer;
            let handler = (index + 1..chain.len()).find(|at| chain[*at].follows("||"));
            let next = &purposes[index + 1..handler.unwrap_or(chain.len())];
            if index + 1 < chain.len() {
                (place.has_errexit, place.is_last) = (false, false);
            }
            if next.contains(&Purpose::Fails)
                || (is_tested && next.last() == Some(&Purpose::Records))
            {
                (place.want, place.is_handled) = (Want::Failure, true);
            } else if let Some(handler) = handler {
                place.is_handled |= purposes[handler] != Purpose::Fails;
                place.is_reported = true;
                if purposes[handler] == Purpose::Prints {
                    place = Place { is_verdict: false, ..place.ignored() };
                }
            } else if is_tested && !next.is_empty() {
                place.is_handled = true;
            }
            if pipeline.is_negated {
                place.has_errexit = false;
                place.want = match place.want {
                    Want::Success => Want::Failure,
                    Want::Failure => Want::Success,
                    Want::Either => Want::Either,
                };
            }
            self.pipeline(pipeline, place);
        }
    }

    fn pipeline(&mut self, pipeline: &Pipeline<'t>, outer: Place) {
        let (stages, source) = (&pipeline.stages, self.script.source);
        let minds_pipes = source.contains("PIPESTATUS") || source.contains("+o pipefail");
        let is_piped = stages.len() > 1 && !minds_pipes;
        // The stages before this one, and how their failure is excused.
        let excused =
            if is_piped && outer.want == Want::Failure && self.reader.searches(pipeline.last()) {
                Some((stages.len() - 1, " || :; }"))
            } else {
                let head = stages.iter().rposition(|it| self.reader.program(it.0) == "head");
                head.filter(|at| is_piped && *at > 0).map(|at| (at, " || [[ $? = 141 ]]; }"))
            };
        if excused.is_some() {
            self.meaning.edits.insert(stages[0].1.start, "{ ");
        }
        for (index, (stage, range)) in stages.iter().enumerate() {
            let is_excused = excused.is_some_and(|(at, _)| index < at);
            let is_examined = stages[index + 1..]
                .iter()
                .any(|it| !among(self.reader.program(it.0), "tee tail cat"));
            let file = self
                .output_file(*stage, range)
                .filter(|it| !it.starts_with(['&']) && *it != "/dev/null");
            let mut place = if stages.len() > 1 { outer.in_subshell() } else { outer };
            place.has_errexit &= !is_excused;
            place.is_last &= index + 1 == stages.len();
            place.is_captured |= is_examined
                || (file.is_some() && stage.kind().ends_with("_statement") && !is_group(*stage));
            place.is_verdict &= !is_examined
                && outer.want != Want::Failure
                && !file.is_some_and(|it| self.is_read(it, range.end));
            // `grep -q` leaves at the first match, and the stage before it then dies of SIGPIPE.
            let drains = is_piped
                && index > 0
                && outer.want != Want::Failure
                && self.reader.searches_quietly(*stage);
            if drains {
                self.meaning.edits.insert(range.start, "{ ");
            }
            self.stage(*stage, range, place);
            if drains {
                self.meaning.edits.insert(range.end, " && cat >/dev/null; }");
            }
            if let Some((_, excuse)) = excused.filter(|(at, _)| index + 1 == *at) {
                self.meaning.edits.insert(range.end, excuse);
            }
        }
    }

    /// Whether a line after `start` does more with the file than show or remove it.
    fn is_read(&self, file: &str, start: usize) -> bool {
        let commands = self.script.source[start..].split(['\n', ';', '&', '{']);
        commands.filter(|it| it.contains(file.trim_matches('"'))).any(|command| {
            let program = command.split_whitespace().find(|it| *it != "||").unwrap_or_default();
            !among(program, "cat tail head rm") || command.contains(" | ")
        })
    }

    fn stage(&mut self, stage: Node<'t>, range: &Range<usize>, place: Place) {
        let errexit_off = self.errexit_off;
        let moved = self.substitutions(stage, place);
        if !moved.is_empty() {
            self.meaning.edits.insert(range.start, format!("{{ {moved}"));
        }
        match stage.kind() {
            "subshell" => self.block(&statements(stage), place.in_subshell()),
            "compound_statement" if is_group(stage) => self.block(&statements(stage), place),
            "if_statement" => self.branches(stage, place),
            "for_statement" | "c_style_for_statement" | "while_statement" => {
                let mut parts = statements(stage);
                let body = parts.pop();
                if stage.kind() == "while_statement" {
                    self.block(
                        &parts,
                        Place { is_verdict: false, is_last: false, ..place.ignored() },
                    );
                }
                let place = Place { is_reported: false, ..place };
                self.block(&body.map(statements).unwrap_or_default(), place);
            }
            "case_statement" => {
                for item in statements(stage).into_iter().filter(|it| it.kind() == "case_item") {
                    let body = children(item).into_iter().skip_while(|it| it.kind() != ")");
                    self.block(&body.filter(Node::is_named).collect::<Vec<_>>(), place);
                }
            }
            "function_definition" => self.function(stage, place.depth),
            "command" => self.call(stage, place),
            _ => {}
        }
        if among(stage.kind(), "subshell function_definition") {
            self.errexit_off = errexit_off;
        }
        if !moved.is_empty() {
            self.meaning.edits.insert(range.end, "; }");
        }
    }

    fn call(&mut self, command: Node<'t>, place: Place) {
        if place.is_verdict {
            self.meaning.verdicts.insert(command.start_byte());
        }
        let name = self.reader.program(command);
        if self.reader.functions.contains_key(name) {
            let Place { want, is_captured, is_verdict, .. } = place;
            let call = place.leave.map(|_| Place { want, is_captured, is_verdict, ..TOP });
            let known = self.meaning.calls.entry(name).or_insert(call);
            *known = known.zip(call).filter(|(a, b)| a.want == b.want).map(|(a, b)| Place {
                is_captured: a.is_captured || b.is_captured,
                is_verdict: a.is_verdict || b.is_verdict,
                ..a
            });
        }
    }

    fn function(&mut self, definition: Node<'t>, depth: usize) {
        let name = definition.child_by_field_name("name").map_or("", |it| self.script.text(it));
        let place = match self.known_calls.get(name) {
            Some(Some(call)) => Place { leave: Some("return"), ..*call },
            _ => Place { leave: None, ..TOP },
        };
        if let Some(body) = definition.child_by_field_name("body").filter(|it| is_group(*it)) {
            self.stage(
                body,
                &body.byte_range(),
                Place { has_errexit: false, is_last: false, depth, ..place },
            );
        }
    }

    /// An `if` or an `elif`, with the branches that follow it.
    fn branches(&mut self, statement: Node<'t>, place: Place) {
        let (clauses, parts): (Vec<_>, Vec<_>) =
            children(statement).into_iter().partition(|it| it.kind().ends_with("_clause"));
        let split = |parts: Vec<Node<'t>>| {
            let at = parts.iter().position(|it| it.kind() == "then").unwrap_or(0);
            [&parts[..at], &parts[at..]]
                .map(|part| part.iter().copied().filter(Node::is_named).collect::<Vec<_>>())
        };
        let branches: Vec<_> =
            [parts].into_iter().chain(clauses.into_iter().map(children)).map(split).collect();
        let purposes: Vec<_> =
            branches.iter().map(|[_, body]| self.reader.block_purpose(body)).collect();
        if place.is_last
            && place.is_strict()
            && !place.is_captured
            && purposes.iter().all(|it| *it == Purpose::Prints)
        {
            self.meaning.lost.push((statement.start_byte(), LostFailure::OnLastLine));
        }
        for (index, [condition, body]) in branches.iter().enumerate() {
            let (own, otherwise) = (purposes[index], purposes.get(index + 1));
            let is_wanted = own != Purpose::Fails
                && (own == Purpose::Leaves || otherwise.is_some_and(|it| *it >= own));
            if let Some(test) = condition.last() {
                let chain = self.reader.pipelines(*test);
                let purposes: Vec<_> = chain.iter().map(|it| self.reader.purpose(it)).collect();
                let want = if is_wanted { Want::Success } else { Want::Failure };
                let checks_words = place.checks_words && place.is_strict();
                let decides = own == Purpose::Fails || otherwise == Some(&Purpose::Fails);
                let is_handled = !(decides && place.is_strict() && chain.len() == 1);
                let depth = place.depth + 1;
                self.chain(
                    &chain,
                    &purposes,
                    Place {
                        want,
                        checks_words,
                        depth,
                        is_handled,
                        is_reported: true,
                        has_errexit: false,
                        is_last: false,
                        ..place
                    },
                    false,
                );
            }
            self.block(body, place);
        }
    }

    /// Rewrites each `$( )` in a command's words. Bash drops the status of most, so those whose
    /// status counts become assignments, which are returned to go before the command.
    fn substitutions(&mut self, stage: Node<'t>, place: Place) -> String {
        let is_words = |node: Node| {
            !is_subshell(node)
                && !among(node.kind(), "expansion do_group case_item")
                && self.script.is_understood(node)
        };
        if has_statements(stage) && !among(stage.kind(), "for_statement case_statement")
            || stage.kind() == "subshell"
        {
            return String::new();
        }
        let is_substitution =
            |node: &Node| node.kind() == "command_substitution" && self.script.is_understood(*node);
        let substitutions: Vec<_> = walk(stage, is_words).filter(is_substitution).collect();
        let is_assignment = stage.kind().starts_with("variable_assignment");
        let (errexit_off, mut moved) = (self.errexit_off, String::new());
        for (index, node) in substitutions.iter().enumerate() {
            let body = statements(*node);
            let Some(last) = body.last().filter(|it| !it.kind().ends_with("_redirect")) else {
                continue;
            };
            let inner = Place {
                has_errexit: false,
                in_substitution: true,
                is_captured: true,
                is_verdict: false,
                is_last: false,
                ..place.in_subshell()
            };
            let keeps_status = (is_assignment
                || among(stage.kind(), "declaration_command for_statement"))
                && !self.may_find_nothing(*last);
            let can_move = place.checks_words
                && self.script.text(*node).starts_with("$(")
                && !self.script.text(stage).contains("$?");
            match place.leave.filter(|_| can_move && (keeps_status || body.len() > 1)) {
                _ if is_assignment && index + 1 == substitutions.len() => self.block(&body, inner),
                None => self.block(&body, inner.ignored()),
                Some(leave) => {
                    let checked = body.len() - usize::from(!keeps_status);
                    let ends_lenient = matches!(self.script.text(*last), "true" | ":" | "exit 0");
                    self.block(
                        &body[..checked],
                        if ends_lenient {
                            inner.ignored()
                        } else {
                            Place { want: Want::Success, ..inner }
                        },
                    );
                    self.block(&body[checked..], inner.ignored());
                    if !keeps_status {
                        self.meaning.edits.insert(last.end_byte(), " || :");
                    }
                    let text = self.meaning.edits.take(self.script.source, node.byte_range());
                    let name = format!("_dw_output{}", node.start_byte());
                    moved += &format!("{name}={} || {leave} $? && ", text.trim_start());
                    self.meaning.edits.replace(node.byte_range(), format!("${{{name}}}"));
                }
            }
            self.errexit_off = errexit_off;
        }
        moved
    }
}

/// Whether the stage runs statements of its own in the same shell.
fn has_statements(stage: Node) -> bool {
    match stage.kind() {
        "compound_statement" => is_group(stage),
        kind => kind.ends_with("_statement") || kind == "function_definition",
    }
}
