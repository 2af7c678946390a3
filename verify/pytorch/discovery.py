"""Finding calls that a kernel accepts, with nothing but its schema and its refusals to go by.

A refusal that has not been met before is progress, so the search stays with the rarest ones. Where
the check behind one can be had as a formula, it is solved.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ...ops.declaration.signature import plain
from ...reports.layouts import DENSE
from ...shapes.symbolic.nodes import AtMost, negate, symbol
from ..fuzzing.choices import Choices
from .arguments import Arguments, Operand
from .growth import Growth
from .hints import Hints, in_code, in_message
from .mutations import MOST_RANK, Mutator, first_guesses
from .narrowing import Narrowing
from .parameters import Parameter
from .probing import MOST_ELEMENTS, Prober, Reply

_BATCH, _KEPT_A_SITE, _SOLVED_A_SITE, _MOST_SOLVED, _MOST_SPREAD = 24, 12, 2, 100, 24
_LONGEST_CHAIN = 6
_PATIENCE = 6
"""How many times as many guesses are made while none has been valid."""


@dataclass
class Refusal:
    """The calls that the kernel refuses in one way."""

    reply: Reply
    calls: list[tuple[Arguments, Hints]] = field(default_factory=list)
    count: int = 0


class Discovery:
    def __init__(self, prober: Prober, seed: str, max_rank: int) -> None:
        self.prober, self.operator, self._pick = prober, prober.operator, Choices(seed)
        self.hints = in_code(self.operator.body, self.operator.fake)
        self.growth = Growth(prober)
        self.valid: list[Arguments] = []
        """Each has something new: a rank, a dtype, an option, or a path through the kernel."""
        self.refusals: dict[object, Refusal] = {}
        self._mutator, self._max_rank = Mutator(self._pick, self.hints), max_rank
        self._traits: set[object] = set()
        self._seen: set[str] = set()
        self._unsolved: list[Arguments] = []
        self._solved = 0
        self._is_full = False
        """Whether a valid call has been found that is not empty."""
        self._spread: set[object] = set()

    def search(self, guesses: int) -> None:
        """Once a call is valid, it stops if a third of the guesses in a row show nothing new."""
        self._try(list(first_guesses(self.operator.parameters)))
        made = idle = 0
        while not self.prober.is_spent and (self.valid or self.refusals):
            was_full = self._is_full
            most = guesses * (1 if was_full else _PATIENCE)
            if made >= most or (was_full and idle >= most // 3):
                break
            # Ranks past the profile's are for an operator that has no others.
            ranks = (len(x.shape) for call in self.valid[:1] for x in call.operands.values())
            self._mutator.most_rank = max([self._max_rank + 1, *ranks]) if was_full else MOST_RANK
            before = len(self.valid), len(self.refusals)
            if self.refusals and not was_full and made % (8 * _BATCH) == 0:
                self._unsolved.append(self._pick(self._furthest().calls)[0])
            self._solve()
            self._try([self._guess() for _ in range(_BATCH)])
            idle = idle + _BATCH if before == (len(self.valid), len(self.refusals)) else 0
            made = made + _BATCH if was_full == self._is_full else 0

    def _furthest(self) -> Refusal:
        return max(self.refusals.values(), key=lambda x: (x.reply.progress, -x.count))

    def advice(self) -> list[str]:
        """Returns what the kernel said to the calls that got furthest, and the types to add."""
        refusals = self.refusals.values()
        furthest = max(refusals, key=lambda x: (x.reply.progress, x.count), default=None)
        said = [f"it refuses with {furthest.reply.message}"] if furthest else []
        call = next(iter(self.valid), None) or (furthest and furthest.calls[0][0])
        if not call or all(x.type or x.kind == "pinned" for x in self.operator.parameters):
            return said
        types = ", ".join(map(_type_like, call.parameters, call.values))
        return [*said, f"give types and values that it accepts, as in from_torch(op, {types})"]

    def _guess(self) -> Arguments:
        pick, refusals = self._pick, list(self.refusals.values())
        if self.valid and (not refusals or pick.one_in(2 if self._is_full else 8)):
            arguments, said = pick(pick([self.valid, self.valid[-8:]])), Hints()
        else:
            rare = pick.random.choices(refusals, [refusal.count**-1.5 for refusal in refusals])[0]
            refusal = self._furthest() if not self._is_full and pick.one_in(2) else rare
            arguments, said = pick(refusal.calls)
            refusal.count += 1
        for _ in range(pick([1, 1, 1, 2, 2, 3])):
            arguments = self._mutator.mutated(arguments, said)
        return arguments

    def _solve(self) -> None:
        """Moves the numbers of refused calls past the check that stopped them, and the next."""
        while self._unsolved and self._solved < _MOST_SOLVED * (1 if self._is_full else 3):
            refused = self._unsolved.pop()
            # Sizes of 0 and 1 would be no symbols.
            arguments = refused.with_numbers({x: max(n, 2) for x, n in refused.sizes.items()})
            for _ in range(1 if self._is_full else _LONGEST_CHAIN):
                self._solved += 1
                wide = [AtMost(2 - self._is_full, symbol(name)) for name in arguments.sizes]
                traces = (x.branches for x in self.prober.traces(arguments) if x.branches)
                flipped = [[*branches[:-1], negate(branches[-1])] for branches in traces]
                fitted = Narrowing(self.operator, arguments).fitted
                found = list(filter(None, (fitted([*x, *wide]) or fitted(x) for x in flipped)))
                self._try(found)
                if not found or self._is_full:
                    break
                arguments = found[-1]

    def _try(self, guesses: list[Arguments]) -> None:
        fitted = filter(None, (Narrowing(self.operator, guess).fitted() for guess in guesses))
        new = {x.key: x for x in fitted if x.key not in self._seen and x.extent <= MOST_ELEMENTS}
        self._seen.update(new)
        for arguments, reply in zip(
            new.values(), self.prober.ask_all([*new.values()]), strict=True
        ):
            if reply:
                self._add_valid(arguments, reply)
            elif reply.status == "refused":
                self._add_refused(arguments, reply)

    def _add_valid(self, arguments: Arguments, reply: Reply) -> None:
        self._is_full |= not arguments.is_empty
        traits = list(_traits_of(arguments, reply))
        if self._traits.issuperset(traits):
            return
        self._traits.update(traits)
        dense = arguments.with_operands(arguments.operands, layout=DENSE)
        arguments = dense if self.prober.ask(dense) else arguments
        self.valid.append(arguments)
        # Where sizes differ, it shows which of them a new argument has to match.
        is_new = arguments.form not in self._spread and not arguments.is_empty
        if is_new and len(self._spread) < _MOST_SPREAD:
            self._spread.add(arguments.form)
            if (spread := self.growth.spread(arguments)).key != arguments.key:
                self.valid.append(spread)

    def _add_refused(self, arguments: Arguments, reply: Reply) -> None:
        refusal = self.refusals.setdefault(reply.site, Refusal(reply))
        refusal.count += 1
        calls, entry = refusal.calls, (arguments, in_message(reply.message))
        if len(calls) < _KEPT_A_SITE:
            calls.append(entry)
        elif arguments.extent <= 4 * calls[at := self._pick(range(1, len(calls)))][0].extent:
            calls[at] = entry
        if len(calls) <= _SOLVED_A_SITE and arguments.numbers:
            self._unsolved.append(arguments)


def _traits_of(arguments: Arguments, reply: Reply) -> Iterator[object]:
    """An empty call is often valid by accident, so it does not stand for the others."""
    operands, is_empty = arguments.operands.values(), arguments.is_empty
    ranks = tuple(len(operand.shape) for operand in operands)
    yield is_empty, reply.path
    if is_empty:
        return
    yield tuple((len(shape), dtype) for shape, dtype in reply.outputs)
    yield "ranks", max(ranks, default=0), len(set(ranks))
    yield "dtypes", len({operand.dtype for operand in operands})
    for parameter, value in zip(arguments.parameters, arguments.values, strict=True):
        yield parameter.name, len(value) if isinstance(value, tuple) else value is None
    for leaf in arguments.leaves:
        name, value = leaf.parameter.name, leaf.value
        if isinstance(value, Operand):
            yield from ((name, "rank", len(value.shape)), (name, value.dtype))
            yield name, value.elements == "any", "int" in value.dtype
            yield name, "is wide", min(value.shape, default=2) > 1
        elif isinstance(value, str):  # a kernel may take any word, and then one is like another
            yield name, "word", value if not reply.path or leaf.parameter.options else reply.path
        elif value is not None:
            yield name, type(value), max(min(value, 3), -2) // 1


def _type_like(parameter: Parameter, value: Any) -> str:
    if parameter.kind != "tensor":
        return "..." if parameter.kind == "pinned" else repr(plain(value))
    operand = next(iter(value), None) if isinstance(value, tuple) else value
    sizes = (f"{parameter.name}{axis}" for axis in range(len(operand.shape) if operand else 0))
    return f'"{operand.dtype}[{", ".join(sizes)}]"' if operand else "..."
