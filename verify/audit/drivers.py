"""A row's drivers, as implementations."""

import re
from collections.abc import Callable
from typing import Any

from ...ops import Operator
from ...ops.calls import Call
from ..fuzzing.data import Example
from ..implementations.base import observe
from ..implementations.subjects import Run, Subject
from ..judging.faults import Fault, FaultKind, Unsupported
from ..judging.outcomes import Outcome
from .adapters import Route, Row, Target
from .programs import call_name, load, program
from .standalone import allocator, with_nones


class Driver(Subject):
    def __init__(self, target: Target, row: Row, operator: Operator, route: Route) -> None:
        names = load(program(target, row, operator, [route]))
        self.expression: Callable[..., Any] = names[call_name(row, route)]
        self.role = "inference" if route.infers else "the kernel"
        self.alignment, self._allocates = route.alignment, route.allocates
        self._function, self._internal_error = names[route.driver], target.internal_error
        self._prim_func = names.get(route.prim_func)

    def prim_func(self, example: Example, dtype: str) -> Any:
        """`dtype` is that of its sizes."""
        assert self._prim_func is not None
        expression = with_nones(self.expression, example.call.absent)
        return self._prim_func(expression, list(example.arrays), example.call.plain_attrs, dtype)

    def execute(self, run: Run) -> Any:
        inputs = [array for array in run.inputs if array is not None]
        with run.memory.poisoned_heap():
            return self._drive(run.call, inputs, *[allocator(run.memory)] * self._allocates)

    def infer(self, example: Example) -> Outcome:
        def attempt() -> Outcome:
            stated = self._drive(example.call, list(example.arrays))
            types = [(None if shape is None else list(shape), dtype) for shape, dtype in stated]
            return Outcome(self.role, inferred=types)

        return observe(self.role, attempt)

    def _drive(self, call: Call, inputs: list[Any], *more: Any) -> Any:
        expression = with_nones(self.expression, call.absent)
        try:
            return self._function(expression, inputs, call.plain_attrs, *more)
        except NotImplementedError:
            raise Unsupported from None
        except Exception as error:
            message = " ".join(f"{type(error).__name__}: {error}".split())
            if self._internal_error and re.search(self._internal_error, message):
                raise Fault(FaultKind.CRASH, f"an internal error: {message[:400]}") from None
            raise
