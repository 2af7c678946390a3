"""Asking a kernel whether it takes a call, many times quicker than a call can be judged."""

import time
from collections.abc import Iterator, Sequence
from ctypes import c_int
from dataclasses import dataclass
from functools import partial
from multiprocessing.sharedctypes import RawValue
from typing import Any, Literal, Self

from ...ops import Data
from ...reports.layouts import DENSE, laid_out
from ...shapes.symbolic.nodes import Expr
from ..implementations.base import observe
from ..isolation.sandbox import Sandbox, SandboxError, on_new_thread
from ..judging.faults import Fault, FaultKind
from ..judging.outcomes import Outcome, Symbolic
from ..judging.types import mismatch, show_types
from ..sources.blame import is_users, place_of
from . import fakes
from .arguments import Arguments
from .concolic import ConcolicRun
from .elements import fill
from .hints import template_of
from .kernel import SchemaKernel, bound
from .tensors import as_tensor, type_of

MOST_ELEMENTS = 1 << 18
_SECONDS, _LONG_SECONDS = 1.0, 20.0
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
        """The first calls on which it crashed, hung or broke its schema, and one of each kind."""
        self.trouble = ""
        self.patience, self._has_accepted = 1.0, False
        """Limits on time are multiplied by the seconds that the first valid call took, if more."""
        self._position = RawValue(c_int)
        """That of the call which is running, for when it takes the sandbox with it."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._sandbox.__exit__()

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

    def traces(self, arguments: Arguments) -> list[Symbolic]:
        """Returns what the fake function and the kernel's Python do with symbols for numbers."""
        if arguments.key not in self._traces and not self.is_spent:
            try:
                self._traces[arguments.key] = self._timed(_LONG_SECONDS, "_trace", arguments.values)
            except (Fault, SandboxError):
                self._traces[arguments.key], self._setbacks = [], self._setbacks + 5
        return self._traces.get(arguments.key, [])

    def branches(self, arguments: Arguments) -> list[Expr]:
        return list(dict.fromkeys(x for trace in self.traces(arguments) for x in trace.branches))

    def follows_inputs(self, arguments: Arguments, is_of_body: bool) -> list[bool] | None:
        """Says of each output whether it is on the inputs' device, if that is not the CPU."""
        try:
            return self._sandbox.call(_LONG_SECONDS, "_follows", arguments.values, is_of_body)  # type: ignore[no-any-return]
        except (Fault, SandboxError):
            return None

    def suspicion(self, arguments: Arguments, large: Arguments) -> str:
        """Says what seems to go wrong at a call that is too large to make. The other is near it."""
        try:
            return str(self._timed(_LONG_SECONDS, "_suspicion", arguments.values, large.values))
        except (Fault, SandboxError):
            return ""

    def _sent(self, calls: list[Arguments]) -> list[Reply]:
        if not calls or self.is_spent:
            return [Reply("untried")] * len(calls)
        # The first call that is valid may compile something.
        seconds = _SECONDS * self.patience if self._has_accepted else _LONG_SECONDS
        started = self._seconds
        try:
            request = [x.values for x in calls], self._has_accepted
            replies: list[Reply] = self._timed(seconds, "_answer", *request)
        except SandboxError as error:
            self.trouble, self._setbacks = str(error), self._setbacks + _SETBACKS[FaultKind.HANG]
            return [Reply("untried")] * len(calls)
        except Fault as fault:
            self._setbacks += _SETBACKS.get(FaultKind(fault.kind), 1)
            replies = [*self._sent(calls[: self._position.value]), Reply("faulty", fault.problem)]
        if not self._has_accepted and any(replies):
            self._has_accepted, self.patience = True, max(self._seconds - started, 1.0)
            self._seconds = started
        return replies + self._sent(calls[len(replies) :])

    def _timed(self, seconds: float, *request: Any) -> Any:
        answer, spent = self._sandbox.call(seconds, "_measured", *request)
        self._seconds += spent
        return answer

    def _measured(self, name: str, *request: Any) -> tuple[Any, float]:
        started = time.process_time()
        return getattr(self, name)(*request), time.process_time() - started

    def _answer(self, calls: list[tuple[Any, ...]], has_accepted: bool) -> list[Reply]:
        """Answers only the first of them if they are slow, lest together they pass for a hang."""
        replies, end = list[Reply](), time.process_time() + _SECONDS / 8
        while len(replies) < len(calls) and not (replies and time.process_time() > end):
            self._position.value = len(replies)
            replies.append(self._reply(Arguments(self.operator.parameters, calls[len(replies)])))
            end = 0 if replies[-1] and not has_accepted else end
        return replies

    def _reply(self, arguments: Arguments) -> Reply:
        if arguments.extent > MOST_ELEMENTS or not (example := fill(self.operator, arguments)):
            return Reply("untried")
        layouts = example.layouts or [DENSE] * len(example.arrays)
        given = bound(arguments, list(map(_laid_out, example.arrays, layouts)), {})
        reached: set[tuple[int, int]] = set()

        def attempt() -> Outcome:
            with fakes.following(self._is_authors, reached):
                outputs = self._kernel.probe(*given)
            return Outcome(inferred=list(map(type_of, outputs)))

        outcome, path = observe("the kernel", attempt), (hash(frozenset(reached)), len(reached))
        if outcome.inferred is not None:
            types = tuple((tuple(shape or ()), dtype) for shape, dtype in outcome.inferred)
            return Reply("valid", "", *path, types)
        if outcome.fault is not None:
            return Reply("faulty", outcome.fault.problem, *path)
        return Reply("refused" if outcome.refusal else "untried", outcome.refusal or "", *path)

    def _is_authors(self, filename: str) -> bool:
        return filename in self._files or is_users(filename)

    def _follows(self, values: tuple[Any, ...], is_of_body: bool) -> list[bool] | None:
        function = self.operator.body if is_of_body else self.operator.function
        call = Arguments(self.operator.parameters, values).call
        return function and self._kernel.follows_inputs(call, function)

    def _suspicion(self, near: tuple[Any, ...], values: tuple[Any, ...]) -> str:
        arguments, large = (Arguments(self.operator.parameters, x) for x in (near, values))
        if self.operator.schema is None:
            return ""
        if (run := self._concolic(arguments, large)) and run.returns_an_input:
            return "the kernel seems to return its input"
        types = [outcome.inferred for outcome in self._on_symbols(large)]
        if len(types) == 2 and types[0] and types[1] and mismatch(types[0], types[1]):
            said, given = show_types(types[0]), show_types(types[1])
            return f"the fake function seems to say {said} for the kernel's {given}"
        return ""

    def _concolic(self, arguments: Arguments, steered: Arguments) -> ConcolicRun | None:
        """A launcher's branches are left to its proofs."""
        body = None if self._kernel.is_launcher else self.operator.body
        if not body or arguments.extent > MOST_ELEMENTS:
            return None
        if not (example := fill(self.operator, arguments)):
            return None
        tensors = [as_tensor(array) for array in example.arrays]
        return ConcolicRun(self._kernel.invoker(arguments.call, body), arguments, tensors, steered)

    def _trace(self, values: tuple[Any, ...]) -> list[Symbolic]:
        arguments = Arguments(self.operator.parameters, values)
        outcomes = list(self._on_symbols(arguments))
        found = [outcome.symbolic for outcome in outcomes if outcome.symbolic]
        is_whole = all(x.accepts and x.symbolic and not x.symbolic.fixed for x in outcomes[-1:])
        if not is_whole and (run := self._concolic(arguments, arguments)):
            found.append(Symbolic(tuple(run.conditions), (), ()))
        return found

    def _on_symbols(self, arguments: Arguments) -> Iterator[Outcome]:
        """Yields the run of the fake function, and then that of the kernel's Python."""
        call, names = arguments.call, list(arguments.operands)
        as_fake = None if self.operator.schema is None else self.operator.function
        for function in filter(None, (as_fake, self.operator.body)):
            run = partial(fakes.trace, self._kernel.invoker(call, function), call, names, True)
            outcome = run(arguments.integers)
            if arguments.integers and "SymInt" in (outcome.refusal or ""):
                outcome = run()
            yield outcome


def _laid_out(array: Data, layout: str) -> Any:
    view: Any = array if layout == DENSE or not array.size else laid_out(array, layout)
    return as_tensor(view, None if view is array else view.base.view(array.dtype))
