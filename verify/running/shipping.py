"""A user's module, and the files that it needs, as data for a machine that lacks them."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from ..sources.blame import TOOLKIT, is_installed
from ..sources.modules import load
from .fingerprints import toolkit_digest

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
        """Lay the files out under `root`, and make this process import from there."""
        if self.toolkit != toolkit_digest():
            raise ValueError("a worker of the cluster has another version of shapeproof")
        for name, content in self.files:
            moved(name, root).parent.mkdir(parents=True, exist_ok=True)
            moved(name, root).write_bytes(content)
        moved(self.folder, root).mkdir(parents=True, exist_ok=True)
        os.chdir(moved(self.folder, root))
        sys.path[:0] = [str(moved(each, root)) for each in self.search_path]


def pack(module: str | None) -> Parcel:
    """The loaded modules that no package installed, and code and data beside the module's file."""
    paths: set[Path] = set()
    if module is not None:
        own = load(module).__file__
        loaded = [
            vars(x).get("__file__")
            for name, x in sys.modules.copy().items()
            if x and name != "__main__"
        ]
        paths = {Path(each).resolve() for each in loaded if each and _is_users(each)}
        beside = Path(own).resolve().parent.iterdir() if own and _is_users(own) else ()
        paths = {x for x in (*paths, *(x for x in beside if x.suffix in _BESIDE)) if x.is_file()}
    if sum(each.stat().st_size for each in paths) > _MOST_BYTES:
        raise ValueError(
            f"{module} and the files beside it exceed 16 MB: install it on the workers"
        )
    files = tuple((str(each), each.read_bytes()) for each in sorted(paths))
    search_path = tuple(str(Path(each).resolve()) for each in sys.path if not is_installed(each))
    return Parcel(toolkit_digest(), files, str(Path.cwd()), search_path)


def moved(path: str, root: Path) -> Path:
    return root.joinpath(*Path(path).parts[1:])


def _is_users(file: str) -> bool:
    ours = [*TOOLKIT, TOOLKIT[-1].with_name("reports")]
    return not is_installed(file) and not any(Path(file).is_relative_to(each) for each in ours)
