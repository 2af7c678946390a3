"""What is known at one place in a model, and how new sizes and requirements join it."""

from collections import ChainMap
from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any, TypeVar, cast

from ....shapes import Requirement, Size, Unknown
from ....shapes.symbolic import nodes
from ....shapes.symbolic.nodes import FALSE, TRUE, Expr
from ....shapes.symbolic.polynomials import add, subtract, weight
from ...ledger import Ledger
from .origins import Lookup
from .symbols import Symbols
from .values import INDICES, Assumption, Dim, Gap, OptionalInfo, SequenceInfo, ValueInfo, names_of

MAX_WEIGHT = 400
"""A longer formula becomes a fresh symbol, so that no node costs more than a bounded time."""
MAX_OPAQUE = 16
NOT_EMPTY = "the inputs are not empty"
Info = TypeVar("Info", bound=ValueInfo)


@dataclass
class Notes:
    """What all the places of a model share."""

    is_bound: bool = False
    """Whether `bind` asked for this inference, so that long loops are worth following."""
    visits: int = 0
    """The number of nodes so far, each as often as it was met."""
    assumptions: dict[tuple[Expr, str], Assumption] = field(default_factory=dict)
    """By their condition and their words."""
    lookups: list[tuple[Lookup, str]] = field(default_factory=list)
    """Each with its node."""
    divisors: dict[Dim, str] = field(default_factory=dict)
    """Sizes that a Reshape copies beside a -1. onnxruntime refuses them if they are 0."""
    open_loops: dict[str, int] = field(default_factory=dict)
    """The loops that are not known to end, each with the position of its node in the main graph."""


@dataclass
class LoopNest:
    """The search for what stays the same in a loop, and in the loops inside it."""

    invariants: dict[tuple[str, int], tuple[object, list[ValueInfo]]] = field(default_factory=dict)
    """By a loop's label and the `id` of its body: that body, and the carried values so far."""
    is_stable: bool = True


@dataclass
class State:
    symbols: Symbols
    bound: Mapping[str, int]
    """The sizes that the user has given, by our names."""
    notes: Notes = field(default_factory=Notes)
    ledger: Ledger = field(default_factory=Ledger)
    _named: MutableMapping[str, tuple[tuple[Expr, Expr], ...]] = field(default_factory=dict)
    """By opaque element, the formulas over it that have a fresh size standing for them."""
    nest: LoopNest | None = None
    last_visit: float = inf
    """The number of visits at which following a loop step by step is given up."""
    unstated: list[Requirement] = field(default_factory=list)
    """Requirements that the ledger lacks: they are long, or use a subgraph's own symbols."""
    unchecked: dict[Gap, None] = field(default_factory=dict)
    """Why some nodes' requirements are not known at all."""
    memo: dict[Any, Sequence[ValueInfo]] = field(default_factory=dict)
    """The outputs of the nodes so far. They are simplified by the facts that hold here."""

    def given(self, condition: Expr) -> "State":
        """Returns the state of the nodes that only run under a condition."""
        ledger, named = self.ledger.given(condition), ChainMap({}, self._named)
        return State(
            self.symbols, self.bound, self.notes, ledger, named, self.nest, self.last_visit
        )

    def adopt(self, inner: "State") -> None:
        """Goes on from a state that was `given` no condition, as if its nodes had run here."""
        self.ledger = Ledger(inner.ledger.facts, self.ledger.requirements)
        self.ledger.requirements += inner.ledger.requirements
        self.unstated += inner.unstated
        self.unchecked.update(inner.unchecked)

    def simplify(self, size: Size | Dim) -> Dim:
        if type(size) is int:
            return size
        return Size(self.ledger.facts.simplify(Size(size).expression)).value

    def require(self, requirement: Requirement, origin: str, exactly: bool = False) -> None:
        """Unless `exactly`, it makes no exception for empty inputs."""
        condition = self.ledger.facts.simplify(requirement.condition)
        if condition is FALSE:
            raise requirement.refusal()
        if weight(condition) > 4 * MAX_WEIGHT:
            self.unstated.append(replace(requirement, condition=condition, origin=origin))
        elif condition is not TRUE:
            stricter = condition if exactly else self._without_empty_inputs(condition, origin)
            self.ledger.require(replace(requirement, condition=stricter, origin=origin))

    def assume(self, words: str, origin: str, condition: Expr = FALSE) -> None:
        """Notes what a formula relies on, unless that is a condition which is known to hold."""
        for part in nodes.conjuncts(self.ledger.facts.simplify(condition)):
            if part is FALSE or self.symbols.has_fresh([part]) or weight(part) > MAX_WEIGHT:
                part = TRUE
            self.notes.assumptions.setdefault((part, words), Assumption(part, words, origin=origin))

    def _without_empty_inputs(self, condition: Expr, origin: str) -> Expr:
        """`batch == 0 or H % 2 == 0` is stated as `H % 2 == 0`. `bind` still accepts the former."""
        if not isinstance(condition, nodes.Connective):
            return condition
        cases = list(condition.args)
        if isinstance(condition, nodes.Any):
            cases = [case for case in cases if self.symbols.nonempty.simplify(case) is not FALSE]
            if not cases or self.symbols.has_fresh(cases):
                return condition
            # `N == 0 or N >= 4` stays, since `N >= 4` would refuse all that it assumes away.
            if len(names := names_of(condition)) == 1:
                empty = self.ledger.facts.supposing(nodes.Equal(nodes.symbol(*names), 0))
                rest = nodes.Any(*cases)
                if empty.simplify(condition) is TRUE and empty.simplify(rest) is FALSE:
                    return TRUE if self.symbols.nonempty.simplify(rest) is TRUE else condition
            for case in (case for case in condition.args if case not in cases):
                self.assume(NOT_EMPTY, origin, nodes.negate(case))
        return condition.func(*(self._without_empty_inputs(case, origin) for case in cases))

    def opaque_in(self, expression: Any) -> list[str]:
        return sorted(name for name in names_of(expression) if name in self.symbols.opaque)

    def is_plain(self, sizes: Iterable[Dim]) -> bool:
        """Returns whether these are short, and free of opaque elements."""
        formulas = (size for size in sizes if not isinstance(size, int))
        return all(weight(size) <= MAX_WEIGHT and not self.opaque_in(size) for size in formulas)

    def size(self, stated: Size | Dim, node: str, ceilings: Iterable[Dim] = ()) -> Dim:
        """Returns a size as results show it: short, and with no opaque element in it."""
        size = self.simplify(stated)
        if isinstance(size, int):
            return size
        if not (opaque := self.opaque_in(size)):
            if weight(size) <= MAX_WEIGHT:
                return size
            return self.fresh_for(size, self.symbols.gap_in([size], node), ceilings)
        for formula, name in self._named.get(opaque[0], ()):
            offset = self.ledger.facts.simplify(subtract(size, formula))
            if not self.opaque_in(offset):
                return self.simplify(add(name, offset))
        found = self.fresh_for(size, self.symbols.gap_in([size], node), ceilings)
        earlier = self._named.get(opaque[0], ())[-3:]
        self._named[opaque[0]] = (*earlier, (size, Size(found).expression))
        return found

    def fresh_for(self, size: Expr, gap: Gap, ceilings: Iterable[Dim] = ()) -> Dim:
        """Returns a fresh size that stands for a formula, with bounds that do not use it."""
        facts = self.ledger.facts
        low, high = int(max(facts.lowest(size), 0)), facts.highest(size)
        above = (top for top in ceilings if facts.simplify(nodes.AtMost(size, top)) is TRUE)
        return self.fresh_size(gap, low, next(above, None if high == inf else int(high)), size)

    def fresh_size(
        self, gap: Gap, low: Dim = 0, high: Dim | None = None, formula: Expr | None = None
    ) -> Dim:
        found, upper = self.symbols.fresh("size"), None if high is None else Size(high).expression
        if formula is not None:
            self.symbols.formulas[found.name] = formula
        return self.admit(Unknown(found, Size(low).expression, upper), gap)

    def admit(self, unknown: Unknown, gap: Gap) -> Dim:
        name, unknown = unknown.symbol.name, unknown.map(self.ledger.facts.simplify)
        if unknown.high is not None and weight(unknown.high) > MAX_WEIGHT:
            unknown = replace(unknown, high=None)
        self.ledger.admit(unknown)
        high = None if self.opaque_in(unknown.high) else unknown.high
        self.symbols.sizes[name] = Gap(gap.cause, gap.node, unknown.symbol, unknown.low, high)
        if name in self.bound:
            equal = nodes.Equal(unknown.symbol, self.bound[name])
            self.require(Requirement(equal, "{range} must hold", {"range": str(unknown)}), gap.node)
        return self.simplify(unknown.symbol)

    def completed(self, value: Info, gap: Gap) -> Info:
        """Returns it with a fresh size for each None, and opaque elements if it may hold sizes."""
        changes: dict[str, Any] = {}
        if isinstance(value, OptionalInfo):
            changes["inner"] = self.completed(value.inner, gap)
        elif isinstance(value, SequenceInfo):
            changes["length"] = self.fresh_size(gap) if value.length is None else value.length
        elif value.shape is None or value.elements is not None:
            return value
        elif any(size is None for size in value.shape):
            changes["shape"] = tuple(self.fresh_size(gap) if x is None else x for x in value.shape)
        elif value.dtype in INDICES and len(value.shape) <= 1 and value.size is not None:
            opaque = (self.symbols.opaque_element(gap) for _ in range(value.size))
            changes["elements"] = tuple(opaque) if value.size <= MAX_OPAQUE else None
        return cast(Info, value._replace(**changes))
