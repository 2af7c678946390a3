"""Running jobs on a Dask cluster."""

import logging
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial

from ...reports import OperatorResult
from .jobs import Job
from .remote import run_remotely
from .rounds import Runner
from .shipping import pack
from .workers import finished

_PATIENCE_SECONDS = 20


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

    def run(jobs: Sequence[Job]) -> Generator[tuple[Job, OperatorResult | None], None, None]:
        waiting, executor = dict(enumerate(jobs)), client.get_executor(pure=False)
        try:
            yield from finished(executor, partial(run_remotely, parcel), waiting, KilledWorker)
        except CancelledError:
            raise OSError(f"the Dask scheduler at {address} dropped the jobs") from None
        finally:
            executor.shutdown(wait=False)
        yield from ((job, None) for job in waiting.values())

    with client:
        yield run
