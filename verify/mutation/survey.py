"""Which code an operator's rule and kernel run, wherever it stands, and so which mutants it has."""

import ast
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from inspect import getsourcefile, isfunction
from itertools import islice
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ...ops import Operator, Tensor
from ...ops.calls import Structure
from ...ops.declaration.operator import invoke
from ...ops.inference import apply_rule
from ...ops.tracing import all_traces
from ..fuzzing.calls import Generator
from ..fuzzing.choices import Choices
from ..fuzzing.data import fill
from ..scopes.domain import Domain
from ..sources.blame import is_own
from .changes import Change, signature_changes, source

_CALLS, _WITNESSES = 60, 3
_UNTRACED = {"value", "values", "layout", "lod"}
"""What a trace on symbols does not vary."""
_Place = tuple[CodeType, int]


class Reach(NamedTuple):
    witnesses: tuple[Structure, ...] = ()
    """A few structures at which the changed code runs. They are tried first."""
    is_traced: bool = True
    """Whether traces on symbols show all that it does, so that they can show equivalence."""


def survey(operator: Operator) -> dict[Change, Reach]:
    generator, pick = Generator(Domain(operator)), Choices(operator.name)
    record = partial(_recorded, getsourcefile(operator.rule))
    traced: defaultdict[_Place, list[Structure]] = defaultdict(list)
    in_rule, untraced = set[_Place](), set[_Place]()
    for _ in range(_CALLS):
        example = fill(operator, generator.mixed(pick), pick)
        structure, _numbers = example.call.split(operator.signature)
        is_valid = generator.refusal(example.call) is None
        for place in record(build, operator, structure):
            traced[place] += [structure] * is_valid
        tensors = [Tensor(array.shape, array.dtype, values=array) for array in example.arrays]
        in_rule |= record(apply_rule, operator, example.call.arguments(tensors), example.call.attrs)
        if is_valid and isfunction(kernel := operator.statements.kernel):
            untraced |= record(invoke, kernel, example.arguments, example.call.plain_attrs)
    reads_values = any("values" in code.co_names for code, _ in in_rule)
    untraced |= in_rule if reads_values else in_rule - traced.keys()

    found = dict.fromkeys(signature_changes(operator), Reach())
    for file, serial, places in _edits_at({*traced, *untraced}):
        busiest = max(places, key=lambda place: len(traced[place]))
        witnesses = dict.fromkeys(traced[busiest])
        names = {getattr(x, "attr", None) for x in ast.walk(source(file).edits[serial].core)}
        is_traced = untraced.isdisjoint(places) and (
            in_rule.isdisjoint(places) or names.isdisjoint(_UNTRACED)
        )
        nearest = sorted(witnesses, key=_usefulness)[:_WITNESSES]
        found[source(file).change(serial)] = Reach(tuple(nearest), is_traced)
    return found


def build(operator: Operator, structure: Structure) -> None:
    for trace in all_traces(operator, structure):
        if trace.refusal is None:
            _ = trace.programs


def _edits_at(places: set[_Place]) -> Iterator[tuple[str, int, list[_Place]]]:
    """Yields each edit of code that ran, with its instructions."""
    spans = defaultdict(list)
    for code, offset in places:
        line, end_line, column, end_column = next(islice(code.co_positions(), offset // 2, None))
        if column is not None:
            spans[code.co_filename].append(((line, column), (end_line, end_column), (code, offset)))
    for file in sorted(spans):
        ordered = sorted(spans[file], key=lambda span: (*span[:2], span[2][1]))
        for serial, edit in enumerate(source(file).edits):
            # That a lambda ran does not mean that the code around it did, since the import.
            lambdas = [node for node in ast.walk(edit.old) if isinstance(node, ast.Lambda)]
            inside = [
                place
                for *span, place in ordered
                if _holds(edit.old, *span) and not any(_holds(node, *span) for node in lambdas)
            ]
            if inside:
                yield file, serial, inside


def _holds(node: ast.expr | ast.stmt, start: Any, end: Any) -> bool:
    ends = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
    return bool(ends[0] <= start and end <= ends[1])


def _recorded(home: str | None, action: Callable[..., object], *arguments: Any) -> set[_Place]:
    """Returns the instructions of the author's own code that an action runs."""
    found: set[_Place] = set()

    def note(frame: FrameType, event: str, _: Any) -> None:
        if event == "opcode":
            found.add((frame.f_code, frame.f_lasti))

    def enter(frame: FrameType, *_: Any) -> Any:
        if frame.f_code.co_filename != home and not _is_authors(frame.f_code.co_filename):
            return None
        frame.f_trace_opcodes = True
        return note

    previous = sys.gettrace()
    sys._getframe().f_trace_opcodes = True  # Python 3.12 wants this before `settrace`
    sys.settrace(enter)
    try:
        with suppress(Exception):  # a refusal, or a fault that the checks will report
            action(*arguments)
    finally:
        sys.settrace(previous)
    return found


@cache
def _is_authors(file: str) -> bool:
    return file.endswith(".py") and is_own(file)


def _usefulness(structure: Structure) -> int:
    """Rank 2 shows most mistakes, and is quick to prove."""
    return sum(abs(rank - 2) for rank in structure.ranks)
