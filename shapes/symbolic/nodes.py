"""Inert SymPy nodes with Python's integer semantics.

SymPy's own floor, Mod, Min, Max and Piecewise rewrite themselves into wrong integers, and slowly.
These only fold constants. Sums, products and powers stay SymPy's.

A division by zero is undefined, not an error: `Select`, `All` and `Any` evaluate lazily from left
to right, so they can guard one. Every node prints as the Python expression that it means.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cmp_to_key, lru_cache
from threading import RLock
from typing import Any as Anything
from typing import ClassVar, TypeAlias, TypeGuard
from weakref import WeakValueDictionary

import sympy
from sympy.printing.precedence import PRECEDENCE

Expr: TypeAlias = sympy.Basic

TRUE: Expr = sympy.true
FALSE: Expr = sympy.false
ZERO: Expr = sympy.Integer(0)
ONE: Expr = sympy.Integer(1)

memoised = lru_cache(maxsize=1 << 15)
_interned: WeakValueDictionary[object, Expr] = WeakValueDictionary()
_interning = RLock()


@memoised
def symbol(name: str) -> Expr:
    """Returns the symbol of that name. It carries no assumptions: signs are facts, stated apart."""
    return sympy.Symbol(name)


@memoised
def number(value: int) -> Expr:
    return sympy.Integer(value)


def truth(value: bool) -> Expr:
    return TRUE if value else FALSE


class Node(sympy.Expr):  # type: ignore[misc]
    __slots__ = ("__weakref__",)
    is_commutative = True
    is_number = False
    # Equal nodes are one object. SymPy's own comparison and hash would dominate a proof's time.
    __eq__, __hash__ = object.__eq__, object.__hash__

    @memoised  # type: ignore[misc]
    def __new__(cls, *operands: Expr | int) -> Expr:
        return cls.fold(
            *(number(operand) if isinstance(operand, int) else operand for operand in operands)
        )

    @classmethod
    def fold(cls, *operands: Expr) -> Expr:
        """Returns the node on these operands, or something simpler that needs no facts."""
        raise NotImplementedError

    @classmethod
    def inert(cls, *operands: Expr) -> Expr:
        with _interning:
            return _interned.setdefault((cls, operands), sympy.Expr.__new__(cls, *operands))


class Division(Node):
    __slots__ = ()
    sign: ClassVar[str]
    apply: ClassVar[Callable[[int, int], int]]
    # As loose as a sum, so that SymPy brackets it inside any product: -(a // b) is not -a // b.
    precedence = PRECEDENCE["Add"]

    @classmethod
    def fold(cls, *operands: Expr) -> Expr:
        dividend, divisor = operands
        if divisor is ONE:
            return dividend if cls is FloorDiv else ZERO
        if dividend.is_Integer and divisor.is_Integer and divisor is not ZERO:
            return number(cls.apply(dividend.p, divisor.p))
        return cls.inert(dividend, divisor)

    def _sympystr(self, printer: Anything) -> str:
        dividend = _leading(printer.parenthesize(self.args[0], PRECEDENCE["Add"]))
        divisor = printer.parenthesize(self.args[1], PRECEDENCE["Mul"])
        return f"{dividend} {self.sign} {divisor}"


class FloorDiv(Division):
    __slots__ = ()
    sign, apply = "//", operator.floordiv


class Mod(Division):
    __slots__ = ()
    sign, apply = "%", operator.mod


class Extremum(Node):
    __slots__ = ()
    apply: ClassVar[Callable[[Iterable[int]], int]]

    @classmethod
    def fold(cls, *operands: Expr) -> Expr:
        flat = _flattened(cls, operands)
        numbers = [operand.p for operand in flat if operand.is_Integer]
        rest = sorted((operand for operand in flat if not operand.is_Integer), key=CANONICAL)
        kept = [number(cls.apply(numbers)), *rest] if numbers else rest
        return kept[0] if len(kept) == 1 else cls.inert(*kept)

    def _sympystr(self, printer: Anything) -> str:
        return f"{type(self).__name__.lower()}({printer.stringify(self.args, ', ')})"


class Min(Extremum):
    __slots__ = ()
    apply = min


class Max(Extremum):
    __slots__ = ()
    apply = max


class Select(Node):
    __slots__ = ()
    precedence = PRECEDENCE["Lambda"]

    @classmethod
    def fold(cls, *operands: Expr) -> Expr:
        condition, chosen, otherwise = operands
        if condition is TRUE or chosen == otherwise:
            return chosen
        return otherwise if condition is FALSE else cls.inert(*operands)

    def _sympystr(self, printer: Anything) -> str:
        condition, chosen, otherwise = self.args
        first = _leading(printer.parenthesize(chosen, self.precedence))
        return f"{first} if {printer._print(condition)} else {printer._print(otherwise)}"


class Predicate(Node):
    """A condition on integers. There is no node for `not`: see `negate`."""

    __slots__ = ()

    def __bool__(self) -> bool:
        raise TypeError(f"`{self}` is symbolic, so it is neither true nor false")


class Comparison(Predicate):
    __slots__ = ()
    sign: ClassVar[str]
    mirrored: ClassVar[str]
    apply: ClassVar[Callable[[int, int], bool]]
    precedence = PRECEDENCE["Relational"]

    @classmethod
    def fold(cls, *operands: Expr) -> Expr:
        left, right = operands
        if left.is_Integer and right.is_Integer:
            return truth(cls.apply(left.p, right.p))
        if left.is_Integer and cls.sign == cls.mirrored:
            return cls.inert(right, left)
        return truth(cls.apply(0, 0)) if left == right else cls.inert(left, right)

    def _sympystr(self, printer: Anything) -> str:
        left, right = (printer.parenthesize(side, self.precedence) for side in self.args)
        if self.args[0].is_Integer:
            return f"{right} {self.mirrored} {left}"
        return f"{left} {self.sign} {right}"


class Equal(Comparison):
    __slots__ = ()
    sign, mirrored, apply = "==", "==", operator.eq


class Unequal(Comparison):
    __slots__ = ()
    sign, mirrored, apply = "!=", "!=", operator.ne


class Less(Comparison):
    __slots__ = ()
    sign, mirrored, apply = "<", ">", operator.lt


class AtMost(Comparison):
    __slots__ = ()
    sign, mirrored, apply = "<=", ">=", operator.le


class Connective(Predicate):
    __slots__ = ()
    word: ClassVar[str]
    neutral: ClassVar[bool]

    @classmethod
    def fold(cls, *operands: Expr) -> Expr:
        neutral, decisive = truth(cls.neutral), truth(not cls.neutral)
        kept = [operand for operand in _flattened(cls, operands) if operand is not neutral]
        if any(operand is decisive for operand in kept):
            return decisive
        if len(kept) > 1:
            return cls.inert(*kept)
        return kept[0] if kept else neutral

    def _sympystr(self, printer: Anything) -> str:
        return str(printer.stringify(self.args, f" {self.word} ", PRECEDENCE["And"]))


class All(Connective):
    __slots__ = ()
    word, neutral, precedence = "and", True, PRECEDENCE["And"]


class Any(Connective):
    __slots__ = ()
    word, neutral, precedence = "or", False, PRECEDENCE["Or"]


CANONICAL = cmp_to_key(sympy.Basic.compare)


def _leading(text: str) -> str:
    """Brackets a leading minus, which SymPy would move out of the node when printing a sum."""
    return f"({text})" if text.startswith("-") else text


def _flattened(kind: type[Node], operands: Iterable[Expr]) -> list[Expr]:
    nested = (operand.args if type(operand) is kind else (operand,) for operand in operands)
    return list(dict.fromkeys(operand for group in nested for operand in group))


def is_expression(value: object) -> TypeGuard[Expr]:
    return isinstance(value, sympy.Basic)


def is_condition(expression: Expr) -> bool:
    return isinstance(expression, Predicate) or expression is TRUE or expression is FALSE


@memoised
def negate(condition: Expr) -> Expr:
    if isinstance(condition, Connective):
        return (Any if isinstance(condition, All) else All)(*map(negate, condition.args))
    if isinstance(condition, Equal | Unequal):
        return (Unequal if isinstance(condition, Equal) else Equal)(*condition.args)
    if isinstance(condition, Less | AtMost):
        return (AtMost if isinstance(condition, Less) else Less)(*reversed(condition.args))
    return truth(condition is FALSE)


@memoised
def conjuncts(condition: Expr) -> tuple[Expr, ...]:
    if isinstance(condition, All):
        return tuple(condition.args)
    return () if condition is TRUE else (condition,)


@memoised
def names_in(expression: Expr) -> frozenset[str]:
    """Returns the names of the symbols in an expression."""
    if expression.is_Symbol:
        return frozenset([expression.name])
    return frozenset().union(*map(names_in, expression.args))


def substitute(expression: Expr, values: Mapping[str, Expr]) -> Expr:
    """Replaces symbols by name, all at once."""
    if (names := names_in(expression)).isdisjoint(values):
        return expression
    return _substitute(expression, tuple([(x, values[x]) for x in names if x in values]))


@memoised
def _substitute(expression: Expr, used: tuple[tuple[str, Expr], ...]) -> Expr:
    values = dict(used)
    if expression.is_Symbol:
        return values[expression.name]
    return expression.func(*(substitute(operand, values) for operand in expression.args))


def guarded_operands(expression: Expr) -> Iterator[tuple[Expr, Expr]]:
    """Yields each operand of a node, with the condition under which it is evaluated at all."""
    if isinstance(expression, Select):
        condition, chosen, otherwise = expression.args
        yield from [(condition, TRUE), (chosen, condition), (otherwise, negate(condition))]
    elif isinstance(expression, Connective):
        for position, operand in enumerate(expression.args):
            earlier = expression.args[:position]
            yield operand, All(*(earlier if expression.neutral else map(negate, earlier)))
    else:
        yield from ((operand, TRUE) for operand in expression.args)


@memoised
def divisions(expression: Expr) -> tuple[tuple[Expr, Expr], ...]:
    """Returns each division that might be by zero, innermost first, and when it is reached."""
    found = [
        (division, All(guard, reached))
        for operand, guard in guarded_operands(expression)
        for division, reached in divisions(operand)
    ]
    if isinstance(expression, Division) and Unequal(expression.args[1], 0) is not TRUE:
        found.append((expression, TRUE))
    return tuple(dict.fromkeys(found))
