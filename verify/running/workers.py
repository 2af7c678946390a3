"""Running jobs in worker processes. A job and its result are plain data."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_jobs(
    function: Callable[[Job], Result], jobs: Sequence[Job], workers: int
) -> Generator[tuple[Job, Result | None], None, None]:
    """Each job once, as it finishes. The result is None if it kills its worker even when alone."""
    waiting = dict(enumerate(jobs))
    while waiting:
        with _pool(min(workers, len(waiting))) as pool:
            yield from finished(pool, function, waiting, BrokenProcessPool)
        # A dead worker takes the pool with it. The jobs start in order, so it had one of the first.
        for serial in list(waiting)[:workers]:
            alone = {serial: waiting.pop(serial)}
            with _pool(1) as pool:
                yield from finished(pool, function, alone, BrokenProcessPool)
            yield from ((job, None) for job in alone.values())


def finished(
    executor: Executor,
    function: Callable[[Job], Result],
    waiting: dict[int, Job],
    loss: type[Exception],
) -> Iterator[tuple[Job, Result]]:
    """Takes the jobs that finish out of `waiting`. Those that end in a `loss` stay there."""
    # Workers start here and inherit the mask, so Ctrl-C is ours alone to handle.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    futures = {}
    try:
        with suppress(loss):
            for serial, job in waiting.items():
                futures[executor.submit(function, job)] = serial
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    for future in as_completed(futures):
        serial = futures.pop(future)
        if not isinstance(future.exception(), loss):
            yield waiting.pop(serial), future.result()


@contextmanager
def _pool(workers: int) -> Iterator[Executor]:
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker)
    try:
        yield pool
    finally:
        # Shutting down would wait for the running jobs, which after Ctrl-C nobody wants.
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    gc.set_threshold(100_000)  # most objects live on in caches, so collecting often finds nothing
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
