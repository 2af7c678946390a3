"""Putting the rows' results together."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ...reports.records import Check, Finding, NotedConvention, OperatorResult, Report
from ..judging.faults import gravity
from .aten.jobs import OverloadJob
from .aten.kinds import rank_of
from .baselines import BaselineEntry
from .jobs import AuditJob, RowResult

Job = AuditJob | OverloadJob


def merged(
    empty: Report, done: Iterable[tuple[Job, RowResult | None]], known: Sequence[BaselineEntry]
) -> tuple[Report, dict[str, str]]:
    """Returns the report, and the scripts by their paths. A row with no result lost its worker."""
    results: defaultdict[str, list[RowResult]] = defaultdict(list)
    for job, result in done:
        lost = Check("fuzz", job.framework_op, "unknown", "none", "its worker died")
        results[job.op].append(result or RowResult([lost]))
    every = [(x, row) for group in results.values() for row in group for x in row.findings]
    accepted, scripts = {entry.id for entry in known}, {}
    findings: dict[str, Finding] = {}
    for finding, audited in sorted(every, key=lambda pair: gravity(pair[0].kind)):
        if finding.id not in findings:
            findings[finding.id] = replace(finding, accepted=finding.id in accepted)
            scripts[finding.reproducer] = audited.scripts[finding.reproducer]
    with_findings = {finding.op for finding in findings.values()}
    operators = [_result(name, group, name in with_findings) for name, group in results.items()]
    operators = [result for result in operators if result.checks]  # the others were left out
    settled = {x.name for x in operators if all(check.status != "unknown" for check in x.checks)}
    fixed = [x.id for x in known if empty.complete and x.op in settled and x.id not in findings]
    reasons = ((op, x) for op, group in results.items() for row in group for x in row.conventions)
    report = replace(
        empty,
        operators=operators,
        findings=sorted(findings.values(), key=lambda x: (rank_of(x), x.op, x.id)),
        fixed=fixed,
        conventions=[NotedConvention(*pair) for pair in dict.fromkeys(reasons)],
    )
    return report, scripts


def _result(name: str, rows: list[RowResult], has_findings: bool) -> OperatorResult:
    checks = [
        replace(check, status="skipped", reason=f"reported for another operator: {check.reason}")
        if check.status == "refuted" and not has_findings
        else check
        for row in rows
        for check in row.checks
    ]
    return OperatorResult(name, checks, seconds=sum(row.seconds for row in rows))
