"""The size up to which a kernel that can overflow does not."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ....shapes.symbolic.nodes import ONE, AtMost, Expr, is_expression, names_in
from ....shapes.symbolic.polynomials import add, multiply, subtract
from ...proofs.offsets.layouts import Layout
from ...proofs.programs import prove
from ...proofs.proof import Proof
from ..traces import Trace, tensors_in
from .programs import translation_of
from .values import flattened
from .verdicts import wrap_aside

_SIZES = (
    *(2**31 - gap for gap in (0, 1, 2**10, 2**12, 2**16, 2**20)),
    *(2**30 >> x for x in range(25)),
)
"""Largest first. A counter's last step, or a masked lane, keeps many a kernel just below 2^31."""
_FIRST_TRIED = 7


def safe_size(traces: Sequence[Trace]) -> int | None:
    """Returns a size up to which `no-overflow` is proved on all the paths, if it finds one.

    It bounds each int input, and the sizes, strides, span and count of each kernel's tensors.
    """
    place = 0
    for trace in traces:
        # Failing is quick and proving is not, so the likely sizes are tried in turn.
        while place < _FIRST_TRIED and not _is_safe(trace, _SIZES[place]):
            place += 1
        if place >= _FIRST_TRIED:
            place = bisect_left(_SIZES, True, place, key=partial(_is_safe, trace))
    return _SIZES[place] if place < len(_SIZES) else None


def _is_safe(trace: Trace, most: int) -> bool:
    translation, measures = translation_of(trace), list[Expr]()
    for tensor in (x for y in trace.launches for _, z in y.arguments for x in tensors_in(z)):
        last = Layout(tensor.shape, tensor.strides).offset(subtract(x, ONE) for x in tensor.shape)
        measures += [multiply(*tensor.shape), add(last, ONE), *tensor.shape, *tensor.strides]
    for value in filter(is_expression, flattened(tuple(trace.inputs.values()))):
        measures += [value, -value] if names_in(value) and value.is_Symbol else []
    within = tuple(dict.fromkeys(AtMost(measure, most) for measure in measures))
    call, proof = replace(translation.call, bounds=within), Proof("no-overflow")
    proof.seeks_counterexamples, proof.is_patient = False, False
    for walked in translation.launches:
        prove(walked.program, call, [proof])
    if proof.status != "proved" or any(walked.stop for walked in translation.launches):
        return False
    bounded = replace(translation, call=call)
    return not any(wrap_aside(bounded, position) for position in range(len(trace.launches)))
