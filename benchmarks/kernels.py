"""Our kernels beside NumPy's, PyTorch's and TVM's, as Markdown: python benchmarks/kernels.py [RE]

It needs the `torch`, `tvm` and `blas` extras, and Linux. With a regular expression, it runs only
the rows whose titles match.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # read when the peers load

import re
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
import torch
import tvm
from scipy.stats import trim_mean
from tvm import te, topi

from shapeproof import ops

ROUNDS = 40
PEERS = ("NumPy", "PyTorch", "TVM")
MATRICES = ((256, 256), (727, 721), (2048, 2048), (2001, 1999), (62500, 64), (3541, 3539))
IMAGES = ((1, 64, 32, 32), (20, 64, 56, 56), (21, 61, 55, 57), (61, 64, 57, 56))
SQUARES = (256, 727, 1152, 1149)
RANDOM = np.random.default_rng(0)
TARGET = tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()})
CORES = sorted(os.sched_getaffinity(0))
Function = Callable[..., Any]


class Row(NamedTuple):
    title: str
    operator: str
    inputs: list[np.ndarray]
    attrs: dict[str, Any]
    numpy: Function
    torch: Function
    tvm: Function | None


def floats(*shape: int) -> np.ndarray:
    return RANDOM.random(shape, np.float32)


def rows() -> Iterator[Row]:
    for m, n in MATRICES:
        yield from (row._replace(title=f"{row.title}, {m}x{n}") for row in matrix_rows(m, n))
    for shape in IMAGES:
        yield from layout_rows(*shape)
    for n in SQUARES:
        inputs = [floats(n, n), floats(n, n)]
        # TVM's loops have no schedule, and take seconds here.
        yield Row(f"matmul, {n}x{n}", "paddle.matmul", inputs, {}, np.matmul, torch.matmul, None)


def matrix_rows(m: int, n: int) -> Iterator[Row]:
    x = floats(m, n)
    for kind, other in (("row", floats(n)), ("column", floats(m, 1))):
        yield Row(f"add {kind}", "add", [x, other], {}, np.add, torch.add, topi.add)
    transposes = (lambda a: a.T.copy(), lambda a: a.T.contiguous(), topi.transpose)
    yield Row("transpose", "transpose", [x], {}, *transposes)
    tiles = (lambda a: np.tile(a, (4, 4)), lambda a: a.tile(4, 4), lambda a: topi.tile(a, (4, 4)))
    yield Row("tile", "tile", [floats(m // 4, n // 4)], {"reps": [4, 4]}, *tiles)
    for step in (1, 2):
        cut = {"begin": [1, 3], "end": [m + 1, step * n + 3], "strides": [1, step]}
        key = np.s_[1:, 3::step]
        slices = (
            lambda a, key=key: a[key].copy(),
            lambda a, key=key: a[key].contiguous(),
            partial(topi.strided_slice, **cut),
        )
        yield Row(
            f"slice step {step}", "strided_slice", [floats(m + 1, step * n + 3)], cut, *slices
        )
    cut = {"begin": [0, -1], "end": [m, -n - 1], "strides": [1, -1]}
    flips = (lambda a: a[:, ::-1].copy(), lambda a: a.flip(1), partial(topi.flip, axis=1))
    yield Row("slice step -1", "strided_slice", [x], cut, *flips)
    yield Row("reverse axis 1", "reverse", [x], {"axis": 1}, *flips)
    flips = (lambda a: a[::-1].copy(), lambda a: a.flip(0), partial(topi.flip, axis=0))
    yield Row("reverse axis 0", "reverse", [x], {"axis": 0}, *flips)
    joins = (
        lambda *parts: np.concatenate(parts, 1),
        lambda *parts: torch.cat(parts, 1),
        lambda *parts: topi.concatenate(parts, 1),
    )
    halves = [floats(m, n // 2), floats(m, n - n // 2)]
    yield Row("concatenate", "concatenate", halves, {"axis": 1}, *joins)
    for axis in (0, 1):
        inputs = [x, RANDOM.integers(0, x.shape[axis], x.shape[axis])]
        takes = (
            lambda a, at, axis=axis: a.take(at, axis, mode="clip"),
            lambda a, at, axis=axis: a.index_select(axis, at),
            partial(topi.take, axis=axis, mode="clip"),
        )
        yield Row(f"take axis {axis}", "take", inputs, {"axis": axis}, *takes)
    for axis, shape in enumerate(([1, n], [m, 1])):
        sums = [partial(library.sum, axis=axis, keepdims=True) for library in (np, torch, topi)]
        yield Row(f"sum axis {axis}", "collapse_sum_to", [x], {"shape": shape}, *sums)


def layout_rows(n: int, c: int, h: int, w: int) -> Iterator[Row]:
    def row(layout: str, *peers: Function) -> Row:
        attrs = {"src_layout": "NCHW", "dst_layout": layout}
        title, peer = f"NCHW to {layout}, {n}x{c}x{h}x{w}", partial(topi.layout_transform, **attrs)
        return Row(title, "layout_transform", [floats(n, c, h, w)], attrs, *peers, peer)

    transposes = (lambda a: a.T.copy(), lambda a: a.permute(3, 2, 1, 0).contiguous())
    title = f"transpose, {n}x{c}x{h}x{w}"
    yield Row(title, "transpose", [floats(n, c, h, w)], {}, *transposes, topi.transpose)
    yield row(
        "NHWC", lambda a: a.transpose(0, 2, 3, 1).copy(), lambda a: a.movedim(1, 3).contiguous()
    )
    c += -c % 16  # the peers would need another pass to pad
    yield row(
        "NCHW16c",
        lambda a: a.reshape(n, -1, 16, h, w).transpose(0, 1, 3, 4, 2).copy(),
        lambda a: a.reshape(n, -1, 16, h, w).movedim(2, 4).contiguous(),
    )


def tvm_function(row: Row, is_symbolic: bool = False) -> Any:
    def size(value: int) -> Any:
        return te.var("n", "int64") if is_symbolic else value

    inputs = [te.placeholder([*map(size, array.shape)], array.dtype.name) for array in row.inputs]
    return te.create_prim_func([*inputs, row.tvm(*inputs)])


def run_under(schedule: str, row: Row) -> np.ndarray:
    with ops.scheduled(schedule):
        return ops.run(row.operator, *row.inputs, **row.attrs)


def contestants(row: Row) -> dict[str, Function]:
    """Returns each one's call, after checking its result. That also compiles it."""
    wanted = row.numpy(*row.inputs)

    def is_right(result: np.ndarray) -> bool:
        return np.array_equal(result, wanted) or np.allclose(result, wanted, rtol=1e-4)

    found: dict[str, Function] = {
        "Ours": partial(ops.run, row.operator, *row.inputs, **row.attrs),
        "NumPy": partial(row.numpy, *row.inputs),
        "PyTorch": partial(row.torch, *map(torch.from_numpy, row.inputs)),
    }
    if "blas" in ops.get(row.operator).schedules:
        found["blas"] = partial(run_under, "blas", row)
    assert all(is_right(np.asarray(function())) for function in found.values()), row.title
    if row.tvm is not None:
        compiled = tvm.compile(tvm_function(row), target=TARGET)
        tensors = [*map(tvm.runtime.tensor, row.inputs), tvm.runtime.empty(wanted.shape)]
        compiled(*tensors)
        if is_right(tensors[-1].numpy()):  # its `tile` of short rows is not
            found["TVM"] = partial(compiled["main"], *tensors)
    # A sum moves the bytes of its input, and any other kernel those of its output.
    moved = row.inputs[0] if row.title.startswith("sum") else wanted
    return found | {"Copy": moved.copy}


def milliseconds(
    functions: dict[str, Function], rounds: int = ROUNDS, on_two_cores: str = ""
) -> dict[str, float]:
    """Returns the mean of the middle half of single calls, taken in a new order on each round.

    A call's time depends on what the one before it left in the cache, so a median would jump.
    """
    samples: dict[str, list[float]] = {name: [] for name in functions}
    for _ in range(rounds):
        for name in RANDOM.permutation([*functions]):
            os.sched_setaffinity(0, CORES[-2:] if name == on_two_cores else CORES[-1:])
            function, started = functions[name], time.perf_counter()
            function()
            samples[name].append(1000 * (time.perf_counter() - started))
    return {name: trim_mean(times, 0.25) for name, times in samples.items()}


def extra_bytes(function: Callable[[], np.ndarray]) -> int:
    tracemalloc.start()
    result, peak = function(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak - result.nbytes


def show(*cells: object) -> None:
    texts = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def show_heading(*cells: str) -> None:
    print()
    show(*cells)
    show("---", *["---:"] * (len(cells) - 1))


def main(pattern: str = "") -> None:
    columns, ratios, products, most = ("Ours", *PEERS, "Copy"), [], [], 0
    show_heading("Kernel, µs", *columns, "Ratio", "Two cores over one")
    for row in (row for row in rows() if re.search(pattern, row.title)):
        functions = contestants(row)
        times, ours = milliseconds(functions), functions["Ours"]
        both = milliseconds({"one": ours, "two": ours}, on_two_cores="two")
        best = min(times[peer] for peer in PEERS if peer in times)
        ratios.append((times["Ours"] / best, both["two"] / both["one"]))
        cells = (f"{1000 * times[name]:,.0f}" if name in times else "" for name in columns)
        show(row.title, *cells, *ratios[-1])
        if "blas" in times:
            products.append((row.title, *(times[x] / times["NumPy"] for x in ("Ours", "blas"))))
        most = max(most, extra_bytes(ours))
    for title, summary in (("Geometric mean", geometric_mean), ("Worst", max)):
        show(f"**{title}**", *[""] * len(columns), *map(summary, zip(*ratios, strict=True)))
    show_heading("Time over NumPy's OpenBLAS", "`packed`", "`blas`")
    for product in products:
        show(*product)
    print(f"\nThe most heap memory that a call took besides its output was {most:,} bytes.")


if __name__ == "__main__":
    main(*sys.argv[1:])
