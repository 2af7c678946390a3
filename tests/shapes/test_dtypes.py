"""Our dtype serves wherever NumPy's does, and knows more names."""

import copy
import pickle

import ml_dtypes
import numpy as np
import pytest

from shapeproof import ops, shapes
from shapeproof.shapes import DType, ShapeError
from shapeproof.shapes.dtypes import INFERENCE_ONLY, RUNNABLE

EVERY = RUNNABLE + INFERENCE_ONLY


@pytest.mark.parametrize("dtype", EVERY, ids=str)
def test_it_serves_as_a_numpy_dtype(dtype):
    theirs = np.dtype(dtype)
    assert dtype == theirs and theirs == dtype and dtype == theirs.type
    assert {theirs: 1}[dtype] == {dtype: 1}[theirs]
    assert np.zeros(3, dtype).dtype == theirs
    assert (dtype.itemsize, dtype.char) == (theirs.itemsize, theirs.char)
    assert [other for other in EVERY if other == theirs or theirs == other] == [dtype]
    for same in (DType(theirs), DType(str(dtype)), pickle.loads(pickle.dumps(dtype))):
        assert same is copy.deepcopy(dtype) is dtype
    assert shapes.parse_type(f"{dtype}[N]").dtype is dtype


def test_the_kinds_are_numpys_and_every_float_is_one():
    assert all(dtype.kind == np.dtype(dtype).kind for dtype in shapes.ANY)
    assert {dtype.kind for dtype in EVERY if "float" in dtype.name} == {"f"}
    assert (DType("int4").kind, DType("int4").bits, DType("float8_e5m2").bits) == ("i", 4, 8)
    assert DType(ml_dtypes.bfloat16).limits.eps == 2**-7
    assert DType("int4").limits.min == -8


def test_it_differs_from_what_is_no_dtype():
    assert not any(DType("float64") == other for other in (None, "nonsense", 8, "float32"))


@pytest.mark.parametrize("wrong", [np.dtype("V2"), np.dtype("M8[ns]"), None, 3, np.zeros(1), "f8"])
def test_what_is_no_dtype_of_ours_is_refused(wrong):
    with pytest.raises(ShapeError, match="unknown dtype"):
        DType(wrong)


def test_the_groups_leave_bfloat16_out():
    assert [len(group) for group in (shapes.ANY, shapes.NUMERIC, shapes.FLOAT)] == [12, 11, 3]


@pytest.mark.parametrize("framework", ["torch", "paddle"])
def test_a_frameworks_dtypes_are_taken(framework):
    module = pytest.importorskip(framework)
    for name in ("bool", "uint8", "int64", "float16", "bfloat16", "float32", "float8_e5m2"):
        assert DType(getattr(module, name)) is DType(name)
        assert DType(name) == getattr(module, name) != DType("int8")


@pytest.mark.parametrize("spelling", ["i8", "u8", "f16", " I8"])
def test_an_attribute_refuses_what_numpy_reads_differently(spelling):
    with pytest.raises(ShapeError, match="another dtype to NumPy"):
        ops.infer("cast", "i8[N]", dtype=spelling)


def test_an_attribute_takes_the_other_short_forms():
    assert ops.infer("cast", "i8[N]", dtype="i64").outputs[0].dtype == "int64"
