"""The values of integer tensors, as far as a launcher's assertions and sizes depend on them."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch

from .....shapes import Condition, Size, product, select
from .....shapes.rules.size import all_of
from .....shapes.symbolic import nodes
from .....shapes.symbolic.nodes import TRUE, Expr, is_condition, names_in, negate
from ....exploration.approximations import SymbolicFloat
from ....exploration.integers import integer, size_of
from ...traces import ELEMENT
from ..paths import decide, path, require, unknown_integer
from ..views import Formula, View, origins_of
from .registry import models

Value = Size | Condition


def _number(value: Value) -> Size:
    return select(value, 1, 0) if isinstance(value, Condition) else value


def _truth(value: Value) -> Condition:
    return value if isinstance(value, Condition) else value != 0


def _times(left: Value, right: Value) -> Value | None:
    """Only a product with a mask is followed, since any other could wrap."""
    if isinstance(left, Condition):
        return left & right if isinstance(right, Condition) else select(left, right, 0)
    return select(right, left, 0) if isinstance(right, Condition) else None


def _clamp(value: Value, low: Value | None = None, high: Value | None = None) -> Size:
    number = _number(value)
    if low is not None:
        number = select(number < _number(low), _number(low), number)
    return number if high is None else select(number > _number(high), _number(high), number)


def _on_numbers(apply: Callable[..., Value]) -> Callable[..., Value]:
    return lambda *values: apply(*map(_number, values))


def _on_masks(apply: Callable[..., Value]) -> Callable[..., Value | None]:
    return lambda *x: apply(*x) if all(isinstance(one, Condition) for one in x) else None


_FORMULAS: dict[str, Callable[..., Value | None]] = {
    **{x: _on_numbers(getattr(operator, x)) for x in ("eq", "ne", "lt", "le", "gt", "ge")},
    "bitwise_and": _on_masks(operator.and_),
    "bitwise_or": _on_masks(operator.or_),
    "bitwise_not": _on_masks(operator.invert),
    "logical_and": lambda left, right: _truth(left) & _truth(right),
    "logical_or": lambda left, right: _truth(left) | _truth(right),
    "logical_not": lambda value: ~_truth(value),
    "mul": _times,
    "where": lambda mask, x, y: select(_truth(mask), _number(x), _number(y)),
    "masked_fill": lambda x, mask, y: select(_truth(mask), _number(y), _number(x)),
    "clamp": _clamp,
    "clip": _clamp,
    "clamp_min": _clamp,
    "clamp_max": lambda value, high: _clamp(value, None, high),
}


def _value(expression: Expr) -> Value:
    return Condition(expression) if is_condition(expression) else Size(expression)


def follow_pointwise(name: str, result: View, args: Sequence[Any], options: dict[str, Any]) -> None:
    """Gives a result its formula, if the operands are numbers and one tensor's elements."""
    if name not in _FORMULAS or result.element is None or options.keys() - {"min", "max"}:
        return
    if options:
        args = (args[0], options.get("min", (*args, None)[1]), options.get("max"))
    formulas = list(map(_formula, args))
    if any(formula is None and x is not None for formula, x in zip(formulas, args, strict=True)):
        return
    operands = [x.dtype for x in args if type(x) is View and x.dtype is not torch.bool and x.rank]
    if not all(_fit(args, dtype) for dtype in operands):
        return  # the number would wrap before it is compared
    sources = {(x.source, x.version) for x in formulas if x and x.source}
    value = _FORMULAS[name](*(x and _value(x.value) for x in formulas))
    if value is None or len(sources) > 1:
        return
    source, version = next(iter(sources), (None, 0))
    if result.dtype is torch.bool:
        value = _truth(value)
    elif _fit(args, result.dtype):
        storage, given = result.storage, source.storage.lasting_values if source else TRUE
        origin = source.storage.source if source else None
        storage.values = _image(value.expression, given)
        storage.memory = replace(storage.memory, copied_from=origin)
    else:
        return
    result.formula = Formula(value.expression, source, version)


def _fit(args: Sequence[Any], dtype: Any) -> bool:
    """Says whether the dtype holds each number that is given. PyTorch refuses one beyond int64."""
    limits, numbers = torch.iinfo(dtype), (x for x in map(size_of, args) if x is not None)
    fit = all_of((x >= limits.min) & (x <= limits.max) for x in numbers)
    return dtype is torch.int64 or decide(fit)


def _formula(operand: Any) -> Formula | None:
    if type(operand) is View:
        return operand.element
    if isinstance(operand, bool):
        return Formula(nodes.truth(operand))
    return None if (number := size_of(operand)) is None else Formula(number.expression)


def _image(value: Expr, given: Expr) -> Expr:
    """Returns a condition on the values of a formula, from one on the elements that it takes."""
    if value is ELEMENT:
        return given
    if ELEMENT.name not in names_in(value):
        return nodes.Equal(ELEMENT, value)
    if not isinstance(value, nodes.Select):
        return TRUE
    condition, chosen, otherwise = value.args
    one, other = (nodes.All(given, test) for test in (condition, negate(condition)))
    return nodes.Any(_image(chosen, one), _image(otherwise, other))


def follow_reduction(name: str, result: View, view: View) -> None:
    """Makes a symbol of a reduction to one number, which then bounds each element."""
    if name == "prod" and view.entries and not view.storage.version and result.dtype is torch.int64:
        result.formula = Formula(product(view.entries).expression)
    if (formula := view.element) is None or formula.source is None or result.element is None:
        return
    element, label = _value(formula.value), f"{name}({view.name})"
    value: Value
    if name in ("all", "any"):
        value = unknown_integer(label, int(name == "all"), lambda _: True) != 0
        bound = ~value | _truth(element) if name == "all" else value | ~_truth(element)
    elif name in ("sum", "count_nonzero") and isinstance(element, Condition):
        value = unknown_integer(label, 0, lambda count: (count >= 0) & (count <= view.count))
        bound = (value > 0) & element | (value < view.count) & ~element
    elif name in ("max", "amax", "min", "amin") and isinstance(element, Size):
        value = unknown_integer(label, 0, lambda _: True)
        bound = element <= value if name.endswith("max") else element >= value
    else:
        return
    storage = formula.source.storage
    storage.values = nodes.All(storage.values, bound.expression)
    result.formula = Formula(
        (_truth(value) if result.dtype is torch.bool else _number(value)).expression
    )


@models("item")
def item(view: View) -> Any:
    if view.known_shape is not None:
        require(view.count == 1, "only a tensor of one element is a number")
    path().outputs += (replace(read, name="the operand of item()") for read in view.reads())
    if view.dtype.is_floating_point:
        return SymbolicFloat()
    path().origins |= origins_of([view])
    formula = view.element
    if formula is None or formula.source is not None:
        value = _element_of(view, formula)
    else:
        value = _value(formula.value)
    return decide(_truth(value)) if view.dtype is torch.bool else integer(_number(value))


def _element_of(view: View, formula: Formula | None) -> Value:
    """Returns a new symbol for the one element. If that is a whole storage, kernels load it too."""
    source = (formula and formula.source) or view
    limits = torch.iinfo(torch.uint8 if source.dtype is torch.bool else source.dtype)
    number = unknown_integer(
        f"{source.name}.item()", 0, lambda x: (x >= limits.min) & (x <= limits.max)
    )
    storage = source.storage
    is_as_made = not (storage.version or storage.memory.copied_from)
    if is_as_made and storage.values is not TRUE:
        known = nodes.substitute(storage.values, {ELEMENT.name: number.expression})
        path().suppose(known)
    if formula is None:
        return number
    storage.values = nodes.All(storage.values, nodes.Equal(ELEMENT, number.expression))
    return _value(nodes.substitute(formula.value, {ELEMENT.name: number.expression}))


@models("__bool__", "is_nonzero")
def truth_of(view: View) -> bool:
    if view.known_dtype is None or view.dtype.is_floating_point:
        return bool(path().choose(f"bool({view.name})", 2))
    return bool(item(view))


@models("equal", "allclose")
def _compare(*_: Any, **__: Any) -> bool:
    return bool(path().choose("a comparison of tensors", 2))


@models("_assert_async")
def _assert_async(view: View, *_: Any) -> None:
    require(truth_of(view), "an assertion on the device failed")
