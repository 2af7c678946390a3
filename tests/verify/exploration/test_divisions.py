"""The one spelling that a division gets before Z3 sees it."""

from itertools import product

import pytest

from shapeproof.shapes import evaluate, parse_condition, parse_size
from shapeproof.shapes.symbolic.solver import follows
from shapeproof.verify.exploration.divisions import in_lowest_terms


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(-a) // (-b)", "a // b"),
        ("a % (-b)", "-((-a) % b)"),
        ("(a + b - 1) // b", "(a - 1) // b + 1"),
        ("(a - b - 1) // (-b)", "(1 - a) // b + 1"),
        ("(a * b * c) % (a * b)", "0"),
        ("(6 * a * b) % (4 * a * c)", "2*a*(3*b % (2*c))"),
        ("(a * c + 2 * b * c) // (b * c)", "a // b + 2"),
        ("(a * b) // (-2 * b)", "(-a) // 2"),
        ("(a + b) // (c - b)", "(-a - b) // (b - c)"),
        ("max(0 // a, (a * b // b + c) // c)", "max(0, a // c + 1)"),
    ],
)
def test_the_value_is_kept(text, expected):
    original = parse_size(text)
    reduced = in_lowest_terms(original)
    assert reduced == parse_size(expected)
    for values in product(range(-4, 5), repeat=3):
        model = dict(zip("abc", values, strict=True))
        try:
            wanted = evaluate(original, model)
        except ZeroDivisionError:
            continue
        assert evaluate(reduced, model) == wanted


@pytest.mark.parametrize(
    ("dividend", "divisor", "quotient", "remainder"),
    [("g * (q * d + r)", "g * d", "q", "g * r"), ("w * d + q * d + r", "d", "w + q", "r")],
)
def test_z3_shows_the_identities(dividend, divisor, quotient, remainder):
    """Given that `divmod(q * d + r, d)` is `(q, r)`, these meet the definition of `divmod` too."""

    def is_remainder(rest, of):
        return f"(0 <= {rest} and {rest} < {of}) or ({of} < {rest} and {rest} <= 0)"

    given = [parse_condition(is_remainder("r", "d")), parse_condition("g != 0")]
    is_exact = f"{dividend} == ({quotient}) * {divisor} + {remainder}"
    for claim in (is_exact, is_remainder(remainder, divisor)):
        assert follows(parse_condition(claim), given)
