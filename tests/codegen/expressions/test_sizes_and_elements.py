"""A size that meets an element is never cut to the element's dtype."""

import operator

import numpy as np
import pytest

from shapeproof.codegen import Function, Local, as_value, compute, placeholder, where
from shapeproof.shapes import DType, ShapeError


def run(element, data, checked=True):
    """`element(value, position, length)` at each position of a vector."""
    a = placeholder("a", ["n"], data.dtype)
    result = compute(a.shape, lambda at: element(a[at], at[0], a.shape[0]))
    return Function([a], result, checked)(data)


@pytest.mark.parametrize("compare", [operator.lt, operator.ge, operator.eq])
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "uint64", "float16", "bfloat16"])
def test_a_comparison_is_exact(dtype, compare):
    data = np.resize(np.array([0, 1, 3, 2048, -1]).astype(DType(dtype)), 2200)
    pairs = [(value, position - 100) for position, value in enumerate(data.tolist())]
    found = run(lambda value, position, _: compare(value, position - 100), data)
    assert found.tolist() == [compare(value, size) for value, size in pairs]
    found = run(lambda value, position, _: compare(position - 100, value), data)
    assert found.tolist() == [compare(size, value) for value, size in pairs]


def stored(value, position, _):
    local = Local(value)
    local.value = position + 1
    return local.value


@pytest.mark.parametrize("checked", [True, False])
@pytest.mark.parametrize(("dtype", "largest"), [("int8", 127), ("float16", 65504)])
@pytest.mark.parametrize(
    "element",
    [
        lambda value, _, length: value + length,
        lambda value, _, length: where(value == 0, length, value),
        stored,
    ],
)
def test_any_other_use_refuses_a_size_that_does_not_fit(element, dtype, largest, checked):
    assert run(element, np.zeros(largest, dtype), checked)[-1] == largest
    with pytest.raises(ShapeError, match=f"the size {largest + 1} cannot be held by the {dtype}"):
        run(element, np.zeros(largest + 1, dtype), checked)


def test_an_unsigned_element_refuses_a_negative_size():
    with pytest.raises(ShapeError, match="the size -1 cannot be held by the uint64"):
        run(lambda value, position, _: value / (position - 1), np.ones(1, "uint64"))


def test_a_branch_that_is_not_taken_refuses_nothing():
    def first_few(value, position, _):
        return where(position < 100, position, value)

    assert run(first_few, np.zeros(300, "int8")).sum() == sum(range(100))


def test_a_cast_wraps_on_purpose():
    found = run(lambda _, position, __: as_value(position).cast("int8"), np.zeros(300))
    assert np.array_equal(found, np.arange(300).astype("int8"))
