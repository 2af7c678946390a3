"""The goals of `schedule` that each value reaches its uses: in order, in scope and on one thread.

They are read off the program. Each says that a place is not reached; a right schedule has none.
"""

from collections.abc import Iterator
from itertools import pairwise, product

from ....codegen import ir
from ....codegen.rewriting import accesses, free_names, names_defined
from ..goals import Goal
from .sites import ProgramMap
from .spaces import never

_Loops = tuple[ir.Loop, ...]


def flow(program: ir.Program, mapped: ProgramMap) -> Iterator[Goal]:
    yield from _in_order(mapped)
    yield from _in_scope(mapped)
    yield from _in_sight(program, mapped)


def _in_order(mapped: ProgramMap) -> Iterator[Goal]:
    """The compute's statements start over only where a later piece of a loop begins."""
    for (first, _), (second, site) in pairwise(mapped.actions):
        if first.origin and second.origin and second.origin.position <= first.origin.position:
            pairs = product(first.origin.steps, second.origin.steps)
            if not any(x.piece < y.piece and x[:2] == y[:2] for x, y in pairs):
                yield never(site.known, "two statements have changed places")


def _in_scope(mapped: ProgramMap) -> Iterator[Goal]:
    """A local lives on one thread's stack, and a scalar for one iteration of its loops."""
    makers: dict[str, int | None] = {}
    homes: dict[str, _Loops] = {}
    for action, site in mapped.everything:
        position = None if action.origin is None else action.origin.position
        totals = {x.element.buffer.name: name for name, x in site.aliases.items() if x.is_sum}
        for load, is_write in accesses((action,)):
            if (name := load.buffer.name) in totals and position is not None:
                yield never(site.known, f"{name} is used before {totals[name]} is added to it")
            if load.buffer.role != "local":
                continue
            if is_write and not ir.addend(action) and makers.setdefault(name, position) == position:
                homes[name] = site.loops
            elif name not in homes:
                yield never(site.known, f"{name} is used before it has a value")
            elif not _are_same(_threads(homes[name]), _threads(site.loops)):
                yield never(site.known, f"{name} is used by another thread than made it")
            elif not (load.buffer.shape or _are_same(homes[name], site.loops[: len(homes[name])])):
                yield never(site.known, f"{name} is used outside the loop that made it")


def _in_sight(program: ir.Program, mapped: ProgramMap) -> Iterator[Goal]:
    """A thread gets the kernel's arguments, and the iterations of one nest of parallel loops."""
    has_temporaries = any(
        isinstance(action, ir.Let | ir.Bind) for action, site in mapped.actions if not site.loops
    )
    for loop, site in mapped.shared:
        is_inner = (
            site.loops and site.loops[-1].kind == "parallel" and len(site.loops[-1].body) == 1
        )
        if not is_inner and (site.loops or has_temporaries):
            for name in sorted(free_names((loop,)) & names_defined(program.body)):
                yield never(site.known, f"a thread cannot see {name}")


def _threads(loops: _Loops) -> _Loops:
    return tuple(loop for loop in loops if loop.kind == "parallel")


def _are_same(first: _Loops, second: _Loops) -> bool:
    """Two copies of a loop may be equal, and yet their iterations are not the same."""
    return list(map(id, first)) == list(map(id, second))
