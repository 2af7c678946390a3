"""A job on a cluster's worker.

That worker has threads, and outlives users' modules, so each of its threads keeps a process of its
own for the jobs. The process ends when its input does.
"""

import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ...reports import OperatorResult
from .jobs import Job, run_job
from .shipping import Parcel, moved

_local = threading.local()


def run_remotely(parcel: Parcel, job: Job) -> OperatorResult | None:
    """None if the job kills its process twice."""
    for _ in range(2):
        with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
            answer: OperatorResult | Exception = _ask(parcel, job)
            if isinstance(answer, Exception):
                raise answer
            return answer
        _local.parcel = None
    return None


def _ask(parcel: Parcel, job: Job) -> OperatorResult | Exception:
    if getattr(_local, "parcel", None) != parcel:
        if hasattr(_local, "process"):
            _local.process.communicate()
        command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
        _local.process, _local.parcel = subprocess.Popen(command, stdin=pipe, stdout=pipe), parcel
        pickle.dump(parcel, _local.process.stdin)
    pickle.dump(job, _local.process.stdin)
    _local.process.stdin.flush()
    answer: OperatorResult | Exception = pickle.load(_local.process.stdout)
    return answer


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a user's module may print
    with TemporaryDirectory() as folder, suppress(EOFError, BrokenPipeError):
        root, parcel = Path(folder).resolve(), pickle.load(sys.stdin.buffer)
        while job := pickle.load(sys.stdin.buffer):
            answer: OperatorResult | Exception
            try:
                if not Path.cwd().is_relative_to(root):
                    parcel.unpack(root)
                is_shipped = (
                    job.module and os.path.isabs(job.module) and moved(job.module, root).exists()
                )
                answer = run_job(
                    replace(job, module=str(moved(job.module, root))) if is_shipped else job
                )
            except ValueError as error:
                answer = ValueError(f"on the cluster: {error}")
            pickle.dump(answer, answers)
            answers.flush()


if __name__ == "__main__":
    _serve()
