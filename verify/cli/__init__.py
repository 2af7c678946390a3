"""`verify-ops`. A command imports what it needs when it runs, so that `--help` is quick."""

import os
import signal
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import typer

from .audit import audit
from .check import check
from .common import BAD_INPUT, complain
from .infer import infer
from .look import list_operators, show
from .mutate import mutate
from .replay import replay

_COMMANDS: dict[str, Callable[..., None]] = {
    "audit": audit,
    "list": list_operators,
    "show": show,
    "infer": infer,
    "replay": replay,
    "mutate": mutate,
}
__all__ = ["main"]


def main() -> None:
    arguments = sys.argv[1:]
    name = arguments.pop(0) if arguments and arguments[0] in _COMMANDS else None
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    others = f"Other commands, each with its own --help: {', '.join(_COMMANDS)}."
    settings = {"help_option_names": ["-h", "--help"]}
    app.command(epilog=None if name else others, context_settings=settings)(
        _tidy(_COMMANDS[name] if name else check)
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(arguments, prog_name=f"verify-ops {name or ''}".strip())
    except (ValueError, OSError, ModuleNotFoundError) as error:
        complain(error)
        sys.exit(BAD_INPUT)


def _tidy(command: Callable[..., None]) -> Callable[..., None]:
    """Hypothesis's files go to our cache. It would otherwise leave them wherever we are run."""

    @wraps(command)
    def run(**options: Any) -> None:
        from ...codegen.llvm.objects import cache_folder

        os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(cache_folder() / "hypothesis"))
        command(**options)

    return run
