"""A kernel in C. The rule is proved, and the machine code is fuzzed between guard pages."""

import ctypes
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from shapeproof import ops, verify
from shapeproof.shapes import Size, ceil_divide

Rows = Annotated[ops.Tensor, ops.Input("float32", rank=2)]
Step = Annotated[Size, ops.Integer(low=1)]

# In a real project, its own build makes the library.
with TemporaryDirectory() as folder:
    source = Path(__file__).with_suffix(".c")
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", f"{folder}/lib.so", source], check=True)
    library = ctypes.CDLL(f"{folder}/lib.so")


@ops.operator
def subsample(x: Rows, *, step: Step):
    """Keeps every step-th element of each row."""
    rows, columns = x.shape
    return x.like([rows, ceil_divide(columns, step)])


@subsample.reference
def reference(x, *, step):
    if x.ndim != 2 or step < 1:
        raise ValueError("expected a matrix and a positive step")
    return x[:, ::step]


def arguments(out, x, *, step):
    return out, x, *x.shape, step


subsample.kernel(verify.CFunction(library, "subsample", arguments))
