"""Checks the kernels in `ops/` of liger-kernel 0.8.7 through their own launchers.

    python benchmarks/liger.py [--obligation NAME] [LAUNCHER ...]

A kernel is proved if each launch of it is, on every path of every launcher that reaches it. It is
faulty if a counterexample in it was seen again by running. Otherwise its cause is listed.
"""

import argparse
import ast
import fnmatch
import os
from collections import Counter, defaultdict
from pathlib import Path

import liger_kernel.ops
from liger_launchers import LAUNCHERS

from shapeproof.verify.triton.kernels import decide
from shapeproof.verify.triton.launchers.tracer import trace_launcher
from shapeproof.verify.triton.proving import confirmed

OPS = Path(liger_kernel.ops.__file__).parent
ORDER = ("faulty", "unknown", "proved", "skipped")


def kernels():
    """Returns each `@jit` function that no other one calls, as `module.name`."""
    functions = [
        (path.stem, node)
        for path in sorted([*OPS.glob("*.py"), *OPS.glob("experimental/*.py")])
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.FunctionDef)
        and any(ast.unparse(x) == "triton.jit" for x in node.decorator_list)
    ]
    named = {x.id for _, node in functions for x in ast.walk(node) if isinstance(x, ast.Name)}
    return [f"{module}.{node.name}" for module, node in functions if node.name not in named]


def outcomes(operator, obligation):
    """Yields a kernel, its status and a cause, for each launch. A doubt has no kernel."""
    traced, runs = trace_launcher(operator), Counter()
    doubt = next(iter(traced.doubts), "")
    for merged in traced.merged:
        launches = merged.trace.launches
        names = [f"{x.kernel.module.rpartition('.')[2]}.{x.kernel.__name__}" for x in launches]
        for position, name in enumerate(names):
            if runs[name] < 2:
                verdict = decide(merged.trace, obligation, only=position)
                status, cause = verdict.status, verdict.reason
                if verdict.fault is not None:
                    found, cause = confirmed(operator, merged, obligation, verdict.fault)
                    status = "faulty" if found and found.launch.position == position else "unknown"
                    if found:
                        cause = f"{found.call}, strides {found.strides}: {found.problem}"
                runs[name] += {"faulty": 2, "unknown": 1}.get(status, 0)
                is_doubted = doubt and status in ("proved", "skipped")
                yield (name, "unknown", doubt) if is_doubted else (name, status, cause)
    if doubt:
        yield None, "unknown", doubt


def cpu_seconds():
    return sum(os.times()[:4])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("launchers", nargs="*", default=["*"], help="names, or patterns")
    parser.add_argument(
        "--obligation", default="in-bounds", choices=["in-bounds", "disjoint-writes", "no-overflow"]
    )
    options = parser.parse_args()
    results, doubts = defaultdict(list), {}
    for name, operator in LAUNCHERS.items():
        if any(fnmatch.fnmatch(name, pattern) for pattern in options.launchers):
            start, statuses = cpu_seconds(), Counter()
            for kernel, status, cause in outcomes(operator, options.obligation):
                if kernel is None:
                    doubts[name.partition("-")[0]] = cause
                else:
                    results[kernel].append((status, cause))
                    statuses[status] += 1
            print(f"{name:32}{cpu_seconds() - start:6.1f} s  {dict(statuses)}", flush=True)
    totals = Counter()
    for kernel in kernels():
        module = kernel.partition(".")[0]
        if kernel in results or module in doubts or options.launchers == ["*"]:
            unreached = [("unknown", doubts.get(module, "no launcher reaches it"))]
            status, cause = min(results[kernel] or unreached, key=lambda x: ORDER.index(x[0]))
            totals[status] += 1
            if status != "proved":
                print(f"{status} {kernel}: {cause.replace(f'{OPS}/', '')}")
    print(f"{options.obligation} of {totals.total()} kernels: {dict(totals)}")
    print(f"{cpu_seconds():.0f} CPU seconds")


if __name__ == "__main__":
    main()
