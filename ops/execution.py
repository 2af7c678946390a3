"""Running an operator's compiled kernel on arrays."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ..codegen import KernelFault, ir, kernel
from ..shapes import ShapeError, TensorType, evaluate
from ..shapes.dtypes import as_dtype
from ..shapes.symbolic.evaluate import holds
from .arguments import as_arrays
from .calls import Call, Numbers
from .declaration.operator import Operator
from .declaration.tensor import Data
from .inference import apply_rule
from .registry import get
from .tracing import Trace, trace_for


@dataclass(frozen=True)
class Engine:
    """Which build runs, and where its outputs go. The fuzzer has engines of its own."""

    checked: bool = False
    allocate: kernel.Allocator = kernel.allocate

    @contextmanager
    def active(self) -> Iterator[None]:
        """Make `run` use this engine."""
        token = _engine.set(self)
        try:
            yield
        finally:
            _engine.reset(token)


_engine = ContextVar("engine", default=Engine())  # noqa: B039 - it is frozen


def run(operator: str | Operator, /, *inputs: Any, **attrs: Any) -> Any:
    """Run an operator's compiled kernel. Returns an array, or a tuple of several."""
    found = get(operator)
    try:
        arrays = as_arrays(found.signature, inputs)
        if any(isinstance(each, TensorType) for each in arrays):
            raise ShapeError("an input is only a type, but the kernel needs its values")
        shapes, dtypes = (each.shape for each in arrays), (as_dtype(each.dtype) for each in arrays)
        call = Call(tuple(shapes), tuple(dtypes), tuple(found.signature.parse(attrs).items()))
        trace, numbers = plan(found, call)
        outputs = _execute(trace, numbers, arrays, _engine.get())
    except ShapeError as error:
        raise error.within(found.name) from None
    return tuple(outputs) if trace.has_several_outputs else outputs[0]


def plan(operator: Operator, call: Call) -> tuple[Trace, Numbers]:
    """Check a call. Returns the trace that serves it, and the value of each symbol."""
    trace, sizes = _plan(operator, call)
    # The cache takes 0.0 and -0.0 for one call, so reals never come from it.
    has_reals = any(isinstance(each, float) for each in sizes.values())
    return trace, sizes | (operator.signature.numbers(call.attrs) if has_reals else {})


@lru_cache(maxsize=1024)
def _plan(operator: Operator, call: Call) -> tuple[Trace, Numbers]:
    structure, numbers = call.split(operator.signature)
    for name, number in numbers.items():
        if not isinstance(number, int | float):
            raise ShapeError(f"{name} must be a number for the kernel to run, not `{number}`")
    # On numbers the rule gives the clearest refusal. The trace has the last word, being proved.
    apply_rule(operator, call.tensors(), call.attrs)
    trace = trace_for(operator, structure, numbers)
    if trace.refusal is not None:
        raise ShapeError(str(trace.refusal), trace.refusal.requirement)
    for requirement in trace.recording.requirements:
        if not holds(requirement.condition, numbers):
            raise requirement.refusal()
    for slot, shape, dtype in zip(trace.slots, call.shapes, call.dtypes, strict=True):
        kernel.check_limit(slot.name, shape, dtype)
    return trace, numbers


def _execute(trace: Trace, numbers: Numbers, arrays: Sequence[Data], engine: Engine) -> list[Data]:
    if trace.operator.is_view:
        (output,) = trace.outputs
        source = arrays[0] if arrays[0].dtype.isnative else kernel.dense("the input", arrays[0])
        shape = [evaluate(size, numbers) for size in output.shape]
        kernel.check_limit("out", shape, output.dtype)
        return [source.reshape(shape)]
    if trace.program is None:
        raise ShapeError("it has a shape rule, but no kernel to run")
    inputs = [kernel.dense(slot.name, each) for slot, each in zip(trace.slots, arrays, strict=True)]
    if trace.sizing_program is not None:
        (sizes,) = _launch(trace, trace.sizing_program, numbers, inputs, engine)
        for unknown, size in zip(trace.recording.unknowns, sizes.tolist(), strict=True):
            numbers[unknown.symbol.name] = size
            if not all(holds(condition, numbers) for condition in unknown.conditions):
                raise KernelFault(f"the sizing kernel gave {size}, but the rule says {unknown}")
    numbers |= {name: evaluate(size, numbers) for name, size in trace.output_sizes.items()}
    return _launch(trace, trace.program, numbers, inputs, engine)


def _launch(
    trace: Trace, program: ir.Program, numbers: Numbers, inputs: list[Data], engine: Engine
) -> list[Data]:
    outputs = [
        engine.allocate(buffer.name, kernel.shape_of(buffer, numbers), buffer.dtype)
        for buffer in program.with_role("output")
    ]
    compiled = _compile(trace, program is trace.sizing_program, engine.checked)
    compiled.bind(numbers, engine.allocate)(*inputs, *outputs)
    return outputs


@lru_cache(maxsize=2048)
def _compile(trace: Trace, sizing: bool, checked: bool) -> kernel.Kernel:
    return kernel.Kernel(trace.programs[0 if sizing else -1], checked)
