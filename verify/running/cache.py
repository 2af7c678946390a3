"""Results that passed, kept on disk under a digest of the code that gave them.

Nobody can tell all that users' code depends on, so only runs of our own source have a cache.
"""

import platform
import sys
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from importlib.metadata import distributions
from pathlib import Path

from ...codegen.cache import FORMATS, entry_path, note_use, note_write
from ...reports import OperatorResult, as_json
from ...reports.files import read_record, write_json
from ..sources.blame import TOOLKIT
from .jobs import Job
from .workers import usable_cores

FORMAT = FORMATS["results"]


class ResultCache:
    def __init__(self) -> None:
        from llvmlite import binding

        self._stamps = _stamps()
        libraries = sorted(f"{found.name} {found.version}" for found in distributions())
        # The schedules that are proved and fuzzed depend on the processor.
        processor = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
        machine = platform.platform(), processor, usable_cores()
        self._setting = toolkit_digest(), sys.version, libraries, machine

    def get(self, job: Job) -> OperatorResult | None:
        path = self._path(job)
        with suppress(OSError, ValueError):
            result = read_record(OperatorResult, path, FORMAT)
            note_use(path)
            return replace(result, cached=True)
        return None

    def put(self, job: Job, result: OperatorResult) -> None:
        with suppress(OSError):
            # After an edit, a worker may have loaded other code than the digest is of.
            if result and _stamps() == self._stamps:
                write_json(path := self._path(job), {"format": FORMAT, **as_json(result)})
                note_write(path)

    def _path(self, job: Job) -> Path:
        return entry_path("results", repr((self._setting, job)), ".json")


def toolkit_digest() -> str:
    contents = [(path.name, sha256(path.read_bytes()).digest()) for path in _sources()]
    return sha256(repr(contents).encode()).hexdigest()


def _stamps() -> list[tuple[int, int]]:
    return [(stat.st_ctime_ns, stat.st_size) for stat in map(Path.stat, _sources())]


def _sources() -> list[Path]:
    return [path for part in TOOLKIT for path in sorted(part.rglob("*.py"))]
