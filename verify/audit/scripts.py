"""A finding's stand-alone script, and running it in a fresh process."""

import subprocess
import sys
import textwrap
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ...ops import Operator
from ..judging.comparison import tolerance
from ..results.counterexamples import array_source, source
from . import standalone
from .adapters import ACCEPTED, CRASH, DISAGREES, HANG, MEMORY_FAULT, UNWRITTEN, Route, Row, Target
from .framework import Inferred
from .judging import Failure
from .programs import call_name, program

_FATAL = (CRASH, HANG, MEMORY_FAULT)
"""The kinds that a script may show by dying."""


def script(target: Target, row: Row, operator: Operator, failure: Failure) -> str:
    route, example = failure.route, failure.question.example
    inputs = "".join(f"    {array_source(each)},\n" for each in example.arrays)
    attrs = ", ".join(f"{name!r}: {source(x)}" for name, x in example.call.attributes)
    steps = [f"inputs = [\n{inputs}]", f"attrs = {{{attrs}}}"]
    if failure.kind in _FATAL:  # a corrupted heap can deadlock, too
        steps += ["import signal", f"signal.alarm({round(12 * route.seconds + 1)})"]
    if failure.kind == HANG:
        steps += [f"signal.setitimer(signal.ITIMER_PROF, {2 * route.seconds})  # CPU seconds"]
    checks = _inference_checks if route.infers else _kernel_checks
    main = "\n".join([*steps, *checks(target, row, operator, failure), 'print("no fault")'])
    routes = [each for each in (route, route.kernel) if each and f"({each.driver}, " in main]
    summary = f"{row.framework_op} ({route.name}): {failure.problem}"
    comment = [*textwrap.wrap(summary, 98), "", "Exits non-zero while the fault is there."]
    text = program(target, row, operator, routes, Path(standalone.__file__), uses=main)
    return "".join(f"# {line}".strip() + "\n" for line in comment) + f"\n{text}\n\n{main}\n"


def shows_fault(text: str, failure: Failure) -> bool:
    """Whether the script fails in a fresh process, and not through an error of its own."""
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
    return failure.kind in _FATAL and (
        ended.returncode < 0 or (ended.returncode > 0 and not _raised(ended.stderr))
    )


def _raised(errors: bytes) -> bool:
    return b"Traceback (most recent call last)" in errors


def _attempt(target: Target, row: Row, route: Route, failure: Failure, inputs: str) -> str:
    arguments = [route.driver, call_name(row, route), inputs, "attrs"]
    arguments += ["buffers.allocate"] * route.allocates
    if failure.kind == CRASH and target.internal_error:
        arguments.append(f"internal_error={target.internal_error!r}")
    return f"attempt({', '.join(arguments)})"


def _has_buffers(route: Route) -> bool:
    return route.allocates or route.alignment > 1


def _inference_checks(target: Target, row: Row, _: Operator, failure: Failure) -> list[str]:
    kernel, answer = failure.route.kernel, failure.answer
    steps = [f"inferred = {_attempt(target, row, failure.route, failure, 'inputs')}"]
    if isinstance(answer, Inferred) and standalone.has_negative_size(answer.types or []):
        return [*steps, "must_be_possible(inferred)"]
    if failure.kind != DISAGREES:
        return steps + ["must_refuse(inferred)"] * (failure.kind == ACCEPTED)
    if kernel is None:
        return [*steps, f"must_agree(inferred, {failure.question.types})"]
    if _has_buffers(kernel):
        steps += [f'buffers = Buffers("start", {kernel.alignment})']
        steps += ["inputs = [buffers.copy(each) for each in inputs]"]
    steps += [f"outputs = {_attempt(target, row, kernel, failure, 'inputs')}"]
    return [*steps, "must_agree(inferred, types_of(outputs))"]


def _kernel_checks(target: Target, row: Row, operator: Operator, failure: Failure) -> list[str]:
    route, checks = failure.route, _value_checks(row, operator, failure)
    if not (_has_buffers(route) or failure.kind in (MEMORY_FAULT, CRASH, UNWRITTEN)):
        return [f"outputs = {_attempt(target, row, route, failure, 'inputs')}", *checks]
    body = [
        f"buffers = Buffers(side, {route.alignment})",
        "placed = [buffers.copy(each) for each in inputs]",
        f"outputs = {_attempt(target, row, route, failure, 'placed')}",
        "buffers.check()",
        *checks,
    ]
    loop = 'for side in ("end", "start"):'
    if failure.kind in (MEMORY_FAULT, UNWRITTEN) and failure.answer.fault is None:
        body.append("runs.append(outputs and [np.array(each) for each in outputs])")
        return ["runs = []", loop, *(f"    {line}" for line in body), "must_repeat(*runs)"]
    return [loop, *(f"    {line}" for line in body)]


def _value_checks(row: Row, operator: Operator, failure: Failure) -> list[str]:
    question = failure.question
    if failure.kind == ACCEPTED:
        return ["must_refuse(outputs)"]
    if failure.output is None or question.outputs is None or failure.checked is None:
        is_mistyped = failure.symptom.startswith("wrong")
        return [f"must_have_types(outputs, {question.types})"] * is_mistyped
    wanted = question.outputs[failure.output]
    arguments = ["outputs", str(failure.output), "wanted"]
    if wanted.dtype.kind == "f":
        allowed = tolerance(wanted, row.floats or operator.floats, question.example.arrays)
        if np.any(allowed := np.where(np.isfinite(allowed), allowed, 0)):
            arguments.append(source(allowed.tolist()))
    if not failure.checked.all():
        arguments.append(f"where={array_source(failure.checked)}")
    return [f"wanted = {array_source(wanted)}", f"must_equal({', '.join(arguments)})"]
