"""Compiled objects on disk. Any number of processes may share the folder.

An entry is a digest followed by the object. The digest covers the entry's name too, so one that
is cut short, altered or misplaced is never loaded.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

from ..cache import entry_path, note_use, note_write

_DIGEST_SIZE = sha256().digest_size


def cached(key: Sequence[str], build: Callable[[], bytes]) -> bytes:
    """Returns what `build` returned for this key. Without a usable folder, it is just called."""
    path = entry_path("objects", "\0".join(key))
    with suppress(OSError):
        entry = path.read_bytes()
        if entry == _sealed(path, entry[_DIGEST_SIZE:]):
            note_use(path)
            return entry[_DIGEST_SIZE:]
    code, draft = build(), path.with_name(f".{path.name[:20]}.{uuid4().hex}")
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            draft.write_bytes(_sealed(path, code))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        note_write(path)
    return code


def _sealed(path: Path, code: bytes) -> bytes:
    return sha256(path.name.encode() + code).digest() + code
