"""Large sizes, and the bound on the work of a case."""

from dataclasses import replace
from itertools import chain
from typing import Annotated

import numpy as np
import pytest

from shapeproof import ops, verify
from shapeproof.codegen import arithmetic, compute, reduce
from shapeproof.shapes import Size, require
from shapeproof.verify.fuzzing import work
from shapeproof.verify.fuzzing.calls import Generator
from shapeproof.verify.fuzzing.choices import Choices
from shapeproof.verify.fuzzing.data import fill
from shapeproof.verify.fuzzing.sizes import SIZES, LargeSizes
from shapeproof.verify.fuzzing.tally import Tally
from shapeproof.verify.judging.faults import Fault
from shapeproof.verify.judging.outcomes import Verdict
from shapeproof.verify.judging.trials import Trial
from shapeproof.verify.results.stored import call_of
from shapeproof.verify.scopes.domain import Domain
from shapeproof.verify.scopes.profiles import Profile

Matrix = Annotated[ops.Tensor, ops.Input("float32", rank=2)]
BRIEF = Profile(max_rank=2, cases=10, optimised=0, has_large_case=False)


@ops.operator
def copied(x: Matrix):
    return x.like(x.shape)


@ops.operator
def product(a: Matrix, b: Matrix):
    require(a.shape[1] == b.shape[0], "the inner sizes must agree")
    return a.like([a.shape[0], b.shape[1]])


@ops.operator
def pairs(x: Matrix):
    require((x.shape[0] == 3) & (x.shape[1] % 2 == 0), "it needs three rows of pairs")
    return x.like(x.shape)


@ops.operator
def window(x: Matrix, *, side: Annotated[Size, ops.Integer(low=1, high=1000)]):
    return x.like(x.shape)


copied.reference(lambda x: x, validates=False)
window.compute(
    lambda out, x, side: compute(
        x.shape, lambda at: reduce(arithmetic.maximum, 0, [side] * 2, lambda _: x[at])
    )
)


def shapes_tried(operator, seconds=lambda shapes: 0.0):
    """Returns the shapes of all the stages, for a kernel that passes in that time."""
    domain, pick = Domain(operator), Choices(0)
    generator, tally = Generator(domain), Tally(domain)
    for _ in range(8):
        tally.add(fill(operator, generator.valid(pick, "full"), pick), Verdict("valid"))
    for stage in LargeSizes(generator, tally, pick).stages(is_thorough=True):
        for example in stage:
            assert generator.accepts(example.call)
            tally.add(example, Verdict("valid", seconds=seconds(example.call.shapes)))
    return [call.shapes for call in tally.compared_calls], tally.left_out()


def test_each_size_of_a_product_is_large_alone_and_with_the_others():
    shapes, left_out = shapes_tried(product)
    triples = [(*a, b[1]) for a, b in shapes]
    for axis in range(3):
        assert {sizes[axis] for sizes in triples} >= {*SIZES, 4095, 4096, 4097, 8193}
    for least in (32, 64, 128):
        above = {tuple(least < size < 3 * least for size in sizes) for sizes in triples}
        assert {key for key in above if sum(key) > 1} == {
            (1, 1, 0),
            (1, 0, 1),
            (0, 1, 1),
            (1, 1, 1),
        }
    assert all(sorted(sizes)[1] <= 3 for sizes in triples if max(sizes) > 256) and not left_out


def test_sizes_that_the_rule_refuses_are_left_out():
    shapes, _ = shapes_tried(pairs)
    assert {x[1] for (x,) in shapes} >= {size for size in SIZES if size % 2 == 0}


def test_an_axis_stops_growing_once_it_is_too_much_work_and_a_pass_says_so():
    shapes, left_out = shapes_tried(copied, lambda shapes: (shapes[0][0] / 1000) ** 2)
    assert np.max(shapes, axis=(0, 1)).tolist() == [1025, 8193] and "take too long" in left_out


def test_a_pass_states_what_it_tried_with_the_sizes_of_the_user():
    check = verify.check_kernel(copied, np.copy, valid_only=True, profile=BRIEF, sizes=[9000])
    assert (check.status, check.scope) == ("passed", "rank <= 4; valid calls only")
    assert check.coverage.largest == {"x": [9000, 9000]} and "dense" in check.coverage.layouts
    with pytest.raises(ValueError, match="sizes must list integers"):
        verify.check_kernel(copied, np.copy, sizes=9000)


def test_an_input_states_sizes_of_its_own_and_a_pass_names_those_that_are_invalid():
    @ops.operator
    def even(x: Annotated[ops.Tensor, ops.Input("float32", rank=1, sizes=[77, 9000])]):
        require(x.shape[0] % 2 == 0, "it must be even")
        return x.like(x.shape)

    check = verify.check_kernel(even, np.copy, valid_only=True, profile=BRIEF)
    assert check.coverage.largest == {"x": [9000]} and "a size of 77 was" in check.reason


def test_a_fault_past_one_block_shrinks_to_its_edge_with_a_short_reproducer():
    def kernel(x):
        return x * (np.arange(x.shape[1]) < 1024)

    found = verify.check_kernel(
        copied, lambda x: kernel(x).astype(x.dtype), valid_only=True, profile=BRIEF
    ).counterexample
    assert found.shapes == [[1, 1025]] and len(found.values[0]) == 251
    assert kernel(*found.inputs)[0, -1] != found.inputs[0][0, -1]


def test_a_call_with_too_many_iterations_is_left_out():
    limit = work.WorkLimit(Generator(Domain(window)), Trial(window))
    calls = (call_of(window, [shape], ["float32"], {"side": 980}) for shape in [(2, 2), (60, 60)])
    assert list(map(limit.allows, calls)) == [True, False]


@pytest.mark.parametrize(
    ("seconds", "is_hang"), [(lambda n: n**2 / 1e5, False), (lambda n: 9 * (n > 255), True)]
)
def test_a_kernel_that_is_slow_is_told_from_one_that_hangs(seconds, is_hang):
    class Timed(Trial):
        def judge(self, example):
            taken = seconds(example.call.shapes[0][1])
            return (
                Verdict(fault=Fault("hang", "")) if taken > 2 else Verdict("valid", seconds=taken)
            )

    limit = work.WorkLimit(Generator(Domain(copied)), trial := Timed(copied))
    example = fill(copied, call_of(copied, [(2, 980)], ["float32"], {}), Choices(0))
    _, verdict = limit.settled(example, trial.judge(example))
    assert (verdict.fault is not None) == is_hang
    assert limit.allows(replace(example.call, shapes=((1, 2000),))) == is_hang


@pytest.mark.parametrize("seed", range(3))
def test_a_long_axis_gets_terms_of_one_sign_and_a_late_spike_in_each_dtype(seed):
    @ops.operator(floats="summed")
    def row_sums(x: Annotated[ops.Tensor, ops.Input(["float16", "bfloat16"], rank=2)]):
        return x.like(x.shape[:1])

    domain, pick = Domain(row_sums), Choices(seed)
    generator, tally, reached = Generator(domain), Tally(domain), set()
    for dtype in row_sums.signature.inputs[0].spec.dtypes:
        tally.add(fill(row_sums, generator.valid(pick, "full", dtype), pick), Verdict("valid"))
    for example in chain.from_iterable(LargeSizes(generator, tally, pick).stages(True)):
        tally.add(example, Verdict("valid"))
        (x,) = example.arrays
        if x.shape[1] > 8192 and x.flat[:4096].max() < 10:
            reached.add((x.dtype.name, "spike" if x.max() > 100 else bool(x.min() >= 0)))
    assert reached >= {(x, y) for x in ("float16", "bfloat16") for y in ("spike", True)}
