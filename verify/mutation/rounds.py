"""A mutation run as jobs. Shared code is mutated once, and goes from one operator to the next."""

from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from inspect import getsourcefile
from itertools import zip_longest
from typing import cast

from ...ops import Operator
from ...reports import Mutant, OperatorResult
from ..checks import check_operator
from ..isolation.sandbox import Sandbox, SandboxError
from ..judging.faults import Fault
from ..running.jobs import Job as Checking
from ..running.jobs import lost
from ..running.workers import run_jobs
from ..scopes.profiles import profile_named
from ..sources.modules import find
from .changes import Change
from .killing import NOT_BUILT, Fate, Hunt
from .survey import Reach, survey

_SECONDS_A_SURVEY = 60.0
_PRECEDENCE = ("killed", "not built", "survived", "equivalent")


@dataclass(frozen=True)
class Job(Checking):
    changes: tuple[tuple[Change, Reach], ...] = ()
    original: OperatorResult | None = None
    """The checks of the operator as it is, if an earlier job ran them."""


class Run:
    def __init__(
        self, operators: Sequence[Operator], module: str | None, profile: str, seed: int
    ) -> None:
        self.operators = {each.name: each for each in operators}
        self.settings = module, profile, seed
        self.originals: dict[str, OperatorResult] = {}
        self.possible = 0
        """The number of changes from which the sample was drawn."""
        self._users: defaultdict[Change, dict[str, Reach]] = defaultdict(dict)
        self._fates: defaultdict[Change, dict[str, Fate]] = defaultdict(dict)

    def mutants(self, workers: int, most: int) -> Generator[Mutant, None, None]:
        """Each mutant that builds, out of at most that many, as soon as its fate is known."""
        surveys = [Job(name, *self.settings) for name in self.operators]
        with closing(run_jobs(run_survey, surveys, workers)) as surveyed:
            for job, changes in surveyed:
                if changes is None:
                    self.originals[job.operator] = lost(job.operator)
                for change, reach in (changes or {}).items():
                    self._users[change][job.operator] = reach
        self.possible = len(self._users)
        drawn = sorted(self._users, key=lambda each: (each.lot(self.settings[-1]), each.location))
        for change in drawn[most:]:
            del self._users[change]
        batch = 1
        while jobs := self._jobs(batch):
            with closing(run_jobs(run_hunts, jobs, workers)) as running:
                for job, result in running:
                    self.originals[job.operator], fates = result or (lost(job.operator), [])
                    for (change, _), fate in zip_longest(job.changes, fates):
                        if change in self._users and (mutant := self._note(change, job, fate)):
                            yield mutant
            batch *= 3

    def _jobs(self, batch: int) -> list[Job]:
        """Each open change goes to its next few operators, those of its own file first."""
        todo: defaultdict[str, list[tuple[Change, Reach]]] = defaultdict(list)
        for change, users in self._users.items():
            left = (x for x in self.operators if x in users and x not in self._fates[change])
            nearest = sorted(
                left, key=lambda x: getsourcefile(self.operators[x].rule) != change.file
            )
            for name in nearest[:batch]:
                todo[name].append((change, users[name]))
        longest = sorted(todo, key=lambda name: -len(todo[name]))
        return [
            Job(x, *self.settings, changes=tuple(todo[x]), original=self.originals.get(x))
            for x in longest
        ]

    def _note(self, change: Change, job: Job, fate: Fate | None) -> Mutant | None:
        """Record what one operator made of a change. Returns the mutant, if that settles it."""
        users, fates = self._users[change], self._fates[change]
        if fate is None:
            del users[job.operator]
        else:
            fates[job.operator] = fate
        is_final = fate is not None and fate.outcome in _PRECEDENCE[:2]
        if not is_final and len(fates) < len(users):
            return None
        del self._users[change]
        name = min(fates, key=lambda each: _PRECEDENCE.index(fates[each].outcome), default="")
        outcome, killer = fates.get(name, NOT_BUILT)
        if outcome == "not built":
            return None
        return Mutant(name, change.text, change.location, outcome, killer)


def run_survey(job: Job) -> dict[Change, Reach] | None:
    with (
        Sandbox(partial(survey, find(job.operator, job.module))) as sandbox,
        suppress(Fault, SandboxError),
    ):
        return cast(dict[Change, Reach], sandbox.call(_SECONDS_A_SURVEY))
    return None


def run_hunts(job: Job) -> tuple[OperatorResult, list[Fate]]:
    """Only a check that holds of the original can kill. One that is refuted has no mutants."""
    operator, profile = find(job.operator, job.module), profile_named(job.profile)
    original = job.original
    if original is None:
        original = check_operator(operator, profile=profile, seed=job.seed)
    if original.status == "refuted":
        return original, []
    checks = [each.name for each in original.checks if each.status in ("proved", "passed")]
    hunts = (Hunt(operator, *each, checks, profile, job.seed) for each in job.changes)
    return original, [each.fate() for each in hunts]
