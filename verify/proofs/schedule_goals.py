"""The goals of `schedule`: the loops that are lowered do just what the compute's own loops do.

Each action of the compute must run on each of its turns exactly once, on the same elements. It is
then in bounds because the compute is. What the schedule adds, be it arithmetic or buffers, gets
goals of its own. Its notes say only where to look: a false one makes a goal fail.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from ...codegen import ir
from ...codegen.printer import format_term
from ...codegen.rewriting import Rewrite, expressions, free_names, replacing
from ...shapes.symbolic.nodes import memoised, negate
from .cases import Fault, Goal, Model
from .obligations import accesses_in_bounds, arithmetic_fits, divisors
from .schedule_sites import Placed, Reading, Site
from .schedule_spaces import (
    Known,
    Point,
    Space,
    advance,
    exact,
    lemma,
    never,
    ranges,
    same_space,
    same_values,
)
from .walk import Access, Place, Verb, learnt


def compare(plain: ir.Program, scheduled: ir.Program) -> Iterator[Goal]:
    before, after = Reading(is_scheduled=False), Reading(is_scheduled=True)
    before.block(plain.body, Site())
    after.block(scheduled.body, Site())
    if plain.buffers != scheduled.buffers:
        yield never((), "the kernel's tensors are not the compute's")
    copies: dict[int, list[Placed]] = defaultdict(list)
    for action, site in after.actions:
        if action.origin is None or not 0 <= action.origin.position < len(before.actions):
            yield never(site.known, "there is a statement that the compute does not have")
        else:
            copies[action.origin.position].append((action, site))
    arguments = free_names(plain.body)
    for position, original in enumerate(before.actions):
        action, site = original
        inside = expressions((action, *(ir.If(test, ()) for test, _ in site.branches)))
        variables = (each.variable for each in site.space.axes)
        point = tuple((x, x) for x in dict.fromkeys((*variables, *(x for x in inside if x.args))))
        yield from _follow(original, site.space, point, copies[position], 0, arguments)
    yield from after.goals
    for expression, known in after.uses:
        if (expression, known) not in before.uses:
            yield from exact(expression, known)
    for store, site in after.added:
        loads = (each for each in ir.subterms(store.value) if isinstance(each, ir.Load))
        for load in loads:
            yield from _inside(load, "reads", site.known)
        yield from _inside(ir.Load(store.buffer, store.coordinates), "writes", site.known)


def _follow(
    original: Placed,
    space: Space,
    point: Point,
    copies: Sequence[Placed],
    depth: int,
    arguments: set[str],
) -> Iterator[Goal]:
    """That the copies of an action share out a space, which their first `depth` steps lead to."""
    steps = [action.origin.steps[depth : depth + 1] for action, _ in copies if action.origin]
    if steps == [()]:
        yield from _same_action(original, space, point, copies[0], arguments)
    elif not steps:
        yield never(space.known, "a statement of the compute is left out")
    elif not all(steps) or any(each[0][:2] != steps[0][0][:2] for each in steps):
        for _, site in copies:
            yield never(site.known, "a statement of the compute runs more than once")
    else:
        (first,) = steps[0]
        yield from lemma(first.reindexing)
        for piece in range(len(first.reindexing.pieces)):
            own = [copy for copy, (step,) in zip(copies, steps, strict=True) if step.piece == piece]
            taken = (step for (step,) in steps if step.piece == piece)
            part, moved, goals = advance(space, point, next(taken, ir.Step(*first[:2], piece)))
            yield from goals
            yield from _follow(original, part, moved, own, depth + 1, arguments)


def _same_action(
    original: Placed, space: Space, point: Point, copy: Placed, arguments: set[str]
) -> Iterator[Goal]:
    (action, site), moved = copy, Rewrite(replacing(dict(point)))
    wanted, known = moved.action(original[0]), site.known
    yield from same_space(space, site.space, point)
    branches = tuple((moved.term(test), taken) for test, taken in original[1].branches)
    is_captured = any(each.variable.name in arguments for each in site.space.axes)
    if site.passed != original[1].passed or is_captured or len(branches) != len(site.branches):
        yield never(known, "a statement has moved past a guard or a branch")
        return
    terms = _Terms(site, is_sum=ir.addend(action) is not None)
    pairs = [*zip(ir.terms_of(wanted), ir.terms_of(action), strict=False)]
    for (first, taken), (second, is_taken) in zip(branches, site.branches, strict=True):
        pairs.append((first, second if taken == is_taken else ir.Apply("not", (second,), ir.TRUTH)))
    if _outline(wanted) != _outline(action):
        yield never(known, "a statement is not the one that the compute has")
    elif isinstance(wanted, ir.Store) and isinstance(action, ir.Store):
        targets = (ir.Load(each.buffer, each.coordinates) for each in (wanted, action))
        yield from terms.same_element(*targets, known, "writes")
    for first, second in pairs:
        yield from terms.same(first, second, known)


def _outline(action: ir.Action) -> object:
    """All that there is to an action, besides its terms and its target."""
    match action:
        case ir.Hold(name) | ir.Bind(name):
            return name
        case ir.Guard():
            return action.template, len(ir.terms_of(action))
    return None


class _Terms:
    """Compares the terms of one action with those that the compute has for it."""

    def __init__(self, site: Site, is_sum: bool) -> None:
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
            fault = Fault(f"an element of {found.buffer.name} is used, but {state}")
            for each in ranges(alias.axes):
                yield Goal(replacing(values)(each), known, partial(_is, fault))
            found = Rewrite(replacing(values)).load(alias.element)
        old, new = wanted.buffer, found.buffer
        if old.role == new.role == "local" and new.name.rpartition(".")[0] == old.name:
            yield from _inside(found, verb, known)  # one scalar for each turn of a loop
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
def _inside(load: ir.Load, verb: Verb, known: Known) -> tuple[Goal, ...]:
    access = [Access(Place(known), verb, load.buffer, load.coordinates)]
    return (*divisors((), access), *accesses_in_bounds((), access), *arithmetic_fits((), access))


def _is(fault: Fault, _: Model) -> Fault:
    return fault
