"""One fuzz check: the examples that Hypothesis draws, then the directed ones."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count, takewhile
from typing import NamedTuple

from ..judging.faults import Fault, FaultKind
from ..judging.outcomes import Verdict
from ..judging.trials import Trial
from ..scopes.domain import Domain
from ..scopes.profiles import Profile
from .calls import Generator
from .choices import Choices
from .data import LARGE, Example
from .directed import DirectedCases
from .schedules import first_fault
from .search import Examples, search
from .shrinking import Shrinker
from .tally import Tally

_SHRINKING_SECONDS, _CONFIRMING_SECONDS = 0.25, 6.0
_LONGEST_RUN = 500
"""Hypothesis remembers every example of a run, so a long campaign is several."""


class FailingExample(NamedTuple):
    example: Example
    fault: Fault
    is_shrunk: bool = False
    """Whether Hypothesis drew it, and has shrunk its draws."""


class Campaign:
    def __init__(self, domain: Domain, trial: Trial, profile: Profile, seed: int) -> None:
        self.domain, self.trial, self.profile = domain, trial, profile
        self.generator, self.tally = Generator(domain), Tally(domain)
        self._examples, self._seed = Examples(self.generator), f"{domain.operator.name} {seed}"

    def failures(self, shrinks: bool = False) -> Iterator[FailingExample]:
        """Yields each example that fails. With `shrinks`, Hypothesis shrinks those that it drew."""
        seen: set[int] = set()
        for run in count():
            if (left := self.profile.cases - (before := len(seen))) <= 0:
                break
            if failure := self._draw(f"{self._seed} {run}", min(left, _LONGEST_RUN), seen, shrinks):
                yield failure
            elif left <= _LONGEST_RUN or len(seen) == before:
                break
        directed = DirectedCases(self.generator, self.trial, self.tally, self.profile, self._seed)
        for stage in chain(directed.stages() if self.profile.is_directed else (), [self._top_up()]):
            yield from self._judged(stage)

    def minimised(self, failure: FailingExample) -> tuple[Example, Verdict] | None:
        """Returns the smallest form of a failure, run once more. If that passes, it is a doubt."""
        shrinker = Shrinker(self.generator, failure.example, self._has(failure.fault))
        smallest = shrinker.shrink(failure.is_shrunk)
        for example in [smallest] if smallest is failure.example else [smallest, failure.example]:
            with self._allowing(_CONFIRMING_SECONDS):
                if (verdict := self.trial.explain(example)).fault is not None:
                    return example, verdict
            self.tally.doubts += filter(None, [verdict.doubt])
        if failure.fault.kind != FaultKind.HANG:  # it did return, given more time
            self.tally.doubts.append(f"a failure did not come back when run again: {failure.fault}")
        return None

    def retried(self, example: Example) -> tuple[Example, Verdict]:
        """Returns the verdict on an earlier run's failure, in whichever build still shows it."""
        with self._allowing(_CONFIRMING_SECONDS):
            return first_fault(self.trial, example)

    def _draw(self, seed: str, most: int, seen: set[int], shrinks: bool) -> FailingExample | None:
        """One run of Hypothesis. The examples that it tries while it shrinks are not counted."""
        found: list[tuple[Fault, Callable[[Example], bool]]] = []

        def fails(example: Example) -> bool:
            if found:
                return found[0][1](example)
            if (digest := example.digest) not in seen:
                seen.add(digest)
                found.extend((x.fault, self._has(x.fault, digest)) for x in self._judged([example]))
            return bool(found)

        example = search(self._examples, fails, seed, most, shrinks)
        return None if example is None else FailingExample(example, found[0][0], shrinks)

    def _judged(self, examples: Iterable[Example]) -> Iterator[FailingExample]:
        for example, verdict in self.trial.judge_all(examples):
            sizes = (array.size for array in (*example.arrays, *(verdict.wanted or ())))
            if (
                verdict.fault
                and verdict.fault.kind == FaultKind.HANG
                and max(sizes, default=0) > LARGE
            ):
                verdict = Verdict(discarded="a large call took too long")  # slow is not wrong
            self.tally.add(example, verdict)
            if verdict.fault is not None:
                yield FailingExample(example, verdict.fault)

    def _top_up(self) -> Iterator[Example]:
        """Yields more examples in place of those that were discarded, or drawn twice."""
        pick, wanted = Choices(f"{self._seed} more"), self.profile.cases
        iterations = takewhile(lambda _: self.tally.cases < wanted, range(wanted))
        return filter(None, (self._examples.draw_with(pick) for _ in iterations))

    def _has(self, fault: Fault, *failing: int) -> Callable[[Example], bool]:
        """Returns a test for that kind of fault. It judges no example twice."""
        known = dict.fromkeys(failing, True)
        seconds = _SHRINKING_SECONDS if fault.kind == FaultKind.HANG else self.trial.seconds

        def has_fault(example: Example) -> bool:
            if (digest := example.digest) not in known:
                with self._allowing(seconds):
                    found = self.trial.judge(example).fault
                known[digest] = found is not None and found.kind == fault.kind
            return known[digest]

        return has_fault

    @contextmanager
    def _allowing(self, seconds: float) -> Iterator[None]:
        usual, self.trial.seconds = self.trial.seconds, seconds
        yield
        self.trial.seconds = usual
