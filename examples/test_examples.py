"""`pytest examples`: each example passes and each twin is caught, by both ways of running them."""

import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent
VERIFY_OPS = Path(sys.executable).with_name("verify-ops")

needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="torch is not installed")
needs_triton = pytest.mark.skipif(not find_spec("triton"), reason="triton is not installed")
EXAMPLES = [
    pytest.param("pixel_shuffle", "the kernel reads x[0, 1, 0, 1], outside", id="pixel_shuffle"),
    pytest.param("c_kernel", "the kernel leaves out[0, 0] unwritten", id="c", marks=needs_cc),
    pytest.param("torch_op", "the fake function says out is", id="torch", marks=needs_torch),
    pytest.param("triton_kernel", "writes element [0, 16384]", id="triton", marks=needs_triton),
]


@pytest.fixture(params=["verify-ops", "pytest"])
def check(request, tmp_path):
    commands = {
        "verify-ops": [VERIFY_OPS, "--no-cache", "--module"],
        "pytest": [sys.executable, "-m", "pytest", "-p", "no:cacheprovider"],
    }

    def run(module):
        command = [*commands[request.param], FOLDER / f"{module}.py"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(("example", "problem"), EXAMPLES)
def test_it_passes_and_its_twin_is_caught(check, example, problem):
    right, twin = check(example), check(f"{example}_buggy")
    assert right.returncode == 0, right.stdout + right.stderr
    assert twin.returncode == 1, twin.stdout + twin.stderr
    assert problem in twin.stdout
