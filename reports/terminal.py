"""Reports for the terminal. Users' text is never read as markup, or as a terminal escape."""

from collections.abc import Sequence
from textwrap import indent

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from . import summary
from .records import Mutants, OperatorResult, Report
from .text import counted, one_line

_STYLES = {"passed": "green", "refuted": "bold red", "unknown": "yellow"}
_MOST_TRIED = 20
"""For more operators than this, what was tried is left to the files."""
_WORDS = ("operator", "status", "scope", "")


def show_report(report: Report, console: Console) -> None:
    """The verdict comes last, where it stays on the screen."""
    _show_table(console, [_row(report, result) for result in report.operators])
    if len(tried := summary.tried_by_operator(report)) <= _MOST_TRIED:
        _show_list(console, "Tried", [f"{name}: {text}" for name, text in tried])
    for title, groups in (
        ("Left out", summary.left_out(report)),
        ("Conventions, which are not findings", summary.conventions(report)),
    ):
        _show_list(console, title, [f"{', '.join(names)}: {reason}" for names, reason in groups])
    accepted = [f"{found.id}: {found.kind}" for found in report.findings or [] if found.accepted]
    _show_list(console, "Accepted by the baseline", accepted)
    _show_list(console, "Fixed, so the baseline can drop them", report.fixed)
    if report.mutants is not None:
        _show_mutants(console, report.mutants, is_first=not report.operators)
    for failure in summary.failures(report):
        place = failure.place and f" ({failure.place})"
        title = one_line(f" {failure.operator}: {failure.title}{place}")
        text = f"{title}\n{indent(failure.explanation, '  ')}"
        console.print(Text.assemble("\n", _styled(failure.status), text), soft_wrap=True)
    ending = "" if report.complete else "; interrupted, so incomplete"
    verdict = f"{_totals(report)} (profile {report.profile}, seed {report.seed}){ending}"
    console.print(Text(f"\n{one_line(verdict)}"), soft_wrap=True)


def _row(report: Report, result: OperatorResult) -> dict[str, str]:
    proofs = summary.proofs([result])
    proved = sum(proof.status == "proved" for proof in proofs)
    return {
        "operator": result.name,
        "status": summary.standing(report, result),
        "proved": f"{proved}/{len(proofs)}" if proofs else "",
        "scope": summary.narrowest_scope(proofs),
        "cases": str(summary.fuzz_cases([result]) or ""),
        "discarded": str(summary.discarded([result]) or ""),
        "findings": str(len(report.findings_of(result.name)) or ""),
        "": "cached" if result.cached else "",
    }


def _totals(report: Report) -> str:
    parts = []
    if report.operators or report.mutants is None:
        parts.append(", ".join(f"{count} {name}" for name, count in summary.tally(report).items()))
    if cached := sum(result.cached for result in report.operators):
        parts.append(f"{cached} cached")
    if discarded := summary.discarded(report.operators):
        parts.append(f"{counted(discarded, 'case')} discarded")
    if report.findings is not None:
        parts.append(f"{counted(len(report.new_findings), 'new finding')} in {report.target}")
    if report.mutants is not None:
        parts.append(f"{summary.kill_rate(report.mutants)}, {report.mutants.equivalent} equivalent")
    return "; ".join(parts)


def _show_mutants(console: Console, mutants: Mutants, is_first: bool) -> None:
    if not is_first:
        console.print()
    rows = [
        {
            "operator": name,
            "mutants": str(group.total),
            "killed": str(group.killed),
            "equivalent": str(group.equivalent),
            "survived": str(len(group.survivors)),
        }
        for name, group in summary.mutants_by_operator(mutants).items()
    ]
    _show_table(console, rows)
    _show_list(
        console,
        "Killed by",
        [f"{count:>5}  {name}" for name, count in summary.killers(mutants).items()],
    )
    survivors = [
        f"{mutant.operator}: {mutant.change} ({mutant.location})" for mutant in mutants.survivors
    ]
    _show_list(console, "Survivors, which no check noticed", survivors)


def _show_table(console: Console, rows: Sequence[dict[str, str]]) -> None:
    """A column that is empty in every row is left out."""
    if not rows:
        return
    names = [name for name in rows[0] if any(row[name] for row in rows)]
    columns = (
        Column(name, justify="left" if name in _WORDS else "right", overflow="fold")
        for name in names
    )
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(
            *(
                _styled(row[name]) if name == "status" else Text(one_line(row[name]))
                for name in names
            )
        )
    console.print(table)


def _show_list(console: Console, title: str, lines: Sequence[str]) -> None:
    if lines:
        body = "".join(f"\n  {one_line(line)}" for line in lines)
        console.print(Text.assemble("\n", (f"{title}:", "bold"), body), soft_wrap=True)


def _styled(status: str) -> Text:
    return Text(status, _STYLES.get(status, ""))
