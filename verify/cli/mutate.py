"""`verify-ops mutate [OP or GLOB ...]`."""

from contextlib import closing
from operator import attrgetter
from typing import Annotated

import typer

from .console import finish, gather, require_writable, say
from .options import DEFAULT_OUT, DEFAULT_PROFILE, Effort, Jobs, Module, Out, Patterns, Seed

Most = Annotated[
    int, typer.Option(metavar="N", min=1, help="If there are more mutants, the seed draws N.")
]


def mutate(
    patterns: Patterns = None,
    module: Module = None,
    profile: Effort = DEFAULT_PROFILE,
    seed: Seed = 0,
    jobs: Jobs = None,
    out: Out = DEFAULT_OUT,
    most: Most = 1400,
) -> None:
    """Plant small mistakes in rules and kernels, and report which check catches each.

    The exit status is that of the operators as they are. Survivors are listed, and do not set it.
    """
    from ...ops import Operator
    from ...reports import Mutants, Report
    from ..mutation.rounds import MutationRun
    from ..running.jobs import versions
    from ..running.workers import usable_cores
    from ..sources.modules import find, select

    chosen = select(patterns or [], module)
    # If none has a rule to mutate, `find` says so.
    declared = [x for x in chosen if isinstance(x, Operator)] or [find(chosen[0])]
    run = MutationRun(declared, module, profile.value, seed)
    require_writable(out)
    with closing(run.mutants(jobs or usable_cores(), most)) as running:
        found, is_complete = gather(running, None, "Mutating")
    if run.possible > most:
        say(f"A random {most:,} of {run.possible:,} changes were tried; --most tries more.")
    mutants = Mutants(sorted(found, key=attrgetter("operator", "location", "change")))
    originals = [run.originals[name] for name in run.operators if name in run.originals]
    finish(Report(originals, seed, profile.value, versions(), is_complete, mutants), out)
