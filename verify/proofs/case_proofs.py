"""The proof of one of an operator's checks, as its cases go by."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...ops.calls import Call
from ...ops.declaration.operator import Law
from . import rules
from .cases import ProofCase
from .goals import Violation
from .laws import law_goals
from .proof import Proof
from .solving import satisfy


@dataclass(eq=False)
class CaseProof(Proof):
    cases: int = 0
    call: Call | None = None
    """The call at which it is refuted."""

    def consider(self, case: ProofCase) -> None:
        """Decides the goals of a case, except those of its programs."""
        self.cases += 1
        self.decide(rules.OBLIGATIONS[self.name](case), case)

    def conclude(self, others: Mapping[str, "CaseProof"]) -> None:
        """Settles what only all the cases together can show."""

    def refute_at(self, call: Call, problem: str) -> None:
        self.call = call
        self.refute(Violation(problem), {})


@dataclass(eq=False)
class Satisfiable(CaseProof):
    """Counts the cases that some call meets. A requirement that is in none of them is a fault."""

    met: set[str] = field(default_factory=set)
    unmet: dict[str, ProofCase] = field(default_factory=dict)

    def consider(self, case: ProofCase) -> None:
        verdict = satisfy((*case.facts, *case.single_limits), self.log)
        templates = [requirement.template for requirement in case.trace.recording.requirements]
        self.counts["goals"] += 1
        if verdict == "sat":
            self.cases += 1
            self.met.update(templates)
        elif verdict == "unsat":
            self.unmet = dict.fromkeys(templates, case) | self.unmet
        else:
            self.settle("unknown", f"Z3 could not find a valid call for {case}")

    def conclude(self, others: Mapping[str, CaseProof]) -> None:
        if never := [case for template, case in self.unmet.items() if template not in self.met]:
            case = min(never, key=lambda case: len(case.symbols))
            stated = "; ".join(map(str, case.requirements))
            self.refute_at(case.call({}), f"no sizes meet the requirements: {stated}")
        elif not self.cases:
            self.settle("refuted", "no call in this scope is valid")


class LawProof(CaseProof):
    def __init__(self, law: Law) -> None:
        super().__init__(law.name)
        self.law = law

    def consider(self, case: ProofCase) -> None:
        self.cases += 1
        self.decide(law_goals(self.law, case), case)

    def conclude(self, others: Mapping[str, CaseProof]) -> None:
        if not self.counts["goals"]:
            self.settle("unknown", "the law states no condition for any call in this scope")
