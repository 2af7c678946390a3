"""The lemmas about products are true, and are enough for the bounds of offsets."""

from random import Random

import pytest

from shapeproof.shapes import Size, evaluate
from shapeproof.shapes.symbolic import nodes
from shapeproof.shapes.symbolic.polynomials import add, multiply, subtract
from shapeproof.shapes.symbolic.products import Effort, contradictory

NAMES = "abcd"
a, b, c, d = (Size(nodes.symbol(name)) for name in NAMES)
OPERATIONS = (add, subtract, multiply, multiply, nodes.FloorDiv, nodes.Mod, nodes.Min, nodes.Max)


def term(random, depth):
    if not depth:
        return random.choice([*map(nodes.symbol, NAMES), nodes.number(random.randint(-2, 4))])
    if random.random() < 0.1:
        return nodes.Select(nodes.Less(term(random, 0), 1), term(random, 1), term(random, 0))
    return random.choice(OPERATIONS)(*(term(random, random.randrange(depth)) for _ in range(2)))


@pytest.mark.parametrize("seed", range(4))
def test_conditions_that_some_integers_meet_are_never_contradictory(seed):
    random = Random(seed)
    nested = [(a % (b * c) // c).expression, (a // c).expression, (a // (b * c)).expression]
    for _ in range(12):
        values = {name: random.randint(-seed, 5) for name in NAMES}
        conditions = []
        for expression in (
            *map(nodes.symbol, NAMES),
            *nested,
            *(term(random, 3) for _ in range(4)),
        ):
            try:
                value = evaluate(expression, values)
            except ZeroDivisionError:
                continue
            conditions += [nodes.AtMost(expression, value), nodes.Less(value - 1, expression)]
        for effort in (Effort(0, ranges=True), Effort(2, orders=True, ranges=True)):
            assert not contradictory(tuple(conditions), effort, 50_000), (values, conditions)


@pytest.mark.parametrize(
    ("claim", "false", "given", "effort"),
    [
        (a * d + b < c * d, a * d + b < c * d - 1, [a >= 0, a < c, b >= 0, b < d], Effort(1)),
        (a // b < c, a // b < c - 1, [a >= 0, a < b * c, b > 0], Effort(1)),
        (a // b // c < d, a // b < d, [a >= 0, a < b * c * d, b > 0, c > 0], Effort(2)),
        (a * b * c <= 27, a * b * c < 27, [a >= 0, a <= b, b <= c, c <= 3], Effort(0, ranges=True)),
        (
            a % (b * c) // c == a // c % b,
            a % (b * c) // c == a // c,
            [b > 0, c > 0],
            Effort(1, orders=True),
        ),
    ],
)
def test_a_claim_about_offsets_is_shown_and_a_stronger_one_is_not(claim, false, given, effort):
    known = tuple(fact.expression for fact in given)
    assert contradictory((nodes.negate(claim.expression), *known), effort, 300_000)
    assert not contradictory((nodes.negate(false.expression), *known), effort, 300_000)
