"""Calling the function and the rule on plain integers. Only this can refute."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod
from numbers import Real
from typing import Any

from ...ops.declaration.operator import as_outputs
from ...reports import Counterexample
from ...shapes import ShapeError
from ...shapes.limits import INT64_MAX, INT64_MIN
from .integers import Symbolic
from .rule import Rule
from .watch import Watch

ACCEPTS = "accepts an invalid call"
REFUSES = "refuses a valid call"
WRONG = "wrong shape"
_Shapes = list[list[Any]]


@dataclass(frozen=True)
class ShapeFault:
    counterexample: Counterexample
    cause: tuple[str, str]
    """Its kind, and the line that refuses or returns, or the requirement that is not checked."""


def as_shapes(result: Any, are_several: bool) -> _Shapes | None:
    """What the function returned as a list of shapes, if it is of that form."""
    shapes = result if are_several else [result]
    if type(shapes) is not list or any(type(shape) is not list for shape in shapes):
        return None
    sizes = (size for shape in shapes for size in shape)
    return shapes if all(type(x) is Symbolic or isinstance(x, Real) for x in sizes) else None


class Trial(Watch):
    """One call on plain integers."""

    def __init__(self, rule: Rule, function: Callable[..., Any], model: Mapping[str, int]) -> None:
        super().__init__()
        self.rule, self.function, self.model = rule, function, model
        self.run(function, *self._arguments())

    @cached_property
    def expected(self) -> "Expected":
        return Expected(self.rule, self.model)

    @cached_property
    def kind(self) -> str | None:
        """The kind of fault that this call shows."""
        if self.doubt or not self.expected.is_within():
            return None
        if self.expected.refusal is not None:
            return ACCEPTS if self.refusal is None else None
        if self.refusal is not None:
            return REFUSES
        shapes = as_shapes(self.result, self.expected.are_several)
        return None if shapes == self.expected.shapes else WRONG

    @property
    def weight(self) -> int:
        return sum(map(abs, self.model.values()))

    def fault(self) -> ShapeFault:
        assert self.kind is not None
        (shapes, attrs), expected = self._arguments(), self.expected
        name = getattr(self.function, "__name__", "")
        name = name if name.isidentifier() else "fn"
        arguments = [*map(repr, shapes), *(f"{key}={value!r}" for key, value in attrs.items())]
        if expected.refusal is None:
            said = str(expected.shapes if expected.are_several else expected.shapes[0])
            cause, reproducer = self.place, f"assert {name}({', '.join(arguments)}) == {said}"
        else:
            said, cause = f"refuses: {expected.refusal}", expected.refusal.requirement or ""
            reproducer = f"pytest.raises(Exception, {', '.join([name, *arguments])})"
        found = Counterexample(
            self.rule.operator.name,
            shapes,
            [dtype.name for dtype in self.rule.structure.dtypes],
            attrs,
            self.kind,
            f"{self.kind}: the function {self._outcome()} ({self.place})",
            rule=said,
            reproducer=reproducer,
        )
        return ShapeFault(found, (self.kind, cause))

    def _outcome(self) -> str:
        if self.refusal is None:
            return f"returns {repr(self.result)[:300]}"
        message = " ".join(str(self.refusal).split())[:300]
        return f"raises {type(self.refusal).__name__}{': ' * bool(message)}{message}"

    def _arguments(self) -> tuple[_Shapes, dict[str, Any]]:
        # Equal sizes are different objects, as they are in real use.
        return self.rule.arguments(lambda symbol: int(str(self.model[symbol.name])))


class Expected:
    """What the rule says of one call."""

    def __init__(self, rule: Rule, model: Mapping[str, int]) -> None:
        self.call, self._numbers = rule.call(model), model.values()
        self.refusal: ShapeError | None = None
        self.shapes: _Shapes = []
        self.are_several = False
        self._itemsizes = [dtype.itemsize for dtype in self.call.dtypes]
        try:
            result, _ = rule.operator.apply(self.call.tensors(), self.call.attrs)
        except ShapeError as error:
            self.refusal = error
        else:
            self.are_several = isinstance(result, list | tuple)
            self.shapes = [[int(size) for size in each.shape] for each in as_outputs(result)]
            self._itemsizes += [each.dtype.itemsize for each in as_outputs(result)]

    def is_within(self, most_bytes: int = INT64_MAX) -> bool:
        """Whether the call is one of those that are checked at all."""
        tensors = zip([*self.call.shapes, *self.shapes], self._itemsizes, strict=True)
        return (
            all(size >= 0 for shape in self.call.shapes for size in shape)
            and all(INT64_MIN <= each <= INT64_MAX for each in self._numbers)
            and all(prod(max(x, 1) for x in shape) * item <= most_bytes for shape, item in tensors)
        )
