//! Peak memory when an agent prints 500 MB.

use crate::probe::{PEAK, column, megabytes, probed};
use crate::rig::{check_for, numbers, repository, run_loop};

pub fn run() {
    println!("| 500 MB as | The loop | Its watchdog |\n|---|---|---|");
    for (shape, flood) in [
        ("one line", r"head -c 500000000 /dev/zero | tr '\0' x"),
        ("random bytes", "head -c 500000000 /dev/urandom"),
        ("short lines", "yes 'a line of chatter' | head -c 500000000"),
        ("short lines on stderr", "yes 'a line of chatter' | head -c 500000000 >&2"),
    ] {
        let project = repository(100);
        project.needs("yes").brief(&[&check_for(2)]);
        let mischief = format!(r#"{flood}; field VmHWM $PPID >> "$T/watchdog""#);
        run_loop(&project, &probed(&format!("if [ $LOOP_ROUND = 1 ]; then {mischief}; fi")), 2);
        let own = megabytes(column(&project, PEAK)[1]);
        let watchdog = megabytes(numbers(&project, "watchdog")[0][0]);
        println!("| {shape} | {own:.0} MB | {watchdog:.0} MB |");
        assert!(own + watchdog < 60.0, "memory grew with the flood");
    }
}
