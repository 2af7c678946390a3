"""The goals of `schedule`: the loops that are lowered do just what the compute's own loops do.

Each action of the compute must run exactly once in each iteration, on the same elements. It is then
in bounds because the compute is. What the schedule adds, be it arithmetic or buffers, gets goals of
its own. Its notes say only where to look: a false one makes a goal fail.
"""

from collections import defaultdict
from collections.abc import Iterator

from ....codegen import ir
from ....codegen.printer import format_term
from ....codegen.rewriting import Rewrite, replacing
from ....shapes.symbolic.nodes import memoised, negate
from ..goals import Goal, Known, stating
from ..obligations import in_bounds, no_overflow, nonzero_divisors
from ..walk import Access, Place, Verb, learnt
from .flow import flow
from .sites import Location, Placed, ProgramMap
from .spaces import (
    Goals,
    Move,
    exact,
    follow,
    never,
    ranges,
    same_space,
    same_values,
)


def compare(plain: ir.Program, scheduled: ir.Program, arguments: frozenset[str]) -> Iterator[Goals]:
    """Yields the goals in groups. `arguments` are the names that the plain program needs.

    Most groups are cached, so programs that are alike get the same ones.
    """
    before, after = ProgramMap(is_scheduled=False), ProgramMap(is_scheduled=True)
    before.block(plain.body, Location())
    after.block(scheduled.body, Location())
    if plain.buffers != scheduled.buffers:
        yield (never((), "the kernel's tensors are not the compute's"),)
    copies: dict[int, list[Placed]] = defaultdict(list)
    for action, site in after.actions:
        if action.origin is None or not 0 <= action.origin.position < len(before.actions):
            yield (never(site.known, "there is a statement that the compute does not have"),)
        else:
            copies[action.origin.position].append((action, site))
    for position, original in enumerate(before.actions):
        own = copies[position]
        trails = tuple(action.origin.steps for action, _ in own if action.origin)
        ends, goals = follow(original[1].space, trails)
        yield goals
        for end, copy in zip(ends, own, strict=True):
            if end is not None:
                yield same_space(end.space, copy[1].space, end.point)
                yield tuple(_same_action(original, end.move, copy, arguments))
    yield tuple(after.goals)
    for expression, known in after.uses:
        if (expression, known) not in before.uses:
            yield exact(expression, known)
    for store, site in after.added:
        loads = (term for term in ir.subterms(store.value) if isinstance(term, ir.Load))
        for load in loads:
            yield _inside(load, "reads", site.known)
        yield _inside(ir.Load(store.buffer, store.coordinates), "writes", site.known)
    yield tuple(flow(scheduled, after))


def _same_action(
    original: Placed, move: Move, copy: Placed, arguments: frozenset[str]
) -> Iterator[Goal]:
    (action, site), moved = copy, Rewrite(move, origin=lambda _: copy[0].origin)
    wanted = moved.action(original[0])
    gates = tuple((moved.term(test), holds) for test, holds in original[1].gates)
    if any(axis.variable.name in arguments for axis in site.space.axes):
        yield never(site.known, "a loop's variable hides an argument")
    if (wanted, gates) == (action, site.gates):
        return
    known = site.known
    if [holds for _, holds in gates] != [holds for _, holds in site.gates]:
        yield never(known, "a statement has moved past a guard or a branch")
        return
    terms = _Terms(site, is_sum=ir.addend(action) is not None)
    pairs = [*zip(ir.terms_of(wanted), ir.terms_of(action), strict=False)]
    for position, ((first, _), (second, _)) in enumerate(zip(gates, site.gates, strict=True)):
        # A gate is evaluated only past the earlier ones.
        later = {fact for gate in site.gates[position:] for fact in learnt(*gate)}
        earlier = (fact for fact in site.guarded if fact not in later)
        yield from terms.same(first, second, (*earlier, *site.space.known))
    if _outline(wanted) != _outline(action):
        yield never(known, "a statement is not the one that the compute has")
    elif isinstance(wanted, ir.Store) and isinstance(action, ir.Store):
        old, new = (ir.Load(store.buffer, store.coordinates) for store in (wanted, action))
        yield from terms.same_element(old, new, known, "writes")
    for first, second in pairs:
        yield from terms.same(first, second, known)


def _outline(action: ir.Action) -> object:
    """Returns all that there is to an action, besides its terms and its target."""
    match action:
        case ir.Let(name) | ir.Bind(name):
            return name
        case ir.Guard():
            return action.template, len(ir.terms_of(action))
    return None


class _Terms:
    """Compares the terms of one action with those that the compute has for it."""

    def __init__(self, site: Location, is_sum: bool) -> None:
        self.site, self.is_sum = site, is_sum

    def same(self, wanted: ir.Term, found: ir.Term, known: Known) -> Iterator[Goal]:
        if wanted == found:
            return
        match wanted, found:
            case ir.Choose(test, a, b), ir.Choose(other, c, d) if test == other or not isinstance(
                test, ir.Test
            ):
                yield from self.same(test, other, known)
                yield from self.same(a, c, (*known, *learnt(test, True)))
                yield from self.same(b, d, (*known, *learnt(test, False)))
            case ir.Choose(ir.Test(condition), chosen, otherwise), _:
                yield from self.same(chosen, found, (*known, condition))
                yield from self.same(otherwise, found, (*known, negate(condition)))
            case _, ir.Choose(ir.Test(condition), chosen, otherwise):
                yield from exact(condition, known)
                yield from self.same(wanted, chosen, (*known, condition))
                yield from self.same(wanted, otherwise, (*known, negate(condition)))
            case ir.Load(), ir.Load():
                yield from self.same_element(wanted, found, known, "reads")
            case ir.Apply(name, first, dtype), ir.Apply(_, second) if (name, dtype, len(first)) == (
                found.primitive,
                found.dtype,
                len(second),
            ):
                for pair in zip(first, second, strict=True):
                    yield from self.same(*pair, known)
            case (ir.Index(x), ir.Index(y)) | (ir.Test(x), ir.Test(y)) if (
                wanted.dtype == found.dtype
            ):
                yield from same_values((x,), (y,), known, "uses ")
            case _:
                yield _unlike(wanted, found, known)

    def same_element(
        self, wanted: ir.Load, found: ir.Load, known: Known, verb: Verb
    ) -> Iterator[Goal]:
        if wanted == found:
            return
        for _ in self.site.aliases:  # partial sums may stand for partial sums
            if (alias := self.site.aliases.get(found.buffer.name)) is None:
                break
            if not self.is_sum if alias.is_sum else verb == "writes":
                yield never(known, f"{found.buffer.name} is not used as it was made to be")
            yield from _inside(found, verb, known)
            values = dict(zip((x.variable for x in alias.axes), found.coordinates, strict=True))
            state = "left out of the total" if alias.is_sum else "not packed"
            explain = stating(f"an element of {found.buffer.name} is used, but {state}")
            for bound in ranges(alias.axes):
                yield Goal(replacing(values)(bound), known, explain)
            found = Rewrite(replacing(values)).load(alias.element)
        old, new = wanted.buffer, found.buffer
        if old.role == new.role == "local" and new.name.rpartition(".")[0] == old.name:
            yield from _inside(found, verb, known)  # one scalar for each iteration of a loop
        elif _memory(old) != _memory(new):
            yield _unlike(wanted, found, known)
        else:
            yield from same_values(old.shape, new.shape, known, f"gives {old.name} the shape ")
            yield from same_values(
                wanted.coordinates, found.coordinates, known, f"{verb} {old.name}"
            )


def _memory(buffer: ir.Buffer) -> object:
    storage = buffer.shape if buffer.storage is None else buffer.storage
    return buffer.name, buffer.dtype, buffer.role, len(buffer.shape), storage


def _unlike(wanted: ir.Term, found: ir.Term, known: Known) -> Goal:
    return never(known, f"`{format_term(found)}` stands for `{format_term(wanted)}`")


@memoised
def _inside(load: ir.Load, verb: Verb, known: Known) -> Goals:
    access = [Access(Place(known), verb, load.buffer, load.coordinates)]
    return (*nonzero_divisors((), access), *in_bounds((), access), *no_overflow((), access))
