"""A copy of a model, with what was inferred written into it."""

from collections.abc import Mapping
from functools import cache

import onnx

from .graph.protos import to_type
from .graph.state import State
from .graph.values import Dense, Dim, Value
from .graph.walker import Path

Graphs = Mapping[Path, tuple[Mapping[str, Value], State]]


def annotated(source: onnx.ModelProto, graphs: Graphs) -> onnx.ModelProto:
    model = onnx.ModelProto()
    model.CopyFrom(source)
    for path, (values, state) in graphs.items():
        graph = model.graph
        for position, name in path:
            graph = next(each.g for each in graph.node[position].attribute if each.name == name)
        _annotate(graph, values, state, is_main=not path)
    return model


def _annotate(
    graph: onnx.GraphProto, values: Mapping[str, Value], state: State, is_main: bool
) -> None:
    originals = {ours: theirs for theirs, ours in state.symbols.inputs.items()}

    @cache
    def written(size: Dim) -> int | str:
        if isinstance(size, int):
            return size
        text = str(size)
        # A model may have a symbol called `past + 1`, which need not equal that formula.
        return originals.get(text) or (f"({text})" if text in state.symbols.inputs else text)

    @cache
    def type_of(value: Value) -> onnx.TypeProto | None:
        return to_type(value, lambda size: written(state.simplify(size)))

    def describe(name: str) -> onnx.TypeProto | None:
        value = values.get(name)
        return value and type_of(Dense(*value[:2]) if isinstance(value, Dense) else value)

    constants = {each.name for each in graph.initializer}
    for each in graph.input if is_main else ():
        value = values[each.name]
        # Inputs keep their own symbols, since the formulas are in terms of those.
        if isinstance(value, Dense) and value.shape and each.name not in constants:
            each.type.CopyFrom(to_type(value, written) or each.type)
    for each in graph.output:
        each.type.CopyFrom(describe(each.name) or each.type)
    shown = {"", *(each.name for each in (*graph.input, *graph.output)), *constants}
    del graph.value_info[:]
    for name in values:
        if name not in shown and (found := describe(name)) is not None:
            graph.value_info.add(name=name).type.CopyFrom(found)
