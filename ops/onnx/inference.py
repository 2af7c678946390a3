"""Shape inference for a whole model."""

import operator
import os
from collections.abc import Mapping
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import onnx
from onnx import helper

from ...shapes import DType, Requirement, ShapeError, Size, TensorType
from ...shapes.symbolic.evaluate import holds
from ...shapes.symbolic.nodes import Expr, names_in, number
from ..ledger import essential
from .annotation import annotated
from .files import read_model, write_model
from .graph.protos import Dimension, from_type
from .graph.state import State
from .graph.symbols import Symbols
from .graph.values import Dense, Dim, Gap, Value
from .graph.walker import Malformed, Place, Walker, opsets_of
from .nearest import nearest


class ModelInference:
    """The shapes of a model's tensors, and what it requires of its inputs. See `infer_model`."""

    def __init__(
        self, source: onnx.ModelProto, folder: Path | None, bound: Mapping[str, int]
    ) -> None:
        self._source, self._folder, self._bound = source, folder, bound
        graph = source.graph
        constants = {each.name for each in graph.initializer}
        self._inputs = [each for each in graph.input if each.name not in constants]
        tensors = (
            (x.type.optional_type.elem_type.tensor_type, x.type.tensor_type) for x in self._inputs
        )
        symbols = Symbols(dim.dim_param for pair in tensors for x in pair for dim in x.shape.dim)
        self._state = State(symbols, bound)
        self._values: dict[str, Value] = {each.name: self._declared(each) for each in self._inputs}
        functions = {(each.domain, each.name, each.overload): each for each in source.functions}
        self._walker = Walker(self._state, functions)
        try:
            place = Place(self._values, opsets_of(source.opset_import))
            self._walker.run_graph(graph, place, self._values)
        except Malformed as error:
            raise ShapeError(str(error)) from None
        self._walker.memo.clear()

    @cached_property
    def model(self) -> onnx.ModelProto:
        """A copy of the model, with `value_info` and the shapes of its outputs filled in."""
        return annotated(self._source, self._walker.graphs, self._state)

    @cached_property
    def types(self) -> dict[str, TensorType | None]:
        """Each value of the main graph: None unless it is a tensor of known rank and dtype."""
        convert = cache(partial(_as_type, simplify=self._state.simplify))
        return {name: convert(value) for name, value in self._values.items() if name}

    @property
    def inputs(self) -> dict[str, TensorType | None]:
        return {each.name: _as_type(self._values[each.name], lambda x: x) for each in self._inputs}

    @property
    def outputs(self) -> dict[str, TensorType | None]:
        return {each.name: self.types[each.name] for each in self._source.graph.output}

    @cached_property
    def requires(self) -> tuple[Requirement, ...]:
        """The conditions on the inputs' sizes, each with the node that needs it as its `origin`."""
        return essential(self._stated, frozenset(self._state.symbols.inputs.values()))

    @cached_property
    def unknowns(self) -> tuple[Gap, ...]:
        """The fresh symbols in `types`, and the places at which even a rank was lost."""
        sizes = self._state.symbols.sizes
        shapes = {each.shape for each in self.types.values() if each}
        used = {name for shape in shapes for size in shape for name in names_in(size)}
        found = []
        for name in reversed(sizes):
            if name in used:
                found.append(sizes[name])
                used.update(
                    *(names_in(x) for x in (sizes[name].low, sizes[name].high) if x is not None)
                )
        tensors = (each for each in self._values.values() if isinstance(each, Dense))
        return (*reversed(found), *dict.fromkeys(each.gap for each in tensors if each.gap))

    @property
    def symbols(self) -> tuple[str, ...]:
        """The sizes of the inputs that are still open, by the names that `bind` takes."""
        names = self._state.symbols.inputs.items()
        return tuple(theirs for theirs, ours in names if ours not in self._bound)

    @property
    def aliases(self) -> dict[str, str]:
        """For each symbol of the model that is no identifier, its name inside formulas."""
        return {
            theirs: ours for theirs, ours in self._state.symbols.inputs.items() if theirs != ours
        }

    def bind(self, values: Mapping[Any, Any]) -> "ModelInference":
        """The same with numbers for some symbols. Raises ShapeError if the model refuses them."""
        sizes = self._own(values)
        # The requirements make no exception for empty inputs, so those are left to the nodes.
        if 0 not in sizes.values():
            numbers = {name: number(size) for name, size in sizes.items()}
            for stated in (*self.requires, *self._stated):
                if names_in(stated.condition) <= sizes.keys() and not holds(
                    stated.condition, sizes
                ):
                    raise self._refusal(stated, numbers)
        return ModelInference(self._source, self._folder, {**self._bound, **sizes})

    def example(self, near: Mapping[Any, Any] | None = None) -> dict[str, int] | None:
        """Sizes that meet the requirements, as close as can be to these; None if none is found."""
        names, given = self._state.symbols.inputs, self._own(near or {})
        wanted = {names[each]: given.get(names[each], 1) for each in self.symbols}
        found = nearest([each.condition for each in self.requires], wanted, frozenset(given))
        return None if found is None else {each: found[names[each]] for each in self.symbols}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `model`, and beside it the weight files of a model that was read from a path."""
        write_model(self.model, Path(path), self._folder)

    @cached_property
    def _stated(self) -> list[Requirement]:
        symbols, stated = self._state.symbols, self._state.ledger.requirements
        return [each for each in stated if not symbols.any_since(0, names_in(each.condition))]

    def _declared(self, given: onnx.ValueInfoProto) -> Value:
        def size(axis: int, dim: Dimension) -> Dim:
            found = self._state.symbols.of_input(given.name, axis, dim)
            if isinstance(found, int):
                return found
            self._state.ledger.facts.declare(found.name)
            return self._bound.get(found.name, found)

        value = from_type(given.type, size, Gap("undeclared", f"the input {given.name!r}"))
        return self._state.completed(value, Gap("values", f"the input {given.name!r}"))

    def _own(self, values: Mapping[Any, Any]) -> dict[str, int]:
        """The sizes that are given for our symbols, by our names."""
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

    def _refusal(self, failed: Requirement, numbers: Mapping[str, Expr]) -> ShapeError:
        given = ", ".join(f"{x} = {numbers[x]}" for x in sorted(names_in(failed.condition)))
        return ShapeError(f"{failed.origin} requires {failed}, but {given}", failed.template)


def infer_model(model: onnx.ModelProto | str | os.PathLike[str]) -> ModelInference:
    """Infer the shape of every tensor of a model, as formulas in the sizes of its inputs.

    Raises ShapeError, naming the node, if no input sizes could make the model run.
    """
    if isinstance(model, onnx.ModelProto):
        return ModelInference(model, None, {})
    if not isinstance(model, str | os.PathLike):
        raise ShapeError(f"expected a ModelProto or a path, got a {type(model).__name__}")
    return ModelInference(read_model(Path(model)), Path(model).absolute().parent, {})


def _as_type(value: Value, simplify: Any) -> TensorType | None:
    if not isinstance(value, Dense) or value.shape is None or not value.element:
        return None
    shape = tuple(Size(simplify(size)).expression for size in value.shape)
    dtype = DType(helper.tensor_dtype_to_np_dtype(value.element))
    return TensorType.unchecked(shape, dtype, None, ())
