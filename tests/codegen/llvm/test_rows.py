"""Rows of every length and alignment get the right elements, and nothing beside them changes."""

from math import prod

import numpy as np
import pytest

from shapeproof import ops
from shapeproof.codegen import recipes
from shapeproof.codegen.llvm import compiler
from shapeproof.ops import execution
from shapeproof.shapes import DType, ShapeError

CANARY = 0xA5
LENGTHS = (0, 1, 7, 8, 15, 16, 17, 63, 64, 65, 100, 255, 256, 257, 700, 2100, 9000)


def slice_by(step):
    def call(x):
        ends = (0, x.shape[1]) if step > 0 else (-1, -x.shape[1] - 1)
        attrs = {"begin": [0, ends[0]], "end": [len(x), ends[1]], "strides": [1, step]}
        return ops.run("strided_slice", x, **attrs), x[:, ::step]

    return call


CALLS = {
    "add": lambda x: (ops.run("add", x, x[:, :1].copy()), x + x[:, :1]),
    "flat": lambda x: (ops.run("multiply", x, x), x * x),
    "take": lambda x: (ops.run("take", x, [2, 0, 2, 1], axis=0, mode="fast"), x[[2, 0, 2, 1]]),
    "tile": lambda x: (ops.run("tile", x, reps=[1, 3]), np.tile(x, 3)),
    "join": lambda x: (ops.run("concatenate", *[x] * 9, axis=1), np.tile(x, 9)),
    **{f"step {step}": slice_by(step) for step in (1, 2, -1)},
}


def assert_rows_are_right(call, dtype):
    made = []

    def allocate(name, shape, dtype):
        start, size = 128 + len(made) * 5 % 16 * dtype.itemsize, prod(shape) * dtype.itemsize
        block = np.full(start + size + 128, CANARY, "u1")
        made.append((block[:start], block[start + size :]))
        return block[start : start + size].view(dtype).reshape(shape)

    for length in LENGTHS:
        data = np.random.default_rng(length).integers(1, 100, (3, length)).astype(dtype)
        for streamed_bytes in (0, 1 << 60):
            with execution.Engine(allocate=allocate, streamed_bytes=streamed_bytes).active():
                np.testing.assert_array_equal(*call(data), strict=True)
    assert all((margin == CANARY).all() for margins in made for margin in margins)


@pytest.mark.parametrize("dtype", ["int8", "float32"])
@pytest.mark.parametrize("name", CALLS)
def test_rows_of_any_length(name, dtype):
    assert_rows_are_right(CALLS[name], dtype)


@pytest.mark.parametrize(("width", "dtype"), [(16, "float64"), (32, "int16"), (32, "float64")])
def test_rows_on_processors_with_fewer_masks(monkeypatch, width, dtype):
    monkeypatch.setattr(compiler, "vector_bytes", lambda: width)
    monkeypatch.setattr(recipes, "by_default", recipes.by_default.__wrapped__)
    assert_rows_are_right(CALLS["step -1"], dtype)


def test_looking_ahead_refuses_the_first_bad_position_and_no_other():
    data = np.ones((3, 64), "float32")
    with execution.Engine(streamed_bytes=0).active(), pytest.raises(ShapeError, match=r"7 at"):
        ops.run("take", data, [0, 7, 2**62, -(2**63)], axis=0, mode="fast")


def odd_values(dtype, seed):
    """Random bits, with the extremes, both zeros and NaN among them."""
    size, rng = np.dtype(dtype).itemsize, np.random.default_rng(seed)
    bits = rng.integers(0, 256, (150, size), "u1")
    bits[:100] = rng.choice(np.array([0, 0, 0, 1, 127, 128, 255], "u1"), (100, size))
    return bits.view(dtype).ravel()


def assert_same_bits(name, dtypes, **attrs):
    inputs = [odd_values(DType(dtype).dtype, seed) for seed, dtype in enumerate(dtypes)]
    with execution.Engine(checked=True).active():
        scalar = ops.run(name, *inputs, **attrs)
    vector = ops.run(name, *inputs, **attrs)
    with np.errstate(invalid="ignore"):
        is_number = scalar == scalar
        assert np.array_equal(vector == vector, is_number)
    assert vector[is_number].tobytes() == scalar[is_number].tobytes()


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("maximum", "float32"),
        ("minimum", "uint8"),
        ("floor_mod", "float64"),
        ("divide", "bfloat16"),
        ("subtract", "float16"),
        ("less_equal", "int64"),
        ("not_equal", "bool"),
        ("right_shift", "int16"),
        ("left_shift", "uint32"),
    ],
)
def test_vector_arithmetic_equals_scalar_arithmetic(name, dtype):
    assert_same_bits(name, [dtype] * 2)


@pytest.mark.parametrize(
    ("source", "target"),
    [("int64", "bfloat16"), ("float64", "float16"), ("float32", "bool"), ("bool", "int32")],
)
def test_vector_casts_equal_scalar_casts(source, target):
    assert_same_bits("cast", [source], dtype=target)
