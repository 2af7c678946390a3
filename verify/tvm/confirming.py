"""Confirming a counterexample: by running it, or where that cannot show it, on plain integers."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Protocol

from ...codegen import ir
from ...ops import Operator
from ...ops.calls import Call
from ...shapes import evaluate
from ...shapes.symbolic.evaluate import holds
from ...shapes.symbolic.nodes import names_in, negate
from ..fuzzing.calls import extent
from ..fuzzing.choices import Choices
from ..fuzzing.data import fill
from ..implementations.tvm import TVMFunction
from ..judging.faults import Fault, FaultKind
from ..judging.trials import Trial
from ..proofs.cases import ProofCase
from ..proofs.goals import Assumptions, Goal, Model, Violation
from ..proofs.programs import OBLIGATIONS, prove
from ..proofs.proof import Proof
from ..proofs.walk import walk

MOST_ELEMENTS = 1 << 22
TOO_LARGE = "the call is too large to run"
_STRAYING = (FaultKind.MEMORY_FAULT, FaultKind.CRASH)


class _Sized(Protocol):
    safe_size: int | None


@dataclass(frozen=True)
class Candidate:
    """The obligation that some values may break."""

    name: str
    case: ProofCase
    program: ir.Program
    assumptions: Assumptions
    goals: Sequence[Goal] = ()
    """Those that it has besides the program's."""


def run_at(operator: Operator, kernel: TVMFunction, call: Call) -> Fault | str | None:
    """Returns the fault that a call shows, or why it cannot be run, or None if it is clean."""
    if any(extent(shape) > MOST_ELEMENTS for shape in call.shapes):
        return TOO_LARGE
    with Trial(operator, kernel) as trial:
        verdict = trial.explain(fill(operator, call, Choices("plain"), "distinct"))
    is_too_slow = verdict.fault is not None and verdict.fault.kind == FaultKind.HANG
    if is_too_slow or "too large" in verdict.discarded:
        return TOO_LARGE
    return verdict.fault or (None if verdict.validity == "valid" else "the call could not be run")


def confirmed(
    candidate: Candidate,
    run: Callable[[Call], Fault | str | None],
    proof: _Sized,
    violation: Violation,
    model: Model,
) -> tuple[Call, Violation] | str:
    """Returns the call and its fault, with how that was confirmed, or else the reason for doubt."""
    values = defaultdict(int, model)
    values |= {name: evaluate(x, values) for name, x in candidate.assumptions.formulas.items()}
    call, is_certain = candidate.case.call(values), _is_certain(candidate, values)
    seen = "a race need not show in a run" if candidate.name == "disjoint-writes" else run(call)
    if isinstance(seen, Fault) and (is_certain or seen.kind in _STRAYING):
        how = f"running it shows that {seen}"
    elif is_certain and (cause := seen or _hidden(candidate, violation)):
        how = f"confirmed on plain integers of the true widths, since {cause}"
    else:
        shapes = ", ".join(str(list(shape)) for shape in call.shapes)
        doubt = "that call runs clean" if is_certain else "tensor values decide that"
        return f"perhaps at {shapes} {violation.problem}, but {doubt}"
    if candidate.name == "no-overflow":
        proof.safe_size = most = _safe_size(candidate, values)
        how += f"; it is safe while no tensor has more than {most} elements" if most else ""
    return call, replace(violation, problem=f"{violation.problem}; {how}")


def _is_certain(candidate: Candidate, values: Model) -> bool:
    """Says whether these integers break a goal at a place that no tensor's values decide."""
    if candidate.name == "covered":  # its counterexample is one for which no iteration was found
        return True
    program, assumptions = candidate.program, candidate.assumptions
    points = [x for x in walk(program, assumptions.resolved) if x.place.is_exact]
    unknown = {x.symbol.name for x in ir.statements(program.body) if isinstance(x, ir.Bind)}
    goals = [*candidate.goals, *OBLIGATIONS[candidate.name](program, points, assumptions)]
    return any(
        all(holds(fact, values) for fact in (*goal.given, negate(goal.claim)))
        for goal in _final(goals)
        if not any(name.rstrip("'") in unknown for name in names_in(goal.claim))
    )


def _final(goals: Iterable[Goal]) -> Iterator[Goal]:
    for goal in goals:
        yield from _final(goal.fallback()) if goal.fallback else [goal]


def _hidden(candidate: Candidate, violation: Violation) -> str:
    """Says why a run can be clean in spite of this fault, if it can."""
    if candidate.name != "in-bounds" or violation.element is None:
        return ""
    name, shape, at = violation.element
    offset, count = sum(x * prod(shape[axis + 1 :]) for axis, x in enumerate(at)), prod(shape)
    given = {x.name: x for x in candidate.program.with_role("input", "mutated", "output")}
    if name not in given:
        return "" if 0 <= offset < count else "TVM's own allocations have no guard pages"
    size = given[name].dtype.itemsize
    slack = -count * size % TVMFunction.alignment
    return "alignment hides it from the guard page" if 0 <= (offset - count) * size < slack else ""


def _safe_size(candidate: Candidate, values: Model) -> int | None:
    """Returns the most elements that each tensor may have, for Z3 to show that nothing wraps."""
    known = candidate.assumptions

    def is_safe(most: int) -> bool:
        inputs, outputs = (
            tuple((shape, min(limit, most)) for shape, limit in extents)
            for extents in (known.inputs, known.outputs)
        )
        proof = Proof(candidate.name, seeks_counterexamples=False)
        prove(candidate.program, replace(known, inputs=inputs, outputs=outputs), [proof])
        return proof.status == "proved"

    counts = (prod(max(evaluate(x, values), 1) for x in shape) for shape, _ in known.extents)
    low, high = 0, max(counts, default=1)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if is_safe(middle) else (low, middle)
    return low or None
