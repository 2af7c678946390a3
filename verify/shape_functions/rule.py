"""The operator's side of the comparison: its rule at each structure, valid or not."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any

from ...ops import Integers, Kind, Operator, Real, Site
from ...ops.calls import Call, Structure
from ...ops.declaration.kinds import Either
from ...ops.declaration.layouts import LayoutOf
from ...ops.declaration.signature import Slot, plain
from ...ops.tracing import Trace, all_traces
from ...shapes import ShapeError
from ...shapes.limits import INT64_MAX
from ...shapes.symbolic.nodes import Expr, is_expression
from ..proofs.cases import Case, Extent
from ..scopes.domain import Domain

FACTORS = (4, 2, 3, 1, 16)
"""A layout is a string, so its factors cannot be symbolic."""


class Explored(Domain):
    """Its `max_rank` bounds the lists. They get one entry more than any shape, to be too long."""

    @classmethod
    def around(cls, domain: Domain) -> "Explored":
        for name, number in domain.pinned_numbers().items():
            if is_expression(number):
                raise ShapeError(f"{name} must be pinned to a number, not `{number}`")
        return cls(domain.operator, domain.max_rank + 1, pins=domain.pins)

    def ranks_of(self, slot: Slot, wide: bool = False) -> range:
        return Domain(self.operator, self.max_rank - 1).ranks_of(slot, wide)

    def scope(self) -> str:
        free = [x.kind for name, x in self.signature.attributes.items() if name not in self.pins]
        kinds = [each for kind in free for each in _members(kind)]
        lists = [f"lists of <= {self.max_rank} entries"] * any(
            "list" in x.describe() for x in kinds
        )
        leaders = dict.fromkeys(self._followers.values())
        lists += [f"lists as long as {x}, unless that is 0, 1, ... or one axis" for x in leaders]
        floats = ["sample floats"] * any(isinstance(each, Real) for each in kinds)
        factors = f"factors from {sorted(FACTORS)}"
        limits = [each.replace("any factors", f"sample {factors}") for each in self.limits()]
        pinned = [f"{name} pinned" for name in self.pins]
        return "; ".join([f"rank <= {self.max_rank - 1}", *lists, *limits, *floats, *pinned])

    def rules(self) -> Iterator[tuple[int, "Rule"]]:
        """Each with the lowest `max_rank` that a caller of `check_shape_fn` would reach it by."""
        for level, structure in self._smallest_first():
            options = [self._values(name, value) for name, value in structure.attributes]
            for values in product(*options):
                attributes = tuple(zip(self.signature.attributes, values, strict=True))
                yield level, Rule(self._well_typed(replace(structure, attributes=attributes)))

    def _smallest_first(self) -> Iterator[tuple[int, Structure]]:
        seen = set()
        for bound in range(1, self.max_rank + 1):
            for structure in replace(self, max_rank=bound).structures(wide=True):
                if structure not in seen:
                    yield bound - 1, structure
                if bound < self.max_rank:
                    seen.add(structure)

    @cached_property
    def _followers(self) -> dict[str, str]:
        """The lists that have an entry for each of some axes, with the name of those axes."""
        free = {
            name: x.kind for name, x in self.signature.attributes.items() if name not in self.pins
        }
        kinds = ((name, each) for name, kind in free.items() for each in _members(kind))
        return {
            name: x.follows for name, x in kinds if isinstance(x, Integers) and x.follows in free
        }

    def _attributes(self, site: Site, names: list[str]) -> Iterator[Mapping[str, Any]]:
        """Each list of axes with each set of other lengths would make millions of structures."""
        for name, leader in self._followers.items():
            axes, value = site.attrs.get(leader) or (), site.attrs.get(name)
            if name in site.attrs and len(axes) > 1 and axes != tuple(range(len(axes))):
                is_default = value == self.signature.attributes[name].default
                if not is_default and len(value or ()) != len(axes):
                    return iter(())
        return super()._attributes(site, names)

    def _values(self, name: str, template: Any) -> list[Any]:
        """An attribute as the function gets it: only integers in a list or alone stay symbols."""
        kind = self.signature.attributes[name].kind
        if name in self.pins:
            return [self.pins[name]]
        for member in _members(kind):
            if isinstance(member, LayoutOf | Real):
                samples = member.examples if isinstance(member, Real) else FACTORS
                found = (_filled(kind, template, samples, first) for first in range(len(samples)))
                return list(dict.fromkeys(found))
        return [template]

    def _well_typed(self, structure: Structure) -> list[Trace]:
        """The traces at the narrowest dtypes that the rule takes. The function is not given any."""
        first = list(all_traces(self.operator, structure))
        if any(each.refusal is None for each in first) or not first[0].recording.dtypes_read:
            return first
        slots = first[0].slots
        leaders = sorted({slot.leader for slot in slots})
        options = (sorted(slots[x].spec.dtypes, key=lambda each: each.itemsize) for x in leaders)
        for chosen in product(*options):
            dtypes = tuple(chosen[leaders.index(slot.leader)] for slot in slots)
            traces = list(all_traces(self.operator, replace(structure, dtypes=dtypes)))
            if any(each.refusal is None for each in traces):
                return traces
        return first


def _members(kind: Kind) -> Sequence[Kind]:
    return kind.kinds if isinstance(kind, Either) else [kind]


def _filled(kind: Kind, template: Any, samples: Sequence[Any], first: int) -> Any:
    values = iter([*samples[first:], *samples[:first]] * 16)
    return kind.map_numbers(template, "", lambda *_: next(values))


class _AnyCall(Case):
    """A call that may be invalid. It has no outputs for the limit to apply to."""

    @cached_property
    def extents(self) -> list[Extent]:
        tensors = zip(self.shapes, self.trace.structure.dtypes, strict=True)
        return [(shape, INT64_MAX // dtype.itemsize) for shape, dtype in tensors]


class Rule:
    """The rule at one structure, with one trace for each way through its `decide` calls."""

    def __init__(self, traces: Sequence[Trace]) -> None:
        self.traces, self.structure = traces, traces[0].structure
        self.operator: Operator = traces[0].operator
        self.any_call = _AnyCall(traces[0], {})
        self.names = [each.name for each in self.any_call.symbols]
        self.sizes = [size.name for shape in self.any_call.shapes for size in shape]
        signs = self.any_call.premises[: len(self.sizes)]
        self.premises: tuple[Expr, ...] = (*signs, *self.any_call.no_codes())

    @cached_property
    def ranges(self) -> tuple[Expr, ...]:
        return self.any_call.single_limits

    @cached_property
    def valid_calls(self) -> list[Case]:
        return [Case(trace, {}) for trace in self.traces if trace.refusal is None]

    def first_model(self) -> dict[str, int]:
        excluded = [each.args[1].p for each in self.premises[len(self.sizes) :]]
        return dict.fromkeys(self.names, max([0, *excluded]) + 1)

    def arguments(self, number: Callable[[Expr], Any]) -> tuple[list[list[Any]], dict[str, Any]]:
        """Fresh lists for a call, with `number(symbol)` for each symbol."""
        attrs = self.operator.signature.map_numbers(
            dict(self.structure.attributes), lambda _, x: number(x) if is_expression(x) else x
        )
        shapes = [[number(size) for size in shape] for shape in self.any_call.shapes]
        return shapes, {name: plain(value) for name, value in attrs.items()}

    def call(self, model: Mapping[str, int]) -> Call:
        return self.structure.call(self.operator.signature, {**self.traces[0].numbers, **model})
