"""The one bridge to Z3. Conditions become SMT-LIB text, which is also the key of the cache."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import z3

from . import nodes
from .nodes import Expr, memoised, names_in

BUDGET = 2_000_000
"""Z3's resource units for one attempt. Unlike time, they do not depend on the machine's load."""
QUICK_BUDGET = 30_000
_BACKSTOP_MILLISECONDS = 60_000

_OPERATORS = {
    nodes.Equal: "=",
    nodes.Unequal: "distinct",
    nodes.Less: "<",
    nodes.AtMost: "<=",
    nodes.All: "and",
    nodes.Any: "or",
    nodes.Select: "ite",
}

Verdict = Literal["sat", "unsat", "unknown"]
_Found = tuple[Verdict, tuple[int, ...]]


class Answer(NamedTuple):
    verdict: Verdict
    model: dict[str, int]


class Script:
    """Conditions as SMT-LIB. Symbols are renamed in order of use, so like queries read alike."""

    def __init__(self, conditions: Iterable[Expr]) -> None:
        self.names: list[str] = []
        self._lines: list[str] = []
        self._terms: dict[Expr, str] = {}
        self._divisions: dict[tuple[str, str], tuple[str, str]] = {}
        for condition in conditions:
            self._lines.append(f"(assert {self._term(condition)})")
        self.text = "\n".join(self._lines)

    def _term(self, expression: Expr) -> str:
        if expression.is_Integer:
            return str(expression.p) if expression.p >= 0 else f"(- {-expression.p})"
        if (term := self._terms.get(expression)) is None:
            term = self._terms[expression] = self._translate(expression)
        return term

    def _translate(self, expression: Expr) -> str:
        if expression.is_Symbol:
            self.names.append(expression.name)
            return self._declare(f"x{len(self.names) - 1}")
        if expression is nodes.TRUE or expression is nodes.FALSE:
            return str(expression).lower()
        operands = list(map(self._term, expression.args))
        if isinstance(expression, nodes.Division):
            quotient, remainder = self._divide(*operands)
            return quotient if isinstance(expression, nodes.FloorDiv) else remainder
        if isinstance(expression, nodes.Extremum):
            best, better = operands[0], "<" if isinstance(expression, nodes.Min) else ">"
            for operand in operands[1:]:
                best = self._define(f"(ite ({better} {operand} {best}) {operand} {best})")
            return best
        if expression.is_Pow and expression.exp.is_Integer and expression.exp.p > 1:
            return self._define(f"(* {' '.join(operands[:1] * expression.exp.p)})")
        if expression.is_Add or expression.is_Mul:
            return self._define(f"({'+' if expression.is_Add else '*'} {' '.join(operands)})")
        if type(expression) not in _OPERATORS:
            raise TypeError(f"`{expression}` is not an integer expression")
        term = f"({_OPERATORS[type(expression)]} {' '.join(operands)})"
        return self._define(term) if isinstance(expression, nodes.Select) else term

    def _declare(self, name: str) -> str:
        self._lines.append(f"(declare-const {name} Int)")
        return name

    def _define(self, term: str) -> str:
        name = f"t{len(self._lines)}"
        self._lines.append(f"(define-fun {name} () Int {term})")
        return name

    def _divide(self, dividend: str, divisor: str) -> tuple[str, str]:
        """Python's `divmod`. Z3's own is Euclidean, so it serves for a positive number only."""
        if divisor.isdigit() and divisor != "0":
            return f"(div {dividend} {divisor})", f"(mod {dividend} {divisor})"
        if (dividend, divisor) not in self._divisions:
            quotient, remainder = (
                self._declare(f"{letter}{len(self._divisions)}") for letter in "qr"
            )
            exact = f"(= {dividend} (+ (* {quotient} {divisor}) {remainder}))"
            self._lines += [
                f"(assert (=> (> {divisor} 0) (and {exact} (<= 0 {remainder}) "
                f"(< {remainder} {divisor}))))",
                f"(assert (=> (< {divisor} 0) (and {exact} (>= 0 {remainder}) "
                f"(> {remainder} {divisor}))))",
            ]
            self._divisions[dividend, divisor] = quotient, remainder
        return self._divisions[dividend, divisor]


def solve(conditions: Sequence[Expr], budget: int = BUDGET) -> Answer:
    """Says whether some integers meet all the conditions, and if so which."""
    return _solve(tuple(conditions), budget)


@memoised
def _solve(conditions: tuple[Expr, ...], budget: int) -> Answer:
    script = Script(conditions)
    verdict, values = _check(script.text, len(script.names), budget)
    return Answer(verdict, dict(zip(script.names, values, strict=False)))


@lru_cache(maxsize=1 << 13)
def _check(text: str, symbols: int, budget: int) -> _Found:
    # Most queries are tiny, and share a solver. A hard one gets fresh ones, in which its cost
    # does not depend on earlier queries, and a few seeds, since nonlinear search is erratic.
    if budget < QUICK_BUDGET:
        return _attempt(_solver(budget), text, symbols)
    if budget == QUICK_BUDGET:
        return _SHARED.check(text, symbols)
    found = _check(text, symbols, QUICK_BUDGET)
    for seed, limit in enumerate([budget // 10] * 3 + [budget] * 2):
        if found[0] == "unknown":
            found = _attempt(_solver(limit, seed), text, symbols)
    return found


def _solver(limit: int, seed: int = 0) -> Any:
    solver = z3.SimpleSolver(ctx=z3.Context())
    z3.Z3_enable_concurrent_dec_ref(solver.ctx.ref())  # any thread may collect its garbage
    solver.set(rlimit=limit, timeout=_BACKSTOP_MILLISECONDS, random_seed=seed)
    solver.parser = z3.ParserContext(solver.ctx)  # starting one takes longer than reading a query
    return solver


def _attempt(solver: Any, text: str, symbols: int) -> _Found:
    context = solver.ctx
    assertions = solver.parser.from_string(f"(push){text}")
    solver.parser.from_string("(pop)")
    for position in range(len(assertions)):  # `add` takes longer than most checks
        assertion = z3.Z3_ast_vector_get(context.ref(), assertions.vector, position)
        z3.Z3_solver_assert(context.ref(), solver.solver, assertion)
    if (result := solver.check()) != z3.sat:
        return "unsat" if result == z3.unsat else "unknown", ()
    model = solver.model()
    values = (model.eval(z3.Int(f"x{position}", context), True) for position in range(symbols))
    return "sat", tuple(value.as_long() for value in values)


class _Reused:
    """One solver for many quick queries, since starting one costs more than most of them do."""

    def __init__(self) -> None:
        self._idle: list[Any] = []

    def check(self, text: str, symbols: int, budget: int = QUICK_BUDGET) -> _Found:
        # It is put back only after a clean answer, so nothing of one query reaches the next.
        solver = self._idle.pop() if self._idle else _solver(QUICK_BUDGET)
        # On long products, one step of the Groebner basis outlasts both the budget and the timeout.
        solver.set("arith.nl.grobner", False, rlimit=budget)
        solver.push()
        if (found := _attempt(solver, text, symbols))[0] != "unknown":
            solver.pop()
            self._idle.append(solver)
        return found


_SHARED = _Reused()


@lru_cache(maxsize=1 << 11)
def check_once(text: str, symbols: int, budget: int) -> _Found:
    """Makes one attempt at a script, for a caller that has other ways to try."""
    return _SHARED.check(text, symbols, budget)


class Sampler:
    """A quick solver of its own, whose models do not depend on what else the process has solved."""

    def __init__(self) -> None:
        self._check = lru_cache(maxsize=1 << 10)(_Reused().check)

    def solve(self, conditions: Sequence[Expr]) -> Answer:
        script = Script(conditions)
        verdict, values = self._check(script.text, len(script.names))
        return Answer(verdict, dict(zip(script.names, values, strict=False)))


def connected(conditions: Iterable[Expr], names: frozenset[str]) -> list[Expr]:
    """Returns the conditions that bear on `names`, directly or not, nearest first."""
    found: list[Expr] = []
    waiting = [(condition, names_in(condition)) for condition in conditions]
    while near := [pair for pair in waiting if not names.isdisjoint(pair[1])]:
        waiting = [pair for pair in waiting if names.isdisjoint(pair[1])]
        found += [condition for condition, _ in near]
        names = names.union(*(used for _, used in near))
    return found


def follows(goal: Expr, hypotheses: Iterable[Expr] = (), budget: int = BUDGET) -> bool:
    """Says whether Z3 shows the goal from the hypotheses. False means only that it did not."""
    related = connected(hypotheses, names_in(goal))
    return solve([nodes.negate(goal), *related], budget).verdict == "unsat"


def version() -> str:
    return str(z3.get_version_string())
