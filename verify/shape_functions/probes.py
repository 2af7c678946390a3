"""Looking for a fault with plain integers, where the function cannot be followed on symbols."""

import time
import tracemalloc
from collections.abc import Callable, Iterable, Iterator, Mapping
from random import Random
from typing import Any

from ...shapes.limits import INT64_MAX, INT64_MIN
from ..exploration.bytecode import Instruction
from .structures import TracedRule
from .trials import ShapeTrial

_SIZES = (0, 1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 12)
_NUMBERS = (*_SIZES, -1, -1, -2, -3, -7)
_LARGE = (257, 2**16, 2**24 + 1, 2**31, 2**32 + 1, 2**53 + 1)
"""Just past what a cached int, a product in 32 bits, a float32, an int32 and a float64 hold."""
_EXTREME = (INT64_MAX, INT64_MIN, -(2**53) - 1)
_RUNGS = [8**power for power in range(2, 9)]
_MOST_HANGS = 2
_MOST_BYTES = 2**59
"""Large calls stay within the limit at any dtype, since the function may make an empty array."""


class Prober:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.random = function, Random(0)
        self.constants: set[int] = set()
        """The numbers in the function's code, and their neighbours."""
        self.wasted = 0
        """The instructions of all runs that came to no end."""
        self._is_costly, self._hangs = False, 0

    def probe(
        self, rule: TracedRule, seeds: Iterable[Mapping[str, int]], count: int, valid_only: bool
    ) -> Iterator[ShapeTrial]:
        """Yields the faults of small calls, and then of some with a number or two made large."""
        modest = [seed for seed in seeds if all(abs(x) <= _RUNGS[0] for x in seed.values())]
        drawn = [*modest[:count], *(self._draw(rule) for _ in range(count))]
        distinct, self._hangs = {tuple(model.values()): model for model in drawn}.values(), 0
        small = [self._try(rule, model) for model in distinct if self._hangs < _MOST_HANGS]
        small = [trial for trial in small if trial.expected.accepts or not valid_only]
        yield from map(self._shrunk, _smallest_faults(small))
        if not (small and rule.inputs.names) or self._hangs or any(trial.fault for trial in small):
            return
        valid = [trial for trial in small if trial.expected.accepts]
        large: list[ShapeTrial] = []
        for _ in range(count if valid else count // 4):
            base = self.random.choice(self.random.choice([small, *[valid] * 3 * bool(valid)]))
            large += self._enlarged(rule, base.model)
        large = [trial for trial in large if trial.expected.accepts or not valid_only]
        yield from map(self._shrunk, _smallest_faults(large))

    def _draw(self, rule: TracedRule) -> dict[str, int]:
        """Draws few distinct sizes, since most valid calls need equal ones."""
        known = sorted(number for number in self.constants if abs(number) <= _RUNGS[0])
        sizes = self.random.choices([*_SIZES, *map(abs, known)], k=self.random.choice([1, 2, 3, 9]))
        numbers = [*_NUMBERS, *known, *sizes]
        return {
            x: self.random.choice(sizes if x in rule.sizes else numbers) for x in rule.inputs.names
        }

    def _enlarged(self, rule: TracedRule, model: Mapping[str, int]) -> Iterator[ShapeTrial]:
        choice = self.random.choice
        chosen = choice(rule.inputs.names)
        equals = [name for name in rule.inputs.names if model[name] == model[chosen]]
        names = choice([[chosen], equals, equals, [chosen, choice(rule.inputs.names)]])
        known = sorted(number for number in self.constants if abs(number) > _RUNGS[0])
        if set(names).isdisjoint(rule.sizes):
            target = choice(choice([(*_LARGE, *_EXTREME), known or _LARGE]))
        else:
            target = abs(choice(choice([_LARGE, known or _LARGE])))
        target *= choice([1, model[chosen] or 1])  # a multiple stays divisible

        def at(value: int) -> dict[str, int]:
            return {**model, **dict.fromkeys(names, value)}

        if not ShapeTrial(rule, self.function, at(target)).is_within(_MOST_BYTES):
            return
        # The function may loop or allocate by a size, so the way up is tried in small steps.
        for rung in (rung for rung in _RUNGS if rung < abs(target)):
            if self._is_costly and rung > _RUNGS[0]:
                return
            trial, is_cheap = self._measured(rule, at(rung if target > 0 else -rung))
            yield trial
            # A garbage collection, or a cache that grows, is not the function's own cost.
            if not is_cheap and (trial.run.doubt or not self._measured(rule, trial.model)[1]):
                self._is_costly = True
                return
        yield self._try(rule, at(target))

    def _measured(self, rule: TracedRule, model: Mapping[str, int]) -> tuple[ShapeTrial, bool]:
        was_tracing = tracemalloc.is_tracing()
        tracemalloc.start()
        tracemalloc.reset_peak()
        began, before = time.process_time(), tracemalloc.get_traced_memory()[0]
        try:
            trial = self._try(rule, model)
            used = tracemalloc.get_traced_memory()[1] - before
        finally:
            if not was_tracing:
                tracemalloc.stop()
        return trial, not trial.run.doubt and used < 2**17 and time.process_time() - began < 0.2

    def _try(self, rule: TracedRule, model: Mapping[str, int]) -> ShapeTrial:
        trial = ShapeTrial(rule, self.function, model)
        if trial.run.doubt:
            self.wasted, self._hangs = self.wasted + trial.run.steps, self._hangs + 1
        for load in set(trial.run.footprint):
            if isinstance(load, Instruction) and load.name in ("LOAD_CONST", "LOAD_SMALL_INT"):
                is_group = isinstance(load.argument, tuple | frozenset)
                for number in load.argument if is_group else [load.argument]:
                    if type(number) is int:
                        self.constants.update((number - 1, number, number + 1))
        return trial

    def _shrunk(self, trial: ShapeTrial) -> ShapeTrial:
        """Lowers each number alone, and equal ones together, while the fault stays."""
        for model in _smaller(trial.model):
            if (smaller := self._try(trial.rule, model)).kind == trial.kind:
                return self._shrunk(smaller)
        return trial


def _smaller(model: Mapping[str, int]) -> Iterator[dict[str, int]]:
    groups = [[name for name in model if model[name] == value] for value in set(model.values())]
    for names in [*(group for group in groups if len(group) > 1), *([name] for name in model)]:
        value = model[names[0]]
        sign, size = (-1 if value < 0 else 1), abs(value)
        steps = (size - (size >> shift) for shift in range(1, size.bit_length()))
        for magnitude in dict.fromkeys([*range(min(size, 4)), *steps]):
            yield {**model, **dict.fromkeys(names, sign * magnitude)}


def _smallest_faults(trials: Iterable[ShapeTrial]) -> list[ShapeTrial]:
    faulty = sorted((trial for trial in trials if trial.fault), key=lambda trial: -trial.weight)
    return list({trial.cause: trial for trial in faulty}.values())
