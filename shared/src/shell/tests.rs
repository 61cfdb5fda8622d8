//! Runs rewritten checks in the real bash, and tests which ones are refused.

use std::fs;
use std::process::{Command, Output, Stdio};

use proptest::prelude::*;

use super::*;

/// Runs a check in a folder where the file `f` holds `BAD`. Also gives the log of its programs.
fn run(script: &str) -> (Output, Vec<u8>) {
    let folder = tempfile::tempdir().unwrap();
    let rewritten = as_meant(script);
    assert_eq!(rewritten.lines().count(), script.lines().count(), "{rewritten}");
    fs::write(folder.path().join("check"), rewritten).unwrap();
    fs::write(folder.path().join("f"), "BAD\n").unwrap();
    let log = folder.path().join("programs");
    let mut bash = Command::new("bash");
    bash.args(["-eo", "pipefail", "check"]).env(PROGRAMS_LOG, &log).current_dir(&folder);
    (bash.stdin(Stdio::null()).output().unwrap(), fs::read(log).unwrap_or_default())
}

/// What is wrong if the check does not end so, or is not taken as it is.
fn fault(script: &str, passes: bool) -> Option<String> {
    let (output, pitfalls) = (run(script).0, check_pitfalls(script));
    let is_right =
        output.status.success() == passes && output.stderr.is_empty() && pitfalls.is_empty();
    let rewritten = as_meant(script).replace(&as_meant(""), "");
    (!is_right).then(|| format!("{script}\n=> {rewritten}\n{output:?} {pitfalls:?}\n"))
}

/// Each `@` is run as `true`, where the check must pass, and as `false`, where it must fail.
#[test]
fn a_failure_fails_the_check() {
    let scripts = [
        "! ( ! @ )\ntrue",
        "! { ! @; }\ntrue",
        "@ && echo built\ntrue",
        "true && @ && true; true",
        "test @ = true &&\n  test -f f # both\ntrue",
        "test @ = true && sh -c :",
        "[[ @ = true ]]\ntrue",
        "x=$(echo @); (( ${#x} == 4 ))\ntrue",
        "false || ! test @ = false\ntrue",
        "x=$(@; echo a)\ntest $x = a",
        "x=`@; echo a`",
        "x=$(y=$(@; echo a); echo $y)",
        "a=$(@) b=$(true)",
        "test \"$(@; echo a)\" = a",
        "test -z \"$(\n  @\n  grep GOOD f\n)\"\ntrue",
        "if [ \"$(@; echo a)\" != a ]; then exit 1; fi",
        "export x=$(@)\ntrue",
        "g() { local a=1 x=\"$(@ && echo b)\" y=2; test $a$x$y != 3; }; g",
        "for x in $(@); do :; done",
        "g() { @; true; }\ng || exit 1",
        "g() { @; true; }\ng && echo ok",
        "g() { @; true; }\nif ! g; then exit 1; fi",
        "g() { @; true; }\nif g; then echo ok; else exit 1; fi",
        "g() { @; true; }\nbad=0; g || bad=1; test $bad = 0",
        "main() { g; echo b; }\nfunction g { @; echo a; }\nx=$(main)",
        "g() { ! test @ = false; true; }\nrun() { \"$1\"; }\nrun g",
        "g() ( @; true )\ng || exit 1",
        "( @; true ) || exit 1",
        "( @ && true )\ntrue",
        "{ @; true; } || { echo no; exit 1; }",
        "if ! { @; true; }; then exit 1; fi",
        "{ @; true; } >out && true",
        "for x in @ true; do $x && true; done",
        "for x in @ true; do $x; done || exit 1",
        "echo @ | while read -r x; do $x; true; done && true\ntrue",
        "if true; then @ && true; fi\ntrue",
        "if false; then :; elif true; then ! test @ = false; else :; fi\ntrue",
        "case a in a|b) @ && true;; *) ;; esac\ntrue",
        "set +e\ntest @ = true\ntrue",
        "set +e; @; code=$?; set -e\ntest $code = 0",
        "if { @ || echo ERROR; false; } | grep ERROR >/dev/null; then exit 1; fi",
        "if { @ || echo ERROR; seq 200000; } | grep -q ERROR; then exit 1; fi",
        "! sh -c '@ || echo ERROR; exit 1' | cat | grep -q ERROR\ntrue",
        "sh -c '@ || echo ERROR; exit 1' 2>&1 | grep -q ERROR && exit 1",
        "g() { sh -c '@ || echo ERROR; exit 1' | grep -q ERROR; }\nif g; then exit 1; fi",
        "{ echo ok; seq 200000; @; } | grep -q ok",
        "if ! sh -c 'echo ok; @' | grep -q ok; then exit 1; fi",
        "if @ | tee log; then :; else exit 1; fi",
        "test @ = false && exit 1",
        "test @ = false && { echo no; exit 1; }\ntrue",
        "test @ = false && echo no && false\ntrue",
        "stop() { echo \"$1\"; exit 1; }\ntest @ = false && stop no",
        "for i in 1 2; do @ && break; done",
        "cat <<END; @ && true\n! a && b\nEND\ntrue",
        "cat <<A <<-'B' | cat >out && @ && true\nit's\nA\n\t$(\n\tB\ntrue",
        "x=$(cat <<END\na\nEND\n@\necho b)",
        "echo a | cat | cat\n@ >out && true\ntrue",
        "echo a | cat | cat\n! test @ = false\ntrue >out",
        "echo é; @ \\\n  && echo ü\ntrue",
    ];
    let faults = scripts.iter().flat_map(|script| {
        [true, false].map(|passes| fault(&script.replace('@', &passes.to_string()), passes))
    });
    assert_eq!(faults.flatten().collect::<String>(), "");
}

#[test]
fn sound_idioms_keep_working() {
    let scripts = [
        "#!/bin/bash\nset -eu\ntest \"$(grep -c TODO f)\" = 0",
        "false || true\ntrue",
        "[ -d x ] && rm -r x\n[ -d x ] && rm -r x",
        "[ -f env ] && . ./env\nfalse && found=1\ntest -z \"$found\"",
        "mkdir x; [ -d x ] && rm -r x; test ! -d x",
        "if true; then [ -d x ] && y=1; fi\ntrue",
        "g() { local n=$(grep -c TODO f); test $n = 0; }; g",
        "x=$(grep GOOD f; grep BAD f); test $x = BAD",
        "x=$(false; echo $?); test $x = 1",
        "test \"$(false; true)\" = ''",
        "test \"$(cd .; echo a; false)\" = a",
        "x=$(for n in g f; do [ -f $n ] && echo $n; done); test $x = f",
        "! true; test $? = 1",
        "false && true\ntest $? = 1",
        "set +e\nfalse | true\ntest \"${PIPESTATUS[0]}\" = 1",
        "set +e\nsh -c 'echo usage; exit 2' >out\ngrep usage out",
        "g() { false; touch done; }\ng || true\ntest -f done",
        "g() { false; true; }\nif g; then bad=1; fi\ntest $bad = 1",
        "tidy() { [ -n \"$pid\" ] && kill $pid; rm f; }\ntrap tidy EXIT\ntrue",
        "note() { echo \"$1\"; n=$((n + 1)); }\ngrep GOOD f && note bad\ntest -z \"$n\"",
        "g() { cat f && true; true; }; export -f g; bash -ec g",
        "sleep 5 & pid=$!\nenv true\ntest $! = $pid\nkill $pid || true",
        "echo a | { cat; } | grep -q a\ntest \"$(seq 200000 | head -1)\" = 1\nseq 200000 | head -1",
        "if grep GOOD f | grep -v x; then exit 1; fi",
        "grep -q GOOD f && exit 1 || true",
        "false || env test $? = 1",
        "set -E; trap 'echo error' ERR; false || env test $? = 1",
        "IFS=0; set -f; a=(env true); \"${a[@]}\"; A=1 \"${a[0]}\" | grep A=1",
        "a=1\nb=$a/c/$a/$a; test $b = 1/c/1/1",
        "x=$(<f); y=$(< f); test $x = $y",
        ">out\n2>out env true\ntest -f out",
        "cat <<END >out; echo b >>out\n$(echo a)\nEND\ntest \"$(cat out)\" = 'a\nb'",
        "test $((1 << 2)) = 4; cat <<<a; echo '<<END'",
        "test \"`echo \\`echo a\\``\" = a",
        "until env true; do :; done; while false; do :; done",
    ];
    assert_eq!(scripts.iter().filter_map(|it| fault(it, true)).collect::<String>(), "");
}

#[test]
fn what_the_grammar_misreads_runs_unharmed() {
    let script = "! false\n! if true; then false; fi && true\ntest -f f";
    assert!(run(script).0.status.success());
    assert_eq!(Vec::from_iter(check_pitfalls(script)), [(1, Pitfall::NotUnderstood)]);
}

#[test]
fn a_stored_here_document_ends_where_it_was_meant_to() {
    assert_eq!(run("cat <<END\na\nEND \nexit 7\ncat <<END\nEND").0.status.code(), Some(7));
}

#[test]
fn exit_codes_and_line_numbers_stay() {
    let (output, _) = run("test \"$(echo a\necho b)\"\necho $LINENO\n(exit 7) && true\ntrue");
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(7), &b"3\n"[..]));
}

#[test]
fn a_handler_still_says_why() {
    for script in [
        "{ false || false; } || { echo why; exit 1; }",
        "if ! { false; }; then echo why; exit 1; fi",
    ] {
        assert_eq!(run(script).0.stdout, b"why\n", "{script}");
    }
}

#[test]
fn what_cannot_be_made_to_fail_is_refused() {
    for (script, line, pitfall) in [
        ("a\nb || true # flaky\n", 1, Pitfall::LastLineCannotFail),
        ("a && echo ok || echo no", 0, Pitfall::LastLineCannotFail),
        ("if a; then\n  b || { echo no; }\nfi", 1, Pitfall::LastLineCannotFail),
        ("a || exit 0", 0, Pitfall::LastLineCannotFail),
        ("if a; then echo ok; else echo no; fi", 0, Pitfall::LastLineCannotFail),
        ("test -f a || echo 'FAIL: no a'\nb", 0, Pitfall::FailureOnlyPrinted),
        ("a\nset +e\nb\nc", 1, Pitfall::FailuresTurnedOff),
        ("cat <<E\na\nE \nb", 2, Pitfall::HereDocumentNeverEnds),
        ("cat <<'E'\n  a\n  E\nb", 2, Pitfall::HereDocumentNeverEnds),
        ("a\ncat <<E\nb", 1, Pitfall::HereDocumentNeverEnds),
    ] {
        assert_eq!(Vec::from_iter(check_pitfalls(script)), [(line, pitfall)], "{script}");
    }
    assert_eq!(reason_to_refuse("a || :").as_deref(), Some("its last line cannot fail"));
    assert_eq!(reason_to_refuse("$ a"), None);
}

#[test]
fn programs_are_logged() {
    for (script, wanted) in [
        ("if absent 2>/dev/null; then exit 1; fi; cat f", "-absent +cat"),
        ("! x=$(absent | cat)", "-absent +cat"),
        ("command -v absent || type absent || true; g() { echo; }; g", ""),
        ("tool=/opt/none; ! \"$tool\"/x; c='cat f'; $c; c=echo; $c", "-/opt/none/x +cat"),
        ("! env A=1 absent; ! command other", "+env -absent -other"),
        ("printf '#!/bin/sh\\n' >t; chmod +x t; PATH=.:$PATH t; ./t", "+chmod +t +./t"),
        ("for i in $(seq 20); do cat f | sort; done", "+seq +cat +sort"),
    ] {
        let (output, log) = run(script);
        let sign = |(name, found)| format!("{}{name}", if found { '+' } else { '-' });
        let mut called: Vec<_> = programs_called(&log).into_iter().map(sign).collect();
        let mut wanted: Vec<_> = wanted.split_whitespace().collect();
        called.sort();
        wanted.sort();
        assert_eq!(called, wanted, "{script}");
        assert!(output.status.success() && log.len() < 60, "{script}");
    }
}

#[test]
fn no_script_is_too_deep_to_rewrite() {
    let script = format!("{}b{}", "a=$(c; { ".repeat(500), "; })".repeat(500));
    assert!(as_meant(&script).ends_with(')'));
}

proptest! {
    #![proptest_config(crate::seeded::config(256))]

    #[test]
    fn any_text_keeps_its_lines(
        script in r#"(a|é| |\n|;|&&|\|\|?|! |\$\(|\(|\)|\{ |\}|"|'|`|\\|<<|E|>|if |then |fi|set \+e|x=|local |grep -q ){0,25}"#,
    ) {
        prop_assert_eq!(as_meant(&script).matches('\n').count(), script.matches('\n').count());
        prop_assert!(check_pitfalls(&script).iter().all(|it| it.0 <= script.lines().count()));
    }
}
