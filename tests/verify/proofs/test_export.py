"""cvc5 decides the exported queries again."""

import subprocess
import sys
from pathlib import Path
from typing import Annotated

from shapeproof import ops, verify
from shapeproof.codegen import compute

SCRIPT = Path(__file__).parents[3] / "benchmarks/second_solver.py"


def recheck(folder):
    command = [sys.executable, SCRIPT, "--queries", folder, "--seconds", "60"]
    return subprocess.run(command, capture_output=True, text=True)


def test_cvc5_confirms_right_verdicts_and_contradicts_a_planted_one(tmp_path):
    @ops.operator
    def odds(x: Annotated[ops.Tensor, ops.Input("float32", rank=1)]):
        return x.like([(x.shape[0] + 1) // 2])

    odds.compute(lambda out, x: compute(out.shape, lambda at: x[2 * at[0] + 1]))
    result = verify.check_operator(odds, checks=["well-formed", "in-bounds"], emit_smt=tmp_path)
    assert [check.status for check in result.checks] == ["proved", "refuted"]
    honest = recheck(tmp_path)
    assert honest.returncode == 0 and "confirmed, 0 undecided, 0 contradicted" in honest.stdout

    (fault,) = (path for path in tmp_path.glob("odds/in-*") if ":status sat" in path.read_text())
    fault.write_text(fault.read_text().replace(":status sat", ":status unsat"))
    planted = recheck(tmp_path)
    assert planted.returncode == 1 and "1 contradicted" in planted.stdout
    assert f"odds/{fault.name}: Z3 says unsat, cvc5 sat" in planted.stdout
