"""Looking for a fault with plain integers, where the function cannot be followed on symbols."""

import time
import tracemalloc
from collections.abc import Callable, Iterable, Iterator, Mapping
from random import Random
from typing import Any

from ...shapes.limits import INT64_MAX, INT64_MIN
from .bytecode import Step
from .rule import Rule
from .trials import Expected, Trial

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

    def probe(self, rule: Rule, seeds: Iterable[Mapping[str, int]], count: int) -> Iterator[Trial]:
        """Small calls, and then some of them with a number or two made large."""
        tame = [each for each in seeds if all(abs(x) <= _RUNGS[0] for x in each.values())]
        drawn = [*tame[:count], *(self._draw(rule) for _ in range(count))]
        distinct, self._hangs = {tuple(each.values()): each for each in drawn}.values(), 0
        small = [self._try(rule, each) for each in distinct if self._hangs < _MOST_HANGS]
        yield from (self._shrunk(each) for each in _smallest_faults(small))
        if not rule.names or self._hangs or any(each.kind for each in small):
            return
        valid = [each for each in small if each.expected.refusal is None]
        large: list[Trial] = []
        for _ in range(count if valid else count // 4):
            base = self.random.choice(self.random.choice([small, *[valid] * 3 * bool(valid)]))
            large += self._enlarged(rule, base.model)
        yield from (self._shrunk(each) for each in _smallest_faults(large))

    def _draw(self, rule: Rule) -> dict[str, int]:
        """Few distinct sizes, since most valid calls need equal ones."""
        known = sorted(each for each in self.constants if abs(each) <= _RUNGS[0])
        sizes = self.random.choices([*_SIZES, *map(abs, known)], k=self.random.choice([1, 2, 3, 9]))
        numbers = [*_NUMBERS, *known, *sizes]
        return {x: self.random.choice(sizes if x in rule.sizes else numbers) for x in rule.names}

    def _enlarged(self, rule: Rule, model: Mapping[str, int]) -> Iterator[Trial]:
        choice = self.random.choice
        chosen = choice(rule.names)
        equals = [name for name in rule.names if model[name] == model[chosen]]
        names = choice([[chosen], equals, equals, [chosen, choice(rule.names)]])
        known = sorted(each for each in self.constants if abs(each) > _RUNGS[0])
        if set(names).isdisjoint(rule.sizes):
            target = choice(choice([(*_LARGE, *_EXTREME), known or _LARGE]))
        else:
            target = abs(choice(choice([_LARGE, known or _LARGE])))
        target *= choice([1, model[chosen] or 1])  # a multiple stays divisible

        def at(value: int) -> dict[str, int]:
            return {**model, **dict.fromkeys(names, value)}

        if not Expected(rule, at(target)).is_within(_MOST_BYTES):
            return
        # The function may loop or allocate by a size, so the way up is tried in small steps.
        for rung in (each for each in _RUNGS if each < abs(target)):
            if self._is_costly and rung > _RUNGS[0]:
                return
            trial, is_cheap = self._measured(rule, at(rung if target > 0 else -rung))
            yield trial
            if not is_cheap:
                self._is_costly = True
                return
        yield self._try(rule, at(target))

    def _measured(self, rule: Rule, model: Mapping[str, int]) -> tuple[Trial, bool]:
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
        return trial, not trial.doubt and used < 2**17 and time.process_time() - began < 0.2

    def _try(self, rule: Rule, model: Mapping[str, int]) -> Trial:
        trial = Trial(rule, self.function, model)
        if trial.doubt:
            self.wasted, self._hangs = self.wasted + len(trial.footprint), self._hangs + 1
        for step in set(trial.footprint):
            if isinstance(step, Step) and step.name == "LOAD_CONST":
                is_group = isinstance(step.argument, tuple | frozenset)
                for each in step.argument if is_group else [step.argument]:
                    if type(each) is int:
                        self.constants.update((each - 1, each, each + 1))
        return trial

    def _shrunk(self, trial: Trial) -> Trial:
        """Lower each number alone, and equal ones together, while the fault stays."""
        for model in _smaller(trial.model):
            if all(model[name] >= 0 for name in trial.rule.sizes):
                smaller = self._try(trial.rule, model)
                if smaller.kind == trial.kind:
                    return self._shrunk(smaller)
        return trial


def _smaller(model: Mapping[str, int]) -> Iterator[dict[str, int]]:
    groups = [[name for name in model if model[name] == value] for value in set(model.values())]
    for names in [*(each for each in groups if len(each) > 1), *([name] for name in model)]:
        value = model[names[0]]
        sign, size = (-1 if value < 0 else 1), abs(value)
        steps = (size - (size >> shift) for shift in range(1, size.bit_length()))
        for each in dict.fromkeys([*range(min(size, 4)), *steps]):
            yield {**model, **dict.fromkeys(names, sign * each)}


def _smallest_faults(trials: Iterable[Trial]) -> list[Trial]:
    faulty = sorted((each for each in trials if each.kind), key=lambda each: -each.weight)
    return list({each.fault().cause: each for each in faulty}.values())
