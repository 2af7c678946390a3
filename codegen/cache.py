"""The folder of all that is kept between runs. Any number of processes may share it.

Each write appends a byte for each of its blocks to a tally, so that the tally's length bounds what
the folder holds. Only when that passes the limit is the folder scanned. A race between processes
counts a block twice, which only brings the next scan forward.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

FORMATS = {"objects": 1, "results": 1, "failures": 1}
DEFAULT_LIMIT = "256M"
BLOCK = 4096
"""A file takes a whole number of these on most disks."""

_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}
_TALLY = "shapeproof.tally"
# The folder may hold others' files too, so ours are known by their names.
_FOLDER = re.compile(rf"({'|'.join(FORMATS)})-(\d+)")
_ENTRY_OR_DRAFT = re.compile(r"[0-9a-f]{64}(\.json)?|\.[0-9a-f]{20}\.[0-9a-f]{32}")
_CONSTANTS, _CONSTANT = Path("hypothesis", "constants"), re.compile(r"[0-9a-f]{16}(_nolimit)?")


class _File(NamedTuple):
    """The least is dropped first."""

    is_current: bool
    last_use: int
    blocks: int
    path: str


def cache_folder() -> Path:
    chosen = os.environ.get("SHAPEPROOF_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else user_cache_path("shapeproof")


def size_limit() -> int:
    """Returns the most bytes that the caches may hold together."""
    text = os.environ.get("SHAPEPROOF_CACHE_SIZE") or DEFAULT_LIMIT
    if not (size := re.fullmatch(r"(\d{1,20}(?:\.\d+)?) ?(?:([KMGT])I?)?B?", text.strip().upper())):
        raise ValueError(f"SHAPEPROOF_CACHE_SIZE must be a size such as 500M or 2G, not {text!r}")
    return int(float(size[1]) * _UNITS[size[2] or ""])


def entry_path(kind: str, key: str, suffix: str = "") -> Path:
    size_limit()  # a bad one is refused on a hit as on a miss
    name = sha256(key.encode()).hexdigest() + suffix
    return cache_folder() / f"{kind}-{FORMATS[kind]}" / name


def note_use(entry: Path) -> None:
    with suppress(OSError):  # a folder that is read-only still serves
        os.utime(entry)


def note_write(entry: Path) -> None:
    """Counts a new entry, and makes room if that is needed."""
    folder = entry.parent.parent
    with suppress(OSError):
        is_counted = (folder / _TALLY).exists()
        if _tally(folder, _blocks(entry.stat())) * BLOCK > size_limit() or not is_counted:
            _trim(folder)


@contextmanager
def hypothesis_folder() -> Iterator[Path]:
    """Lends a folder to Hypothesis, which adds a file for each version of each module it meets."""
    folder = cache_folder()

    def last_change() -> int | None:
        with suppress(OSError):
            return (folder / _CONSTANTS).stat().st_mtime_ns
        return None

    before = last_change()
    yield folder / _CONSTANTS.parent
    if last_change() != before:
        with suppress(OSError):
            _trim(folder)


def _trim(folder: Path) -> None:
    """Counts the files afresh. An eighth of the limit is left free, so that scans are rare."""
    (folder / _TALLY).write_bytes(b"")
    files, limit = sorted(_our_files(folder)), size_limit() // BLOCK
    held = sum(file.blocks for file in files)
    for file in files:
        if held <= limit * 7 // 8:
            break
        held -= file.blocks
        with suppress(OSError):  # another process was first
            os.unlink(file.path)
            if not file.is_current:
                Path(file.path).parent.rmdir()
    _tally(folder, held)


def _our_files(folder: Path) -> Iterator[_File]:
    yield from _files(folder / _CONSTANTS, _CONSTANT, is_current=True)
    for name in os.listdir(folder):
        if match := _FOLDER.fullmatch(name):
            yield from _files(folder / name, _ENTRY_OR_DRAFT, int(match[2]) >= FORMATS[match[1]])


def _files(folder: Path, names: re.Pattern[str], is_current: bool) -> Iterator[_File]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                if names.fullmatch(entry.name) and entry.is_file(follow_symlinks=False):
                    status = entry.stat()
                    yield _File(is_current, status.st_mtime_ns, _blocks(status), entry.path)


def _tally(folder: Path, blocks: int) -> int:
    """Adds to the count of blocks, and returns it."""
    with (folder / _TALLY).open("ab", buffering=0) as tally:
        tally.write(bytes(blocks))
        return tally.tell()


def _blocks(status: os.stat_result) -> int:
    return max(1, -(-status.st_size // BLOCK))
