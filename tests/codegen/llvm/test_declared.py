"""Computes and schedules unlike the catalogue's give what their checked builds give."""

from typing import Annotated

import numpy as np
import pytest

from shapeproof import ops
from shapeproof.codegen import compute, loops, where, wrapped_index
from shapeproof.ops import Input, Tensor, operator
from shapeproof.ops.execution import Engine
from shapeproof.shapes import ShapeError, require

Matrix = Annotated[Tensor, Input("float32", rank=2)]


def reals(*shape):
    return np.random.default_rng(0).normal(size=shape).astype("float32")


@pytest.mark.parametrize("is_padded_first", [True, False])
def test_a_square_reads_one_column_both_padded_and_bare(is_padded_first):
    @operator
    def turned(x: Matrix):
        return x.like(x.shape[::-1])

    @turned.compute
    def _(out, x):
        def element(at):
            bare = x[at[::-1]]
            padded = where(at[1] < 5, bare, 0.0)
            return padded + bare if is_padded_first else bare + padded

        return compute(out.shape, element)

    @turned.schedule("squares")
    def _(schedule):
        (strip, row), (square, lane) = (schedule.split(loop, 4) for loop in schedule.loops)
        schedule.reorder(strip, square, row, lane)
        schedule.unroll(row)
        schedule.vectorise(lane)

    x = reals(9, 7)
    np.testing.assert_array_equal(ops.run(turned, x), x.T * np.where(np.arange(9) < 5, 2, 1))


def test_a_short_row_rounds_a_product_before_it_is_added():
    @operator
    def scaled(x: Annotated[Tensor, Input("float32", rank=4)]):
        require(x.shape[3] == 8, "a row must have eight elements")
        return x.like(x.shape)

    @scaled.compute
    def _(out, x):
        out.assign(x)
        with loops([*x.shape[:3], 8]) as at:
            out.accumulate(at, x[at] * x[*at[:3], 0])

    x = reals(2, 3, 4, 8)
    np.testing.assert_array_equal(ops.run(scaled, x), x + x * x[..., :1])


def test_looking_ahead_refuses_no_later_row_first():
    @operator
    def rotated(x: Matrix, shifts: Annotated[Tensor, Input("int8", rank=1)]):
        require(x.shape[0] > 0, "there must be a row")
        return x.like([shifts.shape[0], x.shape[1]])

    @rotated.compute
    def _(out, x, shifts):
        with loops(out.shape) as (row, column):
            out[row, column] = x[wrapped_index(shifts[row] + (row + 120), x.shape[0]), column]

    with Engine(streamed_bytes=0).active(), pytest.raises(ShapeError, match="the size 128 "):
        ops.run(rotated, reals(3, 64), np.zeros(200, "int8"))
