"""One run over many operators: every check once, and then more fuzzing while there is time."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import count, zip_longest
from time import monotonic
from typing import Any

from ...reports import Check, OperatorResult
from ...reports.summary import gravity
from .cache import ResultCache
from .jobs import Job

Runner = Callable[[Sequence[Job]], Generator[tuple[Job, OperatorResult], None, None]]
_JOBS_A_ROUND = 64  # enough that workers seldom wait for the end of a round


class Rounds:
    """`results` is whole at any moment, so an interrupted run keeps what it has."""

    def __init__(self, jobs: list[Job], runner: Runner, cache: ResultCache | None) -> None:
        self._jobs, self._runner, self._cache = jobs, runner, cache
        self._found: dict[str, OperatorResult] = {}

    @property
    def results(self) -> list[OperatorResult]:
        return [self._found[job.operator] for job in self._jobs if job.operator in self._found]

    def run(self, seconds: float | None = None) -> Generator[None, None, None]:
        """Yields after each job. The first round is always finished."""
        deadline = monotonic() + (seconds or 0)
        yield from self._first()
        serials = count(1)
        while monotonic() < deadline and (jobs := self._later(serials)):
            with closing(self._runner(jobs)) as running:
                for job, result in running:
                    earlier = self._found[job.operator]
                    self._found[job.operator] = _merged(earlier, result)
                    yield
                    if monotonic() >= deadline:
                        return

    def _first(self) -> Iterator[None]:
        for job in self._jobs:
            if self._cache and (stored := self._cache.get(job)) is not None:
                self._found[job.operator] = stored
                yield
        todo = [job for job in self._jobs if job.operator not in self._found]
        with closing(self._runner(todo)) as running:
            for job, result in running:
                self._found[job.operator] = result
                if self._cache:
                    self._cache.put(job, result)
                yield

    def _later(self, serials: Iterator[int]) -> list[Job]:
        going = [job for job in self._jobs if self._found[job.operator].status != "refuted"]
        rounds = [next(serials) for _ in range(-(-_JOBS_A_ROUND // max(len(going), 1)))]
        return [replace(job, round=serial, emit_smt=None) for serial in rounds for job in going]


def _merged(earlier: OperatorResult, later: OperatorResult) -> OperatorResult:
    checks = {check.name: check for check in earlier.checks}
    checks |= {check.name: _added(checks[check.name], check) for check in later.checks}
    seconds = earlier.seconds + later.seconds
    return replace(earlier, checks=[*checks.values()], seconds=seconds, cached=False)


def _added(one: Check, other: Check) -> Check:
    weight = other.cases / max(one.cases + other.cases, 1)

    def total(left: Any, right: Any) -> Any:
        """Counts add up, shares are averaged, and lists hold the largest sizes."""
        if left is None or right is None:
            return right if left is None else left
        if isinstance(left, dict):
            return {key: total(left.get(key), right.get(key)) for key in left | right}
        if isinstance(left, list):
            return list(map(max, zip_longest(left, right, fillvalue=0)))
        if isinstance(left, float):
            return round(left + (right - left) * weight, 6)
        if isinstance(left, int):
            return left + right
        return replace(left, **total(vars(left), vars(right)))

    names = "cases", "counts", "coverage"
    totals = {name: total(getattr(one, name), getattr(other, name)) for name in names}
    return replace(min(one, other, key=gravity), **totals)
