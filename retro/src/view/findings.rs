//! A finding, with its quotation, its diff, and what its check would have decided.

use console::{Style, Term, style};
use donewhen_shared::record::Status;
use donewhen_shared::text;
use similar::{ChangeTag, TextDiff};

use super::facts::spent;
use super::{mark, width, wrap};
use crate::edit::Edit;
use crate::facts::name_rounds;
use crate::finding::{Dropped, Finding};
use crate::replay::{ReplayedCheck, ReplayedRound};
use crate::study::Study;

pub fn proposal(study: &Study, finding: &Finding, place: &str) -> String {
    let heading =
        format!("Finding {place}: {}, {}", finding.cause.to_string(), finding.severity.to_string());
    let mut lines = vec![format!("\n{}", style(heading).bold().cyan()), wrap("", &finding.summary)];
    if !finding.seen_in.is_empty() {
        let again = format!("Seen before, in the retro of {}.", text::list(&finding.seen_in, 3));
        lines.push(style(wrap("", &again)).yellow().to_string());
    }
    if finding.spent != Default::default() {
        let share =
            (finding.share > 0.0).then(|| format!(" ({:.0}% of the run)", finding.share * 100.0));
        lines.push(format!("At stake: {}{}.", spent(&finding.spent), share.unwrap_or_default()));
    }
    lines.push(format!("\n{}", wrap("", &format!("From {}:", finding.source))));
    lines.extend(finding.quote.lines().map(|line| wrap("  > ", line)));
    lines.push(match (finding.edit(), &finding.edit_refused) {
        (Some(edit), _) => format!("\n{}", diff(study, edit)),
        (None, Some(why)) => format!("\n{}", wrap("", &format!("No edit. {why}"))),
        (None, None) => "\nNo edit.".into(),
    });
    lines.join("\n")
}

fn diff(study: &Study, edit: &Edit) -> String {
    let mut draft = study.targets.draft();
    let Ok((target, edited)) = draft.apply(edit) else { return String::new() };
    let whole_lines =
        |text: String| if text.is_empty() || text.ends_with('\n') { text } else { text + "\n" };
    let (old, new) = (whole_lines(target.document.text()), whole_lines(edited.text()));
    let diff = TextDiff::from_lines(&old, &new);
    let room = if Term::stdout().is_term() { width() - 4 } else { usize::MAX };
    let (path, mut lines) = (text::one_line(&target.path, 200), Vec::new());
    for hunk in diff.grouped_ops(2) {
        let place = match hunk.iter().find(|op| op.tag() != similar::DiffTag::Equal) {
            Some(first) if !old.is_empty() => format!("line {}", first.old_range().start + 1),
            _ => "a new file".into(),
        };
        lines.push(style(format!("{path}, {place}:")).bold().to_string());
        for change in hunk.iter().flat_map(|op| diff.iter_changes(op)) {
            let (sign, colour) = match change.tag() {
                ChangeTag::Delete => ('-', Style::new().red()),
                ChangeTag::Insert => ('+', Style::new().green()),
                ChangeTag::Equal => (' ', Style::new().dim()),
            };
            let line = text::printable(change.value()).trim_end().replace('\t', "    ");
            for (index, piece) in fold(&line, room).into_iter().enumerate() {
                let joint = if index == 0 { ' ' } else { '…' };
                lines.push(
                    colour.apply_to(format!("  {sign}{joint}{piece}").trim_end()).to_string(),
                );
            }
        }
    }
    lines.join("\n")
}

/// Breaks after a space where it can, and keeps every character.
fn fold(mut line: &str, room: usize) -> Vec<&str> {
    let mut folded = Vec::new();
    loop {
        let mut used = 0;
        let overflows = |(_, letter): &(usize, char)| {
            used += console::measure_text_width(letter.encode_utf8(&mut [0; 4]));
            used > room
        };
        let fits = line.char_indices().find(overflows).map_or(line.len(), |(at, _)| at);
        if fits == line.len() {
            folded.push(line);
            return folded;
        }
        let space = line[..fits].rfind(' ').filter(|at| *at > fits / 2);
        let (head, rest) = line.split_at(space.map_or(fits, |at| at + 1));
        folded.push(head);
        line = rest;
    }
}

/// Empty unless the edit changes a hard check.
pub fn evidence(finding: &Finding) -> String {
    let Some(replay) = &finding.replay else { return String::new() };
    let tried = replay.checks.iter().filter(|it| !it.rounds.is_empty());
    let mut parts: Vec<_> = tried.map(replayed).collect();
    if let Some(why) = &replay.incomplete {
        let what = if parts.is_empty() { "The edited check was" } else { "The other rounds were" };
        parts.push(format!("\n{}", wrap("", &format!("{what} not tried: {why}."))));
    }
    parts.join("\n")
}

fn replayed(check: &ReplayedCheck) -> String {
    let (id, rounds) = (&check.definition, &check.rounds);
    let mut lines = vec![format!("\n{}", style(format!("{id} on each round's code:")).bold())];
    let stretches = rounds.chunk_by(|a, b| (a.old, a.new, &a.said) == (b.old, b.new, &b.said));
    let numbers = |rounds: &[ReplayedRound]| Vec::from_iter(rounds.iter().map(|it| it.round));
    let rows: Vec<_> = stretches.map(|same| (name_rounds(&numbers(same)), &same[0])).collect();
    let label = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    lines.push(format!("  {:label$}  old  new", ""));
    for (name, round) in rows {
        let said =
            console::truncate_str(&round.said, width().saturating_sub(label + 14).max(2), "…");
        let line = format!(
            "  {name:label$}  {:^3}  {:^3}  {said}",
            mark(round.old),
            mark(Some(round.new))
        );
        lines.push(line.trim_end().to_owned());
    }
    lines.extend(readings(rounds).iter().map(|sentence| wrap("", sentence)));
    lines.join("\n")
}

/// What the table means for the decision.
fn readings(rounds: &[ReplayedRound]) -> Vec<String> {
    let when = |test: &dyn Fn(&ReplayedRound) -> bool| {
        let numbers: Vec<_> = rounds.iter().filter(|it| test(it)).map(|it| it.round).collect();
        (!numbers.is_empty()).then(|| name_rounds(&numbers))
    };
    let passed = |it: &ReplayedRound| it.old == Some(Status::Pass);
    let passes = |it: &ReplayedRound| it.new == Status::Pass;
    let stricter = when(&|it| passed(it) && !passes(it));
    let looser = when(&|it| it.round > 0 && !passed(it) && passes(it));
    let vacuous = when(&|it| it.round == 0 && !passed(it) && passes(it));
    let drifted =
        when(&|it| it.old.is_some() && it.recorded.is_some_and(|was| Some(was) != it.old));
    let unchanged = when(&|it| it.old != Some(it.new)).is_none();
    [
        stricter.map(|it| format!("The new check would have refused {it}, which the old one passed.")),
        looser.map(|it| format!("The new check would have passed {it}.")),
        vacuous.map(|_| "Careful: it passes before any work, so it cannot show that work was done.".into()),
        unchanged.then(|| "The new check decides each round as the old one did.".into()),
        drifted.map(|it| {
            format!("Careful: in {it} the old check does not give what the run recorded, so it depends on more than the code.")
        }),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// Empty if none was.
pub fn dropped(dropped: &[Dropped]) -> String {
    let reasons = [
        (Dropped::Unquoted, "whose quotation is not in what the agent was given"),
        (Dropped::Malformed, "with no summary, or not exactly one cause"),
    ];
    let sentence = |(reason, words): (Dropped, &str)| {
        let count = dropped.iter().filter(|it| **it == reason).count();
        (count > 0).then(|| format!("Dropped {} {words}.", text::count(count, "finding")))
    };
    Vec::from_iter(reasons.into_iter().filter_map(sentence)).join(" ")
}

#[test]
fn a_long_line_of_a_diff_is_folded_whole() {
    assert_eq!(fold("  one two  three", 10), ["  one two ", " three"]);
    assert_eq!(fold("日本語日本語日本語", 10), ["日本語日本", "語日本語"]);
}
