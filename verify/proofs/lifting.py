"""The evidence that a proof on shapes of hidden rank stands for the calls of every rank.

Such shapes refuse all that could tell one axis from another. But code can still see that they are
stand-ins, or count the axes as they go by. So it also runs on real shapes, of ranks up to the
highest. There it must take no branch that it did not take before, and the goals are proved again.
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from types import CodeType, FrameType
from typing import Any

from ...ops import AxisOf, Operator
from ...ops.calls import Call, Structure
from ...shapes.limits import MAX_RANK
from ...shapes.rules.axes import RankNeeded
from ..scopes.domain import Domain
from ..sources.blame import is_installed
from .cases import ProofCase, call_of, traces_of

Branch = tuple[CodeType, int, int]
"""Two instructions, of which the second ran straight after the first."""
Statements = Mapping[str, Callable[[ProofCase], object]]
"""For each check, a function that runs the statements on which it rests, besides the rule."""
_HIGH_RANKS = (5, 6, 7, 8, MAX_RANK)
_FIRST_AXIS_RANKS = (1, 6)
"""At these an attribute names the first axis, or as a list none. At the others, the last."""
_PACKAGE = __name__.partition(".")[0]
_OPERATORS = (f"{_PACKAGE}.ops.catalogue.", f"{_PACKAGE}.ops.onnx.")


def witnesses(
    domain: Domain, structures: list[Structure], statements: Statements
) -> tuple[set[str], list[ProofCase]]:
    """Returns the checks whose code treats real shapes as it did hidden ones of these structures.

    It also returns the real cases whose ranks are past the domain's.
    """
    alike, high, modes = set(statements), [], set()
    for structure in structures:
        _, before = _run(domain.operator, structure, statements, hidden=True)
        # Counting axes shows soonest where there are most, and at one dtype as at another.
        slots = zip(structure.slots(domain.signature), structure.ranks, strict=True)
        mode = structure.attributes, structure.absent, len(structure.ranks)
        is_full = mode not in modes and all(x for slot, x in slots if slot.spec.takes_any_rank)
        modes |= {mode} if is_full else set()
        for rank in (1, *(_HIGH_RANKS if is_full else ())):
            real = _widened(domain, structure, rank)
            found, after = _run(domain.operator, real, {x: statements[x] for x in alike})
            alike = {name for name in after if name in before and after[name] <= before[name]}
            high += found if rank > domain.max_rank else []
    return alike, high


def _widened(domain: Domain, structure: Structure, rank: int) -> Structure:
    """Returns the structure with `rank` axes, or entries of a list, for each one that is hidden."""
    signature = domain.signature
    call = call_of(signature, structure, 1)
    slots = zip(structure.slots(signature), call.shapes, strict=True)
    shapes = tuple(shape * rank if slot.spec.takes_any_rank else shape for slot, shape in slots)

    def widened(name: str, value: Any) -> Any:
        kind = signature.attributes[name].kind.member(value)
        if isinstance(kind, AxisOf) and value is not None and rank not in _FIRST_AXIS_RANKS:
            return (-1,) if isinstance(value, tuple) else -1
        return value * rank if isinstance(value, tuple) else value

    attrs = tuple((name, widened(name, value)) for name, value in call.attributes)
    return Call(shapes, call.dtypes, attrs, call.absent).split(signature)[0]


def _run(
    operator: Operator, structure: Structure, statements: Statements, hidden: bool = False
) -> tuple[list[ProofCase], dict[str, set[Branch]]]:
    """Returns the cases of a structure, and the branches of each check whose code could run."""
    with _branches(operator) as of_rule:
        traces = traces_of(operator, structure, hidden)
    cases = [ProofCase(trace, {}) for trace in traces if trace.refusal is None]
    taken: dict[Callable[[ProofCase], object], set[Branch]] = {}
    for statement in set(statements.values()):
        with suppress(Exception, RankNeeded), _branches(operator) as own:
            for case in cases:
                statement(case)
            taken[statement] = own
    return cases, {name: of_rule | taken[x] for name, x in statements.items() if x in taken}


@contextmanager
def _branches(operator: Operator) -> Iterator[set[Branch]]:
    """Collects the steps that the operator's own code takes meanwhile."""
    found: set[Branch] = set()
    package = operator.rule.__module__.partition(".")[0]

    def enter(frame: FrameType, *_: object) -> Any:
        if not _is_followed(frame.f_globals.get("__name__"), frame.f_code.co_filename, package):
            return None
        frame.f_trace_opcodes, last = True, -1

        def step(frame: FrameType, *_: object) -> Any:
            nonlocal last
            found.add((frame.f_code, last, last := frame.f_lasti))
            return step

        return step

    previous = sys.gettrace()
    sys._getframe().f_trace_opcodes = True  # Python 3.12 reports none unless it is asked first
    sys.settrace(enter)
    try:
        yield found
    finally:
        sys.settrace(previous)


@cache
def _is_followed(module: str | None, filename: str, package: str) -> bool:
    """The toolkit and other libraries keep caches, so their steps differ from run to run."""
    top = str(module).partition(".")[0]
    if top == _PACKAGE:
        return str(module).startswith(_OPERATORS)
    return top == package or not (is_installed(filename) or top.startswith("namedtuple_"))
