"""Worker processes. Each job here is a line of Python for `eval`."""

import psutil
import pytest

from shapeproof.verify.running.workers import run_jobs


def test_a_job_that_ends_its_worker_costs_only_itself():
    leave = "__import__('os')._exit(0)"
    assert dict(run_jobs(eval, ["1 + 1", leave, "2 + 2"], 2, lambda job, cause: cause)) == {
        "1 + 1": 2,
        "2 + 2": 4,
        leave: "its worker died, each time: exits with status 0",
    }


def test_an_error_reaches_the_caller_and_no_process_is_left():
    start = "__import__('subprocess').Popen(['sleep', '1000']).pid"
    running = run_jobs(eval, [start, "1 / 0"], 1)
    child = psutil.Process(next(running)[1])
    worker = child.parent()
    with pytest.raises(ZeroDivisionError):
        next(running)
    _, alive = psutil.wait_procs([worker, child], timeout=1)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
