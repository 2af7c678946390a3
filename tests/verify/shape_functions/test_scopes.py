"""A proof needs valid calls, and reaches every mode, dtype and list length that it names."""

import sys
from typing import Annotated, Literal

import pytest

from shapeproof import ops
from shapeproof.shapes import Size, Sizes, require, total
from shapeproof.verify.shape_functions import check_shape_fn

Vector = Annotated[ops.Tensor, ops.Input("float32", rank=1)]
NHWC = {"src_layout": "NCHW", "dst_layout": "NHWC"}


def test_the_rank_rises_until_a_call_is_valid():
    def to_nhwc(data, src_layout, dst_layout):
        n, c, h, w = data
        return [n, h, w, c]

    result = check_shape_fn("layout_transform", to_nhwc, attrs=NHWC)
    assert (result.status, result.scope.split("; ")[0]) == ("proved", "rank <= 4")
    swapped = check_shape_fn("layout_transform", lambda x, **a: to_nhwc(x, **a)[::-1], attrs=NHWC)
    assert swapped.counterexample.kind == "wrong shape"


@pytest.mark.parametrize("pins", [{"axis": 9}, {"axis": 0, "repeats": 0}])
def test_with_no_valid_call_nothing_is_proved(pins):
    result = check_shape_fn("repeat", lambda data, **_: 1 // 0, attrs=pins, max_rank=1)
    assert (result.status, "no valid call" in result.reason) == ("unknown", True)


def test_a_mode_that_needs_a_higher_rank_gets_it():
    @ops.operator
    def pooled(x: ops.Tensor, *, mode: Literal["1d", "3d"]):
        require(x.rank == {"1d": 1, "3d": 5}[mode], "wrong rank")
        return x.like(x.shape[:1])

    def function(x, mode, axis=0):
        assert len(x) == {"1d": 1, "3d": 5}[mode]
        return [x[axis]]

    result = check_shape_fn(pooled, function)
    assert (result.status, result.scope) == ("proved", "rank <= 3; rank <= 5 with mode='3d'")
    found = check_shape_fn(pooled, lambda x, mode: function(x, mode, -1)).counterexample
    assert found.attrs == {"mode": "3d"}


def test_a_list_gets_the_length_that_the_rank_needs():
    @ops.operator
    def padded(x: ops.Tensor, *, pads: Sizes = ()):
        require(len(pads) in (0, 2 * x.rank), "two pads for each axis, or none")
        return x.like([n + sum(pads[axis :: x.rank]) * 0 for axis, n in enumerate(x.shape)])

    def function(x, pads):
        assert len(pads) in (0, 2, 4)[: len(x) + 1 : max(len(x), 1)]
        return x

    assert len(check_shape_fn(padded, function).counterexample.attrs["pads"]) == 6


def test_every_dtype_that_the_rule_tells_apart_is_tried():
    @ops.operator
    def as_bytes(x: ops.Tensor):
        return ops.Tensor([total(x.shape[:1]) * x.dtype.itemsize], "uint8")

    assert check_shape_fn(as_bytes, lambda x: x[:1] or [0]).counterexample.dtypes == ["int16"]
    result = check_shape_fn(as_bytes, lambda x: [4 * sum(x[:1])], dtypes=["float32", "int32"])
    assert (result.status, "int32" in result.scope) == ("proved", True)


def test_the_function_is_not_blamed_for_a_dtype_that_it_cannot_see():
    @ops.operator
    def floats_only(x: ops.Tensor):
        require(x.dtype.kind == "f", "x must hold floats")
        return x

    result = check_shape_fn(floats_only, lambda x: x, max_rank=1)
    assert (result.status, "dtypes that the rule refuses" in result.scope) == ("proved", True)


@pytest.mark.parametrize("wrong_for", [int, float, bool, str, type(None)])
def test_each_member_of_a_union_is_tried(wrong_for):
    @ops.operator
    def kept(x: Vector, *, option: float | bool | Size | Literal["same"] | None):
        return x

    def function(x, option):
        return [x[0] + (type(option) is wrong_for and (wrong_for is not int or option == 77))]

    assert type(check_shape_fn(kept, function).counterexample.attrs["option"]) is wrong_for


def test_an_input_is_none_in_any_position():
    @ops.operator
    def last(x: Vector, bias: Vector | None, y: Vector):
        return y

    def function(x, bias, y):
        assert all(len(shape) == 1 for shape in (x, y, [0] if bias is None else bias))
        return y

    assert check_shape_fn(last, function, max_rank=1).status == "proved"
    wrong = check_shape_fn(last, lambda x, b, y: function(x, b, y) if b else function(y, b, x))
    assert (wrong.counterexample.absent, "None" in wrong.counterexample.reproducer) == ([1], True)


@pytest.mark.parametrize("mistake", [lambda: sys.exit(0), lambda: {}["typo"]])
def test_an_error_in_the_rule_is_no_pass(mistake):
    @ops.operator
    def broken(x: ops.Tensor):
        return mistake() if x.rank == 2 else x

    result = check_shape_fn(broken, lambda x: x)
    assert (result.status, "test_scopes.py" in result.reason) == ("unknown", True)


def test_a_misspelt_name_is_no_refusal():
    def repeat(data, repeats, axis):
        if repeats < 1:
            raise ValueEror  # noqa: F821
        return [data[0] * repeats]

    result = check_shape_fn("repeat", repeat, attrs={"axis": 0}, max_rank=1)
    assert (result.status, "ValueEror" in result.reason) == ("unknown", True)


def test_state_that_a_later_call_leaves_behind_is_noticed():
    seen = set()

    def cast(data, dtype):
        seen.add(len(data))
        return [1] if not data and 2 in seen else data

    assert check_shape_fn("cast", cast, attrs={"dtype": "int8"}).status == "unknown"


def test_a_rule_that_takes_another_branch_on_numbers_proves_nothing():
    @ops.operator
    def clipped(x: Vector):
        try:
            return x.like([min(int(x.shape[0]), 1000)])
        except TypeError:
            return x

    def function(x):
        (size,) = x
        return [size]

    assert check_shape_fn(clipped, function).status == "unknown"
