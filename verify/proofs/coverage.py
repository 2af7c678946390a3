"""The goals of `covered`: each output element is written, and none is used before it is.

For an element, the iteration that writes it is guessed by inverting a store's coordinates. Z3
checks the guess, so a poor one can leave a proof open, but never makes one wrong.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

from ...codegen import ir
from ...shapes import evaluate
from ...shapes.symbolic import nodes
from ...shapes.symbolic.evaluate import holds
from ...shapes.symbolic.nodes import All, Any, AtMost, Equal, Expr, Less, names_in, substitute
from ...shapes.symbolic.polynomials import (
    add,
    as_sum,
    exact_quotient,
    expand,
    multiply,
    scale,
    subtract,
)
from ...shapes.symbolic.solver import solve
from .goals import Assumptions, Goal, Known, Model, Violation
from .obligations import evaluate_all
from .walk import Access, Dependence, Place, Point, primed

Shape = tuple[Expr, ...]
_BY_VALUES = "a counter or tensor values place the writes, so this is left to poisoned outputs"
_UNORDERED = "that {} is written before it is read is left to poisoned memory"


def covered(program: ir.Program, points: list[Point], assumptions: Assumptions) -> Iterator[Goal]:
    stores: dict[str, list[Access]] = defaultdict(list)
    for point in points:
        if isinstance(point, Access) and point.verb == "writes":
            stores[point.buffer.name].append(point)
    if assumptions.is_one_axis:
        # Two stores may share out one axis between them, and yet leave corners of a higher rank.
        stores = defaultdict(list, {name: own[:1] for name, own in stores.items()})
    for output in program.with_role("output"):
        shape = tuple(map(assumptions.resolved, output.shape))
        yield _written(assumptions.facts, output.name, shape, stores[output.name])
    for point in points:
        if isinstance(point, Dependence):
            yield _initialised(assumptions.facts, point, stores[point.read.buffer.name])


def _written(facts: Known, name: str, shape: Shape, stores: list[Access]) -> Goal:
    views = _views(stores)
    elements = {
        view: _element(name, serial, len(view)) for serial, view in enumerate({shape: 0} | views)
    }
    # A view is not known to have any element, so none may be assumed of it.
    inside = _ranges(elements[shape], shape)
    claims = (
        Any(*(_writes(store, elements[view], inside) for store in own))
        if view == shape
        else _fills(shape, view, elements[view], own)
        for view, own in views.items()
    )
    goal = partial(Goal, Any(*claims), (*facts, *inside))
    if any(store.depends_on_values or not store.place.is_exact for store in stores):
        return goal(excuse=_BY_VALUES)
    return goal(partial(_unwritten, name, shape, elements, stores))


def _initialised(facts: Known, use: Dependence, stores: list[Access]) -> Goal:
    read, buffer = use.read, use.read.buffer
    whole = buffer.shape if buffer.storage is None else buffer.storage
    at = _element(buffer.name, 0, len(buffer.shape))
    values = {symbol.name: value for symbol, value in zip(at, read.coordinates, strict=True)}
    claims = []
    for serial, (view, own) in enumerate(_views(stores).items(), 1):
        if view == buffer.shape:
            found = (_writes(store, at, (), partial(_precedes, store, read)) for store in own)
            claims += [substitute(claim, values) for claim in found]
        else:
            apart = (store for store in own if not store.place.shared_depth(read.place))
            before = [store for store in apart if store.position < read.position]
            claims.append(_fills(whole, view, _element(buffer.name, serial, len(view)), before))
    # That the read is in bounds is another obligation.
    given = (*facts, *use.place.known, *_ranges(read.coordinates, buffer.shape))
    is_refutable = use.place.is_exact and not read.depends_on_values
    explain = partial(_uninitialised, read, stores) if is_refutable else None
    return Goal(Any(*claims), given, explain, _UNORDERED.format(buffer.name))


def _views(stores: list[Access]) -> dict[Shape, list[Access]]:
    """Returns the stores that tensor values do not place, under the shape that each one sees."""
    views: dict[Shape, list[Access]] = {}
    for store in stores:
        bounded = any(axis.variable.name in store.place.bound for axis in store.place.axes)
        if not (store.depends_on_values or bounded):
            views.setdefault(store.buffer.shape, []).append(store)
    return views


@nodes.memoised
def _element(name: str, serial: int, rank: int) -> Shape:
    return tuple(nodes.symbol(f"{name}.at{serial}[{axis}]") for axis in range(rank))


@nodes.memoised
def _ranges(at: Shape, shape: Shape) -> Known:
    pairs = zip(at, shape, strict=True)
    return tuple(bound for index, size in pairs for bound in (AtMost(0, index), Less(index, size)))


def _fills(shape: Shape, view: Shape, at: Shape, stores: list[Access]) -> Expr:
    inside = _ranges(at, view)
    written = Any(*(_writes(store, at, inside) for store in stores))
    spans = All(Equal(multiply(*view), multiply(*shape)), *(AtMost(0, size) for size in view))
    return All(spans, Any(*map(nodes.negate, inside), written))


def _writes(
    store: Access, at: Shape, known: Known, also: Callable[[dict[str, Expr]], Expr] | None = None
) -> Expr:
    """Returns the condition that the guessed iteration runs, and writes the element `at`."""
    axes = store.place.axes
    iteration, reaches = _guess(store.coordinates, axes, at)
    conditions = list(reaches)
    for statement, test, taken, depth in store.place.branches:
        if test is None:
            # Tensor values decide it: either way, but the same way throughout one iteration.
            outer = [iteration[axis.variable.name] for axis in axes[:depth]]
            test = Equal(nodes.symbol(f"branch {id(statement)} at {outer}"), 1)
        conditions.append(_cancelled(substitute(test if taken else nodes.negate(test), iteration)))
    return All(*(x for x in conditions if x not in known), *([also(iteration)] if also else []))


@nodes.memoised
def _guess(
    coordinates: Shape, axes: tuple[ir.Axis, ...], at: Shape
) -> tuple[dict[str, Expr], Known]:
    """Returns an iteration, and the conditions that it is in its loops and has these coordinates.

    Each coordinate is read as mixed-radix digits.
    """
    variables, extents = tuple(x.variable for x in axes), tuple(x.extent for x in axes)
    names = [variable.name for variable in variables]
    if coordinates == variables:
        iteration = dict(zip(names, at, strict=True))
    else:
        pairs = _undivided([*zip(coordinates, at, strict=True)])
        iteration = dict.fromkeys(names, nodes.ZERO) | _unfused(pairs, names)
    conditions = (*_ranges(variables, extents), *map(Equal, coordinates, at))
    return iteration, tuple(_cancelled(substitute(x, iteration)) for x in conditions)


@nodes.memoised
def _cancelled(expression: Expr) -> Expr:
    """`(q * n + r) // n == q + r // n`, which Z3 does not see where `n` is a count of tiles."""
    operands = tuple(map(_cancelled, expression.args))
    if isinstance(expression, nodes.Division) and isinstance(operands[1], nodes.FloorDiv):
        dividend, divisor = operands
        terms = as_sum(dividend).terms.items()
        whole = add(*(scale(exact_quotient(x, divisor) or nodes.ZERO, by) for x, by in terms))
        rest = expression.func(subtract(dividend, expand(multiply(whole, divisor))), divisor)
        return add(whole, rest) if isinstance(expression, nodes.FloorDiv) else rest
    return expression if operands == expression.args else expression.func(*operands)


def _precedes(store: Access, read: Access, iteration: dict[str, Expr]) -> Expr:
    """Returns the condition that this iteration of a store comes before the read."""
    shared = read.place.loops[: store.place.shared_depth(read.place)]
    earlier = nodes.truth(store.position < read.position)
    for loop in reversed(shared):
        own = iteration[loop.variable.name]
        before = nodes.FALSE if loop.kind in ir.CONCURRENT else Less(own, loop.variable)
        earlier = Any(before, All(Equal(own, loop.variable), earlier))
    return earlier


def _unfused(pairs: list[tuple[Expr, Expr]], variables: list[str]) -> dict[str, Expr]:
    """Fused loops over tiles give `k // n * 4 + i` and `k % n * 4 + j`: first find those of `k`."""
    wholes: dict[Expr, dict[Expr, Expr]] = defaultdict(dict)
    for coordinate, _ in pairs:
        for term in (x for x in as_sum(coordinate).terms if isinstance(x, nodes.Division)):
            whole, weight = term, nodes.ONE
            while isinstance(whole, nodes.Division):
                is_quotient = isinstance(whole, nodes.FloorDiv)
                whole, weight = whole.args[0], multiply(weight, *whole.args[1:] * is_quotient)
            wholes[whole][term] = weight
    fused = {x: y for x, y in wholes.items() if len(y) > 1 and names_in(x) & {*variables}}
    names = {term: nodes.symbol(f"digit {term}") for terms in fused.values() for term in terms}
    apart = [(coordinate.xreplace(names), wanted) for coordinate, wanted in pairs]
    found = _digits(apart, [*variables, *(digit.name for digit in names.values())])
    joined = [
        (whole, add(*(multiply(found.get(names[x].name, nodes.ZERO), y) for x, y in terms.items())))
        for whole, terms in fused.items()
    ]
    return _digits(joined, variables) | found


def _digits(pairs: list[tuple[Expr, Expr]], variables: list[str]) -> dict[str, Expr]:
    found: dict[str, Expr] = {}
    for coordinate, wanted in sorted(pairs, key=lambda x: len(names_in(x[0]) & {*variables})):
        known = substitute(coordinate, found)
        digits = {name: nodes.ZERO for name in variables if name in names_in(known)}
        start = substitute(known, digits)
        rest = subtract(wanted, start)
        steps = {
            x: expand(subtract(substitute(known, digits | {x: nodes.ONE}), start)) for x in digits
        }
        for name in sorted(digits, key=lambda digit: -_weight(steps[digit])):
            found[name] = nodes.FloorDiv(rest, steps[name])
            rest = add(rest, multiply(nodes.number(-1), found[name], steps[name]))
    return found


def _undivided(pairs: list[tuple[Expr, Expr]]) -> list[tuple[Expr, Expr]]:
    """Turns the values wanted of `k // n` and `k % n` into one that is wanted of `k`."""
    for coordinate, wanted in pairs:
        if isinstance(coordinate, nodes.FloorDiv):
            (dividend, divisor), remainder = coordinate.args, nodes.Mod(*coordinate.args)
            whole = add(multiply(wanted, divisor), dict(pairs).get(remainder, nodes.ZERO))
            others = [pair for pair in pairs if pair[0] not in (coordinate, remainder)]
            return _undivided([*others, (dividend, whole)])
    return pairs


def _weight(step: Expr) -> int:
    try:
        return abs(evaluate(step, dict.fromkeys(names_in(step), 1000)))
    except ZeroDivisionError:
        return 0


def _unwritten(
    name: str, shape: Shape, elements: dict[Shape, Shape], stores: list[Access], model: Model
) -> Violation | None:
    """Returns the element that no iteration at all writes at these sizes, if there is one."""
    model = {symbol.name: 0 for at in elements.values() for symbol in at} | dict(model)
    sizes = evaluate_all(shape, model)
    for view, at in elements.items():
        if all(holds(bound, model) for bound in _ranges(at, view)):
            element = Access(Place(), "reads", ir.Buffer(name, ir.INDEX, view, "output"), at)
            position = _position(evaluate(element.offset, model), sizes)
            if position is not None and not any(_may_write(x, element, model) for x in stores):
                problem = f"the kernel never writes {name}{position}, within its shape {sizes}"
                return Violation(problem, (name, sizes, position))
    return None


def _uninitialised(read: Access, stores: list[Access], model: Model) -> Violation | None:
    model = defaultdict(int, model)
    at, shape = evaluate_all(read.coordinates, model), evaluate_all(read.buffer.shape, model)
    if any(_may_write(store, read, model, is_earlier=True) for store in stores):
        return None
    problem = f"the kernel never initialises {read.buffer.name}{at} before it uses it"
    return Violation(problem, (read.buffer.name, shape, at))


def _may_write(store: Access, element: Access, model: Model, is_earlier: bool = False) -> bool:
    """Says whether any iteration of a store may write an element, at the model's values."""
    variables = [axis.variable for axis in store.place.axes]
    own = primed(store.place.bound.union(variable.name for variable in variables))
    conditions = [*map(own, store.place.known)]
    if store.buffer.shape == element.buffer.shape and store.buffer.storage is None:
        conditions += map(Equal, map(own, store.coordinates), element.coordinates)
    else:
        conditions.append(Equal(own(store.offset), element.offset))
    if is_earlier:
        conditions.append(_precedes(store, element, {x.name: own(x) for x in variables}))
    numbers = {name: nodes.number(value) for name, value in model.items()}
    return solve([substitute(condition, numbers) for condition in conditions]).verdict != "unsat"


def _position(offset: int, shape: list[int]) -> list[int] | None:
    position: list[int] = []
    for size in reversed(shape):
        offset, coordinate = divmod(offset, size)
        position.insert(0, coordinate)
    return None if offset else position
