"""Compiled objects on disk. Any number of processes may share the folder.

An entry is a digest followed by the object. The digest covers the entry's name too, so one that
is cut short, altered or misplaced is never loaded.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

FORMAT = 1
_DIGEST_SIZE = sha256().digest_size


def cache_folder() -> Path:
    """Returns the folder for everything that is kept between runs."""
    chosen = os.environ.get("SHAPEPROOF_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else user_cache_path("shapeproof")


def cached(key: Sequence[str], build: Callable[[], bytes]) -> bytes:
    """Returns what `build` returned for this key. Without a usable folder, it is just called."""
    path = cache_folder() / f"objects-{FORMAT}" / sha256("\0".join(key).encode()).hexdigest()
    with suppress(OSError):
        entry = path.read_bytes()
        if entry == _sealed(path, entry[_DIGEST_SIZE:]):
            return entry[_DIGEST_SIZE:]
    code = build()
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as drafts:
            draft = Path(drafts, path.name)
            draft.write_bytes(_sealed(path, code))
            draft.replace(path)
    return code


def _sealed(path: Path, code: bytes) -> bytes:
    return sha256(path.name.encode() + code).digest() + code
