"""Data propagation: the elements of the small tensors with which a model computes its shapes.

A propagator takes arrays of `Size`s, `Condition`s, floats and `SymbolicFloat`s, and the attributes
as the rule saw them. It raises ArithmeticError or SymbolicBranch where it cannot tell the result.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ....shapes import (
    Condition,
    DType,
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
from ....shapes.symbolic.nodes import FALSE, TRUE
from ....shapes.symbolic.polynomials import weight
from ...declaration.operator import invoke
from ...declaration.tensor import Data
from ..floats import Rounding, SymbolicFloat, combine, rounded
from ..rules.movement import sliced
from .application import Application
from .node import GraphNode
from .state import MAX_WEIGHT
from .values import BOOL, FLOATS, INDICES, INTEGERS, TensorInfo

Propagator = Callable[..., Any]
RESHAPES = ("Flatten", "Reshape", "Squeeze", "Unsqueeze")
_OVERFLOWING = {"Add", "Cast", "CastLike", "CumSum", "Mul", "Pow", "ReduceProd", "ReduceSum", "Sub"}


def with_elements(node: GraphNode, applied: Application) -> list[TensorInfo]:
    """Returns the outputs of a node, with their elements where those follow from its inputs'."""
    outputs, propagator = applied.outputs, _PROPAGATORS.get(node.op_type)
    if propagator is None or applied.attrs is None or not all(out.is_small for out in outputs):
        return outputs
    operands = applied.operands[:1] if node.op_type == "CastLike" else applied.operands
    if node.op_type in ("Shape", "Size"):
        arrays: list[Any] = [tuple(map(Size, node.tensor(0).shape or ()))]
    elif all(operand is None or operand.elements is not None for operand in operands):
        arrays = [operand and _as_array(operand) for operand in operands]
    else:
        return outputs
    try:
        with node.recording():
            results = invoke(propagator, arrays, {**node.attrs, **applied.attrs, "out": outputs[0]})
        pairs = zip(outputs, results if node.op_type == "Split" else [results], strict=False)
        return [out._replace(elements=_as_elements(node, out, array)) for out, array in pairs]
    except (ArithmeticError, SymbolicBranch, IndexError):
        return outputs


def _as_array(tensor: TensorInfo) -> Data:
    if tensor.elements is None:
        raise ArithmeticError
    wrap = Size if tensor.dtype in INTEGERS else Condition
    elements = tensor.elements if tensor.dtype in FLOATS else map(wrap, tensor.elements)
    return _vector(elements).reshape(tensor.shape or ())


def _vector(elements: Any) -> Data:
    return np.fromiter(elements, object)


def _as_elements(node: GraphNode, out: TensorInfo, array: Data) -> tuple[Any, ...]:
    if out.dtype in FLOATS:
        return tuple(array.flat)
    if out.dtype in INTEGERS:
        return tuple(_as_integer(node, size, DType(out.dtype)) for size in array.flat)
    tests = [node.state.ledger.facts.simplify(test.expression) for test in array.flat]
    if any(weight(test) > MAX_WEIGHT for test in tests):
        raise ArithmeticError
    return tuple(test is TRUE if test is TRUE or test is FALSE else test for test in tests)


def _as_integer(node: GraphNode, size: Size, dtype: DType) -> Any:
    """A number wraps as its type does. A formula is taken to fit int64."""
    if isinstance(value := node.state.simplify(size.value), int):
        return (value - dtype.limits.min) % (1 << dtype.bits) + dtype.limits.min
    if weight(value) > MAX_WEIGHT or dtype not in INDICES:
        raise ArithmeticError
    if dtype.bits == 32 and node.op_type in _OVERFLOWING:
        node.assume("int32 does not overflow", (size >= -(2**31)) & (size < 2**31))
    return value


def _elementwise(function: Callable[..., Any]) -> Callable[..., Data]:
    """Returns the propagator that applies `function(out, *elements)` with broadcasting."""

    def propagate(*arrays: Data, out: TensorInfo) -> Data:
        columns = (array.flat for array in np.broadcast_arrays(*arrays))
        return _vector(map(partial(function, out), *columns))

    return propagate


def _float(out: TensorInfo, step: str, *operands: Any) -> float | SymbolicFloat:
    return combine(step, operands, str(out.dtype))


def _integral(element: Any) -> Any:
    """Returns an element that can be compared: a float on symbols must be a whole number."""
    if not isinstance(element, SymbolicFloat):
        return element
    down = rounded(element, "floor")
    if down.value != rounded(element, "ceil").value:
        raise ArithmeticError
    return down


def _comparable(*elements: Any) -> Sequence[Any]:
    found = list(map(_integral, elements))
    if not any(isinstance(element, Size) for element in found):
        return found
    if any(isinstance(element, float) and not element.is_integer() for element in found):
        raise ArithmeticError
    return [Size(int(element)) if isinstance(element, float) else element for element in found]


def _truncated(dividend: Size, divisor: Size) -> Size:
    require(divisor != 0, "an integer must not be divided by 0")
    by_positive = select(dividend >= 0, dividend // divisor, -(-dividend // divisor))
    by_negative = select(dividend < 0, dividend // divisor, -(dividend // -divisor))
    return select(divisor > 0, by_positive, by_negative)


def _arithmetic(step: str, on_sizes: Callable[[Size, Size], Size]) -> Propagator:
    return _elementwise(
        lambda out, a, b: on_sizes(a, b) if isinstance(a, Size) else _float(out, step, a, b)
    )


def _remainder(a: Data, b: Data, *, fmod: bool, out: TensorInfo) -> Data:
    def remainder(out: TensorInfo, *operands: Any) -> Any:
        dividend, divisor = _comparable(*operands)
        if isinstance(dividend, float):
            raise ArithmeticError
        quotient = _truncated(dividend, divisor)
        return _cast(out, dividend - divisor * quotient if fmod else dividend % divisor)

    return _elementwise(remainder)(a, b, out=out)


def _power(out: TensorInfo, base: Any, exponent: Any) -> Any:
    times = _number(exponent)
    if isinstance(base, float):
        with np.errstate(all="ignore"):
            return _cast(out, float(np.float64(base) ** times))
    if times not in range(9):
        raise ArithmeticError
    return _cast(out, _integral(base) ** int(times))


def _number(element: Any) -> float:
    if isinstance(element, SymbolicFloat):
        raise ArithmeticError
    return element if isinstance(element, float) else int(element)


def _root(out: TensorInfo, element: Any) -> Any:
    with np.errstate(all="ignore"):
        return _cast(out, float(np.sqrt(_number(element))))


def _cast(out: TensorInfo, element: Any) -> Any:
    if isinstance(element, Condition):
        element = select(element, 1, 0)
    if out.dtype in FLOATS:
        return _float(out, "Cast", element.value if isinstance(element, Size) else element)
    if out.dtype == BOOL:
        return Condition(_integral(element) != 0)
    return element if isinstance(element, Size) else rounded(element, "trunc")


def _rounding(direction: Rounding) -> Propagator:
    def to_whole(out: TensorInfo, element: Any) -> Any:
        try:
            return _cast(out, rounded(element, direction))
        except ArithmeticError:  # with no formula, it still follows from the sizes
            return _float(out, direction, element)

    return _elementwise(to_whole)


def _comparison(test: Callable[[Any, Any], Any]) -> Propagator:
    return _elementwise(lambda _, *operands: Condition(test(*_comparable(*operands))))


def _extreme(out: TensorInfo, *elements: Any, is_max: bool) -> Any:
    operands = _comparable(*elements)
    if isinstance(operands[0], float):
        return float((np.max if is_max else np.min)(operands))
    if isinstance(operands[0], Condition):
        return (any_of if is_max else all_of)(operands)
    return _cast(out, (maximum if is_max else minimum)(*operands))


def _clip(x: Data, low: Data | None, high: Data | None, *, out: TensorInfo, **attrs: Any) -> Data:
    if "min" in attrs:  # before opset 11
        raise ArithmeticError
    for end, is_max in ((low, True), (high, False)):
        if end is not None:
            x = _elementwise(partial(_extreme, is_max=is_max))(x, end, out=out)
    return x


def _where(out: TensorInfo, condition: Condition, chosen: Any, otherwise: Any) -> Any:
    if isinstance(chosen, Size):
        return select(condition, chosen, otherwise)
    if isinstance(chosen, Condition):
        return (condition & chosen) | (~condition & otherwise)
    return chosen if condition else otherwise


def _negative(out: TensorInfo, element: Any) -> Any:
    return -element if isinstance(element, Size) else _float(out, "Mul", element, -1.0)


def _reduction(join: Callable[..., Any], dtypes: set[DType] | None = None) -> Propagator:
    def propagate(
        data: Data, *, axes: Sequence[int] | None, noop_with_empty_axes: bool, out: TensorInfo
    ) -> Data:
        listed = list(axes or (() if noop_with_empty_axes else range(data.ndim)))
        if not data.size or (dtypes and out.dtype not in dtypes):
            raise ArithmeticError
        lines = np.moveaxis(data, listed, range(-len(listed), 0)).reshape(out.size or 0, -1)
        return _vector(join(out, line) for line in lines)

    return propagate


def _cumulative_sum(x: Data, *, axis: int, exclusive: int, reverse: int, out: TensorInfo) -> Data:
    if exclusive or reverse or out.dtype not in INTEGERS:
        raise ArithmeticError
    return np.cumsum(x, axis)


def _positions(indices: Data) -> Data:
    return np.array(list(map(int, indices.flat)), np.int64).reshape(indices.shape)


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


def _split(x: Data, *, split: Sizes | None, axis: int, out: TensorInfo) -> list[Data]:
    part = (out.shape or ())[axis]
    sizes = list(map(int, split)) if split else [part] * 128
    return np.split(x, np.cumsum(sizes), axis)


def _range(*, start: Size, delta: Size, out: TensorInfo) -> Data:
    return _vector(start + delta * step for step in range(out.size or 0))


def _filled(*, out: TensorInfo, value: TensorInfo | None = None) -> Data:
    return np.repeat(_as_array(value) if value else _vector([0.0]), out.size or 0)


_PROPAGATORS: dict[str, Propagator] = {
    "Shape": lambda shape, *, start, end: _vector(shape[start:end]),
    "Size": lambda shape: _vector([product(shape)]),
    "ConstantOfShape": _filled,
    "Range": _range,
    **dict.fromkeys(RESHAPES, lambda data: data),
    "Transpose": lambda data, *, perm: np.transpose(data, perm or None),
    "Expand": lambda data, *, out: np.broadcast_to(data, out.shape),
    "Tile": lambda data, *, repeats: np.tile(data, list(map(int, repeats))),
    "Concat": lambda *arrays, axis: np.concatenate(arrays, axis),
    "Split": _split,
    "Slice": _slice,
    "Gather": _gather,
    "ScatterND": _scatter,
    "Cast": _elementwise(_cast),
    "CastLike": _elementwise(_cast),
    "Add": _arithmetic("Add", operator.add),
    "Sub": _arithmetic("Sub", operator.sub),
    "Mul": _arithmetic("Mul", operator.mul),
    "Div": _arithmetic("Div", _truncated),
    "Mod": _remainder,
    "Pow": _elementwise(_power),
    "Sqrt": _elementwise(_root),
    "Reciprocal": _elementwise(lambda out, x: _float(out, "Div", 1.0, x)),
    "Neg": _elementwise(_negative),
    "Abs": _elementwise(lambda out, x: _cast(out, abs(_integral(x)))),
    "Floor": _rounding("floor"),
    "Ceil": _rounding("ceil"),
    "Max": _elementwise(partial(_extreme, is_max=True)),
    "Min": _elementwise(partial(_extreme, is_max=False)),
    "Clip": _clip,
    "Equal": _comparison(operator.eq),
    "Less": _comparison(operator.lt),
    "LessOrEqual": _comparison(operator.le),
    "Greater": _comparison(operator.gt),
    "GreaterOrEqual": _comparison(operator.ge),
    "Not": _elementwise(lambda _, x: ~x),
    "And": _elementwise(lambda _, a, b: a & b),
    "Or": _elementwise(lambda _, a, b: a | b),
    "Xor": _elementwise(lambda _, a, b: a != b),
    "Where": _elementwise(_where),
    "ReduceSum": _reduction(lambda _, line: total(line), INTEGERS),
    "ReduceProd": _reduction(lambda _, line: product(line), INTEGERS),
    "ReduceMax": _reduction(lambda out, line: _extreme(out, *line, is_max=True)),
    "ReduceMin": _reduction(lambda out, line: _extreme(out, *line, is_max=False)),
    "CumSum": _cumulative_sum,
}
