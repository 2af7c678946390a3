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
_EXITS = {"refuted": 1, "unknown": 3, "skipped": 3}


def say(text: str) -> None:
    """Prints text that may hold users' own, in which no character may act on the terminal."""
    from ...reports.text import visible

    _write(f"{visible(text)}\n")


def complain(error: Exception, hint: str = "") -> None:
    from ...reports.text import one_line

    is_about_a_file = isinstance(error, OSError) and error.filename is not None
    text = f"{error.filename}: {error.strerror}" if is_about_a_file else str(error)  # type: ignore[attr-defined]
    print(f"verify-ops: {one_line(text)}{hint}", file=sys.stderr)


def require_writable(folder: Path) -> None:
    """Fails before the work, not after it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        reason = "a file has that name" if folder.is_file() else error.strerror
        raise OSError(f"cannot write to the folder {folder}: {reason}") from None


def gather(items: Iterable[Item], total: int | None, label: str) -> tuple[list[Item], bool]:
    """Returns the items, gathered under a progress bar, and whether Ctrl-C left them complete."""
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
    """Shows and writes a report, and exits with its status."""
    _publish(report, out)
    say(f"Reports are in {out}")
    exit_with(report.status)


@contextmanager
def saving(report: "Report", out: Path) -> Iterator[None]:
    """If a file that goes with a report cannot be written, the report is still published."""
    try:
        yield
    except OSError:
        _publish(report, out)
        raise


def exit_with(status: "Status") -> NoReturn:
    raise typer.Exit(_EXITS.get(status, 0))


def _publish(report: "Report", out: Path) -> None:
    from rich.console import Console

    from ...reports import write_report
    from ...reports.terminal import show_report

    try:
        write_report(report, out)
    finally:
        with (console := Console()).capture() as captured:
            show_report(report, console)
        _write(captured.get())


def _write(text: str) -> None:
    """A reader that leaves early, as `head` does, changes neither the files nor the status."""
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), end="", flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
