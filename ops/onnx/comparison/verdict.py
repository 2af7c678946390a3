"""`compare_models`: a proof, the smallest difference, or why there is neither."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from ....shapes import Requirement, ShapeError, Size
from ....shapes.symbolic import nodes
from ....shapes.symbolic.nodes import TRUE, Expr, negate
from ..analysis import refusing_malformed
from ..graph.ranges import INDICES_FIT
from ..graph.values import Assumption, Gap
from ..inference import Model, ModelInference, infer_model, stored_model
from .claims import Claims
from .search import Difference, Search

TRIES = 3
"""How many points are tried for a goal that may fail there only outside an assumption."""
PROBES = 24
"""How many of the smallest points are tried where a size has no formula."""


@dataclass(frozen=True)
class ModelComparison:
    status: Literal["proved", "refuted", "unknown"]
    reason: str
    """What was proved, how the models differ, or why neither is known."""
    counterexample: dict[str, Any] | None = None
    """The smallest sizes at which they differ, and any input's value that matters, for `bind`."""
    assumes: tuple[Assumption, ...] = ()

    def __str__(self) -> str:
        sizes = (f"{name}={value}" for name, value in (self.counterexample or {}).items())
        place = f" at {','.join(sizes)}" if self.counterexample else ""
        return f"{self.status}{place}: {self.reason}"


def compare_models(first: Model, second: Model) -> ModelComparison:
    """Says whether the second model takes all input sizes that the first takes, with outputs of
    the same shapes and dtypes.

    Raises ShapeError if either cannot be read, or if no sizes could make the first one run.
    """
    stored = stored_model(second)
    try:
        original = infer_model(first)
    except ShapeError as error:
        raise error.within("the first model") from None
    with refusing_malformed("the second model: "):
        try:
            claims = Claims.of(original, stored)
        except ShapeError as error:
            if (point := original.example()) is None:
                return _NO_SIZES
            return ModelComparison("refuted", str(error), point)
        return _judged(original, claims)


_NO_SIZES = ModelComparison("unknown", "no sizes were found that the first model takes")


def _judged(first: ModelInference, claims: Claims) -> ModelComparison:
    from ....shapes.symbolic import solver  # inference itself has no need of Z3

    known = claims.hypotheses()
    noted = _named(first.assumes, "first") + _named(claims.second.assumes, "second")
    assumes = [x for x in noted if x.condition is TRUE or not solver.follows(x.condition, known)]
    # The first model's requirements may state one of its own assumptions, which must still show.
    assumes = list({str(x): x for x in (*assumes, *_named(first.assumes, "first"))}.values())
    goals = list(_unproved(claims, claims.goals, known))
    if found := _smallest_difference(Search(first, claims), claims, goals, assumes):
        result = ModelComparison("refuted", found.words, found.point, found.assumes)
        if found.is_taken:
            return result
        doubt = _doubted(
            first.incomplete[0] if first.incomplete else Gap("inexpressible", "a loop")
        )
        difference = str(result).removeprefix("refuted ")
        return ModelComparison(
            "unknown", f"{doubt}. If the first model runs there, they differ {difference}"
        )
    known += [assumption.condition for assumption in assumes]
    for reason in _obstacles(claims, _unproved(claims, goals, known), known):
        return ModelComparison("unknown", reason)
    if solver.solve(known).verdict != "sat":
        return _NO_SIZES
    words = (
        "the second model takes all the input sizes that the first takes, "
        "and gives outputs of the same shapes and dtypes"
    )
    return ModelComparison("proved", words, None, (*assumes, *_unexamined(claims, known)))


def _named(assumes: Iterable[Assumption], model: str) -> list[Assumption]:
    return [replace(x, origin=f"{x.origin} of the {model} model") for x in assumes]


def _unproved(
    claims: Claims, goals: Iterable[Requirement], known: list[Expr]
) -> Iterator[Requirement]:
    from ....shapes.symbolic import solver

    facts, given = claims.first.state.ledger.facts, set(known)
    for goal in goals:
        if goal.condition in given or solver.follows(goal.condition, known, solver.QUICK_BUDGET):
            continue
        if not solver.follows(facts.simplify(goal.condition), known):
            gap = claims.gap_of(goal)
            # An index that values give is a lookup, and those are matched apart.
            if goal.template != INDICES_FIT or gap is None or gap.cause != "values":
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
        return not difference.is_taken, 0 in sizes, sum(sizes)

    return min(filter(None, found), key=order, default=None)


def _obstacles(claims: Claims, goals: Iterable[Requirement], known: list[Expr]) -> Iterator[str]:
    """Yields each reason why there is no proof, the gravest first."""
    from ....shapes.symbolic import solver

    yield from map(_doubted, sorted(claims.doubts, key=lambda gap: gap.cause != "unsupported"))
    for goal in goals:
        subject = (
            f"{goal.origin} of the second model requires {goal}" if goal.origin else goal.message
        )
        gap = claims.gap_of(goal)
        cause = (
            f"{gap.symbol or 'an element'} {gap.reason}, at {gap.node}"
            if gap
            else "Z3 gave neither a proof nor sizes at which the models are seen to differ"
        )
        yield f"{subject}; {cause}"
    axes = list(map(Size, claims.first.state.notes.lookups))
    for size, node in claims.second.state.notes.lookups.items():
        is_longest = nodes.All(
            *((axis <= size).expression for axis in axes), nodes.truth(bool(axes))
        )
        matches = [*((axis == size).expression for axis in axes), is_longest]
        if not any(solver.follows(match, known) for match in matches):
            yield (
                f"{node} of the second model reads an axis of size {size} at indices whose range "
                "is not known, and the first model reads no such axis in that way"
            )


def _doubted(gap: Gap) -> str:
    if gap.cause == "unsupported":
        return f"there is no rule for the operator at {gap.node}"
    return f"a shape or a requirement {gap.reason}, at {gap.node}"


def _unexamined(claims: Claims, known: list[Expr]) -> Iterator[Assumption]:
    """Yields what a proof leaves to the runtime and to the caller."""
    from ....shapes.symbolic import solver

    shared = [nodes.AtMost(1, size) for size in claims.first.state.notes.divisors]
    for size, node in claims.second.state.notes.divisors.items():
        if not solver.follows(condition := nodes.AtMost(1, size), [*known, *shared]):
            words = "onnxruntime infers no size beside an empty one"
            is_stated = condition.args and not claims.fresh_in([condition])
            yield Assumption(
                condition if is_stated else TRUE, words, origin=f"{node} of the second model"
            )
    for node in list(claims.second.state.notes.lookups.values())[:1]:
        words = "indices whose range is not known fit their axes, as they do in the first model"
        yield Assumption(TRUE, words, origin=f"{node} of the second model")
    first, second = (
        [x.name for x in model.stored.proto.graph.output] for model in (claims.first, claims.second)
    )
    if first != second:
        yield Assumption(
            TRUE, "outputs are fetched by name", origin="the second model's other outputs or order"
        )
