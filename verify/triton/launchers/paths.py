"""One path through a launcher, as it is being followed."""

import dis
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import _lru_cache_wrapper
from traceback import walk_tb
from types import FrameType
from typing import Any, ClassVar, NoReturn, cast

from ....shapes import Condition, Size
from ....shapes.rules.size import ConditionLike
from ....shapes.symbolic.evaluate import evaluate
from ....shapes.symbolic.nodes import FALSE, TRUE, Equal, Expr, divisions, symbol
from ....shapes.symbolic.solver import QUICK_BUDGET, follows
from ...exploration import Execution, Inputs
from ...exploration.approximations import APPROXIMATIONS, approximate
from ...exploration.bytecode import Activation
from ...exploration.integers import current, size_of
from ...exploration.monitor import is_library
from ...exploration.path import Start
from ..traces import Launch, Memory, Output
from .surroundings import Surroundings

STAND_INS: dict[int, Callable[..., Any]] = dict(APPROXIMATIONS)
"""Our version of each function, by its identity, for a launcher that imported it by name."""
_ORDINARY = (ImportError, StopIteration, GeneratorExit, OSError)
"""No stand-in causes these."""
_OF_PLAIN_PYTHON = (KeyError, IndexError, ZeroDivisionError)
_TRIED = 3
_SOLVERS = ("sympy", "mpmath", "z3")
"""The stand-ins call these, in between an author's own functions."""


@dataclass
class Site:
    """A call of a kernel. Under `autotune` it has a launch for each config."""

    launches: list[Launch]
    configs: list[int] | None = None
    facts: list[Expr] = field(default_factory=list)
    """For each config, what its launch enforces."""


class LauncherPath(Execution):
    is_approximate: ClassVar = True
    trusts_frameworks = True
    most_iterations: ClassVar = 66
    """It is enough to double a block until it holds any size."""

    def __init__(self, function: Callable[..., Any], inputs: Inputs, start: Start) -> None:
        self.sites: list[Site] = []
        self.usual: dict[str, Expr] = {}
        self.shown_strides: dict[tuple[Expr, Expr], Size] = {}
        self.device: dict[str, Any] = {}
        """The properties that were asked for."""
        self.modes: dict[str, int] = {}
        """Those of PyTorch's global switches that were asked for."""
        self.autocasts: list[tuple[Any, Any]] = []
        """For each `autocast` that it is inside, whether that is enabled, and its dtype."""
        self.circumstances: list[str] = []
        """What it supposes that a call's arguments do not decide, so that a run may not meet it."""
        self.surroundings = Surroundings()
        self.tuned: dict[object, Site] = {}
        """The last call of each `Autotuner`."""
        self.arguments: dict[str, Any] = {}
        """The launcher's, as a launch would record them, but with their true strides."""
        self.contents: dict[str, Any] = {}
        """The storage of each tensor among them."""
        self.outputs: list[Output] = []
        self.limits: list[Expr] = []
        self.fake_claims: list[Expr] = []
        """What must hold for the fake function to agree."""
        self.constants: dict[int, Any] = {}
        """Each real tensor that was met, with its storage, by the identity of its memory."""
        self.made: dict[int, Any] = {}
        """The real tensors that PyTorch has made on the way, by the identity of their memory."""
        self.varying: set[int] = set()
        """Those of them that were computed from values that may be others at the next call."""
        self.origins: frozenset[str] = frozenset()
        """The memories from which an integer has been taken."""
        self.is_tuning = False
        self.maybe_identical: list[set[int]] = []
        """The identities of two stand-ins that may stand for one tensor."""
        self.has_plain_outputs = True
        """Whether PyTorch has neither read nor written uninitialised memory."""
        self._names: Counter[str] = Counter()
        self._last_error: BaseException | None = None
        super().__init__(function, inputs, start)
        if self.is_out_of_scope:
            self.doubt = ""
        elif self.refusal is not None:
            self._examine(self.refusal)

    def replays(self) -> bool:
        """Stand-in tensors have no plain form. Each exception is examined instead."""
        return True

    def stand_in(self, function: object) -> Callable[..., Any] | None:
        if type(function) is _lru_cache_wrapper and _is_authors(function.__wrapped__):
            return function.__wrapped__  # a cache would hand one path's sizes to the next
        return STAND_INS.get(id(function)) or super().stand_in(function)

    def approximate(self, native: Callable[..., Any], left: Any, right: Any) -> Any:
        return approximate(native, left, right)

    def plain(self, number: Expr, use: str) -> int:
        """The least values get paths even if there are too many, since a fault may show there."""
        is_easy = not divisions(number)  # else Z3 is slow to tell which values it can have
        if is_easy and self._one_of_few(number) is None:
            for value in range(_TRIED):
                if self.decide(Equal(number, value), may_loop=False):
                    return value
        return super().plain(number, use)

    @property
    def is_exact(self) -> bool:
        """Whether the arguments and the device decide all that the path knows of the outputs."""
        loose = [name for name, (_, detail) in self.definitions.items() if detail is TRUE]
        return self.has_plain_outputs and all(name in self.device for name in loose)

    def observe(self, activation: Activation, event: str, value: Any) -> None:
        if event == "exception":
            self._examine(value[1].with_traceback(value[2]))
        super().observe(activation, event, value)
        if event == "opcode" and activation.running.instruction.name == "IS_OP":
            compared = {id(operand.value) for operand in activation.running.inputs}
            if not self.refusing_depth and compared in self.maybe_identical:
                self.note_doubt("cannot follow `is` between a tensor and its `contiguous()`")

    def _enter(self, frame: FrameType, event: str, value: Any) -> Any:
        is_ours = str(frame.f_globals.get("__name__")).partition(".")[0] in _SOLVERS
        return None if is_ours else super()._enter(frame, event, value)

    def new_memory(self, origin: str, **traits: Any) -> Memory:
        self._names[origin] += 1
        return Memory(f"{origin}#{self._names[origin]}", **traits)

    def note_change(self, memory: int, tensor: Any) -> None:
        """Takes note that a real tensor of integers has values that are not to be relied on."""
        if memory in self.made:
            self.varying.add(memory)
        else:
            self.surroundings.changed[memory] = tensor

    def _examine(self, error: BaseException) -> None:
        """Notes a doubt unless real tensors would have raised the same error."""
        is_new, self._last_error = error is not self._last_error, error
        if not is_new or self.doubt or not isinstance(error, Exception):
            return
        if isinstance(error, _ORDINARY) or any(error is own for own in self.own_errors):
            return
        *_, (frame, _) = walk_tb(error.__traceback__)
        last = error.__traceback__
        while last is not None and last.tb_next is not None:
            last = last.tb_next
        code, module = frame.f_code, frame.f_globals.get("__name__")
        step = dis.opname[code.co_code[last.tb_lasti]] if last else ""
        if is_library(module, code.co_filename):
            is_true = type(error) is ZeroDivisionError and ".exploration." in str(module)
        else:
            is_deliberate = step.startswith(("RAISE_", "RERAISE", "UNPACK_"))
            is_true = is_deliberate or isinstance(error, _OF_PLAIN_PYTHON)
        if not is_true:
            text = str(error).partition("\n")[0][:200] if _is_plain(error) else ""
            self.note_doubt(f"cannot follow what raises {type(error).__name__}: {text}")


def _is_plain(error: Exception) -> bool:
    return all(type(argument) is str for argument in error.args)


def _is_authors(function: Any) -> bool:
    code = getattr(function, "__code__", None)
    return code is not None and not is_library(function.__module__, code.co_filename)


def readily_follows(claim: Expr, given: tuple[Expr, ...]) -> bool:
    return claim in given or (claim is not FALSE and follows(claim, given, QUICK_BUDGET))


def path() -> LauncherPath:
    return cast(LauncherPath, current())


def size(value: Any) -> Size:
    """Returns an int of the launcher's, or a tensor with one element, as a size."""
    if isinstance(value, Size):
        return value
    if (found := size_of(value.item() if hasattr(type(value), "item") else value)) is None:
        abandon(f"cannot follow a {value.__class__.__name__} where a size is expected")
    return found


def abandon(reason: str) -> NoReturn:
    current().abandon(reason)


def decide(condition: ConditionLike) -> bool:
    """Forks, unless the path has the answer already."""
    if implies(condition):
        return True
    return current().decide(Condition(condition).expression, may_loop=False)


def implies(condition: ConditionLike) -> bool:
    claim, here = Condition(condition).expression, current()
    return bool(evaluate(claim, here.model)) and (not claim.args or here.implies(claim))


def require(condition: ConditionLike, message: str, kind: type[Exception] = RuntimeError) -> None:
    """Refuses the call as PyTorch or Triton would, unless a condition holds."""
    if not implies(condition):
        current().require(Condition(condition).expression, kind(message))


def unknown_integer(name: str, usual: Size | int, bounds: Callable[[Size], ConditionLike]) -> Size:
    """Returns a new symbol, of which only `bounds` is known. The `usual` value meets them."""
    here = current()
    number = Size(symbol(here.unused(name)))
    value = evaluate(Size(usual).expression, here.model)
    here.introduce(str(number), value, Condition(bounds(number)).expression)
    return number
