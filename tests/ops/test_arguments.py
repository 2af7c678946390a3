"""Ordinary input that could be misread is read rightly, or refused with its cause."""

import pickle
from typing import Annotated

import numpy as np
import pytest

from shapeproof import ops
from shapeproof.codegen import Function, placeholder
from shapeproof.shapes import BFLOAT16, FLOAT, DType, ShapeError, TensorType, parse_type
from shapeproof.shapes.symbolic.nodes import number, substitute

MATRIX, INDEX = np.arange(6).reshape(2, 3), np.array([0, 1])
MASKED = np.ma.array([1.0, 1e20], mask=[0, 1])


class Metres(np.ndarray):
    def __array_ufunc__(self, *_):
        return NotImplemented


@pytest.mark.parametrize("apply", [ops.run, ops.infer, ops.Chain().apply])
@pytest.mark.parametrize(
    ("name", "inputs", "message"),
    [
        ("concatenate", [[MATRIX, MATRIX]], r"write \*tensors, not a list"),
        ("concatenate", [[MATRIX, MATRIX], 1], r"write \*tensors"),
        ("concatenate", [[[1, 2], [3, 4]]], r"write \*tensors"),
        ("stack", [(MATRIX, MATRIX)], r"write \*tensors, not a tuple"),
        ("stack", [["f32[2]", "f32[2]"]], r"write \*tensors"),
        ("adv_index", [MATRIX, (INDEX, INDEX)], r"write \*index"),
        ("cumsum", [MASKED], "masked elements"),
        ("cumsum", [[MASKED, MASKED]], "masked elements"),
        ("cumsum", [np.ma.masked], "masked elements"),
        ("cumsum", [np.ones(2).view(Metres)], "a Metres has arithmetic of its own"),
        ("cumsum", [[2**63, -1]], "no integer dtype holds"),
        ("cumsum", [["f32[2]"]], "text or Python objects"),
        ("cumsum", [{1, 2}], "text or Python objects"),
        ("cumsum", [np.array([1, 2], object)], "text or Python objects"),
    ],
)
def test_what_would_be_misread_is_refused(apply, name, inputs, message):
    with pytest.raises(ShapeError, match=message):
        apply(name, *inputs)


def test_a_function_refuses_a_mask_too():
    a = placeholder("a", ["n"], "float64")
    with pytest.raises(ShapeError, match="masked elements"):
        Function([a], -a)(MASKED)


def test_lists_and_harmless_subclasses_are_taken():
    assert ops.run("concatenate", [1], [2, 3]).tolist() == [1, 2, 3]
    assert ops.run("adv_index", MATRIX, [[1]]).tolist() == [[[3, 4, 5]]]
    assert ops.run("cumsum", np.ma.array([1, 2])).tolist() == [1, 3]
    assert ops.run("cumsum", (1, 2)).tolist() == [1, 3]


@pytest.mark.parametrize("shape", [(2, 3), ("N", None), ()])
def test_inference_does_not_take_a_shape_for_values(shape):
    with pytest.raises(ShapeError, match="give a TensorType for a shape"):
        ops.infer("transpose", shape)


@pytest.mark.parametrize("unknown", ["None", "_", "?", "null"])
def test_each_unknown_size_is_its_own(unknown):
    (output,) = ops.infer("transpose", f"float32[{unknown}, {unknown}]").outputs
    assert len({*output.shape, *TensorType([unknown, unknown]).shape}) == 4


@pytest.mark.parametrize("shape", [3, {2, 3}, b"ab", "MN"])
def test_a_shape_must_be_a_list(shape):
    with pytest.raises(ShapeError, match="must be a list of sizes"):
        TensorType(shape)


def test_strides_are_optional():
    strided = parse_type("float32[M, N] [1, M]")
    assert str(strided) == "float32[M, N][1, M]"
    assert strided == TensorType(["M", "N"], strides=[1, "M"]) != TensorType(["M", "N"])
    assert pickle.loads(pickle.dumps(strided)) == strided
    assert (
        str(strided.map(lambda size: substitute(size, {"M": number(2)}))) == "float32[2, N][1, 2]"
    )
    assert (parse_type("int8[]").strides, parse_type("int8[][]").strides) == (None, ())
    assert ops.infer("transpose", strided).outputs == (TensorType(["N", "M"]),)


@pytest.mark.parametrize(
    ("text", "message"), [("f32[2, 3][1]", "needs 2 strides, not 1"), ("f32[2][-1]", "negative")]
)
def test_bad_strides_are_refused(text, message):
    with pytest.raises(ShapeError, match=message):
        parse_type(text)


def test_a_signature_has_bfloat16_only_by_naming_it():
    @ops.operator
    def unnamed(x: ops.Tensor):
        return x

    @ops.operator
    def named(
        x: Annotated[ops.Tensor, ops.Input(FLOAT + BFLOAT16)],
        y: Annotated[ops.Tensor, ops.Input(like="x")],
    ):
        return x

    named.compute(lambda _, x, y: x + y)
    with pytest.raises(ShapeError, match="not bfloat16"):
        ops.infer(unnamed, "bfloat16[2]")
    assert ops.run(named, np.ones(2, DType("bfloat16")), 0.5).tolist() == [1.5, 1.5]
    assert ops.run(named, 1, 2).dtype == "float64"
