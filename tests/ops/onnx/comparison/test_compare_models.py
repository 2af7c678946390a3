"""`compare_models`: proved, refuted at the smallest sizes, or unknown with the cause."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

from shapeproof.ops.onnx import compare_models, infer_model
from shapeproof.shapes import ShapeError
from shapeproof.shapes.symbolic import solver

MODELS = Path(__file__).parents[1] / "models"
CONSTANTS = """<int64[1] zero = {0}, int64[1] one = {1}, int64[1] forty = {40},
    int64[2] pairs = {-1, 2}, int64[2] rows = {0, -1}, float[2] twice = {1, 2}, int64 three = {3},
    float[2] slower = {1, 0.362812}, float[2] faster = {1, 0.61803}, bool yes = {1},
    int64[1] flat = {-1}>"""
SAME = "y = Relu(x)"
SEARCH = "a = NonZero({}) y = Cast<to = 1>(a)"
BRANCH = """y = If(flag) <then_branch = a () => (float[] p) {{ {} }},
    else_branch = b () => (float[] q) {{ q = Relu(x) }}>"""
LOOP = """n = Shape<start = 1>(x) trips = Squeeze(n) y = Loop(trips, yes, x) <
    body = b (int64 i, bool go, float[] s) => (bool on, float[] t) {{ on = Identity(go) {} }}>"""
CROP = "y = Slice(x, zero, forty, one)"


@pytest.fixture
def compare(parse):
    def run(first, second, inputs="float[B, S] x", others=None, outputs="float[] y"):
        texts = (inputs, "float[] y", first), (others or inputs, outputs, second)
        return compare_models(
            *(parse(f"({i}) => ({o}) {CONSTANTS} {{ {x} }}") for i, o, x in texts)
        )

    return run


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (SAME, "a = Transpose(x) y = Transpose(a)"),
        (
            "y = Concat<axis = 1>(x, x)",
            "r = Concat<axis = 0>(one, two) y = Tile(x, r) two = Add(one, one)",
        ),
        ("a = Reshape(x, pairs) y = Relu(x)", SAME),
        ("a = NonZero(x) y = Relu(x)", "y = Neg(x) a = NonZero(y)"),
        (LOOP.format("t = Concat<axis = 0>(s, x)"), LOOP.format("t = Concat<axis = 0>(x, s)")),
        ('y = Resize(x, "", slower)', 'a = Neg(x) y = Resize(a, "", slower)'),
    ],
)
def test_proved(compare, first, second):
    found = compare(first, second)
    assert (found.status, found.counterexample) == ("proved", None), found


@pytest.mark.parametrize(
    ("first", "second", "sizes", "words"),
    [
        (SAME, CROP, (1, 41), "float32[1, 41] in the first model, and float32[1, 40]"),
        (SAME, "a = Reshape(x, pairs) y = Relu(x)", (1, 1), "refuses them: node 0 (Reshape)"),
        (SAME, "y = Transpose(x)", (1, 2), "float32[2, 1] in the second"),
        (SAME, "y = Cast<to = 10>(x)", (1, 1), "float16[1, 1] in the second"),
        (SAME, "y = Unsqueeze(x, one)", (1, 1), "float32[1, 1, 1] in the second"),
        (SAME, "y = Concat<axis = 2>(x, x)", (1, 1), "refuses them"),
        (SAME, "a = Gather(x, zero) y = Relu(x)", (0, 1), "refuses them"),
        (SAME, f"a = local.Mystery(x) {CROP}", (1, 41), "float32[1, 40]"),
        (SAME, "y = Squeeze(x)", (1, 1), "float32[] in the second"),
        ('y = Resize(x, "", slower)', 'y = Resize(x, "", faster)', (1, 2), "float32[1, 1]"),
        (
            LOOP.format("t = Concat<axis = 0>(s, x)"),
            LOOP.format("t = Concat<axis = 0>(s, s)"),
            (1, 2),
            "float32[4, 2] in the second",
        ),
        (SAME, LOOP.format("t = Relu(s) r = Gather(x, i)"), (1, 2), "(Gather) in node 2 (Loop)"),
    ],
)
def test_refuted_at_the_smallest_sizes(compare, first, second, sizes, words):
    found = compare(first, second)
    assert (found.status, found.counterexample) == ("refuted", dict(zip("BS", sizes, strict=True)))
    assert words in found.reason


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        (SAME, "y = local.Mystery(x)", "no rule"),
        (SAME, f"a = local.Mystery(x) {SAME}", "no rule"),
        ("y = local.Mystery(x)", "y = local.Mystery(x)", "no rule"),
        (f"a = local.Mystery(x) {SAME}", CROP, "If the first model runs at B=1,S=41"),
        (SEARCH.format("x"), "r = Relu(x) " + SEARCH.format("r"), "depends on tensor values"),
        (SAME, f"a = NonZero(x) b = Gather<axis = 1>(a, zero) {SAME}", "depends on tensor values"),
        (SAME, f"i = Cast<to = 7>(x) b = Gather(twice, i) {SAME}", "whose range is not known"),
        (*[LOOP.format("t = Concat<axis = 0>(s, s)")] * 2, "by no formula"),
    ],
)
def test_unknown(compare, first, second, words):
    found = compare(first, second)
    assert (found.status, found.counterexample) == ("unknown", None), found
    assert words in found.reason


@pytest.mark.parametrize(
    ("inputs", "point"),
    [
        ("float[batch, seq] x", None),
        ("float[S, B] x", None),
        ("float[?, ?] x", None),
        ("float[] x", None),
        ("float[1, S] x", (2, 1)),
        ("float[N, N] x", (1, 2)),
        ("float[B, S, 1] x", (1, 1)),
        ("double[B, S] x", (1, 1)),
        ("float[B, S] x, float z", (1, 1)),
    ],
)
def test_inputs_are_matched_by_name_and_their_sizes_by_axis(compare, inputs, point):
    found = compare(SAME, "y = Cast<to = 1>(x)", others=inputs)
    assert found.status == ("refuted" if point else "proved")
    assert found.counterexample == (point and dict(zip("BS", point, strict=True)))


def test_a_lost_name_is_a_difference_and_a_further_output_is_not(compare):
    assert "no input 'x'" in compare(SAME, "y = Relu(z)", others="float[B, S] z").reason
    assert "no output 'y'" in compare(SAME, "z = Relu(x)", outputs="float[] z").reason
    found = compare(SAME, f"z = Neg(x) {SAME}", outputs="float[] z, float[] y")
    assert (found.status, *map(str, found.assumes)) == ("proved", "outputs are fetched by name")


def test_both_models_get_the_same_values_of_a_small_input(compare):
    inputs, doubled = "float[B, S] x, bool flag", BRANCH.format("p = Concat<axis = 0>(x, x)")
    assert compare(doubled, doubled, inputs).status == "proved"
    assert compare(doubled, SAME, inputs).counterexample == {"B": 1, "S": 1, "flag": 1}
    strict = BRANCH.format("r = Reshape(x, pairs) p = Relu(x)")
    assert compare(strict, strict, inputs).status == "proved"
    assert compare(SAME, strict, inputs).counterexample == {"B": 1, "S": 1, "flag": 1}
    first, second = "y = ConstantOfShape(k)", "m = Min(k, forty) y = ConstantOfShape(m)"
    assert compare(first, second, "int64[1] k").counterexample == {"k": 41}


def test_an_index_that_values_give_is_assumed_to_fit_an_axis_of_the_same_size(compare):
    lookup = "i = ArgMax<axis = 0, keepdims = 0>(a) r = Gather({}, i) y = Relu(x)"
    first, second = (f"a = Reshape(x, flat) {lookup.format(x)}" for x in ("pairs", "one"))
    (assumption,) = compare(first, first).assumes
    assert "indices whose range is not known fit" in str(assumption)
    assert compare(first, second).status == "unknown"


def test_a_proof_states_what_it_assumes(compare):
    found = compare("y = Concat<axis = 1>(x, x)", 'y = Resize(x, "", twice)')
    (assumption,) = found.assumes
    assert found.status == "proved"
    assert assumption.explained.startswith("S <= 16777215, for node 0 (Resize) of the second model")


def test_an_empty_batch_that_onnxruntime_cannot_reshape_is_assumed_away(compare):
    assert [str(x) for x in compare("y = Flatten(x)", "y = Reshape(x, rows)").assumes] == ["B >= 1"]
    assert not compare("y = Reshape(x, rows)", "y = Reshape(x, rows)").assumes


def test_sequences_are_compared_item_by_item(parse):
    texts = ["y = SequenceConstruct(x, x)", "t = Transpose(x) y = SequenceConstruct(x, t)"]
    first, second = (parse(f"(float[B, S] x) => (seq(float[]) y) {{ {x} }}") for x in texts)
    assert compare_models(first, first).status == "proved"
    assert "item 1 of the output 'y'" in compare_models(first, second).reason


def test_a_large_constant_list_of_indices_must_fit(parse):
    models = [parse("(float[N] x) => (float[] y) { y = Gather(x, at) }") for _ in range(2)]
    for start, model in enumerate(models):
        indices = np.arange(start, start + 200, dtype="int32")
        model.graph.initializer.append(numpy_helper.from_array(indices, "at"))
    assert compare_models(*models).counterexample == {"N": 200}


def embedding(parse, positions, rows):
    model = parse(
        """(int64[S] ids) => (float[] y) <int64 z = {0}, int64 o = {1}> {
        n = Size(ids) r = Range(z, n, o) a = Gather(words, ids) %s
        b = Gather(places, at) y = Add(a, b) }""".replace("%s", f"at = {positions}")
    )
    for name, size in (("words", 100), ("places", rows)):
        model.graph.initializer.append(numpy_helper.from_array(np.zeros((size, 4), "f"), name))
    return model


def test_positions_of_an_unknown_range_are_not_taken_for_token_ids(parse):
    plain, lost = embedding(parse, "Identity(r)", 200), embedding(parse, "Abs(r)", 200)
    assert [gap.cause for gap in infer_model(lost).incomplete] == ["untraced"]
    assert compare_models(embedding(parse, "Identity(r)", 512), lost).status == "unknown"
    assert compare_models(lost, plain).status == "unknown"
    assert compare_models(lost, embedding(parse, "Abs(r)", 300)).status == "proved"
    assert compare_models(lost, embedding(parse, "Abs(r)", 150)).status == "unknown"
    assert compare_models(lost, embedding(parse, "Mul(r, r)", 200)).status == "unknown"
    assert compare_models(plain, embedding(parse, "CumSum(ids, z)", 200)).status == "unknown"


def test_indices_that_are_picked_from_a_constant_fit_if_it_does(parse):
    text = """(float[S] x) => (float[] y) <int64[1] z = {0}, int64[3] all = {0, 1, LAST},
        float[3] table = {1, 2, 3}> { n = Shape(x) at = Slice(all, z, n) y = Gather(table, at) }"""
    assert not infer_model(parse(text.replace("LAST", "2"))).incomplete
    assert infer_model(parse(text.replace("LAST", "3"))).incomplete


def test_a_proof_names_the_ways_to_call_that_are_lost(compare, parse):
    found = compare(SAME, SAME, "float[B] x, float[S] z", "float[S] z, float[B] x")
    assert list(map(str, found.assumes)) == ["inputs are given by name"]
    text = "(float[N] x{}) => (float[] y) <float[1] w = {{1}}> {{ y = Add(x, w) }}"
    first, second = (parse(text.format(x)) for x in (", float[1] w", ""))
    (assumption,) = compare_models(first, second).assumes
    assert str(assumption) == "no caller overrides the default of 'w'"
    assert not compare_models(first, first).assumes and not compare_models(second, first).assumes


def test_a_model_whose_declared_dtypes_are_wrong_is_refuted(compare):
    assert "declares 'y' as float16" in compare(SAME, SAME, outputs="float16[] y").reason
    stale = BRANCH.format("p = Relu(x)").replace("float[] q", "double[] q")
    assert "declares 'q' as float64" in compare(SAME, stale, "float[S] x, bool flag").reason


def test_a_model_that_cannot_be_loaded_is_refuted(compare):
    assert "two nodes give 'y'" in compare(SAME, f"y = Neg(x) {SAME}").reason
    mixed = BRANCH.format("p = Relu(x)").replace("q = Relu", "q = Cast<to = 7>")
    found = compare(SAME, mixed.replace("float[] q", "int64[] q"), "float[S] x, bool flag")
    assert found.status == "refuted"
    assert compare(SAME, LOOP.format("t = Cast<to = 7>(s)")).status == "refuted"


def test_a_limit_that_the_first_model_hides_in_elements_is_no_difference(compare):
    limited = "c = Constant<value_ints = [600]>() w = ConstantOfShape(c) t, i = TopK(w, k) " + SAME
    counted = "n = Size(x) z = Sub(n, n) r = Range(z, n, three) k = ReduceMax(r) "
    found = compare(counted + limited, "k = Shape(x) " + limited, "float[N] x")
    assert found.status == "unknown" and "If the first model runs at N=601" in found.reason


def test_an_empty_input_that_the_first_model_takes_is_not_passed_over(compare):
    inputs, lookup = "float[B, S] x, int64[B, S] at", "a = Reshape(x, flat) y = Gather(a, at)"
    found = compare(lookup, f"m = ArgMax(x) {lookup}", inputs)
    assert found.status == "refuted" or "B >= 1" in map(str, found.assumes)


def test_a_counterexample_may_have_a_negative_value(compare):
    first, second = "y = Slice(x, zero, k)", "m = Max(k, zero) y = Slice(x, zero, m)"
    assert compare(first, second, "float[N] x, int64[1] k").counterexample == {"N": 2, "k": -1}


@pytest.mark.parametrize(
    ("item", "status"), [("float[N]", "proved"), ("float[4]", "unknown"), ("double[3]", "refuted")]
)
def test_the_items_of_an_input_sequence(compare, item, status):
    counted = "n = SequenceLength(x) y = Cast<to = 1>(n)"
    assert compare(counted, counted, "seq(float[3]) x", f"seq({item}) x").status == status


def test_a_solver_that_gives_up_proves_nothing(compare, monkeypatch):
    monkeypatch.setattr(solver, "solve", lambda *_: solver.Answer("unknown", {}))
    assert compare(SAME, CROP).status == "unknown"


def test_a_model_that_is_no_graph_is_bad_input(compare):
    with pytest.raises(ShapeError, match=r"^the second model: .*nothing gives the value 'z'"):
        compare(SAME, "y = Relu(z)")
    with pytest.raises(ShapeError, match=r"^the first model: node 0 \(Concat\)"):
        compare("y = Concat<axis = 2>(x, x)", SAME)


@pytest.mark.parametrize("name", ["unet", "llama_kv_gqa"])
def test_onnxruntimes_optimiser_keeps_the_interface(name, tmp_path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "new.onnx"), 4
    onnxruntime.InferenceSession(MODELS / f"{name}.onnx", options)
    assert compare_models(MODELS / f"{name}.onnx", tmp_path / "new.onnx").status == "proved"


def test_a_model_whose_sizes_were_fixed_is_refuted_at_sizes_that_the_first_takes():
    first = onnx.load(MODELS / "unet.onnx")
    found = compare_models(first, infer_model(first).bind({"H": 8}).model)
    assert found.counterexample == {"batch": 1, "H": 16, "W": 8}


WHILE = """n = Shape<start = 1>(x) trips = Squeeze(n) most = Constant<value_int = {most}>()
    start = Relu({source}) y, count = Loop({limit}, yes, start, three) <
    body = b (int64 i, bool go, float[] s, int64 k) => (bool on, float[] t, int64 m) {{
        t = Sqrt(s) m = Add(k, three) {test} }}>"""
CONVERGING = "top = ReduceMax<keepdims = 0>(t) level = Cast<to = 1>(three) on = Greater(top, level)"


def looping(test, limit='""', source="x"):
    return WHILE.format(test=test, limit=limit, source=source, most=2**63 - 1)


@pytest.mark.parametrize(
    ("second", "sizes"),
    [
        (looping("on = Identity(go)"), (1, 1)),
        (looping("on = Identity(go)", "most"), (1, 1)),
        (looping("on = Greater(trips, three)"), (1, 4)),
    ],
)
def test_a_loop_that_never_ends_is_refuted(compare, second, sizes):
    found = compare(SAME, second)
    assert (found.status, found.counterexample) == ("refuted", dict(zip("BS", sizes, strict=True)))
    assert "(Loop) must end" in found.reason


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (SAME, looping(CONVERGING)),
        (SAME, looping(CONVERGING, "most")),
        (SAME, looping("on = Greater(m, trips)")),
        (SAME, looping("d = Sub(m, i) e = Sub(d, i) f = Sub(e, i) on = Less(f, trips)")),
        (looping(CONVERGING), "z = Neg(x) " + looping(CONVERGING, source="z")),
    ],
)
def test_a_loop_that_may_not_end_is_not_proved(compare, first, second):
    found = compare(first, second)
    assert found.status == "unknown" and "is not known to end" in found.reason


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (SAME, looping("on = Less(i, trips)")),
        (SAME, looping("on = Less(m, trips)", "most")),
        (SAME, looping(CONVERGING, "trips")),
        (SAME, looping("on = Not(go)")),
        (looping(CONVERGING), "unused = Neg(x) " + looping(CONVERGING)),
    ],
)
def test_a_loop_that_ends_is_proved(compare, first, second):
    assert compare(first, second).status == "proved"
