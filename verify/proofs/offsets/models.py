"""Finding a small call at which conditions hold: in growing boxes, and then by shrinking."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from random import Random

from ....shapes.symbolic import nodes
from ....shapes.symbolic.evaluate import holds
from ....shapes.symbolic.nodes import All, AtMost, Expr, names_in, negate, substitute, symbol
from ....shapes.symbolic.solver import Script, check_once
from ..goals import Known, Strided, about
from .questions import Question

Model = dict[str, int]

SMALL_BOXES = (4, 40)
LARGE_BOXES = (300, 2**13, 2**17, 2**33, None)
_BUDGET = 200_000
_MOST_DRAWS = 200
_SHRINKING_BUDGET = 50_000


@dataclass
class Search:
    failure: Expr
    given: Known
    assumptions: Strided
    accepts: Callable[[Model], object] = bool
    """Says whether the values show a fault, where the conditions alone do not settle that."""
    is_open: bool = False
    """Whether the last query was not shown to have no model."""

    @cached_property
    def conditions(self) -> Known:
        question = Question(self.failure, self.given, self.assumptions)
        wanted = (question.claim, *question.everything, *self.assumptions.typical)
        defined = (
            nodes.Any(negate(reached), nodes.Unequal(division.args[1], 0))
            for condition in wanted
            for division, reached in nodes.divisions(condition)
        )
        return (*wanted, *defined)

    def models(self, boxes: Sequence[int | None], samples: int = 0) -> Iterator[Model]:
        """Where Z3 gives up on a box, it is given some sizes in it, which leave few products."""
        call = self.assumptions
        for reach in boxes:
            for preferred, boxed in ((call.preferences, call.sizes), ((), self._arguments)):
                box = [_within(name, reach) for name in boxed if reach is not None]
                if (model := self._solve([*preferred, *box], {}, _BUDGET)) is not None:
                    yield model
            if self.is_open and reach is not None:
                yield from self.at_samples(reach, samples)

    def at_samples(self, reach: int, samples: int) -> Iterator[Model]:
        for sizes in islice(sampled_sizes(self.assumptions, reach), samples):
            yield from filter(None, [self._solve([], sizes, _SHRINKING_BUDGET)])

    def shrunk(self, model: Model) -> Model:
        """Lowers each argument in turn and fixes it. The preferences that are met are kept."""
        kept: list[Expr] = []
        for preference in self.assumptions.preferences:
            box = [_within(name, abs(model[name]) or 1) for name in self.assumptions.sizes]
            found = model if holds(preference, model) else self._tried([*kept, preference, *box])
            if found is not None:
                model, kept = found, [*kept, preference]
        fixed: Model = {}
        for name in sorted(self.assumptions.sizes, key=lambda x: -abs(model[x])):
            model = self._lowered(name, model, kept, fixed)
        for name in self.assumptions.strides:
            model = self._lowered(name, model, kept, fixed)
        return model

    def _lowered(self, name: str, model: Model, kept: list[Expr], fixed: Model) -> Model:
        low, guesses = 0, [abs(model[name]) - 1, 1, 2]
        while low < (high := abs(model[name])):
            guesses = [guess for guess in guesses if low <= guess < high]
            middle = guesses.pop(0) if guesses else (low + high - 1) // 2
            others = {x: model[x] for x in self.assumptions.sizes if x != name}
            box = [_within(name, middle), *(_within(x, abs(y)) for x, y in others.items())]
            # Among large numbers Z3 is slow, unless it has one size to find at a time.
            is_small = max(map(abs, (middle, *others.values()))) <= SMALL_BOXES[-1]
            if (found := self._tried([*kept, *box], fixed if is_small else others | fixed)) is None:
                low = middle + 1
            else:
                model = found
        fixed[name] = model[name]
        return model

    def _tried(self, extra: list[Expr], fixed: Model | None = None) -> Model | None:
        model = self._solve(extra, fixed or {}, _SHRINKING_BUDGET)
        return model if model is not None and self.accepts(model) else None

    @property
    def _arguments(self) -> tuple[str, ...]:
        return (*self.assumptions.sizes, *self.assumptions.strides)

    def _solve(self, extra: list[Expr], fixed: Model, budget: int) -> Model | None:
        numbers = {name: nodes.number(value) for name, value in fixed.items()}
        wanted = [*self.conditions, *extra]
        script = Script(substitute(condition, numbers) for condition in wanted)
        verdict, values = check_once(script.text, len(script.names), budget)
        self.is_open = verdict != "unsat"
        if verdict != "sat":
            return None
        names = self.assumptions.names.union(*map(names_in, wanted))
        model = dict.fromkeys(names, 0) | fixed | dict(zip(script.names, values, strict=True))
        return model if all(holds(condition, model) for condition in wanted) else None


def sampled_sizes(call: Strided, reach: int) -> Iterator[Model]:
    """Yields sizes that meet the facts about sizes alone. In a large box they are extreme."""
    facts = about(frozenset(call.sizes), (*call.facts, *call.bounds, *call.exclusions))
    random, seen = Random(reach), list[Model]()

    def is_valid(sizes: Model) -> bool:
        return all(holds(fact, sizes) for fact in facts)

    for _ in range(_MOST_DRAWS):
        small = (1, 2, 2, 3, 4, 0, *range(5, min(reach, SMALL_BOXES[-1]), 7))
        if is_valid(sizes := {name: random.choice(small) for name in call.sizes}):
            grown = random.sample(call.sizes, len(sizes)) if reach > SMALL_BOXES[-1] else []
            for name in grown[: random.randint(1, max(len(grown), 1))]:
                for step in (reach >> shift for shift in range(1, reach.bit_length())):
                    larger = sizes | {name: sizes[name] + step}
                    sizes = larger if is_valid(larger) else sizes
            if sizes not in seen:
                seen.append(sizes)
                yield sizes


def _within(name: str, reach: int) -> Expr:
    return All(AtMost(-reach, symbol(name)), AtMost(symbol(name), reach))
