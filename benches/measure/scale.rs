//! A round at ten times the usual size.

use crate::probe::{PEAK, PROMPT, column, megabytes, probed};
use crate::rig::{check_for, gaps, median, repository, run_loop};

pub fn run() {
    println!("| Rounds | Definitions | Files | A round | The last five | Peak memory | Prompt |");
    println!("|---|---|---|---|---|---|---|");
    for (rounds, definitions, files) in
        [(8, 10, 20_000), (80, 10, 20_000), (8, 100, 20_000), (8, 10, 200_000), (80, 100, 200_000)]
    {
        let project = repository(files);
        // More than a gap holds, as a failing test suite prints.
        let check = format!("seq 2000\n{}", check_for(rounds));
        project.brief(&vec![check.as_str(); definitions]);
        run_loop(&project, &probed(""), rounds);
        let gaps = gaps(&project);
        let most = |index| column(&project, index).into_iter().fold(0.0, f64::max);
        println!(
            "| {rounds} | {definitions} | {files} | {:.2} s | {:.2} s | {:.0} MB | {:.0} KB |",
            median(&gaps) / 1000.0,
            median(&gaps[gaps.len() - 5..]) / 1000.0,
            megabytes(most(PEAK)),
            most(PROMPT) / 1000.0,
        );
    }
}
