"""Sizes that a graph computes for itself, and the requirements that come of them."""

import numpy as np
import pytest

from shapeproof.ops.onnx import infer_model
from shapeproof.shapes import ShapeError

SOME = [{"N": n, "M": m} for n, m in [(1, 1), (2, 7), (5, 3), (24, 8), (33, 1), (0, 4), (6, 0)]]
PROLOGUE = """
    zero = Constant<value_int = 0>() one = Constant<value_int = 1>() two = Constant<value_int = 2>()
    first = Constant<value_ints = [0]>() shape = Shape(x)
    n = Gather(shape, zero) m = Gather(shape, one) real = Cast<to = 1>(n)
    four = Constant<value_float = 4.0>() tenth = Constant<value_float = 0.1>()
"""


def graph(body, constants=""):
    return f"(float[N, M] x) => (float y) <{constants}> {{ {PROLOGUE} {body} }}"


def shown(inference):
    return str(inference.outputs["y"]), [str(need) for need in inference.requires]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("k = Add(n, m)", "M + N"),
        ("k = Div(n, two)", "N // 2"),
        ("d = Sub(n, m) q = Div(d, two) k = Abs(q)", None),
        ("d = Sub(m, n) k = Mod(d, two)", None),
        ("d = Sub(m, n) r = Mod<fmod = 1>(d, two) k = Add(r, one)", None),
        ("k = Pow(n, two)", "N**2"),
        ("k = Max(n, m, two)", "max(2, M, N)"),
        ("k = Clip(n, one, two)", "min(2, max(1, N))"),
        ('k = Clip(n, "", two)', "min(2, N)"),
        ("k = ReduceProd<keepdims = 0>(shape)", "M*N"),
        ("k = Size(x)", "M*N"),
        ("c = CumSum(shape, zero) k = Gather(c, one)", "M + N"),
        ("t = Less(n, m) k = Where(t, m, two)", "M if N + 1 <= M else 2"),
        ("t = Equal(n, one) u = Not(t) k = Cast<to = 7>(u)", "1 if N != 1 else 0"),
        ("q = Div(real, four) c = Ceil(q) k = Cast<to = 7>(c)", "(N + 3) // 4"),
        ("h = Constant<value_float = 1.5>() q = Mul(real, h) k = Cast<to = 7>(q)", "3*N // 2"),
        ("q = Add(real, tenth) c = Floor(q) k = Cast<to = 7>(c)", "N"),
        ("a, b = Split<num_outputs = 2>(shape) k = Squeeze(b)", "M"),
        ("r = Range(n, n, one) j = Concat<axis = 0>(r, shape) k = Gather(j, one)", "M"),
    ],
)  # fmt: skip
def test_a_computed_size(confirmed, steps, expected):
    inference = confirmed(graph(f"{steps} v = Unsqueeze(k, first) y = ConstantOfShape(v)"), *SOME)
    assert not inference.unknowns
    assert expected is None or shown(inference)[0] == f"float32[{expected}]"


def test_a_list_of_pads_is_followed_through_reshape_and_transpose(confirmed):
    body = """
        rest = Mod(m, two) v = Unsqueeze(rest, first)
        flat = Concat<axis = 0>(first, v, first, first)
        pairs = Reshape(flat, by_two) back = Slice(pairs, last, far, first, last)
        turned = Transpose(back) pads = Reshape(turned, last) y = Pad(x, pads)
    """
    constants = (
        "int64[2] by_two = {-1, 2}, int64[1] last = {-1}, int64[1] far = {-9223372036854775807}"
    )
    assert shown(confirmed(graph(body, constants), *SOME)) == ("float32[N, 2*((M + 1) // 2)]", [])


def test_floats_that_round_unlike_fractions_give_no_formula(confirmed):
    body = """
        seven = Constant<value_float = 7.>() q = Div(seven, real) p = Mul(q, real)
        k = Cast<to = 7>(p) v = Unsqueeze(k, first) y = ConstantOfShape(v)
    """
    n = next(n for n in range(1, 999) if np.float32(7) / np.float32(n) * np.float32(n) < 7)
    inference = confirmed(graph(body), {"N": n, "M": 1})
    assert [gap.cause for gap in inference.unknowns] == ["inexpressible"]
    assert shown(inference.bind({"N": n}))[0] == "float32[6]"


@pytest.mark.parametrize(
    ("scale", "expected"), [(2, "2*M"), (0.5, "M // 2"), (0.7, None), (1.1, None)]
)
def test_resizing_by_a_scale(confirmed, scale, expected):
    sizes = [{"N": 1, "M": m} for m in (2, 10, 30, 90, 170)]
    inference = confirmed(graph('y = Resize(x, "", s)', f"float[2] s = {{1, {scale}}}"), *sizes)
    assert expected is None or shown(inference)[0] == f"float32[N, {expected}]"


def test_a_slice_is_never_assumed_to_be_in_range(confirmed):
    inference = confirmed(graph("y = Slice(x, first, end)", "int64[1] end = {20}"), *SOME)
    assert shown(inference) == ("float32[min(20, N), M]", [])


@pytest.mark.parametrize("end", [2**63 - 1, 2**31 - 1])
def test_a_slice_to_the_end_has_no_huge_number_in_it(confirmed, end):
    constants = f"int64[1] start = {{1}}, int64[1] end = {{{end}}}"
    inference = confirmed(graph("y = Slice(x, start, end)", constants), *SOME)
    assert shown(inference)[0] == "float32[max(0, N - 1), M]"


def test_a_backward_slice_of_nothing(parse):
    model = parse("""(float[0] x) => (float y) <int64[1] a = {-1}, int64[1] b = {-10},
        int64[1] axes = {0}>
        { y = Slice(x, a, b, axes, a) }""")
    assert shown(infer_model(model))[0] == "float32[0]"


def test_a_range_of_floats(confirmed):
    text = """() => (float y) <float a = {5.0}, float b = {0.0}, float c = {-1.5}>
        { y = Range(a, b, c) }"""
    assert shown(confirmed(text, {}))[0] == "float32[4]"


def test_two_sizes_are_never_assumed_equal(confirmed):
    inference = confirmed("(float[N] a, float[M] b) => (float y) { y = Add(a, b) }", *SOME)
    assert shown(inference) == ("float32[M if N == 1 else N]", ["M == N or N == 1 or M == 1"])


def test_an_equation_between_inputs(confirmed):
    text = """(float[past, 2] a, float[seq, 2] b, float[total, 2] c) => (float y)
        { joined = Concat<axis = 0>(a, b) y = Concat<axis = 1>(joined, c) }"""
    inference = confirmed(text, *({"past": 3, "seq": 2, "total": total} for total in (4, 5)))
    (requirement,) = inference.requires
    assert str(requirement) in ("total == past + seq", "past + seq == total")
    assert requirement.origin == "node 1 (Concat)"
    assert inference.example({"past": 3, "seq": 2}) == {"past": 3, "seq": 2, "total": 5}


def test_windows_must_tile_an_image(confirmed):
    body = """
        seven = Constant<value_ints = [7]>() counts = Div(shape, seven)
        rows, columns = Split<num_outputs = 2>(counts)
        new = Concat<axis = 0>(rows, seven, columns, seven) y = Reshape<allowzero = 1>(x, new)
    """
    inference = confirmed(graph(body), *SOME, {"N": 14, "M": 7}, {"N": 14, "M": 8})
    assert sorted(shown(inference)[1]) == ["M % 7 == 0", "N % 7 == 0"]
    assert inference.example({"N": 30, "M": 7}) == {"N": 28, "M": 7}


def test_a_range_must_fit_the_table_that_it_indexes(confirmed):
    body = """
        size = Constant<value_ints = [8, 3]>() table = ConstantOfShape(size)
        r = Range(zero, n, one) later = Add(r, m) at = Unsqueeze(later, first) y = Gather(table, at)
    """
    inference = confirmed(graph(body), *SOME, {"N": 0, "M": 20})
    assert shown(inference) == ("float32[1, N, 3]", ["M + N <= 8"])


def test_an_index_that_need_not_reach_its_bounds_requires_nothing(confirmed):
    body = "r = Range(zero, n, one) same = Sub(r, r) y = Gather<axis = 1>(x, same)"
    assert shown(confirmed(graph(body), *SOME))[1] == ["M >= 1"]


def test_an_entry_of_zero_copies_a_size(confirmed):
    body = "v = Unsqueeze(m, first) new = Concat<axis = 0>(v, rest) y = Reshape(x, new)"
    inference = confirmed(graph(body, "int64[1] rest = {-1}"), *SOME)
    assert shown(inference) == ("float32[M, N]", ["M >= 1"])


def test_an_impossible_model_names_its_node(parse):
    model = parse("(float[N, 3] a, float[4, M] b) => (float y) { [product] y = MatMul(a, b) }")
    with pytest.raises(ShapeError, match=r"^node 'product' \(MatMul\): the inner sizes 3 and 4"):
        infer_model(model)


def test_requirements_that_contradict_each_other_are_impossible(parse):
    model = parse("""(float[N] x, float[3] a, float[4] b) => (float y)
        { p = MatMul(x, a) y = MatMul(x, b) }""")
    with pytest.raises(ShapeError, match=r"node 1 \(MatMul\)"):
        infer_model(model)


@pytest.mark.parametrize("size", [-1, 2.5, "3", 2**63])
def test_a_bound_size_must_be_one(parse, size):
    with pytest.raises(ShapeError, match="the size N must be"):
        infer_model(parse(graph("y = Relu(x)"))).bind({"N": size, "other": 1})


def test_binding_goes_step_by_step(parse):
    inference = infer_model(parse("(float[N] a, float[M] b) => (float y) { y = MatMul(a, b) }"))
    partly = inference.bind({"N": 3})
    assert (partly.symbols, shown(partly)[1]) == (("M",), ["M == 3"])
    with pytest.raises(ShapeError, match="requires M == 3, but M = 4"):
        partly.bind({"M": 4})
