"""Strings and lists of plain values, which are sampled."""

import pytest

from shapeproof import ops, verify
from shapeproof.shapes import ShapeError


def test_a_string_is_sampled_with_the_words_of_its_rule():
    @ops.operator
    def shrink(x: ops.Tensor, *, mode: str = "keep") -> ops.Tensor:
        return x.like([size - (mode in ("less", "fewer")) for size in x.shape])

    result = verify.check_operator(shrink, checks=["well-formed"], profile="quick")
    assert result.status == "refuted"


def test_the_scope_says_that_lists_are_sampled():
    @ops.operator
    def bucket(x: ops.Tensor, *, edges: list[float]) -> ops.Tensor:
        return x.like([*x.shape, len(edges) + 1])

    proof = verify.check_operator(bucket, checks=["well-formed"], profile="quick")["well-formed"]
    assert proof.status == "proved"
    assert "a sample list of each length <= 3" in proof.scope
    assert str(ops.infer(bucket, "float32[N]", edges=[0, 0.5]).outputs[0]) == "float32[N, 3]"


@pytest.mark.parametrize(
    ("kind", "value"),
    [(ops.Text(), 1), (ops.ListOf(str), "ab"), (ops.ListOf(str), [1]), (ops.ListOf(int), [0.5])],
)
def test_a_value_of_another_type_is_refused(kind, value):
    with pytest.raises(ShapeError, match="expected a"):
        kind.parse(value)
