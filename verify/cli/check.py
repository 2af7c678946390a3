"""`verify-ops [OP or GLOB ...]`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from .common import (
    DEFAULT_OUT,
    DEFAULT_PROFILE,
    Effort,
    Jobs,
    Module,
    Out,
    Patterns,
    Seed,
    finish,
    gather,
    require_writable,
)

EmitSmt = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Write the proofs' queries there, as SMT-LIB.")
]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Check again what has not changed.")]


def check(
    patterns: Patterns = None,
    module: Module = None,
    profile: Effort = DEFAULT_PROFILE,
    seed: Seed = 0,
    jobs: Jobs = None,
    out: Out = DEFAULT_OUT,
    no_cache: NoCache = False,
    emit_smt: EmitSmt = None,
) -> None:
    """Prove operators' shape rules, and fuzz their kernels.

    Exit status: 0 everything holds, 1 something is refuted, 2 bad usage or input, 3 nothing is
    refuted but something is unknown.
    """
    from ...reports import Report
    from ..jobs import Job, lost, run_job, versions
    from ..modules import select
    from ..replays import with_replay_files
    from ..workers import run_jobs, usable_cores

    names = [each.name for each in select(patterns or [], module)]
    for folder in filter(None, (out, emit_smt)):
        require_writable(folder)
    todo = [Job(name, module, profile.value, seed, emit_smt) for name in names]
    with closing(run_jobs(run_job, todo, jobs or usable_cores())) as running:
        done, is_complete = gather(running, len(todo), "Verifying")
    found = {job.operator: result or lost(job.operator) for job, result in done}
    results = [with_replay_files(found[x], module, out / "replay") for x in names if x in found]
    finish(Report(results, seed, profile.value, versions(), is_complete), out)
