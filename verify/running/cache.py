"""Results that passed, kept on disk under a digest of all that they depend on."""

import sys
import time
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from ...codegen.llvm.objects import cache_folder
from ...reports import OperatorResult, as_json
from ...reports.files import read_record, write_json
from ..sources.blame import is_installed
from ..sources.modules import find
from .fingerprints import fingerprint, toolkit_digest
from .jobs import Job, versions

FORMAT = 1


class ResultCache:
    """A failure is never kept, and neither is any result of a kernel that is not ours."""

    def __init__(self, jobs: list[Job]) -> None:
        from llvmlite import binding

        self._started = time.time()
        # The schedules that are proved and fuzzed depend on the processor.
        setting = toolkit_digest(), versions(), binding.get_host_cpu_features().flatten()
        self._paths: dict[Job, Path] = {}
        for job in jobs:
            own = fingerprint(find(job.operator, job.module)) if job.module else "built-in"
            if own is not None:
                key = repr((setting, job.operator, own, job.profile, job.seed))
                name = f"{sha256(key.encode()).hexdigest()}.json"
                self._paths[job] = cache_folder() / f"results-{FORMAT}" / name

    def get(self, job: Job) -> OperatorResult | None:
        try:
            return replace(read_record(OperatorResult, self._paths[job], FORMAT), cached=True)
        except (KeyError, OSError, ValueError):
            return None

    def put(self, job: Job, result: OperatorResult) -> None:
        if job in self._paths and result.status == "passed":
            with suppress(OSError):
                if not self._was_edited():
                    write_json(self._paths[job], {"format": FORMAT, **as_json(result)})

    def _was_edited(self) -> bool:
        """If so, a worker may have loaded other code than the digests are of."""
        files = (vars(each).get("__file__") for each in list(sys.modules.values()) if each)
        sources = (Path(each) for each in files if each and not is_installed(each))
        return any(each.stat().st_mtime > self._started for each in sources)
