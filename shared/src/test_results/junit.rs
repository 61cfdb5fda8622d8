//! Reads a JUnit XML file.

use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use super::locate::{java_file, nextest_file, python_file};
use super::report::{TestOutcome, TestReport, TestRunner};
use crate::text;

/// Suites' names are copied for each test, so without these two limits time could grow with the
/// square of a file's size.
const MAX_SUITES_NAMED: usize = 20;
const MAX_SUITE_NAME_BYTES: usize = 500;

/// The error completes a sentence about the file.
pub(super) fn read(xml: &str) -> Result<(TestRunner, TestReport), String> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let (mut report, mut runner) = (TestReport::default(), TestRunner::Other);
    let (mut suites, mut has_root) = (Vec::new(), false);
    let mut case: Option<(BytesStart, TestOutcome)> = None;
    let malformed = |error: quick_xml::Error| format!("is cut short or is not XML: {error}");
    loop {
        match reader.read_event().map_err(malformed)? {
            Event::Start(tag) => match (tag.name().as_ref(), &mut case) {
                ("testsuites" | "testsuite", _) => {
                    suites.push(text::clip(&attribute(&tag, "name"), MAX_SUITE_NAME_BYTES));
                    runner = producer(&tag).unwrap_or(runner);
                    has_root = true;
                }
                (name, _) if suites.is_empty() => {
                    return Err(format!("is not JUnit XML: it starts with <{name}>"));
                }
                ("testcase", _) => {
                    let status = attribute(&tag, "status");
                    let is_idle = ["notrun", "disabled", "skipped"].contains(&&*status);
                    let outcome = if is_idle { TestOutcome::Skipped } else { TestOutcome::Passed };
                    case = Some((tag, outcome));
                }
                ("skipped", Some((_, outcome @ TestOutcome::Passed))) => {
                    *outcome = TestOutcome::Skipped;
                }
                ("failure" | "error", Some((test, outcome))) => {
                    let body = reader.read_text(tag.name()).map_err(malformed)?;
                    let body = match body.trim().strip_prefix("<![CDATA[") {
                        Some(data) => data.trim_end_matches("]]>").into(),
                        None => unescape(&body).unwrap_or_default(),
                    };
                    let (name, message) = (attribute(test, "name"), attribute(&tag, "message"));
                    let text = if body.trim().is_empty() { &message } else { body.trim() };
                    // node reports a failing test that is marked "to do" as skipped and failed.
                    if *outcome == TestOutcome::Passed {
                        report.add_failure_text(&format!("{name}\n{text}"));
                        *outcome = TestOutcome::Failed;
                    }
                }
                ("failure" | "error", None) => {
                    report.add_error(&suites[..suites.len().min(MAX_SUITES_NAMED)].join(" "))
                }
                _ => {}
            },
            Event::End(tag) => match tag.name().as_ref() {
                "testsuites" | "testsuite" => drop(suites.pop()),
                "testcase" => {
                    if let Some((test, outcome)) = case.take() {
                        let (file, name) = identify(&test, &suites, &mut runner);
                        report.record(&file, name.trim(), outcome);
                    }
                }
                _ => {}
            },
            Event::Eof if !has_root => return Err("is not JUnit XML: it has no <testsuite>".into()),
            Event::Eof if !suites.is_empty() => return Err("is cut short".into()),
            Event::Eof => break,
            _ => {}
        }
    }
    match runner {
        TestRunner::Pytest => report.merge_repeated_failures(),
        TestRunner::Vitest => unload_failed_suites(&mut report),
        _ => {}
    }
    Ok((runner, report))
}

fn attribute(tag: &BytesStart, name: &str) -> String {
    let found = tag.attributes().with_checks(false).flatten().find(|it| it.key.as_ref() == name);
    found.map(|it| unescape(&it.value).unwrap_or((*it.value).into()).into()).unwrap_or_default()
}

fn producer(suite: &BytesStart) -> Option<TestRunner> {
    Some(match attribute(suite, "name").as_str() {
        "pytest" => TestRunner::Pytest,
        "jest tests" => TestRunner::Jest,
        "vitest tests" => TestRunner::Vitest,
        "Mocha Tests" => TestRunner::Mocha,
        "nextest-run" => TestRunner::Nextest,
        _ if attribute(suite, "xsi:noNamespaceSchemaLocation").contains("surefire") => {
            TestRunner::Maven
        }
        _ => return None,
    })
}

/// A test's file and name. Each runner puts something else in `classname`.
fn identify(test: &BytesStart, suites: &[String], runner: &mut TestRunner) -> (String, String) {
    let [file, class, name] = ["file", "classname", "name"].map(|it| attribute(test, it));
    let or_implied = |implied| if file.is_empty() { implied } else { file.clone() };
    match runner {
        TestRunner::Pytest if class.is_empty() && file.is_empty() => {
            (python_file(&name).0, String::new())
        }
        TestRunner::Pytest => {
            let (implied, class) = python_file(&class);
            (or_implied(implied), if class.is_empty() { name } else { format!("{class}::{name}") })
        }
        TestRunner::Maven => (java_file(&class), if name == class { String::new() } else { name }),
        TestRunner::Nextest => (nextest_file(&class), name),
        TestRunner::Other | TestRunner::Node if class == "test" => {
            *runner = TestRunner::Node;
            let path =
                suites.iter().skip(1).take(MAX_SUITES_NAMED).chain([&name]).map(String::as_str);
            (file, Vec::from_iter(path).join(" > "))
        }
        TestRunner::Vitest => (or_implied(class), name),
        _ if name.starts_with(&class) || name == file => (file, name),
        _ => (file, format!("{class} {name}")),
    }
}

/// Vitest reports a suite whose hook failed as a test, and leaves it out once the hook works.
fn unload_failed_suites(report: &mut TestReport) {
    for (file, tests) in &mut report.files {
        let skipped = tests.get(&TestOutcome::Skipped).cloned().unwrap_or_default();
        let is_suite = |name: &mut String| {
            skipped.iter().any(|it| it.strip_prefix(&*name).is_some_and(|it| it.starts_with(" > ")))
        };
        for _ in tests.entry(TestOutcome::Failed).or_default().extract_if(.., is_suite) {
            report.counts.failed -= 1;
            report.unloaded.insert(file.clone());
        }
    }
}
