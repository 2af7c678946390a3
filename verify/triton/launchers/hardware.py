"""What a launcher can ask of a CUDA device, or of a kernel that was compiled for one."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

from ....shapes import Condition, Size
from ....shapes.symbolic.nodes import ONE
from ...exploration.integers import integer, untraced
from ..devices import DEFAULTS, FIXED
from .paths import abandon, path, size, unknown_integer

CAPABILITIES = {7: (0, 5), 8: (0, 6, 9), 9: (0,), 10: (0, 3), 12: (0, 1)}
_MOST_REGISTERS = 255


class Device(dict[str, Any]):
    """Makes up a property on each path that asks for it."""

    def __missing__(self, name: str) -> Any:
        if name == "name":
            return _Name()
        if name not in DEFAULTS:  # `hasattr` would hide an error
            abandon(f"the device's property `{name}` is not modelled")
        known = path().device
        if name in ("major", "minor") and name not in known:
            options = list(CAPABILITIES[self["major"]] if name == "minor" else CAPABILITIES)
            known[name] = options[path().choose(name, len(options))]
        elif name not in known and name not in FIXED:
            known[name] = _positive(name, DEFAULTS[name], 2**62 if "total" in name else 2**31 - 1)
        return known.get(name, DEFAULTS[name])


class _Name:
    """A GPU's name may be any text. It is no real `str`, which C code would read unseen."""

    def __init__(self, *changes: object) -> None:
        self._changes = changes

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return str

    def passes(self, *test: object) -> bool:
        """A test that is made twice has one answer."""
        here, key = path(), repr([self._changes, test])
        if key not in here.modes:
            here.modes[key] = choice = untraced(here.choose)("a test of the GPU's name", 2)
            here.circumstances += [f"on a GPU whose name matches {test[-1]!r}"] * choice
        return bool(here.modes[key])

    def __contains__(self, word: object) -> bool:
        return self.passes("in", word)

    def __eq__(self, other: object) -> bool:
        return self.passes("==", other)

    def __hash__(self) -> int:
        abandon("cannot follow the GPU's name as a key")

    def __format__(self, _: str = "") -> str:
        """It may be shown, as a size may."""
        return str(untraced(path().digits)(ONE))

    __str__ = __repr__ = __format__

    def __getattr__(self, method: str) -> Any:
        if method in ("startswith", "endswith"):
            return partial(self.passes, method)
        if method not in ("lower", "upper", "casefold", "strip", "replace", "removeprefix"):
            abandon(f"cannot follow `.{method}` of the GPU's name")
        return lambda *args: _Name(*self._changes, method, args)


class _Match:
    def __getattr__(self, _: object) -> Any:
        abandon("cannot follow the text that a pattern finds in the GPU's name")

    __getitem__ = __getattr__


def searching_names(search: Callable[..., Any]) -> Callable[..., Any]:
    """Returns a function of `re` that takes a GPU's name too."""

    def function(pattern: Any, string: Any, *rest: Any, **options: Any) -> Any:
        if type(string) is not _Name:
            return search(pattern, string, *rest, **options)
        return _Match() if string.passes(search.__name__, rest, options, pattern) else None

    return function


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
