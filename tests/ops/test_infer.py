"""`ops.infer` and `bind`, as other programs rely on them."""

import subprocess
import sys

import numpy as np
import pytest
import sympy

from shapeproof import ops
from shapeproof.shapes import ShapeError, TensorType, Undecided, parse_size


def shape(inference):
    return [str(size) for size in inference.outputs[0].shape]


def test_the_result_is_sympy_and_numpy():
    result = ops.infer("reshape", "float32[N, 3, H, W]", newshape=[0, -1])
    (output,) = result.outputs
    assert output.shape == (parse_size("N"), parse_size("3*H*W"))
    assert all(isinstance(size, sympy.Expr) for size in output.shape)
    assert output.dtype == np.dtype(output.dtype)
    assert output.dtype == np.float32
    assert not result.requires
    assert result.bind({"N": 2, "H": 4, "W": 5}).outputs[0].shape == (2, 60)


def test_an_open_condition_is_checked_by_bind():
    result = ops.infer("reshape", "f32[N]", newshape=[4, -1])
    assert [str(requirement) for requirement in result.requires] == ["N % 4 == 0"]
    assert not result.bind({"N": 8}).requires
    with pytest.raises(ShapeError, match="reshape: for -1, 4 must divide the 6 elements"):
        result.bind({"N": 6})


def test_bind_in_steps():
    result = ops.infer("add", "f32[A, B]", "f32[C]").bind({"B": 3})
    assert shape(result) == ["A", "3"]
    assert shape(result.bind({"A": 0, "C": 1})) == ["0", "3"]
    with pytest.raises(ShapeError, match="must broadcast"):
        result.bind({"C": 2})


def test_bind_ignores_names_that_it_does_not_use():
    assert shape(ops.infer("tile", "f32[N]", reps=[2]).bind({"N": 1, "M": "no size!"})) == ["2"]


def test_bind_takes_symbols_formulas_and_numpy_integers():
    result = ops.infer("tile", "f32[N, M]", reps=[2])
    assert shape(result.bind({sympy.Symbol("N"): np.int32(3), "M": "K + 1"})) == ["3", "2*K + 2"]
    assert shape(result.bind({"N": "M", "M": "N"})) == ["M", "2*N"]


@pytest.mark.parametrize("value", [-1, 1.5, None, True, "2 +"])
def test_bind_refuses_what_is_no_size(value):
    with pytest.raises(ShapeError):
        ops.infer("tile", "f32[N]", reps=[2]).bind({"N": value})


def test_a_formula_must_be_a_size():
    result = ops.infer("tile", "f32[H - 2, 6 // K]", reps=[1])
    assert shape(result.bind({"H": 2, "K": 4})) == ["0", "1"]
    for values in ({"H": 1, "K": 1}, {"H": 2, "K": 0}):
        with pytest.raises(ShapeError):
            result.bind(values)


def test_numeric_attributes_may_be_symbols():
    result = ops.infer("repeat", "f32[N]", repeats="r")
    assert result == ops.infer("repeat", "f32[N]", repeats=sympy.Symbol("r"))
    assert shape(result.bind({"N": 65536, "r": 65536})) == [str(2**32)]
    with pytest.raises(ShapeError, match="repeats must be >= 1, not 0"):
        result.bind({"r": 0})


@pytest.mark.parametrize("begin", [-9, -2, 0, 3, 9])
@pytest.mark.parametrize("step", [-2, 1, 2**63 - 1])
def test_symbolic_bounds_may_be_negative(begin, step):
    result = ops.infer("strided_slice", "f32[n]", begin=["b"], end=["e"], strides=["s"])
    values = {"n": 5, "b": begin, "e": -4, "s": step}
    assert eval(shape(result)[0], values) == len(range(5)[begin:-4:step])
    assert result.bind(values).outputs[0].shape == (len(range(5)[begin:-4:step]),)


@pytest.mark.parametrize(
    ("name", "attribute", "types", "attrs"),
    [
        ("reshape", "newshape", ["f32[6, 4]"], {"newshape": ["a", -1]}),
        ("cinn.reshape", "shape", ["f32[6, 4]"], {"shape": ["a", 4]}),
        ("cinn.split", "num_or_sections", ["f32[6]"], {"num_or_sections": ["a", 2]}),
    ],
)
def test_a_symbol_in_a_list_of_codes_is_a_size_and_no_code(name, attribute, types, attrs):
    with pytest.raises(ShapeError, match=attribute):
        ops.infer(name, *types, **attrs).bind({"a": -1})


def test_every_form_of_input_and_list_is_alike():
    forms = ["int8[2, 3]", TensorType([2, 3], "int8"), np.zeros((2, 3), np.int8)]
    lists = [[2, 1], (2, 1), np.array([2, 1]), range(2, 0, -1), [np.int64(2), sympy.Integer(1)]]
    results = {ops.infer("tile", form, reps=reps).outputs for form in forms for reps in lists}
    assert results == {(TensorType([4, 3], "int8"),)}


def test_each_anonymous_size_is_its_own():
    first, second = ops.infer("concatenate", "f32[?, ?]", "f32[?, ?]").outputs[0].shape
    assert len(first.free_symbols | second.free_symbols) == 3


def test_an_anonymous_size_is_not_one_that_was_handed_out():
    (earlier,) = ops.infer("tile", "f32[?]", reps=[1]).outputs
    for given in (earlier, str(earlier)):
        (size,) = ops.infer("concatenate", given, "f32[?]").outputs[0].shape
        assert len(size.free_symbols) == 2


def test_attributes_may_have_the_names_of_parameters():
    assert ops.infer("paddle.compare", "f32[2]", "f32[]", op="equal").outputs[0].dtype == bool
    assert ops.infer("full", "i8[]", shape=[2], dtype="fp16").outputs == (TensorType([2], "f16"),)


def test_a_rank_that_depends_on_a_symbol_is_undecided():
    assert issubclass(Undecided, ShapeError)
    assert issubclass(ShapeError, ValueError)
    with pytest.raises(Undecided, match=r"squeeze: .* whether N == 1"):
        ops.infer("squeeze", "f32[N, 1]")
    assert shape(ops.infer("squeeze", "f32[N, 1]", axis=[1])) == ["N"]


def test_a_rank_is_decided_where_no_value_of_the_symbol_changes_it():
    assert shape(ops.infer("squeeze", "f32[2*N, 1, M + 2]")) == ["2*N", "M + 2"]


@pytest.mark.parametrize(
    ("name", "types", "attrs", "message"),
    [
        ("tiel", ["f32[2]"], {}, "unknown operator 'tiel'; did you mean 'tile'?"),
        ("tile", ["f32[2]"], {}, "'reps' is required"),
        ("tile", ["f32[2]"], {"rep": [1]}, "did you mean 'reps'?"),
        ("tile", ["f32[2]"], {"reps": 2}, "reps: expected a list, got 2"),
        ("tile", ["f32[2]"], {"reps": [1.5]}, "reps: expected an integer"),
        ("tile", ["f32[2]"], {"reps": [True]}, "reps: expected an integer"),
        ("tile", ["f32[2]"], {"reps": [1] * 65}, "the limit is 64"),
        ("tile", [], {"reps": [1]}, "0 were given"),
        ("tile", ["f32[2"], {"reps": [1]}, "cannot read the type"),
        ("tile", [{}], {"reps": [1]}, "data: its elements are text or Python objects"),
        ("reverse", ["f32[]"], {"axis": 0}, "axis must be in [0, 0), not 0"),
        ("reverse", ["f32[2]"], {"axis": "a"}, "expected a plain integer"),
        ("reverse", ["f32[2]"], {"axis": None}, "axis: expected an integer"),
        ("add", ["f32[2]", "f64[2]"], {}, "b must have the dtype of a, float32, not float64"),
        ("add", ["bool[2]", "bool[2]"], {}, "not bool"),
        ("take", ["f32[2]", "i8[]"], {"mode": "Clip"}, "expected one of 'clip', 'wrap', 'fast'"),
        ("cast", ["f32[2]"], {"dtype": "bfloat8"}, "unknown dtype 'bfloat8'"),
        ("cast", ["f32[2]"], {"dtype": None}, "unknown dtype"),
        ("add", ["f32[2*N + 2]", "f32[2*M + 3]"], {}, "must broadcast"),
    ],
)
def test_a_refusal_is_one_line_that_names_the_cause(name, types, attrs, message):
    with pytest.raises(ShapeError) as refusal:
        ops.infer(name, *types, **attrs)
    assert message in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_inferring_loads_no_compiler_and_no_fuzzer():
    script = """
import sys
from shapeproof import ops
ops.infer("reshape", "float32[N, 6]", newshape=[4, -1]).bind({"N": 2})
ops.infer("paddle.matmul", "float32[M, K]", "float32[L, N]")
print(*sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    loaded = {name.partition(".")[0] for name in output.split()}
    assert "sympy" in loaded
    assert not loaded & {"llvmlite", "hypothesis"}


def test_an_inputs_dtypes_may_be_one_or_several_in_any_spelling():
    assert ops.Input("f32") == ops.Input(np.float32) == ops.Input(["float32"])
    with pytest.raises(ShapeError, match="unknown dtype 'float'"):
        ops.Input("float")
