"""A formula is right wherever the requirements and the stated assumptions hold."""

import numpy as np
import pytest

from shapeproof.ops.onnx import infer_model
from shapeproof.shapes import ShapeError, evaluate

SIZED = "s = Shape(x) n, m = Split<num_outputs = 2>(s) a = Cast<to = 1>(n) b = Cast<to = 1>(m)"


def assumed(inference):
    return [str(assumption) for assumption in inference.assumes]


def on_floats(parse, steps, constant=1.0):
    return infer_model(
        parse(f"""(float[N, M] x) => (float y) <float c = {{{constant}}}, int64 k = {{160}}>
        {{ {SIZED} {steps} f = Floor(r) size = Cast<to = 7>(f) y = ConstantOfShape(size) }}""")
    )


@pytest.mark.parametrize(
    ("steps", "constant"),
    [
        ("r = Mul(a, c)", 16_000 / 44_100),
        ("t = Mul(n, k) u = Cast<to = 1>(t) r = Div(u, c)", 441.0),
        ("r = Mul(a, b)", 1.0),
        ("h = Cast<to = 10>(n) r = Cast<to = 1>(h)", 1.0),
    ],
)
def test_a_float_formula_that_fails_at_a_large_size_is_not_given(parse, steps, constant):
    assert [gap.cause for gap in on_floats(parse, steps, constant).unknowns] == ["inexpressible"]


@pytest.mark.parametrize(
    ("steps", "constant", "formula", "ranges"),
    [
        ("r = Mul(a, c)", 1.5, "3*N // 2", ["N <= 1048575"]),
        ("r = Div(a, c)", 7.0, "N // 7", ["N <= 16777215"]),
        ("r = Div(a, b)", 1.0, "N // M", ["M <= 16777215", "N <= 16777215"]),
    ],
)
def test_a_float_formula_states_its_range(parse, steps, constant, formula, ranges):
    inference = on_floats(parse, steps, constant)
    assert str(inference.outputs["y"].shape[0]) == formula
    assert sorted(set(assumed(inference)) - {"N // M <= 16777215"}) == ranges


def test_binding_needs_no_range(parse):
    bound = on_floats(parse, "r = Mul(a, c)", 1.0).bind({"N": 2**24 + 1, "M": 1})
    assert (bound.outputs["y"].shape, bound.assumes) == ((2**24,), ())


def test_int32_is_assumed_not_to_overflow(parse):
    model = parse("""(float[N] x) => (float y) { s = Shape(x) n = Cast<to = 6>(s) p = Mul(n, n)
        size = Cast<to = 7>(p) y = ConstantOfShape(size) }""")
    conditions = [assumption.condition for assumption in infer_model(model).assumes]
    assert all(evaluate(condition, {"N": 46_340}) for condition in conditions)
    assert not all(evaluate(condition, {"N": 46_341}) for condition in conditions)


def test_only_a_default_that_matters_is_assumed_to_stay(parse):
    model = parse("""(float[N, 6] x, int64[2] s, float[2] bias) => (float y)
        <int64[2] s = {-1, 2}, float[2] bias = {1, 2}> { t = Reshape(x, s) y = Add(t, bias) }""")
    assert assumed(infer_model(model)) == ["'s' keeps its default"]
    model.ir_version = 3
    assert not infer_model(model).assumes


def test_a_declared_rank_is_an_assumption_that_is_written_once(parse):
    model = parse("(float[N] x) => (float[N] y) { [odd] y = local.Mystery(x) }")
    (entry,) = infer_model(infer_model(model).model).model.metadata_props
    assert (
        entry.value == "Mystery gives the ranks that the model declares, for node 'odd' (Mystery)"
    )


def test_an_empty_input_is_assumed_away_only_where_it_would_excuse_a_requirement(confirmed):
    text = "(float[B, H] x) => (float y) <int64[3] s = {0, 2, -1}> { y = Relu(x) }"
    assert not confirmed(text, {"B": 0, "H": 3}).assumes
    text = """(float[B, H] x, float[B, 4] z) => (float y)
        { s = Shape(z) y = Reshape<allowzero = 1>(x, s) }"""
    inference = confirmed(text, {"B": 0, "H": 3}, {"B": 1, "H": 3})
    assert (list(map(str, inference.requires)), assumed(inference)) == (["H == 4"], ["B >= 1"])


@pytest.mark.parametrize(
    "body",
    [
        """y = If(flag) <then_branch = a () => (float[] p) { p = Concat<axis = 5>(x, x) },
            else_branch = b () => (float[] q) { q = Identity(x) }>""",
        """y = Loop("", flag, x) <body = b (int64 i, bool go, float[] s) => (bool on, float[] t)
            { on = Identity(go) t = Concat<axis = 5>(s, s) }>""",
    ],
)
def test_a_refused_subgraph_that_values_select_does_not_vanish(parse, body):
    inference = infer_model(parse(f"(float[N] x, bool flag) => (float y) {{ {body} }}"))
    (gap,) = inference.unknowns
    assert (inference.outputs["y"], gap.cause) == (None, "refused")
    assert "axis must be in" in gap.node


@pytest.mark.parametrize(
    "body",
    [
        'y = MaxPool<kernel_shape = [3], dilations = [2], auto_pad = "SAME_UPPER">(x)',
        'y = Resize<axes = [-1], keep_aspect_ratio_policy = "not_larger">(x, "", "", two)',
        "y = Slice(x, back, most, two, back)",
    ],
)
def test_where_onnxruntime_differs_the_specification_is_followed_and_named(
    parse, real_shapes, body
):
    model = parse(f"""(float[1, 1, 9] x) => (float y) <int64[1] two = {{2}}, int64[1] back = {{-1}},
        int64[1] most = {{{np.iinfo(np.int64).max}}}> {{ {body} }}""")
    inference = infer_model(model)
    assert inference.outputs["y"].shape != real_shapes(model, {})["y"]
    assert "follows the specification: onnxruntime" in assumed(inference)[0]


def test_an_unbind_drops_its_axis_as_in_onnxruntime(confirmed):
    text = """(float[3, N] x) => (float y) <int64 one = {1}>
        { s = SplitToSequence<keepdims = 0>(x, one) y = SequenceAt(s, one) }"""
    inference = confirmed(text, {"N": 4})
    assert str(inference.outputs["y"]) == "float32[N]"
    assert "as onnxruntime does" in assumed(inference)[0]


def test_a_requirement_does_not_refuse_sizes_outside_the_assumptions(parse):
    model = parse("""(float[N] x, float[M] z) => (float y) { s = Shape(x) a = Cast<to = 1>(s)
        size = Cast<to = 7>(a) t = ConstantOfShape(size) y = MatMul(t, z) }""")
    inference = infer_model(model)
    inference.bind({"N": 2**24 + 1, "M": 2**24})
    with pytest.raises(ShapeError):
        inference.bind({"N": 5, "M": 4})
