//! The prompts of `implement-loop`, its closing card and its Markdown report.

use rustix::process::Signal;

use super::{assert_prompts, assert_schema, assert_snapshot, project, scrub_with_times};
use crate::harness::{Finished, Project};
use crate::helpers::briefs::page;

/// Has every kind of check, and every option that changes a prompt.
const BRIEF: &str = r#"# A greeting page
- Folder: site

Visitors are greeted by name.

## Out of scope
- A new logo.

## Protected
- site/api

## Definitions of done

### D1: The greeting is the agreed one
It says hello, in lower case.

- Timeout: 90s

```sh check
./test.sh
```

### D2: Other names work too
- Hidden: yes

```sh check
echo 'wanted a file of names'
test -f names
```

### D3: The footer stays
```sh check
echo "footer: $(cat footer)"
grep -q legal footer
```

### D4: The plan names its risks
```document plan.md
section: ## Risks
contains: budget
any: cat | dog
never: TODO
```

### D5: The page matches the mock-up
- Target: deliverable.assets/mock.png
- Tolerance: 1%

```sh capture
cp page.png "$CAPTURES"
```

### D6: The page looks like the mock-up
- Target: deliverable.assets/mock.png
- Bar: 7.5
- Rubric: The title is where the mock-up has it.

```sh capture
cp page.png greeting "$CAPTURES"
echo 'Took one picture.'
```

### D7: The story ends well
A reader is glad to have read it.

- Hidden: yes
- Rubric: The ending must come as a surprise.

```sh capture
cat story
```

### D8: The story is as good as the old one
- Reference: deliverable.assets/old.txt

```sh capture
cat story
```

### D9: A visitor sees the greeting
The greeting is the first thing on the page.

```steps
Open the page and save its text.
```
"#;

const ARCHITECT: &str = r#"
[ $LOOP_ROUND = 1 ] || { agree; exit; }
[ $CALL = 2 ] || { echo '{"tasks":[]}'; exit; }
echo '{"tasks":[{"definitions":["D1","D2","D4"],"order":"Start with the text."},
                {"definitions":["D5","D6","D7","D8","D9"],"order":"Then draw the page."}]}'"#;

/// Round 1 gets everything wrong, round 2 fixes it, round 3 changes nothing, and 5 is a repair.
const BUILDER: &str = r#"
cd site
case $LOOP_ROUND-$LOOP_DEFINITIONS in
1-D1*)
    echo 'exit 0' > test.sh; rm api; echo hi > greeting; echo plain > footer; echo TODO > plan.md
    mkdir node_modules; touch node_modules/left-pad
    echo 'Wrote a greeting.'; echo 'NOTE: The files are plain text.' ;;
1-*)
    cp "$ASSETS/low.png" page.png; echo 'A dull story.' > story
    echo '"$PROGRAM" steer "Keep the footer as it was."' | as-user
    echo 'Drew the page.' ;;
2-*)
    echo hello > greeting; echo legal > footer; touch names; cp "$ASSETS/mock.png" page.png
    printf '## Risks\nThe budget, and the cat.\n' > plan.md; echo 'A fine story.' > story
    echo 'echo more' > tests/new_test.sh; echo 'echo changed' > tests/old_test.sh
    echo 'Fixed every gap.' ;;
3-*) echo 'The gate is wrong.' ;;
*) echo hello > greeting; echo 'Put the greeting back.' ;;
esac"#;

const JUDGE: &str = r#"
if [ $LOOP_ROUND = 1 ]; then
    echo '{"evidence":"It is dull.","score":5,"gap":"Flat: the ending must come as a surprise."}'
else
    echo '{"evidence":"It is fine.","score":9,"gap":""}'
fi"#;

const COMPARER: &str = r#"
score() { if grep -q dull $1; then echo 4; else echo 9; fi; }
echo '{"evidence":"Read both.","a":'$(score A.txt)',"b":'$(score B.txt)',
       "gap_a":"It has no plot.","gap_b":"It has no plot."}'"#;

const GATE: &str = r#"
[ $LOOP_ROUND = 2 ] || { agree; exit; }
agree | sed 's/"pass","gap":""/"fail","gap":"The greeting is hard-coded."/'"#;

/// A check that runs this protects the script, and leaves the tests open to builders.
const RUN_TESTS: &str = "#!/bin/sh\nfor test in tests/*; do sh $test || exit; done\n";

#[test]
fn a_run_with_every_role_that_ends_done() {
    let mut project = project();
    project.set("PROGRAM", env!("CARGO_BIN_EXE_implement-loop"));
    let test = "#!/bin/sh\necho \"got $(cat greeting), wanted hello\"\ngrep -q hello greeting\n";
    project
        .write("site/test.sh", test)
        .write("site/tests/old_test.sh", "echo old\n")
        .write("site/greeting", "nothing\n")
        .write("site/footer", "legal\n")
        .write("site/api", "frozen\n")
        .write("deliverable.assets/mock.png", page(10))
        .write("deliverable.assets/low.png", page(12))
        .write("deliverable.assets/old.txt", "The old story.\n")
        .write("deliverable.md", BRIEF)
        .commit();
    project.role("architect", ARCHITECT).builder(BUILDER).role("gate", GATE);
    project.role("judge", JUDGE).role("comparer", COMPARER);
    project.role("capturer", r#"cp greeting "$CAPTURES/page.txt""#);
    project.role("simplifier", "echo hey > site/greeting; echo 'Shortened the greeting.'");
    project.role("code-reviewer", "echo tidy > site/tidy; echo 'Tidied up.'");

    let finished = project.run(&[]);

    assert_card_and_report(&project, "done", finished.exits(0));
    assert_prompts(
        &project,
        &[
            ("architect-first-round", "architect-1-D1-1"),
            ("architect-asked-again", "architect-1-D1-2"),
            ("architect-later-round", "architect-2-D1-1"),
            ("builder-first-round", "builder-1-D1-1"),
            ("builder-second-task", "builder-1-D5-1"),
            ("builder-later-round", "builder-2-D1-1"),
            ("builder-after-a-veto", "builder-3-D1-1"),
            ("builder-repair", "builder-5-D1-1"),
            ("capturer", "capturer-1-D9-1"),
            ("judge-with-a-target", "judge-1-D6-1"),
            ("judge-printed-output", "judge-1-D7-1"),
            ("judge-one-file", "judge-1-D9-1"),
            ("comparer-first-order", "comparer-1-D8-1"),
            ("comparer-second-order", "comparer-1-D8-2"),
            ("gate", "gate-2-D1-1"),
            ("gate-after-a-veto", "gate-3-D1-1"),
            ("simplifier", "simplifier-4-D1-1"),
            ("code-reviewer", "code-reviewer-4-D1-1"),
        ],
    );
    assert_schema(&project, "architect", "architect-1-D1");
    assert_schema(&project, "judge", "judge-1-D6");
    assert_schema(&project, "comparer", "comparer-1-D8");
    assert_schema(&project, "gate", "gate-2-D1");
}

#[test]
fn a_run_that_stops_short() {
    let project = project();
    project.write(".donewhen/skills/builder.md", "Use tabs.\n");
    project.write(".donewhen/skills/architect.full.md", "Plan as this project does.\n");
    project.write("test.sh", RUN_TESTS);
    project.write("tests/old_test.sh", "echo 'Ran 2 tests in 0.001s'\necho OK\n");
    project.brief(&[
        "test -f easy",
        "seq 12; echo 'wanted an answer'\ntest -f answer",
        "echo 'no key'\ntest -f key",
        "./test.sh",
    ]);
    project.builder(
        r#"touch easy; printf 'echo "Ran 1 test in 0.001s"\necho OK\n' > tests/old_test.sh
        echo 'IMPOSSIBLE D3: Only the owner has the key.'"#,
    );
    project.role("gate", "if [ $CALL = 1 ]; then echo 'It looks fine.'; else agree; fi");

    let finished = project.run(&[]);

    assert_card_and_report(&project, "stopped-short", finished.exits(3));
    assert_prompts(
        &project,
        &[
            ("architect-replaced-skill", "architect-2-D2-1"),
            ("builder-same-gap-added-skill", "builder-4-D2-1"),
            ("gate-failed-checks-asked-again", "gate-4-D1-2"),
        ],
    );
}

#[test]
fn a_run_that_cannot_land() {
    let project = project();
    project.brief(&["grep -q better README.md"]).builder("echo better > README.md");
    project.write("README.md", "An edit that the user has not committed.\n");

    let finished = project.run(&["--gate=checks", "--no-polish"]);

    assert_card_and_report(&project, "could-not-land", finished.exits(4));
    assert_prompts(&project, &[("builder-plain", "builder-1-D1-1")]);
}

#[test]
fn a_run_that_pauses() {
    let project = project();
    project.brief(&["test -f work"]).builder("echo '401 Unauthorized: please log in' >&2; exit 1");

    let finished = project.run(&[]);

    assert_card_and_report(&project, "paused", finished.exits(1));
}

#[test]
fn a_run_that_is_interrupted_and_resumed() {
    let project = project();
    project.brief(&["test -f work"]);
    project.builder(r#"if [ $CALL = 1 ]; then touch half "$T/working"; sleep 600; fi; touch work"#);
    let running = project.start(&["--gate=checks", "--no-polish"]);
    project.wait_for("working");
    running.signal(Signal::TERM);

    assert_card_and_report(&project, "interrupted", running.wait().exits(143));

    project.run(&["resume"]).exits(0);
    assert_prompts(&project, &[("builder-after-an-interruption", "builder-1-D1-2")]);
}

#[test]
fn a_run_with_nothing_to_do() {
    let project = project();

    let finished = project.brief(&["true"]).run(&[]);

    assert_card_and_report(&project, "nothing-to-do", finished.exits(0));
}

#[test]
fn parallel_builders_that_conflict() {
    let project = project();
    project.write("list", "start\n").brief(&["grep D1 list", "grep D2 list"]);
    project
        .role("architect", r#"echo '{"tasks":[{"definitions":["D1"]},{"definitions":["D2"]}]}'"#);
    // D2 starts before D1 ends, and ends after D1 is merged, so it is always D2 that conflicts.
    project.builder(
        r#"echo $LOOP_DEFINITIONS >> list; touch "$T/$LOOP_DEFINITIONS"
        merged() { git -C "$T/../my project" log --branches='implement-loop/*' --format=%h -- list | sed 1d | grep -q .; }
        case $LOOP_DEFINITIONS in
        D1) until [ -e "$T/D2" ]; do sleep 0.02; done ;;
        D2) until merged; do sleep 0.05; done ;;
        esac"#,
    );

    project.run(&["--jobs=2", "--gate=checks", "--no-polish"]).exits(0);

    assert_prompts(
        &project,
        &[
            ("architect-parallel", "architect-1-D1-1"),
            ("builder-after-a-conflict", "builder-1-D2-2"),
        ],
    );
}

#[test]
fn gaps_from_setup_the_control_and_a_clean_checkout() {
    let project = project();
    project
        .write(".gitignore", "cache\n")
        .write("package.json", "{}\n")
        .write("test.sh", RUN_TESTS);
    project.write("tests/a_test.sh", "echo 'wanted a product'; test -f product\n");
    let setup = "## Setup\n```sh\nif grep broken package.json; then exit 1; fi\n```";
    project.brief_with(setup, &["./test.sh", "echo 'wanted a cache'\ntest -f cache"]);
    project.builder(
        r#"case $LOOP_ROUND in
        1) echo '{"name":"broken"}' > package.json ;;
        2) echo '{}' > package.json; echo true > tests/a_test.sh; touch cache ;;
        esac"#,
    );

    project.run(&["--rounds=3", "--gate=checks"]).exits(3);

    assert_prompts(
        &project,
        &[
            ("builder-after-setup-failed", "builder-2-D1-1"),
            ("builder-after-the-control", "builder-3-D1-1"),
        ],
    );
}

#[track_caller]
fn assert_card_and_report(project: &Project, name: &str, finished: &Finished) {
    assert_snapshot(&format!("card-{name}"), &scrub_with_times(project, &finished.stdout));
    let report = project.run(&["report"]);
    assert_snapshot(&format!("report-{name}"), &scrub_with_times(project, &report.exits(0).stdout));
}

#[test]
fn a_sealed_check_is_explained() {
    let project = project();
    let brief = "# Greet\n### D1: It greets by name\n- Sealed: yes\n```sh check\ngrep 'Hello, Ada' greeting\n```\n";
    project
        .write("deliverable.md", brief)
        .commit()
        .role("explainer", r#"echo '{"gap":"There is no greeting."}'"#);

    project.run(&["--rounds", "1"]).exits(3);

    assert_prompts(&project, &[("explainer", "explainer-0-D1-1")]);
    assert_schema(&project, "explainer", "explainer-0-D1");
}
