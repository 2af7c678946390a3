"""A proof, the smallest difference, or why there is neither."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ....shapes import Requirement, ShapeError
from ....shapes.symbolic import nodes, solver
from ....shapes.symbolic.facts import Facts
from ....shapes.symbolic.nodes import TRUE, AtMost, Equal, Expr, negate
from ..analysis import Analysis
from ..files import StoredModel
from ..graph.origins import Lookup
from ..graph.state import NOT_EMPTY
from ..graph.values import Assumption, Gap
from ..inference import ModelInference
from ..requirements import plainly
from .claims import Claims
from .endings import unending_loops
from .result import ModelComparison, at_point
from .search import Difference, Search, difference_at

TRIES = 3
"""How many points are tried where the formulas differ. Outside an assumption they may be wrong."""
PROBES = 24
"""How many of the smallest points are tried where a size has no formula."""
_PROVED = (
    "the second model takes all the input sizes that the first takes, "
    "and gives outputs of the same shapes and dtypes"
)
_NO_SIZES = ModelComparison("unknown", "no sizes were found that the first model takes")


def judged(first: ModelInference, second: StoredModel) -> ModelComparison:
    try:
        claims = Claims.of(first, second)
    except ShapeError as error:
        if (point := first.example()) is None:
            return _NO_SIZES
        # They differ at any size, so it does not matter if the first model needs larger ones.
        if found := difference_at(first, second, point):
            return ModelComparison("refuted", found.words, found.point, found.assumes)
        return ModelComparison("unknown", f"{error}, but that was not seen{at_point(point)}")
    known = claims.hypotheses()
    assumes = _assumptions(claims, known)
    goals = list(_unproved(claims, claims.goals, known))
    if found := _smallest_difference(Search(first, claims), claims, goals, assumes):
        if found.doubt is None:
            return ModelComparison("refuted", found.words, found.point, found.assumes)
        words = f"If the first model runs{at_point(found.point)}, they differ: {found.words}"
        return ModelComparison("unknown", f"{_doubted(found.doubt)}. {words}")
    known += [assumption.condition for assumption in assumes]
    if reason := next(_obstacles(claims, _unproved(claims, goals, known), known), None):
        return ModelComparison("unknown", reason)
    if solver.solve(known).verdict != "sat":
        return _NO_SIZES
    return ModelComparison("proved", _PROVED, None, (*assumes, *_unexamined(claims, known)))


def _assumptions(claims: Claims, known: list[Expr]) -> list[Assumption]:
    """Returns those of the first model, and those of the second that say anything more."""
    own = {str(x): x for x in claims.first.assumes}
    # `assumes` leaves out what the requirements imply, even those that only it made so strict.
    state = claims.first.state
    facts = Facts(state.symbols.inputs.values())
    for noted in (x for x in state.notes.assumptions.values() if x.template == NOT_EMPTY):
        for part in plainly(noted, facts):
            own.setdefault(str(part), part)
    found = [_of_model(assumption, "first") for assumption in own.values()]
    given, shown = [*known, *(x.condition for x in found)], set(map(str, found))
    for assumption in claims.second.assumes:
        is_implied = assumption.condition is not TRUE and solver.follows(
            assumption.condition, given
        )
        if not is_implied and str(assumption) not in shown:
            found.append(_of_model(assumption, "second"))
    return found


def _of_model(assumption: Assumption, model: str) -> Assumption:
    return replace(assumption, origin=f"{assumption.origin} of the {model} model")


def _unproved(
    claims: Claims, goals: Iterable[Requirement], known: list[Expr]
) -> Iterator[Requirement]:
    facts, given = claims.first.state.ledger.facts, set(known)
    for goal in goals:
        if goal.condition in given or solver.follows(goal.condition, known, solver.QUICK_BUDGET):
            continue
        if not claims.is_lookup(goal) and not solver.follows(facts.simplify(goal.condition), known):
            yield goal


def _smallest_difference(
    search: Search, claims: Claims, goals: list[Requirement], assumes: list[Assumption]
) -> Difference | None:
    gaps = list(map(claims.gap_of, goals))
    settled = [goal for goal, gap in zip(goals, gaps, strict=True) if gap is None]
    found = [search.where(nodes.Any(*(negate(goal.condition) for goal in settled)), TRIES)]
    found += [search.where(negate(assumption.condition), 1) for assumption in assumes]
    if causes := {gap.cause for gap in (*gaps, *claims.doubts) if gap}:
        found.append(search.where(TRUE, PROBES if "inexpressible" in causes else 1))

    def order(difference: Difference) -> tuple[bool, bool, int]:
        sizes = [difference.point[name] for name in claims.first.state.symbols.inputs]
        return difference.doubt is not None, 0 in sizes, sum(sizes)

    return min(filter(None, found), key=order, default=None)


def _obstacles(claims: Claims, goals: Iterable[Requirement], known: list[Expr]) -> Iterator[str]:
    """Yields each reason why there is no proof, the gravest first."""
    yield from map(_doubted, sorted(claims.doubts, key=lambda gap: gap.cause != "unsupported"))
    for loop in unending_loops(claims.first, claims.second):
        yield (
            f"{loop} of the second model is not known to end, and the first model does not run "
            "the same loop on the same values"
        )
    for goal in goals:
        needed = f"{goal.origin} of the second model requires {goal}"
        cause = "Z3 gave neither a proof nor sizes at which the models are seen to differ"
        if gap := claims.gap_of(goal):
            cause = f"{gap.symbol or 'an element'} {gap.reason}, at {gap.node}"
        yield f"{needed if goal.origin else goal.message}; {cause}"
    ours, theirs = (dict(model.state.notes.lookups) for model in (claims.first, claims.second))
    for lookup, node in theirs.items():
        if not any(solver.follows(match, known) for match in _matches(lookup, ours, theirs)):
            yield (
                f"{node} of the second model reads an axis of size {lookup.size} at indices whose "
                "range is not known, and the first model reads no such axis at such indices"
            )


def _matches(lookup: Lookup, first: Iterable[Lookup], second: Iterable[Lookup]) -> list[Expr]:
    """Returns conditions under which a lookup of the second model stands for one of the first."""
    axes, own = ({x.size for x in lookups if x.is_like(lookup)} for lookups in (first, second))
    if lookup.is_on_sizes:
        return [AtMost(axis, lookup.size) for axis in axes]
    has_grown = nodes.All(*(AtMost(axis, lookup.size) for axis in axes))
    return [*(Equal(axis, lookup.size) for axis in axes), *[has_grown] * (len(own) <= len(axes))]


def _doubted(gap: Gap) -> str:
    if gap.cause == "unsupported":
        return f"there is no rule for the operator at {gap.node}"
    return f"a shape or a requirement {gap.reason}, at {gap.node}"


def _unexamined(claims: Claims, known: list[Expr]) -> Iterator[Assumption]:
    """Yields what a proof leaves to the runtime and to the caller."""
    first, second = claims.first.state.notes, claims.second.state.notes
    given = [*known, *(AtMost(1, size) for size in first.divisors)]
    for size, node in second.divisors.items():
        if not solver.follows(condition := AtMost(1, size), given):
            given.append(condition)
            stated = TRUE if claims.fresh_in([condition]) or not condition.args else condition
            words = "onnxruntime infers no size beside an empty one"
            yield _of_model(Assumption(stated, words, origin=node), "second")
    for _, node in second.lookups[:1]:
        words = "indices whose range is not known fit their axes, as they do in the first model"
        yield _of_model(Assumption(TRUE, words, origin=node), "second")
    yield from _of_calling(claims.first, claims.second)


def _of_calling(first: Analysis, second: Analysis) -> Iterator[Assumption]:
    """Yields the ways to call the first model that a caller of the second must do without."""
    ours, theirs = first.stored.proto, second.stored.proto
    if list(first.arguments) != list(second.arguments):
        origin = "the second model, which has them in another order"
        yield Assumption(TRUE, "inputs are given by name", origin=origin)
    if [x.name for x in ours.graph.output] != [x.name for x in theirs.graph.output]:
        origin = "the second model, which has more or in another order"
        yield Assumption(TRUE, "outputs are fetched by name", origin=origin)
    # A default can be overridden since IR 4.
    before, after = (
        {x.name: x.type for x in model.graph.input if model.ir_version >= 4}
        for model in (ours, theirs)
    )
    if lost := [x for x in before if x not in first.arguments and before[x] != after.get(x)]:
        named = repr(lost[0]) + f" and {len(lost) - 1} more" * (len(lost) > 1)
        origin = "the second model, which has no such input"
        yield Assumption(TRUE, f"no caller overrides the default of {named}", origin=origin)
