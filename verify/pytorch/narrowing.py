"""Keeping calls within the types and the facts that the author stated."""

from collections.abc import Iterable, Mapping, Sequence

from ...ops import Data
from ...ops.calls import size_names
from ...reports.layouts import DENSE, LAYOUTS, OFFSET, strides_of
from ...shapes.symbolic.evaluate import holds
from ...shapes.symbolic.nodes import AtMost, Equal, Expr, names_in, substitute, symbol
from ..fuzzing.fitting import fit
from .arguments import Arguments, Leaf
from .operator import TorchOperator


class Narrowing:
    """States all that in the names of a call's numbers, such as `x.shape[0]`."""

    def __init__(self, operator: TorchOperator, arguments: Arguments) -> None:
        self._operator, self._arguments = operator, arguments
        typed = (leaf for leaf in arguments.leaves if leaf.parameter.type and leaf.value)
        stated = [
            pair
            for leaf in typed
            if (given := leaf.parameter.type)
            for pair in zip(size_names(leaf.name, given.rank), given.shape, strict=True)
        ]
        bare = (pair for pair in reversed(stated) if pair[1].is_Symbol)
        self._aliases = {
            x.name: symbol(name) for name, x in bare if x.name not in arguments.numbers
        }
        equal = (Equal(symbol(name), size) for name, size in stated)
        self.conditions = [substitute(x, self._aliases) for x in (*equal, *operator.size_facts)]
        named = frozenset[str]().union(*map(names_in, self.conditions))
        self._hidden = sorted(named - arguments.numbers.keys())
        """The symbols that stand in no size alone, as `D` in `float32[2 * D]`."""

    def fitted(self, wanted: Sequence[Expr] = (), held: Iterable[str] = ()) -> Arguments | None:
        """Returns the call with its numbers moved until these hold too, other than those `held`."""
        if not (self.conditions or wanted):
            return self._arguments
        found = self._solved(wanted, held)
        return None if found is None else self._arguments.with_numbers(found)

    @property
    def is_met(self) -> bool:
        if self._hidden:
            return self._solved((), self._arguments.numbers) is not None
        return all(holds(condition, self._arguments.numbers) for condition in self.conditions)

    def fact_of(self, leaf: Leaf) -> tuple[Expr, Mapping[str, int]] | None:
        """Returns what must hold of a tensor's elements, and the values of its other symbols."""
        if (fact := self._operator.value_facts.get(leaf.parameter.name)) is None:
            return None
        return substitute(fact, self._aliases), self._numbers()

    def layouts_of(self, leaf: Leaf, array: Data) -> list[str]:
        """Returns those that a tensor may be given in, the plainest first."""
        layouts = [DENSE, OFFSET] if leaf.parameter.is_contiguous else list(LAYOUTS)
        if leaf.parameter.type is None or leaf.parameter.type.strides is None:
            return layouts
        stated, numbers = leaf.parameter.type.strides, self._numbers()

        def has(layout: str) -> bool:
            pairs = zip(stated, strides_of(array, layout)[0], strict=True)
            wanted = [substitute(Equal(*pair), self._aliases) for pair in pairs]
            free = {name: 1 for x in wanted for name in names_in(x) if name not in numbers}
            return fit(wanted, {**numbers, **free}, numbers.keys()) is not None

        return list(filter(has, layouts))

    def _numbers(self) -> Mapping[str, int]:
        numbers = self._arguments.numbers
        return (self._hidden and self._solved((), numbers)) or numbers

    def _solved(self, wanted: Sequence[Expr], held: Iterable[str]) -> dict[str, int] | None:
        start = self._arguments.numbers | dict.fromkeys(self._hidden, 1)
        signs = [AtMost(0, symbol(name)) for name in self._arguments.sizes]
        known = [condition for condition in wanted if names_in(condition) <= start.keys()]
        return fit([*self.conditions, *known, *signs], start, frozenset(held))
