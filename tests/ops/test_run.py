"""`ops.run` takes arrays as users really have them, and never changes one."""

import operator

import numpy as np
import pytest

from shapeproof import ops
from shapeproof.ops.execution import Engine
from shapeproof.shapes import ShapeError


@pytest.fixture(autouse=True)
def checked_builds():
    with Engine(checked=True).active():
        yield


def strided(array):
    wide = np.repeat(array[..., None], 2, -1)
    return wide[..., 1]


def backwards(array):
    return np.flip(np.flip(array).copy()) if array.ndim else array


def unaligned(array):
    return np.frombuffer(bytearray(b"\0" + array.tobytes()), array.dtype, offset=1).reshape(
        array.shape
    )


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


STORAGES = {
    "strided": strided,
    "backwards": backwards,
    "column-major": lambda array: array.copy("F"),
    "byte-swapped": lambda array: array.astype(array.dtype.newbyteorder()),
    "unaligned": unaligned,
    "read-only": read_only,
}
CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4) - 7
CALLS = [
    ("add", [CUBE, CUBE[0]], {}, CUBE + CUBE[0]),
    ("add", [np.array(2.5), np.array(1.0)], {}, np.array(3.5)),
    ("add", [CUBE[:0], CUBE[0]], {}, CUBE[:0]),
    ("transpose", [CUBE], {}, CUBE.T),
    ("cast", [CUBE], {"dtype": "int16"}, CUBE.astype(np.int16)),
    ("reinterpret", [CUBE], {"dtype": "uint32"}, CUBE.view(np.uint32)),
    ("take", [CUBE, np.array([[2, 0], [1, 1]])], {"axis": 1}, CUBE[:, [[2, 0], [1, 1]]]),
    ("scatter_add", [CUBE[0, 0], np.array([1, 1]), CUBE[0, 0, :2]], {}, [-7, -19, -5, -4]),
    ("argwhere", [CUBE], {}, np.argwhere(CUBE)),
    ("arange", [np.array(bound) for bound in (1, 9, 3)], {"dtype": "int64"}, [1, 4, 7]),
    ("cinn.reshape", [CUBE], {"shape": [4, -1]}, CUBE.reshape(4, 6)),
    ("paddle.matmul", [CUBE, CUBE[0].T], {}, CUBE @ CUBE[0].T),
    ("paddle.matmul", [CUBE[0, :, :0], CUBE[0, :0]], {}, np.zeros((3, 4))),
]


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize(("name", "inputs", "attrs", "expected"), CALLS)
def test_storage_changes_nothing(name, inputs, attrs, expected, storage):
    stored = [STORAGES[storage](array) for array in inputs]
    result = ops.run(name, *stored, **attrs)
    assert type(result) is np.ndarray
    assert result.dtype.isnative
    assert result.shape == np.shape(expected)
    np.testing.assert_array_equal(result, expected)
    for after, before in zip(stored, inputs, strict=True):
        np.testing.assert_array_equal(after, before)
    assert ops.infer(name, *stored, **attrs) == ops.infer(name, *inputs, **attrs)


def test_the_storages_are_what_they_say():
    assert not strided(CUBE).flags.c_contiguous
    assert backwards(CUBE).strides[0] < 0
    assert not unaligned(CUBE).flags.aligned
    assert not read_only(CUBE).flags.writeable


def test_an_input_that_repeats_its_memory():
    stretched = np.broadcast_to(CUBE[0, 0], (3, 4))
    np.testing.assert_array_equal(ops.run("cumsum", stretched, axis=0), stretched.cumsum(0))


@pytest.mark.parametrize("name", ["equal", "logical_and", "logical_xor", "bitwise_and", "less"])
def test_any_byte_but_zero_is_true(name):
    left, right = np.array([[0, 2, 255, 4, 0], [0, 1, 2, 0, 8]], np.uint8)
    expected = getattr(np, name)(left != 0, right != 0)
    np.testing.assert_array_equal(ops.run(name, left.view(bool), right.view(bool)), expected)


def test_only_a_view_shares_memory():
    assert np.shares_memory(ops.run("cinn.reshape", CUBE, shape=[-1]), CUBE)
    assert not np.shares_memory(ops.run("reshape", CUBE, newshape=[-1]), CUBE)


def test_several_outputs_are_a_tuple_even_if_there_is_one():
    (whole,) = ops.run("split", CUBE, indices_or_sections=[])
    np.testing.assert_array_equal(whole, CUBE)
    assert type(ops.run("meshgrid", [1, 2])) is tuple


BINARY = [name for name in ops.names() if ops.get(name).module.endswith("catalogue.binary")]
BINARY.remove("where")


@pytest.mark.parametrize("name", BINARY)
def test_a_python_scalar_takes_the_dtype_of_the_other_side(name):
    dtypes = ops.get(name).signature.inputs[0].spec.dtypes
    for dtype in (dtypes[0], dtypes[-1]):
        tensor, typed = np.array([0, 1, 5]).astype(dtype), np.array(3).astype(dtype)
        for order in (slice(None), slice(None, None, -1)):
            result = ops.run(name, *(tensor, typed.item())[order])
            np.testing.assert_array_equal(
                result, ops.run(name, *(tensor, typed)[order]), strict=True
            )


def test_there_are_28_binary_operators():
    assert len(BINARY) == 28


@pytest.mark.parametrize(("dtype", "scalar"), [("int8", 128), ("uint8", -1), ("int32", 0.5)])
def test_a_scalar_is_never_cut_to_fit(dtype, scalar):
    with pytest.raises(ShapeError, match=f"add: the scalar {scalar} cannot be held by {dtype}"):
        ops.run("add", np.zeros(2, dtype), scalar)


@pytest.mark.parametrize(
    "combine",
    [
        *(operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod),
        *(operator.lshift, operator.rshift, operator.and_, operator.or_, operator.xor),
        *(operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne),
    ],
)
def test_tensor_expressions_have_pythons_operators(combine):
    data = np.array([1, 2, 3, 7])
    dtype = combine(data, 3).dtype
    both = ops.operator("test.both_sides")(lambda x: [ops.Tensor(x.shape, dtype)] * 2)
    both.compute(lambda out, x: [combine(x, 3), combine(3, x)])
    np.testing.assert_array_equal(ops.run(both, data), [combine(data, 3), combine(3, data)])


@pytest.mark.parametrize(
    ("name", "inputs", "attrs", "message"),
    [
        ("tile", [CUBE], {"reps": [2**62]}, "too large"),
        ("tile", [CUBE], {"reps": [2**50]}, "cannot allocate"),
        ("tile", [CUBE], {"reps": [2**63]}, "does not fit int64"),
        ("full", [1.0], {"shape": [0, 2**62, 4]}, "too large"),
        ("arange", [0, 2**63 - 1, 1], {"dtype": "int64"}, "too large"),
        ("arange", [0.0, 1e300, 1e-300], {"dtype": "float64"}, "too large"),
        ("split", [CUBE[:0]], {"indices_or_sections": 2**40}, "the limit is 4096"),
        ("expand_dims", [CUBE], {"axis": 0, "num_newaxis": 62}, "the limit is 64"),
        ("tile", [CUBE], {"reps": ["n"]}, "must be a number"),
        ("tile", [[[1], [2, 3]]], {"reps": [1]}, "data: "),
        ("tile", [np.array(["a"])], {"reps": [1]}, "do not run on string"),
        ("tile", [np.array([1j])], {"reps": [1]}, "do not run on complex128"),
        ("tile", [None, CUBE], {"reps": [1]}, "2 were given"),
        ("tile", [ops.infer("add", "f32[2]", 1).outputs[0]], {"reps": [1]}, "only a type"),
        ("strided_set", [CUBE[0, 0], CUBE[0, 0], [0], [4], [0]], {}, "stride 0 at position [0]"),
    ],
)
def test_a_call_that_cannot_run_says_why(name, inputs, attrs, message):
    with pytest.raises(ShapeError) as refusal:
        ops.run(name, *inputs, **attrs)
    assert str(refusal.value).startswith(f"{name}: ")
    assert message in str(refusal.value)


def test_a_repeated_call_is_not_taken_for_one_that_only_looks_like_it():
    data = np.arange(6, dtype="int32").reshape(2, 3)
    lookalikes = (data.astype(">i4"), np.asfortranarray(data), unaligned(data), data.view("u4"))
    for given in (data, data, *lookalikes, *lookalikes):
        found = ops.run("repeat", given, repeats=1, axis=1)
        assert found.tolist() == data.tolist() and found.dtype.kind == given.dtype.kind
    for wrong in (True, 1.0, np.float64(1)):
        with pytest.raises(ShapeError, match="repeats"):
            ops.run("repeat", data, repeats=wrong, axis=1)
    with pytest.raises(ShapeError, match="masked"):
        ops.run("repeat", np.ma.masked_equal(data, 1), repeats=1, axis=1)


def test_a_repeated_call_sees_what_has_changed_in_place():
    data, reps = np.arange(4), [2]
    assert ops.run("tile", data, reps=reps).shape == (8,)
    reps[0] = 3
    assert ops.run("tile", data, reps=reps).shape == (12,)
    data.resize((2, 2), refcheck=False)
    assert ops.run("tile", data, reps=reps).shape == (2, 6)
