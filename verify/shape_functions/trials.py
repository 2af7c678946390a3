"""Calling the function and the rule on plain integers. Only this can refute."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import nan, prod
from numbers import Real
from typing import Any

from ...ops.calls import Call
from ...ops.declaration.operator import as_outputs
from ...reports import Counterexample
from ...shapes import ShapeError
from ...shapes.limits import INT64_MAX, INT64_MIN
from ...shapes.symbolic.nodes import is_expression
from ..exploration.monitor import Monitor
from ..exploration.path import distinct
from ..fuzzing.data import Example
from ..implementations.base import Implementation
from ..judging.faults import Fault
from ..judging.judge import judge
from ..judging.outcomes import Outcome
from .structures import TracedRule, arguments_of


def as_shapes(result: Any, are_several: bool) -> list[list[Any]] | None:
    """Returns what the function gave as a list of shapes, if it is of that form."""
    shapes = result if are_several else [result]
    if type(shapes) is not list or any(type(shape) is not list for shape in shapes):
        return None
    sizes = (size for shape in shapes for size in shape)
    return shapes if all(is_expression(x) or isinstance(x, Real) for x in sizes) else None


@dataclass
class ShapeFunction(Implementation):
    """A function of lists of sizes, as it answers one call. The tracer bounds its run."""

    function: Callable[..., Any]
    has_several_outputs: bool
    monitor: Monitor | None = None
    """Its run, once there has been one."""
    role = "the function"

    def monitored(self, call: Call) -> Monitor:
        self.monitor = self.monitor or Monitor().run(self.function, arguments_of(call))
        return self.monitor

    def infer(self, example: Example) -> Outcome:
        if (run := self.monitored(example.call)).doubt:
            return Outcome(self.role)
        if run.refusal is not None:
            return Outcome(self.role, refusal=type(run.refusal).__name__)
        shapes = as_shapes(run.result, self.has_several_outputs)
        shapes = [[nan]] if shapes is None else shapes  # what is no shape equals none
        return Outcome(self.role, inferred=[(x, None) for x in shapes])


class ShapeTrial:
    """One call on plain integers. The function runs only once it is asked about."""

    def __init__(
        self, rule: TracedRule, function: Callable[..., Any], model: Mapping[str, int]
    ) -> None:
        self.rule, self.model, self.call = rule, model, rule.call(distinct(model))
        self.function = ShapeFunction(function, has_several_outputs=False)
        self.weight = sum(map(abs, model.values()))
        self._tensors = list(zip(self.call.shapes, self.call.dtypes, strict=True))
        try:
            result, _ = rule.operator.apply(self.call.tensors(), self.call.attrs)
        except ShapeError as error:
            self.expected = Outcome("the rule", refusal=str(error), requirement=error.requirement)
        else:
            outputs = [(tuple(map(int, x.shape)), x.dtype) for x in as_outputs(result)]
            self.expected = Outcome("the rule", inferred=[(shape, None) for shape, _ in outputs])
            self._tensors += outputs
            self.function.has_several_outputs = isinstance(result, list | tuple)

    @property
    def run(self) -> Monitor:
        return self.function.monitored(self.call)

    @cached_property
    def fault(self) -> Fault | None:
        if not self.is_within():
            return None
        return next(judge(self.function.infer(Example(self.call, ())), against=self.expected), None)

    @property
    def kind(self) -> str | None:
        return self.fault.kind if self.fault else None

    @property
    def cause(self) -> tuple[str | None, str | None]:
        """The kind, and the line that refuses or returns, or the requirement that it skips."""
        return self.kind, self.run.place if self.expected.accepts else self.expected.requirement

    def is_within(self, most_bytes: int = INT64_MAX) -> bool:
        """Returns whether the call is one of those that are checked at all."""
        needed = (prod(max(x, 1) for x in shape) * dtype.itemsize for shape, dtype in self._tensors)
        return (
            all(self.model[name] >= 0 for name in self.rule.sizes)
            and all(INT64_MIN <= number <= INT64_MAX for number in self.model.values())
            and max(needed, default=0) <= most_bytes
        )

    def counterexample(self) -> Counterexample:
        shapes, attrs = arguments_of(self.call)
        name = getattr(self.function.function, "__name__", "")
        name = name if name.isidentifier() else "fn"
        arguments = [*map(repr, shapes), *(f"{key}={value!r}" for key, value in attrs.items())]
        if self.expected.inferred is None:
            said = str(self.expected)
            reproducer = f"pytest.raises(Exception, {', '.join([name, *arguments])})"
        else:
            wanted = [list(shape or ()) for shape, _ in self.expected.inferred]
            said = str(wanted if self.function.has_several_outputs else wanted[0])
            reproducer = f"assert {name}({', '.join(arguments)}) == {said}"
        did = f"returns {self.run.result!r}"
        if (error := self.run.refusal) is not None:
            did = " ".join(f"raises {type(error).__name__}: {error}".split()).removesuffix(":")
        return Counterexample(
            self.rule.operator.name,
            [shape for shape in shapes if shape is not None],
            [dtype.name for dtype in self.call.dtypes],
            dict(attrs),
            self.kind or "",
            f"{self.kind}: the function {did[:320]} ({self.run.place})",
            rule=said,
            reproducer=reproducer,
            absent=list(self.call.absent),
        )
