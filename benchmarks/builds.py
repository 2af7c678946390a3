"""Our kernels beside NumPy's, PyTorch's and TVM's, as Markdown: python benchmarks/kernels.py [WORD]

It needs the `torch`, `tvm` and `blas` extras, and Linux. With a word, it runs only the rows that
contain it, on one core; with `latency`, only the table of calls and builds.
"""

import json
import os
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import torch
import tvm
from tvm import te, topi

from shapeproof import ops
from shapeproof.codegen import recipes
from shapeproof.codegen.kernel import Kernel
from shapeproof.codegen.llvm import compiler
from shapeproof.ops.calls import Call
from shapeproof.ops.execution import plan
from shapeproof.ops.tracing import Trace

ROUNDS, CALLS = 5, 3
WARMING = 4
"""A victim cache needs several passes. With fewer, a contestant gains from the one before it."""
PEERS = ("NumPy", "PyTorch", "TVM")
RANDOM = np.random.default_rng(0)
TARGET = tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()})


class Row(NamedTuple):
    title: str
    operator: str
    inputs: list[np.ndarray]
    attrs: dict[str, Any]
    numpy: Callable[..., Any]
    torch: Callable[..., Any]
    tvm: Callable[..., Any] | None


def floats(*shape: int) -> np.ndarray:
    return RANDOM.random(shape, np.float32)


def rows() -> Iterator[Row]:
    for m, n in ((2048, 2048), (2001, 1999)):
        yield from matrix_rows(m, n)
    for shape in ((20, 64, 56, 56), (21, 61, 55, 57)):
        yield from layout_rows(*shape)
    for n in (1152, 1149):
        inputs = [floats(n, n), floats(n, n)]
        # TVM's loops have no schedule, and take seconds here.
        yield Row(f"matmul {n}x{n}", "paddle.matmul", inputs, {}, np.matmul, torch.matmul, None)


def matrix_rows(m: int, n: int) -> Iterator[Row]:
    x, size = floats(m, n), f"{m}x{n}"
    for kind, other in (("row", floats(n)), ("column", floats(m, 1))):
        yield Row(f"add {kind}, {size}", "add", [x, other], {}, np.add, torch.add, topi.add)
    turned = (lambda a: a.T.copy(), lambda a: a.T.contiguous(), topi.transpose)
    yield Row(f"transpose {size}", "transpose", [x], {}, *turned)
    tiles = [
        partial(lambda tile, a: tile(a, (4, 4)), library.tile) for library in (np, torch, topi)
    ]
    yield Row(f"tile to {size}", "tile", [floats(m // 4, n // 4)], {"reps": [4, 4]}, *tiles)
    for step in (1, 2):
        cut = {"begin": [1, 3], "end": [m, step * n], "strides": [1, step]}
        key = np.s_[1:, 3::step]
        slices = (
            lambda a, key=key: a[key].copy(),
            lambda a, key=key: a[key].contiguous(),
            partial(topi.strided_slice, **cut),
        )
        title = f"strided_slice step {step}, {size}"
        yield Row(title, "strided_slice", [floats(m, step * n)], cut, *slices)
    joins = (np.concatenate, torch.cat, topi.concatenate)
    halves = [floats(m, n // 2), floats(m, n - n // 2)]
    joined = [partial(lambda join, *parts: join(parts, 1), join) for join in joins]
    yield Row(f"concatenate, {size}", "concatenate", halves, {"axis": 1}, *joined)
    for axis in (0, 1):
        inputs = [x, RANDOM.integers(0, x.shape[axis], x.shape[axis])]
        takes = (
            partial(np.take, axis=axis, mode="clip"),
            lambda a, at, axis=axis: a.index_select(axis, at),
            partial(topi.take, axis=axis, mode="clip"),
        )
        yield Row(f"take axis {axis}, {size}", "take", inputs, {"axis": axis}, *takes)
    for axis, shape in enumerate(([1, n], [m, 1])):
        sums = [partial(library.sum, axis=axis, keepdims=True) for library in (np, torch, topi)]
        yield Row(f"sum axis {axis}, {size}", "collapse_sum_to", [x], {"shape": shape}, *sums)


def layout_rows(n: int, c: int, h: int, w: int) -> Iterator[Row]:
    def row(layout: str, *peers: Callable[..., Any]) -> Row:
        attrs = {"src_layout": "NCHW", "dst_layout": layout}
        title, peer = f"NCHW to {layout}, {n}x{c}x{h}x{w}", partial(topi.layout_transform, **attrs)
        return Row(title, "layout_transform", [floats(n, c, h, w)], attrs, *peers, peer)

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


def contestants(row: Row) -> dict[str, Callable[[], Any]]:
    wanted = row.numpy(*row.inputs)
    found = {
        "ours": partial(ops.run, row.operator, *row.inputs, **row.attrs),
        "NumPy": partial(row.numpy, *row.inputs),
        "PyTorch": partial(row.torch, *map(torch.from_numpy, row.inputs)),
    }
    if "blas" in ops.get(row.operator).schedules:
        found["blas"] = partial(run_under, "blas", row)
    if row.tvm is not None:
        compiled = tvm.compile(tvm_function(row), target=TARGET)
        tensors = [*map(tvm.runtime.tensor, row.inputs), tvm.runtime.empty(wanted.shape)]
        compiled(*tensors)
        np.testing.assert_allclose(tensors[-1].numpy(), wanted, rtol=1e-4)
        found["TVM"] = partial(compiled, *tensors)
    for name in found.keys() - {"TVM"}:
        np.testing.assert_allclose(found[name](), wanted, rtol=1e-4)
    return found


def milliseconds(
    functions: dict[str, Callable[[], Any]], cores: int = 1, rounds: int = ROUNDS
) -> dict[str, float]:
    """Medians over interleaved rounds: of CPU time on one core, and of the clock on more."""
    clock = time.process_time if cores == 1 else time.perf_counter
    samples: dict[str, list[float]] = {name: [] for name in functions}
    for _ in range(rounds):
        for name, function in functions.items():
            time.sleep(0.03 * (cores > 1))  # the last one's threads may still be spinning
            for _ in range(WARMING):
                function()
            for _ in range(CALLS):
                started = clock()
                function()
                samples[name].append(1000 * (clock() - started))
    return {name: median(times) for name, times in samples.items()}


def extra_bytes(function: Callable[[], np.ndarray]) -> int:
    tracemalloc.start()
    result, peak = function(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak - result.nbytes


def measure(cores: int, word: str) -> dict[str, dict[str, float]]:
    found = {}
    for row in filter(lambda row: word in row.title, rows()):
        functions = contestants(row)
        found[row.title] = milliseconds(functions, cores) | {
            "extra": extra_bytes(functions["ours"])
        }
    return found


def measure_apart(cores: int, word: str) -> dict[str, dict[str, float]]:
    """In a new process, since libraries count the processors when they load."""
    allowed = sorted(os.sched_getaffinity(0))[-cores:]
    counts = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(cores))
    output = subprocess.check_output(
        [sys.executable, __file__, word, str(cores)],
        env=os.environ | counts | {"OPENBLAS_THREAD_TIMEOUT": "22"},
        preexec_fn=partial(os.sched_setaffinity, 0, allowed),
    )
    return json.loads(output)


def ratio(times: dict[str, float]) -> float:
    return times["ours"] / min(times[peer] for peer in PEERS if peer in times)


def show(*cells: object) -> None:
    texts = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |")


def show_heading(*cells: str) -> None:
    print()
    show(*cells)
    show("---", *["---:"] * (len(cells) - 1))


def show_speed(word: str) -> None:
    runs = [measure_apart(cores, word) for cores in ((1,) if word else (1, 2))]
    two = ["Ours, two cores", "Ratio, two cores"] * (len(runs) - 1)
    show_heading("Kernel", "Ours", *PEERS, "Ratio", *two)
    for title, times in runs[0].items():
        more = [x for run in runs[1:] for x in (run[title]["ours"], ratio(run[title]))]
        show(title, *(times.get(name, "") for name in ("ours", *PEERS)), ratio(times), *more)
    for title, summary in (("Geometric mean", geometric_mean), ("Worst", max)):
        first, *others = (summary(map(ratio, run.values())) for run in runs)
        show(f"**{title}**", *[""] * 4, first, *(x for other in others for x in ("", other)))
    show_heading("Time over NumPy's OpenBLAS", "Cores", "`packed`", "`blas`")
    for cores, run in enumerate(runs, 1):
        for title, times in ((x, y) for x, y in run.items() if "blas" in y):
            show(title, cores, times["ours"] / times["NumPy"], times["blas"] / times["NumPy"])
    most = max(times["extra"] for times in runs[0].values())
    print(f"\nThe most heap memory that a call took besides its output was {most} bytes.")


def small_rows() -> Iterator[Row]:
    x, peers = floats(2, 3, 4, 5), (np.asarray, torch.asarray)
    cut = {"begin": [1, 0], "end": [2, 3], "strides": [1, 2]}
    layouts = {"src_layout": "NCHW", "dst_layout": "NCHW16c"}
    for name, inputs, attrs, peer in (
        ("add", [x, floats(5)], {}, topi.add),
        ("transpose", [x], {"axes": [0, 2, 3, 1]}, topi.transpose),
        ("tile", [x], {"reps": [2, 2]}, topi.tile),
        ("strided_slice", [x], cut, topi.strided_slice),
        ("concatenate", [x, x], {"axis": 1}, lambda *parts, axis: topi.concatenate(parts, axis)),
        ("take", [x, np.arange(2)], {"axis": 1, "mode": "clip"}, topi.take),
        ("layout_transform", [x], layouts, topi.layout_transform),
    ):
        yield Row(name, name, inputs, attrs, *peers, partial(peer, **attrs))


def traced(row: Row) -> Trace:
    operator = ops.get(row.operator)
    shapes, dtypes = zip(*((array.shape, array.dtype) for array in row.inputs), strict=True)
    return plan(operator, Call(shapes, dtypes, (*operator.signature.parse(row.attrs).items(),)))[0]


def build(trace: Trace, checked: bool) -> None:
    """From unscheduled loops to a callable function, as for `tvm.compile`. No object is cached."""
    compiler.load.cache_clear()
    recipes.by_default.cache_clear()
    if checked:
        Kernel(trace.program, checked)
    else:
        with TemporaryDirectory() as os.environ["SHAPEPROOF_CACHE_DIR"]:
            Kernel(trace.scheduled())


def thousand_calls(row: Row) -> None:
    for _ in range(1000):
        ops.run(row.operator, *row.inputs, **row.attrs)


def show_latency() -> None:
    columns = ("Checked build, ms", "Optimised build, ms", "`tvm.compile`, ms", "TVM over checked")
    show_heading("Rank 4", "Warm `ops.run`, µs", *columns)
    for row in small_rows():
        times = milliseconds(
            {
                "call": partial(thousand_calls, row),
                "checked": partial(build, traced(row), True),
                "optimised": partial(build, traced(row), False),
                "TVM": partial(tvm.compile, tvm_function(row, is_symbolic=True), target=TARGET),
            },
            rounds=2,
        )
        show(row.title, *times.values(), times["TVM"] / times["checked"])


if __name__ == "__main__":
    match sys.argv[1:]:
        case [word, cores]:
            print(json.dumps(measure(int(cores), word)))
        case ["latency"]:
            show_latency()
        case [word]:
            show_speed(word)
        case _:
            show_speed("")
            show_latency()
