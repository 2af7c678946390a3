"""A map of a program, for `schedule`: where each action is, and what its buffers hold."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ....codegen import ir
from ....shapes.symbolic.nodes import AtMost, Expr, conjuncts
from ..goals import Goal, Known, fits_int64, stating
from ..walk import axis_of, learnt
from .spaces import Space, never


class Alias(NamedTuple):
    """A buffer of the schedule's, each element of which stands for one of another."""

    axes: tuple[ir.Axis, ...]
    element: ir.Load
    is_sum: bool


class Location(NamedTuple):
    """Where a statement is."""

    space: Space = Space()
    gates: tuple[tuple[ir.Term, bool], ...] = ()
    """The guards that it has passed, and the branches around it that tensor values decide."""
    guarded: Known = ()
    """What the gates, and the ranges of values, say about sizes."""
    aliases: Mapping[str, Alias] = {}
    loops: tuple[ir.Loop, ...] = ()
    ranges: Known = ()
    """Those of the loops' variables."""

    @property
    def known(self) -> Known:
        return self.guarded + self.space.conditions + self.ranges


class Added(NamedTuple):
    """A nest around one store that is not the compute's."""

    axes: tuple[ir.Axis, ...]
    store: ir.Store


Placed = tuple[ir.Action, Location]


@dataclass
class ProgramMap:
    """The actions of a program with their sites, and what is evaluated on the way to them."""

    is_scheduled: bool
    actions: list[Placed] = field(default_factory=list)
    added: list[tuple[ir.Store, Location]] = field(default_factory=list)
    """The stores that fill and empty the schedule's own buffers."""
    everything: list[Placed] = field(default_factory=list)
    """The actions and the added stores, in the order in which they are written."""
    shared: list[tuple[ir.Loop, Location]] = field(default_factory=list)
    """The parallel loops."""
    uses: dict[tuple[Expr, Known], None] = field(default_factory=dict)
    goals: list[Goal] = field(default_factory=list)

    def block(self, block: ir.Block, site: Location) -> None:
        outer = site.aliases
        for position, statement in enumerate(block):
            match statement:
                case ir.Loop() if self.is_scheduled and (added := _added(statement)):
                    inner = site
                    for loop in ir.perfect_nest(statement):
                        inner = self.enter(loop, inner)
                    self.added.append((added.store, inner))
                    self.everything.append((added.store, inner))
                    site = self.alias(added, block[position + 1 :], site, outer)
                case ir.Loop():
                    self.block(statement.body, self.enter(statement, site))
                case ir.If(condition, body, otherwise):
                    if isinstance(condition, ir.Test):
                        self.uses[condition.condition, site.known] = None
                    self.block(body, _branch(site, condition, True))
                    self.block(otherwise, _branch(site, condition, False))
                case _:
                    site = self.action(statement, site)

    def enter(self, loop: ir.Loop, site: Location) -> Location:
        self.uses[loop.extent, site.known] = None
        # A vector or an unrolled loop is lowered for this many iterations.
        most = ir.max_iterations(loop.extent) if loop.kind in ("vector", "unrolled") else None
        if most is not None:
            explain = stating(f"the loop {loop.variable} can have more than {most} iterations")
            self.goals.append(Goal(AtMost(loop.extent, most), site.known, explain))
        if loop.kind == "parallel":
            self.shared.append((loop, site))
        axis, bounds = axis_of(loop.variable, loop.extent)
        space = Space((*site.space.axes, axis), site.space.conditions)
        return Location(space, *site[1:4], (*site.loops, loop), site.ranges + bounds)

    def action(self, action: ir.Action, site: Location) -> Location:
        self.actions.append((action, site))
        self.everything.append((action, site))
        if isinstance(action, ir.Guard):
            return _past(site, action.condition, True)
        if isinstance(action, ir.Bind):
            return site._replace(guarded=(*site.guarded, *conjuncts(fits_int64(action.symbol))))
        return site

    def alias(
        self, added: Added, later: ir.Block, site: Location, outer: Mapping[str, Alias]
    ) -> Location:
        """Returns the location after a nest that packs a buffer, or clears or adds partial sums."""
        (axes, store), aliases = added, dict(site.aliases)
        name, at = store.buffer.name, tuple(axis.variable for axis in axes)
        is_new = store.buffer.role == "local" and name not in aliases and store.coordinates == at
        merged = _merged(added)
        if is_new and isinstance(store.value, ir.Load) and store.value.buffer.role == "input":
            aliases[name] = Alias(axes, store.value, is_sum=False)
        elif is_new and store.value == ir.Constant(0, store.buffer.dtype):
            merges = [x for x in map(_merged, map(_added, later)) if x and x[0] == store.buffer]
            if len(merges) == 1 and tuple(axis.extent for axis in axes) == store.buffer.shape:
                aliases[name] = merges[0][1]
        elif merged and aliases.get(merged[0].name) == merged[1] and merged[0].name not in outer:
            del aliases[merged[0].name]
        if aliases == site.aliases:
            self.goals.append(never(site.known, f"the schedule adds a stray write to {name}"))
        return site._replace(aliases=aliases)


def _added(statement: ir.Statement) -> Added | None:
    nest = ir.perfect_nest(statement) if isinstance(statement, ir.Loop) else []
    match nest and nest[-1].body:
        case (ir.Store(origin=None) as store,):
            return Added(tuple(ir.Axis(loop.variable, loop.extent) for loop in nest), store)
    return None


def _merged(added: Added | None) -> tuple[ir.Buffer, Alias] | None:
    """Returns the buffer of partial sums that a nest adds to their totals, each once."""
    term = added and ir.addend(added.store)
    if not added or not isinstance(term, ir.Load):
        return None
    total, at = ir.Load(added.store.buffer, added.store.coordinates), [x for x, _ in added.axes]
    return (term.buffer, Alias(added.axes, total, True)) if list(term.coordinates) == at else None


def _branch(site: Location, condition: ir.Term, taken: bool) -> Location:
    if not isinstance(condition, ir.Test):
        return _past(site, condition, taken)
    conditions = (*site.space.conditions, *learnt(condition, taken))
    return Location(Space(site.space.axes, conditions), *site[1:])


def _past(site: Location, condition: ir.Term, holds: bool) -> Location:
    guarded = (*site.guarded, *learnt(condition, holds))
    return site._replace(gates=(*site.gates, (condition, holds)), guarded=guarded)
