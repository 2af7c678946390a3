"""What every renderer says about a run, so that they all say the same."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from .records import Check, Finding, Mutants, OperatorResult, Report, overall
from .suspects import suspicion
from .text import counted, visible

Item = TypeVar("Item")
OBLIGATIONS = {
    "satisfiable": "each case counted as proved has a valid call",
    "well-formed": "no output size is negative, and no divisor is 0",
    "in-bounds": "every read and write is inside its tensor",
    "covered": "every output element is written",
    "no-overflow": "no index or size arithmetic leaves its integer type",
    "disjoint-writes": "no thread touches an element that another writes",
    "schedule": "the scheduled loops stay in bounds, and visit each point once",
}
_WORST_FIRST = ("refuted", "unknown", "accepted", "passed", "proved", "skipped")


@dataclass(frozen=True)
class Failure:
    """A check that is refuted or unknown, or a finding."""

    status: str
    operator: str
    title: str
    place: str
    details: Check | Finding
    notes: dict[str, str] = field(default_factory=dict)
    """The other checks that find the fault, and the other places where it may be."""

    @property
    def problem(self) -> str:
        return problem(self.details)

    @property
    def explanation(self) -> str:
        return "\n".join([explain(self.details), *map(visible, _labelled(self.notes))])


def problem(failed: Check | Finding) -> str:
    shown = failed.counterexample.problem if failed.counterexample else ""
    return shown or failed.reason if isinstance(failed, Check) else failed.problem or shown


def explain(failed: Check | Finding) -> str:
    """Returns a finding, or why a check is refuted, unknown or skipped, as plain text."""
    if isinstance(failed, Check) and failed.further:
        return "\n\nalso: ".join(map(explain, split(failed)))
    labelled: dict[str, str | None] = {}
    if found := failed.counterexample:
        labelled = {"line": found.statement, "call": found.call, **answers(failed)}
        labelled |= {"reproduce": found.reproducer, "replay": found.replay}
    if isinstance(failed, Finding):
        labelled |= {"script": failed.reproducer, "id": failed.id}
    return visible("\n".join([problem(failed), *_labelled(labelled)]))


def _labelled(texts: Mapping[str, str | None]) -> list[str]:
    lines = (f"{label + ':':<11}{text}" for label, text in texts.items() if text)
    return [line.replace("\n", "\n" + " " * 11) for line in lines]


def answers(failed: Check | Finding) -> dict[str, str | None]:
    """Returns what each statement said of the call. In an audit, no kernel may have run."""
    if (found := failed.counterexample) is None:
        return {}
    tested = "framework" if isinstance(failed, Finding) else "kernel"
    return {"rule": found.rule, tested: found.kernel, "reference": found.reference}


def failures(report: Report) -> list[Failure]:
    """Returns what stands between the run and a pass: the refuted first."""
    found = [of_finding(finding) for finding in report.new_findings]
    for result in report.operators:
        found += of_checks(result, report.deciding(result))
    return sorted(found, key=lambda failure: failure.status != "refuted")


def accepted(report: Report) -> list[Failure]:
    return [of_finding(finding) for finding in report.findings or [] if finding.accepted]


def of_checks(result: OperatorResult, checks: Iterable[Check]) -> Iterator[Failure]:
    """Yields each fault once, however many checks find it, at the statement that it points at."""
    places = result.description.places
    failed = [check for check in checks if check.status in ("refuted", "unknown")]
    faults = [fault for check in failed for fault in split(check)]
    # Without the statements' places, as in an audit, only the same words are the same fault.
    keys = [suspicion(fault, places).fault if places else explain(fault) for fault in faults]
    for group, _ in _grouped(zip(faults, keys, strict=True)):
        first = min(group, key=gravity)
        statements, _, raised_at = suspicion(first, places)
        suspected = [raised_at] if raised_at else list(filter(None, map(places.get, statements)))
        place, *others = suspected or [result.description.location]
        alike = [check.name for check in group if explain(check) == explain(first)]
        also = dict.fromkeys(check.name for check in group if check.name not in alike)
        notes = {"also in": ", ".join(also), "or at": ", ".join(others)}
        yield Failure(first.status, result.name, ", ".join(alike), place, first, notes)


def split(check: Check) -> list[Check]:
    """Returns the check once for each of its counterexamples."""
    found = check.counterexamples
    return [replace(check, counterexample=one, further=[]) for one in found] or [check]


def of_finding(finding: Finding) -> Failure:
    status = "accepted" if finding.accepted else "refuted"
    # It is the framework's operator that is at fault, and not ours.
    theirs = finding.framework_op or finding.op
    ours = "" if theirs == finding.op else f"as {finding.op}"
    place = ", ".join(filter(None, (finding.route, ours)))
    return Failure(status, theirs, finding.kind, place, finding)


def standing(report: Report, result: OperatorResult) -> str:
    """Returns an operator's status, or "accepted" if it fails only as the baseline says."""
    found = [of_finding(finding).status for finding in report.findings_of(result.name)]
    return worst([overall(check.status for check in report.deciding(result)), *found])


def worst(statuses: Iterable[str]) -> str:
    return min(statuses, key=_WORST_FIRST.index)


def gravity(check: Check) -> int:
    """Sorts checks, the worst first."""
    return _WORST_FIRST.index(check.status)


def tally(report: Report) -> dict[str, int]:
    """Counts how many operators have each standing."""
    counts = Counter(standing(report, result) for result in report.operators)
    return dict.fromkeys(("passed", "refuted", "unknown"), 0) | counts


def headline(report: Report) -> str:
    """Returns the verdict in a few words, none of them the user's."""
    counts, total = tally(report), len(report.operators)
    if report.new_findings:
        return counted(len(report.new_findings), "new finding")
    if counts["refuted"]:
        return f"{counts['refuted']} of {counted(total, 'operator')} refuted"
    if report.mutants is not None and report.mutants.items:
        return kill_rate(report.mutants)
    if not report.complete:
        return f"Interrupted after {counted(total, 'operator')}"
    if counts["unknown"]:
        return f"{counts['unknown']} of {counted(total, 'operator')} unknown"
    if report.findings is not None:
        return "No new findings"
    return f"{counted(total, 'operator')} passed" if total else "Nothing was checked"


def tone(report: Report) -> str:
    """Returns the status, except that a run with surviving mutants is no plain success."""
    has_survivors = report.mutants is not None and report.mutants.survivors
    return "survived" if has_survivors and report.status == "passed" else report.status


def kill_rate(mutants: Mutants) -> str:
    """No check can kill an equivalent mutant, so those are left out."""
    killable = mutants.total - mutants.equivalent
    # Rounded down, so that 100% means all.
    share = f" ({1000 * mutants.killed // killable / 10:g}%)" if killable else ""
    return f"{mutants.killed:,} of {counted(killable, 'mutant')} killed{share}"


def killers(mutants: Mutants) -> dict[str, int]:
    """Counts how many mutants each check killed, the most first."""
    killed = (mutant.killed_by for mutant in mutants.items if mutant.outcome == "killed")
    return dict(Counter(killed).most_common())


def mutants_by_operator(mutants: Mutants) -> dict[str, Mutants]:
    groups = _grouped((mutant, mutant.operator) for mutant in mutants.items)
    return {name: Mutants(items) for items, name in groups}


def conventions(report: Report) -> list[tuple[list[str], str]]:
    return _grouped((convention.op, convention.reason) for convention in report.conventions)


def caveat(check: Check) -> str:
    """Returns what a check left out, unless it failed or, being a proof, does not apply."""
    if not check and (check.name, check.status) != ("fuzz", "skipped"):
        return ""
    count = check.counts.get("discarded")
    parts = check.reason, f"it discarded {counted(count, 'case')}" if count else ""
    return "; ".join(filter(None, parts))


def tried(check: Check) -> str:
    """Returns the largest sizes, the layouts and the dtypes of a fuzz check that passed."""
    if not check or (coverage := check.coverage) is None:
        return ""
    sizes = [f"{name}{largest}" for name, largest in coverage.largest.items() if largest]
    listed = {"axes up to": sizes, "layouts": coverage.layouts, "dtypes": coverage.dtypes}
    return "; ".join(f"{label} {', '.join(items)}" for label, items in listed.items() if items)


def tried_by_operator(report: Report) -> list[tuple[str, str]]:
    """Laws on values are left out, since they take the same calls."""
    checks = ((result.name, check) for result in report.operators for check in result.checks)
    return [(name, tried(check)) for name, check in checks if check.name == "fuzz" and tried(check)]


def left_out(report: Report) -> list[tuple[list[str], str]]:
    """Returns what the checks that did not fail left out, each after the operators concerned."""
    checks = ((result.name, check) for result in report.operators for check in result.checks)
    reasons = {(name, check.reason): None for name, check in checks if caveat(check)}
    return [(names, reason) for names, reason in _grouped(reasons) if reason]


def discarded(results: Iterable[OperatorResult]) -> int:
    return sum(check.counts.get("discarded", 0) for result in results for check in result.checks)


def proofs(results: Iterable[OperatorResult]) -> list[Check]:
    """Returns the proofs that apply, whether or not they succeeded."""
    checks = (check for result in results for check in result.checks)
    return [check for check in checks if check.kind == "proof" and check.status != "skipped"]


def fuzz_cases(results: Iterable[OperatorResult]) -> int:
    return sum(check.cases for result in results for check in result.checks if check.kind == "fuzz")


def narrowest_scope(checks: Iterable[Check]) -> str:
    """Returns the ranks for which all of the checks that are proved hold."""
    scopes = [_ranks(check.scope) for check in checks if check.status == "proved"]
    narrowest = min(
        scopes, key=lambda scope: (scope == ["any rank"], len(scope[0]), scope), default=[]
    )
    return "; ".join(narrowest)


def _grouped(pairs: Iterable[tuple[Item, str]]) -> list[tuple[list[Item], str]]:
    """Returns each text once, after the items that are paired with it."""
    grouped: dict[str, list[Item]] = {}
    for item, text in pairs:
        grouped.setdefault(text, []).append(item)
    return [(items, text) for text, items in grouped.items()]


def _ranks(scope: str) -> list[str]:
    """An input whose least rank is above the bound has a clause of its own."""
    bound, *others = scope.split("; ")
    bound = bound.partition(" of (")[0]  # a launcher's goes on with its whole signature
    return [bound, *(clause for clause in others if " of rank " in clause)]
