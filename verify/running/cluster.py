"""Running jobs on a Dask cluster."""

import logging
import os
import threading
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError, as_completed
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from ...reports import OperatorResult
from .jobs import Job, lost, run_job
from .rounds import Runner
from .shipping import Parcel, moved, pack
from .workers import Death, Worker

_PATIENCE_SECONDS = 20
_local = threading.local()


@contextmanager
def cluster(address: str, module: str | None) -> Iterator[Runner]:
    """The scheduler gives a dead worker's jobs to another, and answers for each job once."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise ValueError("--scheduler needs Dask: pip install 'dask[distributed]'") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    parcel = pack(module)
    try:
        client = Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OSError(f"cannot reach a Dask scheduler at {address}: {error}") from None

    def run(jobs: Sequence[Job]) -> Generator[tuple[Job, OperatorResult], None, None]:
        executor = client.get_executor(pure=False)
        try:
            futures = {executor.submit(_run_remotely, parcel, job): job for job in jobs}
            for future in as_completed(futures):
                job, is_lost = futures[future], isinstance(future.exception(), KilledWorker)
                yield job, lost(job.operator) if is_lost else future.result()
        except CancelledError:
            raise OSError(f"the Dask scheduler at {address} dropped the jobs") from None
        finally:
            executor.shutdown(wait=False)

    with client:
        yield run


def _run_remotely(parcel: Parcel, job: Job) -> OperatorResult:
    """Dask's worker outlives users' modules, so each of its threads keeps a process for them."""
    for _ in range(2):
        if getattr(_local, "parcel", None) != parcel:
            if hasattr(_local, "worker"):
                _local.worker.close()
            _local.worker, _local.parcel, _local.folder = Worker(), parcel, TemporaryDirectory()
        _local.worker.start(partial(_run_shipped, parcel, Path(_local.folder.name).resolve()), job)
        result: OperatorResult | Death = _local.worker.result()
        if not isinstance(result, Death):
            return result
        _local.parcel, cause = None, result.cause
    return lost(job.operator, cause)


def _run_shipped(parcel: Parcel, root: Path, job: Job) -> OperatorResult:
    try:
        if not Path.cwd().is_relative_to(root):
            parcel.unpack(root)
        if job.module and os.path.isabs(job.module) and moved(job.module, root).exists():
            job = replace(job, module=str(moved(job.module, root)))
        return run_job(job)
    except ValueError as error:
        raise ValueError(f"on the cluster: {error}") from None
