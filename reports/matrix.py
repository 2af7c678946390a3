"""The matrix of operators by checks.

Each obligation has a column, as `fake` has, and the rest share two. An audit has one a route.
"""

from dataclasses import dataclass

from . import summary
from .records import Check, OperatorResult, Report
from .text import counted

_MEANINGS = summary.OBLIGATIONS | {
    "fake": "a custom op's fake function agrees with its kernel",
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
    """Returns the columns that some check falls in, each with its meaning, which a route lacks."""
    used = {_column(report, check): "" for result in report.operators for check in result.checks}
    known = {name: text for name, text in _MEANINGS.items() if name in used}
    return known | {name: "" for name in used if name not in known}


def cell(report: Report, result: OperatorResult, column: str) -> Cell | None:
    checks = [check for check in result.checks if _column(report, check) == column]
    if not checks:
        return None
    status = summary.worst(check.status for check in checks)
    if status == "refuted" and summary.standing(report, result) == "accepted":
        status = "accepted"
    if status == "proved":
        return Cell(status, summary.narrowest_scope(checks), checks)
    cases = sum(check.cases for check in checks if check.kind == "fuzz")
    return Cell(status, counted(cases, "case") if status == "passed" and cases else status, checks)


def _column(report: Report, check: Check) -> str:
    _, has_route, route = check.name.rpartition(", ")  # as in "torch.tile, meta"
    if report.target and has_route:
        return route
    if check.name == "fake":
        return "fake"
    if check.kind == "fuzz":
        return "fuzz"
    return check.name if check.name in summary.OBLIGATIONS else "laws"
