"""The workflow that users copy, as far as it can run without GitHub."""

import os
import subprocess
import sys
from pathlib import Path

import yaml

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_its_commands_fail_on_a_bug_and_leave_the_report(tmp_path):
    (job,) = yaml.safe_load((EXAMPLES / "github-actions.yml").read_text())["jobs"].values()
    (tmp_path / "requirements.txt").write_text("shapeproof\n")
    (tmp_path / "test_mine.py").write_text((EXAMPLES / "pixel_shuffle_buggy.py").read_text())
    given = {"PROFILE": "quick", "SEED": "7"}
    assert job["env"].keys() == given.keys()
    given |= {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(EXAMPLES),
        "PIP_NO_INDEX": "1",
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md"),
    }
    env = {
        name: text for name, text in os.environ.items() if not name.startswith("PYTEST_")
    } | given
    commands = [step["run"] for step in job["steps"] if "run" in step]
    done = [subprocess.run(["bash", "-ec", command], cwd=tmp_path, env=env) for command in commands]
    assert [step.returncode for step in done] == [0, 1, 0]
    summary = (tmp_path / "summary.md").read_text("utf-8")
    assert "**refuted** `pixel_shuffle_buggy`" in summary and "`quick`, seed 7" in summary
    assert (tmp_path / job["steps"][-1]["with"]["path"] / "report.html").is_file()
