//! Looking at the loop from inside its builder.

use crate::harness::Project;
use crate::rig::{INSTANT_BUILDER, numbers};

/// Notes, as the builder starts: the loop's memory now and at its peak (KiB), its descriptors and
/// threads, the run's processes, its temporary files, and the prompt's bytes.
const PROBE: &str = r#"read -r loop < "$T/pid"
field() { sed -n "s/^$1:[^0-9]*\([0-9]*\).*/\1/p" /proc/$2/status; }
prompt=$(wc -c)
processes=$(grep -laF "HOME=$HOME" /proc/[0-9]*/environ 2> /dev/null | wc -l)
echo $(field VmRSS $loop) $(field VmHWM $loop) $(ls /proc/$loop/fd | wc -l) \
    $(field Threads $loop) $processes $(find "$TMPDIR" -mindepth 1 | wc -l) $prompt >> "$T/probes"
"#;
pub const RESIDENT: usize = 0;
pub const PEAK: usize = 1;
pub const COUNTS: [(usize, &str); 4] =
    [(2, "Descriptors"), (3, "Threads"), (4, "Processes"), (5, "Temporary files")];
pub const PROMPT: usize = 6;

pub fn column(project: &Project, index: usize) -> Vec<f64> {
    numbers(project, "probes").iter().map(|probe| probe[index]).collect()
}

pub fn megabytes(kibibytes: f64) -> f64 {
    kibibytes * 1024.0 / 1e6
}

/// The builder, with the probe inside the time that is not counted.
pub fn probed(mischief: &str) -> String {
    let builder = INSTANT_BUILDER.replacen('\n', &format!("\n{PROBE}{mischief}\n"), 1);
    format!("[ $LOOP_ROLE = builder ] || exit 0\n{builder}")
}
