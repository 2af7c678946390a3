"""What cannot be known is said to be unknown, with its cause, and costs nothing else."""

import numpy as np
import pytest

from shapeproof import ops
from shapeproof.ops.onnx import infer_model
from shapeproof.shapes import ShapeError, Size, require


def shown(inference, *names):
    return [str(inference.types[name]) for name in names]


def test_later_sizes_are_formulas_over_one_fresh_symbol(confirmed):
    text = """(float[N, 3] x) => (int64 y) {
        [search] a = NonZero(x) same = Identity(x) b = NonZero(same) y = Concat<axis = 1>(a, b) }"""
    inference = confirmed(text, {"N": 4})
    (gap,) = inference.unknowns
    assert shown(inference, "y") == ["int64[2, 2*nonzero_0]"]
    assert str(gap) == "0 <= nonzero_0 <= 3*N depends on tensor values, at node 'search' (NonZero)"
    assert shown(inference.bind({"N": 1, "nonzero_0": 3}), "y") == ["int64[2, 6]"]
    with pytest.raises(ShapeError, match="search"):
        inference.bind({"N": 1, "nonzero_0": 4})


def test_searches_of_different_tensors_get_different_symbols(confirmed):
    text = "(float[N] x) => (int64 b) { a = NonZero(x) z = Sub(x, x) b = NonZero(z) }"
    assert len(confirmed(text, {"N": 4}).unknowns) == 2


def test_a_size_from_an_input_is_named_once(confirmed):
    text = """(int64[1] k, float[N] x) => (float y) <int64[1] one = {1}> {
        top, at = TopK(x, k) more = Add(k, one) y = ConstantOfShape(more) }"""
    inference = confirmed(text, {"N": 5}, feeds={"k": np.array([3])})
    assert shown(inference, "top", "at", "y") == [
        "float32[size_0]",
        "int64[size_0]",
        "float32[size_0 + 1]",
    ]
    assert inference.unknowns[0].bounds == "0 <= size_0 <= N"
    assert not inference.requires


@pytest.mark.parametrize("entries", [[0, -1], [-1, 2], [3, 4]])
def test_an_unknown_entry_of_a_new_shape_may_be_a_code(confirmed, entries):
    text = "(float[N, 2] x, int64[2] s) => (float y) { y = Reshape(x, s) }"
    inference = confirmed(text, {"N": 6}, feeds={"s": np.array(entries)})
    assert inference.types["y"].rank == len(inference.unknowns) == 2


def test_a_fresh_size_may_be_zero(confirmed):
    text = """(float[N] x) => (int64 y) <int64[1] rest = {-1}> {
        z = Sub(x, x) a = NonZero(z) count = Shape<start = 1>(a)
        new = Concat<axis = 0>(count, rest) y = Reshape(a, new) }"""
    confirmed(text, {"N": 3})


def test_unknown_axes_leave_what_does_not_depend_on_them(confirmed):
    text = """(float[N, 3] x, int64 axis, int64[1] axes) => (float y) {
        total = CumSum(x, axis) y = ReduceSum(x, axes) }"""
    inference = confirmed(text, {"N": 2})
    assert shown(inference, "total") == ["float32[N, 3]"]
    assert inference.types["y"].rank == 2


def test_a_rank_that_depends_on_a_size_is_settled_by_binding(confirmed):
    inference = confirmed("(float[N, 1] x) => (float y) { y = Squeeze(x) }", {"N": 1}, {"N": 2})
    assert inference.types["y"] is None
    assert [gap.cause for gap in inference.unknowns] == ["inexpressible"]
    assert shown(inference.bind({"N": 2}), "y") == ["float32[2]"]


def test_an_unsupported_operator_costs_only_its_own_outputs(parse):
    model = parse("""(float[N, 3, 8, 8] x, float[5, 3, 1, 1] w) => (float y) {
        [odd] lost = local.Mystery(x) still = Relu(lost) beside = Relu(x)
        shape = Shape(x) y = Reshape(still, shape) filtered = Conv(still, w) }""")
    model.graph.value_info.add(name="still").type.tensor_type.elem_type = 1
    inference = infer_model(model)
    assert shown(inference, "lost", "still") == ["None", "None"]
    assert shown(inference, "beside", "y") == ["float32[N, 3, 8, 8]"] * 2
    assert inference.types["filtered"].shape[1] == 5
    assert {(x.cause, x.node) for x in inference.unknowns} == {
        ("unsupported", "node 'odd' (Mystery)")
    }


def test_an_unsupported_operator_keeps_its_declared_rank_but_not_its_sizes(parse):
    model = parse("""(float[N, 4] x, float[4, 2] w) => (float y) <float[99, 99] lost> {
        lost = local.Mystery(x) y = MatMul(lost, w) }""")
    assert shown(infer_model(model), "lost", "y") == ["float32[size_0, 4]", "float32[size_0, 2]"]


def test_an_input_without_a_shape(parse):
    inference = infer_model(parse("(float[] x) => (float y) { y = ReduceSum<keepdims = 0>(x) }"))
    assert shown(inference, "y") == ["float32[]"]
    assert str(inference.unknowns[0]) == "a rank is not declared, at the input 'x'"


def test_a_rule_for_a_custom_domain(parse):
    @ops.operator("local.Halve")
    def halve(x: ops.Tensor, *, parts: Size = 2) -> ops.Tensor:
        require(x.shape[0] % parts == 0, "the parts must be equal")
        return x.resized(0, x.shape[0] // parts)

    inference = infer_model(parse("(float[N] x) => (float y) { y = local.Halve<parts = 3>(x) }"))
    assert shown(inference, "y") == ["float32[N // 3]"]
    assert [str(need) for need in inference.requires] == ["N % 3 == 0"]


def test_a_formula_that_keeps_growing_is_cut_short(parse):
    steps = " ".join(
        f"a{k} = Mul(v{k}, v{k}) b{k} = Div(a{k}, s) v{k + 1} = Add(b{k}, v{k})" for k in range(40)
    )
    text = f"""(float[N] x) => (float y) <int64[1] s = {{7}}>
        {{ v0 = Shape(x) {steps} y = ConstantOfShape(v40) }}"""
    inference = infer_model(parse(text))
    assert [gap.cause for gap in inference.unknowns] == ["inexpressible"]
