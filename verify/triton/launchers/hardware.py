"""What a launcher can ask of a CUDA device, or of a kernel that was compiled for one."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from ....shapes import Condition, Size
from ...exploration.integers import integer, untraced
from ..devices import DEFAULTS
from .paths import abandon, path, size, unknown_integer

CAPABILITIES = {7: (0, 5), 8: (0, 6, 9), 9: (0,), 10: (0, 3), 12: (0, 1)}
_FIXED = ("warp_size", "max_threads_per_block", "regs_per_multiprocessor")
"""These are the same at each of those compute capabilities."""
_MOST_REGISTERS = 255


class Device(dict[str, Any]):
    """Makes up a property on each path that asks for it."""

    def __missing__(self, name: str) -> Any:
        if name == "name":
            path().assumptions.append("the GPU's name is only compared, or searched with `in`")
            return _Name(DEFAULTS[name])
        known = path().device
        if name in ("major", "minor") and name not in known:
            options = list(CAPABILITIES[self["major"]] if name == "minor" else CAPABILITIES)
            known[name] = options[path().choose(name, len(options))]
        elif name not in known and name not in _FIXED:
            known[name] = _positive(name, DEFAULTS[name], 2**62 if "total" in name else 2**31 - 1)
        return known.get(name, DEFAULTS[name])


class _Name(str):
    """A GPU's name may have any word in it."""

    __slots__ = ()
    __hash__ = str.__hash__

    def _may_match(self, _: object) -> bool:
        return bool(path().choose("a test of the GPU's name", 2))

    def _tidied(self) -> "_Name":
        return self

    __contains__ = __eq__ = __ne__ = startswith = endswith = untraced(_may_match)
    lower = upper = strip = _tidied  # type: ignore[assignment]


def _positive(name: str, usual: int, most: Size | int) -> Any:
    def bounds(number: Size) -> Condition:
        return (number > 0) & (number <= most)

    return integer(unknown_integer(name, usual, bounds))


class Compiled:
    """What a launch returns. The kernel may need any resources that the device has."""

    def __init__(self, relaunch: Callable[..., Any] | None = None) -> None:
        self._relaunch = relaunch

    def _init_handles(self) -> None:
        pass

    def __getitem__(self, grid: Any) -> Any:
        if (relaunch := self._relaunch) is None:
            abandon("cannot follow another launch of a compiled kernel that was autotuned")
        return lambda *args, stream=None: relaunch(grid, args)

    def __getattr__(self, name: str) -> Any:
        if name == "n_regs":
            return _positive(name, 1, _MOST_REGISTERS)
        if name != "metadata":
            abandon(f"`.{name}` of a compiled kernel is not modelled")
        most = size(Device()["shared_memory_per_block_optin"])
        shared = unknown_integer("shared", 1, lambda number: (number >= 0) & (number <= most))
        return SimpleNamespace(shared=integer(shared))
