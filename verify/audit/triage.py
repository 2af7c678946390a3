"""From many failing calls to a few distinct faults, each with a small call.

A fault is known by its route, its symptom, and the *traits* that a call needs to show it: an empty
input, a scalar, integers, a flag. Minimising keeps all of those. So it cannot slide from one fault
to another, and a fault has the same name whichever call revealed it.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ...ops.calls import Call
from ...ops.declaration.signature import REQUIRED
from ...shapes import DType
from ..fuzzing.calls import Generator
from ..fuzzing.choices import Choices
from ..fuzzing.data import Example, fill
from ..fuzzing.shrinking import Shrinker
from ..judging.faults import FaultKind, gravity
from .adapters import Route
from .examining import Examiner, RouteFault
from .questions import Oracle

Key = tuple[Route, str, frozenset[str]]
_FLOAT32 = DType("float32")
_STEPS, _STEPS_FOR_A_HANG = 300, 12
_COSTLY = 0.25
"""A route with a smaller share than this compiles, or the like."""
_LEAST_SHARE = 0.12
_SAMPLES = 3
"""The failures that are looked into, among those that look the same."""


class Triage:
    def __init__(self, oracle: Oracle, examiner: Examiner) -> None:
        self._oracle, self._examiner, self._domain = oracle, examiner, oracle.domain
        self._generator = Generator(oracle.domain)

    def distinct(self, failures: list[RouteFault]) -> dict[Key, list[RouteFault]]:
        """Returns for each fault some failures that show it, the gravest and smallest first."""
        faults: defaultdict[Key, list[RouteFault]] = defaultdict(list)
        looked_into: defaultdict[tuple[Key, str], int] = defaultdict(int)
        for failure in sorted(failures, key=_order):
            key = self._key(failure)
            looked_into[key, failure.category] += 1
            is_costly = failure.category == FaultKind.HANG or failure.route.share < _COSTLY
            if looked_into[key, failure.category] <= (1 if is_costly else _SAMPLES):
                plain = self._plainest(failure)
                faults[self._key(plain)].append(plain)
        ordered = {key: sorted(shown, key=_order) for key, shown in faults.items()}
        return {key: shown for key, shown in ordered.items() if not self._is_covered(key, ordered)}

    def _is_covered(self, key: Key, faults: dict[Key, list[RouteFault]]) -> bool:
        first = faults[key][0]
        # Where nothing is rounded, a NaN in the wrong place is a wrong value like any other.
        is_special = self._examiner.floats == "exact" and _is_special(key, first)
        if is_special and any(
            x[:2] == (key[0], FaultKind.WRONG_VALUE) and x[2] <= key[2] for x in faults
        ):
            return True
        as_grave = (x for x in faults if gravity(faults[x][0].category) <= gravity(first.category))
        return any(_repeats(key, other, not first.question.is_valid) for other in as_grave)

    def minimised(self, failure: RouteFault) -> RouteFault:
        best, traits = failure, self._traits(failure.question.example.call)
        share = max(failure.route.share, _LEAST_SHARE)
        steps = _STEPS_FOR_A_HANG if failure.category == FaultKind.HANG else _STEPS * share

        def fails(example: Example) -> bool:
            nonlocal best, steps
            if steps <= 0 or not self._traits(example.call) <= traits:
                return False
            question = self._oracle.question(example)
            if question is None or question.case.refusal != best.question.case.refusal:
                return False
            # Other values for the same call need no new build.
            is_cheap = (
                example.call == best.question.example.call and failure.category != FaultKind.HANG
            )
            steps -= share if is_cheap else 1
            found = self._again(failure, example)
            if found and found.category == failure.category and not self._on_like_route(found):
                best = found
            return best is found

        Shrinker(self._generator, failure.question.example, fails).shrink()
        return best

    def _key(self, failure: RouteFault) -> Key:
        return failure.route, failure.symptom, self._traits(failure.question.example.call)

    def _traits(self, call: Call) -> frozenset[str]:
        slots = call.slots(self._domain.signature)
        ranks = zip(slots, call.shapes, strict=True)
        has = {
            "empty": any(0 in shape for shape in call.shapes),
            "scalar": any(not shape and 1 in slot.spec.ranks for slot, shape in ranks),
            "integer": self._as_floats(call) != call.dtypes,
        }
        flags = (f"{name}={call.attrs[name]}" for name in self._flags(call))
        return frozenset([*(trait for trait, is_so in has.items() if is_so), *flags])

    def _flags(self, call: Call) -> dict[str, Any]:
        """Returns the default of each flag and mode that the call does not leave at it."""
        return {
            name: attribute.default
            for name, attribute in self._domain.signature.attributes.items()
            if attribute.default is not REQUIRED and name not in self._domain.pins
            if isinstance(call.attrs[name], bool | str) and call.attrs[name] != attribute.default
        }

    def _as_floats(self, call: Call) -> tuple[Any, ...]:
        slots = call.slots(self._domain.signature)
        leaders = (slots[slot.leader] for slot in slots)
        may_be = (not x.spec.positions and _FLOAT32 in self._domain.dtypes_of(x) for x in leaders)
        pairs = zip(call.dtypes, may_be, strict=True)
        return tuple(_FLOAT32 if can and dtype.kind != "f" else dtype for dtype, can in pairs)

    def _plainest(self, failure: RouteFault) -> RouteFault:
        """Returns the fault with only the traits that it needs, on the first route to show it."""
        example = failure.question.example
        tries = (self._again(failure, plainer) for plainer in self._plainer(example))
        if found := next(filter(None, tries), None):
            return self._plainest(found)
        found = self._on_like_route(failure)
        return self._plainest(found) if found else failure

    def _on_like_route(self, failure: RouteFault) -> RouteFault | None:
        if (like := failure.route.like) is None or like not in self._examiner.routes:
            return None
        return self._again(replace(failure, route=like), failure.question.example)

    def _plainer(self, example: Example) -> Iterator[Example]:
        call, traits = example.call, self._traits(example.call)
        for name, default in self._flags(call).items():
            attributes = tuple((call.attrs | {name: default}).items())
            yield replace(example, call=replace(call, attributes=attributes))
        if "integer" in traits:
            dtypes = self._as_floats(call)
            arrays = tuple(x.astype(dtype) for x, dtype in zip(example.arrays, dtypes, strict=True))
            yield Example(replace(call, dtypes=dtypes), arrays)
        slots, pick = call.slots(self._domain.signature), Choices("plainer")
        pairs = list(zip(slots, call.shapes, strict=True))
        options = [
            *(tuple(tuple(x or size for x in shape) for _, shape in pairs) for size in (1, 2, 3)),
            *(tuple(y or (size,) * (1 in x.spec.ranks) for x, y in pairs) for size in (1, 2)),
        ]
        for shapes in dict.fromkeys(options):
            other = replace(call, shapes=shapes)
            if self._traits(other) < traits and self._generator.is_small(other):
                if [x.size for x in example.arrays] == list(map(np.prod, shapes)):
                    yield Example(other, tuple(map(np.reshape, example.arrays, shapes)))
                else:
                    yield fill(self._domain.operator, other, pick, "distinct")

    def _again(self, failure: RouteFault, example: Example) -> RouteFault | None:
        self._examiner.is_impatient = failure.category == FaultKind.HANG
        question = self._oracle.question(example)
        found = self._examiner.failures(failure.route, question) if question else []
        symptoms = [failure.symptom]
        old, new = failure.question.example.call, example.call
        if failure.category == FaultKind.WRONG_VALUE and old != new == replace(
            old, dtypes=new.dtypes
        ):
            symptoms.append(FaultKind.MEMORY_FAULT)  # as bool, all stray memory is just true
        same = (x for x in found if x.route == failure.route and x.symptom in symptoms)
        return next(same, None)


def _order(failure: RouteFault) -> tuple[int, int, int]:
    arrays = failure.question.example.arrays
    return gravity(failure.category), sum(x.size for x in arrays), sum(x.ndim for x in arrays)


def _repeats(key: Key, other: Key, is_invalid: bool) -> bool:
    (route, symptom, traits), (other_route, other_symptom, fewer) = key, other
    if symptom != other_symptom:
        return False
    if is_invalid:  # a check that is missing is one fault, wherever it shows
        return other_route == route.kernel or (other_route == route and fewer < traits)
    # A flag can matter by chance, as when it moves a size off the value that is at fault.
    return other_route == route and fewer < traits and all("=" in x for x in traits - fewer)


def _is_special(key: Key, failure: RouteFault) -> bool:
    return failure.checked is not None and key[1] != FaultKind.WRONG_VALUE
