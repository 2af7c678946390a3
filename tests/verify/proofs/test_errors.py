"""A statement that fails on a real call is refuted. One that differs on symbols is unknown."""

from contextlib import suppress
from typing import Annotated

import pytest

from shapeproof import verify
from shapeproof.codegen import compute, loop, scratch
from shapeproof.ops import Input, Integer, Real, Tensor, operator
from shapeproof.shapes import FLOAT, ShapeError, Size, broadcast, minimum, require

Vector = Annotated[Tensor, Input(rank=1)]


def check(declared, name="well-formed"):
    return verify.check_operator(declared, checks=[name])[name]


def copying():
    @operator
    def copied(x: Vector):
        return x

    copied.compute(lambda out, x: compute(out.shape, lambda at: x[at]))
    return copied


def test_a_typo_in_a_rule_is_refuted_once():
    @operator
    def flatten(x: Tensor):
        return x.like([x.no_such_method()])

    first, second = verify.check_operator(flatten, checks=["satisfiable", "well-formed"]).checks
    assert "the rule raises AttributeError" in first.counterexample.problem
    assert second.status == "unknown" and check(flatten).status == "refuted"


def test_a_typo_in_a_compute_is_refuted():
    (copied := copying()).compute(lambda out, x: x.no_such_method())
    assert "the compute raises AttributeError" in check(copied, "in-bounds").counterexample.problem


def test_a_typo_in_a_law_is_refuted():
    (copied := copying()).law("same")(lambda out, x: out.shap == x.shape)
    assert "the law raises AttributeError" in check(copied, "same").counterexample.problem


def test_a_law_that_fails_only_on_symbols_is_unknown():
    (copied := copying()).law("same")(lambda out, x: int(str(out.shape[0])) >= 0)
    assert check(copied, "same").status == "unknown"


def test_a_rule_that_catches_a_refusal_is_unknown():
    @operator
    def lenient(a: Vector, b: Vector):
        with suppress(ShapeError):
            return a.like(broadcast(a.shape, b.shape))
        return a.like([a.shape[0] - b.shape[0]])

    assert check(lenient).status == "unknown" and "it catches the refusal" in check(lenient).reason


def test_a_rule_that_only_rewords_a_refusal_is_proved():
    @operator
    def reworded(a: Vector, b: Vector):
        try:
            return a.like(broadcast(a.shape, b.shape))
        except ShapeError as error:
            raise error.within("the operands") from None

    assert check(reworded).status == "proved"


def test_a_rule_that_catches_the_refusal_of_a_dtype_is_proved_at_each():
    @operator
    def halves_only(x: Annotated[Tensor, Input(FLOAT[:1])]):
        return x

    @operator
    def lenient(x: Annotated[Tensor, Input(FLOAT, rank=1)]):
        with suppress(ShapeError):
            return halves_only(x)
        return x.like([-1])

    assert check(lenient).counterexample.dtypes == ["float32"]


@pytest.mark.parametrize("look", [int, bool, range, lambda size: max(size, 1)])
def test_code_that_asks_whether_a_size_is_known_is_unknown(look):
    def is_static(size):
        with suppress(TypeError):
            look(size)
            return True
        return False

    @operator
    def static_or_not(x: Vector):
        return x.like([x.shape[0] - is_static(x.shape[0])])

    (copied := copying()).law("vacuous")(lambda out, x: not is_static(x.shape[0]))
    assert check(static_or_not).status == check(copied, "vacuous").status == "unknown"


def test_a_size_that_is_passed_on_may_be_a_code():
    @operator
    def head(x: Vector, *, count: Annotated[Size, Integer(low=0, codes=[0])]):
        return x.like(x.shape if isinstance(count, int) else [minimum(count, x.shape[0])])

    @operator
    def as_long_as(a: Vector, b: Vector):
        return head(a, count=b.shape[0])

    as_long_as.law("no longer")(lambda out, a, b: out.shape[0] <= b.shape[0])
    assert check(as_long_as, "no longer").counterexample.shapes == [[1], [0]]
    assert check(as_long_as, "satisfiable").status == "proved"


def test_a_kernel_that_cannot_be_launched_is_not_proved():
    @(copied := copying()).compute
    def _(out, x):
        with loop(x.shape[0]) as i:
            scratch([i + 1], x.dtype)[i] = out[i] = x[i]

    assert "is needed at the launch" in check(copied, "schedule").counterexample.problem


def test_a_compute_beside_a_kernel_is_proved_too():
    (copied := copying()).kernel(lambda x: x.copy())
    assert "the compute alone" in check(copied, "in-bounds").scope
    copied.compute(lambda out, x: compute(out.shape, lambda at: x[at[0] + 1]))
    assert check(copied, "in-bounds").status == "refuted"


def test_a_typo_behind_a_requirement_is_refuted():
    @operator
    def differences(x: Vector, edges: Vector):
        require(edges.shape[0] == x.shape[0] + 1, "there must be one edge more")
        return x.like(x.shap)

    assert check(differences).counterexample.shapes == [[0], [1]]


@pytest.mark.parametrize("size", [lambda n: n - 1, lambda n: 6 // n])
def test_scratch_space_that_cannot_be_allocated_is_refuted(size):
    def kernel(out, x):
        scratch([size(x.shape[0])], "float32")
        return x

    (copied := copying()).compute(kernel)
    assert check(copied).counterexample.shapes == [[0]]


def test_a_compute_that_fails_only_at_a_dtype_which_it_never_reads():
    (copied := copying()).compute(lambda out, x: x & x)
    assert check(copied, "schedule").counterexample.dtypes == ["float16"]


@pytest.mark.parametrize(("high", "status"), [(1, "proved"), (2, "unknown"), (None, "unknown")])
def test_a_law_cannot_assume_the_range_of_a_float(high, status):
    @operator
    def dropout(x: Vector, *, rate: Annotated[float, Real(low=0, high=1)]):
        return x

    @operator
    def noise(x: Vector, *, rate: Annotated[float, Real(low=0, high=high)]):
        return x

    noise.law("lowers")(lambda out, x, *, rate: out.shape[0] == dropout(x, rate=rate).shape[0])
    assert check(noise, "lowers").status == status
