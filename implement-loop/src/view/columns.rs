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
    let row = |run: &Summary| {
        let landed = if run.commit.is_some() { "landed" } else { "not landed" };
        let cost = run.cost_usd.map_or("-".into(), |_| run.cost.to_string());
        let (stamp, title) = (text::one_line(&run.stamp, 24), text::one_line(&run.title, 60));
        [
            stamp,
            run.outcome.to_string(),
            score(run),
            landed.into(),
            time(run.seconds * 1000),
            cost,
            title,
        ]
    };
    if runs.is_empty() { if_empty.into() } else { columns(runs.iter().map(row)) }
}

/// Such as `2/3`.
pub fn score(run: &Summary) -> String {
    let passing = run.definitions.iter().filter(|it| it.state == DefinitionState::Pass).count();
    format!("{passing}/{}", run.definitions.len())
}
