//! Rows of text, lined up in columns.

use console::{Alignment::Left, measure_text_width, pad_str};
use donewhen_shared::record::{DefinitionState, Summary};
use donewhen_shared::text;

use super::wording::time;

/// Each column is as wide as its widest cell.
pub fn columns<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|it| text::one_line(&it, 400))).collect();
    let width = |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max();
    let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(it, width)| pad_str(it, width, Left, None));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// One line for each run, or `if_empty`.
pub fn run_list(runs: &[Summary], if_empty: &str) -> String {
    let line = |run: &Summary| {
        let passing = run.definitions.iter().filter(|it| it.state == DefinitionState::Pass).count();
        let (stamp, title) = (text::one_line(&run.stamp, 24), text::one_line(&run.title, 60));
        let score = format!("{passing}/{}", run.definitions.len());
        let (outcome, took) = (run.outcome, time(run.seconds * 1000));
        let cost = run.cost_usd.map_or("-".into(), text::dollars);
        format!("{stamp:18} {outcome:13} {score:>5} {took:>6} {cost:>7}  {title}")
    };
    runs.iter().map(line).reduce(|list, line| list + "\n" + &line).unwrap_or(if_empty.into())
}
