"""Custom ops in a user's file, on the command line and under pytest."""

import json
import subprocess
import sys

SOURCE = """
import torch

@torch.library.custom_op("mine::halve", mutates_args=())
def halve(x: torch.Tensor) -> torch.Tensor:
    torch._check(x.ndim == 1 and x.dtype == torch.float32)
    return x[::2].clone()

halve.register_fake(lambda x: x.new_empty(x.shape[0] // 2))

library = torch.library.Library("mine", "FRAGMENT")
library.define("negate(Tensor x) -> Tensor")
library.impl("negate", torch.neg, "CPU")
torch.library.register_fake("mine::negate", lambda x: -x)
"""


def run(folder, *command):
    program = ["-c", "from shapeproof.verify.cli import main; main()"]
    start = ["-m"] if command[0] == "pytest" else program
    return subprocess.run(
        [sys.executable, *start, *command], cwd=folder, capture_output=True, text=True
    )


def test_each_custom_op_of_a_file_is_checked_and_replays(torch, tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE)
    done = run(tmp_path, "--module", "mine.py", "--profile", "quick", "--jobs", "1")
    assert done.returncode == 1, done.stdout + done.stderr
    operators = json.loads((tmp_path / "reports/latest/report.json").read_text())["operators"]
    statuses = {operator["name"]: operator["status"] for operator in operators}
    assert statuses == {"mine.halve": "refuted", "mine.negate": "passed"}
    found = operators[0]["checks"][-1]["counterexample"]
    script = subprocess.run(
        [sys.executable, "-c", found["reproducer"]], cwd=tmp_path, capture_output=True
    )
    assert b"the fake gives [[0]], but the kernel [[1]]" in script.stderr
    assert run(tmp_path, "replay", found["replay"]).returncode == 1
    (tmp_path / "mine.py").write_text(SOURCE.replace("x.shape[0] // 2", "(x.shape[0] + 1) // 2"))
    assert run(tmp_path, "replay", found["replay"]).returncode == 0


def test_pytest_collects_what_from_torch_makes(torch, tmp_path):
    made = "from shapeproof import verify\nverify.from_torch(halve)\n"
    (tmp_path / "test_mine.py").write_text(SOURCE + made)
    done = run(tmp_path, "pytest", "-q", "--shapeproof-profile=quick")
    assert "2 failed, 4 skipped" in done.stdout, done.stdout
    assert "mine.halve::fake" in done.stdout and "the fake function says out is" in done.stdout
