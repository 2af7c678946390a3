"""The records of what a run found, and their renderers. It imports no other part."""

from .files import write_report
from .records import Check, Counterexample, Coverage, OperatorResult, Report, Status

__all__ = [
    "Check",
    "Counterexample",
    "Coverage",
    "OperatorResult",
    "Report",
    "Status",
    "write_report",
]
