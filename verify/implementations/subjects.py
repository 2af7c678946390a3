"""The kernel under test: ours, or anyone's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any

from ... import ops
from ...codegen import KernelFault, ir
from ...codegen.schedules.sharing import ONE_THREAD, Threads
from ...ops import Data, Operator
from ...ops.calls import Call
from ...ops.execution import Engine, plan
from ...shapes import DType, ShapeError
from ..fuzzing.data import Example
from ..isolation.memory import Memory, Placement, sealed
from ..judging.faults import Fault, FaultKind, Unsupported
from ..judging.judge import judge_input
from ..judging.outcomes import Outcome, output_names
from ..sources.blame import blame
from .base import Expected, Implementation, mutated_inputs, observe, returned


@dataclass(frozen=True)
class Run:
    """One run of a kernel. The inputs lie between guard pages, and so does what it allocates."""

    operator: Operator
    example: Example
    inputs: Sequence[Data | None]
    """As the kernel gets them by position, with None for an optional one that is not given."""
    expected: Expected
    memory: Memory

    @property
    def call(self) -> Call:
        return self.example.call

    @property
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

    def execute(self, run: Run) -> Any:
        """Returns the output, or a list of them. Any exception but a `Fault` refuses the call."""
        raise NotImplementedError

    def guards(self, run: Run) -> tuple[str, ...]:
        """Returns the requirements that it checks on tensor values, if they are known."""
        return ()

    def run(
        self, operator: Operator, example: Example, placement: Placement, expected: Expected
    ) -> Outcome:
        """Calls `execute` on guarded memory, and then looks at what it did to that memory."""
        memory = Memory(placement, self.alignment)
        names = [slot.name for slot in example.call.slots(operator.signature)]
        arrays = list(map(memory.copy, names, example.arrays))
        given = map(sealed, arrays) if placement.is_sealed else arrays
        run = Run(operator, example, example.call.arguments(given), expected, memory)
        mutated = mutated_inputs(operator, example, arrays)
        outcome = observe(self.role, lambda: returned(self.role, self.execute(run), mutated))
        if place := memory.overrun():
            return replace(
                outcome, fault=Fault(FaultKind.MEMORY_FAULT, f"the kernel writes {place}")
            )
        for name, after, before in zip(names, arrays, example.arrays, strict=True):
            for fault in judge_input(name, after, before, may_change=name in mutated):
                return replace(outcome, fault=fault)
        guards = self.guards(run) if outcome.accepts else ()
        return replace(outcome, guards=guards, poison=placement.poison)


@dataclass(frozen=True)
class PythonKernel(Subject):
    """`function(*arrays, **attrs)`, which allocates its own outputs."""

    function: Callable[..., Any]
    validates: bool = True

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
                return ops.run(run.operator, *run.inputs, **run.call.attrs)
        except KernelFault as error:
            raise Fault(FaultKind.MEMORY_FAULT, str(error)) from None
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

    def guards(self, run: Run) -> tuple[str, ...]:
        return guards_of(plan(run.operator, run.call)[0].programs)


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
        return [Compiled("the compute" if foreign else "the kernel"), *foreign]
    return foreign


def as_subject(kernel: Any, validates: bool) -> Subject:
    if isinstance(kernel, Subject):
        return kernel
    if not callable(kernel):
        raise TypeError(f"a kernel must be a function or a Subject, not {kernel!r}")
    return PythonKernel(kernel, validates)


def guards_of(programs: Sequence[ir.Program]) -> tuple[str, ...]:
    statements = (found for program in programs for found in ir.statements(program.body))
    guards = (statement for statement in statements if isinstance(statement, ir.Guard))
    return tuple({x.template: None for x in guards if x.is_requirement and not x.is_limit})
