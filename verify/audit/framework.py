"""Running a row's drivers in a sandbox."""

import re
from dataclasses import dataclass
from importlib import import_module
from itertools import count
from typing import Any

import numpy as np

from ...ops import Data, Operator
from ..fuzzing.data import Example
from ..implementations.statements import ask_kernel
from ..implementations.subjects import Run, Subject
from ..isolation.memory import Placement
from ..isolation.sandbox import Sandbox
from ..judging.faults import Fault, Unsupported
from ..judging.outcomes import Outcome
from ..sources.blame import blame
from .adapters import CRASH, Route, Row, Target
from .programs import call_name, load, program
from .questions import Types
from .standalone import poison_heap


@dataclass(frozen=True)
class Inferred(Outcome):
    types: Types | None = None  # type: ignore[assignment]

    def __str__(self) -> str:
        return super().__str__() if self.types is None else shown(self.types)


class Driver(Subject):
    def __init__(self, target: Target, row: Row, operator: Operator, route: Route) -> None:
        names = load(program(target, row, operator, [route]))
        self.call, self._function = names[call_name(row, route)], names[route.driver]
        self.alignment, self._route = route.alignment, route
        self._internal_error = target.internal_error

    def execute(self, run: Run) -> Any:
        serials = count()

        def allocate(shape: Any, dtype: Any) -> Data:
            if min(shape, default=0) < 0:  # NumPy would read -1 as "all that there is"
                raise ValueError(f"cannot allocate the shape {list(shape)}")
            name = f"out[{next(serials)}]"
            return run.memory.allocate(name, tuple(map(int, shape)), np.dtype(dtype))

        poison_heap(run.memory.placement.poison)
        more = [allocate] * self._route.allocates
        return self._drive(list(run.inputs), run.call.plain_attrs, *more)

    def infer(self, example: Example) -> Outcome:
        try:
            stated = self._drive(list(example.arrays), example.call.plain_attrs)
        except (Unsupported, MemoryError):
            return Outcome()
        except Fault as fault:
            return Outcome(fault=fault)
        except Exception as error:
            return Outcome(refusal=blame(error))
        return Inferred(types=[(None if x is None else list(x), dtype) for x, dtype in stated])

    def _drive(self, *arguments: Any) -> Any:
        try:
            return self._function(self.call, *arguments)
        except NotImplementedError:
            raise Unsupported from None
        except Exception as error:
            message = " ".join(f"{type(error).__name__}: {error}".split())
            if self._internal_error and re.search(self._internal_error, message):
                raise Fault(CRASH, f"an internal error: {message[:400]}") from None
            raise


class Framework(Sandbox):
    def __init__(self, target: Target, row: Row, operator: Operator) -> None:
        super().__init__(self._answer)
        for module in target.preload:
            import_module(module)
        routes = target.routes_of(row)
        every = dict.fromkeys([*routes, *(each.kernel for each in routes if each.kernel)])
        self.drivers = {route: Driver(target, row, operator, route) for route in every}
        self.is_impatient = False
        """Whether a route gets only a part of its time, because it is known to hang."""
        self._operator = operator

    def ask(self, route: Route, example: Example, placement: Placement | None = None) -> Outcome:
        """A kernel needs a placement for its buffers."""
        seconds = route.seconds / (5 if self.is_impatient else 1)
        try:
            outcome: Outcome = self.call(seconds, route.name, example, placement)
        except Fault as fault:
            return Outcome(fault=fault)
        return outcome

    def _answer(self, name: str, example: Example, placement: Placement | None) -> Outcome:
        """A route comes by name, since its predicate may not pickle."""
        driver = next(driver for route, driver in self.drivers.items() if route.name == name)
        if placement is None:
            return driver.infer(example)
        return ask_kernel(self._operator, driver, example, [], placement)


def shown(types: Types) -> str:
    return ", ".join(
        f"{dtype or ''}{'[...]' if shape is None else shape}".replace("None", "?")
        for shape, dtype in types
    )
