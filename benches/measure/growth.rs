//! What must not grow: memory under a flood, a round at ten times the size, a long night.

use crate::harness::{Project, wait_until};
use crate::rig::{INSTANT_BUILDER, check_for, gaps, median, numbers, repository, run_loop};

/// Notes, as the builder starts: the loop's memory now and at its peak (KiB), its descriptors and
/// threads, the run's processes, its temporary files, and the prompt's bytes.
const PROBE: &str = r#"read -r loop < "$T/pid"
field() { sed -n "s/^$1:[^0-9]*\([0-9]*\).*/\1/p" /proc/$2/status; }
prompt=$(wc -c)
processes=$(grep -laF "HOME=$HOME" /proc/[0-9]*/environ 2> /dev/null | wc -l)
echo $(field VmRSS $loop) $(field VmHWM $loop) $(ls /proc/$loop/fd | wc -l) \
    $(field Threads $loop) $processes $(find "$TMPDIR" -mindepth 1 | wc -l) $prompt >> "$T/probes"
"#;
const RESIDENT: usize = 0;
const PEAK: usize = 1;
const PROMPT: usize = 6;

fn column(project: &Project, index: usize) -> Vec<f64> {
    numbers(project, "probes").iter().map(|probe| probe[index]).collect()
}

fn megabytes(kibibytes: f64) -> f64 {
    kibibytes * 1024.0 / 1e6
}

/// The builder, with the probe inside the time that is not counted.
fn probed(mischief: &str) -> String {
    let builder = INSTANT_BUILDER.replacen('\n', &format!("\n{PROBE}{mischief}\n"), 1);
    format!("[ $LOOP_ROLE = builder ] || exit 0\n{builder}")
}

pub fn flood() {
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
        assert!(own + watchdog < 40.0);
    }
}

pub fn scale() {
    println!("| Rounds | Definitions | Files | A round | The last five | Peak memory | Prompt |");
    println!("|---|---|---|---|---|---|---|");
    for (rounds, definitions, files) in
        [(8, 10, 20_000), (80, 10, 20_000), (8, 100, 20_000), (8, 10, 200_000), (80, 100, 200_000)]
    {
        let project = repository(files);
        project.brief(&vec![check_for(rounds).as_str(); definitions]);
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

pub fn soak() {
    const ROUNDS: usize = 200;
    const MISCHIEF: &str = r#"
        if [ $((LOOP_ROUND % 3)) = 2 ] && mkdir "$T/failed-$LOOP_ROUND" 2> /dev/null; then
            [ $((LOOP_ROUND % 2)) = 0 ] && echo 'usage limit reached' >&2
            exit 1
        fi
        [ $((LOOP_ROUND % 5)) != 0 ] || head -c 20000000 /dev/urandom
        [ $((LOOP_ROUND % 4)) != 0 ] || { setsid sleep 600 & sleep 600 & }
        echo "NOTE: a fact from round $LOOP_ROUND""#;
    let project = repository(100);
    let check = format!("sleep 600 &\nseq 100000\n{}", check_for(ROUNDS));
    project.needs("setsid").brief(&[&check]);

    run_loop(&project, &probed(MISCHIEF), ROUNDS);

    println!("| Median of | Rounds 51 to 100 | Rounds 151 to 200 |\n|---|---|---|");
    let names = [
        "memory, KiB",
        "",
        "descriptors",
        "threads",
        "processes",
        "temporary files",
        "prompt, bytes",
    ];
    let mut grown = Vec::new();
    for (index, name) in names.into_iter().enumerate().filter(|(index, _)| *index != PEAK) {
        let values = column(&project, index);
        let quarters: Vec<_> = values.chunks(values.len().div_ceil(4)).map(median).collect();
        println!("| {name} | {} | {} |", quarters[1], quarters[3]);
        // The log itself is kept in memory, and round numbers get a digit longer.
        let allowed = if [RESIDENT, PROMPT].contains(&index) { 1.15 } else { 1.0 };
        grown.extend((quarters[3] > quarters[1] * allowed).then_some(name));
    }
    assert!(grown.is_empty(), "{grown:?} grew");
    wait_until("the last process", || !project.has_processes());
    assert_eq!(project.sh(r#"ls -A "$TMPDIR""#), "");
    println!("\n{} calls; no process or temporary file is left.", column(&project, PEAK).len());
}
