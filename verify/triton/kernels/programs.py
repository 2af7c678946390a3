"""From the launches of a path to a `Program` for each, and what may be assumed of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import permutations
from typing import NamedTuple

from triton.runtime.jit import get_jit_fn_file_line

from ....codegen import ir
from ....shapes.symbolic.nodes import All, Any, AtMost, Equal, Expr, is_expression, names_in, symbol
from ....shapes.symbolic.polynomials import multiply
from ...proofs.goals import Strided
from ...proofs.offsets.layouts import Layout
from ...proofs.offsets.questions import shows
from ..traces import Launch, Output, Tensor, Trace, tensors_in
from .arguments import argument
from .memory import buffer_of
from .recorder import Aside, Findings, Recorder
from .values import Line, UnmodelledError, flattened
from .walker import walk

_MOST_AXES_PERMUTED = 3
_MOST_KEPT = 256


class Walked(NamedTuple):
    program: ir.Program
    recorder: Recorder
    stop: str
    """What is not modelled, if the program has only the accesses that come before it."""


@dataclass
class Translation:
    launches: list[Walked]
    call: Strided
    findings: Findings

    def writing(self, output: Output) -> ir.Program:
        """Returns the program that has to write an output: the launches before it, and PyTorch."""
        body = [x for walked in self.launches[: output.launches] for x in walked.program.body]
        buffer = buffer_of(output.name, output.tensor, "output")
        return ir.Program(output.name, (buffer,), (*map(_filling, output.written), *body))

    def needed_asides(self, position: int) -> Iterator[tuple[Aside, str]]:
        """Yields those of a launch that come back to be used, with the place of the use."""
        recorders = [walked.recorder for walked in self.launches[position:]]
        uses = dict(use for recorder in recorders for use in recorder.needed.items())
        for name in (waiting := sorted(uses)):
            asides = (aside for x in recorders for aside in x.asides.get(name, ()))
            for wrap in (wrap for aside in asides for wrap in aside.wraps):
                if wrap.through and wrap.through not in uses:
                    uses[wrap.through] = uses[name]
                    waiting.append(wrap.through)
            yield from ((aside, uses[name]) for aside in recorders[0].asides.get(name, ()))


_LATEST: list[tuple[Trace, Translation]] = []


def translation_of(trace: Trace) -> Translation:
    """A trace is walked once, for all its obligations."""
    for known, translation in _LATEST:
        if known is trace:
            return translation
    _LATEST[:] = [(trace, _translated(trace)), *_LATEST[:_MOST_KEPT]]
    return _LATEST[0][1]


def _translated(trace: Trace) -> Translation:
    tables: dict[str, Expr] = {}
    findings = Findings(_assumptions(trace, tables), tables)
    walked = [_walked(launch, findings) for launch in trace.launches]
    inputs = (x for value in trace.inputs.values() for x in tensors_in(value))
    apart = (_without_overlap(x) for x in inputs if x.memory.name in findings.written)
    call = replace(
        findings.call,
        facts=(*trace.facts, *findings.requirements),
        exclusions=(*trace.details, *findings.powers),
        typical=tuple(apart),
    )
    for position, (program, recorder, stop) in enumerate(walked):
        for claim, known, construct in recorder.needs if not stop else ():
            if not shows(claim, (*call.facts, *known), call, tries_hard=True):
                walked[position] = Walked(replace(program, body=()), recorder, construct)
    return Translation(walked, call, findings)


def _walked(launch: Launch, findings: Findings) -> Walked:
    recorder, stop = Recorder(findings, launch.grid), ""
    recorder.line, before = Line(*get_jit_fn_file_line(launch.kernel)), set(findings.written)
    had_wraps = set(findings.may_hold_wraps)
    recorder.needed = dict.fromkeys(launch.origins, launch.place)
    try:
        pairs = zip(launch.kernel.params, launch.arguments, strict=True)
        walk(recorder, launch.kernel, {x: argument(recorder, own, y) for own, (x, y) in pairs})
    except UnmodelledError as error:
        stop = str(error)
    except Exception as error:  # such as a call that Triton itself would refuse
        stop = f"{recorder.describe('this use of the language')} ({error!r})"
    if stop:
        passed = (x for _, value in launch.arguments for x in tensors_in(value))
        findings.written |= {tensor.memory.name for tensor in passed}
    # If it stores to memory whose integers it loads, those are arbitrary after all.
    is_stale = {tensor.memory.name for tensor in recorder.loaded} & (findings.written - before)
    if is_stale or recorder.read & (findings.may_hold_wraps - had_wraps):
        return _walked(launch, findings)
    return Walked(ir.Program(launch.kernel.__name__, (), recorder.body()), recorder, stop)


def _assumptions(trace: Trace, tables: dict[str, Expr]) -> Strided:
    leaves = flattened(tuple(trace.inputs.values()))
    tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
    sizes = _names(*(x for y in tensors for x in y.shape), *filter(is_expression, leaves))
    strides = _names(*(x for tensor in tensors for x in (*tensor.strides, tensor.offset)))
    stated = _names(*trace.facts, *trace.details, *trace.limits)
    others = [x for x in stated if x not in {*sizes, *strides, *trace.powers, *trace.usual}]
    contiguous = (
        All(*(Equal(x, multiply(*y.shape[axis + 1 :])) for axis, x in enumerate(y.strides)))
        for y in tensors
    )
    return Strided(
        trace.facts,
        exclusions=trace.details,
        bounds=trace.limits,
        sizes=(*sizes, *others),
        strides=tuple(name for name in strides if name not in sizes),
        preferences=(*(AtMost(1, size) for x in tensors for size in x.shape), *contiguous),
        usual=trace.usual,
        tables=tables,
    )


def _names(*expressions: Expr) -> list[str]:
    return list(dict.fromkeys(x for own in expressions for x in sorted(names_in(own))))


def _without_overlap(tensor: Tensor) -> Expr:
    """Returns a condition under which no two of a tensor's coordinates are one element."""
    axes = tuple(range(len(tensor.shape)))
    orders = permutations(axes) if len(axes) <= _MOST_AXES_PERMUTED else (axes, axes[::-1])
    layouts = (
        Layout(tuple(tensor.shape[x] for x in order), tuple(tensor.strides[x] for x in order))
        for order in orders
    )
    return Any(*(layout.is_nested() for layout in layouts), AtMost(multiply(*tensor.shape), 1))


def _filling(tensor: Tensor) -> ir.Statement:
    at = [symbol(f"filled {axis}") for axis in range(len(tensor.shape))]
    offset = Layout(tensor.shape, tensor.strides).offset(at)
    statement: ir.Statement = ir.Store(
        buffer_of("filled", tensor), (offset,), ir.Constant(0, ir.INDEX)
    )
    for variable, extent in zip(reversed(at), reversed(tensor.shape), strict=True):
        statement = ir.Loop(variable, extent, (statement,))
    return statement
