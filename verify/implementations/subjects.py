"""The kernel under test: ours, or anyone's."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from math import prod
from typing import Any

from ... import ops
from ...codegen import KernelFault, ir
from ...codegen.llvm import threads
from ...codegen.rewriting import terms
from ...codegen.schedules.sharing import ONE_THREAD, Threads
from ...ops import Data, Operator
from ...ops.calls import Call
from ...ops.declaration.operator import as_outputs
from ...ops.declaration.signature import Slot
from ...ops.execution import Engine, plan
from ...ops.tracing import Trace
from ...reports.layouts import DENSE, EXPANDED, OFFSET, differs_from_dense
from ...reports.records import Marked
from ...shapes import DType, ShapeError
from ..fuzzing.data import Example
from ..isolation.aliasing import FLANK, AliasedMemory
from ..isolation.memory import GUARD, Memory, Placement, sealed
from ..judging.faults import Fault, FaultKind, Unsupported
from ..judging.judge import judge_input
from ..judging.outcomes import Outcome, Verdict, output_names, type_of
from ..judging.overruns import failed_bounds_test
from ..pytorch.registry import is_torch_op
from ..sources.blame import blame
from .base import Expected, Implementation, mutated_inputs, observe, returned
from .buffers import PlacedInput, tracing, writes_beside


@dataclass(frozen=True)
class Run:
    """One run of a kernel. The inputs lie between guard pages, and so does what it allocates."""

    operator: Operator
    example: Example
    inputs: Sequence[Data | None]
    """As the kernel gets them by position, with None for an optional one that is not given."""
    expected: Expected
    memory: Memory
    storages: Sequence[Data | None] = ()
    """By position too, the flat memory of each input that is not dense, with its gaps."""
    observed: dict[str, Any] = field(default_factory=dict)
    """Fields of the `Outcome` that the returned arrays do not show, such as `views`."""

    @property
    def call(self) -> Call:
        return self.example.call

    @cached_property
    def types(self) -> dict[str, tuple[tuple[int, ...], Any]]:
        """The shape and dtype of each output, by its name."""
        inputs, types = [x.name for x in self.operator.signature.inputs], self.expected or []
        return dict(zip(output_names(len(types), inputs), types, strict=True))

    def outputs(self) -> list[Data]:
        """Returns poisoned buffers of the expected types."""
        return [self.memory.allocate(name, *type_) for name, type_ in self.types.items()]


class Subject(Implementation):
    """Subclass this for a new kind of kernel. It runs in a process of its own."""

    validates = False
    """Whether it is given invalid calls too, and must refuse them."""
    alignment = 1
    """In bytes, where its buffers need more than their dtype's."""
    takes_strides = False
    """Whether it is given inputs that are not dense too."""
    takes_mixed_dtypes = False
    """Whether its invalid calls include those that break a `like=`."""
    is_native = False
    """Whether it only fills `run.outputs()`, so that it can be given aliased tensors."""

    def execute(self, run: Run) -> Any:
        """Returns the output, or a list of them. Any exception but a `Fault` refuses the call."""
        raise NotImplementedError

    def run(
        self, operator: Operator, example: Example, placement: Placement, expected: Expected
    ) -> Outcome:
        """Calls `execute` on guarded memory, and then looks at what it did to that memory."""
        if example.is_aliased:
            return self._run_aliased(operator, example, placement, expected)
        memory = Memory(placement, self.alignment)
        slots = self.slots_of(operator, example.call)
        names = [slot.name for slot in slots]
        layouts = self.layouts_of(operator, example)
        inputs = [
            PlacedInput.of(memory, name, array, layouts.get(name, DENSE))
            for name, array in zip(names, example.arrays, strict=True)
        ]
        arrays = [placed_input.array for placed_input in inputs]
        given = example.call.arguments(map(sealed, arrays) if placement.is_sealed else arrays)
        storages = example.call.arguments(placed_input.storage for placed_input in inputs)
        run = Run(operator, example, given, expected, memory, storages)
        mutated = mutated_inputs(slots, arrays)
        with tracing(memory, GUARD) if placement.is_traced else nullcontext():
            outcome = observe(self.role, lambda: returned(self.role, self.execute(run), mutated))
        for fault in writes_beside(memory):
            return replace(outcome, fault=fault)
        for name, after, before in zip(names, inputs, example.arrays, strict=True):
            for fault in judge_input(name, after.array, before, may_change=name in mutated):
                return replace(outcome, fault=fault)
            if after.has_written_gaps:
                problem = f"the kernel writes between the elements of {name}"
                return replace(outcome, fault=Fault(FaultKind.MEMORY_FAULT, problem))
        vars(outcome).update(run.observed, poison=placement.poison, inputs=names)
        return outcome

    def reproducer(self, operator: Operator, example: Example, verdict: Verdict) -> str:
        """Returns a script that shows its fault without shapeproof, if it can write one."""
        return ""

    def slots_of(self, operator: Operator, call: Call) -> Sequence[Slot]:
        return call.slots(operator.signature)

    def layouts_of(self, operator: Operator, example: Example) -> dict[str, str]:
        """Returns, by name, the example's layouts that are not dense and that it may be given."""
        slots = self.slots_of(operator, example.call) if example.layouts else ()
        return {
            slot.name: layout
            for slot, array, layout in zip(slots, example.arrays, example.layouts, strict=False)
            if self.takes_strides
            and differs_from_dense(array, layout)
            and (self.alignment == 1 if layout == OFFSET else not slot.spec.contiguous)
            and not (layout == EXPANDED and slot.spec.mutated)
        }

    def _run_aliased(
        self, operator: Operator, example: Example, placement: Placement, expected: Expected
    ) -> Outcome:
        """Values alias, so this shows only stray accesses, and an output's end left unwritten."""
        memory, call = AliasedMemory(placement, self.alignment), example.call

        def attempt() -> Outcome:
            names = [slot.name for slot in call.slots(operator.signature)]
            inputs = call.arguments(map(memory.filled, names, call.shapes, example.arrays))
            run = Run(operator, example, inputs, expected, memory)
            with memory.kept_small(), tracing(memory, FLANK):
                outputs = self.execute(run)
            for fault in writes_beside(memory):
                raise fault
            for name, output in zip(run.types, outputs, strict=True):
                last = [size - 1 for size in output.shape]
                if set(output[*last].tobytes()) == {placement.poison}:
                    marked = Marked(name, list(output.shape), "unwritten", [last])
                    problem = f"the kernel leaves {name}{last} unwritten"
                    raise Fault(FaultKind.UNWRITTEN, problem, marked)
            return Outcome(self.role, inferred=list(map(type_of, outputs)))

        return observe(self.role, attempt)


@dataclass(frozen=True)
class PythonKernel(Subject):
    """`function(*arrays, **attrs)`, which allocates its own outputs."""

    function: Callable[..., Any]
    validates: bool = True
    takes_strides = True

    def execute(self, run: Run) -> Any:
        sizes = [dtype.itemsize * prod(shape) for shape, dtype in run.expected or ()]
        with run.memory.poisoned_heap(sizes):
            return self.function(*run.inputs, **run.call.plain_attrs)


@dataclass(frozen=True)
class Compiled(Subject):
    """An operator's compute, run as `ops.run` does."""

    role: str = "the kernel"

    def execute(self, run: Run) -> Any:
        is_checked, schedule = not run.example.optimised, run.example.schedule
        engine = Engine(is_checked, partial(_allocate, run), schedule, ONE_THREAD)
        # A case runs twice. The second time it gets what only a large call would, however small.
        if run.memory.placement.side == "start":
            engine = replace(engine, threads=Threads(most=3, grain=1), streamed_bytes=0)
        try:
            with engine.active():
                result = ops.run(run.operator, *run.inputs, **run.call.attrs)
        except KernelFault as error:
            raise failed_bounds_test(str(error)) from None
        except ShapeError as error:
            # Where the kernel works out a size itself, the reference's shows that it is no limit.
            is_sized = run.expected and run.operator.statements.sizing is not None
            if error.requirement is None and not is_sized:
                raise Unsupported(str(error)) from None  # a limit on sizes, not a requirement
            raise
        except (Fault, Unsupported, MemoryError):
            raise
        except (Exception, SystemExit) as error:
            raise Fault(FaultKind.ERROR, f"building the kernel raised {blame(error)}") from None
        trace = plan(run.operator, run.call)[0]
        run.observed["guards"] = _guards(trace)
        # Each access was tested, no poison can have been read, and none is left.
        if is_checked and schedule is None and _reads_only_inputs(trace):
            poison = run.memory.placement.poison
            is_left = any(_holds_byte(output, poison) for output in as_outputs(result))
            run.observed["is_conclusive"] = not is_left
        return result


@lru_cache(maxsize=256)
def _guards(trace: Trace) -> tuple[str, ...]:
    return guards_of(trace.programs)


@lru_cache(maxsize=256)
def _reads_only_inputs(trace: Trace) -> bool:
    loads = (x for program in trace.programs for x in terms(program.body) if isinstance(x, ir.Load))
    is_one_pass = not (trace.sizing_program or any(x.teams for x in trace.programs))
    return is_one_pass and all(load.buffer.role in ("input", "local") for load in loads)


def _holds_byte(array: Data, byte: int) -> bool:
    """Returns whether some element may consist of this byte alone."""
    return bytes([byte]) * array.itemsize in array.tobytes()


def _allocate(run: Run, name: str, shape: tuple[int, ...], dtype: DType) -> Any:
    """An output that is sized wrongly must not pass for one that is too large to fuzz."""
    wanted, _ = run.types.get(name, (shape, dtype))
    if shape != wanted:
        problem = f"the kernel gives {name} the shape {list(shape)}, not {list(wanted)}"
        raise Fault(FaultKind.WRONG_SHAPE, problem)
    return run.memory.allocate(name, shape, dtype)


def kernels_of(operator: Operator) -> list[Subject]:
    """Returns what `ops.run` runs, if anything, and then the kernel from elsewhere, if any."""
    kernel = operator.statements.kernel
    foreign = [] if kernel is None else [as_subject(kernel, validates=False)]
    if operator.is_view or operator.statements.compute is not None:
        routine: Callable[[], object]
        for routine in threads.ROUTINES.values():
            routine()  # this starts LLVM, which each sandbox would otherwise do again
        return [Compiled("the compute" if foreign else "the kernel"), *foreign]
    return foreign


def as_subject(kernel: Any, validates: bool) -> Subject:
    if isinstance(kernel, Subject):
        return kernel
    if is_torch_op(kernel):
        from .torch import TorchOp

        return TorchOp(kernel, validates=validates)
    if not callable(kernel):
        raise TypeError(f"a kernel must be a function or a Subject, not {kernel!r}")
    return PythonKernel(kernel, validates)


def guards_of(programs: Sequence[ir.Program]) -> tuple[str, ...]:
    statements = (found for program in programs for found in ir.statements(program.body))
    guards = (statement for statement in statements if isinstance(statement, ir.Guard))
    return tuple({x.template: None for x in guards if x.is_requirement and not x.is_limit})
