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
