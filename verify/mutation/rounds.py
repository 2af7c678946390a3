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
from ..running.jobs import Job, lost
from ..running.workers import run_jobs
from ..scopes.profiles import profile_named
from ..sources.modules import find
from .changes import Change
from .killing import NOT_BUILT, MutantCheck, MutantResult
from .survey import Reach, survey

_SECONDS_A_SURVEY = 60.0
_PRECEDENCE = ("killed", "not built", "survived", "equivalent")


@dataclass(frozen=True)
class MutationJob(Job):
    changes: tuple[tuple[Change, Reach], ...] = ()
    original: OperatorResult | None = None
    """The checks of the operator as it is, if an earlier job ran them."""


class MutationRun:
    def __init__(
        self, operators: Sequence[Operator], module: str | None, profile: str, seed: int
    ) -> None:
        self.operators = {operator.name: operator for operator in operators}
        self.settings = module, profile, seed
        self.originals: dict[str, OperatorResult] = {}
        self.possible = 0
        """The number of changes from which the sample was drawn."""
        self._users: defaultdict[Change, dict[str, Reach]] = defaultdict(dict)
        self._results: defaultdict[Change, dict[str, MutantResult]] = defaultdict(dict)

    def mutants(self, workers: int, most: int) -> Generator[Mutant, None, None]:
        """Yields each mutant that builds, out of at most that many, as soon as it is settled."""
        surveys = [MutationJob(name, *self.settings) for name in self.operators]
        with closing(run_jobs(run_survey, surveys, workers)) as surveyed:
            for job, changes in surveyed:
                if changes is None:
                    self.originals[job.operator] = lost(job.operator)
                for change, reach in (changes or {}).items():
                    self._users[change][job.operator] = reach
        self.possible = len(self._users)
        drawn = sorted(self._users, key=lambda change: change.priority(self.settings[-1]))
        for change in drawn[most:]:
            del self._users[change]
        batch = 1
        while jobs := self._jobs(batch):
            with closing(run_jobs(run_mutants, jobs, workers)) as running:
                for job, done in running:
                    self.originals[job.operator], results = done or (lost(job.operator), [])
                    for (change, _), result in zip_longest(job.changes, results):
                        if change in self._users and (mutant := self._note(change, job, result)):
                            yield mutant
            batch *= 3

    def _jobs(self, batch: int) -> list[MutationJob]:
        """Each open change goes to its next few operators, those of its own file first."""
        todo: defaultdict[str, list[tuple[Change, Reach]]] = defaultdict(list)
        for change, users in self._users.items():
            left = (x for x in self.operators if x in users and x not in self._results[change])
            nearest = sorted(
                left, key=lambda x: getsourcefile(self.operators[x].rule) != change.file
            )
            for name in nearest[:batch]:
                todo[name].append((change, users[name]))
        longest = sorted(todo, key=lambda name: -len(todo[name]))
        return [
            MutationJob(x, *self.settings, changes=tuple(todo[x]), original=self.originals.get(x))
            for x in longest
        ]

    def _note(self, change: Change, job: MutationJob, result: MutantResult | None) -> Mutant | None:
        """Records what one operator made of a change. Returns the mutant, if that settles it."""
        users, results = self._users[change], self._results[change]
        if result is None:
            del users[job.operator]
        else:
            results[job.operator] = result
        is_final = result is not None and result.outcome in _PRECEDENCE[:2]
        if not is_final and len(results) < len(users):
            return None
        del self._users[change]
        name = min(results, key=lambda user: _PRECEDENCE.index(results[user].outcome), default="")
        outcome, killer = results.get(name, NOT_BUILT)
        if outcome == "not built":
            return None
        return Mutant(name, change.text, change.location, outcome, killer)


def run_survey(job: MutationJob) -> dict[Change, Reach] | None:
    with (
        Sandbox(partial(survey, find(job.operator, job.module))) as sandbox,
        suppress(Fault, SandboxError),
    ):
        return cast(dict[Change, Reach], sandbox.call(_SECONDS_A_SURVEY))
    return None


def run_mutants(job: MutationJob) -> tuple[OperatorResult, list[MutantResult]]:
    """Only a check that holds of the original can kill. One that is refuted has no mutants."""
    operator, profile = find(job.operator, job.module), profile_named(job.profile)
    original = job.original
    if original is None:
        original = check_operator(operator, profile=profile, seed=job.seed)
    if original.status == "refuted":
        return original, []
    checks = [check.name for check in original.checks if check.status in ("proved", "passed")]
    mutants = (MutantCheck(operator, *change, checks, profile, job.seed) for change in job.changes)
    return original, [mutant.run() for mutant in mutants]
