"""`verify-ops`. A command imports what it needs when it runs, so that `--help` is quick."""

import gc
import signal
import sys
from collections.abc import Callable
from difflib import get_close_matches
from functools import wraps
from typing import Any

import typer

from .audit import audit
from .check import check
from .compare import compare
from .console import BAD_INPUT, complain
from .infer import infer
from .look import list_operators, show
from .mutate import mutate
from .replay import replay

_COMMANDS: dict[str, Callable[..., None]] = {
    "audit": audit,
    "list": list_operators,
    "show": show,
    "infer": infer,
    "compare": compare,
    "replay": replay,
    "mutate": mutate,
}
__all__ = ["main"]


def main() -> None:
    gc.set_threshold(100_000)  # collections would take a quarter of the time of the imports
    arguments = sys.argv[1:]
    name = arguments.pop(0) if arguments and arguments[0] in _COMMANDS else None
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    others = f"Other commands, each with its own --help: {', '.join(_COMMANDS)}."
    settings = {"help_option_names": ["-h", "--help"]}
    app.command(epilog=None if name else others, context_settings=settings)(
        _watched(_COMMANDS[name] if name else check)
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        # The last would win, and the operators of the others would pass unchecked.
        if sum(word.partition("=")[0] == "--module" for word in arguments) > 1:
            raise ValueError("give --module once; one module can import the operators of others")
        app(arguments, prog_name=f"verify-ops {name or ''}".strip())
    except (ValueError, OSError, ModuleNotFoundError) as error:
        named = [] if name else [word for word in arguments if repr(word) in str(error)]
        complain(error, _command_meant(named))
        sys.exit(BAD_INPUT)


def _command_meant(words: list[str]) -> str:
    """A command that is misspelt, or does not come first, is taken for an operator."""
    near = [
        command for word in words for command in get_close_matches(word.lower(), _COMMANDS, 1, 0.8)
    ]
    return f" (for the command, start with `verify-ops {near[0]}`)" if near else ""


def _watched(command: Callable[..., None]) -> Callable[..., None]:
    """Commands such as `show` run users' statements in this process."""

    @wraps(command)
    def run(**options: Any) -> None:
        from ...codegen.cache import size_limit
        from ..sources.watchdog import StatementError, watching

        size_limit()  # in a worker, its error would be taken for a kernel's
        try:
            watching()(command)(**options)
        except StatementError as error:
            raise ValueError(error) from None

    return run
