"""Running an operator's checks on its mutants, the cheapest first, until one refutes."""

import gc
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import _lru_cache_wrapper, cache
from typing import Any, Literal, NamedTuple

from ... import ops
from ...ops import Operator
from ...ops.calls import Structure
from ..checks import FUZZ, campaign_for, is_fuzzed, trial_for
from ..isolation.sandbox import Sandbox, SandboxError
from ..judging.faults import Fault, FaultKind
from ..proofs.prover import first_refuted
from ..scopes.domain import Domain
from ..scopes.profiles import Profile
from ..sources.blame import is_own
from .changes import Change, swapped
from .equivalence import is_equivalent
from .survey import Reach, build

_SECONDS_TO_BUILD, _SECONDS_A_STAGE = 10.0, 120.0


class MutantResult(NamedTuple):
    outcome: Literal["killed", "equivalent", "survived", "not built"]
    killed_by: str = ""


NOT_BUILT, SURVIVED = MutantResult("not built"), MutantResult("survived")


@dataclass(frozen=True)
class _Sample(Domain):
    witnesses: tuple[Structure, ...] = ()

    def structures(self, wide: bool = False, hidden: bool = False) -> Iterator[Structure]:
        return iter(() if hidden else self.witnesses)


class MutantCheck:
    """One mutant. Each stage returns its result, or None to leave it to the next."""

    def __init__(
        self,
        operator: Operator,
        change: Change,
        reach: Reach,
        checks: Sequence[str],
        profile: Profile,
        seed: int,
    ) -> None:
        self.domain = Domain(operator, profile.max_rank)
        self.reach, self.profile, self.seed = reach, profile, seed
        self.fuzzed = sorted((x for x in checks if is_fuzzed(operator, x)), key=FUZZ.__ne__)
        self.proved = [name for name in checks if name not in self.fuzzed]
        self.swaps, self.caches = change.swaps(operator), _caches()
        self._applied = ExitStack()

    def run(self) -> MutantResult:
        """The stages run in a fork, so the mutant can harm nothing and needs no undoing."""
        with Sandbox(lambda stage: getattr(self, stage)()) as sandbox:
            try:
                if not self.swaps or sandbox.call(_SECONDS_TO_BUILD, "build"):
                    return NOT_BUILT
            except (Fault, SandboxError):
                return NOT_BUILT
            try:
                for stage in ("prove_a_few", "fuzz", "compare", "prove_all"):
                    if found := sandbox.call(_SECONDS_A_STAGE, stage):
                        return MutantResult(*found)
            except (Fault, SandboxError):
                pass  # a check that does not finish is no kill
        return SURVIVED

    def build(self) -> MutantResult | None:
        for memoised in self.caches:
            memoised.cache_clear()
        try:
            self._applied.enter_context(swapped(self.swaps))
            for structure in self.reach.witnesses:
                build(self.domain.operator, structure)
        except Exception:
            return NOT_BUILT
        return None

    def prove_a_few(self) -> MutantResult | None:
        operator = self.domain.operator
        others = (law.name for law in operator.laws if law.subject is not operator)
        left_out = ["satisfiable", "schedule", *others]
        sample = _Sample(operator, self.domain.max_rank, witnesses=self.reach.witnesses)
        return _refuted(sample, [name for name in self.proved if name not in left_out])

    def fuzz(self) -> MutantResult | None:
        for name in self.fuzzed:
            with trial_for(self.domain.operator, name) as trial:
                campaign = campaign_for(self.domain, name, trial, self.profile, self.seed)
                try:
                    for failure in campaign.failures():
                        if (verdict := trial.judge(failure.example)).fault is not None:
                            # A reference may trip over a call that the mutant lets through.
                            is_kill = (
                                verdict.reference is not None and verdict.reference.is_accident
                            )
                            is_kill = is_kill or verdict.fault.kind != FaultKind.ERROR
                            return MutantResult("killed", name) if is_kill else NOT_BUILT
                except Exception as error:
                    frames = traceback.extract_tb(error.__traceback__)
                    if any(is_own(frame.filename) for frame in frames):
                        return NOT_BUILT
        return None

    def prove_all(self) -> MutantResult | None:
        with swapped(self.swaps):
            return _refuted(self.domain, self.proved)

    def compare(self) -> MutantResult | None:
        self._applied.close()
        if not self.reach.is_traced:
            return None
        try:
            return MutantResult("equivalent") if is_equivalent(self.domain, self.swaps) else None
        except Exception:
            return None


def _refuted(domain: Domain, names: list[str]) -> MutantResult | None:
    name = first_refuted(domain, names)
    return None if name is None else MutantResult("killed", name)


@cache
def _caches() -> list[Any]:
    """Returns those that may hold what the original code gave, unlike the solver's."""
    every = (value for value in gc.get_objects() if type(value) is _lru_cache_wrapper)
    return [function for function in every if _is_about_operators(function.__wrapped__)]


def _is_about_operators(function: Any) -> bool:
    code = getattr(function, "__code__", None)
    is_ours = str(function.__module__).startswith(f"{ops.__name__}.")
    return is_ours or (code is not None and is_own(code.co_filename))
