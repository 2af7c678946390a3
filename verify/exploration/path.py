"""One way through a function: the conditions on the symbols that lead along it.

A path is run from a model, which gives each symbol a value and so answers each comparison.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from ...shapes.symbolic.evaluate import evaluate, holds
from ...shapes.symbolic.nodes import TRUE, All, AtMost, Equal, Expr, names_in, negate, symbol
from ...shapes.symbolic.solver import connected, follows, solve
from .bytecode import Operand
from .divisions import in_lowest_terms
from .messages import DIGITS, Messages, shows
from .monitor import Abandoned, Arguments, Monitor
from .solving import Solver

_FEW = 16
READS_TEXT = "cannot follow a text that holds a size, other than into a message"
UNSTEADY = "the function does not act alike each time that it is called"
IN_A_SET = "a size in a set or as a key"


@dataclass(frozen=True)
class Inputs:
    """The calls to explore."""

    names: Sequence[str]
    """Those of the symbols."""
    arguments: Callable[[Mapping[str, Any]], Arguments]
    """Makes fresh arguments from an integer, symbolic or plain, for each name."""
    premises: tuple[Expr, ...] = ()
    """They hold of every call."""
    ranges: tuple[Expr, ...] = ()
    """So do these. They are kept out of `given`, since they slow Z3 down and seldom matter."""
    entails: Callable[[Expr, tuple[Expr, ...]], bool] = follows
    """Whether a claim follows from conditions. It may use more that is known of every call."""

    def first_model(self) -> Iterator[dict[str, int]]:
        """Yields values for some call, if there is one."""
        model, known = dict.fromkeys(self.names, 1), (*self.premises, *self.ranges)
        if all(holds(condition, model) for condition in known):
            yield model
        elif (answer := solve(known)).verdict == "sat":
            yield model | answer.model
        elif answer.verdict == "unknown":
            raise ValueError("Z3 could not tell whether any call meets the premises")


def distinct(model: Mapping[str, int]) -> dict[str, int]:
    """Returns the same values, with equal ones as different objects, as they are in real use."""
    return {name: int(str(value)) for name, value in model.items()}


@dataclass(frozen=True)
class Start:
    """Values that lead down a new path, and the conditions with which it must begin."""

    model: Mapping[str, int]
    prefix: tuple[Expr, ...] = ()


class Definition(NamedTuple):
    """What is known of a symbol that a path introduces. Some value always meets both parts."""

    outline: Expr
    detail: Expr
    """The rest, which few proofs need."""


class Branching(Monitor):
    """Answers the questions of symbolic integers. Once it can only refuse, any answer will do."""

    most_iterations: ClassVar = 48
    """How many open questions one instruction may ask on a path. More is a loop over a size."""
    is_approximate: ClassVar = False
    """Whether floats and powers of two are followed, by symbols that the path introduces."""

    def __init__(self, inputs: Inputs, start: Start) -> None:
        super().__init__()
        self.inputs, self.model, self._prefix = inputs, start.model, start.prefix
        self.conditions: list[Expr] = []
        self.definitions: dict[str, Definition] = {}
        self.powers: set[str] = set()
        """The symbols that are powers of two."""
        self.lengths: dict[Expr, Expr] = {}
        """For each symbol that is a `bit_length`, the number that was measured."""
        self.assumptions: list[str] = []
        """What was taken for granted, in words, so that a scope must say it."""
        self.is_out_of_scope = False
        self.own_errors: list[Exception] = []
        """Those that `require` raised, as the real code would have."""
        self._settled: set[Expr] = set()
        """The conditions whose other branch need not be followed."""
        self._known: set[Expr] = set()
        self._questions: Counter[object] = Counter()
        self._messages = Messages()
        self._unhashed: set[Operand] = set()
        """Sets that hold a size under a made-up hash, so that they can only be counted anew."""

    @property
    def given(self) -> tuple[Expr, ...]:
        outlines = (definition.outline for definition in self.definitions.values())
        return (*self.inputs.premises, *outlines, *self.conditions)

    @property
    def running(self) -> Operand:
        if not self.activations:
            self.abandon("cannot follow what is done with a size outside Python code")
        return self.activations[-1].running

    def decide(self, condition: Expr, may_loop: bool = True) -> bool:
        """Takes the branch that the model takes."""
        condition = in_lowest_terms(condition)
        answer = holds(condition, self.model)
        taken = condition if answer else negate(condition)
        if condition.args and taken not in self._known and not self.refusing_depth:
            if self._prefix[len(self.conditions) :][:1] not in ((), (taken,)):
                self.abandon(UNSTEADY)
            site = self.footprint[-1] if self.footprint else None
            self._questions[site] += may_loop
            if self._questions[site] > self.most_iterations:
                self.abandon("cannot follow a loop over a size")
            self._known.add(taken)
            self.conditions.append(taken)
        return answer

    def require(self, condition: Expr, error: Exception) -> None:
        """Raises unless a condition holds. No path is spent on an error that nothing catches."""
        if not self._settle(condition, self.may_catch):
            self.own_errors.append(error)
            raise error

    def assume(self, condition: Expr, words: str) -> None:
        """Leaves out the calls at which a condition fails."""
        if not self.implies(condition):
            self.assumptions.append(words)
            self.suppose(condition)

    def suppose(self, condition: Expr) -> None:
        """Ends the path unless a condition holds."""
        if not self._settle(condition, False):
            self.is_out_of_scope = True
            raise Abandoned

    def _settle(self, condition: Expr, is_forking: bool) -> bool:
        count = len(self.conditions)
        if (answer := self.decide(condition, may_loop=False)) and not is_forking:
            self._settled.update(self.conditions[count:])
        return answer

    def introduce(self, name: str, value: int, outline: Expr = TRUE, detail: Expr = TRUE) -> Expr:
        """Returns a new symbol. It has `value`, unless the model has another that will do."""
        self.definitions[name] = Definition(outline, detail)
        if name not in self.model or not holds(All(outline, detail), self.model):
            self.model = {**self.model, name: value}
        return symbol(name)

    def unused(self, name: str) -> str:
        """Returns a name that no symbol of this path has."""
        while name in self.definitions or name in self.inputs.names:
            name += "'"
        return name

    def choose(self, name: str, count: int) -> int:
        """Returns each number below `count` on a path of its own."""
        choice = symbol(self.unused(name))
        self.introduce(choice.name, 0, All(AtMost(0, choice), AtMost(choice, count - 1)))
        chosen = (x for x in range(count - 1) if self.decide(Equal(choice, x), may_loop=False))
        return next(chosen, count - 1)

    def approximate(self, native: Callable[..., Any], left: Any, right: Any) -> Any:
        """Returns the result of an operator that has no integer formula, or None."""
        return None

    def implies(self, claim: Expr) -> bool:
        return self.inputs.entails(in_lowest_terms(claim), self.given)

    def plain(self, number: Expr, use: str) -> int:
        if (value := self._one_of_few(number)) is None:
            self.abandon(
                f"cannot follow {use}, since `{str(number)[:80]}` can have too many values"
            )
        return value

    def digits(self, number: Expr) -> int:
        """Returns what stands for a number in a text."""
        if self.refusing_depth:
            return evaluate(number, self.model)
        if not self._messages.made(self.running):
            self.abandon(READS_TEXT)
        return DIGITS

    def index(self, number: Expr) -> int:
        if self.activations and not self.refusing_depth:
            running = self.running
            is_template = running.instruction.name == "%" and type(running.inputs[0].value) is str
            if is_template or shows(running):  # `"%d" % size`
                return self.digits(number)
        return self.plain(number, "a size where Python needs a plain integer")

    def hash(self, number: Expr) -> int:
        """In a look-up the keys are at hand. Elsewhere any later key could equal the size."""
        name = "" if self.refusing_depth else self.running.instruction.name
        callee = self.running.callee if name else None
        is_get = callee is not None and callee.instruction.argument == "get" and callee.inputs
        if is_get or name in ("CONTAINS_OP", "BINARY_SUBSCR", "[]"):
            table = (callee or self.running).inputs[name == "CONTAINS_OP"].value
            is_table = type(table) in (set, frozenset, dict)
            if is_table and all(type(key) in (int, str, type(None)) for key in table):
                keys = sorted(key for key in table if type(key) is int)
                return next((hash(key) for key in keys if self.decide(Equal(number, key))), 0)
        if name in ("BUILD_SET", "SET_ADD") and self._one_of_few(number) is None:
            stack, argument = self.activations[-1].stack, self.running.instruction.argument
            self._unhashed.add(self.running if name == "BUILD_SET" else stack[-argument])
            return 0
        return hash(self.plain(number, IN_A_SET))

    def alternatives(self, solver: Solver) -> Iterator[Start]:
        """Yields a start for each branch that was not taken, and can be."""
        for position in range(len(self._prefix), len(self.conditions)):
            if self.conditions[position] in self._settled:
                continue
            prefix = (*self.conditions[:position], negate(self.conditions[position]))
            known = (*self.inputs.premises, *self.inputs.ranges, *self._needed(prefix), *prefix)
            answer = solver.meet(connected(known, names_in(prefix[-1])))
            if answer.verdict == "sat":
                yield Start({**self.model, **answer.model}, prefix)
            elif answer.verdict == "unknown":
                self.note_doubt("Z3 could not tell whether a branch can be taken")

    def _needed(self, conditions: Sequence[Expr]) -> Iterator[Expr]:
        """Yields the definitions on which conditions rest. The others restrict nothing."""
        names = set().union(*map(names_in, conditions))
        for name, definition in reversed(self.definitions.items()):
            if name in names:
                names.update(*map(names_in, definition))
                yield from definition

    def _one_of_few(self, number: Expr) -> int | None:
        """Returns the value of a number that can have only a few. Each gets a path of its own."""
        value = evaluate(number, self.model)
        if self.refusing_depth or self.implies(Equal(number, value)):
            return value
        if not self.implies(All(AtMost(-_FEW, number), AtMost(number, _FEW))):
            return None
        options = sorted(range(-_FEW, _FEW + 1), key=abs)
        return next(x for x in options if self.decide(Equal(number, x), may_loop=False))
