//! The briefs in docs/examples, each run to its end. The web page is in `tests/outside`.

use crate::harness::{has, lacks, states};
use crate::helpers::briefs::{example, scores};

#[test]
fn a_command_line_feature() {
    let project = example("command-line");
    project.needs("uniq").builder(
        r#"cat > "$T/option" <<'END'
--help) printf 'usage: tally [--top N] < FILE\nThe ten commonest words: tally --top 10 < book\n'; exit ;;
--top)
    case ${2-} in "" | 0* | *[!0-9]*) echo "tally: --top wants a number above 0" >&2; exit 2 ;; esac
    "$0" | sed -n "1,$2p"; exit ;;
END
        sed -e "/^--help)/{r $T/option" -e 'd;}' tally > "$T/tally"; cat "$T/tally" > tally"#,
    );
    project.role("judge", &scores("$(grep -q 'top 10' A.txt && echo 9 || echo 3)"));

    let finished = project.run(&["--json"]);

    assert_eq!(states(&finished.exits(0).json()), "pass pass pass pass");
    lacks(&finished.stderr, "warning");
    assert!(project.calls().contains(&"builder 1 D1 D2 D4".into()));
    assert_eq!(project.sh("echo b a b c | ./tally --top 1"), "2 b");
    assert_eq!(project.sh("git ls-files"), "tally\ntest.sh");
}

#[test]
fn a_report_whose_writer_never_sees_the_policy() {
    let project = example("report");
    // The writer fixes only what it is told is wrong.
    project.builder(
        r###"cat "$PROMPT" >> "$T/seen"; env >> "$T/seen"; find . -type f -exec cat {} + >> "$T/seen"
        level='###' day=4 cards=
        if grep -q '### Cause' "$PROMPT"; then level='##'; fi
        if grep -q 'March 4, 2026' "$PROMPT"; then day=3; fi
        if grep -q 'Say whether cards were charged' "$PROMPT"; then cards='No card was charged.'; fi
        mkdir -p reports
        printf '%s\n\n' '# Payment outage' '## Summary' \
            "On March $day, 2026 payments failed for 47 minutes. $cards" \
            "$level Cause" 'A certificate expired.' \
            '## Next steps' 'The platform team adds an alert by 20 March.' > reports/outage.md"###,
    );
    let careless = "Say whether cards were charged. A report must put a worried customer at ease \
                    about their money.";
    project.role(
        "judge",
        &format!(
            r#"if grep -q 'No card' A.txt; then echo '{{"score":9}}'
            else echo '{{"evidence":"No person is blamed.","score":5,"gap":"{careless}"}}'; fi"#
        ),
    );

    let result = project.result(&[], 0);

    assert_eq!((states(&result), result["rounds"].as_u64()), ("pass pass pass".into(), Some(2)));
    let prompt = project.prompt("builder", 2);
    has(&prompt, "The heading \"### Cause\" is at level 3");
    has(&prompt, "has dates that deliverable.assets/notes.md lacks: \"March 4, 2026\".");
    has(
        &project.read("reports/outage.md"),
        "March 3, 2026 payments failed for 47 minutes. No card",
    );
    let seen = project.noted("seen") + &project.prompt("architect", 2);
    has(&seen, "312 orders failed.");
    for policy in ["worried customer", "an owner and a deadline", "is blamed"] {
        has(&project.prompt("judge", 1), policy);
        lacks(&seen, policy);
        lacks(&project.prompt("simplifier", 3), policy);
    }
}
