"""What is known at one place in a model, and how new sizes and requirements join it."""

from collections import ChainMap
from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any

from ....shapes import Requirement, Size, Unknown
from ....shapes.symbolic import nodes
from ....shapes.symbolic.nodes import FALSE, TRUE, Expr, names_in
from ....shapes.symbolic.polynomials import add, subtract, weight
from ...ledger import Ledger
from .symbols import Symbols
from .values import INDICES, Dense, Dim, Gap, Listed, Maybe, Value, as_dim

MAX_WEIGHT = 400
"""A longer formula becomes a fresh symbol, so that no node costs more than a bounded time."""
MAX_HIDDEN = 16


@dataclass
class State:
    symbols: Symbols
    bound: Mapping[str, int]
    """The sizes that the user has given, by our names."""
    ledger: Ledger = field(default_factory=Ledger)
    _named: MutableMapping[str, tuple[tuple[Expr, Expr], ...]] = field(default_factory=dict)
    """By hidden element, the formulas over it that have a fresh size standing for them."""

    def given(self, condition: Expr) -> "State":
        return State(
            self.symbols, self.bound, self.ledger.given(condition), ChainMap({}, self._named)
        )

    def simplify(self, size: Size | Dim) -> Dim:
        return (
            size if type(size) is int else as_dim(self.ledger.facts.simplify(Size(size).expression))
        )

    def require(self, requirement: Requirement, origin: str, exactly: bool = False) -> None:
        """Unless `exactly`, it makes no exception for empty inputs."""
        condition = self.ledger.facts.simplify(requirement.condition)
        if condition is FALSE:
            raise requirement.refusal()
        if condition is not TRUE and weight(condition) <= 4 * MAX_WEIGHT:
            stricter = condition if exactly else self._without_empty_inputs(condition)
            self.ledger.require(replace(requirement, condition=stricter, origin=origin))

    def _without_empty_inputs(self, condition: Expr) -> Expr:
        """`batch == 0 or H % 2 == 0` is stated as `H % 2 == 0`. `bind` still accepts the former."""
        if not isinstance(condition, nodes.Connective):
            return condition
        if isinstance(condition, nodes.All):
            return nodes.All(*map(self._without_empty_inputs, condition.args))
        cases = [
            each for each in condition.args if self.symbols.nonempty.simplify(each) is not FALSE
        ]
        if any(self.symbols.any_since(0, names_in(each)) for each in cases):
            return condition
        return nodes.Any(*map(self._without_empty_inputs, cases)) if cases else condition

    def hidden_in(self, expression: Any) -> list[str]:
        names = names_in(expression) if nodes.is_expression(expression) else ()
        return sorted(name for name in names if name in self.symbols.hidden)

    def is_plain(self, sizes: Iterable[Dim]) -> bool:
        """Whether these are short, and free of hidden elements."""
        formulas = (each for each in sizes if not isinstance(each, int))
        return all(weight(each) <= MAX_WEIGHT and not self.hidden_in(each) for each in formulas)

    def size(self, stated: Size | Dim, node: str, ceilings: Iterable[Dim] = ()) -> Dim:
        """A size as results show it: short, and with no hidden element in it."""
        size = self.simplify(stated)
        if isinstance(size, int):
            return size
        if not (hidden := self.hidden_in(size)):
            is_short = weight(size) <= MAX_WEIGHT
            return size if is_short else self._stand_in(size, Gap("inexpressible", node), ceilings)
        for formula, name in self._named.get(hidden[0], ()):
            offset = self.ledger.facts.simplify(subtract(size, formula))
            if not self.hidden_in(offset):
                return self.simplify(add(name, offset))
        gap = self.symbols.hidden[hidden[0]]
        found = self._stand_in(
            size, Gap("values", node) if gap.cause == "values" else gap, ceilings
        )
        earlier = self._named.get(hidden[0], ())[-3:]
        self._named[hidden[0]] = (*earlier, (size, Size(found).expression))
        return found

    def _stand_in(self, size: Expr, gap: Gap, ceilings: Iterable[Dim]) -> Dim:
        facts = self.ledger.facts
        low, high = int(max(facts.lowest(size), 0)), facts.highest(size)
        above = (each for each in ceilings if facts.simplify(nodes.AtMost(size, each)) is TRUE)
        return self.fresh_size(gap, low, next(above, None if high == inf else int(high)))

    def fresh_size(self, gap: Gap, low: Dim = 0, high: Dim | None = None) -> Dim:
        upper = None if high is None else Size(high).expression
        return self.admit(Unknown(self.symbols.fresh("size"), Size(low).expression, upper), gap)

    def admit(self, unknown: Unknown, gap: Gap) -> Dim:
        name, unknown = unknown.symbol.name, unknown.map(self.ledger.facts.simplify)
        if unknown.high is not None and weight(unknown.high) > MAX_WEIGHT:
            unknown = replace(unknown, high=None)
        self.ledger.admit(unknown)
        high = None if self.hidden_in(unknown.high) else unknown.high
        self.symbols.sizes[name] = Gap(gap.cause, gap.node, unknown.symbol, unknown.low, high)
        if name in self.bound:
            equal = nodes.Equal(unknown.symbol, self.bound[name])
            self.require(Requirement(equal, "{range} must hold", {"range": str(unknown)}), gap.node)
        return self.simplify(unknown.symbol)

    def completed(self, value: Value, gap: Gap) -> Value:
        """With a fresh size for each None, and hidden elements if it could carry sizes."""
        if isinstance(value, Maybe):
            return value._replace(inner=self.completed(value.inner, gap))
        if isinstance(value, Listed):
            return (
                value if value.length is not None else value._replace(length=self.fresh_size(gap))
            )
        return self.completed_tensor(value, gap)

    def completed_tensor(self, value: Dense, gap: Gap) -> Dense:
        if value.shape is None or value.contents is not None:
            return value
        sizes: Sequence[Dim | None] = value.shape
        if any(size is None for size in sizes):
            shape = tuple(self.fresh_size(gap) if size is None else size for size in sizes)
            return value._replace(shape=shape)
        if value.element in INDICES and len(sizes) <= 1 and (count := value.count) is not None:
            hidden = (self.symbols.hide(gap) for _ in range(count))
            return value._replace(contents=tuple(hidden)) if count <= MAX_HIDDEN else value
        return value
