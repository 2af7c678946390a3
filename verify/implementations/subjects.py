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
from ..isolation.memory import Memory
from ..judging.faults import Fault, Unsupported
from ..sources.blame import blame

Type = tuple[tuple[int, ...], DType]


@dataclass(frozen=True)
class Run:
    """One run of a kernel. The inputs lie between guard pages, and so does what it allocates."""

    operator: Operator
    call: Call
    inputs: Sequence[Data]
    expected: Sequence[Type]
    """The shape and dtype that each output should have. There are none for an invalid call."""
    memory: Memory
    optimised: bool
    schedule: str | None = None

    def outputs(self) -> list[Data]:
        """Poisoned buffers of the expected types."""
        names = output_names(len(self.expected))
        return [
            self.memory.allocate(x, *each) for x, each in zip(names, self.expected, strict=True)
        ]


class Subject:
    """Subclass this for a new kind of kernel. It runs in a process of its own."""

    validates = False
    """Whether it is given invalid calls too, and must refuse them."""
    alignment = 1
    """In bytes, where its buffers need more than their dtype's."""

    def execute(self, run: Run) -> Any:
        """The output, or a list of them. Any exception refuses the call, except a `Fault`."""
        raise NotImplementedError

    def guards(self, run: Run) -> tuple[str, ...]:
        """The requirements that it checks on tensor values, if they are known."""
        return ()


@dataclass(frozen=True)
class Function(Subject):
    """`function(*arrays, **attrs)`, which allocates its own outputs."""

    function: Callable[..., Any]
    validates: bool = True

    def execute(self, run: Run) -> Any:
        sizes = [dtype.itemsize * prod(shape) for shape, dtype in run.expected]
        run.memory.poison_heap([size for size in sizes if size < 1 << 20])
        return self.function(*run.call.arguments(run.inputs), **run.call.plain_attrs)


class Compiled(Subject):
    """An operator's compute, run as `ops.run` does."""

    def execute(self, run: Run) -> Any:
        # A case runs twice. The second time it gets what only a large call would, however small.
        engine = Engine(not run.optimised, partial(_allocate, run), run.schedule, ONE_THREAD)
        if run.memory.placement.side == "start":
            engine = replace(engine, threads=Threads(most=3, grain=1), streamed_bytes=0)
        try:
            with engine.active():
                return ops.run(run.operator, *run.call.arguments(run.inputs), **run.call.attrs)
        except KernelFault as error:
            raise Fault("memory fault", str(error)) from None
        except ShapeError as error:
            # Where the kernel works out a size itself, the reference's shows that it is no limit.
            if error.requirement is None and not (
                run.expected and run.operator.statements.sizing is not None
            ):
                raise Unsupported(str(error)) from None  # a limit on sizes, not a requirement
            raise
        except (Fault, Unsupported, MemoryError):
            raise
        except Exception as error:
            raise Fault("error", f"building the kernel raised {blame(error)}") from None

    def guards(self, run: Run) -> tuple[str, ...]:
        return guards_of(plan(run.operator, run.call)[0].programs)


def _allocate(run: Run, name: str, shape: tuple[int, ...], dtype: DType) -> Data:
    """An output that is sized wrongly must not pass for one that is too large to fuzz."""
    expected = dict(zip(output_names(len(run.expected)), run.expected, strict=True))
    if name in expected and shape != expected[name][0]:
        problem = f"the kernel gives {name} the shape {list(shape)}, not {list(expected[name][0])}"
        raise Fault("wrong shape", problem)
    return run.memory.allocate(name, shape, dtype)


def subject_of(operator: Operator) -> Subject | None:
    if (kernel := operator.statements.kernel) is not None:
        return as_subject(kernel, validates=False)
    return Compiled() if operator.is_view or operator.statements.compute is not None else None


def as_subject(kernel: Any, validates: bool) -> Subject:
    if isinstance(kernel, Subject):
        return kernel
    if not callable(kernel):
        raise TypeError(f"a kernel must be a function or a Subject, not {kernel!r}")
    return Function(kernel, validates)


def guards_of(programs: Sequence[ir.Program]) -> tuple[str, ...]:
    every = (each for program in programs for each in ir.statements(program.body))
    guards = (each for each in every if isinstance(each, ir.Guard))
    return tuple(
        {each.template: None for each in guards if each.is_requirement and not each.is_limit}
    )


def output_names(count: int) -> list[str]:
    return ["out"] if count == 1 else [f"out[{position}]" for position in range(count)]
