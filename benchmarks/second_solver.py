"""cvc5 decides the queries behind the proofs again: python benchmarks/second_solver.py [OP ...]

With no name it takes the whole catalogue. It fails if cvc5 contradicts Z3, or confirms nothing.
"""

import argparse
import re
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cvc5

from shapeproof import verify
from shapeproof.verify.checks import is_fuzzed
from shapeproof.verify.sources.modules import find, select

_VERDICT = re.compile(r"^\(set-info :status (\w+)\)$", re.MULTILINE)


def export(name: str, folder: Path) -> None:
    operator = find(name)
    proofs = [check for check in verify.check_names(operator) if not is_fuzzed(operator, check)]
    verify.check_operator(operator, checks=proofs, emit_smt=folder)


def decided_queries(folder: Path) -> dict[tuple[str, str], Path]:
    """Returns each distinct query with Z3's verdict, which is cut out to keep it from cvc5."""
    queries = {}
    for path in sorted(folder.rglob("*.smt2")):
        before, verdict, after = _VERDICT.split(path.read_text("utf-8"))
        if verdict != "unknown":
            queries.setdefault((re.sub(r"(?m)^;.*\n", "", before + after), verdict), path)
    return queries


def solve(text: str, seconds: float) -> str:
    solver = cvc5.Solver(terms := cvc5.TermManager())
    solver.setOption("tlimit-per", str(round(seconds * 1000)))
    parser = cvc5.InputParser(solver, symbols := cvc5.SymbolManager(terms))
    parser.setStringInput(cvc5.InputLanguage.SMT_LIB_2_6, text, "query")
    said = ""
    while not (command := parser.nextCommand()).isNull():
        said += command.invoke(solver, symbols)
    if (answer := said.split()[0]) not in ("sat", "unsat", "unknown"):
        raise ValueError(f"cvc5 does not take a query: {said}")
    return answer


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="*", metavar="OP or GLOB")
    parser.add_argument("--queries", type=Path, help="take a folder that --emit-smt wrote instead")
    parser.add_argument("--seconds", type=float, default=2, help="the limit for one query")
    options, counts = parser.parse_args(), Counter[str]()
    with TemporaryDirectory() as scratch, ProcessPoolExecutor() as pool:
        if options.queries is None:
            names = [operator.name for operator in select(options.operators)]
            list(pool.map(partial(export, folder=Path(scratch)), names))
        queries = decided_queries(folder := options.queries or Path(scratch))
        texts = [text for text, _ in queries]
        answers = pool.map(partial(solve, seconds=options.seconds), texts, chunksize=8)
        for ((text, verdict), path), answer in zip(queries.items(), answers, strict=True):
            outcome = {verdict: "confirmed", "unknown": "undecided"}.get(answer, "contradicted")
            counts[outcome] += 1
            if outcome == "contradicted":
                print(f"{path.relative_to(folder)}: Z3 says {verdict}, cvc5 {answer}\n{text}")
    shown = (f"{counts[name]:,} {name}" for name in ("confirmed", "undecided", "contradicted"))
    print(f"cvc5 {cvc5.__version__}, on {len(queries):,} distinct queries: {', '.join(shown)}")
    return int(counts["contradicted"] > 0 or counts["confirmed"] == 0)


if __name__ == "__main__":
    sys.exit(main())
