"""Each rewrite of the simplifier gives the expected form, and Z3 proves that it is right."""

from random import Random

import pytest

from shapeproof.shapes import evaluate, parse_condition, parse_size
from shapeproof.shapes.symbolic import nodes, solver
from shapeproof.shapes.symbolic.facts import Facts

BROADCAST = "(b if a == 1 else a)"
CHAIN = "(a if a != 1 else b if b != 1 else c if c != 1 else d)"
# Lower-case symbols have any sign; capitals are sizes.
SIZES = [
    ("(H // 2) * 2", "H % 2 == 0", "H"),
    ("(a // b) * b * c", "b != 0 and a % b == 0", "a*c"),
    ("4 * (H // 2) * (W // 2)", "H % 2 == 0 and W % 4 == 0", "H*W"),
    ("3 * (a // 3) + a % 3", "True", "a"),
    ("a * (b + 1) - a * b", "True", "a"),
    ("a // -3", "True", "-((a + 2) // 3)"),
    ("(6 * a + b + 7) // 3", "True", "2*a + (b + 1) // 3 + 2"),
    ("(4 * a + 3) // 8", "True", "a // 2"),
    ("((H - 1) // 2 + 1 - 1) // 2 + 1", "True", "(H + 3) // 4"),
    ("(H + 3) // 4", "H % 8 == 0", "H // 4"),
    ("(a + 1) // 2", "a % 2 == 1", "a // 2 + 1"),
    ("(6 * a * b) // (3 * b)", "b != 0", "2*a"),
    ("(a * b + b) // b", "b != 0", "a + 1"),
    ("0 // b", "b != 0", "0"),
    ("N // M", "N < M", "0"),
    ("N % M", "N < M", "N"),
    ("(a * b) % b", "b != 0", "0"),
    ("(4 * a + b + 5) % 4", "True", "(b + 1) % 4"),
    ("a % 8 % 4", "True", "a % 4"),
    ("a % 6", "a % 2 == 1 and a % 3 == 2", "5"),
    ("(a + 2 * b) % 4", "a % 4 == 1 and b % 2 == 1", "3"),
    ("min(N, N + 1, 20)", "True", "min(20, N)"),
    ("max(N - min(N, 3), 0)", "True", "max(0, N - 3)"),
    ("min(N, 4 * ((N + 3) // 4))", "True", "N"),
    ("min(N, 20)", "N <= 7", "N"),
    ("1 if a // b == 1 else a // b", "b >= 1", "a // b"),
    ("a if a == b else b", "True", "b"),
    ("2 if N == 1 else N", "N == 1 or N == 2", "2"),
    ("min(a, 0) if a > 0 else b", "True", "0 if a >= 1 else b"),
    ("a + b", "a == b and b == 3", "6"),
    ("N", "N != 0 and N <= 1", "1"),
    ("H + (4 - H % 4) % 4", "True", "4*((H + 3) // 4)"),
    ("(H // 4 + 1 + (H // 4 + 1) % 2) // 2", "True", "H // 8 + 1"),
    ("a // 2 + (a + 1) // 2", "True", "a"),
    ("a - 2 * (a % 3)", "True", "a - 2*(a % 3)"),
    ("a + b - a % 3", "True", "b + 3*(a // 3)"),
    ("a + 3 * (a // 3) + b - a % 3 + 2 * (a % 3)", "True", "2*a + b"),
    ("a * a + a * (a - 1)", "True", "2*a**2 - a"),
    ("2 * (H // 8)", "H % 8 == 0", "H // 4"),
    ("(a % 6 + b) % 3", "True", "(a + b) % 3"),
    ("(4 * a) % 6", "True", "2*(2*a % 3)"),
    ("max(a, max(b, 2) + 1)", "True", "max(3, a, b + 1)"),
    ("max(a, 1 - min(b, 2))", "True", "max(-1, a, 1 - b)"),
    ("max(0, max(0, H - 1) - min(1, H))", "True", "max(0, H - 2)"),
    ("max(0, max(0, H + W - 3) - min(2, H + W))", "True", "max(0, H + W - 5)"),
    ("max(0, H // 2 - 1) - max(0, H // 2 - 5)", "True", "min(4, max(0, H // 2 - 1))"),
    ("max(0, 3 - a) - min(3, max(a, 0)) + max(a, 0) - max(a - 3, 0)", "True", "max(0, 3 - a)"),
    ("min(2, H) + max(0, H - 5)", "True", "max(0, H - 5) + min(2, H)"),
    ("min(H - 2, 7) if H >= 3 else 0", "True", "min(7, max(0, H - 2))"),
    (f"c if {BROADCAST} == 1 else {BROADCAST}", "True", "a if a != 1 else b if b != 1 else c"),
    (f"a if {BROADCAST} == 1 else {BROADCAST}", "True", "b if a == 1 else a"),
    (f"c if {BROADCAST} == 1 else {BROADCAST}", "b >= 2", "b if a == 1 else a"),
    (f"c if {BROADCAST} == 1 else {BROADCAST}", "a == 1", "c if b == 1 else b"),
    (f"5 if {CHAIN} == 1 else {CHAIN}", f"{CHAIN} == 1 or {CHAIN} == 5", "5"),
]
CONDITIONS = [
    ("N * M >= 0", "True", "True"),
    ("2 * a < 7", "True", "a <= 3"),
    ("(a + 1) // 2 >= 3", "True", "a >= 5"),
    ("a // 2 <= 3", "True", "a <= 7"),
    ("a - b + 1 > 0", "True", "b <= a"),
    ("2 * a == 2 * b + 1", "True", "False"),
    ("3 * a == 6", "True", "a == 2"),
    ("N * a == N * b", "N >= 1", "a == b"),
    ("2 * (a // 2) == a", "True", "a % 2 == 0"),
    ("a == 1 or a != 1", "True", "True"),
    ("a != b", "a == b", "False"),
    ("a * a >= 0", "True", "True"),
    ("a % -3 <= 0", "True", "True"),
    ("(H + 1) // 2 == H // 2", "True", "H % 2 == 0"),
    ("2 * (H // 8) == H // 4", "H % 4 == 0", "H % 8 == 0"),
    ("(H + 7) // 8 == 2 * ((H + 15) // 16)", "True", "H % 16 == 0 or H % 16 >= 9"),
    ("(H + 7) // 8 == 2 * ((H + 15) // 16)", "H % 4 == 0", "H % 16 == 0 or H % 16 == 12"),
    ("a // 8 == 2 * (a // 16)", "True", "a % 16 <= 7"),
    ("a // 4 % 4 == 1", "True", "a % 16 >= 4 and a % 16 <= 7"),
    ("2 * ((a + 7) // 8) <= (a + 3) // 4", "True", "a % 8 == 0 or a % 8 >= 5"),
    ("a % 8 <= 0", "True", "a % 8 == 0"),
    ("a % 8 >= 3", "True", "a % 8 >= 3"),
    ("N * M >= 1", "True", "M >= 1 and N >= 1"),
    ("N * M <= 0", "True", "M <= 0 or N <= 0"),
    ("a * b == 0", "True", "a == 0 or b == 0"),
    ("min(a, b) >= 2", "True", "a >= 2 and b >= 2"),
    ("max(a, b) >= 2", "True", "a >= 2 or b >= 2"),
    ("min(N, 512) == N", "True", "N <= 512"),
    ("min(N, 512) == 1", "True", "N == 1"),
    ("(5 if a == 1 else b) >= 3", "True", "a == 1 or b >= 3"),
    ("(5 if a == 1 else b) == 3", "True", "a != 1 and b == 3"),
    ("(2 * a) // b == 2", "b >= 1 and (2 * a) % b == 0", "a == b"),
    ("a == 1 or a <= 4", "True", "a <= 4"),
    ("a >= 1 and a >= 4", "True", "a >= 4"),
    ("a == 1 or b == 1 or c == 1", "a == 1 or b == 1", "True"),
    ("b == 1", "(a == 1 or b == 1) and a >= 2", "True"),
    (
        "H * W == 4 * ((H + 1) // 2) * ((W + 1) // 2)",
        "True",
        "H == 0 or W == 0 or (H % 2 == 0 and W % 2 == 0)",
    ),
    ("H * W == 6 * (H // 2) * (W // 3)", "H >= 1 and W >= 1", "H % 2 == 0 and W % 3 == 0"),
]


@pytest.mark.parametrize(("text", "known", "expected"), SIZES + CONDITIONS)
def test_rewrite(text, known, expected):
    is_size = (text, known, expected) in SIZES
    original = (parse_size if is_size else parse_condition)(text)
    hypothesis = parse_condition(known)
    sizes = [name for name in nodes.names_in(original) if name.isupper()]
    facts = Facts(sizes)
    for condition in nodes.conjuncts(hypothesis):
        facts.assume(condition)

    simple = facts.simplify(original)

    assert str(simple) == expected
    if not is_size:
        original, simple = nodes.Select(original, 1, 0), nodes.Select(simple, 1, 0)
    signs = [nodes.AtMost(0, nodes.symbol(name)) for name in sizes]
    assert solver.solve([hypothesis, *signs]).verdict == "sat"
    assert solver.follows(nodes.Equal(original, simple), [hypothesis, *signs])


def test_a_product_of_multiples_is_a_multiple():
    facts = Facts()
    facts.assume(parse_condition("a % 2 == 0 and b % 6 == 0"))
    assert facts.simplify(parse_size("(a * b) % 4")) == 0
    # Z3 needs the multiples spelled out.
    assert solver.follows(parse_condition("((2 * x) * (6 * y) + z) % 4 == z % 4"))


def random_pieces(random, depth):
    if not depth:
        return f"({random.randint(-2, 2)} * a + {random.randint(-6, 6)})"
    x, y, z = (random_pieces(random, random.randrange(depth)) for _ in range(3))
    forms = [f"min({x}, {y})", f"max({x}, {y})", f"({x} - {y})", f"({x} if {y} <= 0 else {z})"]
    return random.choice([*forms, f"max(0, {x})", f"({x} if {y} == {z} else {z})"])


def random_repeating(random):
    part, whole = random.choice([(2, 4), (2, 6), (3, 6), (4, 8), (4, 16)])
    left, right = (f"(a + {random.randrange(whole)})" for _ in range(2))
    sign = random.choice(["==", "!=", "<", "<="])
    return f"{left} // {part} {sign} {whole // part} * ({right} // {whole})"


@pytest.mark.parametrize("known", ["True", "a >= 0", "a >= -3 and a <= 9", "a % 2 == 1"])
def test_random_formulas_in_one_symbol_keep_their_values(known):
    random, facts, hypothesis = Random(known), Facts(), parse_condition(known)
    facts.assume(hypothesis)
    points = [{"a": a} for a in (*range(-40, 41), -999, 999) if evaluate(hypothesis, {"a": a})]
    formulas = [parse_size(random_pieces(random, 3)) for _ in range(40)]
    for formula in formulas + [parse_condition(random_repeating(random)) for _ in range(20)]:
        simple = facts.simplify(formula)
        assert all(evaluate(simple, at) == evaluate(formula, at) for at in points), formula
