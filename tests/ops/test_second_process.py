import subprocess
import sys


def test_a_process_whose_first_kernel_is_cached_can_run_it():
    code = (
        "import numpy; from shapeproof import ops; print(ops.run('tile', numpy.r_[1, 2], reps=[2]))"
    )
    for _ in range(2):
        assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[1 2 1 2]\n"
