"""Scheduled kernels give the plain answers, and a transformation that would not is refused."""

import os
from typing import Annotated

import numpy as np
import pytest

from shapeproof import ops
from shapeproof.codegen import ScheduleError, compute, ir, loop, recipes, reduce_sum
from shapeproof.codegen.llvm import compiler
from shapeproof.codegen.schedules.sharing import ONE_THREAD, Threads, shares
from shapeproof.ops import Input, Tensor, execution, operator
from shapeproof.shapes import ShapeError
from shapeproof.shapes.symbolic.nodes import symbol

Matrix = Annotated[Tensor, Input(rank=2)]
EAGER = {"threads": Threads(most=3, grain=1), "streamed_bytes": 0}
"""What only a large call would get."""


def numbers(*shape, dtype="float32"):
    return np.random.default_rng(sum(shape)).integers(-9, 99, shape).astype(dtype)


def assert_agrees(name, *inputs, schedule=None, **attrs):
    declared = ops.get(name)
    with execution.Engine(checked=True).active():
        wanted = ops.run(declared, *inputs, **attrs)
    for options in ({"threads": ONE_THREAD}, EAGER):
        with execution.Engine(schedule=schedule, **options).active():
            np.testing.assert_array_equal(ops.run(declared, *inputs, **attrs), wanted, strict=True)


@pytest.mark.parametrize(
    ("name", "shapes", "attrs"),
    [
        ("add", [(5, 701), (5, 701)], {}),
        ("add", [(5, 701), (5, 1)], {}),
        ("add", [(1, 1), (5, 701)], {}),
        ("transpose", [(37, 1100)], {}),
        ("transpose", [(32, 48)], {}),
        ("strided_slice", [(3, 701)], {"begin": [0, 3], "end": [3, 701], "strides": [1, 2]}),
        ("strided_slice", [(3, 701)], {"begin": [0, 699], "end": [3, 2], "strides": [1, -1]}),
        ("strided_slice", [(3, 701)], {"begin": [0, 1], "end": [3, 701], "strides": [1, 3]}),
        ("tile", [(3, 301)], {"reps": [2, 3]}),
        ("concatenate", [(3, 301), (3, 0), (3, 17)], {"axis": 1}),
        ("collapse_sum_to", [(7, 2100)], {"shape": [1, 2100]}),
        ("collapse_sum_to", [(7, 2100)], {"shape": [7, 1]}),
        ("collapse_sum_to", [(7, 2100)], {"shape": [1, 1]}),
        ("layout_transform", [(21, 37)], {"src_layout": "CW", "dst_layout": "CW16c"}),
        ("cinn.mul_base", [(5, 77), (3, 77)], {}),
    ],
)
def test_the_built_in_schedules_at_odd_sizes(name, shapes, attrs):
    assert_agrees(name, *(numbers(*shape) for shape in shapes), **attrs)


def test_a_row_that_tensor_values_scatter_is_not_streamed():
    indices = np.arange(300).reshape(1, 300) % 4
    assert_agrees("scatter", numbers(4, 300), indices, numbers(1, 300), axis=0)


@pytest.mark.parametrize("schedule", ["plain", "packed", "blas"])
def test_three_ways_to_multiply(schedule):
    for rows, depth, columns in [(13, 530, 270), (6, 1, 64), (3, 70, 2), (4, 0, 5)]:
        left, right = numbers(2, depth, rows), numbers(depth, columns)
        assert_agrees("paddle.matmul", left, right, trans_x=True, schedule=schedule)


@pytest.mark.parametrize("width", [16, 32, 64])
def test_tiles_follow_the_width_of_the_hosts_vectors(monkeypatch, width):
    monkeypatch.setattr(compiler, "vector_bytes", lambda: width)
    monkeypatch.setattr(recipes, "by_default", recipes.by_default.__wrapped__)
    declared = scheduled_as(recipes.default, lambda data, i, j: data[j, i])
    assert_agrees(declared, numbers(19, 19, dtype="float64"))
    loops = (x for x in ir.statements(declared.program.body) if isinstance(x, ir.Loop))
    assert {ir.max_iterations(x.extent) for x in loops if x.kind == "vector"} == {width // 8}


@pytest.mark.parametrize(
    ("name", "shapes", "attrs"),
    [
        ("add", [(2**60, 0), (1, 0)], {}),
        ("transpose", [(0, 2**60)], {}),
        ("concatenate", [(2**60, 0)] * 3, {"axis": 1}),
        ("collapse_sum_to", [(2**60, 0)], {"shape": [1, 1]}),
    ],
)
def test_an_empty_tensor_with_a_huge_axis_takes_no_time(name, shapes, attrs):
    assert_agrees(name, *(np.zeros(shape, "float32") for shape in shapes), **attrs)


def scheduled_as(recipe, element=lambda data, i, j: data[i, j] * 2):
    @operator(floats="summed")
    def square(data: Matrix):
        return data.like(data.shape)

    square.compute(lambda out, data: compute(out.shape, lambda at: element(data, *at)))

    @square.schedule("own")
    def _(schedule):
        recipe(schedule)
        square.program = schedule.finish()

    return square


def row_sums(data, i, j):
    return reduce_sum([j + 1], lambda k: data[i, k[0]])


def test_a_users_schedule_of_every_transformation():
    def recipe(schedule):
        i, j = schedule.loops
        schedule.parallel(i)
        (block, row), (strip, lane) = schedule.split(i, 3), schedule.split(j, 4)
        schedule.reorder(block, strip, row, lane)
        schedule.pack("data", before=row, over=[row, lane])
        schedule.unroll(row)
        schedule.vectorise(lane)
        schedule.separate_tails(row, [row, lane])

    assert_agrees(scheduled_as(recipe), numbers(11, 14))
    assert_agrees(scheduled_as(lambda s: s.parallel(s.fuse(*s.loops))), numbers(11, 14))
    assert_agrees(scheduled_as(lambda s: s.reorder(*s.loops[1::-1]), row_sums), numbers(3, 5))


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (lambda s, i, j, k: s.split(i, 0), "a factor must be at least 1"),
        (lambda s, i, j, k: s.split(symbol("x"), 2), "there is no loop x"),
        (lambda s, i, j, k: s.reorder(k, j), "must be nested with nothing beside them"),
        (lambda s, i, j, k: s.reorder(*s.split(i, 2)[::-1]), "inside what sets its extent"),
        (lambda s, i, j, k: s.fuse(*s.split(i, 2)), "form no rectangle"),
        (lambda s, i, j, k: s.parallel(k), "may touch what another writes"),
        (lambda s, i, j, k: s.vectorise(k), "may touch what another writes"),
        (lambda s, i, j, k: s.vectorise(j), "has a loop inside it"),
        (lambda s, i, j, k: s.unroll(j), "no fixed number of iterations"),
        (lambda s, i, j, k: s.unroll(s.split(j, 65)[1]), "the limit is 64 iterations"),
        (lambda s, i, j, k: s.pack("data", k, [s.split(k, 4)[1]]), "there is no loop"),
        (lambda s, i, j, k: s.pack("data", j, [s.split(k, 4)[1]]), "it depends on"),
        (lambda s, i, j, k: s.pack("data", j, [s.split(k, 2**20)[1]]), "passes 1048576 bytes"),
        (lambda s, i, j, k: s.specialise(j, s.extent(k) > 3), "must not change within"),
    ],
)
def test_what_cannot_be_done_is_refused(recipe, message):
    declared = scheduled_as(lambda schedule: recipe(schedule, *schedule.loops), row_sums)
    with pytest.raises(ScheduleError, match=message):
        ops.run(declared, numbers(2, 2))


@pytest.mark.parametrize(
    "recipe",
    [
        lambda s, i, j: s.reorder(j, i),
        lambda s, i, j: s.parallel(i),
        lambda s, i, j: s.vectorise(j),
    ],
)
def test_an_iteration_that_needs_an_earlier_one_keeps_its_order(recipe):
    @operator
    def skewed(data: Matrix):
        return data.like(data.shape)

    @skewed.compute
    def _(out, data):
        out.assign(data)
        with loop(out.shape[0] - 1) as i, loop(out.shape[1] - 1) as j:
            out[i + 1, j] = out[i, j + 1]

    assert_agrees(skewed, numbers(9, 40))
    skewed.schedule("wrong")(lambda schedule: recipe(schedule, *schedule.nests[1]))
    with pytest.raises(ScheduleError, match="iteration may"), ops.scheduled("wrong"):
        ops.run(skewed, numbers(2, 2))


def test_schedules_and_threads_are_chosen_for_a_block():
    used = []
    declared = scheduled_as(lambda _: used.append("own"))
    declared.schedule("other")(lambda _: used.append("other"))
    for name in ("plain", "other", "blas"):
        with ops.scheduled(name, threads=1):
            assert ops.run(declared, [[1.0]]) == 2
    assert used == ["other", "own"]
    with pytest.raises(ValueError, match="unknown schedule 'blass'; did you mean 'blas'"):
        ops.scheduled("blass")
    with pytest.raises(ValueError, match="threads must be a positive integer"):
        ops.scheduled(threads=0)


def test_threads_share_the_outermost_loop_that_divides_well():
    a, b, m, n = map(symbol, "abmn")
    team = ir.Team((a, b), (m, n), m * n)
    assert shares(team, {"m": 10, "n": 100}, 2)["a"] == 5
    found = shares(team, {"m": 3, "n": 100}, 2)
    assert found["a"] >= 3 and found["b"] == 50


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="it needs CPU affinity")
def test_threads_follow_the_affinity():
    allowed = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, {min(allowed)})
        assert Threads().available() == 1
    finally:
        os.sched_setaffinity(0, allowed)
    assert Threads().available() == len(allowed)


def test_a_guard_on_another_thread_refuses_the_call():
    indices = np.arange(30) + 99 * (np.arange(30) >= 25)
    with execution.Engine(**EAGER).active(), pytest.raises(ShapeError, match=r"124 at .*\[25\]"):
        ops.run("take", numbers(30), indices, axis=0, mode="fast")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_work_after_a_fork():
    data = numbers(5, 701)
    with execution.Engine(**EAGER).active():
        wanted = ops.run("add", data, data)
        if (child := os.fork()) == 0:
            os._exit(int(not np.array_equal(ops.run("add", data, data), wanted)))
    assert os.waitpid(child, 0)[1] == 0


def test_a_large_output_is_an_ordinary_array():
    data = numbers(2000, 2001)
    found = ops.run("add", data, data[:, :1])
    assert found.flags.c_contiguous and found.flags.writeable
    np.testing.assert_array_equal(found, data + data[:, :1])


def test_zero_and_minus_zero_are_different_calls():
    data = np.ones((1, 1), "float32")
    signs = [np.signbit(ops.run("cinn.matmul", data, data, alpha=x)).item() for x in (0.0, -0.0)]
    assert signs == [False, True]
