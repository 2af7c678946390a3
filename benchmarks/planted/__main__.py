"""Planted kernel faults and their correct twins: python -m benchmarks.planted

It fails unless each fault is refuted and each twin passes, on every seed.
"""

import argparse
import os
import pkgutil
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from functools import cache
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from shapeproof import verify

from . import Planted


@cache
def planted() -> dict[str, Planted]:
    modules = [x.name for x in pkgutil.iter_modules([Path(__file__).parent]) if x.name[0] != "_"]
    lists = {name: import_module(f"{__package__}.{name}").FAULTS for name in modules}
    return {f"{name}.{fault.name}": fault for name, faults in lists.items() for fault in faults}


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def examine(name: str, seed: int, is_faulty: bool) -> tuple[bool, str, float]:
    """Returns whether the verdict is right, the verdict in words, and its CPU time."""
    fault, began = planted()[name], cpu_seconds()
    with TemporaryDirectory() as folder:  # or the last seed's counterexample would be tried first
        os.environ["SHAPEPROOF_CACHE_DIR"] = folder
        kernel = fault.faulty if is_faulty else fault.correct
        check = verify.check_kernel(fault.operator, kernel, seed=seed, **fault.options)
    is_right = check.status == ("refuted" if is_faulty else "passed")
    said = f"{check.status}: {check.reason}" if check.reason else check.status
    if found := check.counterexample:
        is_right = is_right and fault.kind in (None, found.kind)
        said = f"{found.kind} at {found.call}" + ("" if is_right else f": {found.problem}")
    return is_right, said, cpu_seconds() - began


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["*"], help="such as 'sizes.*'")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    names = [name for name in planted() if any(fnmatch(name, x) for x in options.names)]
    if not names:
        parser.error(f"no such fault; there are {', '.join(planted())}")
    # Several faults have one twin, which is checked once.
    twins = {}
    for name in names:
        fault = planted()[name]
        twins.setdefault((id(fault.operator), id(fault.correct), repr(fault.options)), name)
    kernels = [*((name, True) for name in names), *((name, False) for name in twins.values())]
    runs = [(name, seed, is_faulty) for name, is_faulty in kernels for seed in options.seeds]
    wrong, times = {True: 0, False: 0}, []
    print("| Kernel | Seed | Verdict | CPU seconds |\n|---|---|---|---|")
    with ProcessPoolExecutor(options.jobs, get_context("fork")) as pool:
        results = pool.map(examine, *zip(*runs, strict=True))
        for (name, seed, is_faulty), (is_right, said, seconds) in zip(runs, results, strict=True):
            wrong[is_faulty] += not is_right
            times.append(seconds)
            kernel, mark = (
                name if is_faulty else f"the twin of {name}",
                "" if is_right else "WRONG: ",
            )
            print(f"| {kernel} | {seed} | {mark}{said} | {seconds:.1f} |", flush=True)
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10
    print(f"\n{len(names)} faults and {len(twins)} twins, on seeds {options.seeds}: ", end="")
    print(f"{wrong[True]} misses and {wrong[False]} false alarms")
    print(f"{sum(times):.0f} CPU seconds, at most {max(times):.1f} a check and {megabytes} MB")
    return not any(wrong.values())


sys.exit(not main())
