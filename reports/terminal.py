"""Reports for the terminal. Users' text is never read as markup."""

from collections import Counter
from collections.abc import Iterator

from rich.console import Console
from rich.table import Table
from rich.text import Text

from .records import Check, Counterexample, OperatorResult, Report

_STYLES = {"proved": "green", "passed": "green", "refuted": "bold red", "unknown": "yellow"}


def explain(check: Check) -> str:
    """Why a check is refuted, unknown or skipped, as plain text."""
    if check.counterexample is None:
        return check.reason
    return "\n".join(_lines(check.counterexample))


def show_report(report: Report, console: Console) -> None:
    table = Table("operator", "status", "proved", "scope", "fuzz cases", box=None, pad_edge=False)
    for result in report.operators:
        table.add_row(Text(result.name), _styled(result.status), *map(Text, _summary(result)))
    console.print(table)
    for result in report.operators:
        show_failures(result, console)
    counts = Counter(result.status for result in report.operators)
    tally = ", ".join(f"{counts[each]} {each}" for each in ("passed", "refuted", "unknown"))
    ending = "" if report.complete else "; interrupted, so incomplete"
    console.print(Text(f"\n{tally} (profile {report.profile}, seed {report.seed}){ending}"))


def show_failures(result: OperatorResult, console: Console) -> None:
    for check in result.checks:
        if check.status in ("refuted", "unknown"):
            place = f" ({result.description.location})" if result.description.location else ""
            title = Text.assemble("\n", _styled(check.status), f" {result.name}: {check.name}")
            body = "\n".join(f"  {line}" for line in explain(check).splitlines())
            console.print(title + Text(f"{place}\n{body}"), soft_wrap=True)


def _lines(found: Counterexample) -> Iterator[str]:
    yield found.problem
    said = {"rule": found.rule, "kernel": found.kernel, "reference": found.reference}
    for label, text in {"call": found.call, **said, "reproduce": found.reproducer}.items():
        if text:
            yield f"{label + ':':<11}{text}"


def _styled(status: str) -> Text:
    return Text(status, _STYLES.get(status, ""))


def _summary(result: OperatorResult) -> tuple[str, str, str]:
    proofs = [each for each in result.checks if each.kind == "proof" and each.status != "skipped"]
    proved = [each for each in proofs if each.status == "proved"]
    scopes = Counter(each.scope.partition(";")[0] for each in proved)
    scope = ", ".join(f"{name} ({count})" for name, count in scopes.items())
    cases = sum(each.cases for each in result.checks if each.kind == "fuzz")
    return f"{len(proved)}/{len(proofs)}", "".join(scopes) if len(scopes) < 2 else scope, str(cases)
