"""The walk over a graph's nodes."""

from collections import ChainMap, deque
from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import prod
from typing import Any, NamedTuple

import onnx
from onnx import AttributeProto

from ....shapes import ShapeError
from ..schemas import CODES, dtype_of, qualified
from .definitions import check_node, defaults_of, function_body, is_beyond, schema_for, users_rule
from .handlers.registry import HANDLERS, by_users_rule
from .node import GraphNode, Subgraph
from .protos import attribute_value, from_sparse, from_tensor, from_type
from .state import State
from .values import Gap, TensorInfo, ValueInfo

MAX_NESTING = 32
_SEARCHES = {"Compress", "NonMaxSuppression", "NonZero", "Unique"}
_RANDOM = {"Bernoulli", "Multinomial"}
_COPIES = {"Cast", "Expand", "Identity", "Reshape"}
Scope = MutableMapping[str, ValueInfo]
GraphPath = tuple[tuple[int, str], ...]
"""Where a subgraph is: the position of a node and the name of its attribute, at each level."""


class MalformedGraph(Exception):
    """It is no ShapeError yet, so that no `If` takes it for a branch that cannot be taken."""


class UndefinedValue(MalformedGraph):
    """A node reads a value that is not there, at least not yet."""

    def __init__(self, reader: str, name: str) -> None:
        super().__init__(f"{reader}: nothing gives the value {name!r}")
        self.name = name


class Frame(NamedTuple):
    """A graph or a function's body, while it is walked."""

    state: State
    scope: Scope
    opsets: Mapping[str, int]
    path: GraphPath | None = ()
    """None inside a function, whose values differ from call to call."""
    caller: str = ""
    arguments: Mapping[str, AttributeProto] | None = None
    """The attributes that a function was called with."""
    types: Mapping[str, onnx.TypeProto] = {}
    """What the model itself says of its values."""
    depth: int = 0

    def nested(self, node: GraphNode, **changes: Any) -> "Frame":
        if self.depth >= MAX_NESTING:
            problem = f"subgraphs and functions nest more than {MAX_NESTING} deep"
            raise MalformedGraph(f"{node.op_type}: {problem}")
        return self._replace(caller=node.label, depth=self.depth + 1, **changes)

    def label(self, proto: onnx.NodeProto, position: int) -> str:
        own = f"node {repr(proto.name) if proto.name else position} ({proto.op_type})"
        return f"{own} in {self.caller}" if self.caller else own


def opsets_of(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {"" if opset.domain == "ai.onnx" else opset.domain: opset.version for opset in imports}


@dataclass
class _ValueNumbering:
    """Gives two searches of one tensor the same fresh size, which types alone cannot tell."""

    scope: Scope
    originals: dict[str, str] = field(default_factory=dict)
    searches: dict[Any, Sequence[ValueInfo]] = field(default_factory=dict)

    def lookup(self, proto: onnx.NodeProto) -> Sequence[ValueInfo] | None:
        return self.searches.get(self._key(proto)) if proto.op_type in _SEARCHES else None

    def record(self, proto: onnx.NodeProto, outputs: Sequence[ValueInfo]) -> None:
        if (op_type := proto.op_type) in _SEARCHES:
            self.searches[self._key(proto)] = outputs
        elif op_type in _COPIES and not proto.domain:
            source, out = proto.input[0], outputs[0]
            if isinstance(out, TensorInfo) and out.shape is not None and out == self.scope[source]:
                self.originals[proto.output[0]] = self.originals.get(source, source)

    def _key(self, proto: onnx.NodeProto) -> Any:
        inputs = (self.originals.get(name, name) for name in proto.input)
        attributes = (attribute.SerializeToString() for attribute in proto.attribute)
        return proto.domain, proto.op_type, *map(bool, proto.output), *inputs, *attributes


@dataclass
class Walker:
    functions: Mapping[tuple[str, str, str], onnx.FunctionProto]
    graphs: dict[GraphPath, Mapping[str, ValueInfo]] = field(default_factory=dict)
    """The values of each graph that was walked."""

    def run_graph(self, graph: onnx.GraphProto, frame: Frame, own: Scope) -> list[ValueInfo]:
        """`own` holds the graph's inputs, and is the innermost part of the frame's scope."""
        constants = [(tensor.name, from_tensor(tensor)) for tensor in graph.initializer]
        constants += [(x.values.name, from_sparse(x)) for x in graph.sparse_initializer]
        for name, value in constants:
            if name not in own:
                own[name] = frame.state.completed(value, Gap("values", f"the initializer {name!r}"))
        types = {info.name: info.type for info in (*graph.value_info, *graph.output)}
        outputs = self._run(graph.node, frame._replace(types=types), [x.name for x in graph.output])
        if frame.path is not None:
            self.graphs[frame.path] = own
        return outputs

    def _run_subgraph(
        self,
        attribute: AttributeProto,
        frame: Frame,
        state: State,
        inputs: Sequence[ValueInfo],
        annotates: bool = True,
    ) -> list[ValueInfo]:
        formals = attribute.g.input[:]
        if len(formals) > len(inputs):  # before IR 4, every initializer is listed as an input
            constants = {tensor.name for tensor in attribute.g.initializer}
            formals = [info for info in formals if info.name not in constants]
        if len(formals) != len(inputs):
            raise ShapeError(f"{attribute.name} must have {len(inputs)} inputs, not {len(formals)}")
        own = {info.name: value for info, value in zip(formals, inputs, strict=True)}
        path = frame.path if annotates else None
        inside = frame._replace(state=state, scope=ChainMap(own, frame.scope), path=path)
        return self.run_graph(attribute.g, inside, own)

    def _run(
        self, nodes: Iterable[onnx.NodeProto], frame: Frame, results: list[str]
    ) -> list[ValueInfo]:
        # Nodes should come in order, but runtimes take any: one that is early waits for its input.
        ready, scope = deque(enumerate(nodes)), frame.scope
        waiting: dict[str, list[tuple[int, onnx.NodeProto, UndefinedValue]]] = {}
        numbering = _ValueNumbering(scope)
        while ready:
            position, proto = ready.popleft()
            if not frame.depth:
                frame.state.symbols.position = position
            frame.state.notes.visits += 1
            names = proto.output[:]
            try:
                values = numbering.lookup(proto) or self._outputs(proto, position, frame, names)
            except UndefinedValue as error:
                waiting.setdefault(error.name, []).append((position, proto, error))
                continue
            numbering.record(proto, values)
            scope.update(zip(names, values, strict=False))
            for name in names if waiting else ():
                ready.extendleft(reader[:2] for reader in waiting.pop(name, ()))
        for readers in waiting.values():
            raise readers[0][2]
        for name in (name for name in results if name not in scope):
            raise UndefinedValue(f"an output of {frame.caller or 'the graph'}", name)
        return [scope[name] for name in results]

    def _outputs(
        self, proto: onnx.NodeProto, position: int, frame: Frame, names: list[str]
    ) -> Sequence[ValueInfo]:
        state, scope, attributes = frame.state, frame.scope, proto.attribute[:]
        try:
            inputs = [scope[name] if name else None for name in proto.input]
        except KeyError as error:
            raise UndefinedValue(frame.label(proto, position), error.args[0]) from None
        if frame.arguments is not None:
            attributes = _with_arguments(attributes, frame.arguments)
        key = _memo_key(proto, attributes, frame.opsets.get(""), *map(bool, names), *inputs)
        if (found := state.memo.get(key) or state.symbols.settled.get(key)) is None:
            label, mark = frame.label(proto, position), state.symbols.mark
            node = GraphNode(proto.op_type, label, inputs, {}, len(names), None, state)
            try:
                found = self._infer(node, proto, attributes, frame, position)
            except ShapeError as error:
                raise (error if label in str(error) else error.within(label)) from None
            # Two nodes that each make a fresh size do not make the same one.
            if key is not None and mark == state.symbols.mark:
                state.memo[key] = found
            elif key is not None and not frame.depth and _is_settled(node, proto, mark):
                state.symbols.settled[key] = found
        return found

    def _infer(
        self,
        node: GraphNode,
        proto: onnx.NodeProto,
        attributes: list[AttributeProto],
        frame: Frame,
        position: int,
    ) -> Sequence[ValueInfo]:
        for attribute in attributes:
            if attribute.type == AttributeProto.GRAPH:
                path = None if frame.path is None else (*frame.path, (position, attribute.name))
                inside = frame.nested(node, path=path)
                run = partial(self._run_subgraph, attribute, inside)
                node.attrs[attribute.name] = Subgraph(attribute.g, run)
            else:
                node.attrs[attribute.name] = attribute_value(attribute)
        count = max((at + 1 for at, name in enumerate(proto.output) if name), default=1)
        for value in node.inputs:
            if isinstance(value, TensorInfo) and value.shape is None:
                node.state.unchecked[value.gap or node.gap()] = None
        if proto.domain not in ("", "ai.onnx") and any(
            isinstance(value, Subgraph) for value in node.attrs.values()
        ):
            node.state.unchecked[Gap("refused", node.label)] = None  # no rule looks inside one
        outputs = self._dispatch(node, proto, attributes, frame, count)
        if len(outputs) < count:
            raise ShapeError(f"it has {count} outputs, but can give only {len(outputs)}")
        pairs = zip(proto.output, outputs, strict=False)
        outputs = [_with_dtype(value, frame.types.get(name)) for name, value in pairs]
        if any(isinstance(x, TensorInfo) and x.elements is None and x.is_small for x in outputs):
            gap = node.gap()
            return [node.state.completed(value, gap) for value in outputs]
        return outputs

    def _dispatch(
        self,
        node: GraphNode,
        proto: onnx.NodeProto,
        attributes: list[AttributeProto],
        frame: Frame,
        count: int,
    ) -> Sequence[ValueInfo]:
        domain = "" if proto.domain == "ai.onnx" else proto.domain
        if body := self.functions.get((domain, node.op_type, proto.overload)):
            return self._call(node, body, attributes, frame)
        node.op_type = qualified(domain, node.op_type)
        if operator := users_rule(node.op_type):
            return by_users_rule(replace(node, output_count=count), operator)
        schema = schema_for(node.op_type, frame.opsets.get(domain))
        if schema and not is_beyond(node, schema, count):
            check_node(node, schema, attributes)
            node.schema = schema
            node.output_count = count if len(schema.outputs) > 1 else node.output_count
            if handler := HANDLERS.get(node.op_type):
                node.attrs = defaults_of(schema) | node.attrs
                return handler(node)
            if body := function_body(node, schema, proto):
                defaults = (formal.default_value for formal in schema.attributes.values())
                return self._call(node, body, [*defaults, *attributes], frame)
        node.op_type = proto.op_type
        return _unsupported(node, [frame.types.get(x, onnx.TypeProto()) for x in proto.output])

    def _call(
        self,
        node: GraphNode,
        body: onnx.FunctionProto,
        attributes: list[AttributeProto],
        frame: Frame,
    ) -> list[ValueInfo]:
        inside = frame.nested(
            node,
            scope=dict(zip(body.input, [*node.inputs, *[None] * len(body.input)], strict=False)),
            opsets={**frame.opsets, **opsets_of(body.opset_import)},
            path=None,
            arguments={x.name: x for x in (*body.attribute_proto, *attributes) if x.name},
            types={info.name: info.type for info in body.value_info},
        )
        return self._run(body.node, inside, body.output[: node.output_count])


def _unsupported(node: GraphNode, types: list[onnx.TypeProto]) -> list[ValueInfo]:
    """Returns fresh sizes, in the rank and the dtype that the model declares, if it does."""
    gap = Gap("unsupported", node.label)
    node.state.unchecked[gap] = None
    node.state.symbols.opaque_element(gap)  # so that another such node is not taken for this one
    if any(x.tensor_type.HasField("shape") or x.HasField("sequence_type") for x in types):
        node.assume(f"{node.op_type} gives the ranks that the model declares")
    return [node.state.completed(from_type(x, lambda *_: None, gap), gap) for x in types]


def _is_settled(node: GraphNode, proto: onnx.NodeProto, mark: int) -> bool:
    """Returns whether what is known of a node's inputs settles the fresh symbols that it made."""
    symbols = node.state.symbols
    if proto.domain or node.op_type in _RANDOM or node.state.unchecked:
        return False
    are_tensors = all(isinstance(value, TensorInfo | None) for value in node.inputs)
    return are_tensors and symbols.gap_in(symbols.since(mark), "").cause == "inexpressible"


def _with_dtype(value: ValueInfo, declared: onnx.TypeProto | None) -> ValueInfo:
    """The model's own word on a dtype is taken only where ours was lost."""
    if declared is None or not isinstance(value, TensorInfo) or value.dtype:
        return value
    code = declared.tensor_type.elem_type
    return value._replace(dtype=dtype_of(code)) if code in CODES.values() else value


def _with_arguments(
    attributes: list[AttributeProto], arguments: Mapping[str, AttributeProto]
) -> list[AttributeProto]:
    found = [attribute for attribute in attributes if not attribute.ref_attr_name]
    for attribute in attributes:
        if attribute.ref_attr_name in arguments:
            found.append(AttributeProto())
            found[-1].CopyFrom(arguments[attribute.ref_attr_name])
            found[-1].name = attribute.name
    return found


def _memo_key(proto: onnx.NodeProto, attributes: list[AttributeProto], *context: Any) -> Any:
    """Returns all that a node's result depends on; None for a weight, or a subgraph's scope."""
    texts = []
    for attribute in attributes:
        kind = attribute.type
        if kind == attribute.GRAPH or (kind == attribute.TENSOR and prod(attribute.t.dims) > 128):
            return None
        texts.append(attribute.SerializeToString())
    if domain := proto.domain:
        texts += [domain, proto.overload]
    return proto.op_type, *texts, *context
