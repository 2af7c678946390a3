"""Applying an operator's rule to a node."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np
from onnx import defs

from ....shapes import ShapeError, Size, Undecided
from ....shapes.rules.recording import Recording
from ....shapes.symbolic.nodes import Expr, symbol
from ...declaration.kinds import Either, Kind
from ...declaration.numeric import Integers
from ...declaration.operator import Operator, as_outputs
from ...declaration.signature import site_of
from ...declaration.structural import FLAG, AxesOf, AxisOf, DTypeOf
from ...declaration.tensor import Tensor
from ..reals import Real, rounded
from ..rules.resizing import Scales
from ..schemas import stand_in, tensor_formals
from .elements import output_elements
from .node import Node
from .symbols import Symbols
from .values import Dense, Gap, common, names_of

TRIED_RANKS = range(10)
MAX_TRIALS = 256
_TRIAL = "?"


class Applied(NamedTuple):
    outputs: list[Dense]
    tensors: list[Dense | None]
    """The inputs that the rule took as tensors."""
    attrs: dict[str, Any] | None
    """The attributes as the rule saw them. None if it was only tried on guesses."""


@dataclass
class _NodeRecording(Recording):
    symbols: Symbols | None = field(default=None, kw_only=True)

    def fresh(self, hint: str) -> Expr:
        return self.symbols.fresh(hint) if self.symbols else super().fresh(_TRIAL)


def apply(node: Node, operator: Operator, gap: Gap | None = None) -> Applied:
    """`gap` is the reason for any size that the rule calls unknown, unless that is the values."""
    tensors, attrs, is_complete = _arguments(node, operator)
    guessed = [name for name, value in attrs.items() if _is_open_axis(operator, name, value)]
    if not is_complete:
        return Applied(rankless(node), tensors, None)
    if guessed or any(each and each.shape is None for each in tensors):
        return Applied(_by_trial(node, operator, tensors, attrs, guessed), tensors, None)
    state = node.state
    recording = _NodeRecording(oracle=state.ledger.facts.decide, symbols=state.symbols)
    try:
        results, resolved = _run(operator, tensors, attrs, recording)
    except Undecided:
        return Applied(rankless(node, Gap("inexpressible", node.label)), tensors, None)
    for requirement in recording.requirements:
        state.require(requirement, node.label)
    for unknown in recording.unknowns:
        state.admit(unknown, gap or Gap("values", node.label))
    if len(results) < node.output_count:
        raise ShapeError(f"it has {node.output_count} outputs, but can give only {len(results)}")
    results, first = (
        results[: node.output_count],
        tensors[0].shape if tensors and tensors[0] else (),
    )
    outputs = []
    for element, result in zip(output_elements(node, results), results, strict=True):
        ceilings = first if first and len(first) == result.rank else ()
        sizes = enumerate(result.shape)
        shape = (state.size(size.value, node.label, ceilings[at : at + 1]) for at, size in sizes)
        outputs.append(Dense(element, tuple(shape)))
    return Applied(outputs, tensors, resolved)


def rankless(node: Node, gap: Gap | None = None) -> list[Dense]:
    gap = gap or node.gap()
    return [
        Dense(each, None, gap=gap) for each in output_elements(node, [None] * node.output_count)
    ]


@cache
def _kind(operator: Operator, name: str) -> Kind:
    kind = operator.signature.attributes[name].kind
    return kind.kinds[0] if isinstance(kind, Either) else kind


@cache
def _roles(operator: Operator, schema: defs.OpSchema | None) -> list[str | None]:
    """For each of ONNX's inputs, None if the rule takes it as a tensor, or else its name."""
    if schema is None:
        return []
    tensors = {each.name for each in tensor_formals(schema, operator.signature.attributes)}
    return [None if each.name in tensors else each.name.lower() for each in schema.inputs]


def _arguments(node: Node, operator: Operator) -> tuple[list[Dense | None], dict[str, Any], bool]:
    signature, roles = operator.signature, _roles(operator, node.schema)
    attrs = {name: value for name, value in node.attrs.items() if name in signature.attributes}
    if node.schema:
        # Runtimes take an empty list for no list, and let `auto_pad` overrule `pads`.
        needless = [name for name, value in attrs.items() if value == []]
        for name in needless + ["pads"] * (attrs.get("auto_pad", "NOTSET") != "NOTSET"):
            if name in attrs and signature.attributes[name].default is None:
                del attrs[name]
    for name, value in attrs.items():
        if isinstance(_kind(operator, name), DTypeOf):
            attrs[name] = stand_in(value)
        elif _kind(operator, name) is FLAG:
            attrs[name] = value != 0
    tensors: list[Dense | None] = []
    is_complete = True
    for position, given in enumerate(node.inputs):
        role = roles[position] if position < len(roles) else None
        if role is None:
            tensors.append(None if given is None else node.tensor(position))
        elif given is not None and role in signature.attributes:
            attrs[role] = _as_attribute(node, node.tensor(position), role, _kind(operator, role))
            is_complete &= attrs[role] is not None
    if node.schema and not signature.is_variadic:
        del tensors[len(signature.inputs) :]
    while tensors and tensors[-1] is None:
        tensors.pop()
    return tensors, attrs, is_complete


def _as_attribute(node: Node, given: Dense, name: str, kind: Kind) -> Any:
    """The values of an input, or None if not even their number is known."""
    is_list = isinstance(kind, Integers | AxesOf | Scales)
    count = given.count if is_list or given.count is not None else 1
    if count is None:
        return None
    if count > 128 or not (is_list or count == 1):
        raise ShapeError(f"{name} cannot have {count} elements")
    if isinstance(kind, Scales):
        return given.contents or [None] * count
    entries = [as_integer(node, each) for each in given.contents or [None] * count]
    return entries if is_list else entries[0]


def as_integer(node: Node, element: Any) -> Any:
    """An element as an integer: a hidden one, if it is not known."""
    if isinstance(element, float | Real):
        try:
            return rounded(element, "trunc").value
        except ArithmeticError:
            element = None
    return node.state.symbols.hide(node.gap()) if element is None else element


def _is_open_axis(operator: Operator, name: str, value: Any) -> bool:
    entries = value if isinstance(value, list) else [value]
    return isinstance(_kind(operator, name), AxisOf) and any(map(names_of, entries))


def _run(
    operator: Operator, tensors: Sequence[Dense | None], attrs: dict[str, Any], recording: Recording
) -> tuple[list[Tensor], dict[str, Any]]:
    """`Operator.apply`, but any optional input may be absent, and dtypes are not checked."""
    signature, ranks = operator.signature, []
    for position, slot in enumerate(signature.slots(len(tensors))):
        given = tensors[position]
        if (
            given is None
            and signature.inputs[min(position, len(signature.inputs) - 1)].arity != "optional"
        ):
            raise ShapeError(f"the input {slot.name} is required")
        ranks.append(slot.spec.ranks[0] if given is None else len(given.shape or ()))
    with recording.active():
        resolved = signature.resolve(
            site_of(signature.slots(len(ranks)), ranks, signature.parse(attrs))
        )
        result = operator.rule(*(each and _as_tensor(each) for each in tensors), **resolved)
    return as_outputs(result), resolved


def _as_tensor(value: Dense) -> Tensor:
    dtype, shape, values = stand_in(value.element), value.shape or (), None
    if value.contents is not None and not any(map(names_of, value.contents)):
        values = np.array(value.contents, dtype).reshape(shape)
    return Tensor(shape, dtype, values=values)


def _by_trial(
    node: Node,
    operator: Operator,
    tensors: list[Dense | None],
    attrs: dict[str, Any],
    guessed: list[str],
) -> list[Dense]:
    """What the rule gives for every rank and axis that is not known, as far as that is the same."""
    rank = max((len(each.shape or TRIED_RANKS) for each in tensors if each), default=0)
    options = [
        *map(_ranked, range(len(tensors)), tensors),
        *(_axes(attrs[x], rank) for x in guessed),
    ]
    trials = list(islice(product(*options), MAX_TRIALS + 1))
    found: list[list[Tensor]] = []
    for trial in trials if len(trials) <= MAX_TRIALS else []:
        guesses = attrs | dict(zip(guessed, trial[len(tensors) :], strict=True))
        try:
            results = _run(operator, trial[: len(tensors)], guesses, _NodeRecording())[0]
        except Undecided:
            return rankless(node)
        except ShapeError:
            continue
        found.append(results[: node.output_count])
        is_last_only = len(found) == 1 and not guessed and trial is trials[-1]
        if is_last_only or [each.rank for each in found[-1]] != [each.rank for each in found[0]]:
            return rankless(node)
    if not found or len(found[0]) < node.output_count:
        return rankless(node)
    outputs, gap = [], node.gap()
    for element, column in zip(
        output_elements(node, found[0]), zip(*found, strict=True), strict=True
    ):
        shapes = ([_trusted(node, size) for size in each.shape] for each in column)
        shape = tuple(map(common, zip(*shapes, strict=True)))
        outputs.append(node.state.completed_tensor(Dense(element, shape), gap))
    return outputs


def _trusted(node: Node, size: Size) -> Any:
    simple = node.state.simplify(size)
    is_guess = any(name.startswith(_TRIAL) for name in names_of(simple))
    return None if is_guess or node.state.hidden_in(simple) else simple


def _ranked(position: int, tensor: Dense | None) -> list[Dense | None]:
    if tensor is None or tensor.shape is not None:
        return [tensor]
    sizes = [symbol(f"{_TRIAL}{position}.{axis}") for axis in TRIED_RANKS]
    return [Dense(tensor.element, tuple(sizes[:rank])) for rank in TRIED_RANKS]


def _axes(value: Any, rank: int) -> list[Any]:
    if not isinstance(value, list):
        return list(range(rank))
    each = ([x] if isinstance(x, int) else range(rank + len(value)) for x in value)
    return list(islice(product(*each), MAX_TRIALS + 1))
