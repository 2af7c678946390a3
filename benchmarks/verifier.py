"""The verifier's speed and memory, as Markdown tables: python benchmarks/verifier.py [OP ...]

It runs `verify-ops` from an empty cache and from a full one, and the last release's from an empty
cache. Then it measures a long fuzzing campaign beside an empty Hypothesis test. It fails if less is
checked than by the release. On the whole catalogue, it also fails if the second run takes more than
a twentieth of the first.
"""

import compileall
import json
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
RELEASE = "6dc1bb0"
ROOT = Path(__file__).resolve().parents[1]
PARTS = ("shapes", "codegen", "ops", "verify", "reports")
# An installed shapeproof must not be timed in place of the one that is meant.
PROGRAM = """
import os
from shapeproof.verify import cli
assert cli.__file__.startswith(os.environ["PYTHONPATH"]), cli.__file__
cli.main()
"""


def set_up(folder: Path, commit: str | None = None) -> Path:
    """Puts the source of a commit, or of this checkout, in a folder, and compiles it."""
    (package := folder / "source" / "shapeproof").mkdir(parents=True)
    if commit is not None:
        archive = subprocess.check_output(["git", "archive", commit, *PARTS], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=package, check=True)
    for part in PARTS:
        if commit is None:
            (package / part).symlink_to(ROOT / part)
        compileall.compile_dir(package / part, quiet=1)
    return folder


def whole_run(folder: Path) -> float:
    command = [sys.executable, "-c", PROGRAM, *sys.argv[1:], "--out", "out"]
    own = {"PYTHONPATH": str(folder / "source"), "SHAPEPROOF_CACHE_DIR": str(folder / "cache")}
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd=folder, env=os.environ | own)
    return time.perf_counter() - started


def work_done(folder: Path) -> dict[str, int]:
    operators = json.loads((folder / "out" / "report.json").read_text())["operators"]
    checks = [check for operator in operators for check in operator["checks"]]
    return {
        "operators": len(operators),
        "obligations and laws proved": sum(check["status"] == "proved" for check in checks),
        "structures": sum(check["cases"] for check in checks if check["name"] == "satisfiable"),
        "fuzz cases": sum(check["cases"] for check in checks if check["status"] == "passed"),
    }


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
        present, release = set_up(Path(folder, "present")), set_up(Path(folder, "release"), RELEASE)
        first, done = whole_run(present), work_done(present)
        second = whole_run(present)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        released, done_before = whole_run(release), work_done(release)
        os.environ["SHAPEPROOF_CACHE_DIR"] = str(present / "cache")
        rates, sizes = [], []
        for seed in range(6):
            rates.append(fuzz_rate(seed))
            sizes.append(psutil.Process().memory_info().rss / 2**20)
    ours, theirs = sum(rates) / len(rates), empty_rate()
    print(f"| From an empty cache | This checkout | Release {RELEASE} | Ratio |\n|---|---|---|---|")
    print(f"| time | {first:.0f} s | {released:.0f} s | {first / released:.2f} |")
    for name, count in done.items():
        before = done_before[name]
        print(f"| {name} | {count:,} | {before:,} | {count / before:.2f} |")
    print("\n| Measure | Figure |\n|---|---|")
    print(f"| the same run again | {second:.1f} s, 1/{first / second:.0f} of the first |")
    print(f"| the largest worker | {peak:.0f} MB |")
    print(f"| fuzzing `tile` | {ours:.0f} cases/s, {ours / theirs:.2f} of an empty test's |")
    print(
        f"| memory after each {CASES:,} cases | {', '.join(f'{size:.0f}' for size in sizes)} MB |"
    )
    if fewer := [name for name in done if done[name] < done_before[name]]:
        sys.exit(f"the release has more {' and '.join(fewer)}")
    if second > first / 20 and not sys.argv[1:]:
        sys.exit("an unchanged second run must take at most a twentieth of the first")


if __name__ == "__main__":
    main()
