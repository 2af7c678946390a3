"""A statement that exits, or never returns, ends its check and not the process."""

import os
import signal
import subprocess
import sys
import threading
import time
from os import _exit
from typing import Annotated

import pytest

from shapeproof import ops, verify
from shapeproof.codegen import compute
from shapeproof.verify.sources import watchdog

CHECKS = {"law": "holds", "schedule": "schedule", "compute": "in-bounds", "values": "fuzz"}


def operator_that(act, role):
    def at(current):
        return act() if current == role else None

    @ops.operator
    def copy(x: Annotated[ops.Tensor, ops.Input("float32", rank=1)]):
        at("rule")
        return x.like(x.shape)

    copy.compute(lambda out, x: at("compute") or compute(out.shape, lambda index: x[index]))
    copy.schedule("same")(lambda schedule: at("schedule"))
    copy.law("holds")(lambda out, x: at("law") or out.shape[0] == x.shape[0])
    copy.values(lambda generator, x: at("values") or [x])
    return copy


def check(act, role):
    name = CHECKS.get(role, "well-formed")
    return verify.check_operator(operator_that(act, role), checks=[name], profile="quick")[name]


def spin():
    while True:
        pass


def sleep_through_one_interruption():
    try:
        time.sleep(1000)
    except BaseException:
        return


@pytest.mark.parametrize("role", ["rule", *CHECKS])
def test_an_exit_in_any_statement_refutes(role):
    found = check(lambda: sys.exit(0), role)
    assert found.status == "refuted" and "SystemExit" in str(found)


@pytest.mark.parametrize("leave", [lambda: os._exit(0), lambda: _exit(0)], ids=["os", "imported"])
def test_so_does_an_exit_at_once(leave):
    found = check(leave, "rule")
    assert found.status == "refuted" and "test_watchdog.py" in str(found)
    assert os._exit is _exit and _exit.__module__ == "posix"


def test_a_check_of_other_code_raises():
    operator = operator_that(sys.exit, "rule")
    with pytest.raises(RuntimeError, match="a statement ends the process"):
        verify.check_shape_fn(operator, list)
    with pytest.raises(RuntimeError, match="a statement ends the process"):
        verify.replay(operator, "float32[1]")


@pytest.mark.parametrize(
    ("act", "role"),
    [(spin, "rule"), (threading.Event().wait, "values"), (sleep_through_one_interruption, "law")],
)
def test_a_statement_that_never_returns_refutes(act, role, monkeypatch):
    monkeypatch.setattr(watchdog, "SECONDS", 1)
    calls = iter([act])
    found = check(lambda: next(calls, int)() or None, role)
    assert found.status == "refuted" and "does not return within 1 s" in found.reason
    assert "test_watchdog.py:" in found.reason
    assert signal.getitimer(signal.ITIMER_VIRTUAL) == (0, 0)


def test_the_limit_is_for_one_call_and_not_for_their_sum(monkeypatch):
    monkeypatch.setattr(watchdog, "SECONDS", 1)
    operator = operator_that(lambda: time.sleep(0.1), "rule")
    with watchdog.watching():
        for size in range(15):
            assert ops.infer(operator, f"float32[{size}]").outputs[0].shape == (size,)


def test_no_object_is_freed_in_another_thread(monkeypatch):
    """Z3 crashes if one of its objects is, while the main thread is inside it."""
    monkeypatch.setattr(watchdog, "SECONDS", 0.2)
    threads = set()

    class Local:
        def __del__(self):
            threads.add(threading.get_ident())

    def pause(local):
        time.sleep(0.02)

    with watchdog.watching():
        for _ in range(10):
            pause(Local())
    assert threads == {threading.get_ident()}


@pytest.mark.parametrize(
    ("statement", "status", "complaint"),
    [
        ("ctypes.CDLL(None).exit(0)", 2, "native code called exit()"),
        ("any(itertools.repeat(0))", -signal.SIGVTALRM, "line 7 in rule"),
    ],
)
def test_native_code_that_exits_or_hangs_fails_the_process(statement, status, complaint):
    program = f"""
import ctypes, itertools, os
from shapeproof import ops
from shapeproof.verify.sources import watchdog
watchdog.SECONDS, os.cpu_count = 0.2, lambda: 0.1
def rule(x: ops.Tensor):
    {statement}
with watchdog.watching():
    ops.infer(ops.operator(rule), "int8[1]")
"""
    done = subprocess.run([sys.executable, "-Pc", program], capture_output=True, text=True)
    assert done.returncode == status and complaint in done.stderr
