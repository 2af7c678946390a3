import os
import subprocess
import sys
from pathlib import Path

import pytest

MOCK = Path(__file__).with_name("mock")


@pytest.fixture(scope="session")
def python():
    """Runs Python where the mock framework is installed."""

    def run(*arguments, **variables):
        environment = os.environ | {"PYTHONPATH": str(MOCK)} | variables
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return run


@pytest.fixture(scope="session")
def audit(python):
    def run(out, *arguments, **variables):
        program = "import os; from shapeproof.verify.cli import main; print(os.getpid()); main()"
        options = ["--profile", "quick", "--jobs", 1, "--out", out]
        return python("-c", program, "audit", *arguments, *options, **variables)

    return run
