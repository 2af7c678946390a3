"""Strategies for users' own Hypothesis tests."""

from typing import Annotated

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, find, given, settings

from shapeproof import ops
from shapeproof.shapes import ShapeError, Size, product, require
from shapeproof.verify.strategies import Arguments, calls

Images = Annotated[ops.Tensor, ops.Input(rank=4)]
Positive = Annotated[Size, ops.Integer(low=1)]
SEEDED = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)


@ops.operator
def shuffle(x: Images, *, r: Positive):
    require(x.shape[1] % (r * r) == 0, "r*r must divide the channels")
    return x.like([x.shape[0], x.shape[1] // (r * r), x.shape[2] * r, x.shape[3] * r])


@ops.operator
def view_as(x, other):
    require(product(x.shape) == product(other.shape), "the products must be equal")
    return x.like(other.shape)


@ops.operator
def convolve(x: Images, weights: Images, *, stride: Positive, dilation: Positive, groups: Positive):
    require(x.shape[1] == weights.shape[1] * groups, "the channels must agree")
    require(weights.shape[0] % groups == 0, "the groups must divide the filters")
    steps = []
    for size, window in zip(x.shape[2:], weights.shape[2:], strict=True):
        reach = (window - 1) * dilation + 1
        require((window >= 1) & (reach <= size), "the window must fit")
        steps.append((size - reach) // stride + 1)
    return x.like([x.shape[0], weights.shape[0], *steps])


def divides(x, r):
    return x.ndim == 4 and r >= 1 and x.shape[1] % (r * r) == 0


def fits(x, weights, stride, dilation, groups):
    if (x.ndim, weights.ndim) != (4, 4) or min(stride, dilation, groups) < 1:
        return False
    windows = zip(x.shape[2:], weights.shape[2:], strict=True)
    do_windows_fit = all(0 <= (window - 1) * dilation < size for size, window in windows)
    return do_windows_fit and x.shape[1] == weights.shape[1] * groups and len(weights) % groups == 0


def sample(strategy, count=100):
    seen = []

    @settings(SEEDED, max_examples=count, phases=[Phase.generate])
    @given(strategy)
    def collect(call):
        seen.append(call)

    collect()
    return seen


def holding(condition, seen):
    return [call for call in seen if condition(*call.inputs, **call.attrs)]


def smallest(strategy, condition):
    found = find(strategy, lambda call: condition(*call.inputs, **call.attrs), settings=SEEDED)
    return [array.shape for array in found.inputs], found.attrs


@pytest.mark.parametrize(
    ("operator", "is_valid", "is_hard"),
    [
        (shuffle, divides, lambda x, r: r > 1 and x.size),
        (view_as, lambda x, y: x.size == y.size, lambda x, y: x.size > 1 and x.shape != y.shape),
        (convolve, fits, lambda x, w, dilation, **_: x.size and dilation > 1 and w.shape[2] > 1),
    ],
    ids=["divisible", "equal products", "windows"],
)
def test_calls_are_valid_or_invalid_as_asked_and_not_only_trivial(operator, is_valid, is_hard):
    valid = sample(calls(operator))
    assert len(holding(is_valid, valid)) == len(valid) == 100
    assert len(holding(is_hard, valid)) >= 5
    assert any(call.inputs[0].size == 0 for call in valid)
    invalid = sample(calls(operator, valid=False), 40)
    assert len(invalid) == 40 and not holding(is_valid, invalid)


def test_calls_shrink():
    assert smallest(calls(shuffle), lambda x, r: r > 1 and x.size) == ([(1, 4, 1, 1)], {"r": 2})
    wide = smallest(calls("tile"), lambda x, reps: x.ndim > 1 and x.shape[1] > 4)
    assert wide == ([(1, 5)], {"reps": []})
    shapes, _ = smallest(calls(view_as), lambda x, y: x.size > 1 and x.ndim != y.ndim)
    assert [np.prod(shape) for shape in shapes] == [2, 2]


def test_values_are_valid_too():
    for call in sample(calls("gather"), 40):
        ops.run("gather", *call.inputs, **call.attrs)
    for call in sample(calls("gather", valid=False), 40):
        with pytest.raises(ShapeError):
            ops.run("gather", *call.inputs, **call.attrs)


def test_the_domain_can_be_narrowed():
    options = {"dtypes": ["int8"], "attrs": {"reps": [2]}, "max_rank": 2, "max_elements": 20}
    for call in sample(calls("tile", **options), 30):
        (x,) = call.inputs
        assert (x.dtype, call.attrs) == ("int8", {"reps": [2]}) and x.ndim <= 2 and x.size <= 10
    with pytest.raises(ShapeError, match="unknown attribute 'rep'; did you mean 'reps'"):
        calls("tile", attrs={"rep": [2]})


def test_a_domain_with_no_such_call_is_an_error():
    with pytest.raises(ShapeError, match=r"found no valid call of tile .*reps pinned"):
        calls("tile", attrs={"reps": [0]})
    with pytest.raises(ShapeError, match="found no invalid call of cast"):
        calls("cast", valid=False)


def test_a_failing_call_is_shown_as_code():
    @settings(SEEDED, phases=[Phase.generate])
    @given(calls("tile", dtypes=["int8"], attrs={"reps": [2]}))
    def fails(call):
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError) as caught:
        fails()
    shown = caught.value.__notes__[0].partition("call=")[2].rpartition(",")[0]
    assert eval(shown, {"np": np, "Arguments": Arguments}).attrs == {"reps": [2]}
