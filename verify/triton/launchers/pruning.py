"""The configs that an autotuner with `early_config_prune` may run.

The winner is cached under the key, so it also runs on other calls with that key, even if they would
have pruned it. The configs are therefore pruned for such a call, of which only the key is known.
"""

from typing import Any

from triton.runtime.autotuner import Autotuner

from ....shapes import Size
from ....shapes.symbolic.nodes import Expr, names_in
from ...exploration.approximations import SymbolicFloat
from ...exploration.integers import SymbolicInt, integer, untraced
from .layouts import Layout
from .paths import implies, path, require, size, unknown_integer
from .tensors import unwrapped, wrapped
from .views import View, new

_PLAIN = (bool, int, float, str, type(None))
_OPEN = object()
"""Stands for an argument that is no plain value."""


def pruned(tuner: Autotuner, named: dict[str, Any], options: dict[str, Any]) -> list[Any]:
    given, kept = named | options, []
    for other in _calls_with_the_key(tuner, given):
        positional, keywords = ({name: other[name] for name in x} for x in (named, options))
        kept += tuner.early_config_prune(tuner.configs, positional, **keywords)
    require(bool(kept), "no config is left")
    return kept


@untraced
def _calls_with_the_key(tuner: Autotuner, given: dict[str, Any]) -> list[dict[str, Any]]:
    here, loose = path(), [x for x in given if x in tuner.arg_names and x not in tuner.keys]
    own = {name: given[name] if type(given[name]) in _PLAIN else _OPEN for name in loose}
    if (tuner, own) not in (tunings := here.surroundings.tunings):
        tunings.append((tuner, own))
    keys = (x for name, x in given.items() if name in tuner.keys and type(x) is SymbolicInt)
    fixed = {size(x).expression for x in keys}
    some = {x: _like(f"{x} of another call", unwrapped(given[x]), fixed) for x in loose}
    here.circumstances.append("if the autotuner reuses the config of another call with that key")

    def value(name: str, plain: Any) -> Any:
        if plain is not _OPEN:
            return plain
        is_int = type(given[name]) is int  # it is a size on some other path
        return integer(unknown_integer(name, given[name], lambda _: True)) if is_int else some[name]

    plains = (other for known, other in tunings if known is tuner)
    return [given | {x: value(x, other.get(x, own[x])) for x in loose} for other in plains]


def _like(name: str, value: Any, fixed: set[Expr]) -> Any:
    """Returns an argument of which only what the key fixes is kept. That includes a dtype."""
    symbols = {x.name for x in fixed if x.is_Symbol} | path().device.keys()

    def other(number: Size, is_size: bool = True) -> Size:
        if number.expression in fixed or names_in(number.expression) <= symbols:
            return number
        return unknown_integer(name, number, lambda x: x >= 0 if is_size else True)

    def arrange(_: str) -> Layout:
        steps = tuple(unknown_integer(name, 1, lambda x: x >= 0) for _ in value.shape)
        return Layout(steps, steps)

    if type(value) is View and value.known_shape is not None:
        shape = list(map(other, value.shape))
        return wrapped(new(name, shape, value.dtype, (), arrange, is_input=True))
    if type(value) is SymbolicInt:
        return integer(other(size(value), is_size=implies(size(value) >= 0)))
    return SymbolicFloat() if type(value) is SymbolicFloat else wrapped(value)
