"""The solver that queries share, and the nodes that they are made of."""

import copy
import pickle

import pytest
import z3

from shapeproof.shapes.symbolic import nodes, solver

n = nodes.symbol("n")


def test_an_interrupted_query_is_not_assumed_by_the_next(monkeypatch):
    def interrupted(_):
        raise KeyboardInterrupt

    assert solver.solve([nodes.Less(n, 7001)]).verdict == "sat"
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(z3.Solver, "check", interrupted)
        solver.solve([nodes.Less(n, -7002)])
    assert solver.solve([nodes.Equal(n, 7003)]) == ("sat", {"n": 7003})
    assert solver.solve([nodes.Equal(n, 7004)]) == ("sat", {"n": 7004})


def test_equal_nodes_are_one_object_however_they_are_made():
    size = nodes.Max(nodes.FloorDiv(n, 2), 1)
    nodes.Node.__new__.cache_clear()
    others = [
        nodes.Max(1, nodes.FloorDiv(n, 2)),
        pickle.loads(pickle.dumps(size)),
        copy.deepcopy(size),
        nodes.Max(nodes.FloorDiv(nodes.symbol("m"), 2), 1).subs(nodes.symbol("m"), n),
    ]
    assert all(other is size for other in others)
    assert size != nodes.Min(nodes.FloorDiv(n, 2), 1)
