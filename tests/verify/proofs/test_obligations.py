"""Each obligation, run alone, refutes an operator that is wrong in its own way."""

from dataclasses import replace
from typing import Annotated

import pytest

from shapeproof import ops, verify
from shapeproof.codegen import as_index, checked_index, compute, loop, when
from shapeproof.ops import Indices, Input, Integer, Tensor, operator
from shapeproof.shapes import NUMERIC, Size, per_axis, require, select
from shapeproof.verify.proofs.prover import prove_operator
from shapeproof.verify.scopes.domain import Domain
from shapeproof.verify.scopes.profiles import PROFILES

Vector = Annotated[Tensor, Input(rank=1)]
Positive = Annotated[Size, Integer(low=1)]


def check(declared, name):
    return verify.check_operator(declared, checks=[name])[name]


def refutation(declared, name):
    found = check(declared, name)
    assert found.status == "refuted"
    return found.counterexample


def every_other(size_of):
    @operator
    def halve(data: Vector):
        return data.like([size_of(data.shape[0])])

    halve.compute(lambda out, data: compute(out.shape, lambda at: data[2 * at[0]]))
    halve.reference(lambda data: data[::2])

    @halve.law("exact")
    def _(out, data):
        return (2 * out.shape[0] >= data.shape[0]) & (2 * out.shape[0] <= data.shape[0] + 1)

    return halve


def test_a_right_operator_is_proved():
    halve = every_other(lambda size: (size + 1) // 2)
    names = ["satisfiable", "well-formed", "in-bounds", "covered", "exact"]
    result = verify.check_operator(halve, checks=names)
    assert [check.status for check in result.checks] == ["proved"] * len(names)


def test_a_rule_one_too_large_reads_out_of_bounds():
    found = refutation(every_other(lambda size: size // 2 + 1), "in-bounds")
    assert found.shapes == [[0]]
    assert found.problem == "the kernel reads data[0], outside its shape [0]"
    assert (found.marked.reason, found.marked.positions) == ("out of range", [[0]])
    assert found.rule.endswith("[1]") and found.reference.endswith("[0]")


def test_a_rule_one_too_small_is_in_bounds_but_breaks_its_law():
    halve = every_other(lambda size: size // 2)
    assert check(halve, "in-bounds").status == "proved"
    found = refutation(halve, "exact")
    assert found.shapes == [[1]]
    assert found.rule.endswith("[0]") and "[1] = " in found.reference


def test_contradictory_requirements_prove_nothing():
    @operator
    def never(data: Vector):
        require(data.shape[0] % 4 == 2, "it must be twice an odd number")
        require(data.shape[0] % 2 == 1, "it must be odd")
        return data.like([data.shape[0] + 1])

    never.compute(lambda out, data: compute(out.shape, lambda at: data[at]))
    assert "no sizes meet the requirements" in refutation(never, "satisfiable").problem
    assert check(never, "in-bounds").status == "unknown"


def test_a_negative_size_is_not_well_formed():
    @operator
    def differences(data: Vector):
        return data.like([data.shape[0] - 1])

    found = refutation(differences, "well-formed")
    assert found.shapes == [[0]] and "-1 here" in found.problem


def test_a_requirement_does_not_excuse_an_earlier_division():
    @operator
    def parts(data: Vector, *, count: int):
        size = data.shape[0] // count
        require(count > 0, "count must be positive")
        return data.like([size])

    found = refutation(parts, "well-formed")
    assert found.attrs == {"count": 0} and "divides by zero" in found.problem


def test_an_element_that_is_never_written_is_not_covered():
    @operator
    def pairs(data: Vector):
        return data

    @pairs.compute
    def _(out, data):
        with loop(data.shape[0] // 2) as pair:
            out[2 * pair], out[2 * pair + 1] = data[2 * pair + 1], data[2 * pair]

    found = refutation(pairs, "covered")
    assert found.shapes == [[1]]
    assert (found.marked.reason, found.marked.positions) == ("unwritten", [[0]])


def test_a_write_that_values_decide_is_never_called_covered():
    @operator
    def positives(data: Annotated[Tensor, Input(NUMERIC, rank=1)]):
        return data

    @positives.compute
    def _(out, data):
        with loop(data.shape[0]) as i, when(data[i] > 0):
            out[i] = data[i]

    assert check(positives, "covered").status == "skipped"
    assert refutation(positives, "fuzz").kind == "unwritten output"


def test_an_int64_overflow_is_found():
    def strided(count):
        @operator
        def sample(data: Vector, *, step: Positive):
            return data.like([count(data.shape[0], step)])

        sample.compute(lambda out, data, *, step: compute(out.shape, lambda at: data[at[0] * step]))
        return sample

    found = refutation(strided(lambda size, step: (size + step - 1) // step), "no-overflow")
    assert found.shapes[0][0] + found.attrs["step"] - 1 == 2**63
    assert "does not fit int64" in found.problem
    careful = strided(lambda size, step: select(size == 0, 0, (size - 1) // step + 1))
    assert check(careful, "no-overflow").status == "proved"


@pytest.mark.parametrize("is_guarded", [False, True])
def test_an_index_from_a_tensor_needs_a_guard(is_guarded):
    @operator
    def lookup(table: Vector, indices: Indices):
        return table.like(indices.shape)

    @lookup.compute
    def _(out, table, indices):
        def element(at):
            safe = is_guarded and checked_index(indices[at], table.shape[0], at)
            return table[safe if is_guarded else as_index(indices[at])]

        return compute(out.shape, element)

    found = check(lookup, "in-bounds")
    assert found.status == ("proved" if is_guarded else "refuted")
    assert not is_guarded or found.counts["guarded_accesses"] > 0


def test_a_fault_beyond_the_bound_is_outside_the_stated_scope():
    def copy(extra):
        @operator
        def grow(data: Tensor):
            return data.like(per_axis(lambda size: size + extra(data), data.shape))

        grow.compute(lambda out, data: compute(out.shape, lambda at: data[at]))
        return grow

    assert check(copy(lambda data: 0), "in-bounds").scope == "any rank"
    sly = copy(lambda data: int(data.rank == 5))
    assert (check(sly, "in-bounds").status, check(sly, "in-bounds").scope) == (
        "proved",
        "rank <= 4",
    )
    assert verify.check_operator(sly, checks=["in-bounds"], profile="deep").status == "refuted"


def test_a_rule_that_branches_on_a_size_is_unknown_with_its_line():
    @operator
    def branching(data: Vector):
        return data if data.shape[0] > 2 else data.like([2])

    found = check(branching, "well-formed")
    assert found.status == "unknown" and "test_obligations.py:" in found.reason


def test_what_needs_our_kernel_is_skipped_without_one():
    @operator
    def outside(data: Vector):
        return data

    outside.kernel(lambda data: data.copy())
    result = verify.check_operator(outside, profile="quick")
    skipped = [check.name for check in result.checks if check.status == "skipped"]
    assert skipped == ["in-bounds", "covered", "no-overflow", "disjoint-writes", "schedule"]
    assert result["fuzz"].status == "passed" and "no reference" in result["fuzz"].reason


@pytest.mark.parametrize("name", ["add", "where", "tile"])
def test_operators_that_treat_axes_alike_are_proved_at_any_rank(name):
    found = check(name, "in-bounds")
    assert (found.status, found.scope) == ("proved", "any rank")


def test_a_refusal_that_shows_a_shape_does_not_cost_the_proof_at_any_rank():
    assert check("paddle.atan2", "in-bounds").scope == "any rank"


def test_as_many_operators_are_in_bounds_at_any_rank_as_the_readme_says():
    shallow = replace(PROFILES["quick"], max_rank=1)
    results = (verify.check_operator(x, checks=["in-bounds"], profile=shallow) for x in ops.names())
    assert sum(checks["in-bounds"].scope == "any rank" for checks in results) == 47


def test_the_reproducer_fails_while_the_fault_is_there():
    found = refutation(every_other(lambda size: size // 2 + 1), "in-bounds")
    with pytest.raises(AssertionError, match="in-bounds: the kernel reads data"):
        exec(found.reproducer)
    every_other(lambda size: (size + 1) // 2)
    exec(found.reproducer)


def test_ranks_above_the_bound_raise_no_false_alarm():
    @operator
    def required(data: Tensor):
        require(data.rank == 5, "five axes")
        return data

    @operator
    def declared(data: Annotated[Tensor, Input(rank=5)]):
        return data

    @operator
    def impossible(data: Vector):
        require(data.rank == 5, "five axes")
        return data

    assert check(required, "satisfiable").status == "unknown"
    assert check(declared, "satisfiable").scope == "rank <= 4; data of rank 5"
    assert check(impossible, "satisfiable").status == "refuted"


@pytest.mark.parametrize("faulty", [("int8", "uint32"), ("uint32", "int8"), ("float16", "int16")])
def test_a_fault_at_one_pair_of_dtypes_is_found(faulty):
    @operator
    def pair(
        one: Annotated[Tensor, Input(NUMERIC, rank=1)], other: Annotated[Tensor, Input(NUMERIC)]
    ):
        is_faulty = one.dtype == faulty[0] and other.dtype == faulty[1]
        return one.like([one.shape[0] - is_faulty])

    assert refutation(pair, "well-formed").dtypes == list(faulty)


def test_the_one_quotient_that_overflows_is_found():
    @operator
    def scaled(data: Vector, *, number: Size, by: Size):
        require(by != 0, "by must not be 0")
        return data.like([select(number // by > 0, 1, 0)])

    scaled.compute(lambda out, data: out.fill(lambda _: 0))
    assert refutation(scaled, "no-overflow").attrs == {"number": -(2**63), "by": -1}


def test_a_view_that_is_too_short_covers_nothing():
    @operator
    def longer(data: Annotated[Tensor, Input(rank=2)]):
        return data.like([data.shape[0] + 1, data.shape[1]])

    longer.compute(lambda out, data: out.view(*data.flat.shape).assign(data.flat))
    assert check(longer, "covered").status == "refuted"


def test_a_guard_may_divide_by_what_an_earlier_one_checked():
    (proof,) = prove_operator(Domain(ops.get("strided_set"), max_rank=2), ["schedule"])
    assert proof.status == "proved"
