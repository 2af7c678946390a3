"""Check each planted custom op with nothing declared, and give its sample to opcheck.

    python -m benchmarks.custom_ops [NAME ...] [--seeds 0 1 2] [--jobs 2]

It fails unless every faulty op is refuted for its own fault, and every right one passes.
"""

import argparse
import os
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import torch

from shapeproof import verify

from .operators import MAKERS, make


def examine(run):
    name, is_faulty, seed = run
    operator, sample = make(name, is_faulty)
    began = sum(os.times()[:4])
    result = verify.check_operator(verify.from_torch(operator), seed=seed)
    seconds = sum(os.times()[:4]) - began
    problems = [found.problem for check in result.checks for found in check.counterexamples]
    said = problems or [check.reason for check in result.checks if check.status == "unknown"]
    is_right = any(MAKERS[name][1] in x for x in problems) if is_faulty else bool(result)
    seen = torch.library.opcheck(operator, sample, raise_exception=False)
    return is_right, seconds, set(seen.values()) != {"SUCCESS"}, said


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(MAKERS), help=", ".join(MAKERS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    runs, rows = list(product(options.names, (False, True), options.seeds)), []
    with ProcessPoolExecutor(options.jobs) as pool:
        for run, row in zip(runs, pool.map(examine, runs), strict=True):
            (name, is_faulty, seed), (is_right, seconds, is_flagged, said) = run, row
            label = f"{name}{' (faulty)' * is_faulty}"
            verdicts = (
                f"{'right' if is_right else 'WRONG'}  opcheck {'fails' if is_flagged else 'passes'}"
            )
            print(
                f"{label:26}seed {seed} {seconds:5.1f} s  {verdicts:22}{' | '.join(said[:1] if is_right else said)}",
                flush=True,
            )
            rows.append((is_faulty, *row))
    faulty, right = ([row for row in rows if row[0] == wanted] for wanted in (True, False))
    print(
        f"refuted {sum(row[1] for row in faulty)} of {len(faulty)} faulty "
        f"(opcheck {sum(row[3] for row in faulty)}); passed {sum(row[1] for row in right)} of "
        f"{len(right)} right (opcheck {sum(not row[3] for row in right)}); a right op takes a median "
        f"of {statistics.median(row[2] for row in right):.0f} CPU s, and at most "
        f"{max(row[2] for row in right):.0f}"
    )
    sys.exit(not all(row[1] for row in rows))


if __name__ == "__main__":
    main()
