"""Putting the rows' results together."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...reports.records import Check, Convention, Finding, OperatorResult, Report
from ..judging.faults import gravity
from .adapters import Target
from .baselines import Known
from .jobs import Audited


def merged(
    empty: Report, target: Target, rows: Mapping[int, Audited | None], known: Sequence[Known]
) -> tuple[Report, dict[str, str]]:
    """The report, and the scripts by their paths. A row with no result lost its worker."""
    results: defaultdict[str, list[Audited]] = defaultdict(list)
    for index in sorted(rows):
        row = target.rows[index]
        lost = Check("fuzz", row.framework_op, "unknown", "none", "its worker died")
        results[row.op].append(rows[index] or Audited([lost]))
    every = [(x, each) for group in results.values() for each in group for x in each.findings]
    accepted, scripts = {each.id for each in known}, {}
    findings: dict[str, Finding] = {}
    for finding, audited in sorted(every, key=lambda pair: gravity(pair[0].kind)):
        if finding.id not in findings:
            findings[finding.id] = replace(finding, accepted=finding.id in accepted)
            scripts[finding.reproducer] = audited.scripts[finding.reproducer]
    with_findings = {each.op for each in findings.values()}
    operators = [_result(name, group, name in with_findings) for name, group in results.items()]
    settled = {x.name for x in operators if all(each.status != "unknown" for each in x.checks)}
    fixed = [x.id for x in known if empty.complete and x.op in settled and x.id not in findings]
    reasons = ((op, x) for op, group in results.items() for each in group for x in each.conventions)
    report = replace(
        empty,
        operators=operators,
        findings=sorted(findings.values(), key=lambda each: (each.op, each.id)),
        fixed=fixed,
        conventions=[Convention(*each) for each in dict.fromkeys(reasons)],
    )
    return report, scripts


def _result(name: str, rows: list[Audited], has_findings: bool) -> OperatorResult:
    checks = [
        replace(check, status="skipped", reason=f"reported for another operator: {check.reason}")
        if check.status == "refuted" and not has_findings
        else check
        for each in rows
        for check in each.checks
    ]
    return OperatorResult(name, checks, seconds=sum(each.seconds for each in rows))
