"""The table of PyTorch's operations that are modelled."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from .....shapes.rules.size import Sizes
from ..paths import size

Model = TypeVar("Model", bound=Callable[..., Any])
MODELS: dict[str, Callable[..., Any]] = {}
"""Each takes and gives a `View` for a tensor. It gives NotImplemented for a call that it lacks."""
PROPERTIES: dict[str, Callable[..., Any]] = {}


def models(*names: str, table: dict[str, Callable[..., Any]] = MODELS) -> Callable[[Model], Model]:
    def register(model: Model) -> Model:
        table.update(dict.fromkeys(names, model))
        return model

    return register


def listed(arguments: Sequence[Any], *keywords: Any) -> Sequence[Any]:
    """PyTorch takes sizes one by one, as one sequence, or by a keyword."""
    arguments = [*arguments, *(given for given in keywords if given is not None)]
    is_nested = len(arguments) == 1 and isinstance(arguments[0], list | tuple)
    return arguments[0] if is_nested else arguments


def sizes(arguments: Sequence[Any], *keywords: Any) -> Sizes:
    return tuple(map(size, listed(arguments, *keywords)))
