//! Tests of how a well-formed brief reads.

mod bundle;
mod forms;
mod problems;

use std::time::Duration;

use super::*;
use crate::ids::DefinitionId;

const SAMPLE: &str = include_str!("sample.md");

/// Parses a brief that must have no problem.
#[track_caller]
fn clean(text: &str) -> Brief {
    let parsed = parse(text.as_bytes());
    assert_eq!(render_problems("brief", &parsed.problems), "", "{text}");
    parsed.brief
}

/// A brief whose only definition has this body, from line 3 on.
fn with_body(body: &str) -> String {
    format!("# Title\n### D1: One\n{body}\n")
}

#[test]
fn the_whole_format() {
    let brief = clean(SAMPLE);
    assert_eq!(brief.title, "Unread count on the bell");
    assert_eq!(brief.folder.as_deref(), Some("apps/web"));
    assert_eq!(brief.setup.as_deref(), Some("npm ci"));
    assert_eq!(brief.teardown.as_deref(), Some("dropdb \"test_$LOOP_SLOT\""));
    assert_eq!(brief.serve.as_deref(), Some("npm run dev -- --port \"$PORT\""));
    assert_eq!(brief.protected, ["tests/**", "*.snap"]);
    let with_defaults = |id: &str, title: &str, line, check| Definition {
        id: DefinitionId::new(id),
        title: title.into(),
        statement: String::new(),
        line,
        check,
        timeout: Duration::from_secs(1800),
        bar: 8.0,
        patience: 3,
        rubric: None,
        hidden: false,
        sealed: false,
        tooling: false,
        product: Vec::new(),
    };
    let script = "# D9: not a heading\nif true; then\n  test \"$(count)\" = 3\nfi".into();
    let pixels = Check::Pixels {
        capture: Capture::Script("shoot \"$CAPTURES/bell.png\"".into()),
        target: "deliverable.assets/bell.png".into(),
        tolerance: 0.015,
    };
    let judged = Check::Judged {
        capture: Capture::Steps("Open the list.".into()),
        standard: Standard::Reference("old.png".into()),
    };
    let rules = vec![
        Rule::Section("## Risks".into()),
        Rule::Contains("a: b".into()),
        Rule::Any(vec!["cat".into(), "dog".into()]),
        Rule::Never("TODO".into()),
        Rule::DatesFrom("notes.txt".into()),
    ];
    let document = Check::Document { path: "docs/plan.md".into(), rules };
    let expected = [
        Definition {
            statement: "With three unread, the count is 3.".into(),
            timeout: Duration::from_secs(90),
            patience: 5,
            tooling: true,
            ..with_defaults("D1", "The API counts", 31, Check::Shell { script })
        },
        with_defaults("D2", "The bell matches", 45, pixels),
        Definition {
            bar: 7.5,
            hidden: true,
            rubric: Some("Calm colours".into()),
            ..with_defaults("D3", "The list is as good as the old one", 53, judged)
        },
        with_defaults("D4", "The plan is written", 63, document),
    ];
    assert_eq!(brief.definitions, expected);
}

#[test]
fn the_context_holds_nothing_of_the_title_the_definitions_or_comments() {
    let brief = clean(
        "---\nsecret: 1\n---\n# Title\nWhy <!-- secret -->now, with `<!--` kept.\n<!--\n# secret\n\n-->\n\
         ## Definitions of done\nAll of these.\n\n### D1: secret\nsecret\n#### More\n\
         ```sh check\nsecret\n```\n- Hidden: yes\n\n## Notes\nLast.\n",
    );
    assert_eq!(brief.context, "Why now, with `<!--` kept.\nAll of these.\n\n## Notes\nLast.");
}

#[test]
fn every_line_of_a_rubric_stays_out_of_the_statement() {
    let brief = clean(&with_body(
        "Before.\n- Rubric: Look for\nthese:\n  - Target: calm\n\n  ```text\n  a\n  ```\n- Bar: 9\n\n\
         ```capture\nshoot\n```\nAfter.",
    ));
    let definition = &brief.definitions[0];
    let rubric = "Look for\nthese:\n  - Target: calm\n\n  ```text\n  a\n  ```";
    assert_eq!(definition.rubric.as_deref(), Some(rubric));
    assert_eq!((definition.statement.as_str(), definition.bar), ("Before.\n\nAfter.", 9.0));
}

#[test]
fn prose_and_examples_stay_in_the_statement() {
    let prose = "- Note: fast\n- Car: 3\n- Bag: heavy\n- Targets: all members\n- Bar charts load\n\
                 D3.js draws it.\n**Given**\n#### Example\n```sh\ncurl x\n```\n```json\n{}\n```";
    let brief = clean(&with_body(&format!("{prose}\n```check\ntrue\n```")));
    assert_eq!(brief.definitions[0].statement, prose);
}

#[test]
fn sealed_implies_hidden() {
    let brief = clean(&with_body("* **sealed:** Yes\n```check\ntrue\n```"));
    assert!(brief.definitions[0].sealed && brief.definitions[0].hidden);
}

#[test]
fn product_takes_scripts_out_of_the_tests() {
    let tracked = ["web/check.sh", "web/test.sh", "web/e2e/a.js"].map(String::from).into();
    for options in [
        "- Product: check.sh\n- Product: web/e2e/",
        "- **Product:** `./check.sh`, `e2e/a.js` (both ship)",
        "product: [it](web/check.sh) and e2e\\a.js.",
    ] {
        let check = "```sh\n./check.sh; ./test.sh; node e2e/a.js\n```";
        let brief = clean(&format!("# T\n- Folder: web\n### D1: One\n{options}\n{check}"));
        let named = brief.definitions[0].named_files(&brief, &tracked);
        assert_eq!(Vec::from_iter(&named.verdict_scripts), ["web/test.sh"], "{options}");
        assert_eq!((named.test_scripts, &named.paths), (named.verdict_scripts, &tracked));
    }
}

#[test]
fn prose_that_looks_like_a_newer_option_is_kept() {
    let prose = "- Product: the shop\n- Product: Node.js\n- Sealed: with wax";
    let stored = read(with_body(&format!("{prose}\n```check\ntrue\n```")).as_bytes());
    assert_eq!(stored.definitions[0].statement, prose);
    let brief = clean("# T\n- Product: the shop\n### D1: One\n```sh\nrun\n```");
    assert_eq!(brief.context, "- Product: the shop");
}

#[test]
fn other_shapes_of_a_brief() {
    for text in [
        "# D3 charts\n### D1: One\n```sh\nrun\n```",
        "# T\n## Definitions of done\n### API\n#### D1: One\n- ```sh check\n  run\n  ```",
        "# T\n<details>\n###D01:One\n```sh\nrun\n```\n</details>",
        "---\n# T\nWhy.\n\n### D1 One\nIt works.\n---\n```sh\nrun\n```\n---",
        "Here it is:\n\n```markdown\n# T\n### D1: One\n```sh check\nrun\n```\n```\nEnjoy!",
        "# T\n## Setup\nNone.\n## Protected\n- none\n## Notes\n- D1: is urgent\n## D1: One\n```sh\nrun\n```",
        "# T\n````md\n### D2: Example\n```sh check\nx\n```\n````\n### D1: One\n```sh\nrun\n```",
    ] {
        let brief = clean(text);
        let [only] = &brief.definitions[..] else { panic!("{text}") };
        assert_eq!(
            (&*only.id, &*only.title, only.check.script()),
            ("D1", "One", Some("run")),
            "{text}"
        );
    }
}

#[test]
fn protected_lists_as_typed() {
    for list in [
        "- tests/**\n- **/*.snap",
        "* `tests/**` (the `cargo` suite)\n* `**/*.snap`",
        "Leave these alone:\n\n1. tests/\\*\\* — the suite\n2. \\*\\*/\\*.snap",
        "- tests/**, **/*.snap",
        "`tests/**` and `**/*.snap`",
        "tests/**\n**/*.snap",
        "```\n# ours\ntests/**\n**/*.snap\n```",
    ] {
        let brief = clean(&format!("# T\n## Protected\n{list}\n### D1: One\n```sh\nrun\n```"));
        assert_eq!(brief.protected, ["tests/**", "**/*.snap"], "{list}");
    }
}

#[test]
fn protected_patterns_match_as_in_gitignore() {
    for (pattern, covered, not_covered) in [
        ("tests", "app/tests/a/b.rs", "tests2/a"),
        ("tests/", "tests/a/b.rs", "tests.rs"),
        ("./tests/**", "tests/a/.b", "app/tests/a"),
        ("/tests", "tests/a", "app/tests/a"),
        ("*.snap", "a/b/c.snap", "a.snap.new"),
        ("src/*.rs", "src/a.rs", "src/a/b.rs"),
        ("**/*.{js,ts}", "a.ts", "a.rs"),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", "app/x/page.tsx"),
    ] {
        let set = protected_set(&[pattern.to_owned()]);
        assert!(set.is_match(covered) && !set.is_match(not_covered), "{pattern}");
    }
}

#[test]
fn checks_are_described_whole() {
    let brief = clean(SAMPLE);
    let wanted: [&[&str]; 4] = [
        &["exits 0", "```sh\n# D9"],
        &["`deliverable.assets/bell.png`", "1.5%", "shoot"],
        &["`old.png`", "7.5 of 10", "Open the list.", "Calm colours"],
        &["`docs/plan.md`", "any: cat | dog", "dates-from: notes.txt"],
    ];
    for (definition, parts) in brief.definitions.iter().zip(wanted) {
        let description = definition.describe_check();
        assert!(parts.iter().all(|part| description.contains(part)), "{description}");
    }
}
