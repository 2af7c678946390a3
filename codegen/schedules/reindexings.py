"""The ways to exchange loops for others. The prover shows that each keeps every point, once."""

from ...shapes.limits import INT64_MAX
from ...shapes.symbolic.nodes import (
    ONE,
    All,
    AtMost,
    Expr,
    FloorDiv,
    Max,
    Min,
    Mod,
    memoised,
    negate,
    substitute,
    symbol,
)
from ...shapes.symbolic.polynomials import add, multiply, subtract
from ..ir import Axis, Piece, Reindexing, Step

_i, _j, _k, _m, _n, _factor, _cut = map(symbol, ("i", "j", "k", "m", "n", "factor", "cut"))

SPLIT = Reindexing(
    "split",
    (Axis(_k, _n),),
    (
        Piece(
            (
                Axis(_i, add(FloorDiv(subtract(_n, ONE), _factor), ONE)),
                Axis(_j, Min(_factor, subtract(_n, multiply(_i, _factor)))),
            ),
            forward=(add(multiply(_i, _factor), _j),),
            backward=(FloorDiv(_k, _factor), Mod(_k, _factor)),
        ),
    ),
    given=AtMost(1, _factor),
)

FUSE = Reindexing(
    "fuse",
    (Axis(_i, _m), Axis(_j, _n)),
    (
        Piece(
            (Axis(_k, multiply(_m, _n)),),
            forward=(FloorDiv(_k, _n), Mod(_k, _n)),
            backward=(add(multiply(_i, _n), _j),),
        ),
    ),
    given=All(AtMost(0, _n), AtMost(multiply(_m, _n), INT64_MAX)),
)

_first = Max(Min(_cut, _n), 0)
PARTITION = Reindexing(
    "partition",
    (Axis(_k, _n),),
    (
        Piece((Axis(_i, _first),), forward=(_i,), backward=(_k,)),
        Piece(
            (Axis(_i, subtract(_n, _first)),),
            forward=(add(_first, _i),),
            backward=(subtract(_k, _first),),
        ),
    ),
)


@memoised
def branching(condition: Expr) -> Reindexing:
    """No loop changes, but there are two copies of them."""
    pieces = tuple(Piece((), (), (), test) for test in (condition, negate(condition)))
    return Reindexing("specialise", (), pieces)


def instance(step: Step) -> Reindexing:
    """Returns the step's reindexing, on the step's own expressions."""
    return _instance(step.reindexing, step.arguments)


@memoised
def _instance(general: Reindexing, arguments: tuple[tuple[str, Expr], ...]) -> Reindexing:
    values = dict(arguments)

    def all_of(expressions: tuple[Expr, ...]) -> tuple[Expr, ...]:
        return tuple(substitute(expression, values) for expression in expressions)

    def axes(general: tuple[Axis, ...]) -> tuple[Axis, ...]:
        return tuple(Axis(*all_of(axis)) for axis in general)

    pieces = tuple(
        Piece(axes(x.axes), all_of(x.forward), all_of(x.backward), substitute(x.condition, values))
        for x in general.pieces
    )
    return Reindexing(general.name, axes(general.axes), pieces, substitute(general.given, values))
