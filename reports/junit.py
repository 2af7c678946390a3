"""A run as JUnit's test cases. One fails, or is an error, exactly if the run did not pass."""

from collections.abc import Iterator
from typing import NamedTuple

from .records import Check, Mutant, Report
from .summary import caveat, explain, tried
from .text import counted

_OUTCOMES = {"refuted": "failure", "unknown": "error", "skipped": "skipped"}


class TestCase(NamedTuple):
    operator: str
    name: str
    outcome: str
    """The element that says what went wrong; empty for a success."""
    text: str
    seconds: float = 0.0


def cases(report: Report) -> Iterator[TestCase]:
    for result in report.operators:
        checks = report.deciding(result)
        for check in checks:
            # Only whole operators are timed.
            seconds = 0.0 if result.cached else result.seconds / len(checks)
            yield TestCase(result.name, check.name, *_of_check(check), seconds)
    for finding in report.findings or []:
        outcome, note = (
            ("skipped", "accepted by the baseline: ") if finding.accepted else ("failure", "")
        )
        yield TestCase(finding.op, finding.id, outcome, note + explain(finding))
    for mutant in report.mutants.items if report.mutants else []:
        yield TestCase(mutant.operator, f"{mutant.change} ({mutant.location})", *_of_mutant(mutant))
    if not report.complete:
        yield TestCase("shapeproof", "complete", "error", "the run was interrupted")


def _of_check(check: Check) -> tuple[str, str]:
    if check.status in _OUTCOMES:
        return _OUTCOMES[check.status], explain(check)
    unit = "case" if check.kind == "fuzz" else "structure"
    parts = (check.scope, counted(check.cases, unit), tried(check), caveat(check))
    return "", f"{check.status}: {'; '.join(filter(None, parts))}"


def _of_mutant(mutant: Mutant) -> tuple[str, str]:
    if mutant.outcome == "killed":
        return "", f"killed by {mutant.killed_by}"
    return "skipped", mutant.outcome
