"""What must hold for a second model to take the inputs of a first, and give outputs like its."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ....shapes import Requirement, ShapeError, Size, Unknown
from ....shapes.symbolic.nodes import TRUE, AtMost, Equal, Expr, names_in, symbol
from ..analysis import Analysis, Given, as_type
from ..files import StoredModel
from ..graph.ranges import INDICES_FIT, POSITIONS_FIT
from ..graph.values import Dim, Gap, OptionalInfo, SequenceInfo, TensorInfo, ValueInfo, names_of


@dataclass
class Claims:
    first: Analysis
    second: Analysis
    goals: list[Requirement] = field(default_factory=list)
    """The second model's requirements, and then that each size of its outputs is the first's."""
    doubts: list[Gap] = field(default_factory=list)
    """What no goal covers."""

    @classmethod
    def of(cls, first: Analysis, stored: StoredModel) -> "Claims":
        """Raises ShapeError if the models differ whatever sizes are still open."""
        _require_names(first, stored)
        try:
            second = Analysis(stored, Given(is_bound=first.given.is_bound, like=first))
        except ShapeError as error:
            raise ShapeError(f"the second model refuses them: {error}") from None
        state = second.state
        unsupported = (gap for gap in first.state.unchecked if gap.cause == "unsupported")
        goals, doubts = [*state.ledger.requirements, *state.unstated], [*state.unchecked]
        claims = cls(first, second, goals, [*doubts, *unsupported])
        types = {info.name: info.type for info in stored.proto.graph.output}
        for info in first.stored.proto.graph.output:
            label, one, other = (
                f"the output {info.name!r}",
                *(x.values[info.name] for x in (first, second)),
            )
            # Of a sequence of maps, only the length is inferred.
            are_maps = info.type.sequence_type.elem_type.HasField("map_type")
            if are_maps and isinstance(one, SequenceInfo) and isinstance(other, SequenceInfo):
                if info.type != types[info.name]:
                    claims.doubts.append(Gap("undeclared", label))
                claims._match_lengths(label, one, other)
            else:
                claims._match(label, one, other)
        return claims

    def hypotheses(self) -> list[Expr]:
        """Returns what is known wherever the first model runs."""
        state = self.first.state
        needs = [need.condition for need in (*state.ledger.requirements, *state.unstated)]
        sizes = [AtMost(0, symbol(name)) for name in state.symbols.inputs.values()]
        fresh = self.fresh_in([*needs, *(goal.condition for goal in self.goals)])
        return [*sizes, *needs, *map(self._meaning, sorted(fresh))]

    def fresh_in(self, expressions: Iterable[Expr]) -> set[str]:
        """Returns the fresh symbols that these use, directly or through what others stand for."""
        symbols, found = self.second.state.symbols, set[str]()
        names = [name for expression in expressions for name in names_in(expression)]
        for name in names:
            if name not in found and (name in symbols.sizes or name in symbols.opaque):
                found.add(name)
                names += names_in(self._meaning(name))
        return found

    def gap_of(self, goal: Requirement) -> Gap | None:
        """Returns why the inputs' sizes and small values do not settle a goal, if they do not."""
        symbols = self.second.state.symbols
        given = {name for names in self.elements().values() for name in names}
        names = sorted(self.fresh_in([goal.condition]) - symbols.formulas.keys() - given)
        gaps = [symbols.sizes.get(name) or symbols.opaque[name] for name in names]
        return min(gaps, key=lambda gap: gap.cause == "inexpressible", default=None)

    def is_lookup(self, goal: Requirement) -> bool:
        """Returns whether a goal only says that an index which values give must fit its axis."""
        symbols, gap = self.second.state.symbols, self.gap_of(goal)
        if goal.template not in (INDICES_FIT, POSITIONS_FIT) or not gap or gap.cause != "values":
            return False
        return self.fresh_in([goal.condition]) <= symbols.opaque.keys()

    def elements(self) -> dict[str, list[str]]:
        """Returns the symbol of each element of the small inputs, which both models share."""
        tensors = (x for x in self.first.arguments.items() if isinstance(x[1], TensorInfo))
        elements = {name: getattr(tensor, "elements", None) or () for name, tensor in tensors}
        return {name: [y for x in found for y in names_of(x)] for name, found in elements.items()}

    def _meaning(self, name: str) -> Expr:
        """Returns a fact that some value of a fresh symbol meets, whatever else is the case."""
        symbols = self.second.state.symbols
        if name in symbols.formulas:
            return Equal(symbol(name), symbols.formulas[name])
        gap = symbols.sizes.get(name)
        return TRUE if gap is None else Unknown(gap.symbol, gap.low, gap.high).if_possible

    def _match(self, label: str, one: ValueInfo, other: ValueInfo) -> None:
        if lost := [x for x in (one, other) if isinstance(x, TensorInfo) and not x.dtype]:
            self.doubts.append(lost[0].gap or Gap("undeclared", label))
        elif isinstance(one, TensorInfo) and isinstance(other, TensorInfo):
            self._match_tensors(label, one, other)
        elif isinstance(one, SequenceInfo) and isinstance(other, SequenceInfo):
            self._match_sequences(label, one, other)
        elif isinstance(one, OptionalInfo) and isinstance(other, OptionalInfo):
            if one.is_present is None or other.is_present is None:
                self.doubts.append(Gap("values", label))
            elif one.is_present != other.is_present:
                raise ShapeError(f"{label} is present in only one of the models")
            if one.is_present and other.is_present:
                self._match(label, one.inner, other.inner)
        elif lost := [x for x in (one, other) if isinstance(x, TensorInfo) and x.gap]:
            self.doubts.append(lost[0].gap or Gap("undeclared", label))
        else:
            raise ShapeError(f"{label} is of different kinds in the two models")

    def _match_tensors(self, label: str, one: TensorInfo, other: TensorInfo) -> None:
        pair = (one, self.first), (other, self.second)
        shown = [_shown(tensor, model) for tensor, model in pair]
        words = f"{label} is {shown[0]} in the first model, and {shown[1]} in the second"
        ranks = {len(tensor.shape) for tensor in (one, other) if tensor.shape is not None}
        if one.dtype != other.dtype or len(ranks) > 1:
            raise ShapeError(words)
        if one.shape is None or other.shape is None:
            self.doubts.append(one.gap or other.gap or Gap("undeclared", label))
        for sizes in zip(one.shape or (), other.shape or (), strict=False):
            self._match_sizes(words, *sizes)

    def _match_sequences(self, label: str, one: SequenceInfo, other: SequenceInfo) -> None:
        if one.dtype is None or other.dtype is None:
            self.doubts.append(Gap("undeclared", label))
        elif one.dtype != other.dtype:
            raise ShapeError(f"{label} holds {one.dtype}, and then {other.dtype}")
        self._match_lengths(label, one, other)
        if one.items is not None and other.items is not None:
            for position, items in enumerate(zip(one.items, other.items, strict=False)):
                self._match(f"item {position} of {label}", *items)
        elif one.item and other.item and None not in (*_sizes(one.item), *_sizes(other.item)):
            self._match(f"an item of {label}", one.item, other.item)
        else:
            self.doubts.append(one.gap or other.gap or Gap("values", label))

    def _match_lengths(self, label: str, one: SequenceInfo, other: SequenceInfo) -> None:
        words = f"{label} has the length {one.length}, and in the second model {other.length}"
        self._match_sizes(words, one.length, other.length)

    def _match_sizes(self, words: str, one: Dim, other: Dim) -> None:
        sizes = self.first.state.simplify(one), self.second.state.simplify(other)
        if (condition := (Size(sizes[0]) == sizes[1]).expression) is not TRUE:
            self.goals.append(Requirement(condition, words))


def _sizes(tensor: TensorInfo) -> Iterator[Dim | None]:
    yield from [None] if tensor.shape is None else tensor.shape


def _shown(tensor: TensorInfo, model: Analysis) -> str:
    return str(as_type(tensor, model.state.simplify) or tensor.dtype)


def _require_names(first: Analysis, stored: StoredModel) -> None:
    graph = stored.proto.graph
    inputs, outputs = ({info.name for info in infos} for infos in (graph.input, graph.output))
    needed = inputs - {tensor.name for tensor in graph.initializer}
    missing = {info.name for info in first.stored.proto.graph.output} - outputs
    for words, names in (
        ("has no input", first.arguments.keys() - inputs),
        ("also needs the input", needed - first.arguments.keys()),
        ("has no output", missing),
    ):
        if names:
            raise ShapeError(f"the second model {words} {', '.join(map(repr, sorted(names)))}")
