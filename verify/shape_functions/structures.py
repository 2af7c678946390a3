"""The operator's side of the comparison: its rule at each structure, valid or not."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import cycle, groupby, product
from typing import Any

from ...ops import AxesOf, Integers, Kind, Real, Site
from ...ops.calls import Call, Structure
from ...ops.declaration.layouts import Notation
from ...ops.declaration.signature import Arity
from ...ops.tracing import Trace
from ...shapes import ShapeError
from ...shapes.symbolic.nodes import Expr, conjuncts, is_expression, negate
from ..exploration import Inputs
from ..exploration.monitor import Arguments
from ..exploration.solving import is_excluded
from ..proofs.cases import ProofCase, dtype_variants
from ..proofs.goals import Goal
from ..proofs.solving import Decision, decide
from ..scopes.domain import Domain
from ..scopes.modes import may_be_valid

FACTORS = (4, 2, 3, 1, 16)
"""The function gets a layout as a string, so its factors cannot be symbolic."""
_HIGHEST_RANK = 6


class WideDomain(Domain):
    """It has invalid structures too, and lists of one entry more than any shape has."""

    @classmethod
    def around(cls, domain: Domain) -> "WideDomain":
        """Raises the bound on ranks if no call is valid within it, as with a pinned `NCHW`."""
        for name, number in domain.pinned_numbers().items():
            if is_expression(number):
                raise ShapeError(f"{name} must be pinned to a number, not `{number}`")
        for bound in range(domain.max_rank, _HIGHEST_RANK + 1):
            wider = cls(domain.operator, bound, domain.dtypes, domain.pins)
            if any(may_be_valid(domain.operator, found) for _, found in wider._pinned_structures()):
                return wider
        return cls(domain.operator, domain.max_rank, domain.dtypes, domain.pins)

    def limits(self) -> list[str]:
        kinds = [kind for _, kind in self._free_kinds]
        # Lists of any length are named by `Domain`, and one of axes can be too long as well.
        has_lists = not self._lists and any(isinstance(x, Integers | AxesOf) for x in kinds)
        lists = [f"lists of <= {self.max_rank} entries"] * has_lists
        leaders = dict.fromkeys(self._followers.values())
        lists += [f"lists as long as {x}, unless that is 0, 1, ... or one axis" for x in leaders]
        limits = Domain(self.operator, self.max_rank + 1, pins=self.pins).limits()
        sampled = [limit.partition(", with any ")[0] for limit in limits]
        factors = [f"sample numbers from {sorted(FACTORS)} in layouts"]
        floats = ["sample floats"] * any(isinstance(kind, Real) for kind in kinds)
        return [*lists, *sampled, *factors * any(isinstance(x, Notation) for x in kinds), *floats]

    def scope(self) -> str:
        bound = self.max_rank
        return super().scope().replace(f"of <= {bound} entries", f"of <= {bound + 1} entries")

    def smallest_first(self) -> Iterator[tuple[int, Structure]]:
        """Yields each structure, with the lowest `max_rank` that reaches it."""
        seen = set()
        for bound in sorted({*range(self.max_rank + 1), *filter(None, self.mode_ranks.values())}):
            needy = {mode for mode, rank in self.mode_ranks.items() if rank == bound}
            for structure, filled in replace(self, max_rank=bound)._pinned_structures(wide=True):
                is_wanted = bound <= self.max_rank or needy & self.modes_of(structure)
                key = filled, *(type(value) for _, value in filled.attributes)  # True equals 1.0
                if is_wanted and key not in seen:
                    seen.add(key)
                    yield bound, filled

    def typings(self, structure: Structure) -> tuple[list["TracedRule"], bool]:
        """Returns the rule at the dtypes that it tells apart, and whether it refuses any outright.

        The function is not given dtypes, so it is not to blame for accepting those.
        """
        found, refused = list[TracedRule](), None
        for _, traces in groupby(dtype_variants(self, structure), lambda trace: trace.structure):
            rule = TracedRule(list(traces))
            if not rule.valid_cases:
                refused = refused or rule
            elif not any(earlier.stands_for(rule) for earlier in found):
                found.append(rule)
        return found or list(filter(None, [refused])), bool(found and refused)

    @cached_property
    def _free_kinds(self) -> list[tuple[str, Kind]]:
        free = (pair for pair in self.signature.attributes.items() if pair[0] not in self.pins)
        return [(name, kind) for name, attribute in free for kind in attribute.kind.members]

    @cached_property
    def _followers(self) -> dict[str, str]:
        """The lists that have an entry for each of some axes, with the name of those axes."""
        lists = ((name, kind) for name, kind in self._free_kinds if isinstance(kind, Integers))
        return {name: x.follows for name, x in lists if x.follows and x.follows not in self.pins}

    def _at(self, arity: Arity, site: Site) -> Iterator[Structure]:
        return super()._at(arity, replace(site, bound=site.bound + site.wide))

    def _attributes(self, site: Site, names: list[str]) -> Iterator[Mapping[str, Any]]:
        """Each list of axes with each set of other lengths would make millions of structures."""
        for name, leader in self._followers.items():
            axes, value = site.attrs.get(leader) or (), site.attrs.get(name)
            if name in site.attrs and len(axes) > 1 and axes != tuple(range(len(axes))):
                is_default = value == self.signature.attributes[name].default
                if not is_default and len(value or ()) != len(axes):
                    return iter(())
        return super()._attributes(site, names)

    def _pinned_structures(self, wide: bool = False) -> Iterator[tuple[Structure, Structure]]:
        for structure in self._bounded(wide):
            for values in product(*(self._values(*pair) for pair in structure.attributes)):
                attributes = tuple(zip(self.signature.attributes, values, strict=True))
                yield structure, replace(structure, attributes=attributes)

    def _values(self, name: str, template: Any) -> list[Any]:
        """Returns an attribute as the function gets it: only its integers stay symbols."""
        if name in self.pins or template is None:
            return [self.pins.get(name)]
        kind = self.signature.attributes[name].kind.member(template)
        if isinstance(kind, Real):
            return [*kind.valid_examples, *map(float, kind.examples)]
        if isinstance(kind, Notation):
            rotations = (FACTORS[first:] + FACTORS[:first] for first in range(len(FACTORS)))
            return [_filled(kind, template, numbers) for numbers in (*rotations, (2,))]
        return [template]


def _filled(kind: Kind, template: Any, samples: Sequence[int]) -> Any:
    numbers = cycle(samples)
    return kind.map_numbers(template, "", lambda *_: next(numbers))


class TracedRule:
    """The rule at one structure, with one trace for each way through its `decide` calls."""

    def __init__(self, traces: Sequence[Trace]) -> None:
        self.traces, self.structure, self.operator = traces, traces[0].structure, traces[0].operator
        self.valid_cases = [ProofCase(trace, {}) for trace in traces if trace.refusal is None]

    @cached_property
    def any_call(self) -> ProofCase:
        """A call that may be invalid, and so has no outputs for the limit to apply to."""
        case = ProofCase(self.traces[0], {})
        case.outputs = ()
        return case

    @cached_property
    def sizes(self) -> list[str]:
        return [size.name for shape in self.any_call.shapes for size in shape]

    @cached_property
    def inputs(self) -> Inputs:
        case = self.any_call
        names = [symbol.name for symbol in case.symbols]
        premises = (*self.traces[0].recording.premises, *case.exclusions)
        return Inputs(
            names, lambda x: arguments_of(self.call(x)), premises, case.single_limits, self._entails
        )

    def call(self, numbers: Mapping[str, Any]) -> Call:
        return self.structure.call(self.operator.signature, {**self.traces[0].numbers, **numbers})

    def stands_for(self, other: "TracedRule") -> bool:
        """Returns whether it says the same of sizes, and has no lower limit on any."""
        pairs = zip(self.valid_cases, other.valid_cases, strict=True)
        limits = (x for one, two in pairs for x in zip(one.extents, two.extents, strict=True))
        return self._formulas == other._formulas and all(x[1] >= y[1] for x, y in limits)

    @cached_property
    def _formulas(self) -> list[object]:
        return [
            (x.premises, x.requirements, type(x.result), [output.shape for output in x.outputs])
            for x in self.traces
        ]

    def _entails(self, claim: Expr, given: tuple[Expr, ...]) -> bool:
        return settle(claim, given, self.any_call, patient=False).status == "proved"


def arguments_of(call: Call) -> Arguments:
    return call.arguments(map(list, call.shapes)), call.plain_attrs


def settle(claim: Expr, given: tuple[Expr, ...], case: ProofCase, patient: bool) -> Decision:
    """Returns whether a claim holds for all calls within the limit, and if not where it fails."""
    if all(is_excluded(negate(part), given) for part in conjuncts(claim)):
        return Decision("proved")
    return decide(Goal(claim, given), case, patient)
