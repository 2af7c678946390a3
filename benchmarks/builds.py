"""What a call and a build take, as Markdown: python benchmarks/builds.py

It needs what `kernels.py` needs.
"""

import os
import time
from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
import tvm
from kernels import TARGET, Row, floats, milliseconds, show, show_heading, tvm_function
from tvm import topi

from shapeproof import ops
from shapeproof.codegen import recipes
from shapeproof.codegen.kernel import Kernel
from shapeproof.codegen.llvm import compiler
from shapeproof.ops.calls import Call
from shapeproof.ops.execution import plan
from shapeproof.ops.tracing import Trace


def small_rows() -> Iterator[Row]:
    x, peers = floats(2, 3, 4, 5), (np.asarray, np.asarray)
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
            rounds=6,
        )
        show(row.title, *times.values(), times["TVM"] / times["checked"])


def first_call(name: str, inputs: list[np.ndarray], **attrs: object) -> float:
    with TemporaryDirectory() as os.environ["SHAPEPROOF_CACHE_DIR"]:
        started = time.process_time()
        ops.run(name, *inputs, **attrs)
        return time.process_time() - started


def show_growth() -> None:
    """A ratio of 1 is linear growth."""

    def of_rank(rank: int) -> np.ndarray:
        return floats(2, 2, 2, *[1] * (rank - 3))

    ranks, counts = (16, 32, 64), (250, 1000, 4000)
    show_heading("First call, s", "Small", "Middle", "Large", "Large over small, for each unit")
    for title, sizes, seconds in (
        ("transpose of rank", ranks, lambda n: first_call("transpose", [of_rank(n)])),
        ("add of rank", ranks, lambda n: first_call("add", [of_rank(n)] * 2)),
        ("tile of rank", ranks, lambda n: first_call("tile", [of_rank(n)], reps=[1] * n)),
        ("concatenate of", counts, lambda n: first_call("concatenate", [floats(2, 3)] * n, axis=1)),
        (
            "split into",
            counts,
            lambda n: first_call("split", [floats(n, 2)], indices_or_sections=n),
        ),
    ):
        times = [*map(seconds, sizes)]
        ratio = times[-1] / times[0] * sizes[0] / sizes[-1]
        show(f"{title} {', '.join(map(str, sizes))}", *times, ratio)


if __name__ == "__main__":
    show_latency()
    show_growth()
