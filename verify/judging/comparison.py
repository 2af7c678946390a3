"""Comparing what the rule, the kernel and the reference said. Each function raises a Fault."""

from collections.abc import Sequence
from math import prod
from typing import Literal

import numpy as np

from ...ops import Data, Inference
from ...ops.declaration.operator import Floats
from ...reports.records import Marked
from ...shapes import TensorType
from ...shapes.symbolic.evaluate import evaluate, holds
from ...shapes.symbolic.nodes import names_in
from ..implementations.subjects import output_names
from .faults import Fault

_ROUNDED = {2: 2e-3, 4: 1e-5, 8: 1e-12}
_MOST_MARKED = 256


def compare_types(rule: Inference, outputs: Sequence[Data], who: str) -> None:
    """A size that depends on values may be any within its bounds, but the same everywhere."""
    if len(outputs) != len(rule.outputs):
        problem = f"the rule gives {len(rule.outputs)} outputs, but the {who} {len(outputs)}"
        raise Fault("wrong shape", problem)
    pairs = list(zip(rule.outputs, outputs, strict=True))
    sizes = (x for stated, array in pairs for x in zip(stated.shape, array.shape, strict=False))
    found = {size.name: actual for size, actual in sizes if size.is_Symbol}
    for name, (stated, array) in zip(output_names(len(pairs)), pairs, strict=True):
        known = zip(stated.shape, array.shape, strict=False)
        is_off = any(names_in(x) <= found.keys() and evaluate(x, found) != y for x, y in known)
        if (is_off := is_off or stated.rank != array.ndim) or stated.dtype != array.dtype:
            said = f"the rule says {name} is {show_type(stated)}"
            kind = "wrong shape" if is_off else "wrong dtype"
            raise Fault(kind, f"{said}, but the {who} gives {_type(array)}")
    for unknown in rule.unknowns:
        if any(names_in(x) <= found.keys() and not holds(x, found) for x in unknown.conditions):
            size = found[unknown.symbol.name]
            raise Fault("wrong shape", f"the rule says {unknown}, but the {who} gives {size}")


def compare_values(
    got: Sequence[Data], wanted: Sequence[Data], floats: Floats, inputs: Sequence[Data]
) -> None:
    for name, array, answer in zip(output_names(len(got)), got, wanted, strict=True):
        if array.shape != answer.shape or array.dtype != answer.dtype:
            kind = "wrong dtype" if array.shape == answer.shape else "wrong shape"
            raise Fault(kind, f"{name} is {_type(array)}, but should be {_type(answer)}")
        if (
            array.tobytes() != answer.tobytes()
            and (wrong := differs(array, answer, floats, inputs)).any()
        ):
            marked = mark(name, wrong, "wrong")
            at = tuple(marked.positions[0])
            problem = f"{name}{list(at)} is {array[at]!s}, but should be {answer[at]!s}"
            if floats == "exact" and not differs(array, answer, "rounded", inputs).any():
                problem += " (if only rounding differs, the operator can declare floats='rounded')"
            raise Fault("wrong value", problem, marked)


def compare_runs(runs: Sequence[Sequence[Data]], poisons: Sequence[int]) -> None:
    """An element that holds the poison of each run was never written."""
    for name, *arrays in zip(output_names(len(runs[0])), *runs, strict=False):
        if arrays[0].shape == arrays[1].shape and arrays[0].tobytes() != arrays[1].tobytes():
            first, second = (_bytes(x) == poison for x, poison in zip(arrays, poisons, strict=True))
            if (unwritten := first.all(-1) & second.all(-1)).any():
                marked = mark(name, unwritten, "unwritten")
                problem = f"the kernel leaves {name}{marked.positions[0]} unwritten"
                raise Fault("unwritten output", problem, marked)


def compare_input(name: str, after: Data, before: Data) -> None:
    if after.shape != before.shape or after.dtype != before.dtype:
        raise Fault("modified input", f"the kernel makes its input {name} a {_type(after)}")
    if after.tobytes() != before.tobytes():
        marked = mark(name, (_bytes(after) != _bytes(before)).any(-1), "modified")
        raise Fault("modified input", f"the kernel overwrites {name}{marked.positions[0]}", marked)


def mark(name: str, mask: Data, reason: Literal["wrong", "unwritten", "modified"]) -> Marked:
    return Marked(name, list(mask.shape), reason, np.argwhere(mask)[:_MOST_MARKED].tolist())


def show_type(stated: TensorType) -> str:
    # SymPy takes long to print a number.
    return f"{stated.dtype.name}{[size.p if size.is_Integer else size for size in stated.shape]}"


def differs(got: Data, wanted: Data, floats: Floats, inputs: Sequence[Data]) -> Data:
    """NaN equals NaN, and the sign of a zero is ignored."""
    if got.dtype.kind == "b":
        return np.asarray(got.view(np.uint8) != wanted)
    if got.dtype.kind != "f":
        return np.asarray(got != wanted)
    with np.errstate(all="ignore"):
        left, right = got.astype(np.float64), wanted.astype(np.float64)
        is_same = (left == right) | (np.isnan(left) & np.isnan(right))
        is_near = np.isfinite(right) & (abs(left - right) <= tolerance(wanted, floats, inputs))
    return np.asarray(~(is_same | is_near))


def tolerance(wanted: Data, floats: Floats, inputs: Sequence[Data]) -> Data | float:
    if floats == "exact":
        return 0.0
    sizes = np.abs(wanted.astype(np.float64))
    reals = [each for each in inputs if each.dtype.kind == "f"]
    coarsest = min((each.dtype for each in (wanted, *reals)), key=lambda dtype: dtype.itemsize)
    if floats == "rounded":
        return np.asarray(_ROUNDED[coarsest.itemsize] * (1 + sizes))
    epsilon, largest = (
        float(np.finfo(coarsest).eps),
        float(sizes.max(initial=0, where=sizes < np.inf)),
    )
    if coarsest.itemsize == 2:
        return 4 * epsilon * largest  # a share of all the terms would hide a whole one
    terms = sum(
        float(np.abs(each).sum(dtype=np.float64, where=np.isfinite(each))) for each in reals
    )
    # A running sum rounds once a term, and equal terms round alike. Small integers never do.
    is_exact = largest * epsilon < 2**-8 and np.array_equal(sizes, sizes.round(), equal_nan=True)
    roundings = 64 if is_exact else 64 + _count_of_terms(inputs) / wanted.size / 8
    return epsilon * (roundings * largest + 4 * terms)


def _count_of_terms(inputs: Sequence[Data]) -> int:
    try:
        return prod(np.broadcast_shapes(*(each.shape for each in inputs)))
    except ValueError:
        return max(each.size for each in inputs)


def _bytes(array: Data) -> Data:
    return np.frombuffer(array.tobytes(), np.uint8).reshape(*array.shape, array.itemsize)


def _type(array: Data) -> str:
    return f"{array.dtype}{list(array.shape)}"
