"""The calls of an operator that a check ranges over."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from ...ops import Operator, Site
from ...ops.calls import Call, Structure
from ...ops.declaration.signature import Arity, Signature, Slot, suggestion
from ...shapes import DType, ShapeError
from ...shapes.dtypes import DTypes, as_dtype, dtype_names

MOST_VARIADIC = 3


@dataclass(frozen=True)
class Domain:
    operator: Operator
    max_rank: int = 4
    """It bounds the lengths of lists too. An input that needs a higher rank gets its lowest."""
    dtypes: DTypes | None = None
    """Those of the data inputs. Index tensors keep all of theirs."""
    pins: Mapping[str, Any] = field(default_factory=dict)
    """Attributes that are fixed, in their parsed form."""

    @classmethod
    def of(
        cls,
        operator: Operator,
        max_rank: int = 4,
        dtypes: Iterable[object] | None = None,
        attrs: Mapping[str, Any] | None = None,
    ) -> "Domain":
        """From the arguments as users give them."""
        if max_rank < 0:
            raise ShapeError(f"max_rank must be >= 0, not {max_rank}")
        known, pins = operator.signature.attributes, {}
        for name, value in (attrs or {}).items():
            if name not in known:
                raise ShapeError(f"unknown attribute {name!r}{suggestion(name, known)}")
            try:
                pins[name] = known[name].kind.parse(value)
            except ShapeError as error:
                raise error.within(name) from None
        listed = [dtypes] if isinstance(dtypes, str) else dtypes
        wanted = None if listed is None else tuple(map(as_dtype, listed))
        slots = operator.signature.slots(*operator.signature.arities(1)[-1])
        data = [slot.spec.dtypes for slot in slots if not (slot.spec.positions or slot.spec.like)]
        if wanted is not None and data and not any(set(wanted) & set(each) for each in data):
            raise ShapeError(f"{operator.name} takes {dtype_names(data[0])}: none is in `dtypes`")
        return cls(operator, max_rank, wanted, pins)

    @property
    def signature(self) -> Signature:
        return self.operator.signature

    @property
    def arities(self) -> Sequence[Arity]:
        return self.signature.arities(MOST_VARIADIC)

    def ranks_of(self, slot: Slot, wide: bool = False) -> range:
        """With `wide`, also the ranks that the signature refuses."""
        allowed = slot.spec.ranks
        highest = max(allowed[0], min(allowed[-1], self.max_rank))
        return range(max(highest, self.max_rank) + 1) if wide else range(allowed[0], highest + 1)

    def dtypes_of(self, slot: Slot) -> DTypes:
        if self.dtypes is None or slot.spec.positions:
            return slot.spec.dtypes
        return tuple(each for each in slot.spec.dtypes if each in self.dtypes) or slot.spec.dtypes

    def structures(self, wide: bool = False, hidden: bool = False) -> Iterator[Structure]:
        """Every structure, the lowest ranks first, each with its inputs' narrowest dtypes.

        The narrowest allow the most elements. With `hidden`, a rank is one axis or none.
        """
        for arity in self.arities:
            slots = self.signature.slots(*arity)
            dtypes = tuple(_narrowest(self.dtypes_of(slots[each.leader])) for each in slots)
            options = [
                range(2) if hidden and slot.spec.takes_any_rank else self.ranks_of(slot, wide)
                for slot in slots
            ]
            for ranks in sorted(product(*options), key=sum):
                named = {slot.name: rank for slot, rank in zip(slots, ranks, strict=True)}
                site = Site(named, {}, self.max_rank, wide, hidden)
                for attrs in self._attributes(site, self.signature.settling_order()):
                    ordered = tuple((name, attrs[name]) for name in self.signature.attributes)
                    call = Call(tuple((0,) * rank for rank in ranks), dtypes, ordered, arity.absent)
                    yield call.split(self.signature)[0]

    def pinned_numbers(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name, value in self.pins.items():
            self.signature.attributes[name].kind.map_numbers(value, name, found.setdefault)
        return found

    def limits(self) -> list[str]:
        """What bounds the structures, besides the rank."""
        free = (each for name, each in self.signature.attributes.items() if name not in self.pins)
        found = [each.kind.limit(self.max_rank) for each in free]
        variadic = [f"<= {MOST_VARIADIC} variadic inputs"] * self.signature.is_variadic
        return list(dict.fromkeys(filter(None, [*variadic, *found])))

    def scope(self) -> str:
        pinned = [f"{name} pinned" for name in self.pins]
        return "; ".join([self.rank_scope(), *self.limits(), *pinned])

    def scope_of(self, accepted: Sequence[Structure]) -> str:
        """The scope, less the ranks for which no list was long enough, as with two pads each."""
        reached = max((rank for each in accepted for rank in each.ranks), default=0)
        allowed = max((each.spec.ranks[-1] for each in self.signature.inputs), default=0)
        has_lists = any(isinstance(x, tuple) for each in accepted for _, x in each.attributes)
        if not has_lists or reached >= min(allowed, self.max_rank):
            return self.scope()
        narrower = f"rank <= {reached}; lists of <= {self.max_rank} entries"
        return self.scope().replace(self.rank_scope(), narrower, 1)

    def rank_scope(self) -> str:
        lowest = {each.name: each.spec.ranks[0] for each in self.signature.inputs}
        beyond = (f"; {name} of rank {x}" for name, x in lowest.items() if x > self.max_rank)
        return f"rank <= {self.max_rank}{''.join(beyond)}"

    def _attributes(self, site: Site, names: list[str]) -> Iterator[Mapping[str, Any]]:
        if not names:
            yield site.attrs
            return
        name, kind = names[0], self.signature.attributes[names[0]].kind
        for value in [self.pins[name]] if name in self.pins else kind.structures(site):
            settled = Site(
                site.ranks, {**site.attrs, name: value}, site.bound, site.wide, site.hidden
            )
            yield from self._attributes(settled, names[1:])


def _narrowest(dtypes: DTypes) -> DType:
    return min(dtypes, key=lambda dtype: dtype.itemsize)
