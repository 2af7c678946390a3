"""One fuzz check: the examples that Hypothesis draws, then the directed ones."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count, islice, takewhile
from typing import NamedTuple

from ..judging.faults import Fault, FaultKind
from ..judging.outcomes import Verdict
from ..judging.trials import Trial
from ..scopes.domain import Domain
from ..scopes.profiles import Profile
from .calls import Generator
from .choices import Choices
from .data import Example
from .directed import DirectedCases
from .schedules import first_fault
from .search import Examples, search
from .shrinking import Shrinker
from .tally import Tally, is_refused
from .work import TOO_SLOW, WorkLimit

_QUICK_SECONDS, _SHRINKING_SECONDS, _CONFIRMING_SECONDS = 0.05, 0.25, 6.0
_LONGEST_WAIT = 39
"""The most drawn examples that wait to be judged together."""
_LONGEST_RUN = 500
"""Hypothesis remembers every example of a run, so a long campaign is several."""
_REPEAT_COSTS: dict[str, int] = {FaultKind.HANG: 5, FaultKind.REFUSED: 0, FaultKind.ACCEPTED: 0}
"""Any other kind costs 1. These two are free, since a wrong result may well hide behind them."""
_MOST_REPEATS = 30
"""At this cost, calls that only fail again in a known way are given up."""


class FailingExample(NamedTuple):
    example: Example
    fault: Fault
    is_shrunk: bool = False
    """Whether Hypothesis drew it, and has shrunk its draws."""
    is_invalid: bool = False


class Campaign:
    def __init__(
        self,
        domain: Domain,
        trial: Trial,
        profile: Profile,
        seed: int,
        *,
        valid_only: bool = False,
        sizes: Sequence[int] = (),
    ) -> None:
        """`sizes` are tried on every axis, besides the usual ones."""
        self.domain, self.trial, self.profile = domain, trial, profile
        self.valid_only, self._sizes = valid_only, sizes
        self.generator, self.tally = Generator(domain), Tally(domain)
        self._examples = Examples(self.generator, valid_only or None)
        self._seed, self._work = f"{domain.operator.name} {seed}", WorkLimit(self.generator, trial)
        self._known: set[tuple[str, bool]] = set()
        """The kinds of fault that are no longer sought, and whether that is on invalid calls."""
        self._repeats: Counter[bool] = Counter()
        """What they have cost since, on calls whose shapes are valid and on the others."""

    def faults(self, earlier: tuple[Example, str] | None = None) -> list[tuple[Example, Verdict]]:
        """Returns the smallest example of each kind of fault, those on valid calls first.

        `earlier` is the counterexample of an earlier run, with its problem.
        """
        found, again = [], []
        with self._allowing(_CONFIRMING_SECONDS):
            example, verdict = first_fault(self.trial, earlier[0]) if earlier else (None, Verdict())
        with self._allowing(self.trial.seconds):
            if earlier and example and verdict.fault and self._is_counted(verdict):
                failure = FailingExample(example, verdict.fault, False, is_refused(verdict))
                if verdict.fault.problem in earlier[1]:
                    self.tally.add(example, verdict)
                    found.append((example, verdict))
                    self._stop_seeking(failure)
                else:  # it now fails in another way, of which it need not be the smallest example
                    again.append(failure)
            for failure in chain(self.failures(shrinks=True), again):
                is_new = (failure.fault.kind, failure.is_invalid) not in self._known
                if is_new and (smallest := self._minimised(failure)):
                    found.append(smallest)
                    self._stop_seeking(failure)
        kinds: dict[object, tuple[Example, Verdict]] = {}
        for example, verdict in sorted(found, key=lambda pair: _precedence(pair[1])):
            kinds.setdefault(verdict.fault and verdict.fault.kind, (example, verdict))
        return list(kinds.values())

    def failures(self, shrinks: bool = False) -> Iterator[FailingExample]:
        """Yields each example that fails. With `shrinks`, Hypothesis shrinks those that it drew."""
        seen: set[int] = set()
        for run in count():
            # Once a result is wrong, fewer draws will do, and those from a plain seed are cheaper.
            left = self.profile.cases - (before := len(seen))
            if left <= 0 or self.tally.has_wrong_result:
                break
            if failure := self._draw(f"{self._seed} {run}", min(left, _LONGEST_RUN), seen, shrinks):
                yield failure
            elif left <= _LONGEST_RUN or len(seen) == before:
                break
        if self.tally.has_wrong_result:
            yield from self._judged(self._top_up(max(self.profile.cases // 2, 40)))
        directed = DirectedCases(self.generator, self.trial, self.tally, self.profile, self._seed)
        stages = directed.stages(self._sizes) if self.profile.is_directed else ()
        for stage in chain(stages, [self._top_up(self.profile.cases)]):
            if self._repeats[True] < _MOST_REPEATS:
                yield from self._judged(stage)

    def _stop_seeking(self, failure: FailingExample) -> None:
        self._known.add((failure.fault.kind, failure.is_invalid))
        if not failure.is_invalid and failure.fault.kind != FaultKind.REFUSED:
            self.tally.has_wrong_result = True
        if failure.fault.kind == FaultKind.HANG and not failure.is_invalid:
            self.trial.seconds = min(self.trial.seconds, _SHRINKING_SECONDS)

    def _minimised(self, failure: FailingExample) -> tuple[Example, Verdict] | None:
        """Returns the smallest form of a failure, run once more. If that passes, it is a doubt."""
        shrinker = Shrinker(self.generator, failure.example, self._has(failure))
        smallest = (
            failure.example if failure.example.is_aliased else shrinker.shrink(failure.is_shrunk)
        )
        for example in [smallest] if smallest is failure.example else [smallest, failure.example]:
            with self._allowing(_CONFIRMING_SECONDS):
                if (verdict := self.trial.explain(example)).fault is not None:
                    return example, verdict
            self.tally.doubts += filter(None, [verdict.doubt])
        if failure.fault.kind != FaultKind.HANG:  # it did return, given more time
            self.tally.doubts.append(f"a failure did not come back when run again: {failure.fault}")
        return None

    def _draw(self, seed: str, most: int, seen: set[int], shrinks: bool) -> FailingExample | None:
        """One run of Hypothesis. The examples that it tries while it shrinks are not counted."""
        waiting: list[Example] = []
        found: list[FailingExample] = []

        def judge_waiting() -> None:
            found.extend(islice(self._judged(waiting), 1))
            waiting.clear()

        def has_failed(example: Example) -> bool:
            if not found and (digest := example.digest) not in seen:
                seen.add(digest)
                waiting.append(example)
                # Most faults show early. After that, fewer trips to the sandbox save time.
                is_slow = self.trial.is_foreign or self.tally.last_seconds > _QUICK_SECONDS
                if is_slow or len(waiting) > min(len(seen) // 4, _LONGEST_WAIT):
                    judge_waiting()
            return bool(found)

        search(self._examples, has_failed, seed, most, shrinks=False)
        judge_waiting()
        return self._redrawn(found[0], seed, most) if found and shrinks else next(iter(found), None)

    def _redrawn(self, failure: FailingExample, seed: str, most: int) -> FailingExample:
        """Returns the failure as Hypothesis shrinks it, in a run that repeats the one before."""
        digest, is_reached = failure.example.digest, False
        has_fault = self._has(failure, digest)

        def fails(example: Example) -> bool:
            nonlocal is_reached
            is_reached = is_reached or example.digest == digest
            return is_reached and has_fault(example)

        example = search(self._examples, fails, seed, most, shrinks=True)
        return failure if example is None else failure._replace(example=example, is_shrunk=True)

    def _judged(self, examples: Iterable[Example]) -> Iterator[FailingExample]:
        for example, verdict in self.trial.judge_all(filter(self._is_worth_judging, examples)):
            if verdict.fault and not self._is_counted(verdict):
                continue
            if verdict.fault and (verdict.fault.kind, is_refused(verdict)) in self._known:
                self._repeats[verdict.fits_by_shapes] += _REPEAT_COSTS.get(verdict.fault.kind, 1)
                self.tally.add(example, verdict)
                continue
            example, verdict = self._work.settled(example, verdict)
            self._add(example, verdict)
            if verdict.fault is not None:
                yield FailingExample(example, verdict.fault, False, is_refused(verdict))

    def _add(self, example: Example, verdict: Verdict) -> None:
        self.tally.add(example, verdict)
        if verdict.discarded == TOO_SLOW:
            self.tally.omit("some calls were left out, since they are too much work")

    def _is_worth_judging(self, example: Example) -> bool:
        if self._repeats[True] >= _MOST_REPEATS:
            return False
        wants_valid = self.valid_only or self._repeats[False] >= _MOST_REPEATS
        if wants_valid and not self.generator.accepts(example.call):
            return False
        if not (is_allowed := example.is_aliased or self._work.allows(example.call)):
            self._add(example, Verdict(discarded=TOO_SLOW))
        return is_allowed

    def _is_counted(self, verdict: Verdict) -> bool:
        """A call may prove invalid by its values, and only after the kernel has had it."""
        return not (self.valid_only and is_refused(verdict) and verdict.kernel is not None)

    def _top_up(self, wanted: int) -> Iterator[Example]:
        """Yields more examples in place of those that were discarded, or drawn twice."""
        pick = Choices(f"{self._seed} more")
        iterations = takewhile(lambda _: self.tally.cases < wanted, range(wanted))
        return filter(None, (self._examples.draw_with(pick) for _ in iterations))

    def _has(self, failure: FailingExample, *failing: int) -> Callable[[Example], bool]:
        """Returns a test for that kind of fault. It judges no example twice.

        A fault on a valid call must not shrink into a lesser one, on an invalid call.
        """
        known, kind = dict.fromkeys(failing, True), failure.fault.kind
        seconds = _SHRINKING_SECONDS if kind == FaultKind.HANG else self.trial.seconds

        def has_fault(example: Example) -> bool:
            if (digest := example.digest) not in known:
                with self._allowing(seconds):
                    verdict = self.trial.judge(example)
                found = verdict.fault and verdict.fault.kind, is_refused(verdict)
                known[digest] = found == (kind, failure.is_invalid)
            return known[digest]

        return has_fault

    @contextmanager
    def _allowing(self, seconds: float) -> Iterator[None]:
        usual, self.trial.seconds = self.trial.seconds, seconds
        yield
        self.trial.seconds = usual


def _precedence(verdict: Verdict) -> tuple[bool, bool]:
    """A mere disagreement on validity, or a fixed size, comes after a wrong result or a crash."""
    kinds = FaultKind.REFUSED, FaultKind.ACCEPTED, FaultKind.FIXED_SIZE
    return is_refused(verdict), verdict.fault is not None and verdict.fault.kind in kinds
