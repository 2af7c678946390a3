"""Applying an operator's rule to a node."""

from collections.abc import Sequence
from functools import cache
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np
from onnx import defs

from ....shapes import ShapeError, Size, Undecided
from ....shapes.limits import MAX_OUTPUTS
from ....shapes.rules.recording import Recording
from ....shapes.symbolic.nodes import Expr, symbol
from ...declaration.kinds import Either, Kind
from ...declaration.numeric import Integer, Integers, Real
from ...declaration.operator import Operator, as_outputs
from ...declaration.sampled import ListOf
from ...declaration.structural import FLAG, AxesOf, AxisOf, DTypeOf
from ...declaration.tensor import Data, Tensor
from ..floats import SymbolicFloat, rounded
from ..rules.resizing import Scales
from ..schemas import dtype_of, tensor_formals
from .dtypes import ASSUMED, output_dtypes
from .node import GraphNode
from .values import Gap, TensorInfo, common, names_of

GUESSED_RANKS = range(10)
MAX_GUESSES = 256
_GUESS = "?"
"""The first letter of a symbol that stands for a size of a guessed shape."""
Operands = Sequence[TensorInfo | None]


class Application(NamedTuple):
    outputs: list[TensorInfo]
    operands: Operands
    """The inputs that the rule took as tensors. An omitted one is None."""
    attrs: dict[str, Any] | None = None
    """The attributes as the rule saw them. None if it could only be applied to guesses."""


class _GuessRecording(Recording):
    def fresh(self, hint: str) -> Expr:
        return super().fresh(_GUESS)


def apply(node: GraphNode, operator: Operator, gap: Gap | None = None) -> Application:
    """`gap` is the reason for any size that the rule calls unknown, unless that is the values."""
    state, (operands, attrs) = node.state, _arguments(node, operator)
    if any(value is None for value in attrs.values()):
        return Application(unranked(node), operands)
    open_axes = [name for name, value in attrs.items() if _is_open_axis(operator, name, value)]
    if open_axes or any(operand and operand.shape is None for operand in operands):
        return Application(_by_guessing(node, operator, operands, attrs, open_axes), operands)
    try:
        with node.recording(gap):
            results, resolved = _run(operator, operands, attrs)
    except Undecided:
        return Application(unranked(node, Gap("inexpressible", node.label)), operands)
    del results[node.output_count :]
    first, outputs = operands[0].shape if operands and operands[0] else None, []
    for dtype, result in zip(output_dtypes(node, results), results, strict=True):
        ceilings = first if first and len(first) == result.rank else ()
        sizes = enumerate(result.shape)
        shape = (state.size(size.value, node.label, ceilings[at : at + 1]) for at, size in sizes)
        outputs.append(TensorInfo(dtype, tuple(shape)))
    return Application(outputs, operands, resolved)


def unranked(node: GraphNode, gap: Gap | None = None) -> list[TensorInfo]:
    dtypes = output_dtypes(node, [None] * node.output_count)
    node.state.unchecked[gap or node.gap()] = None
    return [TensorInfo(dtype, None, gap=gap or node.gap()) for dtype in dtypes]


def as_integer(node: GraphNode, element: Any) -> Any:
    """Returns an element as an integer: an opaque one, if it is not known."""
    if isinstance(element, float | SymbolicFloat):
        try:
            with node.recording():
                return rounded(element, "trunc").value
        except ArithmeticError:
            element = None
    return node.state.symbols.opaque_element(node.gap()) if element is None else element


def constant_array(tensor: TensorInfo) -> Data | None:
    if tensor.elements is None or any(map(names_of, tensor.elements)):
        return None
    return np.array(tensor.elements, tensor.dtype).reshape(tensor.shape or ())


def _run(
    operator: Operator, operands: Operands, attrs: dict[str, Any]
) -> tuple[list[Tensor], dict[str, Any]]:
    tensors = [
        x and Tensor(x.shape or (), x.dtype or ASSUMED, values=constant_array(x)) for x in operands
    ]
    result, resolved = operator.apply(tensors, operator.signature.parse(attrs), checks_dtypes=False)
    return as_outputs(result), resolved


@cache
def _kind(operator: Operator, name: str) -> Kind:
    kind = operator.signature.attributes[name].kind
    return kind.kinds[0] if isinstance(kind, Either) else kind


@cache
def _attribute_inputs(operator: Operator, schema: defs.OpSchema | None) -> dict[int, str]:
    """Returns by position the names of a node's inputs that the rule does not take as tensors."""
    signature = operator.signature
    if schema is None:
        return {x.source.position: name for name, x in signature.attributes.items() if x.source}
    tensors = [formal.name for formal in tensor_formals(schema, signature)]
    return {at: x.name.lower() for at, x in enumerate(schema.inputs) if x.name not in tensors}


def _arguments(node: GraphNode, operator: Operator) -> tuple[Operands, dict[str, Any]]:
    """An attribute is None if it comes from an input of which too little is known."""
    declared, attrs = operator.signature.attributes, {}
    for name in filter(declared.__contains__, node.attrs):
        value, kind = node.attrs[name], _kind(operator, name)
        # Runtimes take an empty list or the dtype 0 for none, and let `auto_pad` overrule `pads`.
        is_overruled = name == "pads" and node.attrs.get("auto_pad", "NOTSET") != "NOTSET"
        is_empty = value == (0 if isinstance(kind, DTypeOf) else [])
        if node.schema and (is_empty or is_overruled) and declared[name].default is None:
            continue
        if isinstance(kind, DTypeOf):
            value = dtype_of(value) or ASSUMED
        elif isinstance(value, TensorInfo):
            value = _as_attribute(node, value, name, kind)
        elif isinstance(value, list) and value and isinstance(value[0], bytes):
            value = [entry.decode(errors="replace") for entry in value]
        attrs[name] = value != 0 if kind is FLAG else value
    names = _attribute_inputs(operator, node.schema)
    operands: list[TensorInfo | None] = []
    for position, given in enumerate(node.inputs):
        if position not in names:
            operands.append(given and node.tensor(position))
        elif given and (name := names[position]) in declared:
            attrs[name] = _as_attribute(node, node.tensor(position), name, _kind(operator, name))
    return operands + [None] * (len(operator.signature.inputs) - len(operands)), attrs


def _as_attribute(node: GraphNode, given: TensorInfo, name: str, kind: Kind) -> Any:
    is_list = isinstance(kind, Integers | AxesOf | Scales | ListOf)
    count = given.size if is_list or given.size is not None else 1
    if count is None:
        return None
    if count > MAX_OUTPUTS or not (is_list or count == 1):
        raise ShapeError(f"{name} cannot have {count} elements")
    if isinstance(kind, Scales):
        return given.elements or [None] * count
    if isinstance(kind, Integer | AxisOf):
        entries = [as_integer(node, element) for element in given.elements or [None] * count]
    elif isinstance(kind, Real) and constant_array(given) is None:
        entries = [kind.valid_examples[0]]  # it cannot affect a shape
    elif (constant := constant_array(given)) is not None:
        entries = constant.ravel().tolist()
    else:
        return None
    return entries if is_list else entries[0]


def _is_open_axis(operator: Operator, name: str, value: Any) -> bool:
    entries = value if isinstance(value, list) else [value]
    return isinstance(_kind(operator, name), AxisOf) and any(map(names_of, entries))


def _by_guessing(
    node: GraphNode,
    operator: Operator,
    operands: Operands,
    attrs: dict[str, Any],
    open_axes: list[str],
) -> list[TensorInfo]:
    """Returns what the rule gives alike for every guess at the ranks and axes that are open."""
    rank = max((len(x.shape or GUESSED_RANKS) for x in operands if x), default=0)
    options = [_guessed_shapes(operator, *numbered) for numbered in enumerate(operands)]
    options += [_guessed_axes(attrs[x], rank, _kind(operator, x)) for x in open_axes]
    is_cut_short = any(
        x[-1] and len(x[-1].shape) == GUESSED_RANKS[-1] for x in options[: len(operands)] if x
    )
    guesses = list(islice(product(*options), MAX_GUESSES + 1))
    found: list[list[Tensor]] = []
    for guess in guesses if len(guesses) <= MAX_GUESSES else []:
        guessed = attrs | dict(zip(open_axes, guess[len(operands) :], strict=True))
        try:
            with _GuessRecording().active():
                results = _run(operator, guess[: len(operands)], guessed)[0]
        except Undecided:
            return unranked(node)
        except (ValueError, LookupError, AssertionError, ArithmeticError):
            continue  # a rule need not expect every rank
        found.append(results[: node.output_count])
        # If only the highest rank that is guessed will do, then higher ones may too.
        is_last_only = len(found) == 1 and is_cut_short and guess is guesses[-1]
        if is_last_only or [x.rank for x in found[-1]] != [x.rank for x in found[0]]:
            return unranked(node)
    if not found or len(found[0]) < node.output_count:
        return unranked(node)
    outputs, gap = [], node.gap()
    node.state.unchecked[gap] = None
    for dtype, column in zip(output_dtypes(node, found[0]), zip(*found, strict=True), strict=True):
        shapes = ([_unless_guessed(node, size) for size in result.shape] for result in column)
        shape = tuple(map(common, zip(*shapes, strict=True)))
        outputs.append(node.state.completed(TensorInfo(dtype, shape), gap))
    return outputs


def _unless_guessed(node: GraphNode, size: Size) -> Any:
    simple = node.state.simplify(size)
    is_guess = any(name.startswith(_GUESS) for name in names_of(simple))
    return None if is_guess or node.state.opaque_in(simple) else simple


def _guessed_shapes(operator: Operator, position: int, tensor: TensorInfo | None) -> list[Any]:
    if tensor is None or tensor.shape is not None:
        return [tensor]
    parameters = operator.signature.inputs
    allowed = parameters[min(position, len(parameters) - 1)].spec.ranks if parameters else ()
    sizes = [symbol(f"{_GUESS}{position}.{axis}") for axis in GUESSED_RANKS]
    return [
        TensorInfo(tensor.dtype, tuple(sizes[:rank])) for rank in GUESSED_RANKS if rank in allowed
    ]


def _guessed_axes(value: Any, rank: int, kind: Kind) -> list[Any]:
    if not isinstance(value, list):
        return list(range(rank + (isinstance(kind, AxisOf) and kind.new)))
    options = ([axis] if isinstance(axis, int) else range(rank + len(value)) for axis in value)
    return list(islice(product(*options), MAX_GUESSES + 1))
