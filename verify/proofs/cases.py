"""The cases of a proof: one for each structure, with what may be assumed in it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

from ...codegen import ir
from ...ops.calls import Call, Structure, size_names
from ...ops.tracing import Trace, all_traces
from ...shapes import DType
from ...shapes.limits import INT64_MAX, INT64_MIN
from ...shapes.symbolic.nodes import (
    All,
    AtMost,
    Equal,
    Expr,
    Max,
    Unequal,
    is_expression,
    memoised,
    names_in,
    substitute,
    symbol,
)
from ...shapes.symbolic.polynomials import multiply
from ..scopes.domain import Domain
from .walk import Point, walk

Model = Mapping[str, int]
Extent = tuple[tuple[Expr, ...], int]
"""The sizes of a tensor, and the most elements that it may have."""


@dataclass(frozen=True)
class Goal:
    """A claim that must follow from what is given."""

    claim: Expr
    given: tuple[Expr, ...]
    explain: Callable[[Model], "Fault | None"]
    """What goes wrong at values that break the claim; None if that shows no fault after all."""
    excuse: str = ""
    """If set, a claim that is not shown is `skipped` for this reason."""
    has_outputs: bool = True
    """Whether the outputs exist yet, so that the limit may be assumed of them."""


@dataclass(frozen=True)
class Fault:
    problem: str
    element: tuple[str, list[int], list[int]] | None = None
    """A tensor's name and shape, and the position that is out of range or unwritten."""


class Case:
    """One way through a rule at one structure."""

    def __init__(self, trace: Trace, pinned: Mapping[str, object], hidden: bool = False) -> None:
        self.trace, self.hidden, self.pinned = trace, hidden, pinned
        slots = zip(trace.slots, trace.structure.ranks, strict=True)
        self.shapes = [tuple(map(symbol, size_names(slot.name, rank))) for slot, rank in slots]
        self.attributes = [each for each in trace.numbers.values() if is_expression(each)]
        self.symbols = [*(size for shape in self.shapes for size in shape), *self.attributes]
        self.requirements = tuple(each.condition for each in trace.recording.requirements)
        self.premises = (
            *(AtMost(0, size) for shape in self.shapes for size in shape),
            *(Equal(each, pinned[each.name]) for each in self.symbols if each.name in pinned),
            *trace.recording.decisions,
        )
        """What holds of every call on this path, valid or not."""
        self.ranges = tuple(x for each in trace.recording.unknowns for x in each.conditions)
        self.facts = (*self.premises, *self.requirements, *self.ranges)

    def resolved(self, expression: Expr) -> Expr:
        """An expression of a kernel, with the rule's formulas for the outputs' sizes."""
        return substitute(expression, self.trace.output_sizes)

    def walk(self, program: ir.Program) -> list[Point]:
        return list(walk(program, self.resolved))

    @cached_property
    def points(self) -> list[list[Point]]:
        """The accesses and index expressions of each of the unscheduled programs."""
        return [self.walk(program) for program in self.trace.programs]

    @cached_property
    def extents(self) -> list[Extent]:
        """The tensors that the limit applies to."""
        tensors = [*zip(self.shapes, self.trace.structure.dtypes, strict=True)]
        tensors += [(output.shape, output.dtype) for output in self.trace.outputs]
        return [(shape, INT64_MAX // dtype.itemsize) for shape, dtype in tensors]

    @cached_property
    def without_outputs(self) -> "Case":
        """The same, with the limit on the inputs alone."""
        case = Case(self.trace, self.pinned, self.hidden)
        case.extents = self.extents[: len(self.shapes)]
        return case

    @cached_property
    def single_limits(self) -> tuple[Expr, ...]:
        """What the limit says about each number alone."""
        sizes = (AtMost(size, most) for shape, most in self.extents for size in shape)
        return (*map(fits_int64, self.attributes), *sizes)

    def product_limits(self, names: frozenset[str]) -> tuple[Expr, ...]:
        """What the limit says about whole tensors, and about their axes that `names` determine."""
        return tuple(x for extent in self.extents for x in _product_limits(extent, names))

    @cached_property
    def limits(self) -> tuple[Expr, ...]:
        """The limit itself, which `ops.run` enforces, and all else that makes numbers a call."""
        return (*self.single_limits, *map(_whole_limit, self.extents), *self.no_codes())

    def call(self, model: Model) -> Call:
        reals = {name: self.pinned.get(name, 1.0) for name in self.trace.numbers}
        numbers = reals | {each.name: model.get(each.name, 0) for each in self.symbols}
        return self.trace.structure.call(self.trace.operator.signature, numbers)

    def no_codes(self) -> Iterator[Expr]:
        """A number that is a code belongs to another structure."""
        codes = self.trace.operator.signature.codes(dict(self.trace.structure.attributes))
        return (Unequal(symbol(name), code) for name in codes for code in codes[name])


@memoised
def fits_int64(value: Expr) -> Expr:
    return All(AtMost(INT64_MIN, value), AtMost(value, INT64_MAX))


@memoised
def _product_limits(extent: Extent, names: frozenset[str]) -> tuple[Expr, ...]:
    shape, most = extent
    inside = [size for size in shape if names_in(size) <= names]
    return tuple(AtMost(multiply(*sizes), most) for sizes in (inside, shape) if len(sizes) > 1)


@memoised
def _whole_limit(extent: Extent) -> Expr:
    shape, most = extent
    return AtMost(multiply(*(Max(size, 1) for size in shape)), most)


def cases(domain: Domain, hidden: bool = False) -> Iterator[Case]:
    """The cases that have not been refused outright.

    Other dtypes are tried only for inputs whose dtype was read while the case was in use: code
    that never looks at a dtype acts alike for all of them.
    """
    pinned = domain.pinned_numbers()
    for first in domain.structures(hidden=hidden):
        waiting, done = [first], set[tuple[DType | None, ...]]()
        for structure in waiting:
            # None stands for every dtype: the narrowest was there, and was not read.
            if done.isdisjoint(product(*((each, None) for each in structure.dtypes))):
                read: set[DType] = set()
                for trace in all_traces(domain.operator, structure, hidden):
                    if trace.refusal is None:
                        yield Case(trace, pinned, hidden)
                    read |= trace.recording.dtypes_read
                    waiting += other_dtypes(domain, trace)
                pairs = zip(structure.dtypes, first.dtypes, strict=True)
                done.add(tuple(None if x == y and x not in read else x for x, y in pairs))


def other_dtypes(domain: Domain, trace: Trace) -> Iterator[Structure]:
    present = trace.structure.dtypes
    for position, slot in enumerate(trace.slots):
        if slot.leader == position and present[position] in trace.recording.dtypes_read:
            for dtype in domain.dtypes_of(slot):
                pairs = zip(trace.slots, present, strict=True)
                dtypes = tuple(dtype if each.leader == position else old for each, old in pairs)
                yield replace(trace.structure, dtypes=dtypes)
