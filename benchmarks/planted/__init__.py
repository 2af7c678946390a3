"""Kernels with a planted fault, each beside its correct twin. Every module here lists `FAULTS`."""

import ctypes
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from tempfile import TemporaryDirectory
from typing import Any

from shapeproof import ops


@dataclass(frozen=True)
class Planted:
    name: str
    operator: ops.Operator
    faulty: Any
    correct: Any
    options: Mapping[str, Any] = field(default_factory=dict)
    """Further arguments of `check_kernel`."""
    kind: str | None = None
    """The kind that the first counterexample must have, if that is the point."""


def compiled(source: str) -> ctypes.CDLL:
    with TemporaryDirectory() as folder:
        command = ["cc", "-O1", "-shared", "-fPIC", "-xc", "-", "-lm", "-o", f"{folder}/kernels.so"]
        subprocess.run(command, input=source, text=True, check=True)
        return ctypes.CDLL(f"{folder}/kernels.so")
