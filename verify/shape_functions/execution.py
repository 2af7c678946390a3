"""A run on symbolic integers, with an eye on what those integers cannot notice themselves.

They are not told of `is`, nor of what becomes of their digits in a text.
"""

import builtins
from collections import defaultdict
from collections.abc import Callable, Iterable
from types import FrameType, ModuleType, SimpleNamespace
from typing import Any

from ...shapes import Size
from ...shapes.symbolic.nodes import Equal, Expr
from .bytecode import ATTRIBUTE_LOADS, UNKNOWN, Span, Step, loaded, operands
from .integers import Symbolic, running
from .path import Path, Start
from .rule import Rule
from .stand_ins import stand_in
from .watch import Visit

_DIGITS = 730591826407315928460193
"""What a symbolic integer looks like in a text. No int64 is as long."""
_READING = ("COMPARE_OP", "CONTAINS_OP", "BINARY_SUBSCR", "BINARY_SLICE", *ATTRIBUTE_LOADS)
_SHOWING = {
    *("str", "repr", "format", "join", "map", "list", "tuple", "append", "extend", "print"),
    *("write", "warn", "log", "debug", "info", "warning", "error"),
}
_READ_TEXT = "cannot follow a text that holds a size, other than into a message"


class Execution(Path):
    def __init__(self, rule: Rule, start: Start) -> None:
        super().__init__(rule, start)
        self._texts: defaultdict[FrameType, set[Span]] = defaultdict(set)
        """The expressions whose value is a text with a size in it."""
        self._is_handing_text = False
        self._replaced: tuple[dict[str, Any], str, Any] | None = None

    def follow(self, function: Callable[..., Any]) -> None:
        shapes, attrs = self.rule.arguments(lambda symbol: Symbolic(Size(symbol)))
        token = running.set(self)
        try:
            self.run(function, shapes, attrs)
        finally:
            running.reset(token)
            self._restore()
            self._texts.clear()
        if len(self.conditions) < len(self.start.prefix):
            self.note_doubt("the function does not act alike each time that it is called")

    def digits(self) -> int:
        """Stands for a symbolic integer in a text, which may be shown but not read."""
        if not self.visits:
            self.lose(_READ_TEXT)
        visit = self.visits[-1]
        if not self._is_raising() and not _only_shows(visit.frame, visit.history[-1]):
            self.lose(_READ_TEXT)
        self._texts[visit.frame].add(visit.history[-1].span)
        return _DIGITS

    def index(self, number: Expr) -> int:
        step = self.visits[-1].history[-1] if self.visits else None
        if step and step.name == "BINARY_OP" and step.argument == _MODULO:
            return self.digits()  # `"%d" % size`
        return self.plain(number, "a size where Python needs a plain integer")

    def hash(self, number: Expr) -> int:
        """In `size in table` the keys are at hand. Elsewhere any later key could equal the size."""
        visit = self.visits[-1] if self.visits else None
        if visit and self._is_only_counted(visit):
            return 0  # our `len` compares the members anew
        if visit and visit.history[-1].name == "CONTAINS_OP":
            table = next(operands(visit.frame, visit.history), None)
            is_table = type(table) in (set, frozenset, dict)
            if is_table and all(type(key) in (int, str, type(None)) for key in table or ()):
                keys = sorted(key for key in table or () if type(key) is int)
                return next((hash(key) for key in keys if self.decide(Equal(number, key))), 0)
        return hash(self.plain(number, "a size in a set or as a key"))

    def is_calling(self, names: Iterable[str]) -> bool:
        """Whether the instruction that is running calls one of these built-in functions."""
        visit = self.visits[-1] if self.visits else None
        return visit is not None and any(_calls(visit.frame, visit.history[-1], x) for x in names)

    def _is_only_counted(self, visit: Visit) -> bool:
        """Whether the instruction that is running builds the set in `len({...})`."""
        step = visit.history[-1]
        if step.name not in ("BUILD_SET", "SET_ADD"):
            return False
        sets = (
            x for x in reversed(visit.history) if x.name == "BUILD_SET" and x.encloses(step.span)
        )
        display = next(sets, None)
        # Up to Python 3.11 a comprehension has a frame of its own.
        owner = self.visits[-2] if visit.frame.f_code.co_name == "<setcomp>" else visit
        return display is not None and any(
            each.span == display.span != each.following.span
            and _calls(owner.frame, each.following, "len")
            for each in owner.steps.values()
            if each.following
        )

    def observe(self, visit: Visit, event: str, value: Any) -> None:
        if self._replaced:
            self._restore()
        if self._texts:
            self._follow_texts(visit, event, value)
        if event == "opcode":
            step = visit.history[-1]
            if step.name == "LOAD_GLOBAL":
                self._replace(visit.frame, step)
            elif step.name == "IS_OP" and not _is_plain_identity(visit):
                self.note_doubt("cannot follow `is` between what may be sizes")

    def _replace(self, frame: FrameType, step: Step) -> None:
        """For this one instruction, make a global name stand for our version of a function."""
        value, following, found = loaded(frame, step), step.following, None
        if following and following.name in ATTRIBUTE_LOADS:
            member = vars(value).get(following.argument) if type(value) is ModuleType else None
            if ours := stand_in(member):
                found = SimpleNamespace(**{following.argument: ours})
        elif step.loads_callee:
            found = stand_in(value)  # type: ignore[assignment]
        if found is not None:
            names = frame.f_globals
            self._replaced = names, step.argument, names.get(step.argument, UNKNOWN)
            names[step.argument] = found

    def _restore(self) -> None:
        if self._replaced:
            (names, name, value), self._replaced = self._replaced, None
            if value is UNKNOWN:
                del names[name]
            else:
                names[name] = value

    def _follow_texts(self, visit: Visit, event: str, value: Any) -> None:
        if self._is_handing_text and event != "call":
            self.note_doubt(_READ_TEXT)  # it went to code that is not watched
        self._is_handing_text = False
        if event == "return" and self.visits and _holds_size(value):
            self._texts[self.visits[-1].frame].add(self.visits[-1].history[-1].span)
        if event != "opcode" or self._is_raising():
            return
        step, spans = visit.history[-1], self._texts[visit.frame]
        if any(_holds_size(visit.frame.f_locals.get(name)) for name in step.variables):
            spans.add(step.span)
        elif any(span != step.span and step.encloses(span) for span in spans):
            if step.name in _READING:
                self.note_doubt(_READ_TEXT)
            self._is_handing_text = not _only_shows(visit.frame, step)

    def _is_raising(self) -> bool:
        return any(visit.history and visit.history[-1].is_in_raise for visit in self.visits)


_MODULO = 6  # the argument of BINARY_OP for `%`


def _calls(frame: FrameType, step: Step, name: str) -> bool:
    """Whether a step calls the built-in function of that name, on one argument and no key."""
    if step.name != "CALL" or step.argument != 1 or step.callee is None:
        return False
    return step.callee.loads_callee and loaded(frame, step.callee) is getattr(builtins, name)


def _only_shows(frame: FrameType, step: Step) -> bool:
    if not step.name.startswith("CALL"):
        return True
    if step.callee is None:
        return False
    callee = loaded(frame, step.callee)
    is_error = isinstance(callee, type) and issubclass(callee, BaseException)
    return is_error or step.callee.argument in _SHOWING


def _holds_size(value: Any, depth: int = 3) -> bool:
    if isinstance(value, str):
        return str(_DIGITS) in value
    parts = value.args if isinstance(value, BaseException) else value
    is_nested = depth > 0 and type(parts) in (list, tuple, set, dict)
    return is_nested and any(_holds_size(each, depth - 1) for each in parts)


def _is_plain_identity(visit: Visit) -> bool:
    """Whether `is` has an operand that is no integer, or two that are plain."""
    found = [each for each, _ in zip(operands(visit.frame, visit.history), range(2), strict=False)]
    if any(type(each) not in (int, Symbolic) for each in found):
        return True
    return len(found) == 2 and Symbolic not in map(type, found)
