"""`covered` holds only if no element is used before it is written, however it is reached."""

from typing import Annotated

import pytest

from shapeproof import verify
from shapeproof.codegen import Local, hold, loop, loops, scratch, where
from shapeproof.ops import Input, Tensor, operator
from shapeproof.shapes import maximum


def covered(kernel):
    @operator
    def updated(x: Annotated[Tensor, Input("float32", rank=2)]):
        return x

    updated.compute(kernel)
    return verify.check_operator(updated, checks=["covered"])["covered"]


def through_a_local(out, x):
    with loops(x.shape) as at:
        out[at] = Local(out[at]).value + x[at]


def through_a_temporary(out, x):
    with loops(x.shape) as at:
        out[at] = hold(out[at] * 2)


def from_scratch(out, x):
    out.assign(scratch(x.shape, "float32"))


def from_a_neighbour(out, x):
    with loops(x.shape) as (i, j):
        out[i, j] = out[i, maximum(j - 1, 0)] + x[i, j]


def cleared_too_late(out, x):
    out.assign(out + x)
    out.flat.fill(lambda _: 0)


@pytest.mark.parametrize(
    "kernel",
    [
        lambda out, x: out + x,
        lambda out, x: out.flat.assign(out.flat * 0),
        *(through_a_local, through_a_temporary, from_scratch, from_a_neighbour, cleared_too_late),
    ],
)
def test_a_value_that_nothing_wrote_is_refuted(kernel):
    found = covered(kernel).counterexample
    assert found.shapes == [[1, 1]] and "never initialises" in found.problem


def cleared_first(out, x):
    out.flat.fill(lambda _: 0)
    return out + x


def staged(out, x):
    (copy := scratch(x.shape, "float32")).assign(x)
    return copy


def started_by_a_choice(out, x):
    with loops(x.shape) as at, loop(3) as step:
        out[at] = where(step == 0, x[at], out[at] + x[at])


def scanned(out, x):
    with loops(x.shape) as (i, j):
        out[i, j] = where(j == 0, 0.0 * x[i, j], out[i, maximum(j - 1, 0)]) + x[i, j]


def unravelled(out, x, missed=0):
    rows, columns = x.shape
    with loop(rows * columns - missed) as k:
        out[k // columns, k % columns] = x.flat[k]


def halved(out, x):
    with loops([x.shape[0], 2 * x.shape[1]]) as (i, j):
        out[i, j // 2] = x[i, j // 2]


def test_a_flat_loop_that_stops_short_is_refuted():
    assert covered(lambda out, x: unravelled(out, x, missed=1)).counterexample.shapes == [[1, 1]]


@pytest.mark.parametrize(
    "kernel", [cleared_first, staged, started_by_a_choice, scanned, unravelled, halved]
)
def test_a_value_that_was_written_earlier_is_proved(kernel):
    assert covered(kernel).status == "proved"


def test_a_use_that_values_decide_is_neither_proved_nor_refuted():
    def flagged(out, x):
        with loops(x.shape) as at:
            out[at] = where(x[at] == x[at], x[at], out[at])

    assert covered(flagged).status == "skipped"
