"""Writes each pytest run's results to a new JUnit file. It changes nothing about the run."""
import os
import re
import tempfile
from typing import TYPE_CHECKING, Dict, Optional, Tuple, Union
from xml.etree import ElementTree

if TYPE_CHECKING:
    from pytest import CollectReport, Config, TestReport


def pytest_configure(config: "Config") -> None:
    folder, results = os.environ.get("DONEWHEN_PYTEST_RESULTS"), os.environ.get("RESULTS")
    # A run that a test starts may be meant to fail, and an xdist worker reports to its parent.
    nested = "PYTEST_CURRENT_TEST" in os.environ or hasattr(config, "workerinput")
    reported = results and str(getattr(config.option, "xmlpath", "")).startswith(results)
    if folder and not (nested or reported or config.option.collectonly):
        config.pluginmanager.register(Recorder(folder, config))


class Recorder:
    def __init__(self, folder: str, config: "Config") -> None:
        self.folder, self.texts = folder, 0
        self.tests: Dict[str, Tuple[Optional[str], str]] = {}
        root = getattr(config, "rootpath", None) or config.rootdir  # type: ignore[attr-defined]
        self.root = str(root)

    def pytest_collectreport(self, report: "CollectReport") -> None:
        if not report.passed:
            self.record(report, "error" if report.failed else "skipped")

    def pytest_runtest_logreport(self, report: "TestReport") -> None:
        if report.failed:
            self.record(report, "failure")
        elif report.skipped and not hasattr(report, "context"):
            self.record(report, "skipped")
        elif report.passed and report.when == "call":
            self.record(report, None)

    def record(self, report: Union["CollectReport", "TestReport"], tag: Optional[str]) -> None:
        if self.tests.get(report.nodeid, [None])[0] != "failure":
            self.texts += report.failed
            text = report.longreprtext if report.failed and self.texts <= 20 else ""
            self.tests[report.nodeid] = tag, text

    def pytest_sessionfinish(self) -> None:
        suite = ElementTree.Element("testsuite", name="pytest")
        for test, (tag, text) in self.tests.items():
            file, _, name = plain(test).partition("::")
            name = "" if tag == "error" else name or "(all tests)"
            case = ElementTree.SubElement(suite, "testcase", name=name)
            case.set("file", os.path.normpath(os.path.join(self.root, file)))
            if tag:
                ElementTree.SubElement(case, tag).text = plain(text)
        try:
            with os.fdopen(tempfile.mkstemp(".xml", dir=self.folder)[0], "wb") as out:
                ElementTree.ElementTree(suite).write(out)
        except OSError:
            pass  # What pytest printed is read in its place.


def plain(text: str) -> str:
    return re.sub("\x1b\\[[0-9;]*m|[\x00-\x08\x0b-\x1f\ud800-\udfff]", "", text)
