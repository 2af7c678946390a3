"""Shape inference for a whole model."""

import operator
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import onnx

from ...shapes import Requirement, ShapeError, TensorType
from ...shapes.symbolic.evaluate import holds
from ...shapes.symbolic.nodes import names_in
from .analysis import Analysis, Given, as_type, refusing_malformed
from .annotation import annotated
from .files import StoredModel
from .graph.values import Gap, TensorInfo, names_of
from .inputs import as_constant
from .nearest import nearest

Model = onnx.ModelProto | str | os.PathLike[str]


class ModelInference(Analysis):
    """The shapes of a model's tensors, and what it requires of its inputs. See `infer_model`."""

    @cached_property
    def model(self) -> onnx.ModelProto:
        """A copy of the model, with `value_info` and the shapes of its outputs filled in."""
        return self._annotated().whole()

    @property
    def nodes(self) -> Sequence[onnx.NodeProto]:
        """Those of the main graph, as they were given. Unlike `model`, this copies no weights."""
        return list(self.stored.proto.graph.node)

    @property
    def inputs(self) -> dict[str, TensorType | None]:
        return {name: as_type(value) for name, value in self.arguments.items()}

    @property
    def outputs(self) -> dict[str, TensorType | None]:
        return {info.name: self.types[info.name] for info in self.stored.proto.graph.output}

    @cached_property
    def unknowns(self) -> tuple[Gap, ...]:
        """The fresh symbols in `types`, and the places at which even a rank was lost."""
        sizes = self.state.symbols.sizes
        shapes = {tensor.shape for tensor in self.types.values() if tensor}
        used = {name for shape in shapes for size in shape for name in names_in(size)}
        found = []
        for name in reversed(sizes):
            if name in used:
                found.append(sizes[name])
                used |= names_of(sizes[name].low) | names_of(sizes[name].high)
        tensors = (value for value in self.values.values() if isinstance(value, TensorInfo))
        return (*reversed(found), *dict.fromkeys(tensor.gap for tensor in tensors if tensor.gap))

    @property
    def symbols(self) -> tuple[str, ...]:
        """The sizes of the inputs that are still open, by the names that `bind` takes."""
        names = self.state.symbols.inputs.items()
        return tuple(theirs for theirs, ours in names if ours not in self.given.sizes)

    @property
    def aliases(self) -> dict[str, str]:
        """For each symbol of the model that is no identifier, its name inside formulas."""
        names = self.state.symbols.inputs.items()
        return {theirs: ours for theirs, ours in names if theirs != ours}

    def exact_count(self) -> tuple[int, int]:
        """Returns how many of the tensors that nodes compute are exact, and their number."""
        names = [name for node in self.nodes for name in node.output if name]
        tensors = [self.types[name] for name in names if isinstance(self.values[name], TensorInfo)]
        exact = sum(x is not None and not self.state.symbols.has_fresh(x.shape) for x in tensors)
        return exact, len(tensors)

    @refusing_malformed()
    def bind(self, values: Mapping[Any, Any]) -> "ModelInference":
        """Returns the same with numbers for some symbols, or raises ShapeError to refuse them.

        A name that is no symbol, but an input, gives that input's value.
        """
        sizes, constants = self._own(values), dict(self.given.constants)
        symbols = self.state.symbols
        for info in self.stored.proto.graph.input:
            if info.name in values and info.name not in {*symbols.inputs, *constants}:
                constants[info.name] = as_constant(info, values[info.name])
                sizes = self._with_sizes_of(info.name, constants[info.name], sizes)
        bound = {**self.given.sizes, **sizes}
        infer = partial(ModelInference, self.stored, Given(bound, constants, is_bound=True))

        def is_broken(stated: Requirement) -> bool:
            return names_in(stated.condition) <= sizes.keys() and not holds(stated.condition, sizes)

        # For empty inputs, and outside the assumptions, a requirement may be too strict.
        needs = () if 0 in sizes.values() else (*self.requires, *self.stated)
        if (need := next(filter(is_broken, needs), None)) is None:
            return infer()
        if any(map(is_broken, self.state.notes.assumptions.values())):
            with suppress(ShapeError):
                return infer()
        given = ", ".join(f"{name} = {sizes[name]}" for name in sorted(names_in(need.condition)))
        raise ShapeError(f"{need.origin} requires {need}, but {given}", need.template)

    def example(self, near: Mapping[Any, Any] | None = None) -> dict[str, int] | None:
        """Returns the sizes nearest to these that meet the requirements, or else None."""
        names, given = self.state.symbols.inputs, self._own(near or {})
        wanted = {names[name]: given.get(names[name], 1) for name in self.symbols}
        groups = [[name for name in wanted if (name in given) == firm] for firm in (True, False)]
        found = nearest([need.condition for need in self.requires], wanted, groups)
        return None if found is None else {name: found[names[name]] for name in self.symbols}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes `model`, and beside it the weight files of a model that was read from a path."""
        # `model` is a copy of the weights, so it is used only if the caller may have edited it.
        is_made = "model" in vars(self)
        stored = StoredModel(self.model, self.stored.folder) if is_made else self._annotated()
        stored.write(Path(path))

    def _annotated(self) -> StoredModel:
        proto = annotated(self.stored.proto, self.walker.graphs, self.state, self.assumes)
        return replace(self.stored, proto=proto)

    def _with_sizes_of(self, name: str, value: TensorInfo, sizes: dict[str, int]) -> dict[str, int]:
        """An input's value also settles the symbols in its shape."""
        declared, found = self.arguments.get(name), dict(sizes)
        shape = declared.shape if isinstance(declared, TensorInfo) else None
        for size, actual in zip(shape or (), value.shape or (), strict=False):
            wanted = size if isinstance(size, int) else found.setdefault(size.name, actual)
            if wanted != actual:
                raise ShapeError(f"the value of {name!r} must have the size {wanted}, not {actual}")
        return found

    def _own(self, values: Mapping[Any, Any]) -> dict[str, int]:
        """Returns the sizes that are given for our symbols, by our names."""
        symbols, found = self.state.symbols, {}
        known = {*symbols.inputs.values(), *symbols.sizes}
        for key, value in values.items():
            if (name := symbols.inputs.get(str(key), str(key))) in known - self.given.sizes.keys():
                try:
                    found[name] = operator.index(value)
                except TypeError:
                    raise ShapeError(f"the size {key} must be an integer, not {value!r}") from None
                if not 0 <= found[name] < 2**63:
                    raise ShapeError(f"the size {key} must be >= 0 and fit int64, not {value}")
        return found


def infer_model(model: Model) -> ModelInference:
    """Infers the shape of every tensor of a model, as formulas in the sizes of its inputs.

    Raises ShapeError, naming the node, if no input sizes could make the model run.
    """
    with refusing_malformed():
        return ModelInference(stored_model(model), Given())


def stored_model(model: Model) -> StoredModel:
    if isinstance(model, onnx.ModelProto):
        return StoredModel(model)
    if not isinstance(model, str | os.PathLike):
        raise ShapeError(f"expected a ModelProto or a path, got a {type(model).__name__}")
    return StoredModel.read(Path(model))
