"""The verifier's speed and memory, as a Markdown table: python benchmarks/verifier.py [OP ...]

It runs `verify-ops` twice, from an empty cache and from a full one, and then measures a long
fuzzing campaign beside an empty Hypothesis test. On the whole catalogue, it fails if the second run
takes more than a twentieth of the first.
"""

import os
import resource
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import hypothesis
import psutil
from hypothesis import strategies
from hypothesis.extra.numpy import array_shapes

from shapeproof import verify
from shapeproof.verify.scopes.profiles import PROFILES

CASES = 5000


def whole_run(folder: str) -> float:
    command = [Path(sys.executable).with_name("verify-ops"), *sys.argv[1:], "--out", folder]
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def empty_rate() -> float:
    """The test draws what a case of `tile` needs: a shape, the repeats, and a seed for the data."""

    @hypothesis.settings(max_examples=CASES, database=None, deadline=None)
    @hypothesis.given(
        array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=8),
        strategies.lists(strategies.integers(1, 9), max_size=4),
        strategies.integers(0, 2**32),
    )
    def empty(shape: tuple[int, ...], reps: list[int], seed: int) -> None:
        pass

    started = time.perf_counter()
    empty()
    return CASES / (time.perf_counter() - started)


def fuzz_rate(seed: int) -> float:
    profile = replace(PROFILES["default"], cases=CASES)
    started = time.perf_counter()
    result = verify.check_operator("tile", checks=["fuzz"], profile=profile, seed=seed)
    assert result.status == "passed"
    return result["fuzz"].cases / (time.perf_counter() - started)


def main() -> None:
    with TemporaryDirectory() as folder:
        os.environ["SHAPEPROOF_CACHE_DIR"] = f"{folder}/cache"
        first, second = whole_run(folder), whole_run(folder)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        rates, sizes = [], []
        for seed in range(6):
            rates.append(fuzz_rate(seed))
            sizes.append(psutil.Process().memory_info().rss / 2**20)
    ours, theirs = sum(rates) / len(rates), empty_rate()
    print("| Measure | Figure |\n|---|---|")
    print(f"| a run from an empty cache | {first:.0f} s |")
    print(f"| the same run again | {second:.1f} s, 1/{first / second:.0f} of the first |")
    print(f"| the largest worker | {peak:.0f} MB |")
    print(f"| fuzzing `tile` | {ours:.0f} cases/s, {ours / theirs:.2f} of an empty test's |")
    print(
        f"| memory after each {CASES:,} cases | {', '.join(f'{size:.0f}' for size in sizes)} MB |"
    )
    if second > first / 20 and not sys.argv[1:]:
        sys.exit("an unchanged second run must take at most a twentieth of the first")


if __name__ == "__main__":
    main()
