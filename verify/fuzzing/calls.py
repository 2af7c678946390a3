"""Calls of an operator, valid and invalid, drawn from its signature and its requirements alone."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any, Literal

from ...ops import Inference, Operator, Site
from ...ops.calls import Call, size_names
from ...ops.declaration.signature import Arity, Slot
from ...ops.inference import apply_rule
from ...ops.tracing import Trace, trace_for
from ...shapes import DType, ShapeError
from ...shapes.limits import INT64_MAX, INT64_MIN
from ...shapes.symbolic.nodes import AtMost, Equal, Expr, Max, memoised, names_in, symbol
from ...shapes.symbolic.polynomials import multiply
from ..scopes.domain import Domain
from .choices import Choices
from .fitting import fit

Aim = Literal["full", "any", "empty", "long"]
"""No empty tensor; whatever comes; an input with a size of 0; or one with a size above 32."""

_AIMS: tuple[Aim, ...] = (*("full",) * 11, "any", "empty", "empty", "long", "long")
_SIZES = (1, 2, 3, 2, 3, 4, 5, 1, 2, 3, 4, 6, 7, 8, 2, 3)
_LONG = (33, 64, 37, 40, 65, 67, 48, 131)
_EXTREME = 1 << 30
_ATTEMPTS = 30
_LIMITS = (1 << 12, 1 << 14, 1 << 16, 1 << 18, 1 << 20)


class Generator:
    """What it returns depends on the picks alone, since Hypothesis replays them."""

    def __init__(self, domain: Domain, most_elements: int | None = None, mode: str = "") -> None:
        """`most_elements` bounds each tensor: by default, with the least limit that a call fits.

        With a `mode`, the valid calls are all of that mode.
        """
        self.domain, self.signature, self._mode = domain, domain.signature, mode
        self._pinned = frozenset(domain.pinned_numbers())
        self._has_valid_calls = True
        self.most_elements = most_elements or _LIMITS[0]
        if most_elements is None:
            self._choose_limit()

    def mixed(self, pick: Choices) -> Call:
        """Returns a valid call three times in four."""
        return (None if pick.one_in(4) else self.valid(pick)) or self.invalid(pick)

    def valid(
        self,
        pick: Choices,
        aim: Aim | None = None,
        dtype: DType | None = None,
        arity: Arity | None = None,
    ) -> Call | None:
        """Returns a call that the rule accepts, if any. Inputs that may have `dtype` get it."""
        if not self._has_valid_calls:
            return None
        attempt = partial(self._attempt, dtype=dtype, arity=arity)
        aimed = pick.retry(partial(attempt, aim=aim or pick(_AIMS)), _ATTEMPTS // 3)
        return aimed or pick.retry(partial(attempt, aim="any"), _ATTEMPTS * 2 // 3)

    def invalid(self, pick: Choices) -> Call:
        """Returns a call that is probably invalid, by a little or by much."""
        call = None if pick.one_in(2) else self.valid(pick)
        return self.wide(pick) if call is None else self.near_miss(call, pick)

    def wide(self, pick: Choices) -> Call:
        """Returns a well-typed call in which ranks, axes and ranges may be wrong."""

        def draw(pick: Choices) -> Call:
            return self._clamped(self._draw(pick, wide=True))

        def draw_small(pick: Choices) -> Call | None:
            return call if self.is_small(call := draw(pick)) else None

        return pick.retry(draw_small, _ATTEMPTS) or draw(pick)

    def uniform(self, pick: Choices) -> Call:
        """Returns any structure with all sizes alike, which meets most requirements of any rule."""
        wide, loose = pick.one_in(3), pick([None, *self.signature.attributes])
        call, size = self._clamped(self._draw(pick, wide, loose=loose)), pick([1, 1, 2, 2, 0])
        # The attributes' numbers are all alike, or each small, or as they were drawn.
        pool = pick([[size], [0], [0, 1], [0, 1, -1, 2], []])
        call = self._map_integers(call, lambda number: pick(pool or [number]))
        return replace(call, shapes=tuple((size,) * len(shape) for shape in call.shapes))

    def near_miss(self, call: Call, pick: Choices) -> Call:
        """Returns the call with one number, one rank or one attribute changed."""
        call, change = self._clamped(call), pick(range(4))
        free = [name for name in self.signature.attributes if name not in self.domain.pins]
        if change < 2 and (numbers := self.free_integers(call)):
            name = pick(list(numbers))
            value = pick([numbers[name] + 1, numbers[name] - 1, 0, 1])
            is_size = symbol(name) in self.sizes_of(call)
            return self.with_numbers(call, {name: max(value, 0) if is_size else value})
        if change == 2 and free:
            name = pick(free)
            changed = call.attrs | {name: self.domain.draw(name, self.site_of(call), pick)}
            return self._clamped(replace(call, attributes=tuple(changed.items())))
        shapes = list(call.shapes)
        if shapes:
            shape = shapes[at := pick(range(len(shapes)))]
            longer = [(1, *shape), (*shape, 2)] * (len(shape) < self.domain.max_rank)
            shapes[at] = pick([shape[1:], shape[:-1], *longer])
        return replace(call, shapes=tuple(shapes))

    def refit(self, call: Call, pick: Choices, aim: Aim) -> Call | None:
        """Returns a valid call of the same structure, with as many of these numbers as will do."""
        wanted: list[Expr] = []
        if aim in ("empty", "long") and (sizes := self.sizes_of(call)):
            # Vector loops run along the last axis.
            size = pick([*sizes, *[sizes[len(call.shapes[0]) - 1]] * len(sizes) * (aim == "long")])
            wanted.append(Equal(size, 0) if aim == "empty" else AtMost(pick(_LONG), size))
        is_full = aim in ("full", "long")
        is_ready = not wanted and self._accepts(call, is_full)
        return call if is_ready else self.meeting(call, wanted, is_full)

    def meeting(
        self, call: Call, wanted: Sequence[Expr], is_full: bool = True, held: Iterable[str] = ()
    ) -> Call | None:
        """Returns a valid call of the same structure that meets conditions on its numbers.

        The numbers that are named in `held` stay as they are.
        """
        if (trace := self.trace(call)) is None or trace.refusal is not None:
            return None
        stated = [requirement.condition for requirement in trace.recording.requirements]
        full = [AtMost(1, size) for shape in _known_shapes(trace) for size in shape if is_full]
        found = self.fit(call, trace, [*wanted, *stated, *full], held)
        return found if found and self._accepts(found, is_full) else None

    def with_an_extreme(self, call: Call, pick: Choices) -> Call | None:
        """Returns the call with a number of an attribute at an end of int64, if that is valid."""
        names = sorted(self.free_integers(call).keys() & self.signature.numbers(call.attrs).keys())
        if not names:
            return None
        changed = self.with_numbers(call, {pick(names): pick([INT64_MAX, INT64_MAX, INT64_MIN])})
        return changed if self.is_full(changed) else None

    def fit(
        self, call: Call, trace: Trace, wanted: Sequence[Expr], held: Iterable[str] = ()
    ) -> Call | None:
        """Returns the call with its numbers moved to meet conditions on its trace's symbols."""
        structure, numbers = call.split(self.signature)
        signs = [AtMost(0, size) for size in self.sizes_of(call)]
        conditions = [*signs, *trace.recording.decisions, *wanted]
        conditions = [part for part in conditions if names_in(part) <= numbers.keys()]
        caps = [_cap(shape, self.most_elements) for shape in _known_shapes(trace)]
        found = fit(conditions, numbers, self._pinned.union(held), caps)
        integers = (number for number in (found or {}).values() if isinstance(number, int))
        if found is None or not all(INT64_MIN <= number <= INT64_MAX for number in integers):
            return None
        return structure.call(self.signature, found)

    def free_integers(self, call: Call) -> dict[str, int]:
        """Returns the sizes, and the integers of the attributes that are not pinned, by name."""
        numbers = call.split(self.signature)[1].items()
        return {name: x for name, x in numbers if type(x) is int and name not in self._pinned}

    def with_numbers(self, call: Call, changed: Mapping[str, int]) -> Call:
        structure, numbers = call.split(self.signature)
        return structure.call(self.signature, {**numbers, **changed})

    def trace(self, call: Call) -> Trace | None:
        """Returns None if the rule cannot run on symbols, which the prover reports."""
        try:
            return trace_for(self.domain.operator, *call.split(self.signature))
        except Exception:
            return None

    def site_of(self, call: Call) -> Site:
        """Returns where an attribute of the call may be replaced, by an invalid one too."""
        return self._site(call.slots(self.signature), call.shapes, call.attrs, wide=True)

    def modes_of(self, call: Call) -> set[str]:
        return self.domain.modes_of(call.split(self.signature)[0])

    def sizes_of(self, call: Call) -> list[Expr]:
        slots = zip(call.slots(self.signature), call.shapes, strict=True)
        return [symbol(x) for slot, shape in slots for x in size_names(slot.name, len(shape))]

    def refusal(self, call: Call) -> str | None:
        """Returns the template of the requirement that the call fails, if it fails one."""
        try:
            apply_rule(self.domain.operator, call.tensors(), call.attrs)
        except Exception as error:
            return error.requirement if isinstance(error, ShapeError) else None
        return None

    def accepts(self, call: Call) -> bool:
        return self._shapes(call) is not None

    def is_modest(self, call: Call) -> bool:
        """Returns whether no number of an attribute is near an end of its type."""
        return call == self._clamped(call)

    def is_small(self, call: Call) -> bool:
        shapes = self._shapes(call) or call.shapes
        return all(extent(shape) <= self.most_elements for shape in shapes)

    def is_full(self, call: Call) -> bool:
        """Returns whether the rule accepts the call, and none of its tensors is empty."""
        return self._accepts(call, is_full=True)

    def _accepts(self, call: Call, is_full: bool) -> bool:
        shapes = self._shapes(call)
        if shapes is None or any(extent(shape) > self.most_elements for shape in shapes):
            return False
        # With an empty tensor an extreme count is valid, but costs most kernels for ever.
        is_empty = any(0 in shape for shape in shapes)
        return not is_empty or not (is_full or not self.is_modest(call))

    def _shapes(self, call: Call) -> list[tuple[int, ...]] | None:
        """Returns the inputs' and outputs', less sizes that depend on values; None if refused."""
        try:
            stated: Inference = apply_rule(self.domain.operator, call.tensors(), call.attrs)
        except ShapeError:
            return None
        except Exception:
            return list(call.shapes)  # the trial reports it
        outputs = (tuple(int(x) for x in output.shape if x.is_Integer) for output in stated.outputs)
        return [*call.shapes, *outputs]

    def _choose_limit(self) -> None:
        pick = Choices("limit")
        for limit in _LIMITS:
            self.most_elements = limit
            if pick.retry(partial(self._attempt, aim="full"), 2 * _ATTEMPTS):
                return
        self.most_elements = _LIMITS[0]
        self._has_valid_calls = any(self.valid(pick, "any") for _ in range(4))

    def _attempt(self, pick: Choices, aim: Aim, **fixed: Any) -> Call | None:
        for _ in range(_ATTEMPTS):
            call = self._draw(pick, wide=False, **fixed)
            if not self._mode or self._mode in self.modes_of(call):
                return self.refit(call, pick, aim)
        return None

    def _clamped(self, call: Call) -> Call:
        """Returns the call with a small number in place of each extreme one."""
        return self._map_integers(call, lambda x: x if abs(x) <= _EXTREME else 9 if x > 0 else -9)

    def _map_integers(self, call: Call, change: Callable[[int], int]) -> Call:
        def change_if_free(name: str, number: Any) -> Any:
            return change(number) if type(number) is int and name not in self._pinned else number

        attrs = self.signature.map_numbers(call.attrs, change_if_free)
        return replace(call, attributes=tuple(attrs.items()))

    def _draw(
        self,
        pick: Choices,
        wide: bool,
        dtype: DType | None = None,
        arity: Arity | None = None,
        loose: str | None = None,
    ) -> Call:
        """With `wide` anything may be out of its range, and else only the attribute `loose`."""
        slots = self.signature.slots(*(arity := arity or pick(self.domain.arities)))
        dtypes: list[DType] = []
        shapes: list[tuple[int, ...]] = []
        for position, slot in enumerate(slots):
            options = self.domain.dtypes_of(slot)
            own = dtype if dtype is not None and dtype in options else pick(_usual_first(options))
            dtypes.append(own if slot.leader == position else dtypes[slot.leader])
            shapes.append(self._shape(slot, shapes, pick, wide))
        attrs: dict[str, Any] = {}
        for name in self.signature.settling_order():
            site = self._site(slots, shapes, attrs, wide or name == loose)
            attrs[name] = self.domain.draw(name, site, pick)
        ordered = tuple((name, attrs[name]) for name in self.signature.attributes)
        return Call(tuple(shapes), tuple(dtypes), ordered, arity.absent)

    def _shape(
        self, slot: Slot, earlier: list[tuple[int, ...]], pick: Choices, wide: bool
    ) -> tuple[int, ...]:
        """Returns one that is often like an earlier input's, as most operators want."""
        ranks = self.domain.ranks_of(slot, wide and pick.one_in(2))
        like = pick([(), *earlier, *earlier])
        rank = pick([*ranks, *ranks[1:]])
        if earlier and not pick.one_in(3) and like and len(like) in ranks:
            rank = len(like)
        # Every axis is drawn, so that no later draw moves when Hypothesis lowers the rank.
        sizes = [pick(_SIZES + (0,) * wide) for _ in range(ranks[-1])]
        if earlier:
            pairs = zip(sizes, [*sizes, *like][len(like) :], strict=True)
            sizes = [pick([old, old, old, old, 1 if like else new, new]) for new, old in pairs]
        return tuple(sizes[len(sizes) - rank :])

    def _site(
        self,
        slots: Sequence[Slot],
        shapes: Sequence[Sequence[int]],
        attrs: dict[str, Any],
        wide: bool,
    ) -> Site:
        ranks = {slot.name: len(shape) for slot, shape in zip(slots, shapes, strict=True)}
        return Site(ranks, attrs, self.domain.max_rank, wide)


def breaks_like(operator: Operator, call: Call) -> bool:
    slots = zip(call.slots(operator.signature), call.dtypes, strict=True)
    return any(dtype != call.dtypes[slot.leader] for slot, dtype in slots)


def extent(shape: Iterable[int]) -> int:
    return prod(max(size, 1) for size in shape)


@memoised
def _usual_first(dtypes: tuple[DType, ...]) -> list[DType]:
    """Each dtype needs builds of its own, so two get most cases. A sweep tries all the others."""
    usual = [dtype for name in ("float32", "int64") for dtype in dtypes if dtype.name == name]
    return [*usual * len(dtypes), *dtypes]


def _known_shapes(trace: Trace) -> list[tuple[Expr, ...]]:
    unknown = {size.symbol.name for size in trace.recording.unknowns}
    inputs = [tuple(size.expression for size in tensor.shape) for tensor in trace.inputs]
    outputs = [tuple(x for x in out.shape if not names_in(x) & unknown) for out in trace.outputs]
    return [*inputs, *outputs]


@memoised
def _cap(shape: tuple[Expr, ...], most: int) -> Expr:
    return AtMost(multiply(*(Max(size, 1) for size in shape)), most)
