"""Building, printing, parsing, simplifying and solving all agree with Python's integers."""

import random

import pytest
import sympy

from shapeproof import shapes
from shapeproof.shapes import Size, evaluate, parse_condition, parse_size
from shapeproof.shapes.symbolic import nodes, polynomials, solver
from shapeproof.shapes.symbolic.facts import Facts

NAMES = "abc"


def random_size(rng, depth):
    """Python source for an integer expression."""
    if depth == 0 or rng.random() < 0.1:
        return rng.choice([*NAMES, *NAMES, *map(str, range(5)), "(-1)", "(-3)", "6", "8"])
    left, right = random_size(rng, depth - 1), random_size(rng, rng.randrange(depth))
    form = rng.choice(["+", "+", "-", "*", "*", "//", "//", "%", "min", "max", "if", "neg", "**"])
    if form == "if":
        return f"({left} if {random_condition(rng, depth - 1)} else {right})"
    special = {"min": f"min({left}, {right})", "max": f"max({left}, {right})"}
    special |= {"neg": f"(-{left})", "**": f"({right} ** 2)"}
    return special.get(form, f"({left} {form} {right})")


def random_condition(rng, depth):
    if depth and rng.random() < 0.3:
        left, right = random_condition(rng, depth - 1), random_condition(rng, depth - 1)
        return rng.choice([f"({left} and {right})", f"({left} or {right})", f"(not {left})"])
    sign = rng.choice(["==", "==", "!=", "<", "<=", ">", ">="])
    return f"({random_size(rng, depth)} {sign} {random_size(rng, rng.randint(0, depth))})"


def python_values(rng, text, count=25):
    """Bindings at which Python can evaluate the text, each with the result."""
    code = compile(text, "<generated>", "eval")
    for _ in range(count):
        values = {name: rng.randint(-7, 9) for name in NAMES}
        try:
            yield values, eval(code, {}, values)
        except ZeroDivisionError:
            continue


@pytest.mark.parametrize("seed", range(4))
def test_parsing_and_printing_agree_with_python(seed):
    rng = random.Random(seed)
    for _ in range(150):
        text = random_size(rng, 4)
        size = parse_size(text)
        reread = parse_size(str(size))
        for values, expected in python_values(rng, text, 8):
            assert evaluate(size, values) == expected, text
            assert eval(str(size), {}, values) == expected, (text, str(size))
            assert evaluate(reread, values) == expected, text
        assert reread == size, text


@pytest.mark.parametrize("seed", range(4))
def test_simplifying_agrees_with_python(seed):
    rng = random.Random(seed)
    for _ in range(200):
        known = [random_condition(rng, rng.randint(0, 1)) for _ in range(rng.randint(0, 2))]
        known += rng.sample(["a >= 0", "b >= 1", "a % 2 == 0", "(c + 1) % 4 == 0", "c >= 0"], 2)
        is_size = rng.random() < 0.7
        text = random_size(rng, 3) if is_size else random_condition(rng, 2)
        facts = Facts()
        assumed = [facts.assume(parse_condition(condition)) for condition in known]
        simple = facts.simplify((parse_size if is_size else parse_condition)(text))
        for values, expected in python_values(rng, f"({text}, {' and '.join(known)})", 60):
            if expected[1]:
                assert all(evaluate(condition, values) for condition in assumed), (known, assumed)
                assert evaluate(simple, values) == expected[0], (text, known, simple, values)


@pytest.mark.parametrize("seed", range(2))
def test_the_solver_agrees_with_python(seed):
    rng = random.Random(seed)
    for _ in range(100):
        text = random_size(rng, 3)
        for values, expected in python_values(rng, text, 2):
            pinned = [nodes.Equal(nodes.symbol(name), value) for name, value in values.items()]
            size = parse_size(text)
            assert solver.solve([*pinned, nodes.Equal(size, expected)]).verdict == "sat", text
            assert solver.solve([*pinned, nodes.Unequal(size, expected)]).verdict == "unsat", text


def test_sums_are_built_as_sympy_builds_them():
    rng = random.Random(0)
    for _ in range(300):
        left, right = (parse_size(random_size(rng, 3)) for _ in range(2))
        factor = rng.randint(-2, 2)
        assert polynomials.add(left, right, left) == sympy.Add(left, right, left)
        assert polynomials.scale(left, factor) == sympy.Mul(factor, left)


def test_copies_of_many_facts_learn_apart():
    facts, copies = Facts(), []
    for count in range(400):
        copies.append(facts.given(parse_condition(f"x{count} == -1")))
        facts.assume(parse_condition(f"x{count} == {count}"))
    for count, copy in list(enumerate(copies))[1::19]:
        size = parse_size(f"x{count - 1} + x{count} + x{count + 1}")
        assert copy.simplify(size) == parse_size(f"{count - 2} + x{count + 1}")


def test_sizes_in_rules_agree_with_python():
    rng = random.Random(0)
    for _ in range(300):
        text = random_size(rng, 3)
        if " if " in text:
            continue
        text += " + zero"
        scope = {"min": shapes.minimum, "max": shapes.maximum, "zero": Size(0)}
        for values, expected in python_values(rng, text.replace("zero", "0"), 3):
            symbolic = eval(text, scope, {name: Size(nodes.symbol(name)) for name in NAMES})
            known = eval(text, scope, {name: Size(value) for name, value in values.items()})
            assert evaluate(symbolic.expression, values) == int(known) == expected


def test_a_product_of_floors_is_no_fraction():
    size = shapes.simplify(parse_size("((24*a + 672) * (b // 2016) + 21) // 22"))
    assert size.subs({"a": 1, "b": 2016}) == 32


def test_a_remainder_of_a_negative_can_be_positive():
    open_question = shapes.simplify(parse_condition("(-a - 1) % 4 > 0"), parse_condition("a >= 1"))
    assert evaluate(open_question, {"a": 1})
    assert evaluate(shapes.simplify(parse_size("(-a - 1) % 4")), {"a": 1}) == 2


def test_nested_floors_do_not_merge_across_a_negative_divisor():
    assert evaluate(shapes.simplify(parse_size("(a // 2) // -3")), {"a": 1}) == 0


def test_the_solver_gives_up_honestly():
    cubes = parse_condition("a**3 + b**3 == c**3 and a > 0 and b > 0")
    assert solver.solve([cubes], budget=1000).verdict == "unknown"
    assert not solver.follows(nodes.negate(cubes), budget=1000)


def test_the_solver_refuses_other_terms():
    with pytest.raises(TypeError, match="not an integer expression"):
        solver.solve([nodes.Equal(sympy.sin(sympy.Symbol("a")), 0)])


def test_python_cannot_branch_on_a_symbol():
    with pytest.raises(TypeError, match="cannot branch on `n > 2`"):
        bool(Size(nodes.symbol("n")) > 2)
