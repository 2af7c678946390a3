"""The sandbox tells its own trouble from a kernel's, and leaves no process behind."""

import ctypes
import mmap
import os
import queue
import select
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from shapeproof import ops, verify
from shapeproof.ops.calls import Call
from shapeproof.verify.fuzzing.data import Example
from shapeproof.verify.implementations.subjects import PythonKernel
from shapeproof.verify.isolation.sandbox import Sandbox, SandboxError
from shapeproof.verify.judging.trials import Trial


def verdicts(kernel, *sizes):
    with Trial(ops.get("reverse"), PythonKernel(lambda data, axis: kernel(data))) as trial:
        trial.seconds = 0.1
        calls = [Call(((size,),), (np.dtype("int8"),), (("axis", 0),)) for size in sizes]
        return [trial.judge(Example(x, (np.ones(x.shapes[0], "int8"),))) for x in calls]


@contextmanager
def serving_thread():
    """Yields the queue of a pool that was written by hand, and has started."""
    jobs = queue.SimpleQueue()
    thread = threading.Thread(target=lambda: [job() for job in iter(jobs.get, None)])
    thread.start()
    try:
        yield jobs
    finally:
        jobs.put(None)
        thread.join()


def test_an_executor_that_has_started_works_but_leaves_its_queue_behind(tmp_path):
    go = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(go.wait)
        pool.submit(lambda: (tmp_path / str(os.getpid())).touch())
        with Sandbox(lambda: pool.submit(int, "7").result()) as sandbox:
            try:
                assert sandbox.call(5) == 7
            finally:
                go.set()
    assert [path.name for path in tmp_path.iterdir()] == [str(os.getpid())]


@pytest.mark.parametrize(
    "style", ["blocks", "polls", "spins", "gives up", "blocks on large inputs"]
)
def test_waiting_for_a_thread_that_the_fork_lost_is_no_hang(style):
    def kernel(data):
        done = threading.Event()
        if data.size < 2 and "large" in style:
            return data
        jobs.put(done.set)
        if style == "gives up":
            Future().result(timeout=0.01)
        while not done.is_set():
            {"polls": lambda: time.sleep(0.01), "spins": int}.get(style, done.wait)()
        return data

    with serving_thread() as jobs:
        *_, verdict = verdicts(kernel, *[1] * ("large" in style), 2)
    assert verdict.fault is None and "started before the check" in verdict.doubt


def test_a_pool_for_each_thread_is_avoided_and_other_state_of_a_thread_is_kept():
    state = threading.local()

    def pooled(data):
        """As OpenMP does, it starts a pool for the calling thread, unless that has one."""
        done = threading.Event()
        getattr(state, "submit", lambda job: job())(done.set)
        return done.wait() and data

    with serving_thread() as jobs:
        state.submit = jobs.put
        for kernel in (pooled, lambda data: state.submit and data):
            assert [verdict.validity for verdict in verdicts(kernel, 1, 2)] == ["valid"] * 2


def test_a_real_hang_is_one_beside_a_lost_thread():
    def kernel(data):
        while data.size == 2:
            pass
        return data

    with serving_thread():
        assert verdicts(kernel, 1, 2)[1].fault.kind == "hang"


def test_memory_that_is_only_mapped_does_not_use_up_the_limit():
    with mmap.mmap(-1, 6 << 30, flags=mmap.MAP_PRIVATE):
        assert verdicts(lambda data: np.empty(1 << 26).size and data, 3)[0].validity == "valid"


def hoarding(data):
    return [np.empty(1 << 28, "uint8") for _ in range(64)] and data


def failing_to_allocate(data):
    raise RuntimeError("DefaultCPUAllocator: can't allocate memory")


def killed(data):
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize("kernel", [hoarding, failing_to_allocate, killed])
def test_running_out_of_memory_is_neither_a_pass_nor_a_fault(kernel):
    def tile(data, reps):
        return np.tile(kernel(data) if data.size > 2 else data, reps)

    found = verify.check_kernel("tile", tile, attrs={"reps": [2]}, profile="quick")
    assert found.status == "unknown" and "memory" in found.reason


def test_a_crash_for_want_of_a_mapping_that_our_limit_refuses_is_not_refuted():
    def tile(data, reps):
        allocate = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(("malloc", ctypes.CDLL(None)))
        if data.size == 2:
            ctypes.memset(allocate(9 << 29) or 8, 0, 1)
        return np.tile(data, reps)

    call = Call(((2,),), (np.dtype("int8"),), (("reps", (2,)),))
    with Trial(ops.get("tile"), PythonKernel(tile)) as trial:
        verdict = trial.explain(Example(call, (np.int8([1, 2]),)))
    assert verdict.fault is None and "limit on memory" in verdict.doubt


def test_an_error_of_ours_is_no_crash_but_an_exit_is():
    with Sandbox(lambda: threading.Lock()) as sandbox, pytest.raises(SandboxError, match="pickle"):
        sandbox.call(5)
    assert (
        verdicts(lambda data: sys.exit(0), 1)[0].fault.problem == "the kernel exits with status 0"
    )


def start_a_daemon():
    """Returns the pid of a grandchild in a session of its own, whose parent has gone."""
    command = ["sh", "-c", "sleep 60 > /dev/null & echo $!"]
    return int(subprocess.run(command, stdout=subprocess.PIPE, start_new_session=True).stdout)


@pytest.mark.parametrize("crashes", [False, True])
def test_no_descendant_outlives_the_sandbox(crashes):
    with Sandbox(lambda dies: os.abort() if dies else start_a_daemon()) as sandbox:
        daemon = Path("/proc", str(sandbox.call(5, False)))
        assert daemon.exists()
        if crashes:
            with pytest.raises(verify.Fault, match="SIGABRT"):
                sandbox.call(5, True)
    assert not daemon.exists()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_no_descendant_outlives_a_parent_that_is_killed():
    reading, writing = os.pipe()  # every descendant inherits it, so it closes with the last one

    def parent():
        holding = ["sleep", "60"]
        Sandbox(lambda: subprocess.Popen(holding, pass_fds=[writing]).pid).call(5)
        os.kill(os.getpid(), signal.SIGKILL)

    if (pid := os.fork()) == 0:
        try:
            parent()
        finally:
            os._exit(1)
    os.close(writing)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGKILL
    assert select.select([reading], [], [], 30)[0] == [reading]
    os.close(reading)
