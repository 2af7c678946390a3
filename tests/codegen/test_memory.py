"""The memory of a large output is used again, but never while anything can still see it."""

import numpy as np
import pytest

from shapeproof.codegen import memory
from shapeproof.shapes import DType, ShapeError

LARGE = 40 << 20


def allocate(size=LARGE):
    return memory.allocate("out", (size // 4,), DType("float32"))


@pytest.fixture(autouse=True)
def nothing_kept():
    yield
    memory._freed.clear()


def test_a_freed_block_is_kept_for_the_next_output():
    first = allocate()
    address = first.ctypes.data
    assert address % 64 == 0 and not memory._freed
    del first
    assert len(memory._freed) == 1
    assert allocate(LARGE - 4096).ctypes.data == address


@pytest.mark.parametrize(
    "view",
    [lambda x: x[5:][::2], lambda x: x.view("u1").reshape(2, -1), memoryview, np.from_dlpack],
)
def test_a_view_keeps_its_block_from_the_next_output(view):
    held = view(allocate())
    assert not memory._freed
    assert not np.shares_memory(np.asarray(held), allocate())


def test_a_block_that_is_too_small_is_not_used():
    allocate()
    assert allocate(LARGE + 4096).nbytes == LARGE + 4096


def test_only_a_few_blocks_of_a_limited_size_are_kept():
    allocate(300 << 20)
    assert not memory._freed
    outputs = [allocate() for _ in range(5)]
    outputs.clear()
    assert len(memory._freed) == 2


def test_an_output_that_does_not_fit_is_refused():
    with pytest.raises(ShapeError, match="cannot allocate out"):
        allocate(1 << 60)
