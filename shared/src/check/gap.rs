//! Whether two failures are the same failure.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use crate::text;

const DURATION: &str = r"(\d+(\.\d+)? ?[hm] ?)*\d+([.,]\d+)?(e-\d+)? ?(ns|us|µs|μs|ms|milliseconds?|seconds?|secs?|s|minutes?|mins?)\b";
const MONTH: &str = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*";
const CLOCK: &str =
    r"\d\d?:\d\d:\d\d([.,]\d+)?( ?[ap]m\b)?(z| ?[+-]\d\d:?\d\d| (?-i:[A-Z]{1,3}T|UTC)\b)?";

/// A line next to a cut is a fragment, but a longer one may be all that there is to compare.
const LONGEST_FRAGMENT: usize = 500;

fn any_of(patterns: &[&str]) -> Regex {
    RegexBuilder::new(&patterns.join("|"))
        .unicode(false)
        .case_insensitive(true)
        .build()
        .expect("a valid pattern")
}

/// Lines that come and go with the state of a cache or the speed of the machine.
static CHATTER: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"^ +(?-i:Compiling|Checking|Finished|Downloading|Downloaded|Blocking|Updating|Locking|Fresh) ",
        r"^go: downloading ",
        r"^test .* has been running for over",
    ])
});

/// What differs between two runs of the same code.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        &format!(r"\d{{4}}[-/]\d\d[-/]\d\d[t _]({CLOCK}|\d\d:\d\d|\d\d[_-]\d\d[_-]\d\d(_\d+)?)"),
        &format!(r"\b\d\d?[/.]\d\d?[/.]\d{{2,4}},? {CLOCK}"),
        &format!(
            r"\b((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?({MONTH} +\d\d?|\d\d?[ /]{MONTH}),?([ /]\d{{4}},?)?[ :]{CLOCK}( \d{{4}}\b)?"
        ),
        &format!(r"\({CLOCK}\)|\b{CLOCK}"),
        r"\b20\d{6}[t_-]?\d{6}z?\b",
        r"\b(1[5-9]|2[01])\d{8}(\d{3}){0,3}(\.\d+)?\b",
        r"\b0x[0-9a-f]{7,}\b",
        r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",
        r"(localhost|127\.0\.0\.1|0\.0\.0\.0|::1\]?)(:|', |\)? port )\d+",
        r"\bport[ :=]+\d{4,5}\b",
        r"\b(p?pid|tid|process|thread|threadid|goroutine|worker)[ :=#(-]+\d+",
        r"\(node:\d+\)|==\d+==|\(\d+\) (panicked|has overflowed)",
        r"line \d+: +\d+ (killed|aborted|segmentation|terminated)",
        r#"seed"?[ :=]+(0x[0-9a-f]+|-?\d+)"#,
        r"/deps/[\w-]+-[0-9a-f]{16}\b",
        r"\(cached\)|[\d.]+ (runs|assertions|tests)/s\b",
        // Rules are padded to fit the timing between them.
        r"={3,}",
    ])
});

static TEMPORARY_PATH: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[r#"(^|[^\w.-])(/private)?/(tmp|var/tmp|var/folders|dev/shm|run/user)/[^\s'":,)\]]*"#])
});

static TEST_LINE: LazyLock<Regex> =
    LazyLock::new(|| any_of(&[r"^\s*(✓|✔|✕|✖|✗|×|✘|√|--- (pass|fail)|(pass|fail) +\[)"]));

/// On such a line a time is the result that the check is about.
static MEASUREMENT: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"\b(want(ed|s)?|expect(ed|s)?|need(ed|s)?|budget|limit|target|threshold|allowed|max(imum)?|at (most|least)|under|below|(less|more|slower|faster) than|exceed(s|ed)?|(should|must) be)\b[a-z :=<>]{0,24}\d[\d.]* ?([a-z]{0,2}s|seconds?|sec|min)\b",
        r"\b(p\d\d|latency|median|mean|average|got|actual|received|measured)\b[ :=]+\d[\d.]* ?([a-z]{0,2}s|seconds?)\b",
        &format!(r"(<|<=|>|>=) ?{DURATION} *($|[,)])"),
    ])
});

static TIMING: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        &format!(r"[(\[] *(< ?)?{DURATION} *[)\]]( \( *\d+/\d+\))?"),
        &format!(r"(, estimated |\b){DURATION}"),
        r#"\b(took|duration|elapsed|time|runtime)(_?(ms|s|sec|seconds))?"?[ :=]+\d[\d:.]*( ?[a-z]{0,2}s(ec(onds?)?)?\b)?(, memory: [\d.]+ ?.b)?"#,
        r"^(real|user|sys)\s+[\d.]+$",
    ])
});

/// A name for what a failed check printed, the same for as long as the failure is.
pub fn fingerprint(output: &str) -> String {
    let output = text::printable(output);
    let lines: Vec<&str> = output.lines().collect();
    let is_cut = |at: usize| {
        lines.get(at).is_some_and(|line| line.starts_with("[… ") && line.ends_with(" cut …]"))
    };
    let near_cut = |at: usize| (at.saturating_sub(1)..=at + 1).any(is_cut);
    let mut kept: Vec<Vec<u8>> = (lines.iter().enumerate())
        .filter(|(at, line)| !near_cut(*at) || line.len() > LONGEST_FRAGMENT)
        .map(|(_, line)| essence(line.as_bytes()))
        .filter(|line| !line.is_empty())
        .collect();
    kept.sort();
    text::digest(&kept.join(&b'\n'))
}

fn essence(line: &[u8]) -> Vec<u8> {
    if CHATTER.is_match(line) {
        return Vec::new();
    }
    let line = TEMPORARY_PATH.replace_all(line, b"$1");
    let mut line = NOISE.replace_all(&line, b" ").into_owned();
    if TEST_LINE.is_match(&line) || !MEASUREMENT.is_match(&line) {
        line = TIMING.replace_all(&line, b" ").into_owned();
    }
    let words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(&b' ')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_does_not_make_a_gap_new() {
        for (a, b) in [
            ("2026-03-05T23:59:01.123Z no", "2026-03-06T00:00:07.9Z no"),
            ("at Thu Mar  5 23:59:01 UTC 2026: no", "at Fri Mar  6 00:01:11 UTC 2026: no"),
            ("Thu, 05 Mar 2026 23:59:01 GMT", "Fri, 06 Mar 2026 00:00:01 GMT"),
            ("[9:59:01 AM] no", "[12:00:02 PM] no"),
            ("no 1772755141 1772755141123", "no 1772755999 1772755999456"),
            ("no 1772755141123456789", "no 1772755149987654321"),
            ("==== 1 failed in 9.12s ====", "=== 1 failed in 61.40s (0:01:01) ==="),
            ("=== 1 failed in 9.12s ====", "=== 1 failed in 10.40s ==="),
            ("  ✕ is under 100ms (12 ms)", "  ✕ is under 100ms"),
            ("got 2, wanted 3 (took 15ms)", "got 2, wanted 3 (took 1.2s)"),
            ("  duration_ms: 1.52\nelapsed=3", "  duration_ms: 20.1\nelapsed=4"),
            ("Time: 1.2 s", "Time: 0.9 s, estimated 2 s"),
            ("Time: 00:00.012, Memory: 6.00 MB", "Time: 00:00.120, Memory: 8.00 MB"),
            ("ok  \tapp\t0.01s", "ok  \tapp\t(cached)"),
            ("real\t0m1.002s", "real\t1m0.300s"),
            ("<A at 0x7f3a2c001d90>", "<A at 0x7f11aa0022b0>"),
            (
                "connect to localhost port 4123 after 0 ms",
                "connect to localhost port 51 after 3 ms",
            ),
            ("GET 127.0.0.1:40123/a pid 12", "GET 127.0.0.1:5000/a pid 977"),
            ("thread 'a' (123) panicked at", "thread 'a' (4567) panicked at"),
            ("Randomized with seed 123", "Randomized with seed 9"),
            ("123e4567-e89b-12d3-a456-426614174000", "00000000-aaaa-12d3-a456-42661417ffff"),
            ("no '/tmp/tmp.a1/x'", "no '/private/var/folders/z/T/b/x'"),
            ("\x1b[31ma\x1b[0m\nb", "b\r\na\n"),
            ("   Compiling a v1\n    Finished `test` profile\nno", "no"),
            ("a\nbc\n[… 10 bytes cut …]\nx\nz", "a\nb\n[… 12 bytes cut …]\nwx\nz"),
        ] {
            assert_eq!(fingerprint(a), fingerprint(b), "{a} / {b}");
        }
    }

    #[test]
    fn progress_does() {
        for (a, b) in [
            ("3 failed in 0.1s", "2 failed in 0.1s"),
            ("FAIL\nFAIL", "FAIL"),
            ("count: 1, wanted 3", "count: 2, wanted 3"),
            ("got 0x1f", "got 0x2f"),
            ("due 2026-03-05", "due 2026-03-06"),
            ("app/tmp/a is missing", "app/tmp/b is missing"),
            ("p95: 340ms, wanted under 100ms", "p95: 210ms, wanted under 100ms"),
            ("took 3.4s, limit 1s", "took 2.0s, limit 1s"),
            ("latency: 340 ms\nwanted: 100 ms", "latency: 200 ms\nwanted: 100 ms"),
        ] {
            assert_ne!(fingerprint(a), fingerprint(b), "{a} / {b}");
        }
    }
}
