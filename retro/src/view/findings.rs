//! Draws a finding: its quotation, the diff of its edit, and the replay of an edited check.

use console::{Style, style, truncate_str};
use donewhen_shared::record::Status;
use donewhen_shared::text;
use similar::{ChangeTag, DiffTag, TextDiff};
use strum::VariantArray;
use textwrap::{Options, WordSeparator};

use super::terminal::{status_symbol, width, wrap, wrap_width};
use crate::analyst::DropReason;
use crate::edit::Edit;
use crate::facts::name_rounds;
use crate::finding::RetroFinding;
use crate::loaded_run::LoadedRun;
use crate::replay::{Replay, ReplayedCheck, ReplayedRound};

/// `position` is a text such as `1 of 3`.
pub fn finding(run: &LoadedRun, finding: &RetroFinding, position: &str) -> String {
    let heading = format!("Finding {position}: {}, {}", finding.cause, finding.severity);
    let mut lines = vec![format!("\n{}", style(heading).bold().cyan()), wrap("", &finding.summary)];
    if !finding.seen_in.is_empty() {
        let repeat = format!("Seen before, in the retro of {}.", text::list(&finding.seen_in, 3));
        lines.push(style(wrap("", &repeat)).yellow().to_string());
    }
    if finding.spent != Default::default() {
        let percent = finding.share * 100.0;
        let share = (percent > 0.0).then(|| format!(" ({percent:.0}% of the run)"));
        lines.push(format!("At stake: {}{}.", finding.spent, share.unwrap_or_default()));
    }
    lines.push(format!("\n{}", wrap("", &format!("From {}:", finding.source))));
    lines.extend(finding.quote.lines().map(|line| wrap("  > ", line)));
    lines.push(match (finding.edit(), &finding.edit_refused) {
        (Some(edit), _) => format!("\n{}", diff(run, edit)),
        (None, Some(why)) => format!("\n{}", wrap("", &format!("No edit. {why}"))),
        (None, None) => "\nNo edit.".into(),
    });
    lines.join("\n")
}

fn diff(run: &LoadedRun, edit: &Edit) -> String {
    let Ok((file, edited)) = run.try_edit(edit) else { return String::new() };
    let end_line = |it: String| if it.is_empty() || it.ends_with('\n') { it } else { it + "\n" };
    let (old, new) = (end_line(file.contents.text()), end_line(edited.text()));
    let diff = TextDiff::from_lines(&old, &new);
    let wrapping = Options::new(wrap_width() - 4).word_separator(WordSeparator::AsciiSpace);
    let (path, mut lines) = (text::one_line(&file.path, 200), Vec::new());
    for hunk in diff.grouped_ops(2) {
        let place = match hunk.iter().find(|op| op.tag() != DiffTag::Equal) {
            Some(first) if !old.is_empty() => format!("line {}", first.old_range().start + 1),
            _ => "a new file".into(),
        };
        lines.push(style(format!("{path}, {place}:")).bold().to_string());
        for change in hunk.iter().flat_map(|op| diff.iter_changes(op)) {
            let colour = match change.tag() {
                ChangeTag::Delete => Style::new().red(),
                ChangeTag::Insert => Style::new().green(),
                ChangeTag::Equal => Style::new().dim(),
            };
            let line = text::printable(change.value()).trim_end().replace('\t', "    ");
            for (index, piece) in textwrap::wrap(&line, &wrapping).iter().enumerate() {
                let row =
                    format!("  {}{}{piece}", change.tag(), if index == 0 { ' ' } else { '…' });
                lines.push(colour.apply_to(row.trim_end()).to_string());
            }
        }
    }
    lines.join("\n")
}

pub fn replay(replay: &Replay) -> String {
    let tried = replay.checks.iter().filter(|it| !it.rounds.is_empty());
    let mut parts: Vec<_> = tried.map(replay_table).collect();
    if let Some(why) = &replay.incomplete {
        let what = if parts.is_empty() { "The edited check was" } else { "The other rounds were" };
        parts.push(format!("\n{}", wrap("", &format!("{what} not tried: {why}."))));
    }
    parts.join("\n")
}

fn replay_table(ReplayedCheck { definition, rounds }: &ReplayedCheck) -> String {
    let title = style(format!("{definition} on each round's code:")).bold();
    let groups =
        rounds.chunk_by(|a, b| (a.old, a.new, &a.last_line) == (b.old, b.new, &b.last_line));
    let numbers = |rounds: &[ReplayedRound]| Vec::from_iter(rounds.iter().map(|it| it.round));
    let rows: Vec<_> = groups.map(|group| (name_rounds(&numbers(group)), &group[0])).collect();
    let label = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let mut lines = vec![format!("\n{title}\n  {:label$}  old  new", "")];
    for (name, round) in rows {
        let (old, new) = (status_symbol(round.old), status_symbol(Some(round.new)));
        let output = truncate_str(&round.last_line, width().saturating_sub(label + 14).max(2), "…");
        lines.push(format!("  {name:label$}  {old:^3}  {new:^3}  {output}").trim_end().to_owned());
    }
    lines.extend(conclusions(rounds).iter().flatten().map(|sentence| wrap("", sentence)));
    lines.join("\n")
}

/// Sentences that tell the user what the replay means for keeping the edit.
fn conclusions(rounds: &[ReplayedRound]) -> [Option<String>; 5] {
    let when = |test: &dyn Fn(&ReplayedRound) -> bool| {
        let numbers: Vec<_> = rounds.iter().filter(|it| test(it)).map(|it| it.round).collect();
        (!numbers.is_empty()).then(|| name_rounds(&numbers))
    };
    let old_passes = |it: &ReplayedRound| it.old == Some(Status::Pass);
    let new_passes = |it: &ReplayedRound| it.new == Status::Pass;
    let stricter = when(&|it| old_passes(it) && !new_passes(it));
    let looser = when(&|it| it.round > 0 && !old_passes(it) && new_passes(it));
    let vacuous = when(&|it| it.round == 0 && !old_passes(it) && new_passes(it));
    let unstable = when(&|it| it.old.zip(it.recorded).is_some_and(|(now, then)| now != then));
    let unchanged = rounds.iter().all(|it| it.old == Some(it.new));
    [
        stricter.map(|it| format!("The new check would have refused {it}, which the old one passed.")),
        looser.map(|it| format!("The new check would have passed {it}.")),
        vacuous.map(|_| "Careful: it passes before any work, so it cannot show that work was done.".into()),
        unchanged.then(|| "The new check decides each round as the old one did.".into()),
        unstable.map(|it| format!("Careful: in {it} the old check does not give what the run recorded, so it depends on more than the code.")),
    ]
}

/// Says how many findings were dropped and why, if any were.
pub fn dropped(dropped: &[DropReason]) -> Option<String> {
    let sentences = DropReason::VARIANTS.iter().filter_map(|reason| {
        let count = dropped.iter().filter(|it| *it == reason).count();
        (count > 0).then(|| format!("Dropped {} {reason}.", text::count(count, "finding")))
    });
    sentences.reduce(|first, second| format!("{first} {second}"))
}
