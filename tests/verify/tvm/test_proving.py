"""PrimFuncs against operators' rules: right ones are proved, and planted faults are confirmed."""

import re
from functools import cache
from typing import Annotated

import numpy as np
import pytest

from shapeproof import codegen, ops, verify
from shapeproof.shapes import Size, ceil_divide, require

tvm = pytest.importorskip("tvm", reason="TVM is not installed")
from tvm import te, tirx, topi  # noqa: E402
from tvm.script import tirx as T  # noqa: E402

PROOFS = ["well-formed", "in-bounds", "covered", "no-overflow", "disjoint-writes"]
Vector = Annotated[ops.Tensor, ops.Input("float32", rank=1)]
Matrix = Annotated[ops.Tensor, ops.Input("float32", rank=2)]
n, m, k = (te.var(name, "int64") for name in "nmk")


@ops.operator
def same(x: ops.Tensor):
    return x


@ops.operator
def copied(x: Vector):
    return x


@copied.reference(validates=False)
def _(x):
    return x


@ops.operator
def thinned(x: Vector, *, step: Annotated[Size, ops.Integer(low=1, high=1000)]):
    return x.like([ceil_divide(x.shape[0], step)])


@ops.operator("product", floats="summed")
def product(a: Matrix, b: Matrix):
    require(a.shape[1] == b.shape[0], "the inner sizes must be equal")
    require(a.shape[1] >= 1, "the inner size must not be 0")
    return a.like([a.shape[0], b.shape[1]])


@ops.operator
def row_sums(x: Matrix):
    return x.like(x.shape[:1])


@ops.operator
def gathered(x: Vector, at: Annotated[ops.Tensor, ops.Input("int32", rank=1)]):
    require(x.shape[0] >= 1, "x must not be empty")
    return x.like(at.shape)


def proofs(operator, function, arguments=None):
    variant = operator.variant(kernel=verify.TVMFunction(function, arguments))
    return verify.check_operator(variant, checks=PROOFS)


def open_checks(result):
    """Returns the status of each check that is not proved."""
    return {check.name: check.status for check in result.checks if check.status != "proved"}


def mapped(compute, shape=(n,), result=None):
    x = te.placeholder(shape, "float32", "x")
    return te.create_prim_func([x, te.compute(result or shape, lambda *at: compute(x, *at), "out")])


def scheduled(function, steps, block="out"):
    schedule = tvm.s_tir.Schedule(function)
    steps(schedule, *schedule.get_loops(block))
    return schedule.mod


def by_loop(body, extent=n, kind=tirx.ForKind.SERIAL):
    """Returns a function of two vectors, with one loop that no schedule has checked."""
    x, out, i = (
        tirx.decl_buffer([n], name="x"),
        tirx.decl_buffer([n], name="out"),
        te.var("i", "int64"),
    )
    return tirx.PrimFunc([x, out], tirx.For(i, n * 0, extent, kind, body(x, out, i)))


@cache
def matmul():
    a, b = te.placeholder((n, k), name="a"), te.placeholder((k, m), name="b")
    inner = te.reduce_axis((0, k), "inner")
    out = te.compute((n, m), lambda i, j: te.sum(a[i, inner] * b[inner, j], inner), "out")
    return te.create_prim_func([a, b, out])


def blurred():
    x = te.placeholder((n,), name="x")
    padded = topi.nn.pad(x, [1], [1], name="padded")
    return te.create_prim_func([x, te.compute((n,), lambda i: padded[i] + padded[i + 2], "out")])


def vectorised(schedule, i):
    outer, inner = schedule.split(i, [None, 8])
    schedule.parallel(outer)
    schedule.vectorize(inner)


def on_a_grid(schedule, *loops):
    block, thread = schedule.split(schedule.fuse(*loops), [None, 64])
    schedule.bind(block, "blockIdx.x")
    schedule.bind(thread, "threadIdx.x")


def tiled(schedule, i, j, inner):
    (rows, row), (columns, column) = (schedule.split(x, [None, 4]) for x in (i, j))
    steps, step = schedule.split(inner, [None, 2])
    schedule.reorder(rows, columns, steps, row, step, column)
    schedule.parallel(rows)
    return rows, columns, steps


def cached(schedule, *loops):
    _, columns, steps = tiled(schedule, *loops)
    block = schedule.get_sblock("out")
    schedule.reverse_compute_at(schedule.cache_write(block, 0, "global"), columns)
    schedule.decompose_reduction(block, steps)


def fused_tiles(schedule, i, j):
    (rows, row), (columns, column) = (schedule.split(x, [None, 4]) for x in (i, j))
    schedule.reorder(rows, columns, row, column)
    schedule.parallel(schedule.fuse(rows, columns))


def tiles_on_a_grid(schedule, *loops):
    outer, inner = zip(*(schedule.split(loop, [None, 4]) for loop in loops), strict=True)
    schedule.reorder(*outer, *inner)
    schedule.bind(schedule.fuse(*outer), "blockIdx.x")
    schedule.bind(schedule.fuse(*inner), "threadIdx.x")


def recomputed(schedule, i):
    outer, _ = schedule.split(i, [None, 8])
    schedule.compute_at(schedule.get_sblock("padded"), outer)
    schedule.parallel(outer)


def copy(x, *at):
    return x[at]


RIGHT = {
    "plain": (same, lambda: mapped(copy)),
    "vectorised": (same, lambda: scheduled(mapped(copy), vectorised)),
    "on a grid": (same, lambda: scheduled(mapped(copy, (n, m, k)), on_a_grid)),
    "fused tiles": (same, lambda: scheduled(mapped(copy, (n, m)), fused_tiles)),
    "fixed sizes": (same, lambda: scheduled(mapped(copy, (30, 7)), fused_tiles)),
    "tiles on a grid": (same, lambda: scheduled(mapped(copy, (9, 30, 7)), tiles_on_a_grid)),
    "rank 5": (same, lambda: mapped(copy, (n, 2, m, 3, k))),
    "guarded": (same, lambda: mapped(lambda x, i: te.if_then_else(i > 0, x[i - 1], 0.0))),
    "selected": (same, lambda: mapped(lambda x, i: tirx.Select(i > 0, x[i - 1], 0.0))),
    "padded": (same, blurred),
    "recomputed": (same, lambda: scheduled(blurred(), recomputed)),
    "matmul": (product, matmul),
    "tiled matmul": (product, lambda: scheduled(matmul(), tiled)),
    "cached matmul": (product, lambda: scheduled(matmul(), cached)),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_function_is_proved(name):
    operator, make = RIGHT[name]
    result = proofs(operator, make())
    assert open_checks(result) == {}, [check.reason for check in result.checks]


def store(x, out, i):
    return tirx.BufferStore(out, x[i] * 2, [i])


def into_the_first(x, out, i):
    return tirx.SeqStmt([store(x, out, i), tirx.BufferStore(out, x[0], [i * 0])])


def unmasked(x, out, i):
    lane = te.var("lane", "int64")
    return tirx.For(lane, n * 0, n * 0 + 8, tirx.ForKind.SERIAL, store(x, out, i * 8 + lane))


def summed():
    x, inner = te.placeholder((n, m), name="x"), te.reduce_axis((0, m))
    return te.create_prim_func([x, te.compute((n,), lambda i: te.sum(x[i, inner], inner))])


def short_scratch():
    x = te.placeholder((n,), name="x")
    doubled = te.compute((n,), lambda i: x[i] * 2, "doubled")
    return te.create_prim_func([x, te.compute((n,), lambda i: doubled[i + 1])])


def far(x, i):
    return x[te.if_then_else(i == 70_001, i - 70_002, i)]


WRONG = {
    "before": (same, lambda: mapped(lambda x, i: x[i - 1]), "in-bounds", [1], "running it"),
    "after": (same, lambda: mapped(lambda x, i: x[i + 1]), "in-bounds", [1], r"reads x\[1\]"),
    "far": (same, lambda: mapped(far), "in-bounds", [70_002], "running it"),
    "unmasked": (same, lambda: by_loop(unmasked, (n + 7) // 8), "in-bounds", [1], "running it"),
    "scratch": (same, short_scratch, "in-bounds", [1], r"reads doubled\[1\]"),
    "no tail": (same, lambda: by_loop(unmasked, n // 8), "covered", [1], "running it"),
    "empty sum": (row_sums, summed, "covered", [1, 0], "running it"),
    "race": (
        same,
        lambda: by_loop(into_the_first, kind=tirx.ForKind.PARALLEL),
        "disjoint-writes",
        [2],
        "plain integers",
    ),
    "size": (same, lambda: mapped(copy, (n,), (n // 2 * 2,)), "well-formed", [1], "running it"),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_planted_fault_is_refuted_at_its_smallest_call(name):
    operator, make, check, shape, words = WRONG[name]
    result = proofs(operator, make())
    assert open_checks(result) == {check: "refuted"}, [check.reason for check in result.checks]
    assert result[check].counterexample.shapes == [shape]
    assert re.search(words, result[check].counterexample.problem)


@pytest.mark.parametrize(
    ("rank", "steps", "safe"), [(2, lambda *_: None, 2**31), (1, vectorised, 2**31 - 8)]
)
def test_an_overflow_comes_with_the_size_that_is_safe(rank, steps, safe):
    result = proofs(same, scheduled(mapped(copy, [te.var(x) for x in "nm"[:rank]]), steps))
    assert open_checks(result) == {"no-overflow": "refuted"}
    problem = result.counterexample.problem
    assert "does not fit int32; confirmed on plain integers" in problem
    assert problem.endswith(f"safe while no tensor has more than {safe} elements")
    assert "with n in int32" in result["in-bounds"].scope


def test_an_offset_wraps_before_it_meets_a_wider_size():
    result = proofs(same, mapped(copy, (te.var("rows"), te.var("columns"), k)))
    assert open_checks(result) == {"no-overflow": "refuted"}


def test_a_vectorised_select_loads_both_arms():
    selected = mapped(lambda x, i: tirx.Select(i > 0, x[i - 1], 0.0), (8,))
    result = proofs(same, scheduled(selected, lambda schedule, i: schedule.vectorize(i)))
    assert result["in-bounds"].status != "proved"


def test_a_counterexample_that_runs_clean_is_unknown():
    result = proofs(same, mapped(lambda x, i, j: x[i * 0, i * m + j], (n, m)))
    assert open_checks(result) == {"in-bounds": "unknown"}
    assert result["in-bounds"].reason.endswith("that call runs clean")


def gather(index):
    x, at = te.placeholder((n,), name="x"), te.placeholder((m,), "int32", "at")
    return te.create_prim_func([x, at, te.compute((m,), lambda i: index(x, at[i].astype("int64")))])


def test_an_index_from_a_tensor_is_proved_only_if_the_function_confines_it():
    assert open_checks(proofs(gathered, gather(lambda x, i: x[te.max(te.min(i, n - 1), 0)]))) == {}
    tested = gather(lambda x, i: te.if_then_else(te.all(i >= 0, i < n), x[i], 0.0))
    assert open_checks(proofs(gathered, tested)) == {}
    assert open_checks(proofs(gathered, gather(lambda x, i: x[i]))).keys() == {"in-bounds"}


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "int64", "uint64", "float16"])
def test_arithmetic_on_elements_is_no_obligation(dtype):
    x = te.placeholder((n,), dtype, "x")
    out = te.compute((n,), lambda i: x[i] if dtype == "bool" else x[i] * x[i] + x[0])
    assert open_checks(proofs(same, te.create_prim_func([x, out]))) == {}


def test_arguments_pass_attributes():
    x, step = te.placeholder((n,), name="x"), te.var("step", "int64")

    def checked(shift):
        out = te.compute((m,), lambda i: x[(i + shift) * step])
        function = te.create_prim_func([step, out, x])
        return proofs(thinned, function, lambda out, x, step: (step, out, x))

    assert open_checks(checked(0)) == {}
    assert checked(1)["in-bounds"].counterexample.call == "thinned(float32[1], step=1)"


def test_arguments_that_need_numbers_are_unknown():
    result = proofs(copied, mapped(copy), lambda out, x: (x[: len(x)], out))
    assert set(open_checks(result).values()) == {"unknown"}
    assert "`arguments`" in result["in-bounds"].reason


def test_a_function_that_takes_no_valid_call_is_not_proved():
    result = proofs(copied, mapped(copy, (n, m)))
    assert open_checks(result) == dict.fromkeys(PROOFS, "unknown")


def test_what_is_not_modelled_is_unknown_with_its_line():
    @T.prim_func(s_tir=True)
    def counting(x: T.Buffer((8,), "float32"), out: T.Buffer((8,), "float32")):
        i = T.alloc_buffer((1,), "int32")
        i[0] = 0
        while i[0] < 8:
            out[i[0]] = x[i[0]]
            i[0] += 1

    result = proofs(copied, counting)
    assert open_checks(result) == dict.fromkeys(PROOFS, "unknown")
    assert result["covered"].reason.startswith(
        "the statement While is not modelled (test_proving.py:"
    )


def test_a_buffer_of_one_iteration_does_not_last_into_the_next():
    @T.prim_func(s_tir=True)
    def stale(x: T.Buffer((8,), "float32"), out: T.Buffer((8,), "float32")):
        for i in range(8):
            first = T.alloc_buffer((1,), "float32")
            if i == 0:
                first[0] = x[0]
            out[i] = first[0]

    assert open_checks(proofs(copied, stale)).keys() == {"covered"}


def test_a_blocks_buffer_is_where_tvm_moves_it():
    @T.prim_func(s_tir=True)
    def moved_in(x: T.Buffer((8,), "float32"), out: T.Buffer((8,), "float32")):
        seen = T.sblock_alloc_buffer((8,), "float32")
        for i in range(8):
            with T.sblock("both"):
                at = T.axis.spatial(8, i)
                seen[at] = x[at]
                out[at] = seen[at // 2]

    @T.prim_func(s_tir=True)
    def kept_out(x: T.Buffer((8,), "float32"), out: T.Buffer((8,), "float32")):
        held = T.sblock_alloc_buffer((1,), "float32")
        for i in T.parallel(8):
            with T.sblock("both"):
                at = T.axis.opaque(8, i)
                held[0] = x[at]
                out[at] = held[0]

    assert "covered" in open_checks(proofs(copied, moved_in))
    assert proofs(copied, kept_out)["disjoint-writes"].status == "refuted"


def reversed_by_threads(scope):
    @T.prim_func(s_tir=True)
    def function(x: T.Buffer((8,), "float32"), out: T.Buffer((8,), "float32")):
        for _ in T.thread_binding(1, "blockIdx.x"):
            held = T.alloc_buffer((8,), "float32", scope=scope)
            for i in T.thread_binding(8, "threadIdx.x"):
                held[i] = x[i]
            for i in T.thread_binding(8, "threadIdx.x"):
                out[i] = held[7 - i]

    return function


@pytest.mark.parametrize("scope", ["global", "shared", "local"])
def test_the_end_of_a_threads_loop_is_no_barrier(scope):
    doubted = ["disjoint-writes", *["covered"] * (scope == "local")]
    result = proofs(copied, reversed_by_threads(scope))
    assert open_checks(result) == dict.fromkeys(doubted, "unknown")


def test_threads_that_are_not_one_nest_may_race():
    @T.prim_func(s_tir=True)
    def by_all(x: T.Buffer((8,), "float32"), out: T.Buffer((8,), "float32")):
        for block in T.thread_binding(2, "blockIdx.x"):
            for i in T.thread_binding(4, "threadIdx.x"):
                out[block * 4 + i] = x[i]
            out[block * 4] += 1.0

    @T.prim_func(s_tir=True)
    def sliding(x: T.Buffer((8,), "float32"), out: T.Buffer((8,), "float32")):
        for _ in T.thread_binding(1, "blockIdx.x"):
            for step in range(5):
                for i in T.thread_binding(4, "threadIdx.x"):
                    out[step + i] = x[step]

    for function in (by_all, sliding):
        assert "not one nest" in proofs(copied, function)["disjoint-writes"].reason


def test_each_thread_has_its_own_local_memory():
    @T.prim_func(s_tir=True)
    def function(x: T.Buffer((8,), "float32"), out: T.Buffer((8,), "float32")):
        for block in T.thread_binding(2, "blockIdx.x"):
            held = T.alloc_buffer((1,), "float32", scope="local")
            start = block * 4
            for i in T.thread_binding(4, "threadIdx.x"):
                held[0] = x[start + i]
                out[start + i] = held[0]

    assert open_checks(proofs(copied, function)) == {}


def test_each_iteration_has_its_own_variables():
    @T.prim_func(s_tir=True)
    def ragged(x: T.Buffer((n,), "float32"), out: T.Buffer((n,), "float32")):
        for block in T.parallel(T.ceildiv(n, 8)):
            start = block * 8
            for i in range(T.min(8, n - start)):
                element = x[start + i]
                out[start + i] = element

    assert open_checks(proofs(copied, ragged)) == {}


def test_a_loop_is_not_taken_for_the_attribute_of_its_name():
    x = te.placeholder((n,), name="x")
    function = te.create_prim_func([x, te.compute((m,), lambda step: x[step - 1])])
    assert proofs(thinned, function)["in-bounds"].status == "refuted"


def test_a_reduction_across_threads_is_no_race():
    function = scheduled(matmul(), lambda s, i, j, inner: s.bind(inner, "threadIdx.x"))
    result = proofs(product, function)
    assert result["in-bounds"].status == "proved"
    assert result["disjoint-writes"].reason.startswith("a reduction across threads")


def test_check_kernel_proves_and_fuzzes():
    def checked(compute):
        return verify.check_kernel(copied, verify.TVMFunction(mapped(compute)), profile="quick")

    right = checked(copy)
    assert right.status == "passed" and f"proved {', '.join(PROOFS)} for" in right.scope
    assert checked(lambda x, i: x[n - 1 - i]).counterexample.kind == "wrong value"
    found = checked(lambda x, i: x[te.if_then_else(i == 3_000_001, -i, i)]).counterexample
    assert (found.kind, found.shapes) == ("in-bounds", [[3_000_002]])
    assert (
        "verify.replay(" in found.reproducer and "adapter, 'float32[3000002]'" in found.reproducer
    )


def test_a_counterexample_replays():
    kernel = verify.TVMFunction(mapped(far))
    verify.replay(copied, kernel, np.zeros(5, "float32"))
    with pytest.raises(AssertionError, match=r"in-bounds: (?s:.*)reads x\[-1\]"):
        verify.replay(copied, kernel, "float32[70002]")


def test_both_a_compute_and_a_function_are_proved():
    def checked(ours, theirs):
        kernel = verify.TVMFunction(mapped(lambda x, i: x[i - theirs]))
        variant = copied.variant(
            kernel=kernel,
            compute=lambda out, x: codegen.compute(out.shape, lambda at: x[at[0] - ours]),
        )
        return verify.check_operator(variant, checks=["in-bounds"])["in-bounds"]

    assert checked(0, 0).status == "proved" and "for the kernel" in checked(0, 0).scope
    assert checked(0, 1).status == checked(1, 0).status == "refuted"


def test_a_module_must_have_one_function():
    with pytest.raises(TypeError, match="the module has 2"):
        verify.TVMFunction(tvm.IRModule({"a": mapped(copy), "b": summed()}))
