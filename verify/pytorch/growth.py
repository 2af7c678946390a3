"""Which numbers of a valid call must grow together for it to stay valid.

Nearly every relation between sizes is linear in any one of them: equal, twice, a sum, a multiple,
a product. So steps that keep a small call valid, taken many times, give valid calls of any size.
"""

from collections.abc import Iterator
from itertools import combinations, islice
from math import gcd

from ...ops.calls import size_names
from ...shapes.symbolic.nodes import Expr, Less, symbol
from .arguments import Arguments
from .narrowing import Narrowing
from .probing import Prober

Direction = dict[str, int]
"""The step that each number takes. The first is the one that leads."""
_MOST_GROUPS, _SMALL = 150, 1 << 13


def moved(arguments: Arguments, direction: Direction, steps: int) -> Arguments:
    numbers = arguments.numbers
    return arguments.with_numbers({x: numbers[x] + steps * direction[x] for x in direction})


def reaching(arguments: Arguments, direction: Direction, size: int) -> Arguments:
    """Returns the call at which the leading number is the least that is at least `size`."""
    leader, step = next(iter(direction.items()))
    return moved(arguments, direction, -((arguments.numbers[leader] - size) // step))


class Growth:
    def __init__(self, prober: Prober) -> None:
        self.prober = prober
        self._known: dict[str, list[Direction]] = {}
        """By leader, those that have served other calls."""
        self._directions: dict[str, list[Direction]] = {}

    @property
    def known(self) -> list[Direction]:
        return [direction for directions in self._known.values() for direction in directions]

    def directions(self, arguments: Arguments, is_firm: bool = True) -> list[Direction]:
        """Returns one for each number that can grow. Unless `is_firm`, a step may be all it can."""
        if not is_firm:
            alike = (
                {x: 1 for x in arguments.sizes if arguments.sizes[x] == size}
                for size in arguments.sizes.values()
            )
            return [*self.directions(arguments), *alike, *({name: 1} for name in arguments.sizes)]
        if arguments.key not in self._directions:
            found: list[Direction] = []
            for leader in arguments.numbers:
                is_covered = any(
                    x.get(leader) == 1 and len(x) > 1 and _is_tie(arguments, x) for x in found
                )
                if not is_covered and (direction := self._direction(arguments, leader)):
                    found += [direction] * (direction not in found)
            self._directions[arguments.key] = found
        return self._directions[arguments.key]

    def spread(self, arguments: Arguments) -> Arguments:
        """Returns the call with sizes above 1 that differ from each other, as far as they may."""
        settled: set[str] = set()
        for leader in reversed(arguments.sizes):
            if leader in settled or not (direction := self._direction(arguments, leader)):
                continue
            taken = {0, 1, *(arguments.numbers[name] for name in settled - direction.keys())}
            options = (moved(arguments, direction, steps) for steps in range(8))
            fresh = [x for x in options if x.numbers[leader] not in taken and x.extent <= _SMALL]
            arguments = self.prober.first_valid(fresh) or arguments
            settled |= direction.keys()
        return arguments

    def _direction(self, arguments: Arguments, leader: str) -> Direction | None:
        """One step may be valid by chance, as when 1 grows to match another size. Four are not."""
        for options in self._options(arguments, leader):
            calls = [moved(arguments, direction, 1) for direction in options]
            while found := self.prober.first_valid(calls):
                position = calls.index(found)
                direction, calls, options = (
                    options[position],
                    calls[position + 1 :],
                    options[position + 1 :],
                )
                if self.prober.ask(moved(arguments, direction, 4)):
                    known = self._known.setdefault(leader, [])
                    known += [direction] * (direction not in known)
                    return direction
        return None

    def _options(self, arguments: Arguments, leader: str) -> Iterator[list[Direction]]:
        """Yields the fewest numbers first, or sizes that are free would be taken for tied."""
        numbers, now = arguments.numbers, arguments.numbers[leader]
        others = [name for name in numbers if name != leader]
        steps = [x for x in (1, 2, 3, 4, 8, 16, 32, 64) if x < now and now % x == 0] + [max(now, 1)]
        yield [{leader: step} for step in steps]
        if leader not in arguments.sizes:
            yield [{leader: 1, name: 1} for name in arguments.sizes]
            return
        yield [{leader: 1, name: 1} for name in others]
        yield sorted(
            (x for x in self._known.get(leader, ()) if x.keys() <= numbers.keys()), key=len
        )
        yield list(self._solved(arguments, leader, []))
        equal = [name for name in others if numbers[name] == now]
        yield [
            {leader: step, name: other}
            for step in steps
            for name in others
            for other in dict.fromkeys(
                [numbers[name] * step // max(now, 1), *arguments.integers.values()]
            )
            if other > 0
        ][:_MOST_GROUPS]
        yield list(self._solved(arguments, leader, self.prober.branches(arguments)))
        groups = (group for count in (2, 3, 4) for group in combinations(equal, count))
        groups = [*islice(groups, _MOST_GROUPS), *_on_one_axis(arguments, leader, equal), equal]
        yield [
            dict.fromkeys([leader, *group], step) for step in (1, now) for group in groups if step
        ]
        multiples = [
            name for name in others if now and numbers[name] > 0 and numbers[name] % now == 0
        ]
        groups = [*islice(combinations(multiples, 2), _MOST_GROUPS), multiples]
        yield [{leader: 1} | {x: numbers[x] // now for x in group} for group in groups]

    def _solved(
        self, arguments: Arguments, leader: str, branches: list[Expr]
    ) -> Iterator[Direction]:
        narrowing, numbers = Narrowing(self.prober.operator, arguments), arguments.numbers
        larger = Less(numbers[leader], symbol(leader))
        if (branches or narrowing.conditions) and (found := narrowing.fitted([*branches, larger])):
            steps = {name: found.numbers[name] - numbers[name] for name in [leader, *numbers]}
            if min(steps.values()) >= 0:
                for divisor in dict.fromkeys([gcd(*steps.values()), 1]):
                    yield {name: step // divisor for name, step in steps.items() if step}


def _is_tie(arguments: Arguments, direction: Direction) -> bool:
    return len({(arguments.numbers[name], step) for name, step in direction.items()}) == 1


def _on_one_axis(arguments: Arguments, leader: str, names: list[str]) -> Iterator[list[str]]:
    """Yields those on the leader's axis, counted from the first and then from the last."""
    for is_from_end in (False, True):
        axes = {
            name: axis - len(operand.shape) * is_from_end
            for tensor, operand in arguments.operands.items()
            for axis, name in enumerate(size_names(tensor, len(operand.shape)))
        }
        yield [name for name in names if axes.get(name) == axes[leader]]
