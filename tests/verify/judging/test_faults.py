"""Each comparison of the fuzzer, run alone, refutes an operator that is wrong in its own way."""

from typing import Annotated

import numpy as np
import pytest

from shapeproof import ops, verify
from shapeproof.codegen import compute, guard
from shapeproof.ops import Input, Integer, Tensor, operator
from shapeproof.ops.calls import Call
from shapeproof.shapes import FLOAT, Size, product, require, unknown
from shapeproof.verify.fuzzing.data import Example
from shapeproof.verify.judging.tolerance import Tolerance
from shapeproof.verify.judging.trials import Trial

Vector = Annotated[Tensor, Input(rank=1)]
Positive = Annotated[Size, Integer(low=1)]


def fuzz(declared, name="fuzz", **options):
    return verify.check_operator(declared, checks=[name], **options)[name]


def refutation(declared, name="fuzz"):
    found = fuzz(declared, name)
    assert found.status == "refuted"
    return found.counterexample


def mirror(rule=lambda data: data, index=lambda size, i: size - 1 - i, reference=None):
    @operator
    def backwards(data: Vector):
        return rule(data)

    @backwards.compute
    def _(out, data):
        return compute(out.shape, lambda at: data[index(data.shape[0], at[0])])

    @backwards.reference
    def _(data):
        (_,) = data.shape
        return reference(data) if reference else data[::-1]

    return backwards


def at_least_two(data):
    require(data.shape[0] >= 2, "it needs two elements")
    return data


def refusing_short_ones(data):
    return np.concatenate([data[:0:-1], data[[0]]]) if data[1] is not None else None


def test_a_right_operator_passes():
    found = fuzz(mirror())
    assert (found.status, found.reason) == ("passed", "") and found.cases >= 200


def test_a_reference_may_work_in_place():
    def in_place(data):
        data[:] = data[::-1].copy()
        return data

    assert fuzz(mirror(reference=in_place), profile="quick").status == "passed"


def test_wrong_values_in_a_right_shape():
    found = refutation(mirror(index=lambda size, i: i))
    assert (found.kind, found.shapes) == ("wrong value", [[2]])
    assert found.inputs[0][0] != found.inputs[0][1]
    assert found.marked.positions == [[0], [1]]


def test_a_read_out_of_bounds():
    found = refutation(mirror(index=lambda size, i: size - i))
    assert (found.kind, found.shapes) == ("memory fault", [[1]]) and "data" in found.problem


@pytest.mark.parametrize(("size", "smallest"), [(lambda n: n + 1, 0), (lambda n: n - n % 2, 1)])
def test_a_rule_one_too_large_or_too_small(size, smallest):
    found = refutation(mirror(rule=lambda data: data.like([size(data.shape[0])])))
    assert (found.kind, found.shapes) == ("wrong shape", [[smallest]])
    assert found.rule.endswith(f"[{size(smallest)}]")


def test_a_wrong_dtype():
    found = refutation(mirror(reference=lambda data: data[::-1].astype("complex64")))
    assert found.kind == "wrong dtype" and "complex64" in found.problem


def test_a_rule_that_refuses_a_valid_call():
    found = refutation(mirror(rule=at_least_two))
    assert (found.kind, found.shapes) == ("valid call refused", [[0]])
    assert found.rule == "refuses: it needs two elements"


def test_a_rule_that_accepts_an_invalid_call():
    found = refutation(mirror(reference=refusing_short_ones))
    assert (found.kind, found.shapes) == ("invalid call accepted", [[0]])
    assert found.reference.startswith("refuses: IndexError")
    assert fuzz(mirror(rule=at_least_two, reference=refusing_short_ones)).status == "passed"


def test_a_rule_that_differs_on_symbols():
    def sly(data):
        return data if isinstance(data.shape[0].value, int) else data.like([data.shape[0] // 2])

    found = refutation(mirror(rule=sly))
    assert (found.kind, found.shapes) == ("inconsistent rule", [[1]])


def test_a_rule_or_a_compute_that_raises_names_its_line():
    for broken in (mirror(rule=lambda data: data.shape[1]), mirror(index=lambda size, i: i.nope)):
        found = refutation(broken)
        assert found.kind == "error" and "test_faults.py:" in found.problem


def test_a_size_outside_its_bounds():
    @operator
    def nonzero(data: Vector):
        return data.like([unknown("count", 0, data.shape[0] // 2)])

    nonzero.reference(lambda data: data[data.reshape(len(data)) != 0])
    found = refutation(nonzero)
    assert (found.kind, found.shapes) == ("wrong shape", [[1]]) and "count <= 0" in found.problem


def test_a_law_on_values():
    rotate = mirror(index=lambda size, i: (i + 1) % size, reference=lambda data: np.roll(data, -1))
    rotate.value_law("twice")(lambda data: (ops.run(rotate, ops.run(rotate, data)), data))
    assert fuzz(rotate, profile="quick").status == "passed"
    found = refutation(rotate, "twice")
    assert (found.kind, found.shapes) == ("broken law", [[3]])


@pytest.mark.parametrize(("floats", "status"), [("exact", "refuted"), ("rounded", "passed")])
def test_rounding_is_a_fault_unless_it_is_declared(floats, status):
    @operator(floats=floats)
    def third(data: Annotated[Tensor, Input(FLOAT[1:])]):
        return data

    third.kernel(lambda data: data * data.dtype.type(1 / 3))
    third.reference(lambda data: data / 3)
    found = fuzz(third, profile="quick")
    assert found.status == status
    assert status == "passed" or "floats='rounded'" in found.counterexample.problem


def test_too_few_valid_cases_are_unknown():
    def passing_over(data):
        raise NotImplementedError

    found = fuzz(mirror(reference=passing_over), profile="quick")
    assert found.status == "unknown" and "too few" in found.reason


def test_valid_calls_are_found_where_random_ones_never_fit():
    @operator
    def picky(left: Tensor, right: Annotated[Tensor, Input(rank=2)], *, factor: Positive):
        require(product(left.shape) == product(right.shape), "the counts must be equal")
        require(right.shape[0] % (factor * factor) == 0, "the factor must divide twice")
        require((factor > 1) & (right.shape[1] % 7 == 3), "a narrow window")
        return left

    picky.kernel(lambda left, right, factor: left.copy())
    coverage = fuzz(picky, profile="quick").coverage
    assert coverage.valid > 0.5 and coverage.empty < 0.3
    assert all(seen.held and seen.failed for seen in coverage.requirements.values())


@pytest.mark.parametrize(("name", "seed"), [("sparse_fill_empty_rows", 2), ("sparse_reshape", 5)])
def test_a_check_of_values_behind_other_checks_is_seen_to_fail(name, seed):
    coverage = fuzz(name, seed=seed).coverage
    assert all(seen.held and seen.failed for seen in coverage.requirements.values())


def test_a_missing_check_of_values_behind_another_check():
    @operator
    def tickets(data: Annotated[Tensor, Input(["int64"], rank=1)]):
        return data

    @tickets.compute
    def _(out, data):
        def checked(at):
            guard((data[at] >= 1000) & (data[at] < 2000), "not a ticket")
            return data[at]

        out.fill(checked)

    @tickets.values
    def _(generator, data):
        return [np.sort(generator.integers(1000, 2000, data.shape))]

    @tickets.reference
    def _(data):
        if data.ndim != 1 or (data // 1000 != 1).any() or (np.diff(data) < 0).any():
            raise ValueError("not tickets in order")
        return data

    assert refutation(tickets).kind == "invalid call accepted"


def test_the_cases_are_varied():
    first = fuzz("tile").coverage
    assert list(first.ranks) == list("01234") and len(first.dtypes) == 13
    assert all(first.sizes.values()) and first.optimised >= 6
    assert first.invalid > 0 and 0 < first.empty < 0.3


def test_the_second_run_does_not_overwrite_the_first():
    """Both runs use one region of memory, from its two ends."""
    call = Call(((50_000,),), (np.dtype("float32"),), (("axis", 0),))
    with Trial(ops.get("reverse")) as trial:
        ((_, verdict),) = trial.judge_all([Example(call, (np.arange(50_000, dtype="float32"),))])
    assert (verdict.validity, verdict.fault) == ("valid", None)


@pytest.mark.parametrize(("dtype", "rows"), [("float32", 100), ("float64", 50)])
def test_a_long_running_sum_may_round_but_not_lose_a_term(dtype, rows):
    x, y = np.full((rows, 1), 3, dtype), np.ones(40, dtype)
    terms = np.sqrt(x - y).ravel()
    wanted = np.array([np.float64(terms[0]) * terms.size], dtype)
    running = np.cumsum(terms)
    assert abs(running[-1] - wanted) > 64 * np.finfo(dtype).eps * wanted
    assert not Tolerance("summed", [x, y]).differs(running[-1:], wanted).any()
    assert Tolerance("summed", [x, y]).differs(running[-2:-1], wanted).all()


def test_a_sum_of_small_integers_gets_no_allowance_for_its_length():
    row, wanted = np.ones((1, 4000), "float32"), np.array([[4000]], "float32")
    assert Tolerance("summed", [row, row.T]).differs(wanted - 1, wanted).all()
