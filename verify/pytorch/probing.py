"""Asking a kernel whether it takes a call, many times quicker than a call can be judged."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from types import FrameType
from typing import Any, Literal, Self

from ...reports.layouts import DENSE, laid_out
from ...shapes.symbolic.nodes import Expr
from ..implementations.base import observe
from ..isolation.sandbox import Sandbox, SandboxError, on_new_thread
from ..judging.faults import Fault, FaultKind
from ..judging.outcomes import Outcome, Symbolic
from ..sources.blame import is_users, place_of
from . import fakes
from .arguments import Arguments
from .elements import fill
from .hints import template_of
from .kernel import SchemaKernel, bound
from .narrowing import Narrowing
from .tensors import as_tensor, type_of

MOST_ELEMENTS = 1 << 18
_SECONDS, _TRACE_SECONDS = 2.0, 10.0
_SETBACKS = {FaultKind.HANG: 20, FaultKind.CRASH: 1}
_MOST_SETBACKS, _MOST_SECONDS = 60, 20.0


@dataclass(frozen=True)
class Reply:
    status: Literal["valid", "refused", "faulty", "untried"]
    message: str = ""
    path: int = 0
    """A digest of the instructions of the author's Python that ran."""
    progress: int = 0
    """Their number."""
    outputs: tuple[tuple[tuple[Any, ...], str | None], ...] = ()

    @property
    def site(self) -> tuple[str, str, int]:
        """It is the same for calls that end in the same way."""
        return self.status, template_of(self.message), self.path

    def __bool__(self) -> bool:
        return self.status == "valid"


class Prober:
    """Its calls run in a sandbox of their own, on ordinary memory and the safest elements."""

    def __init__(self, kernel: SchemaKernel) -> None:
        self._kernel, self.operator = kernel, kernel.operator
        self._sandbox = Sandbox(lambda name, *request: on_new_thread(getattr(self, name), *request))
        self._replies: dict[str, Reply] = {}
        self._traces: dict[str, list[Symbolic]] = {}
        self._setbacks, self._seconds = 0, 0.0
        places = map(place_of, filter(None, (self.operator.body, self.operator.fake)))
        self._files = {place[0] for place in places if place}
        self.suspects: dict[object, Arguments] = {}
        """The first few calls on which it crashed, hung or broke its schema, and one of each kind."""
        self.trouble = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._sandbox.__exit__()

    @property
    def count(self) -> int:
        return len(self._replies)

    @property
    def is_spent(self) -> bool:
        return self._setbacks >= _MOST_SETBACKS or self._seconds > _MOST_SECONDS

    def renew(self) -> None:
        """Each user of it has a budget of its own, for time and for crashes."""
        self._setbacks, self._seconds = 0, 0.0

    def ask(self, arguments: Arguments) -> Reply:
        return self.ask_all([arguments])[0]

    def ask_all(self, calls: Sequence[Arguments]) -> list[Reply]:
        """A trip to the sandbox costs more than a small call does."""
        if self.is_spent:
            return [self._replies.get(x.key, Reply("untried")) for x in calls]
        new = list({x.key: x for x in calls if x.key not in self._replies}.values())
        for arguments, reply in zip(new, self._sent(new), strict=True):
            self._replies[arguments.key] = reply
            if reply.status == "faulty":
                self.suspects.setdefault((reply.site, min(len(self.suspects), 8)), arguments)
        return [self._replies[arguments.key] for arguments in calls]

    def first_valid(self, calls: Sequence[Arguments]) -> Arguments | None:
        start, step = 0, 1
        while batch := calls[start : start + step]:
            for arguments, reply in zip(batch, self.ask_all(batch), strict=True):
                if reply:
                    return arguments
            start, step = start + step, min(step * 4, 32)
        return None

    def traces(self, arguments: Arguments) -> list[Symbolic]:
        """Returns what the fake function and the kernel's own Python do with symbols for numbers."""
        if arguments.key not in self._traces:
            try:
                found = (
                    [] if self.is_spent else self._timed(_TRACE_SECONDS, "_trace", arguments.values)
                )
            except (Fault, SandboxError):
                found, self._setbacks = [], self._setbacks + 5
            self._traces[arguments.key] = found
        return self._traces[arguments.key]

    def branches(self, arguments: Arguments) -> list[Expr]:
        return list(dict.fromkeys(x for trace in self.traces(arguments) for x in trace.branches))

    def _sent(self, calls: list[Arguments]) -> list[Reply]:
        if not calls or self.is_spent:
            return [Reply("untried")] * len(calls)
        try:
            replies: list[Reply] = self._timed(_SECONDS, "_answer", [x.values for x in calls])
        except SandboxError as error:
            self.trouble, self._setbacks = str(error), self._setbacks + _SETBACKS[FaultKind.HANG]
            return [Reply("untried")] * len(calls)
        except Fault as fault:
            if len(calls) > 1:
                return self._sent(calls[: len(calls) // 2]) + self._sent(calls[len(calls) // 2 :])
            self._setbacks += _SETBACKS.get(FaultKind(fault.kind), 1)
            return [Reply("faulty", fault.problem)]
        return replies

    def _timed(self, seconds: float, *request: Any) -> Any:
        answer, spent = self._sandbox.call(seconds, "_measured", *request)
        self._seconds += spent
        return answer

    def _measured(self, name: str, request: Any) -> tuple[Any, float]:
        started = time.process_time()
        return getattr(self, name)(request), time.process_time() - started

    def _answer(self, calls: list[tuple[Any, ...]]) -> list[Reply]:
        return [self._reply(Arguments(self.operator.parameters, values)) for values in calls]

    def _reply(self, arguments: Arguments) -> Reply:
        is_allowed = (
            arguments.extent <= MOST_ELEMENTS and Narrowing(self.operator, arguments).is_met
        )
        if not (example := is_allowed and fill(self.operator, arguments)):
            return Reply("untried")
        layouts = example.layouts or [DENSE] * len(example.arrays)
        arrays = [
            x if y == DENSE else laid_out(x, y)
            for x, y in zip(example.arrays, layouts, strict=True)
        ]
        storages = (
            None if x.base is None or y == DENSE else x.base.view(x.dtype)
            for x, y in zip(arrays, layouts, strict=True)
        )
        given = bound(arguments, list(map(as_tensor, arrays, storages)), {})
        reached: set[tuple[int, int]] = set()

        def attempt() -> Outcome:
            with _following(self._is_authors, reached):
                return Outcome(inferred=list(map(type_of, self._kernel.probe(*given))))

        outcome, path = observe("the kernel", attempt), (hash(frozenset(reached)), len(reached))
        if outcome.inferred is not None:
            types = tuple((tuple(shape or ()), dtype) for shape, dtype in outcome.inferred)
            return Reply("valid", "", *path, types)
        if outcome.fault is not None:
            return Reply("faulty", outcome.fault.problem, *path)
        return Reply("refused" if outcome.refusal else "untried", outcome.refusal or "", *path)

    def _is_authors(self, filename: str) -> bool:
        return filename in self._files or is_users(filename)

    def _trace(self, values: tuple[Any, ...]) -> list[Symbolic]:
        arguments = Arguments(self.operator.parameters, values)
        call, names = arguments.call, list(arguments.operands)
        found = []
        for function in filter(
            None, (self.operator.schema and self.operator.function, self.operator.body)
        ):
            run = partial(fakes.trace, self._kernel.invoker(call, function), call, names, True)
            outcome = run(arguments.integers)
            if arguments.integers and "SymInt" in (outcome.refusal or ""):
                outcome = run()
            found += filter(None, [outcome.symbolic])
        return found


@contextmanager
def _following(is_followed: Callable[[str], bool], reached: set[tuple[int, int]]) -> Iterator[None]:
    """Notes each instruction, since one line may hold several checks, and one message serve all."""

    def enter(frame: FrameType, *_: object) -> Any:
        frame.f_trace_opcodes = is_followed(frame.f_code.co_filename)
        return step if frame.f_trace_opcodes else None

    def step(frame: FrameType, *_: object) -> Any:
        reached.add((frame.f_code.co_firstlineno, frame.f_lasti))
        return step

    sys.settrace(enter)
    try:
        yield
    finally:
        sys.settrace(None)
