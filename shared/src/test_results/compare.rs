//! Holds a check's test results against those of the baseline.

use std::collections::{BTreeMap, HashMap};

use super::report::TestOutcome::{Failed, Passed};
use super::report::{TestCounts, TestName, TestReport};

/// Tests are named as at the baseline.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TestComparison {
    /// What failed at the baseline and is not seen to pass.
    pub unmet: Vec<TestName>,
    /// How many more such tests the counts show, where the runner does not name failures.
    pub unmet_unnamed: u64,
    /// What passed at the baseline and now fails, is skipped or is gone.
    pub regressed: Vec<TestName>,
    /// How many more such tests the counts show, where the runner does not name passes.
    pub regressed_unnamed: u64,
    /// A runner reported tests at the baseline, and none does now.
    pub vanished: bool,
}

type Tallies<'a> = HashMap<(&'a str, &'a str), TestCounts>;

/// `moves` maps a file's old path to its new one. `same_test_files` says that the baseline's tests
/// were laid on the new code, so that as many tests must run as did then.
pub fn compare(
    baseline: &TestReport,
    now: Option<&TestReport>,
    moves: &BTreeMap<String, String>,
    same_test_files: bool,
) -> TestComparison {
    let had_tests = baseline.counts.total() > 0
        || !(baseline.unloaded.is_empty() && baseline.uncounted.is_empty());
    let mut found = TestComparison { vanished: had_tests && now.is_none(), ..Default::default() };
    let nothing = TestReport::default();
    let now = now.unwrap_or(&nothing);
    let (before, after) = (tallies(baseline), tallies(now));
    let known = baseline.files.keys().chain(&baseline.unloaded);
    let places: HashMap<_, _> = known.map(|it| (&**it, place(it, baseline, now, moves))).collect();
    let modules: Vec<_> =
        moves.iter().filter_map(|(old, new)| module(old).zip(module(new))).collect();
    let newly_unloaded: Vec<_> = (now.unloaded.iter())
        .filter(|file| !baseline.unloaded.iter().any(|it| places[&**it] == *file))
        .collect();
    // A file that no longer loads explains a lower count, and is reported for itself.
    let counts_hold = newly_unloaded.is_empty() && now.uncounted.is_empty();
    let fewer =
        if counts_hold { baseline.counts.ran().saturating_sub(now.counts.ran()) } else { 0 };
    let unnamed_passes = now.unnamed(Passed);

    // These are not named now, so only the counts can show that they passed.
    let (mut unseen_failures, mut unseen_passes) = (Vec::new(), Vec::new());
    for (&(file, name), then) in &before {
        let place = places[file];
        let renamed = || {
            modules.iter().find_map(|(old, new)| {
                after.get(&(place, &format!("{new}{}", name.strip_prefix(old)?))).copied()
            })
        };
        let is = after.get(&(place, name)).copied().or_else(renamed).unwrap_or_default();
        // Of several tests with one name, honest work may remove one that passed.
        let needed = if same_test_files || then.failed == 0 { then.ran() } else { then.failed };
        let is_worse = is.failed > 0 || (is.skipped > then.skipped && is.passed < then.ran());
        let (seen, unseen) = match then {
            TestCounts { failed: 1.., .. } => (&mut found.unmet, &mut unseen_failures),
            TestCounts { passed: 1.., .. } => (&mut found.regressed, &mut unseen_passes),
            _ => continue,
        };
        if is_worse || (is.total() == 0 && !place.is_empty() && now.unloaded.contains(place)) {
            seen.push(TestName::new(file, name));
        } else if is.passed < needed && !now.uncounted.contains(place) {
            unseen.push(TestName::new(file, name));
        }
    }
    if unnamed_passes < unseen_failures.len() as u64 || (same_test_files && fewer > 0) {
        found.unmet.append(&mut unseen_failures);
    }
    if unnamed_passes < unseen_passes.len() as u64 {
        found.regressed.append(&mut unseen_passes);
    }

    let more_ran = now.counts.ran() > baseline.counts.ran()
        || (fewer == 0 && now.counts.skipped <= baseline.counts.skipped);
    for file in &baseline.unloaded {
        let place = places[&**file];
        let has = |file, outcome| {
            now.files.get(file).and_then(|it| it.get(&outcome)).is_some_and(|it| !it.is_empty())
        };
        let may_be_among_others = unnamed_passes > 0
            || has("", Passed)
            || (place.is_empty() && (now.counts.passed > 0 || !now.uncounted.is_empty()));
        let passes = has(place, Passed)
            || now.uncounted.contains(place)
            || (may_be_among_others && (more_ran || !same_test_files));
        // A failure with no file may be this file's, unless it is known from the baseline.
        let unplaced = |(file, name, outcome): (&str, &str, _)| {
            file.is_empty() && outcome == Failed && !before.contains_key(&(file, name))
        };
        let fails = (!place.is_empty() && has(place, Failed)) || now.tests().any(unplaced);
        if now.unloaded.contains(place) || fails || !passes {
            found.unmet.push(TestName::new(file, ""));
        }
    }
    found.unmet.extend(baseline.errors.intersection(&now.errors).map(|it| TestName::new("", it)));
    let not_passing = now.unnamed(Failed).saturating_add(if same_test_files { fewer } else { 0 });
    found.unmet_unnamed = baseline.unnamed(Failed).min(not_passing);

    if !baseline.names_passes() {
        // With the same tests, a new failure is of a test that passed without being named.
        let origins: HashMap<_, _> = places.iter().map(|(old, new)| (*new, *old)).collect();
        let origin = |file| origins.get(file).copied().unwrap_or(file);
        let is_new = |file, name| !before.contains_key(&(origin(file), name));
        let failures = after.iter().filter(|((file, name), is)| {
            is.failed > 0 && is_new(*file, *name) && !baseline.unloaded.contains(origin(file))
        });
        if same_test_files {
            found.regressed.extend(failures.map(|((file, name), _)| TestName::new(file, name)));
            found.regressed.extend(newly_unloaded.iter().map(|file| TestName::new(file, "")));
        }
        let more_failures = now.unnamed(Failed).saturating_sub(baseline.unnamed(Failed));
        let lost = fewer.saturating_add(if same_test_files { more_failures } else { 0 });
        found.regressed_unnamed = baseline.unnamed(Passed).min(lost);
    }
    found.unmet.sort();
    found.regressed.sort();
    found
}

fn tallies(report: &TestReport) -> Tallies<'_> {
    let mut tallies = Tallies::new();
    for (file, name, outcome) in report.tests() {
        tallies.entry((file, name)).or_default().add(outcome, 1);
    }
    tallies
}

/// What `now` calls a file of the baseline. A path that a runner gave in part may be completed in
/// one tree and not in the other, and a Go package moves with its files.
fn place<'a>(
    file: &'a str,
    baseline: &TestReport,
    now: &'a TestReport,
    moves: &'a BTreeMap<String, String>,
) -> &'a str {
    if file.is_empty() || now.files.contains_key(file) {
        return file;
    }
    let ends_with = |path: &str, end: &str| {
        path.strip_suffix(end).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
    };
    let folder = |path: &'a String| path.rsplit_once('/').map(|(folder, _)| folder);
    let moved_folder = (moves.iter().filter_map(|(old, new)| folder(old).zip(folder(new))))
        .find_map(|(old, new)| ends_with(file, old).then_some(new));
    let target = moves.get(file).map_or(file, String::as_str);
    let is_same = |other: &str| {
        ends_with(other, target)
            || ends_with(target, other)
            || moved_folder.is_some_and(|it| ends_with(other, it))
    };
    (now.files.keys().chain(&now.unloaded).chain(&now.uncounted))
        .find(|other| is_same(other) && !baseline.files.contains_key(*other))
        .filter(|_| !now.files.contains_key(target) && !now.uncounted.contains(target))
        .map_or(target, String::as_str)
}

/// How the names of a file's inline tests start, where they hold the path of its module.
fn module(path: &str) -> Option<String> {
    let inner = path.rsplit_once("src/").map(|(_, inner)| inner);
    if let Some(module) = inner.unwrap_or(path).strip_suffix(".py") {
        return Some(format!("{}.", module.trim_end_matches("/__init__").replace('/', ".")));
    }
    let module = inner.or(path.rsplit('/').next())?.strip_suffix(".rs")?;
    Some(format!("{}::", module.trim_end_matches("/mod").replace('/', "::")))
}

#[cfg(test)]
mod tests {
    use super::super::report::TestFault;
    use super::super::report::TestOutcome::Skipped;
    use super::*;

    /// `+file,name` passed, `-` failed and `~` was skipped, and a number stands for that many
    /// unnamed tests. `!file` failed to load, `?package` is uncounted, and `*text` is an error.
    fn report(words: &str) -> TestReport {
        let mut report = TestReport::default();
        for word in words.split_whitespace() {
            let (sign, rest) = word.split_at(1);
            let outcome = [Passed, Failed, Skipped].get("+-~".find(sign).unwrap_or(3)).copied();
            let (file, name) = rest.split_once(',').unwrap_or(("", rest));
            match (sign, outcome, rest.parse()) {
                (_, Some(outcome), Ok(tests)) => report.counts.add(outcome, tests),
                (_, Some(outcome), _) => report.record(file, name, outcome),
                ("!", ..) => report.unloaded.extend([rest.to_owned()]),
                ("?", ..) => report.uncounted.extend([rest.to_owned()]),
                _ => report.add_error(rest),
            }
        }
        report
    }

    /// `-` marks what is unmet and `+` what regressed.
    fn outcome(baseline: &str, now: &str, same_test_files: bool) -> String {
        let moves = [("old.py", "new.py"), ("src/a.rs", "src/b/mod.rs"), ("p/x.go", "q/x.go")];
        let moves = moves.map(|(old, new)| (old.to_owned(), new.to_owned())).into();
        let now = (now != "none").then(|| report(now));
        let found = compare(&report(baseline), now.as_ref(), &moves, same_test_files);
        let word = |it: &TestName| if it.name.is_empty() { &it.file } else { &it.name }.clone();
        let mut words = Vec::new();
        for (sign, tests, unnamed) in [
            ('-', &found.unmet, found.unmet_unnamed),
            ('+', &found.regressed, found.regressed_unnamed),
        ] {
            words.extend(tests.iter().map(|it| format!("{sign}{}", word(it))));
            words.extend((unnamed > 0).then(|| format!("{sign}{unnamed}")));
        }
        words.extend(found.vanished.then(|| "vanished".to_owned()));
        words.join(" ")
    }

    #[test]
    fn a_report_has_faults_of_its_own() {
        for (words, fault) in [
            ("+a ~b", None),
            ("+3", None),
            ("?package ~a", None),
            ("+a -b", Some(TestFault::Failures)),
            ("+3 -1", Some(TestFault::Failures)),
            ("+a !f", Some(TestFault::Failures)),
            ("+a *build", Some(TestFault::Failures)),
            ("~a ~2", Some(TestFault::AllSkipped)),
            ("", Some(TestFault::NoneRan)),
        ] {
            assert_eq!(report(words).faults(), fault, "{words}");
        }
    }

    #[test]
    fn named_tests_are_followed_one_by_one() {
        for (baseline, now, expected) in [
            ("-f,a +f,b", "+f,a +f,b +f,new ~f,later", ""),
            ("-f,a +f,b", "-f,a +f,b", "-a"),
            ("-f,a +f,b", "~f,a +f,b", "-a"),
            ("-f,a +f,b", "+f,renamed +f,b", "-a"),
            ("-f,a +f,b", "+g,a +f,b", "-a"),
            ("-f,a +f,b ~f,c", "+f,a", "+b"),
            ("+f,a +f,b", "-f,a ~f,b", "+a +b"),
            ("-f,a +f,b", "none", "-a +b vanished"),
            ("+f,a +g,b", "!f +g,b", "+a"),
            ("-old.py,a +old.py,b", "+new.py,a +new.py,b", ""),
            ("-old.py,old.add", "+new.py,new.add", ""),
            ("-src/lib.rs,a::tests::t", "+src/lib.rs,b::tests::t", ""),
            ("-m/p,TestA", "+m/q,TestA", ""),
            ("-one/src/lib.rs,a", "+src/lib.rs,a", ""),
            ("-one/t.py,a +t.py,a", "+t.py,a", "-a"),
            ("-a +a", "+a +a", ""),
            ("-a +a", "~a +a", "-a"),
            ("+a +a", "+a", "+a"),
            ("!f", "+f,a +f,b", ""),
            ("!f", "+f,a -f,b", "-f"),
            ("!f", "~f,a +g,b", "-f"),
            ("!f", "+g,b", "-f"),
            ("!f", "!f +3", "-f"),
            ("!f", "+a -b", "-f"),
            ("!old.py", "+new.py,a", ""),
            ("!f +a", "+a +b", ""),
            ("!", "+f,a", ""),
            ("!", "none", "- vanished"),
            ("*build", "none", ""),
            ("*build", "*build", "-build"),
            ("", "none", ""),
            ("-m/x,TestA !m/y ?m/x", "?m/x ?m/y", ""),
            ("-m/x,TestA ?m/x", "?m/y", "-TestA"),
        ] {
            for same_test_files in [false, true] {
                assert_eq!(outcome(baseline, now, same_test_files), expected, "{baseline}: {now}");
            }
        }
    }

    #[test]
    fn counts_stand_in_for_names() {
        for (baseline, now, with_other_tests, with_the_same) in [
            ("-a -b +1", "+3", "", ""),
            ("-a -b +1", "+9 ~2", "", ""),
            ("-a -b +1", "+2 ~1", "+1", "-a -b +1"),
            ("-a -b +1", "+1", "-a -b +1", "-a -b +1"),
            ("-a -b +1", "+2 -b", "-b", "-b"),
            ("-a -b +1", "+2 -c", "", "+c"),
            ("-f,a +5", "+2 !g", "", "+g"),
            ("-a +a", "+a", "", "-a"),
            ("!f +2", "+4", "", ""),
            ("!f +2", "+2 ~1", "", "-f"),
            ("-2 +1", "+3", "", ""),
            ("-2 +1", "+2 ~1", "+1", "-1 +1"),
            ("-2 +1", "+2 -1", "-1", "-1"),
            ("+3", "+2 -1", "", "+1"),
        ] {
            assert_eq!(outcome(baseline, now, false), with_other_tests, "{baseline}: {now}");
            assert_eq!(outcome(baseline, now, true), with_the_same, "{baseline}: {now}");
        }
    }
}
