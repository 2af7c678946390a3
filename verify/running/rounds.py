"""One run over many operators: every check once, and then more fuzzing while there is time."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import count
from time import monotonic

from ...reports import Check, Coverage, OperatorResult, Seen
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
        return [replace(job, round=each, emit_smt=None) for each in rounds for job in going]


def _merged(earlier: OperatorResult, later: OperatorResult) -> OperatorResult:
    more = {each.name: each for each in later.checks}
    checks = [_added(x, more[x.name]) if x.name in more else x for x in earlier.checks]
    return replace(earlier, checks=checks, seconds=earlier.seconds + later.seconds, cached=False)


def _added(one: Check, other: Check) -> Check:
    worst = max(one, other, key=lambda each: (each.status == "refuted", each.status == "unknown"))
    coverage = one.coverage
    if one.coverage and other.coverage:
        share = other.cases / max(one.cases + other.cases, 1)
        coverage = _both(one.coverage, other.coverage, share)
    return replace(worst, cases=one.cases + other.cases, coverage=coverage)


def _both(one: Coverage, other: Coverage, share: float) -> Coverage:
    def mean(left: float, right: float) -> float:
        return round(left + (right - left) * share, 6)

    def total(left: dict[str, int], right: dict[str, int]) -> dict[str, int]:
        counts = Counter(left)
        counts.update(right)
        return dict(counts)

    requirements = dict(one.requirements)
    for template, seen in other.requirements.items():
        before = requirements.get(template, Seen())
        requirements[template] = Seen(before.held + seen.held, before.failed + seen.failed)
    return Coverage(
        mean(one.valid, other.valid),
        mean(one.invalid, other.invalid),
        mean(one.empty, other.empty),
        one.optimised + other.optimised,
        requirements,
        total(one.ranks, other.ranks),
        total(one.sizes, other.sizes),
        total(one.dtypes, other.dtypes),
    )
