"""Checking one operator, as a job that another process or machine can take."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from platform import python_version

from ..reports.records import Check, OperatorResult
from .checks import check_operator
from .modules import find

_VERSIONED = ("shapeproof", "z3-solver", "sympy", "hypothesis", "llvmlite", "numpy")


@dataclass(frozen=True)
class Job:
    operator: str
    module: str | None
    profile: str
    seed: int
    emit_smt: Path | None = None


def run_job(job: Job) -> OperatorResult:
    operator = find(job.operator, job.module)
    return check_operator(operator, profile=job.profile, seed=job.seed, emit_smt=job.emit_smt)


def lost(operator: str) -> OperatorResult:
    """The result of a job that took its worker with it, each time that it was tried."""
    return OperatorResult(operator, [Check("fuzz", "fuzz", "unknown", "none", "its worker died")])


def versions() -> dict[str, str]:
    return {"python": python_version(), **{name: version(name) for name in _VERSIONED}}
