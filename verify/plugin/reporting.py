"""Gathering the results of a pytest session into the same reports that `verify-ops` writes."""

import json
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from ...reports import Check, OperatorResult, Report, as_json, from_json, write_report
from .options import Options

_ATTRIBUTE = "shapeproof_delivery"


@dataclass(frozen=True)
class Delivery:
    """The result of one test. xdist carries it from a worker as text on the test's report."""

    outline: OperatorResult
    """The operator, as if none of its checks had run."""
    module: str | None
    check: Check
    seconds: float

    def attach(self, report: pytest.TestReport) -> None:
        setattr(report, _ATTRIBUTE, json.dumps(as_json(self)))


class Reporter:
    def __init__(self, options: Options, folder: Path) -> None:
        self._options, self._folder = options, folder
        self._deliveries: dict[tuple[str, str, str], list[Delivery]] = {}
        self._ending = ""

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if text := getattr(report, _ATTRIBUTE, None):
            found = from_json(Delivery, json.loads(text))
            key = found.module or "", found.outline.name, found.outline.description.location
            self._deliveries.setdefault(key, []).append(found)

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if not self._deliveries:
            return  # the last reports are worth more than empty ones
        from ..running.jobs import versions

        is_cut = session.shouldfail or exitstatus == pytest.ExitCode.INTERRUPTED
        seed, profile = self._options.seed, self._options.profile
        try:
            report = Report(self._results(), seed, profile, versions(), complete=not is_cut)
            write_report(report, self._folder)
            self._ending = f"reports are in {self._folder}"
        except OSError as error:
            self._ending = f"cannot write to the folder {self._folder}: {error.strerror or error}"
            session.exitstatus = pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._ending:
            terminalreporter.write_line(f"shapeproof: {self._ending}")

    def _results(self) -> list[OperatorResult]:
        from ..results.replays import with_replay_files

        results, namesakes = [], Counter[str]()
        for _, deliveries in sorted(self._deliveries.items()):
            first, done = deliveries[0], {each.check.name: each.check for each in deliveries}
            # An operator may be tested from several modules, and a failure in any one counts.
            done |= {x.check.name: x.check for x in deliveries if x.check.status == "refuted"}
            checks = [done.get(each.name, each) for each in first.outline.checks]
            seconds = sum(each.seconds for each in deliveries)
            result = replace(first.outline, checks=checks, seconds=seconds)
            folder = self._folder / "replay" / str(namesakes[result.name] or "")
            namesakes[result.name] += 1
            results.append(with_replay_files(result, first.module, folder))
        return results
