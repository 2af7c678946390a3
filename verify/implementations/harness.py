"""Asking implementations from outside their sandbox, where a crash is just another outcome."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ...ops import Operator
from ..fuzzing.data import Example
from ..isolation.memory import SIDES, Placement
from ..isolation.sandbox import LOST_THREADS, Sandbox, SandboxError, on_new_thread
from ..judging.faults import Fault, FaultKind
from ..judging.outcomes import Outcome
from .base import OUT_OF_MEMORY, Expected, Implementation

_MOST_SETBACKS = 3
"""After so many the sandbox is given up, since each may take as long as a hang."""
_GIVING_UP = re.compile(r"^(TimeoutError|Empty)\b|\bforked\b")
"""The exceptions of code that has waited for a thread in vain, or has noticed the fork."""


class Harness(Sandbox):
    """The sandbox inherits the implementations, and `batch`, a function that asks them itself."""

    def __init__(
        self,
        operator: Operator,
        implementations: Sequence[Implementation],
        batch: Callable[[Example], Any] = lambda _: None,
    ) -> None:
        super().__init__(self._answer)
        self._operator, self._batch = operator, batch
        self._implementations = {id(member): member for member in implementations}
        self.setbacks: list[str] = []
        """The cause of each time that the sandbox was in trouble."""
        self.seconds_spent = 0.0
        self._have_returned: set[int] = set()
        self._need_new_thread: set[int] = set()
        self._is_inside = False

    def run(
        self,
        implementation: Implementation,
        example: Example,
        seconds: float,
        placement: Placement = SIDES[0],
        expected: Expected = None,
    ) -> Outcome:
        return self._ask(implementation, seconds, "run", example, placement, expected)

    def run_twice(
        self, kernel: Implementation, example: Example, seconds: float, expected: Expected = None
    ) -> list[Outcome]:
        """Returns a run at each side of the guarded memory, or just one if that gave no result."""
        first = self.run(kernel, example, seconds, SIDES[0], expected)
        if first.fault or first.is_conclusive or not first.accepts:
            return [first]
        return [first, self.run(kernel, example, seconds, SIDES[1], expected)]

    def infer(self, implementation: Implementation, example: Example, seconds: float) -> Outcome:
        return self._ask(implementation, seconds, "infer", example)

    def trace(self, implementation: Implementation, example: Example, seconds: float) -> Outcome:
        return self._ask(implementation, seconds, "trace", example)

    def start_batch(self, examples: list[Example], seconds: float) -> Callable[[], Any]:
        """The result waits for `batch` of each example. It gives None if the sandbox was lost."""
        try:
            wait = (
                None
                if self.setbacks or self._need_new_thread
                else self.start(seconds, None, False, *examples)
            )
        except SandboxError:
            wait = None

        def finish() -> Any:
            try:
                answers = wait and wait()
            except (Fault, SandboxError):
                return None
            self._have_returned.update(self._implementations if answers else ())
            return answers

        return finish

    def _ask(self, implementation: Implementation, seconds: float, *request: Any) -> Outcome:
        key, role = id(implementation), implementation.role
        if len(self.setbacks) >= _MOST_SETBACKS:
            return Outcome(role, shortage=self.setbacks[-1])
        outcome = self._attempt(role, seconds, key, key in self._need_new_thread, *request)
        hangs = outcome.fault is not None and outcome.fault.kind == FaultKind.HANG
        if self.has_lost_threads and (hangs or outcome.shortage == LOST_THREADS):
            if (again := self._attempt(role, seconds, key, True, *request)).accepts:
                outcome = again
                self._need_new_thread.add(key)
            elif key not in self._have_returned:  # it may spin or poll while it waits
                outcome = Outcome(role, shortage=LOST_THREADS)
        if outcome.accepts:
            self._have_returned.add(key)
        if outcome.shortage not in ("", OUT_OF_MEMORY):
            self.setbacks.append(outcome.shortage)
        if outcome.fault is None:
            return outcome
        problem = outcome.fault.problem.replace("the kernel", role, 1)
        return replace(outcome, fault=outcome.fault.retold(problem))

    def _attempt(self, role: str, seconds: float, *request: Any) -> Outcome:
        try:
            outcome: Outcome = (
                self._answer(*request) if self._is_inside else self.call(seconds, *request)
            )
        except SandboxError as error:
            return Outcome(role, shortage=str(error))
        except Fault as fault:
            return Outcome(role, fault=fault)
        self.seconds_spent += outcome.seconds
        has_given_up = self.has_lost_threads and _GIVING_UP.search(outcome.refusal or "")
        return Outcome(role, shortage=LOST_THREADS) if has_given_up else outcome

    def _answer(self, key: int | None, needs_new_thread: bool, *request: Any) -> Any:
        self._is_inside = True
        if key is None:
            return list(map(self._batch, request))
        name, *arguments = request
        method = getattr(self._implementations[key], name)
        arguments = arguments if name == "infer" else [self._operator, *arguments]
        started = time.process_time()
        outcome = on_new_thread(method, *arguments) if needs_new_thread else method(*arguments)
        outcome.seconds = time.process_time() - started
        return outcome
