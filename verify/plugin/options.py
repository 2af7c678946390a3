"""Each option is a flag, `--shapeproof-seed`, and a key in pytest's settings, `shapeproof_seed`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pytest

from ..scopes.profiles import PROFILES

_UNKNOWN = ("fail", "skip")
_DECLARED = {
    "profile": ("|".join(PROFILES), "How hard to look. By default, default."),
    "seed": ("N", "The seed for fuzzing. By default, 0."),
    "unknown": ("|".join(_UNKNOWN), "What becomes of a check that is unknown. By default, fail."),
    "out": ("DIR", "Write the reports to this folder. By default, none are written."),
}


@dataclass(frozen=True)
class Options:
    profile: str
    seed: int
    unknown: str
    out: Path | None


OPTIONS = pytest.StashKey[Options]()


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("shapeproof", "proving and fuzzing tensor operators")
    for name, (metavar, text) in _DECLARED.items():
        group.addoption(f"--shapeproof-{name}", metavar=metavar, help=text)
        kind: Literal["int", "string"] = "int" if name == "seed" else "string"
        parser.addini(f"shapeproof_{name}", text, kind, None)


def read_options(config: pytest.Config) -> Options:
    try:
        seed = int(_given(config, "seed") or 0)
    except (TypeError, ValueError) as error:
        raise pytest.UsageError(f"shapeproof: the seed must be an integer: {error}") from None
    profile = _choice(config, "profile", tuple(PROFILES), "default")
    return Options(profile, seed, _choice(config, "unknown", _UNKNOWN, "fail"), _folder(config))


def _given(config: pytest.Config, name: str) -> str:
    flag = config.getoption(f"shapeproof_{name}")
    return str(config.getini(f"shapeproof_{name}") or "" if flag is None else flag).strip()


def _choice(config: pytest.Config, name: str, options: tuple[str, ...], default: str) -> str:
    chosen = _given(config, name).lower() or default
    if chosen not in options:
        wanted = ", ".join(options)
        raise pytest.UsageError(f"shapeproof: {name} must be one of {wanted}, not {chosen!r}")
    return chosen


def _folder(config: pytest.Config) -> Path | None:
    """A flag is relative to where it was typed, and a setting to the project's root."""
    is_flag, given = config.getoption("shapeproof_out") is not None, _given(config, "out")
    base = config.invocation_params.dir if is_flag else config.rootpath
    return base / Path(given).expanduser() if given else None
