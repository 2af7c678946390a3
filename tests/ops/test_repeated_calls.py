"""A repeated call is served without its checks only if it is surely the same call."""

import weakref
from typing import Annotated

import numpy as np

from shapeproof import ops
from shapeproof.codegen import arithmetic, compute


class Formula(ops.Kind):
    def parse(self, value):
        return value

    def structures(self, site):
        return [arithmetic.negative]


def test_a_function_that_is_defined_again_is_another_attribute(monkeypatch):
    @ops.operator
    def mapped(x: ops.Tensor, *, formula: Annotated[object, Formula()]):
        return x.like(x.shape)

    mapped.compute(lambda out, x, formula: compute(out.shape, lambda at: formula(x[at])))
    for step in (1, 2):

        def moved(value, step=step):
            return value + step

        moved.__qualname__ = "moved"  # as in a notebook's cell that is run twice
        monkeypatch.setitem(globals(), "moved", moved)
        assert ops.run(mapped, np.zeros(1), formula=moved).tolist() == [step]


def test_a_proxy_is_not_taken_for_its_array():
    data = np.arange(4.0)
    for given in (data, weakref.proxy(data)):
        assert ops.run("add", given, data).tolist() == [0, 2, 4, 6]
