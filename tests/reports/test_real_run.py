"""What `verify-ops` really writes, for a right operator and for its twin with a planted fault."""

import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from importlib.resources import files

import jsonschema
import pytest
import z3

from shapeproof import reports
from shapeproof.shapes.symbolic.nodes import Less, symbol
from shapeproof.verify.proofs.export import write_queries
from shapeproof.verify.proofs.proof import Proof
from shapeproof.verify.proofs.solving import Query

pytestmark = pytest.mark.slow

OPERATOR = """
@operator
def {name}(x: Tensor) -> Tensor:
    require(x.rank >= 1, "x must have an axis")
    return x.resized(-1, {size})

@{name}.compute
def _(out, x):
    return compute(out.shape, lambda at: x[(*at[:-1], 2 * at[-1])])

@{name}.reference
def _(x):
    assert x.ndim >= 1
    return x[..., ::2]
"""
MODULE = f"""
from shapeproof.codegen import compute
from shapeproof.ops import Tensor, get, operator
from shapeproof.shapes import require

tile = get("tile")
{OPERATOR.format(name="right", size="x.shape[-1] - x.shape[-1] // 2")}
{OPERATOR.format(name="wrong", size="x.shape[-1] // 2 + 1")}
"""


def verify_ops(folder, *arguments):
    program = "from shapeproof.verify.cli import main; main()"
    options = ["--module=mine.py", "--profile=quick", "--jobs=1"]
    return subprocess.run(
        [sys.executable, "-c", program, *arguments, *options],
        cwd=folder,
        env=os.environ | {"XDG_CACHE_HOME": str(folder / "cache")},
        capture_output=True,
        text=True,
    )


def solved(path):
    """The answer of a new solver, which is not told the one that the file expects."""
    before, expected, after = re.split(r"(?m)^\(set-info :status (\w+)\)$", path.read_text("utf-8"))
    context = z3.Context()
    assert z3.Z3_eval_smtlib2_string(context.ref(), before + after).strip() == expected
    return expected


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    (folder / "mine.py").write_text(MODULE)
    done = verify_ops(folder, "right", "wrong", "tile", "--out=out", "--emit-smt=smt")
    assert done.returncode == 1, done.stderr
    return folder


def test_the_report_meets_the_schema(folder):
    schema = json.loads((files(reports) / "schemas/report.schema.json").read_text())
    jsonschema.validate(json.loads((folder / "out/report.json").read_text()), schema)
    assert "out of range" in (folder / "out/report.html").read_text("utf-8")


def test_another_solver_confirms_each_proof_and_the_planted_fault(folder):
    answers = defaultdict(set)
    for path in (folder / "smt").glob("*/*.smt2"):
        answers[path.parent.name, path.stem.rpartition("-")[0].replace("+", " ")].add(solved(path))
    report = reports.read_report(folder / "out")
    proved = {(x.name, y.name) for x in report.operators for y in x.checks if y.status == "proved"}
    assert {("right", "in-bounds"), ("tile", "whole copies")} <= proved
    for name, check in proved:
        assert answers[name, check] == {"sat" if check == "satisfiable" else "unsat"}
    assert "sat" in answers["wrong", "in-bounds"]
    assert any("case: any rank" in x.read_text() for x in (folder / "smt/tile").iterdir())


def test_an_unchanged_second_run_writes_the_queries_too(folder):
    assert verify_ops(folder, "right", "--emit-smt=again").returncode == 0
    first, second = (
        {path.name: path.read_text() for path in (folder / run / "right").iterdir()}
        for run in ("smt", "again")
    )
    assert first == second


def test_names_stay_names_and_old_queries_go(tmp_path):
    name = "../a\n(assert false)\r\ud800"
    queries = [Query("sat", [Less(symbol(name[:-1]), bound)]) for bound in (1, 2, 1)]
    for count in (3, 1):
        proof = Proof(name, queries={name: queries[:count]})
        write_queries(name, [proof], tmp_path / "smt")
        assert [solved(x) for x in tmp_path.glob("smt/*/*")] == ["sat"] * min(count, 2)
    assert [path.name for path in tmp_path.iterdir()] == ["smt"]
