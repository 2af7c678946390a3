"""`any rank` is not claimed for code that can tell axes apart. Each fault here is past rank 4."""

from contextlib import suppress
from itertools import count
from types import ModuleType
from typing import Annotated

import numpy as np
import pytest

from shapeproof import ops, verify
from shapeproof.codegen import compute
from shapeproof.ops import Input, Tensor, operator
from shapeproof.shapes import along, ceil_divide, decide, marks, per_axis, require, select

SEEN = []
SETTINGS = ModuleType("settings")


def outcome(declared, name="well-formed"):
    found = verify.check_operator(declared, checks=[name])[name]
    return found.status, found.scope


def by_a_variable(shape):
    seen = 0

    def on_axis(size):
        nonlocal seen
        seen += 1
        return size - (seen > 4)

    return per_axis(on_axis, shape)


def by_a_list(shape):
    sizes = []
    per_axis(sizes.append, shape)
    return [4 - len(sizes)]


def by_an_iterator(shape):
    axes = count()
    return per_axis(lambda size: size - (next(axes) >= 4), shape)


def by_a_global(shape):
    SEEN.clear()
    per_axis(lambda size: SEEN.append(0), shape)
    return [-(len(SEEN) == 11)]


def by_a_default(shape):
    def on_axis(size, seen=[]):  # noqa: B006
        seen.append(0)
        return size - (len(seen) == 13)

    return per_axis(on_axis, shape)


class Counter:
    axes = 0

    @classmethod
    def step(cls, size):
        cls.axes += 1
        return size - (cls.axes > 20)


def by_a_class(shape):
    Counter.axes = 0
    return per_axis(Counter.step, shape)


def by_a_module(shape):
    def on_axis(size):
        SETTINGS.axes += 1
        return size - (SETTINGS.axes == 70)

    SETTINGS.axes = 0
    return per_axis(on_axis, shape)


def by_an_array(shape):
    seen = np.zeros(1, int)
    return per_axis(lambda size: size - int(np.add(seen, 1, out=seen)[0] == 70), shape)


def by_a_nested_list(shape):
    state = {"rule": {"axes": {"seen": []}}}

    def on_axis(size):
        (seen := state["rule"]["axes"]["seen"]).append(0)
        return size - (len(seen) == 70)

    return per_axis(on_axis, shape)


def by_a_decision(shape):
    """It has 2^64 cases at the highest rank."""
    return per_axis(lambda size: size if decide(size > 1) else size * 0, shape)


def by_isinstance(shape):
    return [-(isinstance(shape, tuple) and len(shape) == 11)]


def by_type(shape):
    return [-(len(shape) == 11)] if type(shape) is tuple else [0]


def by_a_pattern(shape):
    match shape:
        case [_, _, _, _, _, _, _, _, _, _, _]:
            return [-1]
    return [0]


def by_catching(shape):
    with suppress(BaseException):
        return [-(len(shape) == 11)]
    return [0]


def by_its_text(shape):
    return [3 - str(shape).count(",")]


@pytest.mark.parametrize(
    "counting_axes",
    [
        *(by_a_variable, by_a_list, by_an_iterator, by_a_global, by_a_default, by_a_class),
        *(by_a_module, by_an_array, by_a_nested_list, by_a_decision),
        *(by_isinstance, by_type, by_a_pattern, by_catching, by_its_text),
    ],
)
def test_a_rule_that_learns_the_rank_keeps_the_bounded_scope(counting_axes):
    @operator
    def counting(x: Tensor):
        return x.like(counting_axes(x.shape))

    assert outcome(counting) == ("proved", "rank <= 4")


@operator
def halve(x: Tensor, *, axis: ops.Axis):
    def on_axis(size, is_chosen):
        return select(is_chosen, ceil_divide(size, 2), size)

    return x.like(per_axis(on_axis, x.shape, marks(x.shape, axis)))


@operator
def at_most_four(x: Annotated[Tensor, Input(max_rank=4)]):
    return x


@operator
def at_least_two(x: Annotated[Tensor, Input(min_rank=2)]):
    return x.like([-(x.rank == 5)])


def same(left, right):
    return per_axis(lambda one, other: one == other, left.shape, right.shape)


def test_a_compute_that_tells_a_real_axis_from_a_hidden_one():
    @operator
    def flip(x: Tensor, *, axis: ops.Axis | None = None):
        return x

    @flip.compute
    def _(out, x, *, axis):
        shift = isinstance(axis, int) and axis == 9
        return compute(out.shape, lambda at: x[along(x.shape, lambda n, i: i + shift, at)])

    flip.law("keeps the shape")(same)
    assert outcome(flip, "in-bounds") == ("proved", "rank <= 4")
    assert outcome(flip, "keeps the shape") == ("proved", "any rank")


def test_another_operator_with_a_lowest_rank():
    @operator
    def maybe(x: Tensor, *, inner: bool):
        return at_least_two(x) if inner else x

    assert outcome(maybe) == ("proved", "rank <= 4")


def test_another_operator_with_a_highest_rank():
    @operator
    def copied(x: Tensor):
        return x

    copied.law("fits the library")(lambda out, x: same(out, at_most_four(x)))
    assert outcome(copied, "fits the library") == ("proved", "rank <= 4")


def test_another_operator_with_an_axis():
    @operator
    def halve_channels(x: Tensor):
        return halve(x, axis=3)

    halve_channels.law("is the last")(lambda out, x: same(out, halve(x, axis=-1)))
    assert outcome(halve_channels, "is the last") == ("proved", "rank <= 4")


def test_another_operator_that_treats_axes_alike_costs_nothing():
    @operator
    def doubled(x: Tensor):
        return ops.get("add")(x, x)

    assert outcome(doubled) == outcome(halve) == ("proved", "any rank")


def test_a_rule_that_refuses_only_the_hidden_axis():
    @operator
    def reduced(x: Tensor, *, axis: ops.Axis | None = None):
        require(axis is None or isinstance(axis, int), "there must be one axis, or none")
        return x if axis is None else x.like([3 - axis])

    assert outcome(reduced) == ("proved", "rank <= 4")


@pytest.mark.parametrize(
    "options", [lambda site: range(site.ranks["x"] - 1), lambda site: range(site.bound)]
)
def test_options_that_depend_on_a_rank_or_on_the_bound(options):
    @operator
    def batched(x: Tensor, *, depth: Annotated[int, ops.Enumerated(options)] | None = None):
        return x if depth is None else x.like([3 - depth])

    assert outcome(batched) == ("proved", "rank <= 4")


def test_the_last_axis_is_tried_at_high_ranks_beside_a_scalar():
    @operator
    def scaled(x: Tensor, scale: Annotated[Tensor, Input(rank=0)], *, axis: ops.Axis):
        is_far = str(axis) == "63"  # a text takes no branch
        return x.like(per_axis(lambda size: size - is_far, x.shape))

    assert outcome(scaled) == ("proved", "rank <= 4")
