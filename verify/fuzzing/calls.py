"""Calls of an operator, valid and invalid, drawn from its signature and its requirements alone."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import prod
from typing import Any, Literal

from ...ops import Inference, Site
from ...ops.calls import Call, size_names
from ...ops.declaration.signature import Slot
from ...ops.inference import apply_rule
from ...ops.tracing import Trace, trace_for
from ...shapes import DType, ShapeError
from ...shapes.limits import INT64_MAX, INT64_MIN
from ...shapes.symbolic.nodes import AtMost, Equal, Expr, Max, memoised, names_in, symbol
from ...shapes.symbolic.polynomials import multiply
from ..scopes.domain import Domain
from .choices import Choices
from .fitting import Fitter

Aim = Literal["full", "any", "empty", "long"]
"""No empty tensor; whatever comes; an input with a size of 0; or one with a size above 32."""

_AIMS: tuple[Aim, ...] = (*("full",) * 11, "any", "empty", "empty", "long", "long")
_SIZES = (1, 2, 3, 2, 3, 4, 5, 1, 2, 3, 4, 6, 7, 8, 2, 3)
_LONG = (33, 64, 37, 40, 65, 67, 48, 131)
_EXTREME = 1 << 30
_ATTEMPTS = 30


class Generator:
    def __init__(self, domain: Domain, most_elements: int = 4096) -> None:
        self.domain, self.signature = domain, domain.signature
        self.most_elements = most_elements
        """In any one tensor. It grows if the operator has no valid call that small."""
        self._pinned = domain.pinned_numbers()
        self._fitter = Fitter(self._pinned)
        self._found = self._missed = 0

    def mixed(self, pick: Choices) -> Call:
        """Mostly a valid call; else one that is probably invalid, by a little or by much."""
        kind = pick(range(8))
        call = self.valid(pick) if kind < 7 else None
        if call is None:
            return self.wide(pick)
        return self.near_miss(call, pick) if kind == 6 else call

    def valid(
        self, pick: Choices, aim: Aim | None = None, dtype: DType | None = None
    ) -> Call | None:
        """A call that the rule accepts, if one is found. Inputs that may have `dtype` get it."""
        if not self._found and self._missed > 12:
            return None
        aim = aim or pick(_AIMS)
        for attempt in range(_ATTEMPTS):
            call = self._draw(pick, wide=False, dtype=dtype)
            if found := self.refit(call, pick, aim if attempt < _ATTEMPTS // 3 else "any"):
                self._found += 1
                return found
        self._missed += 1
        if not self._found:
            self.most_elements = min(self.most_elements * 4, 1 << 20)
        return None

    def wide(self, pick: Choices) -> Call:
        """A well-typed call in which ranks, axes and ranges may be wrong."""
        for _ in range(_ATTEMPTS):
            if self.is_small(call := self._tamed(self._draw(pick, wide=True))):
                break
        return call

    def level(self, pick: Choices) -> Call:
        """Any structure, with all sizes alike. That meets most requirements, whatever the rule."""
        wide, loose = pick.one_in(3), pick([None, *self.signature.attributes])
        call, size = self._tamed(self._draw(pick, wide, loose=loose)), pick([1, 1, 2, 2, 0])
        structure, numbers = call.split(self.signature)
        # The attributes' numbers are all alike, or each small, or as they were drawn.
        pool = pick([[size], [0], [0, 1], [0, 1, -1, 2], []])
        for name, number in numbers.items():
            if type(number) is int and name not in self._pinned:
                numbers[name] = size if ".shape[" in name else pick(pool or [number])
        return structure.call(self.signature, numbers)

    def near_miss(self, call: Call, pick: Choices) -> Call:
        """The call with one number, one rank or one attribute changed."""
        call, change = self._tamed(call), pick(range(4))
        structure, numbers = call.split(self.signature)
        names = [x for x, value in numbers.items() if type(value) is int and x not in self._pinned]
        free = [name for name in self.signature.attributes if name not in self.domain.pins]
        if change < 2 and names:
            name = pick(names)
            value = pick([numbers[name] + 1, numbers[name] - 1, 0, 1])
            numbers[name] = max(value, 0) if ".shape[" in name else value
            return structure.call(self.signature, numbers)
        if change == 2 and free:
            name = pick(free)
            site = self._site(call.slots(self.signature), call.shapes, call.attrs, wide=True)
            changed = call.attrs | {name: self.signature.attributes[name].kind.draw(site, pick)}
            return self._tamed(replace(call, attributes=tuple(changed.items())))
        shapes = list(call.shapes)
        if shapes:
            shape = shapes[at := pick(range(len(shapes)))]
            longer = [(1, *shape), (*shape, 2)] * (len(shape) < self.domain.max_rank)
            shapes[at] = pick([shape[1:], shape[:-1], *longer])
        return replace(call, shapes=tuple(shapes))

    def refit(self, call: Call, pick: Choices, aim: Aim) -> Call | None:
        """A valid call of the same structure, with as many of these numbers as will do."""
        wanted: list[Expr] = []
        if aim in ("empty", "long") and (sizes := self.sizes_of(call)):
            # Vector loops run along the last axis.
            size = pick([*sizes, *[sizes[len(call.shapes[0]) - 1]] * len(sizes) * (aim == "long")])
            wanted.append(Equal(size, 0) if aim == "empty" else AtMost(pick(_LONG), size))
        is_full = aim in ("full", "long")
        if wanted or not self._accepts(call, is_full):
            if (trace := self.trace(call)) is None or trace.refusal is not None:
                return None
            wanted += [each.condition for each in trace.recording.requirements]
            wanted += [AtMost(1, x) for shape in _known_shapes(trace) for x in shape if is_full]
            fitted = self.fit(call, trace, wanted, pick)
            return fitted if fitted and self._accepts(fitted, is_full) else None
        return call

    def stretched(
        self, call: Call, sizes: Sequence[Expr], least: int, pick: Choices
    ) -> Call | None:
        """A valid call of the same structure and no empty tensor, in which `sizes` are long."""
        if (trace := self.trace(call)) is None:
            return None
        wanted = [each.condition for each in trace.recording.requirements]
        wanted += [AtMost(1, size) for shape in _known_shapes(trace) for size in shape]
        found = self.fit(call, trace, [*wanted, *(AtMost(least, size) for size in sizes)], pick)
        return found if found and self._accepts(found, is_full=True) else None

    def with_an_extreme(self, call: Call, pick: Choices) -> Call | None:
        """The call with a number of an attribute at an end of int64, if it is then valid."""
        structure, numbers = call.split(self.signature)
        free = self.signature.numbers(call.attrs).keys() - self._pinned.keys()
        if not (names := sorted(name for name in free if type(numbers[name]) is int)):
            return None
        numbers[pick(names)] = pick([INT64_MAX, INT64_MAX, INT64_MIN])
        changed = structure.call(self.signature, numbers)
        return changed if self._accepts(changed, is_full=True) else None

    def fit(self, call: Call, trace: Trace, wanted: Sequence[Expr], pick: Choices) -> Call | None:
        """The call with its numbers moved to meet conditions on the symbols of its trace."""
        structure, numbers = call.split(self.signature)
        signs = [AtMost(0, size) for size in self.sizes_of(call)]
        conditions = [*signs, *trace.recording.decisions, *wanted]
        conditions = [each for each in conditions if names_in(each) <= numbers.keys()]
        caps = [_cap(shape, self.most_elements) for shape in _known_shapes(trace)]
        found = self._fitter.fit(conditions, numbers, pick.random, caps)
        if found is None or not all(INT64_MIN <= x <= INT64_MAX for x in _integers(found.values())):
            return None
        return structure.call(self.signature, found)

    def trace(self, call: Call) -> Trace | None:
        """None if the rule cannot run on symbols, which the prover reports."""
        try:
            return trace_for(self.domain.operator, *call.split(self.signature))
        except Exception:
            return None

    def sizes_of(self, call: Call) -> list[Expr]:
        slots = zip(call.slots(self.signature), call.shapes, strict=True)
        return [symbol(x) for slot, shape in slots for x in size_names(slot.name, len(shape))]

    def refusal(self, call: Call) -> str | None:
        """The template of the requirement that the call fails, if it fails one."""
        try:
            apply_rule(self.domain.operator, call.tensors(), call.attrs)
        except Exception as error:
            return error.requirement if isinstance(error, ShapeError) else None
        return None

    def is_small(self, call: Call) -> bool:
        shapes = self._shapes(call) or call.shapes
        return all(extent(shape) <= self.most_elements for shape in shapes)

    def _accepts(self, call: Call, is_full: bool) -> bool:
        shapes = self._shapes(call)
        if shapes is None or any(extent(shape) > self.most_elements for shape in shapes):
            return False
        # With an empty tensor an extreme count is valid, but costs most kernels for ever.
        is_empty = any(0 in shape for shape in shapes)
        return not is_empty or not (is_full or call != self._tamed(call))

    def _shapes(self, call: Call) -> list[tuple[int, ...]] | None:
        """Those of the inputs and outputs, without sizes that depend on values; None if refused."""
        try:
            stated: Inference = apply_rule(self.domain.operator, call.tensors(), call.attrs)
        except ShapeError:
            return None
        except Exception:
            return list(call.shapes)  # the trial reports it
        outputs = (tuple(int(x) for x in each.shape if x.is_Integer) for each in stated.outputs)
        return [*call.shapes, *outputs]

    def _tamed(self, call: Call) -> Call:
        def tame(name: str, number: Any) -> Any:
            is_extreme = type(number) is int and abs(number) > _EXTREME
            return (9 if number > 0 else -9) if is_extreme and name not in self._pinned else number

        attrs = self.signature.map_numbers(call.attrs, tame)
        return replace(call, attributes=tuple(attrs.items()))

    def _draw(
        self, pick: Choices, wide: bool, dtype: DType | None = None, loose: str | None = None
    ) -> Call:
        """With `wide` anything may be out of its range, and else only the attribute `loose`."""
        slots = self.signature.slots(*(arity := pick(self.domain.arities)))
        dtypes: list[DType] = []
        shapes: list[tuple[int, ...]] = []
        for position, slot in enumerate(slots):
            options = self.domain.dtypes_of(slot)
            own = dtype if dtype is not None and dtype in options else pick(_usual_first(options))
            dtypes.append(own if slot.leader == position else dtypes[slot.leader])
            shapes.append(self._shape(slot, shapes, pick, wide))
        attrs: dict[str, Any] = {}
        for name in self.signature.settling_order():
            kind, pins = self.signature.attributes[name].kind, self.domain.pins
            site = self._site(slots, shapes, attrs, wide or name == loose)
            attrs[name] = pins[name] if name in pins else kind.draw(site, pick)
        ordered = tuple((name, attrs[name]) for name in self.signature.attributes)
        return Call(tuple(shapes), tuple(dtypes), ordered, arity.absent)

    def _shape(
        self, slot: Slot, earlier: list[tuple[int, ...]], pick: Choices, wide: bool
    ) -> tuple[int, ...]:
        """Often like an earlier input's, since that is what most operators want."""
        ranks = self.domain.ranks_of(slot, wide and pick.one_in(2))
        like = pick([(), *earlier, *earlier])
        is_alike = like and len(like) in ranks and not pick.one_in(3)
        rank = len(like) if is_alike else pick([*ranks, *ranks[1:]])
        fresh = [0 if wide and pick.one_in(12) else pick(_SIZES) for _ in range(rank)]
        pairs = zip(fresh, [*fresh, *like][len(like) :], strict=True)
        return tuple(pick([old, old, old, old, 1, new]) if like else new for new, old in pairs)

    def _site(
        self,
        slots: Sequence[Slot],
        shapes: Sequence[Sequence[int]],
        attrs: dict[str, Any],
        wide: bool,
    ) -> Site:
        ranks = {slot.name: len(shape) for slot, shape in zip(slots, shapes, strict=True)}
        return Site(ranks, attrs, self.domain.max_rank, wide)


def extent(shape: Iterable[int]) -> int:
    return prod(max(size, 1) for size in shape)


def _integers(numbers: Iterable[Any]) -> list[int]:
    return [each for each in numbers if isinstance(each, int)]


@memoised
def _usual_first(dtypes: tuple[DType, ...]) -> list[DType]:
    """Each dtype needs builds of its own, so two get most cases. A sweep tries all the others."""
    usual = [each for name in ("float32", "int64") for each in dtypes if each.name == name]
    return [*usual * len(dtypes), *dtypes]


def _known_shapes(trace: Trace) -> list[tuple[Expr, ...]]:
    unknown = {each.symbol.name for each in trace.recording.unknowns}
    inputs = [tuple(size.expression for size in each.shape) for each in trace.inputs]
    outputs = [tuple(x for x in each.shape if not names_in(x) & unknown) for each in trace.outputs]
    return [*inputs, *outputs]


@memoised
def _cap(shape: tuple[Expr, ...], most: int) -> Expr:
    return AtMost(multiply(*(Max(size, 1) for size in shape)), most)
