"""Gathering the results of a pytest session into the same reports that `verify-ops` writes."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from ...reports import Check, OperatorResult, Report, as_json, from_json, write_report
from ...reports.summary import gravity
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
        results = [_merged(deliveries) for _, deliveries in sorted(self._deliveries.items())]
        try:
            try:
                results = list(self._with_replay_files(results))
            finally:
                write_report(Report(results, seed, profile, versions(), not is_cut), self._folder)
            self._ending = f"reports are in {self._folder}"
        except OSError as error:
            self._ending = f"cannot write to the folder {self._folder}: {error.strerror or error}"
            session.exitstatus = pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._ending:
            terminalreporter.write_line(f"shapeproof: {self._ending}")

    def _with_replay_files(self, results: list[OperatorResult]) -> Iterator[OperatorResult]:
        from ..results.replays import with_replay_files

        namesakes = Counter[str]()
        for (module, name, _), result in zip(sorted(self._deliveries), results, strict=True):
            folder = self._folder / "replay" / str(namesakes[name] or "")
            namesakes[name] += 1
            yield with_replay_files(result, module or None, folder)


def _merged(deliveries: list[Delivery]) -> OperatorResult:
    """An operator may be tested from several modules, and its worst result in any one counts."""
    checks = {check.name: check for check in deliveries[0].outline.checks}
    ran = sorted((delivery.check for delivery in deliveries), key=gravity, reverse=True)
    checks |= {check.name: check for check in ran}
    seconds = sum(delivery.seconds for delivery in deliveries)
    return replace(deliveries[0].outline, checks=[*checks.values()], seconds=seconds)
