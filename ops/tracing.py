"""An operator at one structure, with every size a symbol. This is what is proved, and what runs."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import count
from typing import Any, cast

from ..codegen import Array, Computed, Schedule, ir, recipes
from ..codegen.expressions import control
from ..codegen.expressions.values import as_value
from ..shapes import ShapeError, Size, Sizes, TensorType
from ..shapes.dtypes import DType, DTypes
from ..shapes.rules.axes import Hidden, hide_like, reveal
from ..shapes.rules.recording import Recording
from ..shapes.symbolic.evaluate import holds
from ..shapes.symbolic.nodes import AtMost, Expr, symbol
from .calls import Structure, size_names
from .declaration.operator import PLAIN, Operator, as_outputs, invoke
from .declaration.signature import Slot, with_absent
from .declaration.tensor import Tensor, type_of


class Trace:
    """The rule's result on symbols, and on demand the kernels.

    `answers` are those to the rule's first `decide` calls; any later one is answered yes. With
    `hidden`, the operator cannot see ranks, and raises `RankNeeded` if it tries. The requirement
    at the position `failing` refuses the call, as it would on numbers that break it.
    """

    def __init__(
        self,
        operator: Operator,
        structure: Structure,
        answers: tuple[bool, ...] = (),
        hidden: bool = False,
        failing: int | None = None,
    ) -> None:
        self.operator, self.structure, self.hidden = operator, structure, hidden
        self.slots = structure.slots(operator.signature)
        self.inputs = [
            Tensor(_symbolic_shape(slot.name, rank, hidden and slot.spec.takes_any_rank), dtype)
            for slot, rank, dtype in zip(self.slots, structure.ranks, structure.dtypes, strict=True)
        ]
        self.arguments = with_absent(self.inputs, structure.absent)
        template = dict(structure.attributes)
        self.numbers = operator.signature.numbers(template)
        """The numbers of the attributes, by name: symbols, or for reals, terms."""
        self.answers = list(answers)
        sizes = (size.expression for tensor in self.inputs for size in reveal(tensor.shape))
        signs = tuple(AtMost(0, size) for size in sizes)
        self.recording = Recording(set(self.numbers), premises=signs, failing=failing)
        # A method would make a cycle, which keeps each trace until the collector comes.
        self.recording.oracle = partial(_answer, self.answers, self.recording.decisions)
        self.refusal: ShapeError | None = None
        """Set if the structure is invalid whatever the sizes."""
        self.result: Any = ()
        self.attrs: Mapping[str, Any] = {}
        try:
            self.result, self.attrs = self.recording.run(
                operator.apply, self.arguments, template, hidden
            )
        except ShapeError as error:
            self.refusal = error.with_traceback(None)
        except Exception as error:
            # Numbers that meet these conditions take the same way, and may meet the same error.
            vars(error)["stated"] = (*self.premises, *self.requirements)
            raise
        self.outputs: list[TensorType] = list(map(type_of, as_outputs(self.result)))

    @property
    def has_several_outputs(self) -> bool:
        return not isinstance(self.result, Tensor)

    @property
    def premises(self) -> tuple[Expr, ...]:
        """What holds of every call that takes this way through the rule, valid or not."""
        return (*self.recording.premises, *self.recording.decisions)

    @property
    def requirements(self) -> tuple[Expr, ...]:
        return tuple(requirement.condition for requirement in self.recording.requirements)

    @cached_property
    def output_name(self) -> str:
        signature = self.operator.signature
        taken = {*(tensor.name for tensor in signature.inputs), *signature.attributes}
        return next(name for serial in count() if (name := "out" + "_" * serial) not in taken)

    @cached_property
    def output_names(self) -> list[str]:
        if self.has_several_outputs:
            return [f"{self.output_name}[{position}]" for position in range(len(self.outputs))]
        return [self.output_name]

    @cached_property
    def output_sizes(self) -> dict[str, Expr]:
        """A kernel gets its outputs' sizes as arguments. These are the rule's formulas for them."""
        return {
            name: size
            for tensor, output in zip(self.output_names, self.outputs, strict=True)
            for name, size in zip(size_names(tensor, output.rank), output.shape, strict=True)
        }

    @cached_property
    def program(self) -> ir.Program | None:
        """The kernel, if the operator has a compute."""
        if (compute := self.operator.statements.compute) is None:
            return None
        outputs = [
            Array.declare(name, _like(name, tensor.shape), type_of(tensor).dtype, "output")
            for name, tensor in zip(self.output_names, as_outputs(self.result), strict=True)
        ]

        def body(inputs: list[Array | None]) -> None:
            out = outputs if self.has_several_outputs else outputs[0]
            result = invoke(compute, [out, *inputs], self.attrs)
            if result is not None:
                for output, source in zip(outputs, as_outputs(result), strict=True):
                    if not isinstance(source, Computed):
                        raise TypeError(f"a compute returned {source!r}, not a tensor expression")
                    output.assign(source)

        return self._trace(self.operator.name, outputs, body)

    @cached_property
    def sizing_program(self) -> ir.Program | None:
        """The kernel that works out the sizes which depend on values, if there are any."""
        if not self.recording.unknowns or self.operator.statements.compute is None:
            return None
        if (sizing := self.operator.statements.sizing) is None:
            raise TypeError("a rule with an unknown size needs a sizing kernel")
        shape = [len(self.recording.unknowns)]
        sizes = Array.declare(f"{self.output_name}.sizes", shape, ir.INDEX, "output")

        def body(inputs: list[Array | None]) -> None:
            found = as_outputs(invoke(sizing, inputs, self.attrs))
            for position, size in zip(range(len(self.recording.unknowns)), found, strict=True):
                sizes[position] = as_value(size).cast(ir.INDEX)

        return self._trace(f"{self.operator.name}.sizing", [sizes], body)

    @property
    def programs(self) -> list[ir.Program]:
        return list(filter(None, (self.sizing_program, self.program)))

    def scheduled(self, name: str | None = None) -> ir.Program:
        """Returns the kernel under the schedule of that name, or else under its usual one."""
        assert self.program is not None
        declared = self.operator.schedules
        if name == PLAIN:
            return self.program
        if not declared:
            return recipes.by_default(self.program, self.operator.floats == "summed")
        function = declared[name if name in declared else next(iter(declared))]
        schedule = Schedule.of(self.program)
        invoke(function, [schedule], self.attrs)
        return schedule.finish()

    def _trace(
        self, name: str, outputs: list[Array], body: Callable[[list[Array | None]], None]
    ) -> ir.Program:
        inputs = [
            Array.declare(slot.name, tensor.shape, type_of(tensor).dtype, _role(slot))
            for slot, tensor in zip(self.slots, self.inputs, strict=True)
        ]
        # A compute can add nothing to what the proofs assume, so it gets a recording of its own.
        apart = Recording(set(self.recording.taken), dtypes_read=self.recording.dtypes_read)
        buffers = [array.buffer for array in (*inputs, *outputs)]
        with apart.active():
            arguments = with_absent(inputs, self.structure.absent)
            program = control.trace(name, buffers, self.recording.taken, lambda: body(arguments))
        if apart.requirements:
            raise TypeError(f"a compute cannot require `{apart.requirements[0]}`; the rule can")
        return program


def _answer(answers: list[bool], decisions: list[Expr], _: Expr) -> bool:
    position = len(decisions)
    answers[position:] = answers[position:] or [True]
    return answers[position]


@lru_cache(maxsize=2048)
def _cached(operator: Operator, _: int, structure: Structure, answers: tuple[bool, ...]) -> Trace:
    return Trace(operator, structure, answers)


def trace_for(operator: Operator, structure: Structure, numbers: Mapping[str, int]) -> Trace:
    """Returns the trace that takes the branches which these numbers take."""
    answers: tuple[bool, ...] = ()
    while True:
        trace = _cached(operator, operator.revision, structure, answers)
        taken = [holds(decision, numbers) for decision in trace.recording.decisions]
        if all(taken[len(answers) :]):
            return trace
        answers = (*trace.answers[: taken.index(False, len(answers))], False)


def all_traces(operator: Operator, structure: Structure, hidden: bool = False) -> Iterator[Trace]:
    """Yields one trace for each way through the rule's `decide` calls."""
    waiting: list[tuple[bool, ...]] = [()]
    while waiting:
        answers = waiting.pop()
        trace = Trace(operator, structure, answers, hidden)
        later = range(len(answers), len(trace.answers))
        waiting += [(*trace.answers[:position], False) for position in later]
        yield trace


def other_dtypes(trace: Trace, dtypes_of: Callable[[Slot], DTypes]) -> Iterator[Structure]:
    """Yields the structure at each dtype of each input whose dtype was read."""
    for position, slot in enumerate(trace.slots):
        is_read = trace.structure.dtypes[position] in trace.recording.dtypes_read
        if slot.leader == position and is_read:
            yield from (with_dtype(trace, position, dtype) for dtype in dtypes_of(slot))


def with_dtype(trace: Trace, leader: int, dtype: DType) -> Structure:
    pairs = zip(trace.slots, trace.structure.dtypes, strict=True)
    dtypes = tuple(dtype if slot.leader == leader else old for slot, old in pairs)
    return replace(trace.structure, dtypes=dtypes)


def _role(slot: Slot) -> ir.Role:
    return "mutated" if slot.spec.mutated else "input"


def _symbolic_shape(tensor: str, rank: int, hidden: bool) -> Sizes:
    sizes = tuple(map(Size, map(symbol, size_names(tensor, rank))))
    return cast(Sizes, Hidden(sizes, tensor)) if hidden else sizes


def _like(tensor: str, shape: Sizes) -> Sizes:
    return hide_like(_symbolic_shape(tensor, len(reveal(shape)), hidden=False), shape)
