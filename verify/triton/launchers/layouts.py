"""How a tensor's elements lie in memory, and how PyTorch lays out a new tensor."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, permutations

from ....shapes import Condition, Size, maximum, product, select
from ....shapes.rules.size import Sizes, all_of, any_of
from ....shapes.symbolic.evaluate import evaluate, holds
from ....shapes.symbolic.nodes import symbol
from .paths import abandon, decide, implies, path

_MOST_PERMUTED = 5
_ZERO = Size(0)


@dataclass(frozen=True, eq=False)
class Layout:
    steps: Sizes
    """Strides that lead to the right elements. They are as simple as can be."""
    strides: tuple[Size | None, ...]
    """Those that PyTorch gives, or None where that is not known.

    They can differ from the steps only on an axis of size 1, or in an empty tensor.
    """
    offset: Size = field(default_factory=lambda: _ZERO)
    is_dense: bool = False
    may_overlap: bool = True

    def permuted(self, order: Sequence[int]) -> "Layout":
        steps, strides = ([values[axis] for axis in order] for values in (self.steps, self.strides))
        return replace(self, steps=tuple(steps), strides=tuple(strides))  # type: ignore[arg-type]


def are_same(one: Size, other: Size) -> bool:
    return bool(one.expression == other.expression)


def is_empty(shape: Sizes) -> Condition:
    return any_of(size == 0 for size in shape)


def row_major(shape: Sizes) -> Sizes:
    return tuple(product(shape[axis + 1 :]) for axis in range(len(shape)))


def dense(shape: Sizes, order: Sequence[int] | None = None) -> Layout:
    """Returns the layout of a new tensor. `order` has the outermost axis first."""
    order = range(len(shape)) if order is None else order
    sizes = tuple(shape[axis] for axis in order)
    at_least_one = tuple(x if implies(x > 0) else maximum(x, 1) for x in sizes)
    made = Layout(row_major(sizes), row_major(at_least_one), is_dense=True, may_overlap=False)
    return made.permuted([order.index(axis) for axis in range(len(shape))])


def is_row_major(shape: Sizes, steps: Sizes) -> Condition:
    """Says whether a tensor is contiguous, which PyTorch calls any that is empty."""
    pairs = zip(shape, steps, row_major(shape), strict=True)
    return all_of((size == 1) | (step == usual) for size, step, usual in pairs) | is_empty(shape)


def is_plainly_row_major(shape: Sizes, steps: Sizes) -> bool:
    triples = zip(shape, steps, row_major(shape), strict=True)
    return all(size.value == 1 or are_same(step, usual) for size, step, usual in triples)


def shown_stride(name: str, shape: Sizes, layout: Layout, axis: int) -> Size:
    """Returns a stride as the launcher gets it: a symbol, if it need not be the step."""
    here, step, stride = path(), layout.steps[axis], layout.strides[axis]
    if stride is not None:
        if implies(stride == step):
            return step
        if stride.expression.is_Symbol and str(stride) in here.usual:
            return stride
        if (known := here.shown_strides.get((step.expression, stride.expression))) is not None:
            return known
    is_free = (shape[axis] == 1) | is_empty(shape)
    if implies(~is_free):
        return step
    shown = Size(symbol(here.unused(f"{name}.stride({axis})")))
    exact = step if stride is None else stride
    outline = (shown >= 0) & ((shown == step) | is_free)
    detail = Condition(True) if stride is None else shown == stride
    value = evaluate(exact.expression, here.model)
    here.introduce(str(shown), value, outline.expression, detail.expression)
    here.usual[str(shown)] = step.expression
    if stride is not None:
        here.shown_strides[step.expression, stride.expression] = shown
    return shown


def like(name: str, shape: Sizes, model: Layout) -> Layout:
    """Returns the layout that `empty_like` gives: the model's if that is dense, else its order."""
    if model.is_dense:
        return replace(model, offset=_ZERO, may_overlap=False)
    is_contiguous, fresh = is_row_major(shape, model.steps), dense(shape)
    strides = tuple(shown_stride(name, shape, model, axis) for axis in range(len(shape)))
    if decide(is_contiguous | _is_sorted(shape, strides, range(len(shape)))):
        both = zip(strides, fresh.strides, strict=True)
        return replace(fresh, strides=tuple(_chosen(is_contiguous, *pair) for pair in both))
    if len(shape) == 2:
        return replace(dense(shape, (1, 0)), strides=(None, None))
    return in_any_order(name, shape, strides)


def _chosen(condition: Condition, chosen: Size, otherwise: Size | None) -> Size | None:
    return None if otherwise is None else select(condition, chosen, otherwise)


def is_in_order(name: str, shape: Sizes, layout: Layout) -> Condition:
    """Says whether a tensor asks for a row-major result, when it is an operand."""
    if is_plainly_row_major(shape, layout.steps):
        return Condition(True)
    strides = tuple(shown_stride(name, shape, layout, axis) for axis in range(len(shape)))
    return is_row_major(shape, layout.steps) | _is_sorted(shape, strides, range(len(shape)))


def _is_sorted(shape: Sizes, strides: Sizes, order: Sequence[int]) -> Condition:
    """PyTorch sorts axes by stride, and then by size. One of stride 0 stays where it is."""
    return all_of(
        (strides[outer] == 0)
        | (strides[inner] == 0)
        | (strides[outer] > strides[inner])
        | ((strides[outer] == strides[inner]) & (shape[outer] >= shape[inner]))
        for outer, inner in combinations(order, 2)
    )


def in_any_order(name: str, shape: Sizes, model: Sizes | None = None) -> Layout:
    """Returns a dense layout whose strides are symbols. It is in the order of `model`, if given."""
    if len(shape) > _MOST_PERMUTED:
        abandon(f"cannot follow the order of {len(shape)} axes that need not be contiguous")
    here = path()
    steps = tuple(Size(symbol(here.unused(f"{name}.stride({x})"))) for x in range(len(shape)))
    options = []
    for order in permutations(range(len(shape))):
        usual = dense(shape, order).steps
        is_so = all_of(
            (x == y) | (size == 1) for x, y, size in zip(steps, usual, shape, strict=True)
        )
        is_due = Condition(True) if model is None else _is_sorted(shape, model, order)
        options.append((usual, is_due, is_so | is_empty(shape)))
    detail = any_of(is_due & is_so for _, is_due, is_so in options).expression
    if not all(str(x) in here.model for x in steps) or not holds(detail, here.model):
        usual = next(x for x, is_due, _ in options if holds(is_due.expression, here.model))
        values = (evaluate(x.expression, here.model) for x in usual)
        here.model = {**here.model, **dict(zip(map(str, steps), values, strict=True))}
    for step in steps:
        here.introduce(str(step), 0, (step >= 0).expression, detail)
    return Layout(steps, steps, is_dense=True, may_overlap=False)
