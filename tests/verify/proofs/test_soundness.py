"""Operators that a careless prover would call proved, or would refute without cause."""

from operator import setitem
from typing import Annotated

import pytest

from shapeproof import ops, verify
from shapeproof.codegen import Array, Local, loop, loops, when
from shapeproof.ops import Enumerated, Input, Integer, Tensor, operator
from shapeproof.shapes import FLOAT, ShapeError, Size, require, unknown

Vector = Annotated[Tensor, Input(rank=1)]
Matrix = Annotated[Tensor, Input(FLOAT, rank=2)]


def check(declared, name):
    return verify.check_operator(declared, checks=[name])[name]


def copying():
    @operator
    def copied(x: Tensor):
        return x.like(x.shape)

    return copied


def test_a_dtype_that_an_inner_rule_refuses_does_not_hide_the_others():
    @operator
    def shortened(x: Annotated[Tensor, Input(FLOAT, rank=1)]):
        return x.like([x.shape[0] - 1])

    @operator
    def maybe_shortened(x: Vector, *, shorten: bool):
        return shortened(x) if shorten else x

    found = check(maybe_shortened, "well-formed")
    assert (found.status, found.counterexample.shapes) == ("refuted", [[0]])


@pytest.mark.parametrize("name", verify.check_names(copying()))
def test_a_law_cannot_hide_behind_the_name_of_another_check(name):
    with pytest.raises(ValueError, match="a law cannot be named"):
        copying().law(name)


def test_a_law_without_a_name_is_not_dropped():
    with pytest.raises(TypeError, match="a law needs a name"):
        copying().law(lambda out, x: False)


def test_what_a_law_returns_after_yielding_is_part_of_it():
    @(copied := copying()).law("both")
    def _(out, x):
        yield out.rank == x.rank
        return out.rank == 0

    assert check(copied, "both").status == "refuted"


def test_a_law_that_states_nothing_is_not_proved():
    (copied := copying()).law("nothing")(lambda out, x: [size > 0 for size in out.shape[9:]])
    assert check(copied, "nothing").status == "unknown"


def test_two_empty_ranges_do_not_vouch_for_each_other():
    @operator
    def two_counts(x: Vector):
        return x.like([unknown("rows", 1, x.shape[0]), unknown("columns", 1, x.shape[0])])

    assert check(two_counts, "well-formed").counterexample.shapes == [[0]]


def test_a_range_does_not_vouch_for_the_requirement_that_it_rests_on():
    @operator
    def distinct(x: Vector):
        require(x.shape[0] >= 1, "x must not be empty")
        return x.like([unknown("count", 1, x.shape[0])])

    @operator
    def same(x: Vector):
        return x

    same.law("bounds the count")(lambda out, x: distinct(x).shape[0] <= out.shape[0])
    assert check(distinct, "well-formed").status == "proved"
    assert check(same, "bounds the count").counterexample.shapes == [[0]]


def test_a_value_that_was_not_enumerated_is_refused():
    @operator
    def cut(x: Tensor, *, keep: Annotated[int, Enumerated(lambda site: range(site.rank()))]):
        return x.like([size - (keep < 0) for size in x.shape[keep:]])

    assert check(cut, "well-formed").status == "proved"
    with pytest.raises(ShapeError, match=r"keep must be one of \[0, 1\], not -1"):
        ops.infer(cut, "int8[2, 0]", keep=-1)


def test_a_number_is_never_taken_for_a_code():
    @operator
    def pooled(x: Vector, *, window: Annotated[Size, Integer(low=0, codes=[0])]):
        return x.like([1 if isinstance(window, int) else x.shape[0] // window])

    assert check(pooled, "well-formed").status == "proved"


@pytest.mark.parametrize(
    "write", [Array.accumulate, lambda out, at, x: setitem(out, at, out[at] + x)]
)
@pytest.mark.parametrize("is_cleared", [False, True])
def test_adding_to_an_element_does_not_cover_it(write, is_cleared):
    @operator
    def row_sums(x: Matrix):
        return x.like(x.shape[:1])

    @row_sums.compute
    def _(out, x):
        with when(is_cleared | (x.shape[1] == 0)):
            out.fill(lambda _: 0)
        with loops(x.shape) as at:
            write(out, at[:1], x[at])

    found = check(row_sums, "covered")
    assert found.status == ("proved" if is_cleared else "refuted")
    assert is_cleared or "never initialises out[0]" in found.counterexample.problem


def test_an_element_that_is_made_from_another_is_covered():
    @operator
    def running_sums(x: Annotated[Tensor, Input(FLOAT, rank=1)]):
        return x.like([x.shape[0] + 1])

    @running_sums.compute
    def _(out, x):
        out[0] = 0
        with loop(x.shape[0]) as i:
            out[i + 1] = out[i] + x[i]

    assert check(running_sums, "covered").status == "proved"


def test_a_law_is_not_proved_for_dtypes_that_an_operator_in_it_refuses():
    @operator
    def halves_only(x: Annotated[Tensor, Input(FLOAT[:1])]):
        return x

    @operator
    def first(x: Annotated[Tensor, Input(FLOAT)], y: Annotated[Tensor, Input(FLOAT)]):
        return x

    first.law("fewer")(lambda out, x, y: halves_only(x).rank == out.rank)
    first.law("equal")(lambda out, x, y: ops.get("add")(x, y.like([])).rank == out.rank)
    assert check(first, "fewer").counterexample.dtypes[0] != "float16"
    assert len(set(check(first, "equal").counterexample.dtypes)) == 2


def test_a_local_cannot_pass_between_iterations_unseen():
    """It would look like each iteration's own, and threads would share the loop."""

    @operator
    def running_sums(x: Annotated[Tensor, Input(FLOAT, rank=1)]):
        return x

    @running_sums.compute
    def _(out, x):
        with loop(x.shape[0]) as i:
            with when(i == 0):
                total = Local(x[i] * 0)
            total.value = total.value + x[i]
            out[i] = total.value

    found = check(running_sums, "schedule")
    assert "outside the loop or branch that made it" in found.counterexample.problem
