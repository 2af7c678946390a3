"""Shape inference for a whole model."""

import operator
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import onnx

from ...shapes import Requirement, ShapeError, Size, TensorType
from ...shapes.symbolic.evaluate import holds
from ...shapes.symbolic.nodes import TRUE, names_in
from ..ledger import essential
from .annotation import annotated
from .files import StoredModel
from .graph.protos import Dimension, from_type
from .graph.state import State
from .graph.symbols import Symbols
from .graph.values import FLOATS, NO_CODE, Assumption, Dim, Gap, TensorInfo, ValueInfo, names_of
from .graph.walker import Frame, MalformedGraph, Walker, opsets_of
from .nearest import nearest


class ModelInference:
    """The shapes of a model's tensors, and what it requires of its inputs. See `infer_model`."""

    def __init__(
        self, stored: StoredModel, bound: Mapping[str, int], fed: Collection[str] = ()
    ) -> None:
        """`fed` names inputs that are not taken to keep their defaults."""
        source = self._source = stored.proto
        self._stored, self._bound = stored, bound
        graph = source.graph
        constants = {tensor.name for tensor in graph.initializer}.difference(fed)
        self._inputs = [info for info in graph.input if info.name not in constants]
        types = (x for info in self._inputs for x in (info.type.optional_type.elem_type, info.type))
        symbols = Symbols(dim.dim_param for x in types for dim in x.tensor_type.shape.dim)
        self._state = State(symbols, bound)
        self._values = {info.name: self._declared(info) for info in self._inputs}
        functions = {(body.domain, body.name, body.overload): body for body in source.functions}
        self._walker = Walker(functions)
        try:
            frame = Frame(self._state, self._values, opsets_of(source.opset_import))
            self._walker.run_graph(graph, frame, self._values)
        except MalformedGraph as error:
            raise ShapeError(str(error)) from None
        self._state.memo.clear()

    @cached_property
    def model(self) -> onnx.ModelProto:
        """A copy of the model, with `value_info` and the shapes of its outputs filled in."""
        return self._annotated().whole()

    @cached_property
    def types(self) -> dict[str, TensorType | None]:
        """Each value of the main graph: None unless it is a tensor of known rank and dtype."""
        convert = cache(partial(_as_type, simplify=self._state.simplify))
        return {name: convert(value) for name, value in self._values.items() if name}

    @property
    def nodes(self) -> Sequence[onnx.NodeProto]:
        """Those of the main graph, as they were given. Unlike `model`, this copies no weights."""
        return list(self._source.graph.node)

    @property
    def inputs(self) -> dict[str, TensorType | None]:
        return {info.name: _as_type(self._values[info.name], lambda x: x) for info in self._inputs}

    @property
    def outputs(self) -> dict[str, TensorType | None]:
        return {info.name: self.types[info.name] for info in self._source.graph.output}

    @cached_property
    def requires(self) -> tuple[Requirement, ...]:
        """The conditions on the inputs' sizes, each with the node that needs it as its `origin`."""
        return essential(self._stated, frozenset(self._state.symbols.inputs.values()))

    @cached_property
    def assumes(self) -> tuple[Assumption, ...]:
        """What the formulas and the requirements rely on, though the model does not need it."""
        noted, sizes = self._state.assumptions.values(), self._state.symbols.inputs.values()
        in_words = [assumption for assumption in noted if assumption.condition is TRUE]
        on_sizes = [assumption for assumption in noted if assumption.condition is not TRUE]
        # Once each way, since `essential` only drops what later conditions imply.
        strongest = essential([*reversed(on_sizes)], frozenset(sizes))[::-1]
        kept = essential([*strongest, *self._stated], frozenset(sizes)) if on_sizes else ()
        codes = (x for x in strongest if x.template == NO_CODE)
        found = dict.fromkeys(x for x in (*kept, *codes) if isinstance(x, Assumption))
        return (*found, *in_words, *self._defaults())

    @cached_property
    def unknowns(self) -> tuple[Gap, ...]:
        """The fresh symbols in `types`, and the places at which even a rank was lost."""
        sizes = self._state.symbols.sizes
        shapes = {tensor.shape for tensor in self.types.values() if tensor}
        used = {name for shape in shapes for size in shape for name in names_in(size)}
        found = []
        for name in reversed(sizes):
            if name in used:
                found.append(sizes[name])
                used |= names_of(sizes[name].low) | names_of(sizes[name].high)
        tensors = (value for value in self._values.values() if isinstance(value, TensorInfo))
        return (*reversed(found), *dict.fromkeys(tensor.gap for tensor in tensors if tensor.gap))

    @property
    def symbols(self) -> tuple[str, ...]:
        """The sizes of the inputs that are still open, by the names that `bind` takes."""
        names = self._state.symbols.inputs.items()
        return tuple(theirs for theirs, ours in names if ours not in self._bound)

    @property
    def aliases(self) -> dict[str, str]:
        """For each symbol of the model that is no identifier, its name inside formulas."""
        names = self._state.symbols.inputs.items()
        return {theirs: ours for theirs, ours in names if theirs != ours}

    def bind(self, values: Mapping[Any, Any]) -> "ModelInference":
        """Returns the same with numbers for some symbols, or raises ShapeError to refuse them."""
        sizes = self._own(values)
        infer = partial(ModelInference, self._stored, {**self._bound, **sizes})

        def is_broken(stated: Requirement) -> bool:
            return names_in(stated.condition) <= sizes.keys() and not holds(stated.condition, sizes)

        # For empty inputs, and outside the assumptions, a requirement may be too strict.
        needs = () if 0 in sizes.values() else (*self.requires, *self._stated)
        if (need := next(filter(is_broken, needs), None)) is None:
            return infer()
        if any(map(is_broken, self._state.assumptions.values())):
            with suppress(ShapeError):
                return infer()
        given = ", ".join(f"{name} = {sizes[name]}" for name in sorted(names_in(need.condition)))
        raise ShapeError(f"{need.origin} requires {need}, but {given}", need.template)

    def example(self, near: Mapping[Any, Any] | None = None) -> dict[str, int] | None:
        """Returns the sizes nearest to these that meet the requirements, or else None."""
        names, given = self._state.symbols.inputs, self._own(near or {})
        wanted = {names[name]: given.get(names[name], 1) for name in self.symbols}
        found = nearest([need.condition for need in self.requires], wanted, frozenset(given))
        return None if found is None else {name: found[names[name]] for name in self.symbols}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes `model`, and beside it the weight files of a model that was read from a path."""
        # `model` is a copy of the weights, so it is used only if the caller may have edited it.
        is_made = "model" in vars(self)
        stored = StoredModel(self.model, self._stored.folder) if is_made else self._annotated()
        stored.write(Path(path))

    def _annotated(self) -> StoredModel:
        proto = annotated(self._source, self._walker.graphs, self._state, self.assumes)
        return replace(self._stored, proto=proto)

    @cached_property
    def _stated(self) -> list[Requirement]:
        symbols, stated = self._state.symbols, self._state.ledger.requirements
        return [need for need in stated if not symbols.has_fresh([need.condition])]

    def _defaults(self) -> Iterator[Assumption]:
        """Yields the inputs whose defaults matter. A caller may override those since IR 4."""
        floats: list[str] = []
        others: list[str] = []
        free = {info.name for info in self._inputs}
        for info in self._source.graph.input if self._source.ir_version >= 4 else ():
            default = self._values[info.name]
            if info.name not in free and isinstance(default, TensorInfo):
                sizes = tuple(dim.dim_value for dim in info.type.tensor_type.shape.dim)
                if default.elements is not None or sizes != default.shape:
                    (floats if default.dtype in FLOATS else others).append(info.name)
        # Small floats are mostly biases, which must not be blamed for a list of sizes.
        for names in filter(None, (others, floats)):
            other = ModelInference(self._stored, self._bound, names)
            if (other.types, other.requires) != (self.types, self.requires):
                for name in names:
                    yield Assumption(
                        TRUE, f"{name!r} keeps its default", origin=f"the input {name!r}"
                    )

    def _declared(self, given: onnx.ValueInfoProto) -> ValueInfo:
        def size(axis: int, dim: Dimension) -> Dim:
            found = self._state.symbols.of_input(given.name, axis, dim)
            if isinstance(found, int):
                return found
            self._state.ledger.facts.declare(found.name)
            return self._bound.get(found.name, found)

        value = from_type(given.type, size, Gap("undeclared", f"the input {given.name!r}"))
        return self._state.completed(value, Gap("values", f"the input {given.name!r}"))

    def _own(self, values: Mapping[Any, Any]) -> dict[str, int]:
        """Returns the sizes that are given for our symbols, by our names."""
        symbols, found = self._state.symbols, {}
        known = {*symbols.inputs.values(), *symbols.sizes}
        for key, value in values.items():
            if (name := symbols.inputs.get(str(key), str(key))) in known - self._bound.keys():
                try:
                    found[name] = operator.index(value)
                except TypeError:
                    raise ShapeError(f"the size {key} must be an integer, not {value!r}") from None
                if not 0 <= found[name] < 2**63:
                    raise ShapeError(f"the size {key} must be >= 0 and fit int64, not {value}")
        return found


def infer_model(model: onnx.ModelProto | str | os.PathLike[str]) -> ModelInference:
    """Infers the shape of every tensor of a model, as formulas in the sizes of its inputs.

    Raises ShapeError, naming the node, if no input sizes could make the model run.
    """
    if isinstance(model, onnx.ModelProto):
        return ModelInference(StoredModel(model), {})
    if not isinstance(model, str | os.PathLike):
        raise ShapeError(f"expected a ModelProto or a path, got a {type(model).__name__}")
    return ModelInference(StoredModel.read(Path(model)), {})


def _as_type(value: ValueInfo, simplify: Any) -> TensorType | None:
    if not isinstance(value, TensorInfo) or value.shape is None or not value.dtype:
        return None
    shape = tuple(Size(simplify(size)).expression for size in value.shape)
    return TensorType.unchecked(shape, value.dtype, None, ())
