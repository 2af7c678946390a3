"""The prover against brute force, on generated operators: python benchmarks/prover_soundness.py

It is the long form of tests/verify/proofs/test_generated.py, and fails on any contradiction.
"""

import argparse
import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/verify/proofs"))

from generated.operators import generate
from generated.oracle import ANY_RANK, Findings, examine

COLUMNS = ["proved", ANY_RANK, "refuted", "unknown", "skipped"]


def report(findings: Findings) -> None:
    print(f"| Check | {' | '.join(COLUMNS)} |\n|{'---|' * (len(COLUMNS) + 1)}")
    for name in dict.fromkeys(name for name, _ in findings.verdicts):
        print(f"| {name} | {' | '.join(str(findings.verdicts[name, x]) for x in COLUMNS)} |")
    print()
    for name, count in sorted(findings.counts.items()):
        print(f"{name}: {count:,}")
    print(f"contradictions: {len(findings.contradictions)}", *findings.contradictions, sep="\n")


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first operator")
    parser.add_argument("--count", type=int, default=1000, help="the number of operators")
    parser.add_argument("--calls", type=int, default=8, help="the most calls for each shape")
    parser.add_argument("--builds", type=int, default=2, help="the structures to compile and run")
    parser.add_argument("--show", action="store_true", help="print each operator's source first")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.count)
    if options.show:
        print(*map(generate, seeds), sep="\n")
    with TemporaryDirectory() as folder:
        os.environ["SHAPEPROOF_CACHE_DIR"] = folder
        findings = examine(seeds, options.calls, options.builds)
    report(findings)
    print(f"CPU time: {time.process_time():.0f} s")
    return bool(findings.contradictions)


if __name__ == "__main__":
    sys.exit(main())
