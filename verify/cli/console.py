"""What the commands print: text, complaints, the progress bar, and the end of a run."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, NoReturn, TypeVar

import typer

if TYPE_CHECKING:
    from ...reports import Report, Status

Item = TypeVar("Item")

BAD_INPUT = 2
_EXITS = {"refuted": 1, "unknown": 3}


def say(text: str) -> None:
    """Print text that may hold users' own, in which no character may act on the terminal."""
    from ...reports.text import visible

    _write(f"{visible(text)}\n")


def complain(error: Exception, hint: str = "") -> None:
    from ...reports.text import one_line

    is_about_a_file = isinstance(error, OSError) and error.filename is not None
    text = f"{error.filename}: {error.strerror}" if is_about_a_file else str(error)  # type: ignore[attr-defined]
    print(f"verify-ops: {one_line(text)}{hint}", file=sys.stderr)


def require_writable(folder: Path) -> None:
    """Fail before the work, not after it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        reason = "a file has that name" if folder.is_file() else error.strerror
        raise OSError(f"cannot write to the folder {folder}: {reason}") from None


def gather(items: Iterable[Item], total: int | None, label: str) -> tuple[list[Item], bool]:
    """The items, under a progress bar, and whether they are all there: Ctrl-C keeps the rest."""
    from rich.console import Console
    from rich.progress import track

    console, found = Console(stderr=True), []
    shown = track(
        items, label, total, console=console, transient=True, disable=not console.is_terminal
    )
    try:
        for item in shown:
            found.append(item)
    except KeyboardInterrupt:
        return found, False
    return found, True


def finish(report: "Report", out: Path) -> NoReturn:
    """Show and write a report, and exit with its status."""
    from ...reports import write_report

    with saving(report):
        write_report(report, out)
    _show(report)
    say(f"Reports are in {out}")
    exit_with(report.status)


@contextmanager
def saving(report: "Report") -> Iterator[None]:
    """If a run's files cannot be written, what it found is still shown."""
    try:
        yield
    except OSError:
        _show(report)
        raise


def exit_with(status: "Status") -> NoReturn:
    raise typer.Exit(_EXITS.get(status, 0))


def _show(report: "Report") -> None:
    from rich.console import Console

    from ...reports.terminal import show_report

    with (console := Console()).capture() as captured:
        show_report(report, console)
    _write(captured.get())


def _write(text: str) -> None:
    """A reader that leaves early, as `head` does, changes neither the files nor the status."""
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
