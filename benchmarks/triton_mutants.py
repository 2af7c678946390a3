"""The proofs of launchers against Triton's interpreter: python benchmarks/triton_mutants.py

It is the long form of tests/verify/triton/test_trust.py. Each mutant of each correct launcher is
run on random calls, and it fails if an obligation that was seen to break is proved or skipped.
"""

import argparse
import sys
import warnings
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from shapeproof import verify
from shapeproof.verify.pytorch.operator import OBLIGATIONS

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/verify/triton"))

from samples.calls import shown
from samples.mutants import CORRECT, mutants_of

STATUSES = ("refuted", "unknown", "proved", "skipped")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("launchers", nargs="*", default=list(CORRECT))
    parser.add_argument("--calls", type=int, default=16, help="how many to run of each mutant")
    parser.add_argument("--every", type=int, default=1, help="take only each nth mutant")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    mutants = [mutant for name in options.launchers for mutant in mutants_of(name)][
        :: options.every
    ]
    verdicts: Counter[tuple[str, str]] = Counter()
    faulty = 0
    with TemporaryDirectory() as folder:
        for mutant in mutants:
            operator = mutant.operator(Path(folder))
            if not (faults := shown(operator, options.calls)):
                continue
            faulty += 1
            for check in verify.check_operator(operator, checks=list(faults)).checks:
                verdicts[check.name, check.status] += 1
                if check.status != "refuted":
                    words = f"{check.name} is {check.status}: {check.reason}"
                    print(f"{mutant.name}, {mutant.change}: {words}", flush=True)
    print(f"\n{len(mutants)} mutants, of which the interpreter shows {faulty} to be faulty\n")
    print(f"| Seen to break | {' | '.join(STATUSES)} |\n|{'---|' * (len(STATUSES) + 1)}")
    for name in OBLIGATIONS:
        print(f"| {name} | {' | '.join(str(verdicts[name, x]) for x in STATUSES)} |")
    return any(status in ("proved", "skipped") for _, status in verdicts)


if __name__ == "__main__":
    sys.exit(main())
