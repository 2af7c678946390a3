"""The one judge. It runs nothing: it gets what implementations did, and yields their faults."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import numpy as np

from ...ops import Data, Inference
from ...reports.records import Marked
from ...shapes import TensorType
from ...shapes.symbolic.evaluate import evaluate, holds
from ...shapes.symbolic.nodes import Expr, names_in
from .faults import Fault, FaultKind
from .outcomes import Outcome, output_names, type_of
from .tolerance import EXACT, Tolerance
from .types import mismatch, show_types
from .views import judge_views

_MOST_MARKED = 256


def judge(*runs: Outcome, against: Outcome, tolerance: Tolerance = EXACT) -> Iterator[Fault]:
    """Yields the faults of one implementation's runs of one call, the most basic first.

    `against` is taken to be right, as far as it goes: it may hold a refusal, types or values. One
    that passed over the call says nothing, and the runs must then only agree with each other.
    """
    for run in runs:
        if fault := run.fault or _of_validity(run, against) or _of_types(run, against):
            yield fault
            return
    if not runs or any(run.outputs is None for run in runs):
        return
    if unwritten := list(_unwritten(runs)):
        yield from unwritten
    elif against.outputs is not None:
        faults = (list(_of_values(run, against, tolerance)) for run in runs)
        yield from next(filter(None, faults), [])
    else:
        problem = f"two runs differ, so {runs[0].name} reads memory that is not its own, or not set"
        for run in runs[1:]:
            for fault in judge(run, against=runs[0], tolerance=tolerance):
                yield Fault(FaultKind.MEMORY_FAULT, f"{problem}: {fault}", fault.marked)


def judge_inference(inference: Outcome, kernel: Outcome) -> Iterator[Fault]:
    """Yields the faults of a fake function, or the like, against the kernel that it stands for."""
    for fault in judge(inference, against=kernel):
        if fault is inference.fault or fault.kind == FaultKind.ACCEPTED:
            yield fault
        else:
            reason = "" if inference.refusal is None else f": {inference.refusal}"
            yield fault.retold(fault.problem + reason, FaultKind.DISAGREES)
        return
    if inference.views is not None and kernel.views is not None and kernel.outputs is not None:
        shapes = [output.shape for output in kernel.outputs]
        names = [*kernel.inputs, *output_names(len(shapes), kernel.inputs)]
        yield from judge_views(inference.name, inference.views, kernel.views, shapes, names)


def judge_rule(rule: Inference, run: Outcome) -> Iterator[Fault]:
    """Yields where a rule's types differ from a run's.

    A size that depends on values may be any within its bounds, but the same everywhere.
    """
    outputs = zip(rule.outputs, run.outputs or [], strict=False)
    sizes = (x for stated, array in outputs for x in zip(stated.shape, array.shape, strict=False))
    found = {size.name: actual for size, actual in sizes if size.is_Symbol}
    yield from judge(run, against=as_outcome(rule.outputs, found))
    for unknown in rule.unknowns:
        if any(names_in(x) <= found.keys() and not holds(x, found) for x in unknown.conditions):
            problem = f"the rule says {unknown}, but {run.name} gives {found[unknown.symbol.name]}"
            yield Fault(FaultKind.WRONG_SHAPE, problem)


def as_outcome(
    types: Sequence[TensorType], sizes: Mapping[str, int], name: str = "the rule"
) -> Outcome:
    """Returns a rule's answer. A size with a symbol that `sizes` lacks is unknown."""

    def value(size: Expr) -> int | None:
        if size.is_Integer:
            return int(size.p)
        return evaluate(size, sizes) if names_in(size) <= sizes.keys() else None

    return Outcome(name, inferred=[(list(map(value, x.shape)), x.dtype.name) for x in types])


def judge_input(name: str, after: Data, before: Data, may_change: bool) -> Iterator[Fault]:
    if (after.shape, after.dtype) != (before.shape, before.dtype):
        problem = f"the kernel makes its input {name} a {show_types([type_of(after)])}"
        yield Fault(FaultKind.MODIFIED_INPUT, problem)
    elif not may_change and after.tobytes() != before.tobytes():
        marked = _mark(name, (_bytes(after) != _bytes(before)).any(-1), "modified")
        problem = f"the kernel overwrites {name}{marked.positions[0]}"
        yield Fault(FaultKind.MODIFIED_INPUT, problem, marked)


def wrong_value(name: str, got: Data, wanted: Data, wrong: Data) -> Fault:
    """Returns the fault of the elements in the mask `wrong`."""
    marked = _mark(name, wrong, "wrong")
    at = tuple(marked.positions[0])
    problem = f"{name}{list(at)} is {got[at]!s}, but should be {wanted[at]!s}"
    return Fault(FaultKind.WRONG_VALUE, problem, marked)


def _of_validity(run: Outcome, against: Outcome) -> Fault | None:
    if run.refusal is not None and against.accepts:
        problem = f"{_saying(run, 'refuse')} a call that {_saying(against, 'accept')}"
        return Fault(FaultKind.REFUSED, problem)
    if run.accepts and against.refusal is not None:
        does = _saying(run, "accept") if run.inferred is None else f"{run.name} gives {run} for"
        return Fault(FaultKind.ACCEPTED, f"{does} a call that {_saying(against, 'refuse')}")
    return None


def _saying(outcome: Outcome, verb: str) -> str:
    return f"{outcome.name} {verb}" + "s" * (" and " not in outcome.name)


def _of_types(run: Outcome, against: Outcome) -> Fault | None:
    # The sentence starts with the side that only infers, if there is one.
    first, second = (run, against) if run.outputs is None else (against, run)
    stated, actual = first.types, second.types
    if stated is None or actual is None or stated == actual:
        return None
    if not (what := mismatch(stated, actual)):
        return None
    problem = f"{first.name} gives {len(stated)} outputs, but {second.name} {len(actual)}"
    if what != "count":
        pairs = zip(output_names(len(stated)), stated, actual, strict=True)
        name, said, given = next(pair for pair in pairs if mismatch(pair[1:2], pair[2:]))
        problem = f"{first.name} says {name} is {show_types([said])}"
        problem += f", but {second.name} gives {show_types([given])}"
    fault = Fault(FaultKind.WRONG_DTYPE if what == "dtype" else FaultKind.WRONG_SHAPE, problem)
    fault.symptom = f"wrong {what}"
    return fault


def _unwritten(runs: Sequence[Outcome]) -> Iterator[Fault]:
    """An element that holds the poison of each run was never written."""
    first, last = runs[0], runs[-1]
    pairs = zip(first.results.items(), last.outputs or [], strict=False)
    for (name, one), other in pairs if first.poison != last.poison else ():
        if type_of(one) == type_of(other) and one.tobytes() != other.tobytes():
            kept = ((_bytes(one) == first.poison) & (_bytes(other) == last.poison)).all(-1)
            if kept.any():
                marked = _mark(name, kept, "unwritten")
                problem = f"{first.name} leaves {name}{marked.positions[0]} unwritten"
                yield Fault(FaultKind.UNWRITTEN, problem, marked)


def _of_values(run: Outcome, against: Outcome, tolerance: Tolerance) -> Iterator[Fault]:
    pairs = zip(run.results.items(), against.results.values(), strict=True)
    for position, ((name, got), wanted) in enumerate(pairs):
        if got.tobytes() == wanted.tobytes():
            continue
        if (wrong := tolerance.differs(got, wanted, position)).any():
            fault = wrong_value(name, got, wanted, wrong)
            fault.elements, rounded = (position, wrong), Tolerance("rounded", tolerance.inputs)
            if tolerance.floats == "exact" and not rounded.differs(got, wanted, position).any():
                fault.problem += (
                    " (if only rounding differs, the operator can declare floats='rounded')"
                )
            yield fault


def _mark(name: str, mask: Data, reason: Literal["wrong", "unwritten", "modified"]) -> Marked:
    return Marked(name, list(mask.shape), reason, np.argwhere(mask)[:_MOST_MARKED].tolist())


def _bytes(array: Data) -> Data:
    return np.frombuffer(array.tobytes(), np.uint8).reshape(*array.shape, array.itemsize)
