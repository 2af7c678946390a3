"""`verify-ops`. A command imports what it needs when it runs, so that `--help` is quick."""

import os
import signal
import sys

import platformdirs
import typer

from .audit import audit
from .check import check
from .common import BAD_INPUT, complain
from .infer import infer
from .look import list_operators, show
from .mutate import mutate
from .replay import replay

COMMANDS = {
    "audit": audit,
    "list": list_operators,
    "show": show,
    "infer": infer,
    "replay": replay,
    "mutate": mutate,
}


def main() -> None:
    arguments = sys.argv[1:]
    name = arguments.pop(0) if arguments and arguments[0] in COMMANDS else None
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    others = f"Other commands, each with its own --help: {', '.join(COMMANDS)}."
    settings = {"help_option_names": ["-h", "--help"]}
    app.command(epilog=None if name else others, context_settings=settings)(
        COMMANDS[name] if name else check  # type: ignore[type-var]
    )
    # Hypothesis would otherwise leave a folder wherever we are run.
    storage = platformdirs.user_cache_path("shapeproof") / "hypothesis"
    os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(storage))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(arguments, prog_name=f"verify-ops {name or ''}".strip())
    except (ValueError, OSError, ModuleNotFoundError) as error:
        complain(error)
        sys.exit(BAD_INPUT)
