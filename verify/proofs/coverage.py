"""The goals of `covered`: for any element of an output, an iteration that writes it.

The iteration is guessed by inverting the store's coordinates. Z3 checks the guess, so a poor one
can leave a proof unknown, but never makes one wrong.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from ...codegen import ir
from ...codegen.llvm.indices import flatten
from ...shapes import evaluate
from ...shapes.symbolic import nodes
from ...shapes.symbolic.evaluate import holds
from ...shapes.symbolic.nodes import All, Any, AtMost, Equal, Expr, Less, names_in, substitute
from ...shapes.symbolic.polynomials import add, expand, multiply, subtract
from ...shapes.symbolic.solver import solve
from .cases import Case, Fault, Goal, Model
from .walk import Access, Branch

_BY_VALUES = "a counter or tensor values place the writes, so this is left to poisoned outputs"


def covered(case: Case) -> Iterator[Goal]:
    for program, points in zip(case.trace.programs, case.points, strict=True):
        writes = [each for each in points if isinstance(each, Access) and each.verb == "writes"]
        pairs = list(zip(writes, _are_updates(program), strict=True))
        for output in program.with_role("output"):
            own = [
                (each, is_update) for each, is_update in pairs if each.buffer.name == output.name
            ]
            stores = [each for each, is_update in own if not is_update]
            verb = "writes" if len(stores) == len(own) else "initialises"
            yield _goal(case, output.name, tuple(map(case.resolved, output.shape)), stores, verb)


def _are_updates(program: ir.Program) -> Iterator[bool]:
    """For each store, whether it needs the element's old value, as `out[i] += x` does."""
    held: dict[ir.Term, set[ir.Term]] = {}

    def needs(term: ir.Term) -> set[ir.Term]:
        match term:
            case ir.Apply(_, operands):
                return set().union(*map(needs, operands))
            case ir.Choose(condition, chosen, otherwise):
                return needs(condition) | (needs(chosen) & needs(otherwise))
            case ir.Load(buffer) if buffer.role == "output":
                return {term}
        return held.get(term, set()) if isinstance(term, ir.Named) else set()

    for each in ir.statements(program.body):
        if isinstance(each, ir.Hold):
            held[each.temporary] = needs(each.value)
        elif isinstance(each, ir.Store):
            yield ir.Load(each.buffer, each.coordinates) in needs(each.value)


def _goal(case: Case, name: str, shape: tuple[Expr, ...], stores: list[Access], verb: str) -> Goal:
    placed = [each for each in stores if not _follows_values(each)]
    # Two stores may share out one axis between them, and yet leave corners of a higher rank.
    usable = placed[:1] if case.hidden else placed
    views: dict[tuple[Expr, ...], list[Access]] = {shape: []}
    for store in usable:
        views.setdefault(store.buffer.shape, []).append(store)
    elements = {
        view: tuple(nodes.symbol(f"{name}.at{serial}[{axis}]") for axis in range(len(view)))
        for serial, view in enumerate(views)
    }
    inside = [x for view, at in elements.items() for x in _ranges(zip(at, view, strict=True))]
    if len(views) == 1:
        claim = Any(*(_writes(case, each, elements[shape], inside) for each in usable))
    else:
        # One view suffices. It is not known to have any element, so none may be assumed.
        inside = _ranges(zip(elements[shape], shape, strict=True))
        used = (view for view in views if views[view])
        claim = Any(*(_fills(case, shape, view, elements[view], views[view]) for view in used))
    by_values = len(placed) < len(stores) or any(
        _tested(case, store, branch) is None for store in stores for branch in store.place.branches
    )
    explain = partial(_unwritten, case, name, shape, elements, stores, verb)
    return Goal(claim, (*case.facts, *inside), explain, _BY_VALUES if by_values else "")


def _follows_values(store: Access) -> bool:
    return store.depends_on_values or any(x.name in store.place.bound for x, _ in store.place.loops)


def _ranges(pairs: Iterator[tuple[Expr, Expr]] | Sequence[tuple[Expr, Expr]]) -> list[Expr]:
    return [x for index, size in pairs for x in (AtMost(0, index), Less(index, size))]


def _fills(
    case: Case,
    shape: tuple[Expr, ...],
    view: tuple[Expr, ...],
    at: tuple[Expr, ...],
    stores: list[Access],
) -> Expr:
    inside = _ranges(zip(at, view, strict=True))
    written = Any(*(_writes(case, store, at, inside) for store in stores))
    spans = All(Equal(multiply(*view), multiply(*shape)), *(AtMost(0, size) for size in view))
    return All(spans, Any(*map(nodes.negate, inside), written))


def _writes(case: Case, store: Access, at: tuple[Expr, ...], known: list[Expr]) -> Expr:
    """The condition that the guessed iteration runs, and writes the element `at`."""
    iteration = _invert(store, at)
    conditions = [*_ranges(store.place.loops), *map(Equal, store.coordinates, at)]
    for branch in store.place.branches:
        test = _tested(case, store, branch)
        if test is None:
            # Tensor values decide it: either way, but the same way throughout one iteration.
            turn = [iteration[variable.name] for variable, _ in store.place.loops[: branch.depth]]
            test = Equal(nodes.symbol(f"branch {id(branch.statement)} at {turn}"), 1)
        conditions.append(test if branch.taken else nodes.negate(test))
    guessed = (substitute(each, iteration) for each in conditions)
    return All(*(each for each in guessed if each not in known))


def _tested(case: Case, store: Access, branch: Branch) -> Expr | None:
    """The condition of a branch, unless tensor values decide it."""
    test = branch.statement.condition
    if isinstance(test, ir.Test) and not names_in(test.condition) & store.place.bound:
        return case.resolved(test.condition)
    return None


def _invert(store: Access, at: tuple[Expr, ...]) -> dict[str, Expr]:
    """A value for each loop variable, reading each coordinate as a number with mixed digits."""
    variables = [variable.name for variable, _ in store.place.loops]
    found: dict[str, Expr] = {}
    pairs = zip(store.coordinates, at, strict=True)
    for coordinate, wanted in sorted(pairs, key=lambda x: len(names_in(x[0]) & {*variables})):
        known = substitute(coordinate, found)
        digits = {each: nodes.ZERO for each in variables if each in names_in(known)}
        start = substitute(known, digits)
        rest = subtract(wanted, start)
        steps = {
            x: expand(subtract(substitute(known, digits | {x: nodes.ONE}), start)) for x in digits
        }
        for name in sorted(digits, key=lambda each: -_weight(steps[each])):
            found[name] = nodes.FloorDiv(rest, steps[name])
            rest = add(rest, multiply(nodes.number(-1), found[name], steps[name]))
    return dict.fromkeys(variables, nodes.ZERO) | found


def _weight(step: Expr) -> int:
    try:
        return abs(evaluate(step, dict.fromkeys(names_in(step), 1000)))
    except ZeroDivisionError:
        return 0


def _unwritten(
    case: Case,
    name: str,
    shape: tuple[Expr, ...],
    elements: Mapping[tuple[Expr, ...], tuple[Expr, ...]],
    stores: list[Access],
    verb: str,
    model: Model,
) -> Fault | None:
    """The element that no iteration at all writes at these sizes, if there is one."""
    model = {each.name: 0 for at in elements.values() for each in at} | dict(model)
    numbers = {key: nodes.number(value) for key, value in model.items()}
    sizes = [evaluate(size, model) for size in shape]
    for view, at in elements.items():
        if all(holds(each, model) for each in _ranges(zip(at, view, strict=True))):
            offset = evaluate(flatten(at, view), model)
            hits = (
                [*each.place.known, Equal(flatten(each.coordinates, each.buffer.shape), offset)]
                for each in stores
            )
            verdicts = {solve([substitute(x, numbers) for x in hit]).verdict for hit in hits}
            position = _position(offset, sizes)
            if verdicts <= {"unsat"} and position is not None:
                problem = f"the kernel never {verb} {name}{position}, within its shape {sizes}"
                return Fault(problem, (name, sizes, position))
    return None


def _position(offset: int, shape: list[int]) -> list[int] | None:
    position: list[int] = []
    for size in reversed(shape):
        offset, coordinate = divmod(offset, size)
        position.insert(0, coordinate)
    return None if offset else position
