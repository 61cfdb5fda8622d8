//! A long night of failing calls, floods and stray processes.

use crate::harness::wait_until;
use crate::probe::{COUNTS, PROMPT, RESIDENT, column, megabytes, probed};
use crate::rig::{check_for, median, repository, run_loop};

const MISCHIEF: &str = r#"
        if [ $((LOOP_ROUND % 3)) = 2 ] && mkdir "$T/failed-$LOOP_ROUND" 2> /dev/null; then
            [ $((LOOP_ROUND % 2)) = 0 ] && echo 'usage limit reached' >&2
            exit 1
        fi
        [ $((LOOP_ROUND % 5)) != 0 ] || head -c 20000000 /dev/urandom
        [ $((LOOP_ROUND % 4)) != 0 ] || { setsid sleep 600 & sleep 600 & }
        echo "NOTE: a fact from round $LOOP_ROUND""#;
/// Room for a round's verdict, work and calls, in the log and in the state with and without secrets.
const MOST_KIBIBYTES_A_ROUND: f64 = 32.0;

pub fn run(rounds: usize) {
    let mut project = repository(100);
    // Otherwise glibc keeps freed buffers, in steps of about 10 MB that would pass for a leak.
    project.set("MALLOC_MMAP_THRESHOLD_", "131072");
    let check = format!("sleep 600 &\nseq 100000\n{}", check_for(rounds));
    project.needs("setsid").brief(&[&check]);

    run_loop(&project, &probed(MISCHIEF), rounds);

    // The first quarter is left out: the prompt's history is still filling.
    let compare = |index, by: fn(&[f64]) -> f64| {
        let values = column(&project, index);
        let quarters: Vec<_> = values.chunks(values.len().div_ceil(4)).map(by).collect();
        [quarters[1], quarters[3]]
    };
    println!("| | The second quarter | The last quarter |\n|---|---|---|");
    let (memory, prompt) = (compare(RESIDENT, median), compare(PROMPT, median));
    let [early, late] = memory.map(megabytes);
    println!("| Resident memory | {early:.1} MB | {late:.1} MB |");
    let mut grown = Vec::new();
    for (index, name) in COUNTS {
        // A commit may or may not be under way; a leak raises the least count.
        let [early, late] = compare(index, |it| it.iter().copied().fold(f64::MAX, f64::min));
        println!("| {name} | {early} | {late} |");
        grown.extend((late > early).then_some(name));
    }
    println!("| The builder's prompt | {:.1} KB | {:.1} KB |", prompt[0] / 1e3, prompt[1] / 1e3);

    let a_round = (memory[1] - memory[0]) / (rounds / 2) as f64;
    grown.extend((a_round > MOST_KIBIBYTES_A_ROUND).then_some("Memory"));
    // Round numbers get a digit longer.
    grown.extend((prompt[1] > prompt[0] * 1.05).then_some("The prompt"));
    wait_until("the last process", || !project.has_processes());
    assert_eq!(project.sh(r#"ls -A "$TMPDIR""#), "");
    println!("\n{} calls; no process or temporary file is left.", column(&project, PROMPT).len());
    assert!(grown.is_empty(), "{grown:?} grew");
}
