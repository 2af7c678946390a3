"""One check of an operator that has no rule: its cases, their faults, and whether they suffice."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, zip_longest

from ...reports.records import Check, Counterexample, Coverage, Seen, Status
from ..fuzzing.data import Example
from ..fuzzing.tally import FEWEST_COMPARED, size_bin
from ..judging.faults import Fault, FaultKind, gravity
from ..judging.outcomes import Verdict
from ..scopes.profiles import Profile
from .arguments import Arguments
from .cases import Case, Cases
from .discovery import Discovery
from .elements import SAFEST, fill
from .records import counterexample_of
from .shrinking import shrunk
from .trial import TorchTrial

_WHILE_SHRINKING, _WHILE_CONFIRMING = 1 / 16, 3
"""The shares of its usual time that a kernel gets for a call that may hang."""
_REPEAT_COSTS: dict[str, int] = {FaultKind.HANG: 20, FaultKind.CRASH: 4, FaultKind.ACCEPTED: 0}
_MOST_REPEATS = 120
"""At this cost, of faults that only come again, the search for other kinds ends."""


class TorchCampaign:
    def __init__(
        self, discovery: Discovery, trial: TorchTrial, profile: Profile, seed: str
    ) -> None:
        self._discovery, self._trial, self._profile = discovery, trial, profile
        self._operator, self._cases = discovery.operator, Cases(discovery, profile, seed)
        self._found: dict[object, Counterexample | None] = {}
        self._repeats = 0
        self._counts: Counter[str] = Counter()
        self._losses: Counter[str] = Counter()
        self._refusals: defaultdict[str, Seen] = defaultdict(Seen)
        self._layouts: Counter[str] = Counter()
        self._compared: list[Arguments] = []
        self._doubts: list[str] = []
        self._remarks: list[str] = []

    def run(self, name: str) -> Check:
        for stage in self._cases.stages(self._trial.is_fuzz):
            self._judge_all(stage)
        found = sorted(filter(None, self._found.values()), key=_precedence)
        doubt = "" if found else self._shortfall()
        status: Status = "refuted" if found else "unknown" if doubt else "passed"
        if self._trial.is_fuzz and not self._operator.reference:
            self._remarks.insert(0, "there is no reference, so values were not checked")
        remarks = filter(None, dict.fromkeys([*self._remarks, *self._cases.omissions[:3]]))
        counts = {key: self._counts[key] for key in ("compared", "discarded")}
        cases = self._counts["valid"] + self._counts["invalid"]
        details = doubt or "; ".join(remarks), cases, next(iter(found), None), counts
        return Check("fuzz", name, status, self._scope(), *details, self._coverage(), found[1:])

    def _judge_all(self, cases: Iterable[Case]) -> None:
        for case in cases if self._repeats < _MOST_REPEATS else ():
            verdict, faults = self._judged(case)
            has_integers = any(
                "int" in operand.dtype for operand in case.arguments.operands.values()
            )
            if (
                verdict.validity == "invalid"
                and has_integers
                and case.seed != SAFEST
                and not faults
            ):
                verdict, faults = self._judged(case := replace(case, seed=SAFEST))
            self._cases.last = verdict
            self._add(case.arguments, verdict)
            for fault in filter(None, (failure.fault for failure in faults)):
                known = self._found.get(key := _key(fault))
                is_better = known and 0 in chain(*known.shapes) and not case.arguments.is_empty
                if key in self._found and not is_better:
                    self._repeats += _REPEAT_COSTS.get(fault.kind, 1)
                else:
                    self._found[key] = self._minimised(case, fault) or known
                    self._cases.has_fault = any(self._found.values())
            if self._repeats >= _MOST_REPEATS:
                return

    def _example(self, case: Case) -> Example | None:
        return fill(self._operator, case.arguments, case.seed, case.scale, dict(case.layouts))

    def _judged(self, case: Case) -> tuple[Verdict, list[Verdict]]:
        example = self._example(case)
        return (Verdict(), []) if example is None else self._trial.judge(example)

    def _minimised(self, case: Case, fault: Fault) -> Counterexample | None:
        """Returns the smallest form of a failure, run once more. If that passes, it is a doubt."""

        def failure(other: Case) -> Verdict | None:
            found = (x for x in self._judged(other)[1] if x.fault and _key(x.fault) == _key(fault))
            return next(found, None)

        is_hang, usual = fault.kind == FaultKind.HANG, self._trial.seconds
        self._trial.seconds = _WHILE_SHRINKING * usual if is_hang else usual
        smallest = shrunk(case, lambda other: bool(failure(other)), self._discovery.growth.known)
        self._trial.seconds = _WHILE_CONFIRMING * usual
        verdict = None
        try:
            for other in [smallest, case][: 1 if is_hang else 2]:
                if (verdict := failure(other)) and (example := self._example(other)):
                    return counterexample_of(self._trial, example, verdict)
        finally:
            # Calls that hang once more must not each take the whole time.
            self._trial.seconds = usual * (_WHILE_SHRINKING if is_hang and verdict else 1)
        if is_hang:
            self._remarks.append("some calls were left out, since they are too much work")
        else:
            self._doubts.append(f"a failure did not come back when run again: {fault}")
        return None

    def _add(self, arguments: Arguments, verdict: Verdict) -> None:
        self._doubts += filter(None, [verdict.doubt])
        self._remarks.append(verdict.left_out)
        if verdict.kernel is None:  # the stated types rule it out
            return
        if verdict.kernel.fault and verdict.kernel.fault.kind == FaultKind.HANG:
            verdict = Verdict(discarded="they did not return in time")
        self._counts[verdict.validity] += 1
        if verdict.validity == "discarded":
            self._losses[verdict.discarded] += 1
        elif verdict.failed is not None:
            self._refusals[verdict.failed].failed += 1
        elif verdict.is_empty or arguments.is_empty:
            self._counts["empty"] += 1
        else:
            self._counts["compared"] += 1
            self._compared.append(arguments)
            self._layouts.update(dict.fromkeys(["dense", *verdict.layouts], 1))

    def _shortfall(self) -> str:
        """Returns why there is no evidence for a pass, and what to state, or else nothing."""
        doubts = [*self._doubts, *self._cases.doubts, self._discovery.prober.trouble]
        if doubt := next(filter(None, doubts), ""):
            return doubt
        if self._repeats >= _MOST_REPEATS:
            return "too many calls did not return in time"
        compared = self._counts["compared"]
        if compared < FEWEST_COMPARED * self._profile.cases:
            few = f"only {compared} valid calls ran that are not empty, which is too few"
            causes = [f"{n} were discarded, since {x}" for x, n in self._losses.most_common(1)]
            return "; ".join([few, *(causes or self._discovery.advice())])
        given = {leaf.parameter.name for x in self._compared for leaf in x.leaves if leaf.value}
        for parameter in self._operator.parameters:
            if parameter.kind == "tensor" and parameter.name not in given:
                advice = 'give it a type, such as "float32[N]", or None if it is never given'
                return f"no valid call ran in which {parameter.name} is given: {advice}"
        return ""

    def _scope(self) -> str:
        ranks = (
            len(operand.shape) for call in self._compared for operand in call.operands.values()
        )
        accepted = "the calls that it does not refuse" * bool(self._refusals)
        return "; ".join(
            filter(None, [f"rank <= {max(ranks, default=0)}", *self._operator.stated, accepted])
        )

    def _coverage(self) -> Coverage:
        cases = max(self._counts["valid"] + self._counts["invalid"], 1)
        valid, invalid, empty = (
            round(self._counts[x] / cases, 3) for x in ("valid", "invalid", "empty")
        )
        for seen in self._refusals.values():
            seen.held = self._counts["valid"]
        operands = [pair for call in self._compared for pair in call.operands.items()]
        largest: dict[str, list[int]] = {}
        for name, operand in operands:
            pairs = zip_longest(largest.get(name, ()), operand.shape, fillvalue=0)
            largest[name] = list(map(max, pairs))
        ranks = Counter(str(len(operand.shape)) for _, operand in operands)
        sizes = Counter(size_bin(size) for _, operand in operands for size in operand.shape)
        dtypes = Counter(operand.dtype for _, operand in operands)
        tried = dict(sorted(ranks.items())), dict(sizes), dict(sorted(dtypes.items()))
        layouts = dict(self._layouts.most_common())
        return Coverage(valid, invalid, empty, 0, dict(self._refusals), *tried, largest, layouts)


def _key(fault: Fault) -> object:
    """A fake function may be wrong in several ways, and one must not hide another."""
    return fault.kind, fault.symptom if fault.kind == FaultKind.DISAGREES else ""


def _precedence(found: Counterexample) -> tuple[bool, int, int]:
    """Faults on valid calls come first, and among them those of the most ordinary dtypes."""
    unusual = len(set(found.dtypes) - {"float32", "int64"})
    return found.kind == FaultKind.ACCEPTED, unusual, gravity(found.kind)
