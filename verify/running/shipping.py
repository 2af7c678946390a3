"""A user's module, and the files that it needs, as data for a machine that lacks them."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from ..sources.blame import is_installed, is_users
from ..sources.modules import load, users_files
from .cache import toolkit_digest

_MOST_BYTES = 16 << 20
_BESIDE = {".py", ".so", ".dylib", ".c", ".h", ".ll", ".json", ".npy"}


@dataclass(frozen=True)
class Parcel:
    """Its paths are absolute, as they are on the machine that packed it."""

    toolkit: str
    files: tuple[tuple[str, bytes], ...]
    folder: str
    search_path: tuple[str, ...]

    def unpack(self, root: Path) -> None:
        """Lays the files out under `root`, and makes this process import from there."""
        if self.toolkit != toolkit_digest():
            raise ValueError("a worker of the cluster has another version of shapeproof")
        for name, content in self.files:
            moved(name, root).parent.mkdir(parents=True, exist_ok=True)
            moved(name, root).write_bytes(content)
        moved(self.folder, root).mkdir(parents=True, exist_ok=True)
        os.chdir(moved(self.folder, root))
        sys.path[:0] = [str(moved(entry, root)) for entry in self.search_path]


def pack(module: str | None) -> Parcel:
    """Packs the loaded modules that no package installed, and code and data beside the module."""
    paths: set[Path] = set()
    if module is not None:
        own = load(module).__file__
        beside = Path(own).resolve().parent.iterdir() if own and is_users(own) else ()
        paths = users_files() | {path for path in beside if path.suffix in _BESIDE}
        paths = set(filter(Path.is_file, paths))
    if sum(path.stat().st_size for path in paths) > _MOST_BYTES:
        raise ValueError(
            f"{module} and the files beside it exceed 16 MB: install it on the workers"
        )
    files = tuple((str(path), path.read_bytes()) for path in sorted(paths))
    search_path = tuple(str(Path(entry).resolve()) for entry in sys.path if not is_installed(entry))
    return Parcel(toolkit_digest(), files, str(Path.cwd()), search_path)


def moved(path: str, root: Path) -> Path:
    return root.joinpath(*Path(path).parts[1:])
