"""A copy of a model, with what was inferred written into it."""

from collections.abc import Mapping, Sequence
from functools import cache

import onnx

from .graph.protos import to_type
from .graph.state import State
from .graph.values import Assumption, Dim, TensorInfo, ValueInfo
from .graph.walker import GraphPath

ASSUMES_KEY = "shapeproof.assumes"
Graphs = Mapping[GraphPath, Mapping[str, ValueInfo]]


def annotated(
    source: onnx.ModelProto, graphs: Graphs, state: State, assumes: Sequence[Assumption]
) -> onnx.ModelProto:
    symbols = state.symbols.inputs
    originals = {ours: theirs for theirs, ours in symbols.items()}

    @cache
    def written(size: Dim) -> int | str:
        if isinstance(size, int):
            return size
        text = str(size)
        # A model may have a symbol called `past + 1`, which need not equal that formula.
        return originals.get(text) or (f"({text})" if text in symbols else text)

    @cache
    def type_of(value: ValueInfo) -> onnx.TypeProto | None:
        return to_type(value, lambda size: written(state.simplify(size)))

    model = onnx.ModelProto()
    model.CopyFrom(source)
    for path, values in graphs.items():
        graph = model.graph
        for position, name in path:
            graph = next(x.g for x in graph.node[position].attribute if x.name == name)
        bare = (TensorInfo(*x[:2]) if isinstance(x, TensorInfo) else x for x in values.values())
        types = zip(values, map(type_of, bare), strict=True)
        _annotate(graph, {name: found for name, found in types if found})
    # Inputs keep their own symbols, since the formulas are in terms of those.
    constants = {tensor.name for tensor in model.graph.initializer}
    for info in model.graph.input:
        if isinstance(value := graphs[()][info.name], TensorInfo) and info.name not in constants:
            _replace_shape(info, to_type(value, written))
    for entry in [entry for entry in model.metadata_props if entry.key == ASSUMES_KEY]:
        model.metadata_props.remove(entry)
    if assumes:
        model.metadata_props.add(key=ASSUMES_KEY, value="\n".join(x.explained for x in assumes))
    return model


def _replace_shape(declared: onnx.ValueInfoProto, found: onnx.TypeProto | None) -> None:
    """Whatever else is declared, such as the meaning of each axis, stays."""
    dims = found.tensor_type.shape.dim if found else ()
    for old, new in zip(declared.type.tensor_type.shape.dim, dims, strict=False):
        old.MergeFrom(new)


def _annotate(graph: onnx.GraphProto, types: Mapping[str, onnx.TypeProto]) -> None:
    for info in graph.output:
        if info.name in types:
            info.type.CopyFrom(types[info.name])
    declared = {"", *(info.name for info in (*graph.input, *graph.output, *graph.initializer))}
    del graph.value_info[:]
    for name, found in types.items():
        if name not in declared:
            graph.value_info.add(name=name).type.CopyFrom(found)
