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
from ..judging.faults import Fault
from ..proofs.prover import first_refuted
from ..scopes.domain import Domain
from ..scopes.profiles import Profile
from ..sources.blame import is_own
from .changes import Change, swapped
from .equivalence import is_equivalent
from .survey import Reach, build

_SECONDS_TO_BUILD, _SECONDS_A_STAGE = 10.0, 120.0


class Fate(NamedTuple):
    outcome: Literal["killed", "equivalent", "survived", "not built"]
    killed_by: str = ""


NOT_BUILT, SURVIVED = Fate("not built"), Fate("survived")


@dataclass(frozen=True)
class _Sample(Domain):
    witnesses: tuple[Structure, ...] = ()

    def structures(self, wide: bool = False, hidden: bool = False) -> Iterator[Structure]:
        return iter(() if hidden else self.witnesses)


class Hunt:
    """One mutant. Each stage returns its fate, or None to leave it to the next."""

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
        self.proved = [each for each in checks if each not in self.fuzzed]
        self.swaps, self.caches = change.swaps(operator), _caches()
        self._applied = ExitStack()

    def fate(self) -> Fate:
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
                        return Fate(*found)
            except (Fault, SandboxError):
                pass  # a check that does not finish is no kill
        return SURVIVED

    def build(self) -> Fate | None:
        for each in self.caches:
            each.cache_clear()
        try:
            self._applied.enter_context(swapped(self.swaps))
            for structure in self.reach.witnesses:
                build(self.domain.operator, structure)
        except Exception:
            return NOT_BUILT
        return None

    def prove_a_few(self) -> Fate | None:
        operator = self.domain.operator
        others = (each.name for each in operator.laws if each.subject is not operator)
        left_out = ["satisfiable", "schedule", *others]
        sample = _Sample(operator, self.domain.max_rank, witnesses=self.reach.witnesses)
        return _refuted(sample, [each for each in self.proved if each not in left_out])

    def fuzz(self) -> Fate | None:
        for name in self.fuzzed:
            with trial_for(self.domain.operator, name) as trial:
                campaign = campaign_for(self.domain, name, trial, self.profile, self.seed)
                try:
                    for example, fault, _ in campaign.failures():
                        if fault.kind == "error":
                            return NOT_BUILT
                        if trial.judge(example).fault is not None:
                            return Fate("killed", name)
                except Exception as error:
                    frames = traceback.extract_tb(error.__traceback__)
                    if any(is_own(each.filename) for each in frames):
                        return NOT_BUILT
        return None

    def prove_all(self) -> Fate | None:
        with swapped(self.swaps):
            return _refuted(self.domain, self.proved)

    def compare(self) -> Fate | None:
        self._applied.close()
        if not self.reach.is_traced:
            return None
        try:
            return Fate("equivalent") if is_equivalent(self.domain, self.swaps) else None
        except Exception:
            return None


def _refuted(domain: Domain, names: list[str]) -> Fate | None:
    name = first_refuted(domain, names)
    return None if name is None else Fate("killed", name)


@cache
def _caches() -> list[Any]:
    """Those that may hold what the original code gave. The solver's are keyed by the query."""
    every = (each for each in gc.get_objects() if type(each) is _lru_cache_wrapper)
    return [each for each in every if _is_about_operators(each.__wrapped__)]


def _is_about_operators(function: Any) -> bool:
    code = getattr(function, "__code__", None)
    is_ours = str(function.__module__).startswith(f"{ops.__name__}.")
    return is_ours or (code is not None and is_own(code.co_filename))
