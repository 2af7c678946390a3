"""The matrix of operators by checks. Each obligation has a column; the rest share two."""

from dataclasses import dataclass

from . import summary
from .records import Check, OperatorResult, Report

_SHARED = {
    "laws": "the operator's laws, and any other proof",
    "fuzz": "the kernel, run on generated calls",
}


@dataclass(frozen=True)
class Cell:
    status: str
    note: str
    """The rank that a proof holds for, the number of fuzz cases, or else the status."""
    checks: list[Check]


def columns(report: Report) -> dict[str, str]:
    """The columns that some check falls in, each with its meaning."""
    used = {_column(check) for result in report.operators for check in result.checks}
    return {name: text for name, text in (summary.OBLIGATIONS | _SHARED).items() if name in used}


def cell(result: OperatorResult, column: str) -> Cell | None:
    checks = [each for each in result.checks if _column(each) == column]
    if not checks:
        return None
    status = summary.worst(each.status for each in checks)
    if status == "proved":
        return Cell(status, summary.narrowest_scope(checks), checks)
    is_fuzzed = status == "passed" and column == "fuzz"
    return Cell(status, f"{summary.fuzz_cases([result]):,} cases" if is_fuzzed else status, checks)


def _column(check: Check) -> str:
    if check.kind == "fuzz":
        return "fuzz"
    return check.name if check.name in summary.OBLIGATIONS else "laws"
