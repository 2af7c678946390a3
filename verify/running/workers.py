"""Running jobs in worker processes. A job and its result are plain data."""

import gc
import os
import select
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing, suppress
from multiprocessing.connection import Connection, Pipe, wait
from traceback import format_exc
from typing import Any, NamedTuple, TypeVar

from ..sources.watchdog import LAST_RESORT

Task = TypeVar("Task")
Result = TypeVar("Result")


class Death(NamedTuple):
    """What comes of a job that ends its worker."""

    cause: str


class Worker:
    """A process that runs one job at a time, in a session of its own.

    So Ctrl-C is ours alone to handle, and whatever a job starts can be ended with the worker.
    """

    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            program = f"from {__name__} import serve; serve({theirs.fileno()})"
            self._process = subprocess.Popen(
                [sys.executable, "-Pu", "-c", program, *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    def fileno(self) -> int:
        return self._connection.fileno()

    def start(self, function: Callable[[Task], Any], job: Task) -> None:
        with suppress(ConnectionError):
            self._connection.send((function, job))

    def result(self) -> Any:
        """Returns what the function returned, or a Death. Raises what the function raised."""
        try:
            result, error = self._connection.recv()
        except (EOFError, ConnectionError):
            self.close()
            return Death(_cause(self._process.returncode))
        if error is not None:
            raise error
        return result

    def close(self) -> None:
        if self._process.returncode is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        self._connection.close()


def run_jobs(
    function: Callable[[Task], Result],
    jobs: Sequence[Task],
    workers: int | None,
    lost: Callable[[Task, str], Result] | None = None,
) -> Generator[tuple[Task, Any], None, None]:
    """Yields each job as it finishes. If it kills its worker even alone, with `lost` or None."""
    again: list[Task] = []
    with closing(_attempts(function, jobs, workers or usable_cores())) as attempts:
        for job, result in attempts:
            if isinstance(result, Death):
                again.append(job)
            else:
                yield job, result
    with closing(_attempts(function, again, 1)) as attempts:
        for job, result in attempts:
            yield job, (lost and lost(job, result.cause)) if isinstance(result, Death) else result


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _attempts(
    function: Callable[[Task], Any], jobs: Sequence[Task], workers: int
) -> Generator[tuple[Task, Any], None, None]:
    waiting, idle, busy = deque(jobs), list[Worker](), dict[Any, Task]()
    with ExitStack() as started:

        def hand_out() -> None:
            while waiting and len(busy) < workers:
                worker = idle.pop() if idle else started.enter_context(closing(Worker()))
                busy[worker] = waiting.popleft()
                worker.start(function, busy[worker])

        hand_out()
        while busy:
            ready: Any = wait(busy)[0]
            if not isinstance(result := ready.result(), Death):
                idle.append(ready)
            job = busy.pop(ready)
            hand_out()  # first, so that no worker waits while a result is stored
            yield job, result


def _cause(status: int) -> str:
    if status == -LAST_RESORT:
        return "a statement does not return, and cannot be interrupted"
    ending = f"exits with status {status}" if status >= 0 else signal.strsignal(-status)
    return f"its worker died, each time: {ending}"


def serve(descriptor: int) -> None:
    """Runs in the worker."""
    connection, sys.path, sys.argv = Connection(descriptor), sys.argv[1:], sys.argv[:1]
    # If another process held the connection open, the worker's death would go unseen.
    os.set_inheritable(descriptor, False)
    os.register_at_fork(after_in_child=connection.close)
    gc.set_threshold(100_000, 50)  # most objects live on in caches, so collecting finds little
    threading.Thread(None, _end_with, "shapeproof lifeline", [descriptor], daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            function, job = connection.recv()
            try:
                connection.send((function(job), None))
            except Exception as error:
                error.add_note(format_exc())
                connection.send((None, error))
    os.killpg(0, signal.SIGKILL)


def _end_with(descriptor: int) -> None:
    hangup = select.poll()
    hangup.register(descriptor, select.POLLHUP)
    hangup.poll()
    os.killpg(0, signal.SIGKILL)
