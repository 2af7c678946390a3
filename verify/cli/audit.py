"""`verify-ops audit TARGET [OP or GLOB ...]`."""

from contextlib import closing
from dataclasses import replace
from operator import methodcaller
from pathlib import Path
from typing import Annotated

import typer

from .console import finish, gather, require_writable, saving
from .options import DEFAULT_OUT, DEFAULT_PROFILE, Effort, Jobs, Out, Patterns, Seed

Name = Annotated[
    str, typer.Argument(metavar="TARGET", help="tvm, paddle, torch, onnx, or a package's own.")
]
Accept = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Fail only on findings that it does not list.")
]
Write = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Accept all findings, and list them there.")
]


def audit(
    name: Name,
    patterns: Patterns = None,
    baseline: Accept = None,
    write_baseline: Write = None,
    profile: Effort = DEFAULT_PROFILE,
    seed: Seed = 0,
    jobs: Jobs = None,
    out: Out = DEFAULT_OUT,
) -> None:
    """Check a framework's shape inference and kernels against each other, and against ours.

    Exit status: 0 no new finding, 1 a new finding, 2 bad usage or input, 3 no new finding but
    something is unknown.
    """
    from ...reports import Report
    from ...reports.files import require_replaceable, write_together
    from ..audit import baselines
    from ..audit.aten.jobs import OverloadJob
    from ..audit.aten.names import PREFIX, overloads_matching
    from ..audit.jobs import AuditJob
    from ..audit.reporting import Job, merged
    from ..audit.targets import installed_versions, target_named
    from ..running.jobs import versions
    from ..running.workers import run_jobs
    from ..sources.modules import matching

    target = target_named(name := name.strip())
    by_schema = [x for x in patterns or () if name == "torch" and x.strip().startswith(PREFIX)]
    globs = (glob for glob in patterns or ["*"] if glob not in by_schema)
    matches = (matching(glob, target.operators, f" in {name}") for glob in globs)
    chosen = {operator for names in matches for operator in names}
    packages = installed_versions(target) | versions()
    overloads = sorted({overload for glob in by_schema for overload in overloads_matching(glob)})
    if write_baseline:
        require_replaceable(write_baseline)
    # A baseline that is written again keeps the findings of the operators that are left out.
    previous = baseline or (write_baseline if write_baseline and write_baseline.exists() else None)
    known = baselines.read_baseline(previous, target.name) if previous else []
    for folder in filter(None, (out, write_baseline and write_baseline.parent)):
        require_writable(folder)
    todo: list[Job] = [
        AuditJob(name, index, profile.value, seed, tuple(old for old in known if old.op == row.op))
        for index, row in enumerate(target.rows)
        if row.op in chosen
    ]
    for op in overloads:
        todo.append(OverloadJob(op, profile.value, seed, tuple(x for x in known if x.op == op)))
    with closing(run_jobs(methodcaller("run"), todo, jobs)) as running:
        done, is_complete = gather(running, len(todo), f"Auditing {name}")
    empty = Report([], seed, profile.value, packages, is_complete, target=target.name)
    report, scripts = merged(empty, sorted(done, key=lambda pair: todo.index(pair[0])), known)
    if is_complete and not report.operators:
        raise ValueError("; ".join(f"{x.op} is {x.reason}" for x in report.conventions[:3]))
    with saving(report, out):
        write_together({out / path: text for path, text in scripts.items()})
        if write_baseline:
            kept = {entry.id: entry for entry in known if entry.id not in report.fixed}
            new = map(baselines.BaselineEntry.of, report.new_findings)
            baselines.write_baseline(write_baseline, target.name, [*kept.values(), *new])
            accepted = [replace(finding, accepted=True) for finding in report.findings or []]
            report = replace(report, findings=accepted)
    finish(report, out)
