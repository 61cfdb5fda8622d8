//! Whether each parser's time grows in step with its input. Each gets awkward text that is repeated
//! to 128 KiB and to 1,000 KiB, and then 16 MiB of it if it has a limit below that.

use std::hint::black_box;
use std::time::{Duration, Instant};

use donewhen_shared::agent::read_json;
use donewhen_shared::env::Env;
use donewhen_shared::settings::Settings;
use donewhen_shared::test_results::ResultsCollector;
use donewhen_shared::{brief, files};

const SIZES: [usize; 2] = [128 << 10, 1000 << 10];
const PAST_THE_LIMIT: usize = 16 << 20;
/// Eight times the input may take this many times as long. Its square would take 61.
const MOST_GROWTH: f64 = 24.0;
/// Below this, a ratio is noise.
const SHORT: Duration = Duration::from_millis(50);

struct Parser {
    name: &'static str,
    read: fn(&str),
    is_limited: bool,
    pieces: &'static [&'static str],
}

const PARSERS: [Parser; 6] = [
    Parser {
        name: "brief",
        read: |text| drop(black_box(brief::parse(format!("# T\n{text}").as_bytes()))),
        is_limited: true,
        pieces: &["word ", "### D1: a\n", "```sh check\n", "- Bar: 8\n", "> ", "<!--", "[`*"],
    },
    Parser {
        name: "check",
        read: |text| {
            black_box(brief::parse(format!("# T\n### D1: a\n```sh\n{text}\n```").as_bytes()));
        },
        is_limited: true,
        pieces: &["! grep a b\n", "a && ", "a | ", "$(", "cat <<E\n", "if a; then ", "\""],
    },
    Parser {
        name: "settings",
        read: settings,
        is_limited: true,
        pieces: &["# a\n", "[a]\n", "a.", "a = [", "rounds = 1\n"],
    },
    Parser {
        name: "reply",
        read: |text| drop(black_box(read_json::<Vec<u8>>(text))),
        is_limited: false,
        pieces: &["{", "{\"", "{\"a\":", "{\"a\":[1,", "{\"a\":1}"],
    },
    Parser {
        name: "runner's output",
        read: |text| results(text, None),
        is_limited: false,
        pieces: &["x", "ok 1 - a\n", "    # Subtest: a\n", "1 failed in 1.00s\n", "--- FAIL: A\n"],
    },
    Parser {
        name: "JUnit XML",
        read: |text| results("", Some(&format!("<testsuite>{text}</testsuite>"))),
        is_limited: false,
        pieces: &["<testsuite name='a'>", "<testcase name='a'/>", "<testsuite name='a'><error/>"],
    },
];

fn main() {
    let mut is_in_step = true;
    println!(
        "| Parser | Slowest on 1,000 KiB | Most growth | Refuses 16 MiB in |\n|---|---|---|---|"
    );
    for Parser { name, read, is_limited, pieces } in PARSERS {
        let time = |piece: &str, size: usize| {
            let (text, started) = (piece.repeat(size / piece.len()), Instant::now());
            read(&text);
            started.elapsed()
        };
        let (mut slowest, mut growth) = (Duration::ZERO, 0.0_f64);
        for piece in pieces {
            let [small, large] = SIZES.map(|size| time(piece, size));
            let ratio = if large < SHORT { 1.0 } else { large.div_duration_f64(small) };
            if ratio > MOST_GROWTH {
                eprintln!("{name}: {piece:?} took {small:.0?}, and then {large:.0?}");
                is_in_step = false;
            }
            (slowest, growth) = (slowest.max(large), growth.max(ratio));
        }
        let refusal = is_limited.then(|| format!("{:.0?}", time(pieces[0], PAST_THE_LIMIT)));
        println!("| {name} | {slowest:.0?} | {growth:.0} | {} |", refusal.unwrap_or_default());
    }
    assert!(is_in_step, "a parser's time grows faster than its input");
}

fn settings(text: &str) {
    let home = tempfile::tempdir().unwrap();
    files::write(&home.path().join(".config/donewhen/config.toml"), text).unwrap();
    let env = Env::default().with("HOME", home.path());
    black_box(Settings::load(&Default::default(), &env, None)).ok();
}

fn results(output: &str, file: Option<&str>) {
    let folder = tempfile::tempdir().unwrap();
    let mut collector = ResultsCollector::create(folder.path(), "").unwrap();
    output.lines().for_each(|line| collector.read_line(line));
    if let Some(text) = file {
        files::write(&folder.path().join("results/all.xml"), text).unwrap();
    }
    black_box(collector.finish("/project".as_ref(), "".as_ref(), || Ok(Vec::new()))).ok();
}
