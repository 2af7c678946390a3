"""Branches, loops, sequences and functions."""

import numpy as np
import onnx
import pytest

from shapeproof.ops.onnx import infer_model
from shapeproof.shapes import ShapeError, evaluate

SOME = [{"N": size} for size in (1, 2, 3, 4, 7)]
PROLOGUE = """
    zero = Constant<value_int = 0>() three = Constant<value_int = 3>()
    shape = Shape(x) n = Gather(shape, zero) large = Greater(n, three)
"""


def graph(body, inputs=""):
    return f"(float[N, 2] x {inputs}) => (float y) {{ {PROLOGUE} {body} }}"


def branches(test, chosen, otherwise):
    return f"""y = If({test}) <
        then_branch = a () => (float[] p) {{ {chosen} }},
        else_branch = b () => (float[] q) {{ {otherwise} }}>"""


def loop(outputs, inputs, body, results, state="float[] s"):
    return f"""{outputs} = Loop({inputs}) <
        body = step (int64 i, bool go, {state}) => (bool on, {results}) {{ {body} }}>"""


def shown(inference):
    return str(inference.outputs["y"]), [str(need) for need in inference.requires]


PAIR = "t = Transpose(x) l = SequenceConstruct(x, t)"
STACK = "y = ConcatFromSequence<axis = 1, new_axis = 1>(l)"
COUNT = "k = SequenceLength(l) y = Range(zero, k, three)"
DOUBLE, KEEP = "p = Concat<axis = 0>(x, x)", "q = Identity(x)"


def test_a_branch_on_a_size_gives_a_formula(confirmed):
    inference = confirmed(graph(branches("large", DOUBLE, KEEP)), *SOME)
    assert shown(inference) == ("float32[2*N if N >= 4 else N, 2]", [])


def test_a_branch_on_values_gives_bounds(confirmed):
    inference = confirmed(graph(branches("flag", DOUBLE, KEEP), ", bool flag"), *SOME)
    assert [gap.bounds for gap in inference.unknowns] == ["N <= size_5 <= 2*N"]


def test_a_requirement_of_a_branch_holds_only_there(confirmed):
    chosen = "s = Constant<value_ints = [-1, 4]>() p = Reshape(x, s)"
    inference = confirmed(graph(branches("large", chosen, KEEP)), *SOME)
    assert shown(inference)[1] == ["N <= 3 or N % 2 == 0"]


def test_a_branch_that_cannot_run_must_not_be_taken(parse):
    chosen = "s = Constant<value_ints = [7]>() p = Reshape(x, s)"
    inference = infer_model(parse(graph(branches("large", chosen, KEEP))))
    assert shown(inference) == ("float32[N, 2]", ["N <= 3"])


def test_a_branch_for_an_empty_input_stays_open(confirmed):
    chosen = "s = Constant<value_int = 1>() r = Gather(x, s) p = Unsqueeze(r, first)"
    body = "first = Constant<value_ints = [0]>() some = Greater(n, zero) "
    inference = confirmed(graph(body + branches("some", chosen, KEEP)), {"N": 0}, *SOME)
    assert all(evaluate(need.condition, {"N": 0}) for need in inference.requires)


def test_a_branch_may_read_what_a_later_node_gives(parse):
    body = branches("large", "p = Neg(late)", KEEP) + " late = Relu(x)"
    assert shown(infer_model(parse(graph(body)))) == ("float32[N, 2]", [])


def test_a_state_that_grows_evenly_has_a_formula(confirmed):
    body = "on = Identity(go) t = Concat<axis = 0>(s, x) row = Gather(x, i)"
    inference = confirmed(graph(loop("y, rows", 'n, "", x', body, "float[] t, float[] row")), *SOME)
    assert shown(inference) == ("float32[N**2 + N, 2]", [])
    assert str(inference.types["rows"]) == "float32[N, 2]"


def test_a_counter_must_fit_what_it_indexes(confirmed):
    body = "on = Identity(go) t = Identity(s) column = Gather<axis = 1>(x, i)"
    inference = confirmed(
        graph(loop("y, all", 'n, "", x', body, "float[] t, float[] column")), *SOME
    )
    assert shown(inference) == ("float32[N, 2]", ["N <= 2"])


@pytest.mark.parametrize(
    "body",
    [
        "on = Identity(go) t = Concat<axis = 0>(s, s)",
        "on = Less(i, three) t = Concat<axis = 0>(s, x)",
        "on = Identity(go) t = Transpose(s)",
    ],
)
def test_any_other_state_is_unknown(confirmed, body):
    inference = confirmed(graph(loop("y", 'n, "", x', body, "float[] t")), *SOME)
    assert {gap.node for gap in inference.unknowns} == {"node 5 (Loop)"}


def test_a_list_that_a_loop_fills(confirmed):
    body = "on = Identity(go) t = SequenceInsert(s, x)"
    filled = loop("full", 'n, "", none', body, "seq(float[]) t", "seq(float[]) s")
    text = f"none = SequenceEmpty() {filled} y = ConcatFromSequence<axis = 1, new_axis = 1>(full)"
    assert shown(confirmed(graph(text), *SOME)) == ("float32[N, N, 2]", ["N >= 1"])


def test_scan(confirmed):
    text = """start = Gather(x, zero) last, y = Scan(start, x) <
        num_scan_inputs = 1, scan_output_axes = [1],
        body = step (float[] s, float[] row) => (float[] t, float[] twice) {
            t = Add(s, row) twice = Concat<axis = 0>(t, t) }>"""
    assert shown(confirmed(graph(text), *SOME))[0] == "float32[4, N]"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"{PAIR} k = SequenceErase(l, zero) y = SequenceAt(k, zero)", "2, N"),
        ("l = SequenceConstruct(x, x) y = ConcatFromSequence<axis = 0>(l)", "2*N, 2"),
        ("l = SplitToSequence<keepdims = 0>(x) " + STACK, "2, N"),
        ("l = SplitToSequence(x, three) " + COUNT, "(N + 8) // 9"),
        ("o = Optional(x) y = OptionalGetElement(o)", "N, 2"),
        (
            f"""{PAIR}
            k = SequenceMap(l) <body = f (float[] a) => (float[] b) {{ b = Transpose(a) }}>
            y = SequenceAt(k, zero)""",
            "2, N",
        ),
    ],
)  # fmt: skip
def test_sequences(confirmed, body, expected):
    assert shown(confirmed(graph(body), *SOME))[0].endswith(f"[{expected}]")


def test_the_items_of_a_sequence_may_differ(confirmed):
    body = "l = SplitToSequence(x, three) y = SequenceAt(l, zero) last = SequenceAt(l, at)"
    inference = confirmed(graph(body, ", int64 at"), {"N": 7}, feeds={"at": np.array(-1)})
    assert inference.types["y"].shape[0] != inference.types["last"].shape[0]


FUNCTION = '<domain: "local", opset_import: ["": 21, "local": 1]>'


def test_a_local_function_with_attributes(confirmed):
    functions = (
        f"{FUNCTION} Twice <axis: int = 0> (a) => (b) {{ b = Concat<axis: int = @axis>(a, a) }}"
    )
    body = "t = local.Twice(x) y = local.Twice<axis = 1>(t)"
    assert shown(confirmed(graph(body), *SOME, functions=functions))[0] == "float32[2*N, 4]"


def test_an_error_inside_a_function_names_the_call(parse):
    functions = f"{FUNCTION} Bad (a) => (b) {{ b = Concat<axis = 5>(a, a) }}"
    with pytest.raises(ShapeError, match=r"^node 0 \(Concat\) in node 5 \(Bad\): axis"):
        infer_model(parse(graph("y = local.Bad(x)"), functions=functions))


def test_a_function_that_calls_itself_is_refused(parse):
    functions = f"{FUNCTION} Again (a) => (b) {{ b = local.Again(a) }}"
    with pytest.raises(ShapeError, match="nest more than 32 deep"):
        infer_model(parse(graph("y = local.Again(x)"), functions=functions))


@pytest.mark.skipif(not onnx.defs.has("Pack"), reason="it is new in opset 29")
def test_an_operator_that_onnx_defines_as_a_function_is_expanded(parse):
    model = parse("(uint8[N, 8] x) => (uint8 y) { y = Pack<bits = 3>(x) }", opset=29)
    assert shown(infer_model(model))[0] == "uint8[N, 3]"


def test_a_subgraph_is_annotated_too(parse):
    model = infer_model(parse(graph(branches("large", DOUBLE, KEEP)))).model
    (output,) = model.graph.node[-1].attribute[0].g.output
    assert output.type.tensor_type.shape.dim[0].dim_param == "2*N"


def test_a_long_chain_needs_no_recursion(parse):
    steps = " ".join(f"x{k + 1} = Pad(x{k}, pads)" for k in range(1500))
    model = parse(f"(float[N] x0) => (float x1500) <int64[2] pads = {{1, 0}}> {{ {steps} }}")
    assert str(infer_model(model).outputs["x1500"]) == "float32[N + 1500]"


def test_a_body_may_declare_its_counter_as_a_vector(confirmed):
    text = """y = Loop(n, "") <body = b (int64[1] i, bool go) => (bool on, float[] row) {
        on = Identity(go) row = Gather(x, i) }>"""
    assert shown(confirmed(graph(text), *SOME))[0] == "float32[N, 1, 2]"


def test_an_initializer_of_a_branch_may_be_listed_as_its_input(parse):
    text = """y = If(large) <else_branch = b () => (float[] q) { q = Identity(x) },
        then_branch = a (float[1, 2] w = {1, 1}) => (float[] p) { p = Concat<axis = 0>(x, w) }>"""
    assert shown(infer_model(parse(graph(text)))) == ("float32[N + 1 if N >= 4 else N, 2]", [])
