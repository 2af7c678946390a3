"""An operator as a collector, and each of its checks as a test."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, cast

import pytest

from ...ops.declaration.signature import suggestion
from ...reports import Check, Counterexample, Description, OperatorResult, as_json, from_json
from ...reports.summary import caveat, explain, split, tried
from ...reports.suspects import suspicion
from ...reports.text import visible
from ..checks import FUZZ, check_names, check_operator, is_fuzzed, unfinished
from ..results.description import describe
from ..results.replays import FORMAT, check_again
from ..sources.blame import location, location_of, place_of, places_of, statements_of
from ..sources.modules import Checked, operators_of, origin, require_unique
from ..sources.watchdog import StatementError, watching
from . import LEFT_OUT, STDERR, TRIED
from .options import OPTIONS
from .reporting import Delivery

_MAY_NOT_RUN = ("skip", "skipif", "xfail")


class CheckFailed(AssertionError):
    """A check is refuted or unknown."""


def collectors_for(module: pytest.Collector) -> list["OperatorChecks"]:
    operators = operators_of(cast(pytest.Module, module).obj)
    return [
        OperatorChecks.from_parent(module, name=name, operator=operator, others=operators)
        for name, operator in zip(_ids([op.name for op in operators]), operators, strict=True)
    ]


class OperatorChecks(pytest.Collector):
    def __init__(self, *, operator: Checked, others: list[Checked], **node: Any) -> None:
        super().__init__(**node)
        self.operator, self._others = operator, others
        self.description = Description(location=location_of(operator))
        self._ahead: dict[str, Check] = {}

    def collect(self) -> Iterator["CheckItem"]:
        place, names = location_of(self.operator), check_names(self.operator)
        try:
            require_unique(self.operator, self._others)
        except ValueError as error:
            raise self.CollectError(str(error)) from None
        marks = [*_marks_of(self.operator), *_marks_of(statements_of(self.operator).get("rule"))]
        for name in (check for _, only in marks for check in only or () if check not in names):
            problem = f"a mark names the check {name!r}, which {self.operator.name} does not have"
            raise self.CollectError(f"{place}: {problem}{suggestion(name, names)}")
        for name, test in zip(names, _ids(names), strict=True):
            item = CheckItem.from_parent(self, name=test, check=name)
            item.add_marker("shapeproof")
            for mark in (mark for mark, only in marks if only is None or name in only):
                item.add_marker(mark)
            yield item

    def run(self, name: str) -> Check:
        if name not in self._ahead:
            options = self.config.stash[OPTIONS]
            names = dict.fromkeys([name, *self._proved_with(name)])
            result = check_operator(
                self.operator, checks=names, profile=options.profile, seed=options.seed
            )
            self._ahead = {check.name: check for check in result.checks}
            if result.description.location:
                self.description = result.description
        return self._ahead.pop(name)

    def _proved_with(self, name: str) -> list[str]:
        """Proofs share their cases, so those still to come in this process are done together."""
        if is_fuzzed(self.operator, name) or hasattr(self.config, "workerinput"):
            return []
        ours = [cast(CheckItem, item) for item in self.session.items if item.parent is self]
        sure = [item for item in ours if not any(map(item.get_closest_marker, _MAY_NOT_RUN))]
        waiting = [item.check for item in sure if item.result is None]
        return [check for check in waiting if not is_fuzzed(self.operator, check)]


class CheckItem(pytest.Function):
    """It is a `Function`, so that the module's autouse fixtures and `setup_module` apply."""

    def __init__(self, *, check: str, parent: OperatorChecks, **node: Any) -> None:
        self.operator, self.check, self._checks = parent.operator, check, parent
        self.result: Check | None = None
        self._seconds = 0.0
        super().__init__(parent=parent, callobj=lambda: None, **node)

    def runtest(self) -> None:
        started, earlier = time.perf_counter(), None
        try:
            with watching(self.config.stash[STDERR]):
                earlier = self._earlier_failure()
                result = self._checks.run(self.check) if earlier is None else earlier
                if earlier is not None:
                    self._checks.description = describe(self.operator)
        except StatementError as error:
            result = unfinished(self.operator, self.check, "refuted", str(error))
        self.result, self._seconds = result, time.perf_counter() - started
        if result.counterexample is not None and hasattr(self.config, "cache"):
            self.config.cache.set(self._cache_key, as_json(result.counterexample))
        if result.status == "skipped":
            pytest.skip(visible(result.reason))
        if result.status == "unknown" and self.config.stash[OPTIONS].unknown == "skip":
            pytest.skip(visible(f"unknown: {result.reason}"))
        if result.status in ("refuted", "unknown"):
            raise CheckFailed(self._explanation(result, is_earlier=earlier is not None))

    def reportinfo(self) -> tuple[Path, int, str]:
        places = filter(None, map(place_of, self._statements().values()))
        file, line = next(places, (str(self.path), 1))
        return Path(file), line - 1, visible(f"{self.operator.name}: {self.check}")

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException]) -> Any:  # type: ignore[override]
        if not isinstance(excinfo.value, CheckFailed):
            return super().repr_failure(excinfo)
        shown, (path, line, _) = excinfo.getrepr(style="value", chain=False), self.reportinfo()
        if crash := shown.reprcrash:
            crash.path, crash.lineno, crash.message = str(path), line + 1, str(excinfo.value)
        return shown

    def complete(self, report: pytest.TestReport) -> None:
        """Points a skip at the author's code, and attaches what the end of the session needs."""
        if report.skipped and isinstance(report.longrepr, tuple):
            path, line, _ = self.reportinfo()
            report.longrepr = str(path), line + 1, report.longrepr[2]
        if report.when != "call" or self.result is None:
            return
        notes = {LEFT_OUT: caveat(self.result), TRIED: tried(self.result)}
        if report.passed:
            report.user_properties += [(key, visible(note)) for key, note in notes.items() if note]
        if self.config.stash[OPTIONS].out:
            names, reason = check_names(self.operator), "this pytest session did not run it"
            checks = [unfinished(self.operator, name, "unknown", reason) for name in names]
            outline = OperatorResult(self.operator.name, checks, self._checks.description)
            Delivery(outline, origin(self.operator), self.result, self._seconds).attach(report)

    @property
    def _cache_key(self) -> str:
        return f"shapeproof/{FORMAT}/{sha256(self.nodeid.encode()).hexdigest()[:32]}"

    def _earlier_failure(self) -> Check | None:
        """Tries the last counterexample again. No one call refutes `satisfiable`."""
        if not hasattr(self.config, "cache") or self.check == "satisfiable":
            return None
        with suppress(ValueError):  # there is none, or it no longer fits the signature
            stored = from_json(Counterexample, self.config.cache.get(self._cache_key, None))
            if (check := check_again(self.operator, self.check, stored)).status == "refuted":
                return check
        return None

    def _statements(self) -> dict[str, Any]:
        """Returns the functions that the check is about, the likeliest to be at fault first."""
        check = unfinished(self.operator, self.check, "unknown", "")
        faults = split(check if self.result is None else self.result)
        places, stated = places_of(self.operator), statements_of(self.operator)
        suspects = [name for fault in faults for name in suspicion(fault, places).statements]
        names = [*suspects, "rule" if "rule" in stated else "kernel"]
        names += ["reference"] * (self.check == FUZZ)
        return {name: stated[name] for name in names if name in stated}

    def _explanation(self, result: Check, is_earlier: bool) -> str:
        places = {name: location(function) for name, function in self._statements().items()}
        lines = [f"{place}: the {name.split()[0]}" for name, place in places.items() if place]
        if is_earlier:
            lines.append("This call failed in an earlier run, so it was tried first.")
        if result.status == "unknown":
            lines.append("To skip a check that is unknown, pass --shapeproof-unknown=skip.")
        return visible("\n".join([f"{result.status}: {explain(result)}", "", *lines]))


def _marks_of(marked: object) -> Iterator[tuple[pytest.MarkDecorator, list[str] | None]]:
    """Yields each mark, and the checks to which its keyword `checks` confines it."""
    for mark in getattr(marked, "pytestmark", ()):
        keywords = dict(mark.kwargs)
        only = keywords.pop("checks", None)
        decorator = getattr(pytest.mark, mark.name).with_args(*mark.args, **keywords)
        yield decorator, [only] if isinstance(only, str) else only


def _ids(names: list[str]) -> list[str]:
    """Returns a different id for each name, of the characters that `-k` and pytest's ids take."""
    ids = [re.sub(r"[^\w.+-]+", "-", name) for name in names]
    return [f"{text}~{at}" if text in ids[:at] else text for at, text in enumerate(ids)]
