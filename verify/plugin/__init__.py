"""The pytest plugin. It loads in every project, so it imports nothing heavy until it is used."""

import os
import sys
from collections.abc import Generator

import pytest

from .options import OPTIONS, add_options, read_options

LEFT_OUT = "shapeproof_left_out"
"""The property of a test's report that says what a check which passed did not cover."""
TRIED = "shapeproof_tried"
_LEADS = {LEFT_OUT: "passed, but", TRIED: "tried"}
STDERR = pytest.StashKey[int]()
"""The real standard error, which pytest hides while a test runs."""
_HOLDS_TESTS = pytest.StashKey[bool]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "shapeproof: a check of an operator")
    config.stash[STDERR] = os.dup(2)
    config.add_cleanup(lambda: os.close(config.stash[STDERR]))
    options = config.stash[OPTIONS] = read_options(config)
    # Under xdist the workers send their results to the controller, which alone writes.
    if options.out is not None and not hasattr(config, "workerinput"):
        from .reporting import Reporter

        config.pluginmanager.register(Reporter(options, options.out))


def pytest_pycollect_makeitem(collector: pytest.Collector, obj: object) -> list[pytest.Item] | None:
    """pytest looks for tests in this module. A doctest's, or one with `__test__ = False`, not."""
    if (ops := sys.modules.get("shapeproof.ops")) is None:
        return None
    collector.stash[_HOLDS_TESTS] = isinstance(collector, pytest.Module)
    # An operator is no test function, whatever its name. `isinstance` would wake a lazy proxy.
    return [] if issubclass(type(obj), ops.Operator) else None


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    if report.passed and collector.stash.get(_HOLDS_TESTS, False):
        from .items import collectors_for

        report.result += collectors_for(collector)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    items = sys.modules.get(f"{__name__}.items")
    if items is not None and isinstance(item, items.CheckItem):
        item.complete(report)
    return report


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    for report in terminalreporter.stats.get("passed", ()):
        for name, note in getattr(report, "user_properties", ()):
            if name in _LEADS:
                terminalreporter.write_line(f"shapeproof: {report.nodeid} {_LEADS[name]} {note}")
