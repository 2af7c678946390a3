"""Finding loops in a tree of them, and putting others in their place."""

from collections.abc import Callable, Mapping, Sequence

from ...shapes.symbolic import nodes
from ...shapes.symbolic.nodes import FALSE, TRUE, Expr, names_in, negate
from ...shapes.symbolic.polynomials import subtract
from .. import ir, rewriting
from ..rewriting import Rewrite, free_names, names_defined, replacing
from . import reindexings


class ScheduleError(Exception):
    """A transformation cannot be applied to these loops."""


def cut_of(condition: Expr, loop: ir.Loop) -> Expr | None:
    """Returns the first iteration on which the condition `variable + offset < bound` fails."""
    if not isinstance(condition, nodes.Less):
        return None
    offset = rewriting.offset_from(condition.args[0], loop.variable)
    cut = None if offset is None else subtract(condition.args[1], offset)
    return None if cut is None or names_in(cut) & names_defined((loop,)) else cut


def truths(condition: Expr) -> dict[Expr, Expr]:
    """Returns what its parts and their negations come to, where a condition holds."""
    parts = nodes.conjuncts(condition)
    return dict.fromkeys(parts, TRUE) | dict.fromkeys(map(negate, parts), FALSE)


def stepped(parts: Mapping[Expr, Expr], *steps: ir.Step) -> Rewrite:
    return Rewrite(replacing(parts), origin=lambda x: x and ir.Origin(x.position, x.steps + steps))


def reindexed(
    body: ir.Block,
    general: ir.Reindexing,
    arguments: Mapping[str, Expr],
    known: Mapping[Expr, Expr],
    piece: int = 0,
) -> ir.Block:
    """Returns one piece of a reindexing, around the body of the loops that it stands in for."""
    step = ir.Step(general, tuple(arguments.items()), piece, tuple(known.items()))
    instance = reindexings.instance(step)
    new = instance.pieces[piece]
    values = dict(zip((axis.variable for axis in instance.axes), new.forward, strict=True))
    return wrapped(new.axes, stepped(values | dict(known), step).block(body))


def wrapped(loops: Sequence[ir.Loop | ir.Axis], body: ir.Block) -> ir.Block:
    for loop in reversed(loops):
        kind = loop.kind if isinstance(loop, ir.Loop) else "serial"
        body = (ir.Loop(loop.variable, loop.extent, body, kind),)
    return body


def changed(block: ir.Block, loop: Expr, change: Callable[[ir.Loop], ir.Block]) -> ir.Block:
    found: list[ir.Statement] = []
    for statement in block:
        match statement:
            case ir.Loop(variable) if variable == loop:
                found += change(statement)
            case ir.Loop(variable, extent, body, kind):
                found.append(ir.Loop(variable, extent, changed(body, loop, change), kind))
            case ir.If(test, body, otherwise):
                branches = (changed(branch, loop, change) for branch in (body, otherwise))
                found.append(ir.If(test, *branches))
            case _:
                found.append(statement)
    return tuple(found)


def is_added(loop: ir.Loop) -> bool:
    """Says whether it fills or empties one of the schedule's buffers."""
    body = ir.perfect_nest(loop)[-1].body
    return len(body) == 1 and isinstance(body[0], ir.Store) and body[0].origin is None


def nest_to(outermost: ir.Loop, loops: Sequence[Expr]) -> list[ir.Loop]:
    """Returns the perfect nest from a loop down to the last of some others."""
    nest = ir.perfect_nest(outermost)
    depths = {loop.variable: depth for depth, loop in enumerate(nest)}
    if not depths.keys() >= set(loops):
        raise ScheduleError(f"{list(loops)} must be nested with nothing beside them")
    return nest[: max(map(depths.__getitem__, loops)) + 1]


def loop_inside(outer: ir.Loop, loop: Expr) -> ir.Loop:
    for found in ir.statements((outer,)):
        if isinstance(found, ir.Loop) and found.variable == loop and not is_added(found):
            return found
    raise ScheduleError(f"there is no loop {loop} inside {outer.variable}")


def require_outside(block: ir.Block, loop: ir.Loop, verb: str) -> None:
    if inner := sorted(free_names(block) & names_defined((loop,))):
        raise ScheduleError(f"cannot {verb} outside {loop.variable}: it depends on {inner[0]}")
    if any(isinstance(x, ir.Loop) and x.kind == "parallel" for x in ir.statements((loop,))):
        raise ScheduleError(f"cannot {verb} outside {loop.variable}: threads share no buffer")


def fixed_iterations(loop: Expr, extent: Expr) -> int:
    most = ir.max_iterations(extent)
    if most is None:
        raise ScheduleError(f"{loop} has no fixed number of iterations: split it first")
    return max(most, 1)
