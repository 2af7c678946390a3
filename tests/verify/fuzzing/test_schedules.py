"""Faults in the lowering, which no proof sees: the fuzzer must reach each path to find them."""

from dataclasses import replace

import pytest

from shapeproof import ops, verify
from shapeproof.codegen import ir, kernel
from shapeproof.codegen.llvm import blas, lanes, lowering, streaming, tiles
from shapeproof.codegen.rewriting import actions
from shapeproof.ops import execution
from shapeproof.verify.fuzzing.campaign import Campaign
from shapeproof.verify.judging.trials import Trial
from shapeproof.verify.scopes.domain import Domain
from shapeproof.verify.scopes.profiles import PROFILES


@pytest.fixture(autouse=True)
def no_kernel_of_an_earlier_test():
    """Faulty kernels are only ever built in the sandbox, so none outlives its test."""
    execution._checked.cache_clear()
    execution._runner.cache_clear()
    execution._compile.cache_clear()


def first_failure(name, seed=0, builds=1):
    """With no random calls, and by default one optimised build a schedule, as in "quick"."""
    declared = ops.get(name)
    with Trial(declared) as trial:
        trial.seconds = 20
        profile = replace(PROFILES["quick"], cases=0, optimised=builds)
        found = Campaign(Domain(declared, 2), trial, profile, seed).failures()
        return next((failure.example for failure in found), None)


def plant_in_text(monkeypatch, right, wrong):
    def lower(program, checked):
        lowered = lowering.lower(program, checked)
        return replace(lowered, text=lowered.text.replace(right, wrong))

    monkeypatch.setattr(kernel, "lower", lower)


@pytest.mark.parametrize("name", ["transpose", "paddle.matmul"])
def test_nothing_fails_without_a_fault(name):
    assert first_failure(name) is None


def test_whole_vectors_are_reached(monkeypatch):
    load = lanes.load_vector

    def zeros_if_whole(code, kind, pointer, mask):
        return load(code, kind, pointer, mask) if mask else lanes.Register(kind, "zeroinitializer")

    for module in (lanes, tiles):
        monkeypatch.setattr(module, "load_vector", zeros_if_whole)
    for name in ("transpose", "cinn.mul_base", "add"):
        assert first_failure(name).optimised


def test_tails_are_reached(monkeypatch):
    plant_in_text(monkeypatch, "icmp ult <", "icmp ule <")
    for name in ("cinn.mul_base", "collapse_sum_to", "add"):
        assert first_failure(name).optimised


@pytest.mark.parametrize("step", [1, 2, -1])
def test_the_copies_for_usual_steps_are_reached(monkeypatch, step):
    statement = lowering.Lowering.statement

    def without_that_copy(self, part):
        is_that = isinstance(part, ir.If) and part.condition.condition.args[-1] == step
        statement(self, replace(part, body=()) if is_that else part)

    monkeypatch.setattr(lowering.Lowering, "statement", without_that_copy)
    assert step in first_failure("strided_slice").call.plain_attrs["strides"]


def test_threads_are_reached(monkeypatch):
    plant_in_text(monkeypatch, "urem i64 %task", "urem i64 0")
    assert all(first_failure("tile", seed, builds=3).optimised for seed in range(3))


@pytest.mark.parametrize("name", ["tile", "repeat", "concatenate", "add"])
def test_streaming_stores_are_reached(monkeypatch, name):
    monkeypatch.setattr(streaming, "store_line", lambda *_: None)
    assert all(first_failure(name, seed, builds=2).optimised for seed in range(3))


def test_the_packed_product_is_reached(monkeypatch):
    plant_in_text(monkeypatch, "fmul contract", "fadd contract")
    assert first_failure("paddle.matmul").schedule == "packed"


def test_the_blas_product_is_reached_and_replayed(monkeypatch):
    lower = blas.lower

    def too_shallow(owner, product, otherwise):
        rows, depth, columns = product.sizes
        lower(owner, product._replace(sizes=(rows, depth - 1, columns)), otherwise)

    monkeypatch.setattr(blas, "lower", too_shallow)
    example = first_failure("paddle.matmul")
    assert example.schedule == "blas"
    with pytest.raises(AssertionError, match="under the blas schedule"):
        verify.replay("paddle.matmul", *example.arrays, **example.call.plain_attrs)


def test_the_optimised_plain_product_is_reached(monkeypatch):
    def lower(program, checked):
        is_plain = not any(action.origin for action in actions(program.body))
        return lowering.lower(
            replace(program, body=()) if is_plain and not checked else program, checked
        )

    monkeypatch.setattr(kernel, "lower", lower)
    assert first_failure("paddle.matmul").schedule == "plain"
