"""What the fuzzer's small cases do not reach: symbolic results, long inputs and extreme values."""

import numpy as np
import pytest

from shapeproof import ops
from shapeproof.ops.execution import Engine
from shapeproof.shapes import Undecided


@pytest.mark.parametrize(
    ("name", "types", "attrs", "expected"),
    [
        ("take", ["f32[B, V, D]", "i32[B, T]"], {"axis": 1, "batch_dims": 1}, "float32[B, T, D]"),
        ("gather_nd", ["f32[A, B, C]", "i32[M, N]"], {"index_rank": 2}, "float32[N, C]"),
        ("scatter_nd", ["f32[A, B]", "i32[M, N]", "f32[N, B]"], {}, "float32[A, B]"),
        ("adv_index", ["f32[A, B, C]", "i32[N, 1]", "u8[M]"], {}, "float32[N, M, C]"),
        ("cumsum", ["bool[N, 3]"], {"dtype": "int32"}, "int32[3*N]"),
        (
            "sparse_to_dense",
            ["i32[N, R]", "f32[]", "f32[]"],
            {"output_shape": [2, "W"]},
            "float32[2, W]",
        ),
        (
            "stft",
            ["f32[B, 160*T + 240]", "f32[W]"],
            {"n_fft": 400, "hop_length": 160},
            "float32[B, 201, T, 2]",
        ),
    ],
)
def test_symbolic_results(name, types, attrs, expected):
    assert str(ops.infer(name, *types, **attrs).outputs[0]) == expected


def test_the_rank_of_gather_nd_needs_the_length_of_a_tuple():
    with pytest.raises(Undecided):
        ops.infer("gather_nd", "f32[A, B, C]", "i32[M, N]")


@pytest.mark.parametrize("is_sorted", [True, False])
def test_unique_on_a_long_input(is_sorted):
    data = np.random.default_rng(0).integers(-5000, 5000, 100_003).astype(np.float32)
    data[::1000], data[7::1000] = np.nan, -0.0
    attrs = {"sorted": is_sorted, "return_counts": True}
    expected = ops.get("unique").statements.reference(data, **attrs)
    for got, wanted in zip(ops.run("unique", data, **attrs), expected, strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)


@pytest.mark.parametrize("n_fft", [1, 97, 400, 2 * 3 * 5 * 7 * 11, 2**15])
def test_stft_of_any_length_is_numpys_transform(n_fft):
    signal, window = np.random.default_rng(0).normal(size=(2, n_fft))
    got = ops.run("stft", signal, window, n_fft=n_fft, hop_length=1, onesided=False)
    np.testing.assert_allclose(got[:, 0] @ [1, 1j], np.fft.fft(signal * window), atol=1e-10)


def test_indices_beyond_int64_wrap_exactly():
    index = np.array([2**64 - 1], np.uint64)
    assert ops.run("take", np.arange(7), index, mode="wrap") == [(2**64 - 1) % 7]
    assert ops.run("unravel_index", index, [3, 7]).ravel().tolist() == [(2**64 - 1) // 7 % 3, 1]
    assert ops.run("unravel_index", [-(2**63)], index).tolist() == [[2**63 - 1]]


def test_a_scan_converts_before_it_accumulates():
    got = ops.run("cumsum", [np.nan, 1.9, 1e9, 1.0], dtype="int8")
    assert got.tolist() == [0, 1, -128, -127]


def test_triangular_solve_reads_only_its_triangle():
    x = [[np.nan, 2.0], [np.nan, np.nan]]
    got = ops.run("paddle.triangular_solve", x, [[7.0], [3.0]], unitriangular=True)
    assert got.tolist() == [[1.0], [3.0]]


@pytest.mark.parametrize(
    ("name", "shapes", "dtype", "attrs"),
    [
        ("cumsum", [(2**40, 0)], "int32", {"axis": 0}),
        ("argwhere", [(2**40, 0)], "bool", {}),
        ("stft", [(0, 2**40), (1,)], "float32", {"n_fft": 2**39, "win_length": 1}),
        ("paddle.gather_nd", [(0,), (2**40, 0)], "int32", {}),
        ("paddle.gather_tree", [(0, 2**20, 2**20)] * 2, "int32", {}),
        ("paddle.triangular_solve", [(2**40, 0, 0), (0, 5)], "float32", {}),
    ],
)
def test_an_empty_tensor_with_long_axes_takes_no_time(name, shapes, dtype, attrs):
    with Engine(checked=True).active():
        assert ops.run(name, *(np.ones(shape, dtype) for shape in shapes), **attrs).size == 0
