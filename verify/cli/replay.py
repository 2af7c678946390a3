"""`verify-ops replay FILE`."""

from pathlib import Path
from typing import Annotated

import typer

from .console import exit_with, say
from .options import Module


def replay(file: Annotated[Path, typer.Argument(metavar="FILE")], module: Module = None) -> None:
    """Run a stored counterexample again. The exit status is 1 while it still fails."""
    from ...reports.summary import explain
    from ...shapes import ShapeError
    from ..results.replays import check_again, read_replay
    from ..sources.modules import find_any

    stored = read_replay(file)
    try:
        operator = find_any(stored.operator, stored.module if module is None else module)
    except ShapeError as error:
        hint = "" if module else "; say where the operator is with --module"
        raise ShapeError(f"{file}: {error}{hint}") from None
    try:
        check = check_again(operator, stored.check, stored.counterexample)
    except ShapeError as error:
        raise error.within(str(file)) from None
    say(f"{check.status} {operator.name}: {check.name}, at {stored.counterexample.call}")
    if explanation := explain(check):
        say("\n".join(f"  {line}" for line in explanation.splitlines()))
    exit_with(check.status)
