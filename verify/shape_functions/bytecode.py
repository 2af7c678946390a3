"""What can be read off a function's bytecode. No source is needed, so `exec` and lambdas work."""

import dis
import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any

Span = tuple[tuple[int, int], tuple[int, int]]
UNKNOWN: Any = object()
ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")


@dataclass(eq=False)
class Step:
    """One instruction. Its span in the source encloses the spans of its operands."""

    name: str
    argument: Any
    span: Span
    loads_callee: bool = False
    following: "Step | None" = None
    callee: "Step | None" = None
    """For a call, the load that names what is called."""
    is_in_raise: bool = False

    @property
    def variables(self) -> tuple[str, ...]:
        """The local variables that it loads."""
        if "LOAD_FAST" not in self.name and self.name != "LOAD_DEREF":
            return ()
        return self.argument if isinstance(self.argument, tuple) else (self.argument,)

    def encloses(self, span: Span) -> bool:
        return self.span[0] <= span[0] and span[1] <= self.span[1]


@lru_cache(maxsize=1024)
def steps_of(code: CodeType) -> dict[int, Step]:
    """The instructions by offset. A prefix counts as the instruction that it belongs to."""
    found: dict[int, Step] = {}
    following: Any = None
    for each in reversed(list(dis.get_instructions(code))):
        if each.opname not in ("EXTENDED_ARG", "PRECALL"):
            line, end_line, column, end_column = (x or 0 for x in each.positions or (0,) * 4)
            is_callee = each.opname == "LOAD_GLOBAL" and bool((each.arg or 0) & 1)
            span = (line, column), (end_line, end_column)
            following = Step(each.opname, each.argval, span, is_callee, following)
        found[each.offset] = following
    raises = [each for each in found.values() if each.name == "RAISE_VARARGS"]
    loads: dict[tuple[int, int], Step] = {}
    for step in reversed(found.values()):
        step.is_in_raise = any(each.encloses(step.span) for each in raises)
        if step.name.startswith("LOAD_"):
            loads[step.span[0]] = step
        elif step.name.startswith("CALL"):
            step.callee = loads.get(step.span[0])
    return found


def loaded(frame: FrameType, step: Step) -> Any:
    """The constant or variable that a step loads, or UNKNOWN."""
    if step.name in ("LOAD_CONST", "LOAD_SMALL_INT"):
        return step.argument
    if step.name == "LOAD_GLOBAL":
        return frame.f_globals.get(step.argument, frame.f_builtins.get(step.argument, UNKNOWN))
    if len(step.variables) == 1:
        return frame.f_locals.get(step.argument, UNKNOWN)
    return UNKNOWN


def operands(frame: FrameType, history: Sequence[Step]) -> Iterator[Any]:
    """The operands of the latest step, right to left, for as long as they are dotted names."""
    attributes: list[str] = []
    for position in range(len(history) - 2, -1, -1):
        step = history[position]
        if step.name in ATTRIBUTE_LOADS:
            attributes.insert(0, step.argument)
            continue
        value = loaded(frame, step)
        while attributes and value is not UNKNOWN:
            value = inspect.getattr_static(value, attributes.pop(0), UNKNOWN)
            value = UNKNOWN if inspect.isdatadescriptor(value) else value
        if value is UNKNOWN:
            return
        yield value
