"""A copy of a model, with what was inferred written into it."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import cache

import onnx

from ...shapes import Size
from .graph.protos import Dimension, to_type
from .graph.state import State
from .graph.symbols import ANONYMOUS
from .graph.values import (
    Assumption,
    Dim,
    OptionalInfo,
    SequenceInfo,
    TensorInfo,
    ValueInfo,
    names_of,
)
from .graph.walker import GraphPath
from .schemas import CODES

ASSUMES_KEY = "shapeproof.assumes"
Graphs = Mapping[GraphPath, Mapping[str, ValueInfo]]


def annotated(
    source: onnx.ModelProto, graphs: Graphs, state: State, assumes: Sequence[Assumption]
) -> onnx.ModelProto:
    model, annotator = deepcopy(source), _Annotator(state)
    for path, values in graphs.items():
        graph = model.graph
        for position, name in path:
            graph = next(x.g for x in graph.node[position].attribute if x.name == name)
        annotator.annotate(graph, values)
    for info in [info for info in model.graph.value_info if info.name not in graphs[()]]:
        model.graph.value_info.remove(info)
    # Inputs keep their own symbols, since the formulas are in terms of those.
    constants = {tensor.name for tensor in model.graph.initializer}
    for info in model.graph.input:
        if isinstance(value := graphs[()][info.name], TensorInfo) and info.name not in constants:
            for dim, size in zip(info.type.tensor_type.shape.dim, value.shape or (), strict=False):
                _write(dim, annotator.spelling(size))
    for entry in [entry for entry in model.metadata_props if entry.key == ASSUMES_KEY]:
        model.metadata_props.remove(entry)
    if assumes:
        model.metadata_props.add(key=ASSUMES_KEY, value="\n".join(x.explained for x in assumes))
    return model


class _Annotator:
    def __init__(self, state: State) -> None:
        self._state, self._inputs = state, state.symbols.inputs
        self._originals = {ours: theirs for theirs, ours in self._inputs.items()}
        self.spelling, self._type_of = cache(self._spelling), cache(self._new_type)

    def annotate(self, graph: onnx.GraphProto, values: Mapping[str, ValueInfo]) -> None:
        given = {info.name for info in (*graph.input, *graph.initializer)}
        given |= {tensor.values.name for tensor in graph.sparse_initializer}
        declared = [*graph.output, *(info for info in graph.value_info if info.name not in given)]
        for info in declared:
            if info.name in values:
                self._merge(info.type, values[info.name])
        given |= {"", *(info.name for info in declared)}
        for name, value in values.items():
            bare = TensorInfo(*value[:2]) if isinstance(value, TensorInfo) else value
            if name not in given and (found := self._type_of(bare)):
                graph.value_info.add(name=name).type.CopyFrom(found)

    def _spelling(self, size: Dim) -> int | str:
        if isinstance(size, int):
            return size
        text = str(size)
        # A model may have a symbol called `past + 1`, which need not equal that formula.
        return self._originals.get(text) or (f"({text})" if text in self._inputs else text)

    def _new_type(self, value: ValueInfo) -> onnx.TypeProto | None:
        return to_type(value, lambda size: self.spelling(self._state.simplify(size)))

    def _merge(self, declared: onnx.TypeProto, value: ValueInfo) -> None:
        """Writes what was inferred, and leaves what else is declared, such as denotations."""
        kind = declared.WhichOneof("value")
        if kind is None and (found := self._type_of(value)):
            declared.MergeFrom(found)
        elif kind == "optional_type":
            inner = value.inner if isinstance(value, OptionalInfo) else value
            self._merge(declared.optional_type.elem_type, inner)
        elif kind == "sequence_type" and isinstance(value, SequenceInfo) and value.item:
            self._merge(declared.sequence_type.elem_type, value.item)
        elif kind == "tensor_type" and isinstance(value, TensorInfo):
            tensor = declared.tensor_type
            tensor.elem_type = CODES[value.dtype] if value.dtype else tensor.elem_type
            if value.shape is None:
                return
            if not tensor.HasField("shape") or len(tensor.shape.dim) != len(value.shape):
                tensor.shape.CopyFrom(onnx.TensorShapeProto(dim=[{}] * len(value.shape)))
            for dim, size in zip(tensor.shape.dim, value.shape, strict=True):
                simple = None if size is None else self._state.simplify(size)
                if simple is not None and not self._says_more(dim, simple):
                    _write(dim, self.spelling(simple))

    def _says_more(self, dim: Dimension, size: Dim) -> bool:
        """Returns whether a declared size fills one that was lost, and does not contradict it."""
        gaps = list(filter(None, map(self._state.symbols.sizes.get, names_of(size))))
        if gaps and dim.HasField("dim_value"):
            is_equal = self._state.ledger.facts.decide((Size(size) == dim.dim_value).expression)
            return dim.dim_value >= 0 and is_equal is not False
        if not gaps or dim.dim_param.strip() in ANONYMOUS:
            return False
        # A name of the model's own says less than our formula over a size that values settle.
        return dim.dim_param in self._inputs or any(gap.cause != "values" for gap in gaps)


def _write(dim: Dimension, size: int | str) -> None:
    setattr(dim, "dim_value" if isinstance(size, int) else "dim_param", size)
