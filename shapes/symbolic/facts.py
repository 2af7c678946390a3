"""What is known about symbols, and simplification under it. No solver is involved."""

from collections import ChainMap
from collections.abc import Iterable, MutableMapping
from math import gcd, inf, lcm
from typing import TypeVar

from . import conditions, rewrites
from .bounds import Bounds, Interval, point
from .nodes import (
    FALSE,
    TRUE,
    All,
    Any,
    AtMost,
    Equal,
    Expr,
    Mod,
    Unequal,
    divisions,
    is_condition,
    names_in,
    negate,
    number,
    symbol,
)
from .polynomials import add, as_product, as_sum, expand, primitive, scale, subtract
from .selections import has_many_cases

MAX_SUPPOSITIONS = 2
MAX_ALTERNATIVES = 64
"""Older facts of the form `a or b` are forgotten, so that a new fact costs a bounded time."""
MAX_SUPPOSED_ALTERNATIVES = 8
MAX_COPIED = 128

Entry = TypeVar("Entry")
Table = MutableMapping[Expr, Entry]


def _forked(table: Table[Entry]) -> tuple[Table[Entry], Table[Entry]]:
    """Returns two tables in place of one. Long ones share their older entries."""
    recent, *older = table.maps if isinstance(table, ChainMap) else [table]
    if len(recent) <= MAX_COPIED:
        return table, ChainMap(dict(recent), *older) if older else dict(recent)
    shared = {**older[0], **recent} if older else recent
    return ChainMap({}, shared), ChainMap({}, shared)


class Facts:
    """A growing set of conditions.

    `simplify` returns an expression that equals the given one wherever all the facts hold and the
    given one is defined.
    """

    def __init__(self, sizes: Iterable[str] = ()) -> None:
        """`sizes` names the symbols that are known to be >= 0."""
        self.bounds = Bounds({symbol(name): Interval(0) for name in sizes})
        self._equal_to: Table[Expr] = {}
        self._residues: Table[tuple[int, int]] = {}
        self._true: Table[None] = {}
        self._alternatives: list[Expr] = []
        self._simplified: dict[Expr, Expr] = {}
        self._supposed: dict[Expr, Facts] = {}
        self._placeholders: Table[int] = {}
        self._depth = self._declared = 0

    def declare(self, name: str, is_size: bool = True, is_placeholder: bool = False) -> None:
        """Adds a new symbol. A placeholder gives way to any formula that is found to equal it."""
        if is_size:
            self.bounds.restrict(symbol(name), Interval(0))
        if is_placeholder:
            self._placeholders[symbol(name)] = self._declared = self._declared + 1
        self._supposed.clear()

    def assume(self, condition: Expr) -> Expr:
        """Adds a fact, and returns it simplified by the earlier ones: FALSE if they refute it."""
        simple = self.simplify(condition)
        if simple is not TRUE and simple is not FALSE:
            self._learn(simple)
        return simple

    def copy(self) -> "Facts":
        copy = Facts()
        self.bounds.known, copy.bounds.known = _forked(self.bounds.known)
        self._equal_to, copy._equal_to = _forked(self._equal_to)
        self._residues, copy._residues = _forked(self._residues)
        self._true, copy._true = _forked(self._true)
        self._placeholders, copy._placeholders = _forked(self._placeholders)
        copy._alternatives, copy._declared = list(self._alternatives), self._declared
        return copy

    def given(self, condition: Expr) -> "Facts":
        """Returns a copy that also knows `condition`."""
        copy = self.copy()
        copy._learn(condition)
        return copy

    def supposing(self, condition: Expr) -> "Facts":
        """Returns `given`, for a rewrite to look at one case. Nested cases soon learn nothing."""
        if self._depth >= MAX_SUPPOSITIONS:
            return self
        if condition not in self._supposed:
            copy = self.copy()
            copy._depth = self._depth + 1
            copy._learn(condition)
            self._supposed[condition] = copy
        return self._supposed[condition]

    def simplify(self, expression: Expr) -> Expr:
        if expression.is_Integer:
            return expression
        if expression not in self._simplified:
            rewrite = conditions.rewrite if is_condition(expression) else rewrites.rewrite
            self._simplified[expression] = self._recall(rewrite(expression, self))
        return self._simplified[expression]

    def decide(self, condition: Expr) -> bool | None:
        """Returns whether a condition holds, or None if the facts do not plainly tell."""
        simple = self.simplify(condition)
        return None if simple.args else simple is TRUE

    def are_equal(self, left: Expr, right: Expr) -> bool:
        return self.simplify(Equal(left, right)) is TRUE

    def are_unequal(self, simple: Expr, value: int) -> bool:
        """Returns whether a simplified size is known, at a glance, to differ from a number."""
        low, high = self.bounds.of(simple)
        return not low <= value <= high or Unequal(simple, value) in self._true

    def is_defined(self, expression: Expr) -> bool:
        """Returns whether it plainly never divides by zero."""
        return all(self.lowest(division.args[1]) > 0 for division, _ in divisions(expression))

    def has_one_of(self, cases: Iterable[Expr]) -> bool:
        """Returns whether these include all the cases of an `or` that is known."""
        offered = set(cases)
        return any(offered.issuperset(known.args) for known in self._alternatives)

    def congruence(self, expression: Expr) -> tuple[int, int]:
        """Returns a period, and the residue that a symbol is known to have under it."""
        return self._residues.get(expression, (1, 0))

    def lowest(self, expression: Expr) -> float:
        return max(map(self.bounds.lowest, {expression, expand(expression)}))

    def highest(self, expression: Expr) -> float:
        return -self.lowest(scale(expression, -1))

    def residue(self, expression: Expr, modulus: int) -> int | None:
        """Returns `expression % modulus`, for a positive modulus, if the facts fix it."""
        factor, core, offset = primitive(expression)
        period, residue = self._residues.get(core, (1, 0))
        if factor * period % modulus == 0:
            return (factor * residue + offset) % modulus
        terms, total = as_sum(expression)
        if len(terms) == 1:
            multiple = factor * self._known_factor(core)
            return offset % modulus if multiple % modulus == 0 else None
        for term, coefficient in terms.items():
            part = self.residue(scale(term, coefficient), modulus)
            if part is None:
                return None
            total += part
        return total % modulus

    def divides(self, divisor: Expr, dividend: Expr) -> bool:
        if divisor.is_Integer:
            return divisor.p != 0 and self.residue(dividend, abs(divisor.p)) == 0
        return self._equal_to.get(Mod(dividend, divisor)) == 0

    def _known_factor(self, term: Expr) -> int:
        found = 1
        for factor, power in as_product(term)[1].items():
            found *= gcd(*self._residues.get(factor, (1, 0))) ** power
        return found

    def _recall(self, expression: Expr) -> Expr:
        if is_condition(expression):
            if expression in self._true:
                return TRUE
            return FALSE if negate(expression) in self._true else expression
        if expression in self._equal_to:
            return self.simplify(self._equal_to[expression])
        low, high = self.bounds.of(expression)
        return number(int(low)) if low == high else expression

    def _learn(self, condition: Expr) -> None:
        self._true[condition] = None
        if isinstance(condition, All):
            for part in condition.args:
                self._learn(part)
        elif isinstance(condition, Any):
            self._alternatives = [*self._alternatives[-MAX_ALTERNATIVES:], condition]
        elif condition.args:
            self._learn_comparison(condition)
        self._simplified.clear()
        self._supposed.clear()
        if not isinstance(condition, Any):
            self._narrow_alternatives(names_in(condition))

    def _learn_comparison(self, condition: Expr) -> None:
        left, right = condition.args
        difference = subtract(right, left)
        if isinstance(condition, Equal):
            self._learn_equality(left, right)
            self.bounds.restrict(difference, point(0))
        elif isinstance(condition, Unequal):
            low, high = self.bounds.of(difference)
            rest = Interval(1 if low == 0 else -inf, -1 if high == 0 else inf)
            self.bounds.restrict(difference, rest)
        else:
            self.bounds.restrict(difference, Interval(0 if isinstance(condition, AtMost) else 1))

    def _learn_equality(self, left: Expr, right: Expr) -> None:
        if isinstance(left, Mod) and right.is_Integer and left.args[1].is_Integer:
            self._learn_residue(left.args[0], abs(left.args[1].p), right.p)
        if self._replace_placeholder(subtract(left, right)):
            return
        # The later name gives way, and only to something as short, so formulas never grow.
        for old, new in ((right, left), (left, right)):
            is_shorter = new.is_Integer or (new.is_Symbol and old.is_Symbol)
            if is_shorter and not old.is_Integer and new not in self._equal_to:
                self.bounds.restrict(new, self.bounds.of(old))
                self._equal_to[old] = new
                return

    def _replace_placeholder(self, difference: Expr) -> bool:
        """Solves `difference == 0` for its newest placeholder, if that stands alone."""
        present = [x for x in map(symbol, names_in(difference)) if x in self._placeholders]
        newest = max(present, key=self._placeholders.__getitem__, default=None)
        coefficient = as_sum(difference).terms.get(newest, 0)
        if newest is None or abs(coefficient) != 1 or newest in self._equal_to:
            return False
        value = add(newest, scale(difference, -coefficient))
        if newest.name in names_in(value) or newest.name in names_in(self.simplify(value)):
            return False
        self.bounds.restrict(value, self.bounds.of(newest))
        self._equal_to[newest] = value
        return True

    def _learn_residue(self, expression: Expr, modulus: int, residue: int) -> None:
        factor, core, offset = primitive(expression)
        if gcd(factor, modulus) != 1:
            return
        residue = (residue - offset) * pow(factor, -1, modulus) % modulus
        period, known = self._residues.get(core, (1, 0))
        # The Chinese remainder theorem joins it to what was known.
        shared = gcd(period, modulus)
        if (residue - known) % shared == 0:
            steps = (residue - known) // shared * pow(period // shared, -1, modulus // shared)
            joint = lcm(period, modulus)
            self._residues[core] = joint, (known + period * steps) % joint

    def _narrow_alternatives(self, names: frozenset[str]) -> None:
        """Learns the one case of an `or` that the other facts have left."""
        related = [x for x in self._alternatives if names_in(x) & names and not has_many_cases(x)]
        for alternatives in related[-MAX_SUPPOSED_ALTERNATIVES:] if self._depth else related:
            if alternatives not in self._alternatives:
                continue
            # It is set aside meanwhile, so that it cannot vouch for its own cases.
            self._alternatives.remove(alternatives)
            possible = Any(*map(self.simplify, alternatives.args))
            if isinstance(possible, Any):
                self._alternatives.append(possible)
                self._simplified.clear()
                self._supposed.clear()
            elif possible.args:
                self._learn(possible)


def simplify(expression: Expr, *known: Expr) -> Expr:
    """Returns a simpler form of a size or condition, given `known`. Its symbols are >= 0."""
    facts = Facts(names_in(expression).union(*map(names_in, known)))
    for condition in known:
        facts.assume(condition)
    return facts.simplify(expression)
