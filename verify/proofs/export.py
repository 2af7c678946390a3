"""The queries behind proofs as stand-alone SMT-LIB, so that another solver can check them."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ...reports.files import file_name, write_whole
from ...reports.text import one_line
from ...shapes.symbolic.nodes import negate
from ...shapes.symbolic.solver import Script
from .proof import Proof
from .solving import Query


def write_queries(operator: str, proofs: Iterable[Proof], folder: Path) -> None:
    """Writes `folder/operator/check-N.smt2`, in place of the operator's earlier files."""
    folder /= file_name(operator)
    for stale in folder.glob("*-[0-9][0-9][0-9][0-9]*.smt2"):
        stale.unlink()
    for proof in proofs:
        for number, text in enumerate(_documents(operator, proof), 1):
            write_whole(folder / f"{file_name(proof.name)}-{number:04}.smt2", text)


def _documents(operator: str, proof: Proof) -> Iterator[str]:
    """Queries that differ only in the names of their symbols are written once."""
    scripts: set[str] = set()
    title = f"{operator}: {proof.name} is {proof.status} ({proof.scope})"
    for case, queries in (proof.queries or {}).items():
        for query in queries:
            denial = [] if query.claim is None else [negate(query.claim)]
            script = Script([*denial, *query.conditions])
            if script.text not in scripts:
                scripts.add(script.text)
                yield _document([title, f"case: {case}"], query, script)


def _document(headings: list[str], query: Query, script: Script) -> str:
    comments = [
        *headings,
        *([] if query.claim is None else [f"claim, denied below: {query.claim}"]),
        *(f"given: {condition}" for condition in query.conditions),
        *(f"x{index} is {name}" for index, name in enumerate(script.names)),
    ]
    lines = [
        *(f"; {one_line(comment)}" for comment in comments),
        "(set-info :smt-lib-version 2.6)",
        "(set-logic QF_NIA)",
        f"(set-info :status {query.verdict})",
        script.text,
        "(check-sat)\n",
    ]
    return "\n".join(lines)
