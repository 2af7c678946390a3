"""Each part of the `schedule` obligation refutes a schedule that is wrong in its own way."""

from dataclasses import replace
from typing import Annotated

import numpy as np
import pytest

from shapeproof import ops, verify
from shapeproof.codegen import Local, checked_index, compute, ir, loop, loops, reduce_sum
from shapeproof.codegen.rewriting import Rewrite
from shapeproof.codegen.schedules import reindexings
from shapeproof.ops import Indices, Input, Tensor, operator
from shapeproof.shapes import SIGNED, Size, require
from shapeproof.shapes.symbolic.nodes import FloorDiv, Min, number, symbol

Vector = Annotated[Tensor, Input(SIGNED, rank=1)]
i, k, n, factor = map(symbol, ("i", "k", "n", "factor"))


def copying(recipe, read=lambda at: at):
    @operator
    def copy(data: Vector):
        return data.like(data.shape)

    copy.compute(lambda out, data: compute(out.shape, lambda at: data[read(at[0])]))
    copy.schedule("own")(lambda schedule: recipe(schedule, *schedule.loops))
    return copy


def summing(tamper):
    @operator(floats="summed")
    def total(data: Vector):
        return data.like([])

    total.compute(lambda out, data: compute([], lambda _: reduce_sum(data.shape, data.__getitem__)))

    @total.schedule("own")
    def _(schedule):
        outer, lane = schedule.split(*schedule.loops, 4)
        schedule.accumulate(outer, [lane])
        start, zero, work, merge, *end = schedule.body
        schedule.body = (start, *tamper(zero, work, merge), *end)

    return total


def check(declared):
    return verify.check_operator(declared, checks=["schedule"], profile="quick")["schedule"]


def refutation(declared):
    found = check(declared)
    assert found.status == "refuted", found.reason
    return found.counterexample.shapes, found.counterexample.problem.removeprefix(
        "under the own schedule, "
    )


def in_tiles(tamper, pack=False):
    """Tiles of four, of which `tamper` gets the statements and returns others."""

    def recipe(schedule, loop):
        _, inner = schedule.split(loop, 4)
        if pack:
            schedule.pack("data", before=inner, over=[inner])
        (outer,) = schedule.body
        schedule.body = (replace(outer, body=tuple(tamper(*outer.body))),)

    return copying(recipe)


def with_store(loop, **changes):
    return replace(loop, body=(replace(*loop.body, **changes),))


def test_right_schedules_are_proved():
    untouched = lambda *parts: parts  # noqa: E731
    for declared in (in_tiles(untouched), in_tiles(untouched, pack=True), summing(untouched)):
        found = check(declared)
        assert (found.status, found.scope) == ("proved", "rank <= 3")


@pytest.mark.parametrize("name", ["add", "tile", "transpose", "concatenate", "collapse_sum_to"])
def test_the_default_schedules_are_proved(name):
    assert check(name).status == "proved"


def test_all_ways_to_multiply_are_proved_but_not_the_inside_of_blas():
    found = check("cinn.mul")
    assert (found.status, found.reason) == ("proved", "the inside of a BLAS call is skipped")


@pytest.mark.parametrize(
    ("outer", "inner", "size", "problem"),
    [
        (FloorDiv(n, factor), None, 1, "a split skips i0 = 0"),
        (None, factor, 1, "a split leaves its loop's range, at i0 = 1"),
        (None, Min(factor + 1, n - i * factor), 5, "a split repeats i0 = 4"),
        (FloorDiv(n + factor - 1, factor), None, 2**63 - 3, "does not fit int64"),
    ],
)
def test_a_wrong_transformation(monkeypatch, outer, inner, size, problem):
    (piece,) = reindexings.SPLIT.pieces
    pairs = zip(piece.axes, (outer, inner), strict=True)
    axes = tuple(axis if x is None else axis._replace(extent=x) for axis, x in pairs)
    wrong = replace(reindexings.SPLIT, pieces=(piece._replace(axes=axes),))
    monkeypatch.setattr(reindexings, "SPLIT", wrong)
    shapes, found = refutation(copying(lambda schedule, loop: schedule.split(loop, 4)))
    assert shapes == [[size]] and problem in found


def test_pieces_that_overlap(monkeypatch):
    first, _ = reindexings.PARTITION.pieces
    whole = first._replace(axes=(ir.Axis(i, n),))
    monkeypatch.setattr(
        reindexings, "PARTITION", replace(reindexings.PARTITION, pieces=(first, whole))
    )
    declared = copying(lambda schedule, loop: schedule.partition(loop, Size(loop) < 3))
    assert refutation(declared) == ([[1]], "a partition repeats i0 = 0")


@pytest.mark.parametrize(
    ("tamper", "size", "problem"),
    [
        (lambda x: [replace(x, extent=Min(x.extent, 3))], 4, "the scheduled loops skip i0 = 3"),
        (lambda x: [replace(x, extent=x.extent + 1)], 1, "take an iteration too many, at i0 = 1"),
        (lambda x: [], 1, "a statement of the compute is left out"),
        (lambda x: [x, x], 1, "runs more than once"),
        (lambda x: [x, replace(*x.body, origin=None)], 1, "that the compute does not have"),
        (lambda x: [x, with_store(x, origin=None)], 1, "adds a stray write to out"),
        (lambda x: [replace(x, body=(replace(x, variable=k),))], 1, "is not in the loops"),
        (lambda x: [with_store(x, coordinates=(x.variable,))], 5, "writes out[0] in place of [4]"),
        (lambda x: [with_store(x, value=ir.Constant(0, ir.INDEX))], 1, "`0` stands for `data("),
    ],
)
def test_loops_that_are_not_what_their_notes_say(tamper, size, problem):
    shapes, found = refutation(in_tiles(tamper))
    assert shapes == [[size]] and problem in found


def shrunk(*parts):
    def smaller(load):
        is_packed = load.buffer.role == "local"
        return replace(load, buffer=replace(load.buffer, shape=(number(3),))) if is_packed else load

    return Rewrite(access=smaller).block(parts)


@pytest.mark.parametrize(
    ("tamper", "size", "problem"),
    [
        (lambda fill, use: [replace(fill, extent=number(4)), use], 1, "reads data[1], outside"),
        (lambda fill, use: [replace(fill, extent=fill.extent - 1), use], 1, "but not packed"),
        (lambda fill, use: [use, fill], 1, "`data.packed.0(i0.i)` stands for"),
        (shrunk, 4, "data.packed.0[3], outside its shape [3]"),
    ],
)
def test_wrong_packing(tamper, size, problem):
    shapes, found = refutation(in_tiles(tamper, pack=True))
    assert shapes == [[size]] and problem in found


@pytest.mark.parametrize(
    "tamper",
    [
        lambda zero, work, merge: [work, merge],
        lambda zero, work, merge: [zero, work],
        lambda zero, work, merge: [zero, merge, work],
        lambda zero, work, merge: [zero, work, merge, merge],
        lambda zero, work, merge: [replace(zero, extent=number(3)), work, merge],
        lambda zero, work, merge: [zero, work, replace(merge, extent=number(3))],
    ],
)
def test_partial_sums_must_be_cleared_and_then_added_once(tamper):
    assert "sums.0" in refutation(summing(tamper))[1]


def test_a_simplification_that_does_not_hold():
    def recipe(schedule, loop):
        size = schedule.extent(loop)
        schedule.specialise(loop, size >= 8, knowing=[(size, 8)])

    assert refutation(copying(recipe)) == ([[9]], "the kernel uses [8] in place of [9]")


def test_tiles_are_proved_at_every_item_size():
    def recipe(schedule, loop):
        schedule.split(loop, lanes := schedule.lanes("data"))
        schedule.body = () if lanes * 8 == schedule.vector_bytes else schedule.body

    assert check(copying(recipe)).counterexample.dtypes == ["int64"]


def test_a_factor_that_can_be_zero():
    declared = copying(lambda schedule, loop: schedule.split(loop, schedule.extent(loop)))
    assert refutation(declared)[0] == [[0]]


def test_an_access_that_moves_ahead_of_its_guard():
    @operator
    def pick(data: Vector, at: Indices):
        return data.like([])

    @pick.compute
    def _(out, data, at):
        out[()] = data[checked_index(at[(0,) * at.rank], data.shape[0], [])]

    @pick.schedule("own")
    def _(schedule):
        bind, guard, store = schedule.body
        schedule.body = (bind, store, guard)

    found = check(pick)
    assert "a statement has moved past a guard" in found.counterexample.problem


def test_it_is_not_proved_of_a_compute_that_is_out_of_bounds():
    found = check(copying(lambda schedule, loop: schedule.split(loop, 4), lambda at: at + 1))
    assert (found.status, found.reason) == ("skipped", "it rests on in-bounds, which is refuted")


def test_a_schedule_that_is_refused_is_not_proved():
    found = check(copying(lambda schedule, loop: schedule.unroll(loop)))
    assert "split it first" in found.counterexample.problem


def test_a_copy_of_an_unrolled_loop_with_no_fixed_length_still_runs():
    def recipe(schedule, loop):
        size = schedule.extent(loop)
        schedule.specialise(loop, size == 4, knowing=[(size, 4)])
        schedule.unroll(loop)

    data = np.arange(1234, 1241)
    assert check(copying(recipe)).status == "proved"
    assert np.array_equal(ops.run(copying(recipe), data), data)


def in_four_columns(recipe):
    @operator
    def spread(data: Vector, row: Vector):
        require(row.shape[0] == 4, "the row must have four elements")
        return data.like([data.shape[0], 4])

    @spread.compute
    def _(out, data, row):
        with loops([data.shape[0], 4]) as (i, j):
            total = Local(row[j].cast(data.dtype))
            with loop(3):
                total.value += data[i]
            total.value += 1
            out[i, j] = total.value

    spread.schedule("own")(lambda schedule: recipe(schedule, *schedule.loops[:2]))
    return spread


def packed_for_other_threads(schedule, rows, columns):
    schedule.pack("row", before=rows, over=[columns])
    fill, work = schedule.body
    schedule.body = (fill, replace(work, kind="parallel"))


def shared_inside_a_loop(schedule, rows, columns):
    (outer,) = schedule.body
    schedule.body = (replace(outer, body=(replace(*outer.body, kind="parallel"),)),)


def distributed_with_one_scalar(schedule, rows, columns):
    (outer,) = schedule.body
    (inner,) = outer.body
    parts = (replace(inner, body=inner.body[:1]), replace(inner, body=inner.body[1:]))
    schedule.body = (replace(outer, body=parts),)


def out_of_order(schedule, rows, columns):
    (outer,) = schedule.body
    (inner,) = outer.body
    start, adding, *rest = inner.body
    schedule.body = (replace(outer, body=(replace(inner, body=(start, *rest, adding)),)),)


@pytest.mark.parametrize(
    ("recipe", "problem"),
    [
        (packed_for_other_threads, "row.packed.0 is used by another thread"),
        (shared_inside_a_loop, "a thread cannot see i0"),
        (distributed_with_one_scalar, "v0 is used outside the loop that made it"),
        (out_of_order, "two statements have changed places"),
    ],
)
def test_a_value_that_does_not_reach_its_use(recipe, problem):
    assert problem in refutation(in_four_columns(recipe))[1]


@pytest.mark.parametrize(
    "recipe", [lambda s, i, j: s.parallel(i, j), lambda s, i, j: s.distribute(j)]
)
def test_a_local_may_be_distributed_or_belong_to_a_thread(recipe):
    assert check(in_four_columns(recipe)).status == "proved"


def test_a_total_that_is_read_before_its_partial_sums_are_in():
    declared = summing(lambda *parts: parts)
    recipe = declared.schedules["own"]

    def late(schedule):
        recipe(schedule)
        *start, merge, hold, store = schedule.body
        schedule.body = (*start, hold, store, merge)

    declared.schedules["own"] = late
    assert "v0 is used before sums.0 is added to it" in refutation(declared)[1]


@pytest.mark.parametrize(
    "afterwards",
    [
        lambda schedule, task, rows, columns: schedule.pack("row", before=task, over=[columns]),
        lambda schedule, task, rows, columns: schedule.reorder(columns, task, rows),
    ],
)
def test_nothing_that_threads_need_can_be_put_outside_them(afterwards):
    def recipe(schedule, rows, columns):
        schedule.parallel(rows)
        afterwards(schedule, schedule.loops[0], rows, columns)

    found = check(in_four_columns(recipe))
    assert "ScheduleError" in (problem := found.counterexample.problem) and "threads" in problem


def test_loops_that_hand_on_a_buffer_are_not_shared():
    @operator
    def counts(data: Vector):
        return data.like([4])

    @counts.compute
    def _(out, data):
        with loop(4) as i:
            total = Local(i)
            with loop(data.shape[0]):
                total.value += 1
            total.value += 1
            out[i] = total.value.cast(data.dtype)

    @counts.schedule("own")
    def _(schedule):
        schedule.within(rows := schedule.loops[0], lambda part: part.distribute(rows))
        schedule.parallel(rows)

    assert "cannot share" in check(counts).counterexample.problem


def test_a_nest_cannot_be_shared_twice():
    def recipe(schedule, loop):
        schedule.parallel(loop)
        schedule.parallel(loop)

    assert "not shared already" in check(copying(recipe)).counterexample.problem


def test_threads_that_share_a_sum_are_refuted():
    @operator
    def total(data: Annotated[Tensor, Input("float32", rank=1)]):
        return data.like([])

    @total.compute
    def _(out, data):
        out[()] = 0
        with loop(data.shape[0]) as i:
            out.accumulate((), data[i])

    def races():
        return verify.check_operator(total, checks=["disjoint-writes"])["disjoint-writes"]

    assert (races().status, races().reason) == ("skipped", "no loop runs in parallel")

    @total.schedule("forced")
    def _(schedule):
        schedule.body = (schedule.body[0], replace(schedule.body[1], kind="parallel"))

    assert races().counterexample.shapes == [[2]]


@pytest.mark.parametrize("name", ["add", "transpose", "concatenate"])
def test_our_own_threads_write_apart(name):
    result = verify.check_operator(name, checks=["disjoint-writes"], profile="quick")
    assert result["disjoint-writes"].status == "proved"
