"""Requirements are put plainly, mean what they meant, and say when they are incomplete."""

import pytest

from shapeproof.ops.onnx import infer_model
from shapeproof.ops.onnx.requirements import readable
from shapeproof.shapes import Requirement, ShapeError, evaluate, parse_condition
from shapeproof.shapes.symbolic import nodes, solver
from shapeproof.shapes.symbolic.facts import Facts


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        ("H // 2 != 0", "H >= 2"),
        ("H + W != 0", "H + W >= 1"),
        ("(H + 7) // 8 == 4", "H >= 25; H <= 32"),
        ("(H + 1) // 2 + H // 3 == 10", "H == 12"),
        ("H // 2 + H // 3 >= 10", "H >= 12"),
        ("H // 2 + H // 3 < 10", "H <= 11"),
        ("2 * (H // 2) - H % 2 >= 4", "H % 2 + 4 <= 2*(H // 2)"),
        ("2 * (H % 2) + H // 2 == 4", "H // 2 + 2*(H % 2) == 4"),
        ("(H + 7) // 8 == 1 or W == 3", "(H >= 1 and H <= 8) or W == 3"),
        ("(H + 3) // 4 == 2 * ((H + 7) // 8); W >= 2", "H % 8 == 0 or H % 8 >= 5; W >= 2"),
        (
            "(H + 3) // 4 == 2*((H + 7) // 8); (H + 1) // 2 == 2*((H + 3) // 4); "
            "H == 2*((H + 1) // 2)",
            "H % 8 == 0",
        ),
        ("(H >= 1 and W == 2) or (H >= 1 and W == 5)", "H >= 1; W == 2 or W == 5"),
        ("(H + W <= 40 and H >= 1) or (H <= 40 and H >= 1)", "H >= 1; H <= 40"),
    ],
)  # fmt: skip
def test_plain_forms_are_proved_to_mean_the_same(stated, expected):
    conditions, facts = list(map(parse_condition, stated.split("; "))), Facts("HW")
    found = readable([Requirement(facts.assume(x), "") for x in conditions], frozenset("HW"))
    assert "; ".join(map(str, found)) == expected
    before, after = nodes.All(*conditions), nodes.All(*(need.condition for need in found))
    signs = [parse_condition("H >= 0 and W >= 0")]
    assert solver.follows(after, [before, *signs])
    assert solver.follows(before, [after, *signs])


def test_crops_in_a_row_keep_one_formula(confirmed):
    crops = " ".join(f"x{k + 1} = Slice(x{k}, s, e)" for k in range(4))
    text = f"(float[H] x0) => (float[] x4) <int64[1] s = {{1}}, int64[1] e = {{-1}}> {{ {crops} }}"
    assert str(confirmed(text, {"H": 3}, {"H": 11}).outputs["x4"]) == "float32[max(0, H - 8)]"


@pytest.mark.parametrize("is_one_node", [False, True])
def test_many_batch_symbols_keep_their_formula_and_requirements(confirmed, is_one_node):
    inputs = ", ".join(f"float[B{k}] x{k}" for k in range(20))
    body = "y0 = Relu(x0) " + " ".join(f"y{k} = Add(y{k - 1}, x{k})" for k in range(1, 20))
    body = f"y19 = Sum({', '.join(f'x{k}' for k in range(20))})" if is_one_node else body
    ones = {f"B{k}": 1 for k in range(20)}
    points = [ones | change for change in ({}, {"B7": 0}, {"B3": 4, "B19": 4}, {"B3": 4, "B19": 5})]
    inference = confirmed(f"({inputs}) => (float[] y19) {{ {body} }}", *points)
    assert not inference.unknowns
    assert not all(evaluate(need.condition, points[-1]) for need in inference.requires)


@pytest.mark.parametrize(
    ("inputs", "body", "causes"),
    [
        ("float[N] x", "y = Relu(x)", []),
        ("float[N] x", "a = Unique(x) y = Add(a, x)", []),
        ("float[N] x", "a = local.Mystery(x) b = Relu(a) y = Relu(x)", ["unsupported"]),
        ("float[] x", "y = MatMul(x, x)", ["undeclared"]),
        ("float[N, 2] x", "a = Squeeze(x) y = MatMul(a, x)", ["inexpressible"]),
    ],
)
def test_incomplete_requirements_say_so(parse, inputs, body, causes):
    inference = infer_model(parse(f"({inputs}) => (float[] y) {{ {body} }}"))
    assert [gap.cause for gap in inference.incomplete] == causes


def test_only_computed_tensors_are_counted(parse):
    text = """(float[N] x) => (float[] y) <float w = {1}>
        { a = Add(x, w) l = SequenceConstruct(a) b = local.Mystery(a) y = Relu(b) }"""
    assert infer_model(parse(text)).exact_count() == (1, 3)


def test_the_nearest_sizes_may_be_empty_if_no_others_will_do(parse):
    text = """(float[N, 2] x, float[3, 1] z) => (float[] y)
        { a = Concat<axis = 0>(x, x) y = Concat<axis = 1>(a, x) }"""
    inference = infer_model(parse(text))
    assert inference.example({"N": 2}) == {"N": 0}
    with pytest.raises(ShapeError):
        inference.bind({"N": 2})
