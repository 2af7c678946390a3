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

from generated.findings import ANY_RANK, Findings
from generated.operator_oracle import examine_operators
from generated.operators import generate_operator
from generated.programs import generate_program

COLUMNS = ["proved", ANY_RANK, "refuted", "unknown", "skipped"]


def report(findings: Findings) -> None:
    print(f"| Check | {' | '.join(COLUMNS)} |\n|{'---|' * (len(COLUMNS) + 1)}")
    for name in dict.fromkeys(name for name, _ in findings.verdicts):
        print(f"| {name} | {' | '.join(str(findings.verdicts[name, x]) for x in COLUMNS)} |")
    print()
    for name, count in sorted(findings.counts.items()):
        print(f"{name}: {count:,}")
    print(f"contradictions: {len(findings.contradictions)}", *findings.contradictions, sep="\n")


def examine(options: argparse.Namespace) -> Findings:
    seeds = range(options.seed, options.seed + options.count)
    if options.show:
        print(*map(generate_program if options.programs else generate_operator, seeds), sep="\n")
    if not options.programs:
        return examine_operators(seeds, options.calls, options.builds)
    # Only this needs the prover's internals, so the rest runs against older versions too.
    from generated.program_oracle import examine_programs

    return examine_programs(seeds)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000, help="the number of seeds")
    parser.add_argument("--programs", action="store_true", help="loop programs, not operators")
    parser.add_argument("--calls", type=int, default=8, help="the most calls for each shape")
    parser.add_argument("--builds", type=int, default=2, help="the structures to compile and run")
    parser.add_argument("--show", action="store_true", help="print what each seed generates")
    with TemporaryDirectory() as folder:
        os.environ["SHAPEPROOF_CACHE_DIR"] = folder
        findings = examine(parser.parse_args())
    report(findings)
    print(f"CPU time: {time.process_time():.0f} s")
    return bool(findings.contradictions)


if __name__ == "__main__":
    sys.exit(main())
