"""A slice of a symbolic size is Python's own."""

from itertools import product

from shapeproof.shapes import Size, evaluate, parse_size, python_slice


def test_a_slice_takes_the_positions_that_python_takes():
    names = ("size", "begin", "end", "step")
    found = python_slice(*(Size(parse_size(name)) for name in names))
    for numbers in product(range(4), range(-5, 6), range(-5, 6), (-3, -1, 1, 2)):
        size, begin, end, _ = numbers
        start, step, length = (
            evaluate(x.expression, dict(zip(names, numbers, strict=True))) for x in found
        )
        assert range(start, start + length * step, step) == range(size)[begin:end:step]
