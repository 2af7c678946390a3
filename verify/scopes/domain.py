"""The calls of an operator that a check ranges over."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

from ... import ops
from ...ops import Integers, Operator, Site
from ...ops.calls import Call, Structure
from ...ops.declaration.kinds import Pick
from ...ops.declaration.signature import Arity, Signature, Slot, suggestion
from ...shapes import ANY, ShapeError
from ...shapes.dtypes import BFLOAT16, INFERENCE_ONLY, DType, DTypes, dtype_names
from ...shapes.rules.axes import Hidden, RankNeeded
from .modes import may_be_valid, modes_of

MOST_VARIADIC = 3
_HIGHEST_MODE_RANK = 6
"""How far to look for a valid call of a mode that has none within the bound on ranks."""


@dataclass(frozen=True)
class Domain:
    operator: Operator
    max_rank: int = 4
    """It bounds the lengths of lists too. An input, a mode or a list that needs more gets it."""
    dtypes: DTypes | None = None
    """Those of the data inputs. Index tensors keep all of theirs."""
    pins: Mapping[str, Any] = field(default_factory=dict)
    """Attributes that are fixed, in their parsed form."""
    long_length: int | None = field(default=None, kw_only=True)
    """A length past the bound to give each list, while the ones that it needs are sought."""

    @classmethod
    def of(
        cls,
        operator: Operator,
        max_rank: int = 4,
        dtypes: Iterable[object] | None = None,
        attrs: Mapping[str, Any] | None = None,
    ) -> "Domain":
        """Returns the domain for someone else's code, from the arguments as users give them."""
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
        if dtypes is None:  # our signatures name dtypes that this code's author never did
            return cls(operator, max_rank, ANY if is_ours(operator) else None, pins)
        is_one = isinstance(dtypes, str) or not isinstance(dtypes, Iterable)
        wanted = tuple(map(DType, [dtypes] if is_one else dtypes))
        slots = operator.signature.slots(*operator.signature.arities(1)[-1])
        data = [slot.spec.dtypes for slot in slots if not (slot.spec.positions or slot.spec.like)]
        if data and not any(set(wanted) & set(taken) for taken in data):
            raise ShapeError(f"{operator.name} takes {dtype_names(data[0])}: none is in `dtypes`")
        return cls(operator, max_rank, wanted, pins)

    @property
    def signature(self) -> Signature:
        return self.operator.signature

    @property
    def arities(self) -> Sequence[Arity]:
        return self.signature.arities(MOST_VARIADIC)

    def ranks_of(self, slot: Slot, wide: bool = False) -> range:
        """With `wide`, it includes the ranks that the signature refuses."""
        allowed = slot.spec.ranks
        highest = max(allowed[0], min(allowed[-1], self.max_rank))
        return range(max(highest, self.max_rank) + 1) if wide else range(allowed[0], highest + 1)

    def dtypes_of(self, slot: Slot) -> DTypes:
        if self.dtypes is None or slot.spec.positions:
            return slot.spec.dtypes
        return tuple(filter(self.dtypes.__contains__, slot.spec.dtypes)) or slot.spec.dtypes

    def structures(self, wide: bool = False, hidden: bool = False) -> Iterator[Structure]:
        """Yields every structure, the lowest ranks first, each with its narrowest dtypes.

        The narrowest allow the most elements. With `hidden`, a rank is one axis or none.
        """
        yield from self._bounded(wide, hidden)
        for bound in () if hidden else sorted(set(filter(None, self.mode_ranks.values()))):
            needy = {mode for mode, rank in self.mode_ranks.items() if rank == bound}
            higher = replace(self, max_rank=bound)._bounded()
            yield from (structure for structure in higher if needy & self.modes_of(structure))

    def draw(self, name: str, site: Site, pick: Pick) -> Any:
        """Returns a value of an attribute for the fuzzer."""
        if name in self.pins:
            return self.pins[name]
        long = self._long_lists(name, site)
        if len(long) > 0 and pick([False, True]):
            return self._lists[name].draw_length(len(pick(long)), site, pick)
        return self.signature.attributes[name].kind.draw(self._offered(site), pick)

    def modes_of(self, structure: Structure) -> set[str]:
        return modes_of(self.signature, structure)

    @cached_property
    def modes(self) -> list[str]:
        """Those that need a valid call: all but the ones that the rule refuses at any rank."""
        return sorted(self._modes.keys() - self._refused_modes)

    @cached_property
    def mode_ranks(self) -> dict[str, int | None]:
        """Each mode with no valid call within `max_rank`, and the bound that has one, if any."""
        found = {mode: rank for mode, rank in self._higher_modes.items() if mode in self.modes}
        return found if any(self._modes.values()) else {}

    def doubt(self) -> str:
        """Says why no check of this domain can succeed, if none can."""
        missing = " or ".join(mode for mode, rank in self.mode_ranks.items() if rank is None)
        highest = max(self.max_rank, _HIGHEST_MODE_RANK)
        return missing and f"no call with {missing} is valid at any rank up to {highest}"

    def pinned_numbers(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name, value in self.pins.items():
            self.signature.attributes[name].kind.map_numbers(value, name, found.setdefault)
        return found

    def limits(self) -> list[str]:
        """Lists what bounds the structures, besides ranks and the lengths of lists."""
        free = (x for name, x in self.signature.attributes.items() if name not in self.pins)
        found = [attribute.kind.limit(self.max_rank) for attribute in free]
        variadic = [f"<= {MOST_VARIADIC} variadic inputs"] * self.signature.is_variadic
        return list(dict.fromkeys(filter(None, [*variadic, *found])))

    def scope(self) -> str:
        """Names each bound that is narrower than the signature."""
        higher = [f"rank <= {rank} with {mode}" for mode, rank in self.mode_ranks.items() if rank]
        refused = [f"{mode} is always refused" for mode in sorted(self._refused_modes)]
        lists = [f"lists of <= {self.max_rank} entries"] * bool(self._lists)
        for name in self._lists:
            found = (values for key, values in self._known_lists.items() if key[0] == name)
            if lengths := sorted({len(value) for values in found for value in values}):
                lists[0] += f", and {name} of {' or '.join(map(str, lengths))}"
                lists[0] += " without codes" if self._lists[name].codes else ""
        dtypes = [] if self.dtypes in (None, ANY) else [dtype_names(self.dtypes or ())]
        pinned = [f"{name} pinned" for name in self.pins]
        bounds = [*higher, *lists, *self.limits(), *dtypes, *pinned, *refused]
        return "; ".join([self.rank_scope(), *bounds])

    def rank_scope(self) -> str:
        lowest = {tensor.name: tensor.spec.ranks[0] for tensor in self.signature.inputs}
        beyond = (f"; {name} of rank {x}" for name, x in lowest.items() if x > self.max_rank)
        return f"rank <= {self.max_rank}{''.join(beyond)}"

    def _bounded(self, wide: bool = False, hidden: bool = False) -> Iterator[Structure]:
        for arity in self.arities:
            slots = self.signature.slots(*arity)
            options = [
                range(2) if hidden and slot.spec.takes_any_rank else self.ranks_of(slot, wide)
                for slot in slots
            ]
            for ranks in sorted(product(*options), key=sum):
                named = {slot.name: rank for slot, rank in zip(slots, ranks, strict=True)}
                yield from self._at(arity, Site(named, {}, self.max_rank, wide, hidden))

    def _at(self, arity: Arity, site: Site) -> Iterator[Structure]:
        slots = self.signature.slots(*arity)
        dtypes = tuple(_narrowest(self.dtypes_of(slots[slot.leader])) for slot in slots)
        shapes = tuple((0,) * rank for rank in site.ranks.values())
        if site.hidden:
            stand_in: Any = Hidden()
            site = replace(site, ranks=dict.fromkeys(site.ranks, stand_in), bound=stand_in)
        for attrs in self._attributes(site, self.signature.settling_order()):
            ordered = tuple((name, attrs[name]) for name in self.signature.attributes)
            yield Call(shapes, dtypes, ordered, arity.absent).split(self.signature)[0]

    def _attributes(self, site: Site, names: list[str]) -> Iterator[Mapping[str, Any]]:
        if not names:
            yield site.attrs
            return
        name, kind = names[0], self.signature.attributes[names[0]].kind
        values = [self.pins[name]] if name in self.pins else kind.structures(self._offered(site))
        for value in (*values, *self._long_lists(name, site)):
            attrs = {**site.attrs, name: value}
            settled = Site(site.ranks, attrs, site.bound, site.wide, site.hidden)
            yield from self._attributes(settled, names[1:])

    @cached_property
    def _modes(self) -> dict[str, bool]:
        """Each mode, and whether it has a valid call within the bound on ranks."""
        every = set().union(*map(self.modes_of, self._bounded()))
        valid = self._valid_modes(self._bounded(), every)
        return {mode: mode in valid for mode in every}

    @cached_property
    def _higher_modes(self) -> dict[str, int | None]:
        needy = {mode for mode, is_valid in self._modes.items() if not is_valid}
        found: dict[str, int | None] = dict.fromkeys(sorted(needy))
        for bound in range(self.max_rank + 1, _HIGHEST_MODE_RANK + 1):
            higher = replace(self, max_rank=bound)._bounded() if needy else ()
            found |= dict.fromkeys(reached := self._valid_modes(higher, needy), bound)
            needy -= reached
        return found

    @cached_property
    def _refused_modes(self) -> set[str]:
        """Those that the rule refuses without a look at any rank: it does not support them."""
        needy = {mode for mode, rank in self._higher_modes.items() if rank is None}
        if not needy or not self.may_hide_ranks:
            return set()
        return needy - self._valid_modes(self._bounded(hidden=True), needy, hidden=True)

    @property
    def may_hide_ranks(self) -> bool:
        """Whether shapes of hidden rank stand for all that the bounds leave out."""
        specs = [tensor.spec for tensor in self.signature.inputs]
        are_enumerated = all(x.takes_any_rank or x.ranks[-1] <= self.max_rank for x in specs)
        return are_enumerated and not self.limits()

    def _valid_modes(
        self, structures: Iterable[Structure], wanted: set[str], hidden: bool = False
    ) -> set[str]:
        missing = set(wanted)
        try:
            for structure in structures if missing else ():
                modes = self.modes_of(structure) & missing
                if modes and may_be_valid(self.operator, structure, hidden):
                    missing -= modes
                if not missing:
                    break
        except RankNeeded:
            return wanted
        return wanted - missing

    @cached_property
    def _lists(self) -> dict[str, Integers]:
        """The lists that may have any length, as far as the signature says."""
        return {
            name: member
            for name, attribute in self.signature.attributes.items()
            for member in attribute.kind.members
            if isinstance(member, Integers)
            and not (member.lengths or member.limit(self.max_rank) or name in self.pins)
        }

    @cached_property
    def _known_lists(self) -> dict[tuple[Any, ...], list[tuple[int, ...]]]:
        return {}

    def _long_lists(self, name: str, site: Site) -> list[tuple[int, ...]]:
        """Returns a list of each length past the bound that the rule asks for at these ranks.

        Two pads for each axis are such a list. Of one that may be as long as it likes, only the
        shortest counts.
        """
        if site.hidden or name not in self._lists or self._lists[name].follows:
            return []
        if self.long_length is not None:
            return [self._lists[name].of_length(self.long_length)]
        if (key := (name, *site.ranks.items())) not in self._known_lists:
            site, bound = (
                Site(site.ranks, {}, self.max_rank),
                max(self.max_rank, *site.ranks.values(), 1),
            )
            unlimited = self._taking(name, site, 6 * bound, set())
            reached, needed = set[object](), []
            for length in range(0 if unlimited else self.max_rank + 1, 4 * bound + 1):
                found = self._taking(name, site, length, reached)
                reached |= found & unlimited
                needed += [length] if found and length > self.max_rank else []
            self._known_lists[key] = list(map(self._lists[name].of_length, needed))
        return self._known_lists[key]

    def _taking(self, name: str, site: Site, length: int, known: set[object]) -> set[object]:
        """Returns the other attributes, lists aside, with which a list may have this length."""
        names, found = [*site.ranks], set[object]()
        arity = next(x for x in self.arities if [y.name for y in self.signature.slots(*x)] == names)
        pins = {**self.pins, name: self._lists[name].of_length(length)}
        pinned = Domain(self.operator, self.max_rank, self.dtypes, pins, long_length=length)
        for structure in pinned._at(arity, site):
            others = tuple(pair for pair in structure.attributes if pair[0] not in self._lists)
            if others not in known | found and may_be_valid(self.operator, structure):
                found.add(others)
        return found

    def _offered(self, site: Site) -> Site:
        """Someone else's code gets a dtype beyond the usual ones only by asking for it."""
        if self.dtypes is None or not is_ours(self.operator):
            return site
        return replace(site, withheld=tuple({*BFLOAT16, *INFERENCE_ONLY}.difference(self.dtypes)))


def is_ours(operator: Operator) -> bool:
    return operator.rule.__module__.startswith(f"{ops.__name__}.")


def _narrowest(dtypes: DTypes) -> DType:
    return min(dtypes, key=lambda dtype: dtype.itemsize)
