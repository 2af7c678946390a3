"""A finding's stand-alone script, and running it in a fresh process."""

import subprocess
import sys
import textwrap
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ...ops import Operator
from ..judging.faults import FaultKind
from ..judging.tolerance import is_float
from ..judging.types import has_negative_size
from ..results.literals import array_source, source
from .adapters import Route, Row, Target
from .examining import RouteFault
from .programs import call_name, program
from .tolerance import FixedTolerance

_FATAL = (FaultKind.CRASH, FaultKind.HANG, FaultKind.MEMORY_FAULT)
"""The kinds that a script may show by dying."""


def script(target: Target, row: Row, operator: Operator, failure: RouteFault) -> str:
    route, example = failure.route, failure.question.example
    inputs = "".join(f"    {array_source(array)},\n" for array in example.arrays)
    attrs = ", ".join(f"{name!r}: {source(x)}" for name, x in example.call.attributes)
    steps = [f"inputs = [\n{inputs}]", f"attrs = {{{attrs}}}"]
    if failure.category in _FATAL:  # a corrupted heap can deadlock, too
        steps += ["import signal", f"signal.alarm({round(12 * route.seconds + 1)})"]
    if failure.category == FaultKind.HANG:
        steps += [f"signal.setitimer(signal.ITIMER_PROF, {2 * route.seconds})  # CPU seconds"]
    checks = _inference_checks if route.infers else _kernel_checks
    main = "\n".join([*steps, *checks(target, row, operator, failure), 'print("no fault")'])
    main = "import ml_dtypes\n" * ("bfloat16" in main) + main
    routes = [used for used in (route, route.kernel) if used and f"({used.driver}, " in main]
    summary = f"{row.framework_op} ({route.name}): {failure.fault}"
    comment = [*textwrap.wrap(summary, 98), "", "Exits non-zero while the fault is there."]
    text = program(target, row, operator, routes, uses=main)
    return "".join(f"# {line}".strip() + "\n" for line in comment) + f"\n{text}\n\n{main}\n"


def shows_fault(text: str, failure: RouteFault) -> bool:
    """Returns whether the script fails in a fresh process, and not through an error of its own."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "finding.py")
        path.write_text(text, encoding="utf-8")
        try:
            ended = subprocess.run(
                [sys.executable, path],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=120 + 24 * failure.route.seconds,
            )
        except subprocess.TimeoutExpired:
            return False
    if b"FAULT: " in ended.stderr:
        return ended.returncode != 0
    has_raised = b"Traceback (most recent call last)" in ended.stderr
    has_died = ended.returncode < 0 or (ended.returncode > 0 and not has_raised)
    return has_died and failure.category in _FATAL


def _attempt(target: Target, row: Row, route: Route, failure: RouteFault) -> str:
    """Returns an expression that runs a route on `inputs`."""
    call, absent = call_name(row, route), failure.question.example.call.absent
    arguments = [route.driver, f"with_nones({call}, {absent})" if absent else call, "inputs, attrs"]
    arguments += ["allocator(memory)"] * route.allocates
    if failure.category == FaultKind.CRASH and target.internal_error:
        arguments.append(f"internal_error={target.internal_error!r}")
    return f"attempt({', '.join(arguments)})"


def _guarded(route: Route, placement: str, attempt: str) -> list[str]:
    memory = f"memory = Memory({placement}, {route.alignment})"
    return [memory, f"outputs = guarded(memory, inputs, lambda inputs: {attempt})"]


def _needs_memory(route: Route) -> bool:
    return route.allocates or route.alignment > 1


def _inference_checks(target: Target, row: Row, _: Operator, failure: RouteFault) -> list[str]:
    kernel, kind = failure.route.kernel, failure.category
    steps = [f"inferred = {_attempt(target, row, failure.route, failure)}"]
    if has_negative_size(failure.answer.inferred or []):
        return [*steps, "must_be_possible(inferred)"]
    if kind != FaultKind.DISAGREES:
        return steps + ["must_refuse(inferred)"] * (kind == FaultKind.ACCEPTED)
    if kernel is None:
        return [*steps, f"must_agree(inferred, {failure.question.answer.types})"]
    attempt = _attempt(target, row, kernel, failure)
    run = (
        _guarded(kernel, "SIDES[1]", attempt) if _needs_memory(kernel) else [f"outputs = {attempt}"]
    )
    return [*steps, *run, "must_agree(inferred, types_of(outputs))"]


def _kernel_checks(target: Target, row: Row, operator: Operator, failure: RouteFault) -> list[str]:
    route, checks = failure.route, _value_checks(row, operator, failure)
    attempt = _attempt(target, row, route, failure)
    is_about_memory = failure.category in (FaultKind.MEMORY_FAULT, FaultKind.UNWRITTEN)
    if not (_needs_memory(route) or is_about_memory or failure.category == FaultKind.CRASH):
        return [f"outputs = {attempt}", *checks]
    body = [*_guarded(route, "placement", attempt), *checks, "runs.append(outputs)"]
    last = ["must_repeat(*runs)"] * (is_about_memory and failure.answer.fault is None)
    return ["runs = []", "for placement in SIDES:", *(f"    {line}" for line in body), *last]


def _value_checks(row: Row, operator: Operator, failure: RouteFault) -> list[str]:
    ours, kind = failure.question.answer, failure.fault.kind
    if kind == FaultKind.ACCEPTED:
        return ["must_refuse(outputs)"]
    if failure.checked is None or ours.outputs is None:
        is_mistyped = failure.category == FaultKind.WRONG_VALUE
        return [f"must_have_types(outputs, {ours.types})"] * is_mistyped
    position, checked = failure.checked
    wanted, arguments = ours.outputs[position], ["outputs", str(position), "wanted"]
    if is_float(wanted):
        tolerance = FixedTolerance(row.floats or operator.floats, failure.question.example.arrays)
        allowed = tolerance.allowance(wanted)
        if np.any(allowed := np.where(np.isfinite(allowed), allowed, 0)):
            arguments.append(source(allowed.tolist()))
    if not checked.all():
        arguments.append(f"where={array_source(checked)}")
    return [f"wanted = {array_source(wanted)}", f"must_equal({', '.join(arguments)})"]
