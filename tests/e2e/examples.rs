//! The briefs in docs/examples, each run to its end.

use std::path::Path;

use crate::captures::scores;
use crate::harness::{Project, has, lacks, states};

fn example(name: &str) -> Project {
    let mut project = Project::empty("");
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/examples").join(name);
    project.set("EXAMPLE", folder.to_str().unwrap());
    project.sh(r#"cp -R "$EXAMPLE"/. ."#);
    project.env.remove("EXAMPLE");
    project.commit();
    project
}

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
    has(&project.prompt("builder", 1), "# Your task: D1, D2, D4");
    assert_eq!(project.sh("echo b a b c | ./tally --top 1"), "2 b");
    assert_eq!(project.sh("git ls-files"), "tally\ntest.sh");
}

/// The page has no text, so that no font plays a part.
const CARD: &str = r#"
cat > index.html <<END
<!doctype html>
<html lang="en">
  <meta charset="utf-8">
  <title>Profile</title>
  <link rel="stylesheet" href="style.css">
  <main aria-busy="true"><i class="face"></i><i class="name"></i><i class="line"></i><i class="button"></i></main>
</html>
END
cat > style.css <<END
body { margin: 0; background: #e2e8f0; }
main { position: relative; width: 440px; height: 160px; margin: 40px auto 0; border-radius: 12px; background: #fff; }
i { position: absolute; left: 136px; border-radius: 6px; background: #94a3b8; }
.face { left: 24px; top: 24px; width: 88px; height: 88px; border-radius: 50%; }
.name { top: ${top}px; width: 200px; height: 20px; background: #475569; }
.line { top: 72px; width: 280px; height: 12px; }
.button { top: 104px; width: 96px; height: 32px; background: #2563eb; }
END
"#;

#[test]
fn a_web_page_in_chromium() {
    let project = example("web-page");
    // Debian starts its browser from a script, which needs the last few.
    project.needs("python3 chromium id mktemp awk expr getconf stat");
    project.builder(&format!(
        r#"if grep -q 'it is 2 px lower than in the target' "$PROMPT"; then top=28; else top=30; fi
        {CARD}"#
    ));
    project.role("judge", &format!(r#"cp A.png "$T/judged.png"; {}"#, scores("9")));

    let result = project.result(&[], 0);

    assert_eq!((states(&result), result["rounds"].as_u64()), ("pass pass pass".into(), Some(2)));
    let prompt = project.prompt("builder", 2);
    has(&prompt, "# Your task: D2\n");
    has(&prompt, "The capture is 640x320 and the target is 640x320.");
    has(&prompt, "At x 236, y 68, width 200, height 22");
    has(&prompt, "- .deliverable/pictures/D2-diff.png");
    let judged = image::open(project.scratch.join("judged.png")).unwrap().into_rgb8();
    assert_eq!((judged.dimensions(), judged[(440, 160)].0), ((960, 320), [0x25, 0x63, 0xeb]));
    // The gate's screenshot is the last round's, to the byte.
    assert_eq!(project.calls_of("judge"), 2);
    assert_eq!(project.sh("git ls-files"), "index.html\nstyle.css");
}

#[test]
fn a_report_whose_writer_never_sees_the_policy() {
    let project = example("report");
    // The writer mends only what it is told is wrong.
    project.builder(
        r###"cat "$PROMPT" >> "$T/seen"; env >> "$T/seen"; find . -type f -exec cat {} + >> "$T/seen"
        level='###' day=4 cards=
        if grep -q 'it must be "## Cause"' "$PROMPT"; then level='##'; fi
        if grep -q 'lacks: "March 4, 2026"' "$PROMPT"; then day=3; fi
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
