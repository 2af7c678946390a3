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

OPERATORS = {(name, flaw): make(name, flaw) for name, flaw in product(MAKERS, (False, True))}


def examine(run):
    name, is_faulty, seed = run
    began = sum(os.times()[:4])
    result = verify.check_operator(verify.from_torch(OPERATORS[name, is_faulty][0]), seed=seed)
    problems = [found.problem for check in result.checks for found in check.counterexamples]
    said = problems or [check.reason for check in result.checks if check.status == "unknown"]
    is_right = any(MAKERS[name][1] in x for x in problems) if is_faulty else bool(result)
    return is_right, sum(os.times()[:4]) - began, said[:1] if is_right else said


def fails_opcheck(key):
    seen = torch.library.opcheck(*OPERATORS[key], raise_exception=False)
    return any(outcome != "SUCCESS" for outcome in seen.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(MAKERS), help=", ".join(MAKERS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--opcheck", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    runs, verdicts, times = list(product(options.names, (False, True), options.seeds)), [], []
    with ProcessPoolExecutor(options.jobs) as pool:
        for (name, is_faulty, seed), row in zip(runs, pool.map(examine, runs), strict=True):
            is_right, seconds, said = row
            label, verdict = name + " (faulty)" * is_faulty, "right" if is_right else "WRONG"
            print(
                f"{label:26}seed {seed} {seconds:5.1f} s  {verdict}  {' | '.join(said)}", flush=True
            )
            verdicts.append(is_right)
            times += [seconds] * (not is_faulty)
    print(f"{sum(verdicts)} of {len(verdicts)} verdicts are right")
    print(f"a right op takes {statistics.median(times):.0f} CPU s, and at most {max(times):.0f}")
    for is_faulty in (True, False) if options.opcheck else ():
        failed = [name for name in options.names if fails_opcheck((name, is_faulty))]
        kind = "faulty" if is_faulty else "right"
        print(
            f"opcheck fails {len(failed)} of {len(options.names)} {kind} ops: {', '.join(failed)}"
        )
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
