"""The cases of an operator's proof: one for each structure, with what may be assumed in it."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from ...codegen import ir
from ...ops import Operator, Real
from ...ops.calls import Call, Structure, size_names
from ...ops.declaration.signature import Signature
from ...ops.tracing import Trace, all_traces, other_dtypes
from ...shapes import DType
from ...shapes.errors import SymbolicBranch
from ...shapes.symbolic.nodes import Equal, Unequal, is_expression, symbol
from ..scopes.domain import Domain
from .errors import blaming, first_failing
from .goals import Assumptions, Model, extent_of
from .solving import find_model


class ProofCase(Assumptions):
    """One way through a rule at one structure."""

    def __init__(self, trace: Trace, pinned: Mapping[str, object]) -> None:
        self.trace, self.pinned = trace, pinned
        slots = zip(trace.slots, trace.structure.ranks, strict=True)
        self.shapes = [tuple(map(symbol, size_names(slot.name, rank))) for slot, rank in slots]
        integers = tuple(filter(is_expression, trace.numbers.values()))
        arguments = (*(size for shape in self.shapes for size in shape), *integers)
        pins = (Equal(x, pinned[x.name]) for x in arguments if x.name in pinned)
        self.premises = (*trace.premises, *pins)
        """What holds of every call on this path, valid or not."""
        self.requirements = trace.requirements
        self.ranges = tuple(x for unknown in trace.recording.unknowns for x in unknown.conditions)
        # A number that is a code belongs to another structure.
        codes = trace.operator.signature.codes(dict(trace.structure.attributes))
        super().__init__(
            facts=(*self.premises, *self.requirements, *self.ranges),
            inputs=tuple(map(extent_of, self.shapes, trace.structure.dtypes)),
            outputs=tuple(extent_of(output.shape, output.dtype) for output in trace.outputs),
            integers=integers,
            formulas=trace.output_sizes,
            exclusions=tuple(Unequal(symbol(name), x) for name in codes for x in codes[name]),
            is_one_axis=trace.hidden,
        )

    def programs(self) -> list[ir.Program]:
        with blaming("the compute", self.valid_call):
            return self.trace.programs

    def call(self, model: Model) -> Call:
        signature, structure = self.trace.operator.signature, self.trace.structure
        return call_of(signature, structure, 0, {**self.pinned, **model})

    def valid_call(self) -> Call | None:
        model = find_model([*self.facts, *self.limits])
        return None if model is None else self.call(model)

    def __str__(self) -> str:
        attrs = "".join(f", {name}={value}" for name, value in self.trace.structure.attributes)
        return f"ranks {list(self.trace.structure.ranks)}{attrs}"


def call_of(
    signature: Signature, structure: Structure, default: int, numbers: Mapping[str, Any] = {}
) -> Call:
    """Returns the call with these numbers. Any other is `default`, or for a float a valid one."""
    floats = {
        name: member.valid_examples[0]
        for name, value in structure.attributes
        if isinstance(member := signature.attributes[name].kind.member(value), Real)
    }
    return structure.call(signature, defaultdict(lambda: default, {**floats, **numbers}))


def cases(domain: Domain) -> Iterator[ProofCase]:
    """Yields the cases that the rule does not refuse outright."""
    pinned = domain.pinned_numbers()
    for structure in domain.structures():
        for trace in dtype_variants(domain, structure):
            if trace.refusal is None:
                yield ProofCase(trace, pinned)


def dtype_variants(domain: Domain, first: Structure, hidden: bool = False) -> Iterator[Trace]:
    """Yields the traces of a structure, and those at other dtypes that may differ from them.

    Other dtypes are tried only for inputs whose dtype was read while the trace was in use: code
    that never looks at a dtype acts alike for all of them.
    """
    waiting, done = [first], set[tuple[DType | None, ...]]()
    for structure in waiting:
        # None stands for every dtype: the narrowest was there, and was not read.
        if done.isdisjoint(product(*((dtype, None) for dtype in structure.dtypes))):
            read: set[DType] = set()
            for trace in traces_of(domain.operator, structure, hidden):
                yield trace
                read |= trace.recording.dtypes_read
                waiting += other_dtypes(trace, domain.dtypes_of)
            pairs = zip(structure.dtypes, first.dtypes, strict=True)
            done.add(tuple(None if x == y and x not in read else x for x, y in pairs))


def traces_of(operator: Operator, structure: Structure, hidden: bool = False) -> list[Trace]:
    """Returns the traces of a structure. Raises TracingError unless they stand for its calls."""

    def witness() -> Call | None:
        stated = getattr(sys.exception(), "stated", ())
        samples = [*((size, {}) for size in (1, 0, 2, 3, 4)), (1, find_model(stated) or {})]
        calls = (call_of(operator.signature, structure, *sample) for sample in samples)
        return first_failing(lambda call: operator.apply(call.tensors(), call.attrs), calls)

    with blaming("the rule", witness):
        traces = list(all_traces(operator, structure, hidden))
        for trace in traces:
            _require_faithful(trace)
    return traces


def _require_faithful(trace: Trace) -> None:
    """A rule that catches what symbols raise, or what numbers raise, treats the two apart."""
    if trace.recording.escapes:
        raise trace.recording.escapes[0]
    for position in trace.recording.catchable:
        answers = tuple(trace.answers)
        if Trace(trace.operator, trace.structure, answers, trace.hidden, position).refusal is None:
            condition = trace.requirements[position]
            raise SymbolicBranch(f"it catches the refusal of `{condition}`: branch with `decide`")
