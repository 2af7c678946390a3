"""Which mistakes are planted, and what may count as killed or as equivalent."""

import ast
from typing import Annotated

import pytest

from shapeproof import ops, verify
from shapeproof.codegen import compute
from shapeproof.ops import Input, Integer, Tensor, operator
from shapeproof.shapes import Size, ceil_divide, maximum, minimum, require
from shapeproof.verify.mutation.edits import edits
from shapeproof.verify.mutation.killing import MutantCheck
from shapeproof.verify.mutation.survey import survey
from shapeproof.verify.scopes.profiles import PROFILES

Vector = Annotated[Tensor, Input(rank=1)]


@pytest.mark.parametrize(
    ("source", "mutants"),
    [
        ("ceil_divide(a, b)", {"a // b"}),
        ("a // b", {"-(-a // b)", "a // b + 1"}),
        ("a - 1", {"a + 1", "a - 2", "a - 0"}),
        ("minimum(a, b)", {"_shapes.maximum(a, b)", "a", "b"}),
        ("clamp(a, b, c)", {"_shapes.minimum(a, c)", "_shapes.maximum(a, b)"}),
        ("x[i, j]", {"x[j, i]"}),
        ("x.like([a, b])", {"x.like([b, a])"}),
        ("x[1:]", {"x[2:]", "x[0:]"}),
        ("require(a < b, 'too {n}', n=a + 1)", {"pass", "require(a <= b, 'too {n}', n=a + 1)"}),
        ("y = require(a, 'm', 3)", set()),
    ],
)
def test_the_edits_of_an_expression(source, mutants):
    tree = ast.parse(source if "require" in source else f"y = {source}")
    found = set()
    for edit in edits(tree):
        found.add(ast.unparse(tree).replace(ast.unparse(edit.old), ast.unparse(edit.new)))
    assert {line.removeprefix("y = ") for line in found} == mutants


@operator
def every_nth(data: Vector, *, step: Annotated[Size, Integer(low=1)]):
    size = maximum(data.shape[0], 0)
    require(minimum(size, 2**40) == size, "too long")
    return data.like([ceil_divide(size, step)])


@every_nth.compute
def _(out, data, *, step):
    return compute(out.shape, lambda at: data[at[0] * step])


@every_nth.law("exact")
def _(out, data, *, step):
    return (out.shape[0] * step >= data.shape[0]) & ((out.shape[0] - 1) * step < data.shape[0])


@every_nth.reference
def _(data, *, step):
    (_,) = data.shape
    assert step >= 1
    return data[::step]


@operator
def doubled(data: Vector):
    return data


@doubled.kernel
def _(data):
    return data.copy() if data.size != 123_456 else data[:0]


def result(declared, text, checks=None, profile="quick"):
    ((change, reach),) = [entry for entry in survey(declared).items() if text in entry[0].text]
    checks = checks or verify.check_names(declared)
    return tuple(MutantCheck(declared, change, reach, checks, PROFILES[profile], 0).run())


@pytest.mark.parametrize(
    ("text", "outcome", "killer"),
    [
        ("to `size // step`", "killed", "exact"),
        ("to `at[0] * step + 1`", "killed", "in-bounds"),
        ("the low end of `step`, 1 to 2", "killed", "fuzz"),
        ("`maximum(data.shape[0], 0)` to `data.shape[0]`", "equivalent", ""),
        # It differs only past 2^40, where no check looks. That is no equivalence.
        ("== size)` dropped", "survived", ""),
        ("to `at[1]`", "not built", ""),
    ],
)
def test_the_result_of_a_mutant(text, outcome, killer):
    assert result(every_nth, text) == (outcome, killer)
    assert ops.run(every_nth, [1.0, 2.0, 3.0], step=2).tolist() == [1, 3]


def test_without_its_law_and_its_reference_a_mutant_survives():
    assert result(every_nth, "to `size // step`", ["in-bounds", "covered"]) == ("survived", "")


def test_an_unknown_proof_is_no_kill(monkeypatch):
    monkeypatch.setattr("shapeproof.verify.proofs.solving.find_model", lambda *_: None)
    assert result(every_nth, "to `size // step`", ["exact"]) == ("survived", "")


def test_a_kernel_that_z3_cannot_see_is_never_equivalent():
    assert result(doubled, "123457") == ("survived", "")


def test_laws_and_references_are_not_mutated():
    texts = [mutant.text for mutant in survey(every_nth)]
    assert texts and not any("out.shape[0]" in text or "step >=" in text for text in texts)


def test_a_rule_that_refuses_a_rare_structure_is_caught():
    found = result(ops.get("gather_nd"), "`left >= 1` to `left >= 2`", ["fuzz"], "default")
    assert found == ("killed", "fuzz")


def test_code_that_ran_only_on_import_is_not_mutated():
    assert not any("declared.compute" in mutant.text for mutant in survey(ops.get("add")))


def test_a_difference_past_the_enumerated_structures_is_no_equivalence():
    found = result(ops.get("split"), "`require_few_outputs(count)` dropped", ["well-formed"])
    assert found == ("survived", "")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("split", "to `-(-size // count)`"),
        ("cinn.split", "the low end of `num_or_sections`, 0 to -1"),
        ("paddle.mv", "shape[::-1]"),
    ],
)
def test_z3_shows_the_same_operator(name, text):
    assert result(ops.get(name), text, ["well-formed"]) == ("equivalent", "")
