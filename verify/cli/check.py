"""`verify-ops [OP or GLOB ...]`."""

from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from .console import finish, gather, require_writable, saving
from .options import DEFAULT_OUT, DEFAULT_PROFILE, Effort, Jobs, Module, Out, Patterns, Seed

EmitSmt = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Write the proofs' queries there, as SMT-LIB.")
]
Time = Annotated[
    str | None, typer.Option(metavar="2h", help="Go on fuzzing until this much time has passed.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster of this scheduler.")
]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Use no stored result of the catalogue.")]


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"shapeproof {version('shapeproof')}")
        raise typer.Exit


Version = Annotated[
    bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
]


def check(
    patterns: Patterns = None,
    module: Module = None,
    profile: Effort = DEFAULT_PROFILE,
    seed: Seed = 0,
    jobs: Jobs = None,
    out: Out = DEFAULT_OUT,
    no_cache: NoCache = False,
    emit_smt: EmitSmt = None,
    time: Time = None,
    scheduler: Scheduler = None,
    version: Version = False,
) -> None:
    """Prove operators' shape rules, and fuzz their kernels.

    Exit status: 0 everything holds, 1 something is refuted, 2 bad usage or input, 3 nothing is
    refuted but something is unknown.
    """
    from ...reports import Report
    from ..results.replays import with_replay_files
    from ..running.cache import ResultCache
    from ..running.cluster import cluster
    from ..running.jobs import Job, lost, run_job, versions
    from ..running.rounds import Rounds
    from ..running.workers import run_jobs
    from ..sources.modules import select, users_files
    from .values import parse_duration

    seconds = None if time is None else parse_duration(time)
    if scheduler and emit_smt:
        raise ValueError("--emit-smt writes on this machine, so it cannot go with --scheduler")
    names = [operator.name for operator in select(patterns or [], module)]
    for folder in filter(None, (out, emit_smt)):
        require_writable(folder)
    todo = [Job(name, module, profile.value, seed, emit_smt) for name in names]
    is_all_ours = module is None and not users_files()
    cache = ResultCache() if is_all_ours and not (no_cache or emit_smt or scheduler) else None
    local = partial(run_jobs, run_job, workers=jobs, lost=lambda job, why: lost(job.operator, why))
    with cluster(scheduler, module) if scheduler else nullcontext(local) as runner:
        rounds = Rounds(todo, runner, cache)
        with closing(rounds.run(seconds)) as running:
            _, is_complete = gather(running, None if seconds else len(todo), "Verifying")
    report = Report(rounds.results, seed, profile.value, versions(), is_complete)
    with saving(report, out):
        results = [with_replay_files(result, module, out / "replay") for result in rounds.results]
    finish(replace(report, operators=results), out)
