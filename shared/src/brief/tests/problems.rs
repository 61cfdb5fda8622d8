//! Tests of the rules that refuse a new brief, or warn about it.

use super::*;

const CHECK: &str = "```sh check\nrun\n```";
const CAPTURE: &str = "```sh capture\nrun\n```";

/// Asserts that these are all the problems, each by the start of its rendered line.
#[track_caller]
fn assert_problems(text: &str, expected: &[&str]) {
    let text = text.replace("CHECK", CHECK).replace("CAPTURE", CAPTURE);
    let rendered = render_problems("", &parse(text.as_bytes()).problems);
    let found: Vec<_> =
        rendered.lines().step_by(2).map(|line| line.trim_start_matches([':', ' '])).collect();
    let matches = found.iter().zip(expected).all(|(line, start)| line.starts_with(start));
    assert!(
        matches && found.len() == expected.len(),
        "{text}\nwanted {expected:?}, got\n{rendered}"
    );
}

#[test]
fn faults_in_a_definition() {
    for (body, problem) in [
        ("Only prose.", "2: error: D1: the definition has no check"),
        ("```sh\na\n```\n```sh\nb\n```", "2: error: D1: the definition has no check"),
        ("CHECK\n#### Also\nCAPTURE", "7: error: D1: a second check"),
        ("```sh check\n# later\n```", "3: error: D1: the check is empty"),
        ("```steps\n```", "3: error: D1: the check is empty"),
        ("```sh chek\nrun\n```", "3: error: D1: `sh chek` is not a kind"),
        ("```python check\nrun\n```", "3: error: D1: `python check` is not a kind"),
        ("- Timeot: 5m\nCHECK", "3: error: D1: `Timeot` is not an option"),
        ("- Timeot: long\nCHECK", "3: error: D1: `Timeot` is not an option"),
        ("- **Hiden:** yes\nCHECK", "3: error: D1: `Hiden` is not an option"),
        ("- Hidden\nCHECK", "3: error: D1: `Hidden` lacks its colon"),
        ("- Timeout: 5\nCHECK", "3: error: D1: `Timeout` cannot be `5`"),
        ("- Timeout: 0s\nCHECK", "3: error: D1: `Timeout` cannot be"),
        ("- Patience: 0\nCHECK", "3: error: D1: `Patience` cannot be"),
        ("- Hidden: maybe\nCHECK", "3: error: D1: `Hidden` cannot be"),
        ("- Sealed: maybe\nCHECK", "3: error: D1: `Sealed` cannot be"),
        ("- Seald: yes\nCHECK", "3: error: D1: `Seald` is not an option"),
        ("- Sealed\nCHECK", "3: error: D1: `Sealed` lacks its colon"),
        ("- Products: a.sh\nCHECK", "3: error: D1: `Products` is not an option"),
        ("- Bar: 11\nCAPTURE", "3: error: D1: `Bar` cannot be"),
        ("- Bar: NaN\nCAPTURE", "3: error: D1: `Bar` cannot be"),
        ("- Bar: 4/5\nCAPTURE", "3: error: D1: `Bar` cannot be"),
        ("- Target:\nCAPTURE", "3: error: D1: `Target` has no value"),
        ("- Tolerance: 0.5\n- Target: a.png\nCAPTURE", "3: error: D1: `Tolerance` cannot be"),
        ("- Bar: 8\n- Bar: 9\nCAPTURE", "4: error: D1: `Bar` is already given"),
        ("- Bar: 8\nCHECK", "3: error: D1: `Bar` is for a judge"),
        ("- Target: a.png\nCHECK", "3: error: D1: `Target` needs a capture"),
        ("- Tolerance: 1%\nCAPTURE", "3: error: D1: `Tolerance` needs a `Target`"),
        ("- Target: a\n- Reference: b\nCAPTURE", "4: error: D1: `Reference` cannot be used"),
        ("- Folder: web\nCHECK", "3: error: D1: `Folder` is for the whole brief"),
        ("CAPTURE\n#### Rubric\nCalm.", "6: error: D1: a rubric is an option"),
        ("CHECK\n#### Setup\n```sh\nx\n```", "6: error: `Setup` is for the whole brief"),
        ("```document\nnever: a\n```", "3: error: D1: the block names no document"),
        ("```document ../a.md\nnever: a\n```", "3: error: D1: `../a.md` is not a file inside"),
        ("```document /a.md\nnever: a\n```", "3: error: D1: `/a.md` is not a file inside"),
        ("```document a.md\ncontain: a\n```", "4: error: D1: `contain: a` is not a rule"),
        ("```document a.md\nany: a |\n```", "4: error: D1: `any: a |` is not a rule"),
    ] {
        assert_problems(&with_body(body), &[problem]);
    }
}

#[test]
fn no_definition_is_dropped_silently() {
    for (after, problem) in [
        ("### d01. Again\nCHECK", "6: error: D1: the id is already used on line 2"),
        ("### D2\nCHECK", "6: error: D2: the heading has no title"),
        ("## Notes\nCHECK", "7: error: this `sh check` block is in no definition"),
        ("## Notes\n- D3: It is fast", "7: error: D3 is not a heading"),
        ("Done.### D2: Two", "6: error: D2 is not a heading"),
        ("D2: Two", "6: error: D2 is not a heading"),
        ("## Definitions of done\n### It is fast\nVery.", "7: error: `It is fast` is under"),
        ("## Definitions of done\n### D2.1: Part", "7: error: `D2.1: Part` is under"),
        ("## Definitions of done\n- [ ] It is fast", "7: error: this item is in no definition"),
        ("> ```sh check\n> run\n> ```", "6: error: this line does not open"),
        ("<!--\n### D2: Two\nCHECK\n-->", "7: warning: D2 is inside a comment"),
        ("<!-- later\n### D2: Two\nCHECK", "6: error: this comment is never closed"),
        (
            "### D2: Two\n```sh\nrun\n### D3: Three\nrun\n```",
            "9: warning: D3 is inside a code block",
        ),
    ] {
        assert_problems(&with_body(&format!("CHECK\n{after}")), &[problem]);
    }
}

#[test]
fn what_follows_an_unclosed_fence_is_still_read() {
    for open in ["```sh check", "````sh check", "~~~sh check"] {
        let text = with_body(&format!("{open}\nrun\n### D2: Two\n- Bar: 8\nCHECK"));
        assert_problems(
            &text,
            &["3: error: this code block is never closed", "6: error: D2: `Bar`"],
        );
    }
}

#[test]
fn faults_above_the_definitions() {
    for (before, problem) in [
        ("- Folder: /srv", "2: error: `/srv` is not inside the project"),
        ("- Folder: a\\..\\..", "2: error: `a\\..\\..` is not inside the project"),
        ("- Folder: a\n- Folder: b", "3: error: `Folder` is given twice"),
        ("- Foldr: web", "2: error: `Foldr` is not an option"),
        ("- Timeout: 5m", "2: error: `Timeout` has no effect here"),
        ("## Notes\n- Folder: web", "3: warning: `Folder` has no effect here"),
        ("## Setup\nRun npm ci.", "2: error: `Setup` has no `sh` block"),
        ("Setup:\n\n```sh\na\n```", "2: error: `Setup:` is not a heading"),
        ("\n1. Serve\n---\n```sh\na\n```", "3: error: `1. Serve` is not a heading"),
        ("Protected:\n- tests", "2: error: `Protected:` is not a heading"),
        ("## Serve", "2: warning: `Serve` has no `sh` block"),
        ("## Setpu\n```sh\na\n```", "2: error: `Setpu` is read as prose"),
        ("## Server\n```sh\na\n```", "2: warning: `Server` is read as prose"),
        ("## Setup\n```sh\na\n```\n## Setup", "6: error: there is already a `Setup`"),
        ("## Protcted\n- tests", "2: error: `Protcted` is read as prose"),
        ("## Protected\n- a[", "3: error: `a[` is not a valid pattern"),
        ("## Protected\n- !a", "3: error: `!a` is not a valid pattern"),
        ("## Protected\n- the tests", "3: warning: `the tests` is read as one path"),
        ("## Protected\nAll of the tests.", "2: warning: `Protected` lists no path"),
    ] {
        assert_problems(&format!("# T\n{before}\n## D1: One\nCHECK"), &[problem]);
    }
}

#[test]
fn faults_of_the_whole_file() {
    assert_problems(
        "",
        &["error: the brief has no definition", "1: error: the brief has no title"],
    );
    assert_problems("## Decisions\n## D1: One\nCHECK", &["1: error: the brief has no title"]);
    assert_problems("# T\n\0", &["2: error: this line holds a NUL"]);
    assert_problems("# T\n\x1b[1m### D1: One", &["2: error: this line holds a terminal's colour"]);
    assert_eq!(parse(b"# T\ncaf\xE9").problems[0].line, 2);
}

#[test]
fn limits() {
    let brief = |count| {
        let definitions = (1..=count).map(|number| format!("### D{number}: T\n{CHECK}\n"));
        format!("# T\n{}", definitions.collect::<String>())
    };
    assert_eq!(clean(&brief(200)).definitions.len(), 200);
    assert_problems(&brief(201), &["802: error: the brief has more than 200"]);
    let full = "x".repeat((1 << 20) - brief(1).len());
    assert_eq!(clean(&(brief(1) + &full)).definitions[0].statement, full);
    assert_problems(&(brief(1) + &full + "x"), &["error: the brief is larger than 1 MiB"]);
}

#[test]
fn faults_in_shell() {
    for (script, problem) in [
        ("a\nrun || true", "5: error: D1: its last line cannot fail"),
        ("cat <<E\na\nE \nrun", "6: error: D1: its here-document does not end"),
        ("run \\ \n  it", "4: warning: D1: with a space after it"),
        ("$ run", "4: warning: D1: the line starts with a prompt"),
        ("run\u{a0}it", "4: warning: D1: the shell takes a non-breaking"),
    ] {
        assert_problems(&with_body(&format!("```sh\n{script}\n```")), &[problem]);
    }
    assert_problems(&with_body("```sh\necho '\u{a0}' # “a”\ncat <<E\n$ a\nE\n```"), &[]);
    assert_problems(&with_body("```sh capture\nrun || true\n```"), &[]);
}

#[test]
fn a_protected_pattern_that_nearly_matches() {
    let tracked = ["golden/out", "web/tests/unit/a.snap", "src/a.ts"].map(String::from).into();
    for (pattern, meant) in [
        ("goldens/**", Some("golden/**")),
        ("Golden", Some("golden")),
        ("*.snp", Some("*.snap")),
        ("tests/**", Some("**/tests/**")),
        ("web/tests/*.snap", Some("web/tests/**/*.snap")),
        ("golden/**", None),
        ("*.js", None),
        ("fixtures/**", None),
    ] {
        let text = format!("# T\n## Protected\n- `{pattern}`\n## D1: One\n{CHECK}");
        let problems = rules::near_misses(text.as_bytes(), "/none".as_ref(), &tracked);
        let found = problems.first().map(|it| (it.line, it.fix.split('`').nth(1).unwrap()));
        assert_eq!(found, meant.map(|it| (3, it)), "{pattern}");
    }
}

#[test]
fn problems_are_printable() {
    let problems = [
        Problem::error(3, "a\n\x1b[2Jb", "c").in_definition(&DefinitionId::new("D1")),
        Problem::warning(0, "d", "e"),
    ];
    let rendered = "x.md:3: error: D1: a b\n  fix: c\nx.md: warning: d\n  fix: e\n";
    assert_eq!(render_problems("x.md", &problems), rendered);
}

#[test]
fn what_refuses_a_new_brief_does_not_change_a_stored_one() {
    let definitions = (1..=201).map(|number| format!("### D{number}:\n- Bar: 9\n{CHECK}\n"));
    let stored = format!("# T\n\0\n## Protected\n- !a\n{}", definitions.collect::<String>());
    assert_problems(&stored, &["2: error: this line holds a NUL"]);
    let brief = read(stored.as_bytes());
    assert_eq!((brief.definitions.len(), brief.definitions[200].bar), (201, 9.0));
    assert_eq!(brief.protected, ["!a"]);
    assert_eq!(parse(stored.as_bytes()).brief, brief);
}
