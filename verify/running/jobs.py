"""Checking one operator, as a job that another process or machine can take."""

from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from platform import python_version
from traceback import walk_tb

from ...reports.records import Check, OperatorResult, Status
from ..checks import check_names, check_operator, is_fuzzed
from ..sources.blame import blame, own_place
from ..sources.modules import find_any

_VERSIONED = "shapeproof z3-solver sympy hypothesis llvmlite numpy ml_dtypes scipy"
_VERSIONED += " onnx onnxruntime torch triton"


@dataclass(frozen=True)
class Job:
    operator: str
    module: str | None
    profile: str
    seed: int
    emit_smt: Path | None = None
    round: int = 0
    """A round after the first only fuzzes, with cases of its own."""


def run_job(job: Job) -> OperatorResult:
    operator = find_any(job.operator, job.module)
    names = [name for name in check_names(operator) if not job.round or is_fuzzed(operator, name)]
    seed = job.seed + (job.round << 64)
    try:
        return check_operator(
            operator, checks=names, profile=job.profile, seed=seed, emit_smt=job.emit_smt
        )
    except BaseException as error:  # one operator's own kinds or hooks must not end the run
        if isinstance(error, OSError) and job.emit_smt:
            raise
        is_the_authors = own_place(walk_tb(error.__traceback__))
        reason = f"checking it raised {blame(error)}"
        return lost(job.operator, reason, "refuted" if is_the_authors else "unknown")


def lost(
    operator: str, reason: str = "its worker died, each time", status: Status = "unknown"
) -> OperatorResult:
    """Returns the result of a job that did not finish."""
    return OperatorResult(operator, [Check("fuzz", "fuzz", status, "none", reason)])


def versions() -> dict[str, str]:
    found = {"python": python_version()}
    for name in _VERSIONED.split():
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found
