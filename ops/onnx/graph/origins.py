"""Where the elements of a tensor come from, when they are too many or too hard to propagate."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from .symbols import Symbols
from .values import INDICES, Dim, TensorInfo, ValueInfo


class Recipe(NamedTuple):
    """A way to make a tensor of nothing but sizes and constants."""

    key: TensorInfo | int
    """The tensor if its elements are known, or else a number that two compared models share."""
    bounds: tuple[Dim, Dim] | None
    """Of integer elements. Unlike the ends of a range, they need not occur."""


Origin: TypeAlias = frozenset[str] | Recipe
"""Unless there is a recipe, the inputs whose values reach a tensor."""

WEIGHTS: frozenset[str] = frozenset()
ANY_INPUT = frozenset([""])
_PICK_ELEMENTS = {
    *("Cast", "Expand", "Flatten", "Gather", "GatherElements", "GatherND", "Identity", "Reshape"),
    *("Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"),
}


class Lookup(NamedTuple):
    """A read of an axis at indices whose range is not known."""

    size: Dim
    origin: Origin

    @property
    def is_on_sizes(self) -> bool:
        """Whether it is a requirement on the inputs' sizes, though one that cannot be stated."""
        return isinstance(self.origin, Recipe)

    def is_like(self, other: "Lookup") -> bool:
        """Returns whether the two are the same indices, or may be made of the same values."""
        ours, theirs = self.origin, other.origin
        if isinstance(ours, Recipe) or isinstance(theirs, Recipe):
            return getattr(ours, "key", None) == getattr(theirs, "key", None)
        return ours == theirs or bool(ours & theirs) or ours | theirs >= ANY_INPUT


def known_or(value: ValueInfo, otherwise: Origin, symbols: Symbols) -> Origin:
    """Adds to an origin what the value itself shows."""
    if not isinstance(value, TensorInfo):
        return otherwise
    elements, is_index = value.elements, value.dtype in INDICES
    if elements is not None and not symbols.has_fresh(elements):
        are_numbers = is_index and elements and all(type(x) is int for x in elements)
        return Recipe(value, (min(elements), max(elements)) if are_numbers else None)
    if isinstance(otherwise, Recipe):
        bounds = value.ranges[0] if len(value.ranges) == 1 else otherwise.bounds
        return Recipe(otherwise.key, bounds if is_index else None)
    return otherwise


def made_of(op_type: str, operation: Any, origins: Sequence[Origin], symbols: Symbols) -> Origin:
    """`operation` says all that a node does with its inputs, or is None if nothing does."""
    recipes = [origin for origin in origins if isinstance(origin, Recipe)]
    if operation is None or len(recipes) < len(origins):
        return WEIGHTS.union(*(origin for origin in origins if isinstance(origin, frozenset)))
    key = operation, *(recipe.key for recipe in recipes)
    bounds = recipes[0].bounds if recipes and op_type in _PICK_ELEMENTS else None
    return Recipe(symbols.recipes.setdefault(key, len(symbols.recipes)), bounds)
