"""One walk over a model, and what it found."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any

from ...shapes import Requirement, ShapeError, Size, TensorType
from ...shapes.symbolic.facts import Facts
from ...shapes.symbolic.nodes import TRUE
from ..ledger import essential
from .files import StoredModel
from .graph.state import Notes, State
from .graph.symbols import Symbols
from .graph.values import FLOATS, NO_CODE, Assumption, Dim, Gap, TensorInfo, ValueInfo
from .graph.walker import Frame, MalformedGraph, Walker, opsets_of
from .inputs import as_declared, require_fit
from .requirements import plainly, readable


@dataclass(frozen=True)
class Given:
    """What a walk starts from, beyond what the model declares."""

    sizes: Mapping[str, int] = field(default_factory=dict)
    """By our names."""
    constants: Mapping[str, TensorInfo] = field(default_factory=dict)
    """The inputs whose values are known."""
    is_bound: bool = False
    fed: frozenset[str] = frozenset()
    """Inputs that are not taken to keep their defaults."""
    like: "Analysis | None" = None
    """Another model, whose inputs this one gets."""


class Analysis:
    state: State
    arguments: dict[str, ValueInfo]
    """The inputs that a caller gives."""

    def __init__(self, stored: StoredModel, given: Given) -> None:
        """Raises ShapeError if no inputs would do, and MalformedGraph if it is no graph at all."""
        self.stored, self.given = stored, given
        source, graph = stored.proto, stored.proto.graph
        theirs = given.like.arguments if given.like else {}
        defaults = {tensor.name for tensor in graph.initializer}
        free = [x for x in graph.input if x.name not in defaults - given.fed]
        types = (x for info in free for x in (info.type.optional_type.elem_type, info.type))
        symbols = Symbols(dim.dim_param for x in types for dim in x.tensor_type.shape.dim)
        symbols = given.like.state.symbols.copy() if given.like else symbols
        self.state = State(symbols, given.sizes, Notes(given.is_bound))
        self.state.ledger.facts = Facts(symbols.inputs.values())
        own = {x.name: as_declared(self.state, x) for x in free if x.name not in theirs}
        seen: dict[str, Dim] = {}
        for info in (info for info in graph.input if info.name in theirs):
            require_fit(self.state, info, theirs[info.name], seen)
        known = {**own, **theirs, **given.constants}
        self.arguments = {x.name: known[x.name] for x in graph.input if x.name in known}
        self.values = dict(self.arguments)
        self.walker = Walker({(x.domain, x.name, x.overload): x for x in source.functions})
        frame = Frame(self.state, self.values, opsets_of(source.opset_import))
        self.walker.run_graph(graph, frame, self.values)
        self.state.memo.clear()

    @cached_property
    def types(self) -> dict[str, TensorType | None]:
        """Each value of the main graph: None unless it is a tensor of known rank and dtype."""
        convert = cache(partial(as_type, simplify=self.state.simplify))
        return {name: convert(value) for name, value in self.values.items() if name}

    @cached_property
    def requires(self) -> tuple[Requirement, ...]:
        """The conditions on the inputs' sizes, each with the node that needs it as its `origin`."""
        return readable(self.stated, frozenset(self.state.symbols.inputs.values()))

    @cached_property
    def incomplete(self) -> tuple[Gap, ...]:
        """Why the model may refuse sizes that meet `requires`, whatever the values."""
        state = self.state
        needs = (x for x in state.ledger.requirements if state.symbols.has_fresh([x.condition]))
        gaps = (state.symbols.gap_in([x.condition], x.origin) for x in (*needs, *state.unstated))
        return tuple(
            gap for gap in dict.fromkeys([*state.unchecked, *gaps]) if gap.cause != "values"
        )

    @cached_property
    def assumes(self) -> tuple[Assumption, ...]:
        """What the formulas and the requirements rely on, though the model does not need it."""
        noted, sizes = self.state.notes.assumptions.values(), self.state.symbols.inputs.values()
        in_words = [assumption for assumption in noted if assumption.condition is TRUE]
        on_sizes = [assumption for assumption in noted if assumption.condition is not TRUE]
        # Once each way, since `essential` only drops what later conditions imply.
        strongest = essential([*reversed(on_sizes)], frozenset(sizes))[::-1]
        kept = essential([*strongest, *self.stated], frozenset(sizes)) if on_sizes else ()
        codes = (x for x in strongest if x.template == NO_CODE)
        facts, found = Facts(sizes), (x for x in (*kept, *codes) if isinstance(x, Assumption))
        plain = dict.fromkeys(part for assumption in found for part in plainly(assumption, facts))
        return (*plain, *in_words, *self._defaults(), *self.constant_assumptions)

    @cached_property
    def stated(self) -> list[Requirement]:
        """The requirements on the inputs' sizes, as the nodes stated them."""
        symbols, stated = self.state.symbols, self.state.ledger.requirements
        return [need for need in stated if not symbols.has_fresh([need.condition])]

    @cached_property
    def constant_assumptions(self) -> list[Assumption]:
        """That each input which was bound has that value."""
        values = {name: list(x.elements or ()) for name, x in self.given.constants.items()}
        shown = {name: value[0] if len(value) == 1 else value for name, value in values.items()}
        return [
            Assumption(TRUE, f"{x!r} holds {shown[x]}", origin=f"the input {x!r}") for x in shown
        ]

    def _defaults(self) -> Iterator[Assumption]:
        """Yields the inputs whose defaults matter. A caller may override those since IR 4."""
        floats: list[str] = []
        others: list[str] = []
        source = self.stored.proto
        for info in source.graph.input if source.ir_version >= 4 else ():
            default = self.values[info.name]
            if info.name not in self.arguments and isinstance(default, TensorInfo):
                sizes = tuple(dim.dim_value for dim in info.type.tensor_type.shape.dim)
                if default.elements is not None or sizes != default.shape:
                    (floats if default.dtype in FLOATS else others).append(info.name)
        # Small floats are mostly biases, which must not be blamed for a list of sizes.
        for names in filter(None, (others, floats)):
            other = Analysis(self.stored, replace(self.given, fed=frozenset(names)))
            if (other.types, other.requires) != (self.types, self.requires):
                for name in names:
                    yield Assumption(
                        TRUE, f"{name!r} keeps its default", origin=f"the input {name!r}"
                    )


def as_type(value: ValueInfo, simplify: Any = lambda size: size) -> TensorType | None:
    if not isinstance(value, TensorInfo) or value.shape is None or not value.dtype:
        return None
    shape = tuple(Size(simplify(size)).expression for size in value.shape)
    return TensorType.unchecked(shape, value.dtype, None, ())


@contextmanager
def refusing_malformed(prefix: str = "") -> Iterator[None]:
    try:
        yield
    except MalformedGraph as error:
        raise ShapeError(f"{prefix}{error}") from None
