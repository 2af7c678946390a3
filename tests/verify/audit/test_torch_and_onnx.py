import ast
from importlib.util import find_spec

import numpy as np
import pytest

from shapeproof.reports import read_report
from shapeproof.verify.audit import Case
from shapeproof.verify.audit.programs import program
from shapeproof.verify.audit.questions import domain_of
from shapeproof.verify.audit.targets import target_named
from shapeproof.verify.scopes.profiles import PROFILES
from shapeproof.verify.sources.modules import select


def needs(module):
    return pytest.mark.skipif(find_spec(module) is None, reason=f"{module} is not installed")


@pytest.mark.parametrize(
    ("name", "prefix", "fewest"),
    [("torch", "", 50), pytest.param("onnx", "onnx.", 60, marks=needs("onnx"))],
)
def test_every_row_fits_its_operator(name, prefix, fewest):
    target = target_named(name)
    assert sum(name.startswith(prefix) for name in target.operators) >= fewest
    for row in target.rows:
        (operator,) = select([row.op])
        domain_of(target, row, operator, PROFILES["quick"])
        ast.parse(program(target, row, operator, target.routes_of(row)))


@needs("torch")
def test_a_real_fault_is_found(audit, tmp_path):
    done = audit(tmp_path, "torch", "paddle.matmul")
    assert done.returncode == 1, done.stdout + done.stderr
    found = [(finding.framework_op, finding.kind) for finding in read_report(tmp_path).findings]
    assert ("torch.jit._shape_functions.matmul", "invalid call accepted") in found


@needs("onnxruntime")
def test_the_runtime_is_blamed_for_squeezing_with_no_axes_and_not_for_dividing(audit, tmp_path):
    audit(tmp_path, "onnx", "squeeze", "onnx.Squeeze", "divide")
    found = [finding.id for finding in read_report(tmp_path).findings]
    assert found == ["Squeeze:onnxruntime:wrong-rank"]


@needs("onnx")
@pytest.mark.parametrize(
    ("equation", "shapes", "is_asked"),
    [
        ("i,i->i", [[1], [2]], False),
        ("...i,...i", [[1, 2], [3, 2]], True),
        ("i,j", [[1], [2]], True),
    ],
)
def test_only_an_ellipsis_broadcasts_in_einsum(equation, shapes, is_asked):
    (row,) = (row for row in target_named("onnx").rows if row.op == "onnx.Einsum")
    tensors = list(map(np.ones, shapes))
    assert row.only(Case(tensors, {"tensors": tensors, "equation": equation})) == is_asked
