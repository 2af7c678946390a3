"""Intervals are exact, however large their ends."""

from shapeproof.shapes import parse_size, simplify

HUGE = " * ".join(["2**63"] * 18)


def test_a_constant_past_any_float_meets_an_unbounded_size():
    assert simplify(parse_size(f"max(N * {HUGE} + {HUGE}, 1)")) == parse_size(f"(N + 1) * {HUGE}")
