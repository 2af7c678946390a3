"""Running an operator's compiled kernel on arrays."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from numbers import Integral
from operator import attrgetter, is_
from pickle import dumps
from typing import Any, NamedTuple

import numpy as np

from ..codegen import KernelFault, kernel, memory
from ..codegen.schedules.sharing import ALL_THREADS, Threads
from ..shapes import ShapeError, TensorType, evaluate
from ..shapes.dtypes import DType
from ..shapes.symbolic.evaluate import holds
from .arguments import as_arrays
from .calls import Call, Numbers
from .declaration.operator import PLAIN, Operator, declared
from .declaration.signature import suggestion
from .declaration.tensor import Data
from .inference import apply_rule
from .registry import get, names
from .tracing import Trace, trace_for

Runner = Callable[[kernel.Allocator, Sequence[Data]], Any]
_layout = attrgetter("__class__", "shape", "dtype", "flags.num")


@dataclass(frozen=True)
class Engine:
    """Which build runs, and where its outputs go. The fuzzer has engines of its own."""

    checked: bool = False
    allocate: kernel.Allocator = memory.allocate
    schedule: str | None = None
    """By default a checked build has the plain loops, which compile soonest; any other, the usual.

    An operator that has no schedule of this name gets its usual one.
    """
    threads: Threads = ALL_THREADS
    streamed_bytes: int = kernel.STREAMED_BYTES

    @cached_property
    def build(self) -> "_Build":
        return _Build(self.checked, self.schedule, self.threads, self.streamed_bytes)

    @contextmanager
    def active(self) -> Iterator[None]:
        """Make `run` use this engine."""
        token = _engine.set(self)
        try:
            yield
        finally:
            _engine.reset(token)


_engine = ContextVar("engine", default=Engine())  # noqa: B039 - it is frozen


def scheduled(
    name: str | None = None, *, threads: int | None = None
) -> AbstractContextManager[None]:
    """Within the block, `run` uses the schedule of this name, and at most this many threads.

    Every operator has "plain". One that has no schedule of the name uses its usual one.
    """
    names()  # the catalogue's schedules are declared with it
    known = {
        PLAIN,
        *(x for namesakes in declared.values() for op in namesakes for x in op.schedules),
    }
    if name is not None and name not in known:
        raise ValueError(f"unknown schedule {name!r}{suggestion(str(name), known)}")
    if threads is not None and (not isinstance(threads, Integral) or threads < 1):
        raise ValueError(f"threads must be a positive integer, not {threads!r}")
    engine = _engine.get()
    limit = engine.threads if threads is None else engine.threads._replace(most=int(threads))
    return replace(engine, schedule=name or engine.schedule, threads=limit).active()


def run(operator: str | Operator, /, *inputs: Any, **attrs: Any) -> Any:
    """Run an operator's compiled kernel. Returns an array, or a tuple of several."""
    found, engine = get(operator), _engine.get()
    try:
        # A small kernel takes less time than checking its call, which is therefore done once.
        stored = dumps(attrs) if attrs else b""
        checked = _checked(found, found.revision, engine.build, stored, *map(_layout, inputs))
    except Exception:  # an input is no array, or an attribute is no plain value
        checked = []
    try:
        if checked:
            return checked[0](engine.allocate, inputs)
        return _check_and_run(found, engine, inputs, attrs, checked.append)
    except ShapeError as error:
        raise error.within(found.name) from None


@lru_cache(maxsize=1024)
def _checked(*key: object) -> list[Runner]:
    """Returns the place for the runner of all calls that have this key."""
    return []


def _check_and_run(
    operator: Operator,
    engine: Engine,
    inputs: Sequence[Any],
    attrs: dict[str, Any],
    keep: Callable[[Runner], None],
) -> Any:
    """`keep` gets the runner if it can take such inputs just as they are."""
    arrays, absent = as_arrays(operator.signature, inputs)
    if any(isinstance(array, TensorType) for array in arrays):
        raise ShapeError("an input is only a type, but the kernel needs its values")
    shapes, dtypes = (array.shape for array in arrays), (DType(array.dtype) for array in arrays)
    call = Call((*shapes,), (*dtypes,), (*operator.signature.parse(attrs).items(),), absent)
    # A cache takes 0.0 and -0.0 for one call, so their text is part of the key.
    text = repr(call.attributes) if attrs else ""
    runner = _runner(operator, call, (operator.revision, text), engine.build)
    slots = call.slots(operator.signature)
    names = [slot.name for slot in slots]
    mutated = [position for position, slot in enumerate(slots) if slot.spec.mutated]
    for position in mutated:
        _require_own_memory(names, arrays, position)
    dense = arrays if operator.is_view else [*map(kernel.dense, names, arrays)]
    if not mutated and all(map(is_, dense, inputs)):
        keep(runner)
    outputs = runner(engine.allocate, dense)
    for position in mutated:
        arrays[position][...] = dense[position]  # the kernel may have had a copy
    return outputs


def plan(operator: Operator, call: Call) -> tuple[Trace, Numbers]:
    """Check a call. Returns the trace that serves it, and the value of each symbol."""
    trace, sizes = _plan(operator, operator.revision, call)
    # The cache takes 0.0 and -0.0 for one call, so reals never come from it.
    has_reals = any(isinstance(number, float) for number in sizes.values())
    return trace, sizes | (operator.signature.numbers(call.attrs) if has_reals else {})


@lru_cache(maxsize=1024)
def _plan(operator: Operator, _: int, call: Call) -> tuple[Trace, Numbers]:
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
        memory.check_limit(slot.name, shape, dtype)
    return trace, numbers


class _Build(NamedTuple):
    checked: bool
    schedule: str | None
    threads: Threads
    streamed_bytes: int


@lru_cache(maxsize=1024)
def _runner(operator: Operator, call: Call, _: object, build: _Build) -> Runner:
    """All the work of a call that does not depend on the tensors' values is done here, once."""
    trace, numbers = plan(operator, call)
    if operator.is_view:
        return _viewer(trace, numbers)
    if trace.program is None:
        raise ShapeError("it has a shape rule, but no kernel to run")

    def bind(known: Numbers) -> kernel.Launch:
        sizes = {name: evaluate(size, known) for name, size in trace.output_sizes.items()}
        compiled = _compile(trace, build.checked, build.schedule)
        return compiled.bind(known | sizes, build.threads, build.streamed_bytes)

    def size_and_launch(allocate: kernel.Allocator, inputs: Sequence[Data]) -> list[Data]:
        (sizes,), known = _sizer(trace, build.checked).bind(numbers)(allocate, inputs), {**numbers}
        for unknown, size in zip(trace.recording.unknowns, sizes.tolist(), strict=True):
            known[unknown.symbol.name] = size
            if not all(holds(condition, known) for condition in unknown.conditions):
                raise KernelFault(f"the sizing kernel gave {size}, but the rule says {unknown}")
        return bind(known)(allocate, inputs)

    launch = bind(numbers) if trace.sizing_program is None else size_and_launch
    if trace.has_several_outputs:
        return lambda allocate, arrays: tuple(launch(allocate, arrays))
    return lambda allocate, arrays: launch(allocate, arrays)[0]


def _require_own_memory(names: Sequence[str], arrays: Sequence[Data], position: int) -> None:
    """The proofs take a mutated input to overlap no other."""
    array, name = arrays[position], names[position]
    if not array.flags.writeable:
        raise ShapeError(f"{name} is mutated, so it must be writable")
    for other in range(len(arrays)):
        if other != position and np.shares_memory(array, arrays[other]):
            raise ShapeError(f"{name} is mutated, so it must not overlap {names[other]}")


def _viewer(trace: Trace, numbers: Numbers) -> Runner:
    (output,) = trace.outputs
    shape = [evaluate(size, numbers) for size in output.shape]
    memory.check_limit("out", shape, output.dtype)

    def runner(_: kernel.Allocator, arrays: Sequence[Data]) -> Any:
        source = arrays[0] if arrays[0].dtype.isnative else kernel.dense("the input", arrays[0])
        view = source.reshape(shape)
        return (view,) if trace.has_several_outputs else view

    return runner


@lru_cache(maxsize=2048)
def _compile(trace: Trace, checked: bool, schedule: str | None) -> kernel.Kernel:
    return kernel.Kernel(trace.scheduled(PLAIN if checked and not schedule else schedule), checked)


@lru_cache(maxsize=256)
def _sizer(trace: Trace, checked: bool) -> kernel.Kernel:
    return kernel.Kernel(trace.programs[0], checked)
