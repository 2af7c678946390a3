"""The elements of the small tensors with which a model computes its shapes.

A follower takes arrays of `Size`s, `Condition`s, floats and `Real`s, and the attributes as the rule
saw them. It raises ArithmeticError or SymbolicBranch where it cannot tell the result.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from onnx import TensorProto

from ....shapes import (
    Condition,
    Size,
    Sizes,
    all_of,
    any_of,
    maximum,
    minimum,
    product,
    require,
    select,
    total,
)
from ....shapes.errors import SymbolicBranch
from ....shapes.rules.recording import Recording
from ....shapes.symbolic.nodes import FALSE, TRUE
from ....shapes.symbolic.polynomials import weight
from ...declaration.operator import invoke
from ...declaration.tensor import Data
from ..reals import Real, Rounding, combine, rounded
from ..rules.movement import sliced
from ..schemas import stand_in
from .applying import Applied
from .node import Node
from .state import MAX_WEIGHT
from .values import FLOATS, INDICES, INTEGERS, Dense

Follower = Callable[..., Any]
Elementwise = Callable[..., Data]


def followed(node: Node, applied: Applied) -> list[Dense]:
    """The outputs of a node, with their elements where those follow from its inputs'."""
    outputs, tensors = applied.outputs, applied.tensors
    follower = _FOLLOWERS.get(node.op_type)
    if follower is None or applied.attrs is None or not all(each.is_small for each in outputs):
        return outputs
    if node.op_type in ("Shape", "Size"):
        arrays: list[Any] = [tuple(map(Size, node.tensor(0).shape or ()))]
    elif node.op_type == "CastLike":
        arrays = [_as_array(tensors[0])]
    else:
        arrays = [_as_array(each) for each in tensors]
    if any(each is None for each in arrays):
        return outputs
    recording = Recording()
    try:
        with recording.active():
            results = invoke(follower, arrays, {**node.attrs, **applied.attrs, "out": outputs[0]})
        for requirement in recording.requirements:
            node.state.require(requirement, node.label)
        pairs = zip(outputs, results if node.op_type == "Split" else [results], strict=False)
        return [out._replace(contents=_as_contents(node, out, array)) for out, array in pairs]
    except (ArithmeticError, SymbolicBranch, IndexError):
        return outputs


def _as_array(tensor: Dense | None) -> Data | None:
    if tensor is None or tensor.contents is None:
        return None
    wrap = Size if tensor.element in INTEGERS else Condition
    elements = tensor.contents if tensor.element in FLOATS else map(wrap, tensor.contents)
    return _vector(elements).reshape(tensor.shape or ())


def _vector(elements: Any) -> Data:
    return np.fromiter(elements, object)


def _as_contents(node: Node, out: Dense, array: Data) -> tuple[Any, ...]:
    if out.element in FLOATS:
        return tuple(array.flat)
    if out.element in INTEGERS:
        return tuple(_as_integer(node, each, out.element) for each in array.flat)
    conditions = [node.state.ledger.facts.simplify(each.expression) for each in array.flat]
    if any(weight(each) > MAX_WEIGHT for each in conditions):
        raise ArithmeticError
    return tuple(each is TRUE if each is TRUE or each is FALSE else each for each in conditions)


def _as_integer(node: Node, size: Size, element: int) -> Any:
    """A number wraps as its type does. A formula is taken to fit int32 and int64."""
    value, limits = node.state.simplify(size.value), np.iinfo(stand_in(element))
    if isinstance(value, int):
        return (value - limits.min) % (1 << limits.bits) + limits.min
    if weight(value) > MAX_WEIGHT or element not in INDICES:
        raise ArithmeticError
    return value


def _each(function: Callable[..., Any]) -> Elementwise:
    """Applies `function(out, *elements)` with broadcasting."""

    def follow(*arrays: Data, out: Dense) -> Data:
        columns = (each.flat for each in np.broadcast_arrays(*arrays))
        return _vector(map(partial(function, out), *columns))

    return follow


def _float(out: Dense, step: str, *operands: Any) -> float | Real:
    return combine(step, operands, stand_in(out.element).name)


def _whole(element: Any) -> Any:
    """An element in a form that can be compared: a float on symbols must be a whole number."""
    if not isinstance(element, Real):
        return element
    down = rounded(element, "floor")
    if down.value != rounded(element, "ceil").value:
        raise ArithmeticError
    return down


def _comparable(*elements: Any) -> Sequence[Any]:
    found = list(map(_whole, elements))
    if not any(isinstance(each, Size) for each in found):
        return found
    if any(isinstance(each, float) and not each.is_integer() for each in found):
        raise ArithmeticError
    return [Size(int(each)) if isinstance(each, float) else each for each in found]


def _truncated(dividend: Size, divisor: Size) -> Size:
    require(divisor != 0, "an integer must not be divided by 0")
    upward = select(dividend >= 0, dividend // divisor, -(-dividend // divisor))
    return select(
        divisor > 0, upward, select(dividend < 0, dividend // divisor, -(dividend // -divisor))
    )


def _arithmetic(step: str, on_sizes: Callable[[Size, Size], Size]) -> Follower:
    return _each(
        lambda out, a, b: on_sizes(a, b) if isinstance(a, Size) else _float(out, step, a, b)
    )


def _remainder(a: Data, b: Data, *, fmod: bool, out: Dense) -> Data:
    def remainder(out: Dense, *operands: Any) -> Any:
        dividend, divisor = _comparable(*operands)
        if isinstance(dividend, float):
            raise ArithmeticError
        quotient = _truncated(dividend, divisor)
        return _cast(out, dividend - divisor * quotient if fmod else dividend % divisor)

    return _each(remainder)(a, b, out=out)


def _power(out: Dense, base: Any, exponent: Any) -> Any:
    times = _plain(exponent)
    if isinstance(base, float):
        with np.errstate(all="ignore"):
            return _cast(out, float(np.float64(base) ** times))
    if times not in range(9):
        raise ArithmeticError
    return _cast(out, _whole(base) ** int(times))


def _plain(element: Any) -> float:
    if isinstance(element, Real):
        raise ArithmeticError
    return element if isinstance(element, float) else int(element)


def _root(out: Dense, element: Any) -> Any:
    with np.errstate(all="ignore"):
        return _cast(out, float(np.sqrt(_plain(element))))


def _cast(out: Dense, element: Any) -> Any:
    if isinstance(element, Condition):
        element = select(element, 1, 0)
    if out.element in FLOATS:
        return _float(out, "Cast", element.value if isinstance(element, Size) else element)
    if out.element == TensorProto.BOOL:
        return Condition(_whole(element) != 0)
    return element if isinstance(element, Size) else rounded(element, "trunc")


def _rounding(direction: Rounding) -> Follower:
    return _each(lambda out, element: _cast(out, rounded(element, direction)))


def _comparison(test: Callable[[Any, Any], Any]) -> Follower:
    return _each(lambda _, *operands: Condition(test(*_comparable(*operands))))


def _extreme(out: Dense, *elements: Any, is_max: bool) -> Any:
    operands = _comparable(*elements)
    if isinstance(operands[0], float):
        return float((np.max if is_max else np.min)(operands))
    if isinstance(operands[0], Condition):
        return (any_of if is_max else all_of)(operands)
    return _cast(out, (maximum if is_max else minimum)(*operands))


def _clip(out: Dense, element: Any, *ends: Any) -> Any:
    for end, is_max in zip(ends, (True, False), strict=False):
        element = _extreme(out, element, end, is_max=is_max)
    return element


def _clipped(*arrays: Data, out: Dense, **attrs: Any) -> Data:
    if "min" in attrs:  # before opset 11
        raise ArithmeticError
    return _each(_clip)(*arrays, out=out)


def _where(out: Dense, condition: Condition, chosen: Any, otherwise: Any) -> Any:
    if isinstance(chosen, Size):
        return select(condition, chosen, otherwise)
    if isinstance(chosen, Condition):
        return (condition & chosen) | (~condition & otherwise)
    return chosen if condition else otherwise


def _negative(out: Dense, element: Any) -> Any:
    return -element if isinstance(element, Size) else _float(out, "Mul", element, -1.0)


def _reduction(join: Callable[[Dense, Data], Any]) -> Follower:
    def follow(
        data: Data, *, axes: Sequence[int] | None, noop_with_empty_axes: bool, out: Dense
    ) -> Data:
        listed = list(axes or (() if noop_with_empty_axes else range(data.ndim)))
        if not data.size:
            raise ArithmeticError
        lines = np.moveaxis(data, listed, range(-len(listed), 0)).reshape(out.count or 0, -1)
        return _vector(join(out, line) for line in lines)

    return follow


def _on_integers(function: Callable[[Any], Size]) -> Callable[[Dense, Data], Any]:
    def join(out: Dense, line: Data) -> Any:
        if out.element not in INTEGERS:
            raise ArithmeticError
        return function(line)

    return join


def _running_total(x: Data, *, axis: int, exclusive: int, reverse: int, out: Dense) -> Data:
    if exclusive or reverse or out.element not in INTEGERS:
        raise ArithmeticError
    return np.cumsum(x, axis)


def _positions(indices: Data) -> Data:
    return np.array([int(each) for each in indices.flat], np.int64).reshape(indices.shape)


def _gather(data: Data, indices: Data, *, axis: int) -> Data:
    return np.take(data, _positions(indices).ravel(), axis)


def _scatter(data: Data, indices: Data, updates: Data, *, reduction: str = "none") -> Data:
    if reduction != "none" or not indices.shape[-1]:
        raise ArithmeticError
    result, tuples = data.copy(), _positions(indices).reshape(-1, indices.shape[-1])
    result[tuple(tuples.T)] = updates.reshape(len(tuples), *data.shape[indices.shape[-1] :])
    return result


def _slice(
    data: Data, *, starts: Sizes, ends: Sizes, axes: Sequence[int] | None, steps: Sizes | None
) -> Data:
    for at, axis in enumerate(range(len(starts)) if axes is None else axes):
        step = steps[at] if steps else Size(1)
        first, length = map(int, sliced(Size(data.shape[axis]), starts[at], ends[at], step))
        data = np.take(data, np.array([first + k * int(step) for k in range(length)], int), axis)
    return data


def _split(x: Data, *, split: Sizes | None, axis: int, out: Dense) -> list[Data]:
    part = (out.shape or ())[axis]
    sizes = list(map(int, split)) if split else [part] * 128
    return np.split(x, np.cumsum(sizes), axis)


def _range(*, start: Size, delta: Size, out: Dense) -> Data:
    return _vector(start + delta * step for step in range(out.count or 0))


def _filled(*, out: Dense, value: Dense | None = None) -> Data | None:
    fill = _as_array(value or Dense(TensorProto.FLOAT, (1,), (0.0,)))
    if fill is None:
        raise ArithmeticError
    return np.repeat(fill, out.count or 0)


_FOLLOWERS: dict[str, Follower] = {
    "Shape": lambda shape, *, start, end: _vector(shape[start:end]),
    "Size": lambda shape: _vector([product(shape)]),
    "ConstantOfShape": _filled,
    "Range": _range,
    **dict.fromkeys(["Flatten", "Reshape", "Squeeze", "Unsqueeze"], lambda data: data),
    "Transpose": lambda data, *, perm: np.transpose(data, perm or None),
    "Expand": lambda data, *, out: np.broadcast_to(data, out.shape),
    "Tile": lambda data, *, repeats: np.tile(data, list(map(int, repeats))),
    "Concat": lambda *arrays, axis: np.concatenate(arrays, axis),
    "Split": _split,
    "Slice": _slice,
    "Gather": _gather,
    "ScatterND": _scatter,
    "Cast": _each(_cast),
    "CastLike": _each(_cast),
    "Add": _arithmetic("Add", operator.add),
    "Sub": _arithmetic("Sub", operator.sub),
    "Mul": _arithmetic("Mul", operator.mul),
    "Div": _arithmetic("Div", _truncated),
    "Mod": _remainder,
    "Pow": _each(_power),
    "Sqrt": _each(_root),
    "Reciprocal": _each(lambda out, x: _float(out, "Div", 1.0, x)),
    "Neg": _each(_negative),
    "Abs": _each(lambda out, x: _cast(out, abs(_whole(x)))),
    "Floor": _rounding("floor"),
    "Ceil": _rounding("ceil"),
    "Max": _each(partial(_extreme, is_max=True)),
    "Min": _each(partial(_extreme, is_max=False)),
    "Clip": _clipped,
    "Equal": _comparison(operator.eq),
    "Less": _comparison(operator.lt),
    "LessOrEqual": _comparison(operator.le),
    "Greater": _comparison(operator.gt),
    "GreaterOrEqual": _comparison(operator.ge),
    "Not": _each(lambda _, x: ~x),
    "And": _each(lambda _, a, b: a & b),
    "Or": _each(lambda _, a, b: a | b),
    "Xor": _each(lambda _, a, b: a != b),
    "Where": _each(_where),
    "ReduceSum": _reduction(_on_integers(total)),
    "ReduceProd": _reduction(_on_integers(product)),
    "ReduceMax": _reduction(lambda out, line: _extreme(out, *line, is_max=True)),
    "ReduceMin": _reduction(lambda out, line: _extreme(out, *line, is_max=False)),
    "CumSum": _running_total,
}
