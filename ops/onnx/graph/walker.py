"""The walk over a graph's nodes."""

from collections import ChainMap, deque
from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any, NamedTuple

import onnx
from onnx import AttributeProto, defs

from ....shapes import ShapeError
from ....shapes.symbolic.nodes import Expr
from ...declaration.operator import declared
from ..rules.declaring import RULES
from . import control  # noqa: F401 (it registers its handlers)
from .applying import apply
from .definitions import check_node, defaults_of, function_body, schema_for
from .node import Node
from .protos import attribute_value, from_sparse, from_type
from .special import HANDLERS, by_rule
from .state import State
from .values import Dense, Gap, Value, from_tensor

MAX_NESTING = 32
_SEARCHES = {"Compress", "NonMaxSuppression", "NonZero", "Unique"}
_COPIES = {"Cast", "Expand", "Identity", "Reshape"}
Scope = MutableMapping[str, Value]
Path = tuple[tuple[int, str], ...]
"""Where a subgraph is: the position of a node and the name of its attribute, at each level."""


class Place(NamedTuple):
    """A graph or a function's body, while it is walked."""

    scope: Scope
    opsets: Mapping[str, int]
    path: Path | None = ()
    """None inside a function, whose values differ from call to call."""
    position: int = 0
    caller: str = ""
    arguments: Mapping[str, onnx.AttributeProto] | None = None
    """The attributes that a function was called with."""
    types: Mapping[str, onnx.TypeProto] | None = None
    """What the model itself says of its values."""
    depth: int = 0


class Malformed(Exception):
    """It is no ShapeError yet, so that no `If` takes it for a branch that cannot be taken."""


class Missing(Malformed):
    """A node reads a value that is not there, at least not yet."""

    name = ""


def opsets_of(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {"" if each.domain == "ai.onnx" else each.domain: each.version for each in imports}


@dataclass
class _Counts:
    """Gives two searches of one tensor the same fresh size, which types alone cannot tell."""

    scope: Scope
    originals: dict[str, str] = field(default_factory=dict)
    found: dict[Any, Sequence[Value]] = field(default_factory=dict)

    def recall(self, proto: onnx.NodeProto) -> Sequence[Value] | None:
        return self.found.get(self._key(proto)) if proto.op_type in _SEARCHES else None

    def note(self, proto: onnx.NodeProto, outputs: Sequence[Value]) -> None:
        if (op_type := proto.op_type) in _SEARCHES:
            self.found[self._key(proto)] = outputs
        elif op_type in _COPIES and not proto.domain:
            source, copy = proto.input[0], outputs[0]
            if isinstance(copy, Dense) and copy.shape is not None and copy == self.scope[source]:
                self.originals[proto.output[0]] = self.originals.get(source, source)

    def _key(self, proto: onnx.NodeProto) -> Any:
        inputs = (self.originals.get(name, name) for name in proto.input)
        attributes = (each.SerializeToString() for each in proto.attribute)
        return proto.domain, proto.op_type, *map(bool, proto.output), *inputs, *attributes


@dataclass
class Walker:
    state: State
    functions: Mapping[tuple[str, str, str], onnx.FunctionProto]
    graphs: dict[Path, Mapping[str, Value]] = field(default_factory=dict)
    """The values of each graph that was walked."""
    memo: dict[Any, Sequence[Value]] = field(default_factory=dict)

    def given(self, condition: Expr) -> "Walker":
        """A walker for nodes that only run under a condition."""
        return Walker(self.state.given(condition), self.functions, self.graphs)

    def run_graph(self, graph: onnx.GraphProto, place: Place, own: Scope) -> list[Value]:
        """`own` holds the graph's inputs, and is the innermost part of the place's scope."""
        constants = [(each.name, from_tensor(each)) for each in graph.initializer]
        constants += [(each.values.name, from_sparse(each)) for each in graph.sparse_initializer]
        for name, value in constants:
            if name not in own:
                own[name] = self.state.completed(value, Gap("values", f"the initializer {name!r}"))
        types = {each.name: each.type for each in (*graph.value_info, *graph.output)}
        outputs = self._run(graph.node, place._replace(types=types), [x.name for x in graph.output])
        if place.path is not None:
            self.graphs[place.path] = own
        return outputs

    def run_subgraph(self, node: Node, attribute: str, inputs: Sequence[Value]) -> list[Value]:
        graph, place = node.attrs[attribute], node.place
        if len(graph.input) != len(inputs):
            raise ShapeError(f"{attribute} must have {len(inputs)} inputs, not {len(graph.input)}")
        own = {each.name: value for each, value in zip(graph.input, inputs, strict=True)}
        path = None if place.path is None else (*place.path, (place.position, attribute))
        inside = _deeper(node)._replace(scope=ChainMap(own, place.scope), path=path)
        return self.run_graph(graph, inside, own)

    def unsupported(self, node: Node, outputs: Sequence[str] = ()) -> list[Value]:
        """Fresh sizes, in the rank and element type that the model declares, if it does."""
        gap, types = Gap("unsupported", node.label), node.place.types or {}
        self.state.symbols.hide(gap)  # so that another such node is not taken for this one
        names = outputs or [""] * node.output_count
        values = (from_type(types.get(x, onnx.TypeProto()), lambda *_: None, gap) for x in names)
        return [self.state.completed(each, gap) for each in values]

    def _run(
        self, nodes: Iterable[onnx.NodeProto], place: Place, results: list[str]
    ) -> list[Value]:
        # Nodes should come in order, but runtimes take any: one that is early waits for its input.
        ready, scope = deque(enumerate(nodes)), place.scope
        waiting: dict[str, list[tuple[int, onnx.NodeProto, Missing]]] = {}
        counts = _Counts(scope)
        while ready:
            position, proto = ready.popleft()
            if not place.depth:
                self.state.symbols.position = position
            names = proto.output[:]
            try:
                values = counts.recall(proto) or self._outputs(proto, position, place, names)
            except Missing as error:
                waiting.setdefault(error.name, []).append((position, proto, error))
                continue
            counts.note(proto, values)
            scope.update(zip(names, values, strict=False))
            for name in names if waiting else ():
                ready.extendleft(each[:2] for each in waiting.pop(name, ()))
        for stuck in waiting.values():
            raise stuck[0][2]
        try:
            return [scope[name] for name in results]
        except KeyError as error:
            raise _missing(error, f"an output of {place.caller or 'the graph'}") from None

    def _outputs(
        self, proto: onnx.NodeProto, position: int, place: Place, names: list[str]
    ) -> Sequence[Value]:
        scope, attributes = place.scope, proto.attribute[:]
        try:
            inputs = [scope[name] if name else None for name in proto.input]
        except KeyError as error:
            raise _missing(error, _label(proto, position, place)) from None
        if place.arguments is not None:
            attributes = _with_arguments(attributes, place.arguments)
        key = _memo_key(proto, attributes, inputs, len(names), place)
        if (found := self.memo.get(key)) is None:
            label, mark = _label(proto, position, place), len(self.state.symbols.births)
            try:
                found = self._infer(
                    proto, attributes, inputs, label, place._replace(position=position)
                )
            except ShapeError as error:
                if label in str(error):
                    raise
                raise error.within(label) from None
            # Two nodes that each make a fresh size do not make the same one.
            if key is not None and mark == len(self.state.symbols.births):
                self.memo[key] = found
        return found

    def _infer(
        self,
        proto: onnx.NodeProto,
        attributes: list[onnx.AttributeProto],
        inputs: list[Value | None],
        label: str,
        place: Place,
    ) -> Sequence[Value]:
        op_type, domain = proto.op_type, "" if proto.domain == "ai.onnx" else proto.domain
        schema = None if domain else schema_for(op_type, place.opsets.get(""))
        attrs = {each.name: attribute_value(each) for each in attributes}
        count = max((at + 1 for at, name in enumerate(proto.output) if name), default=1)
        node = Node(op_type, label, inputs, attrs, len(proto.output), schema, self, place)
        if body := self.functions.get((domain, op_type, proto.overload)):
            outputs = self._call(node, body, attributes)
        elif domain and (rules := declared.get(f"{domain}.{op_type}")):
            outputs = list(apply(node, rules[-1]).outputs)
        elif schema is None:
            outputs = self.unsupported(node, proto.output)
        else:
            node.output_count = count if len(schema.outputs) > 1 else node.output_count
            outputs = self._by_schema(node, schema, proto, attributes)
        if len(outputs) < count:
            raise ShapeError(f"it has {count} outputs, but can give only {len(outputs)}")
        pairs = zip(proto.output, outputs, strict=False)
        outputs = [_with_element(each, (place.types or {}).get(name)) for name, each in pairs]
        bare = [isinstance(x, Dense) and x.contents is None and x.is_small for x in outputs]
        gap = replace(node, inputs=inputs).gap() if any(bare) else None
        return [self.state.completed(x, gap) if gap else x for x in outputs]

    def _by_schema(
        self,
        node: Node,
        schema: defs.OpSchema,
        proto: onnx.NodeProto,
        attributes: list[onnx.AttributeProto],
    ) -> list[Value]:
        check_node(node, schema, attributes)
        if node.op_type in HANDLERS or node.op_type in RULES:
            node.attrs = defaults_of(schema) | node.attrs
            return list(HANDLERS.get(node.op_type, by_rule)(node))
        body = function_body(node, schema, proto)
        if body is None:
            return self.unsupported(node, proto.output)
        defaults = [each.default_value for each in schema.attributes.values()]
        return self._call(node, body, [*(each for each in defaults if each.name), *attributes])

    def _call(
        self, node: Node, body: onnx.FunctionProto, attributes: list[onnx.AttributeProto]
    ) -> list[Value]:
        given = [*node.inputs, *[None] * len(body.input)]
        scope: dict[str, Any] = dict(zip(body.input, given, strict=False))
        place = _deeper(node)._replace(
            scope=scope,
            opsets={**node.place.opsets, **opsets_of(body.opset_import)},
            path=None,
            arguments={each.name: each for each in (*body.attribute_proto, *attributes)},
            types={each.name: each.type for each in body.value_info},
        )
        return self._run(body.node, place, body.output[: node.output_count])


def _with_element(value: Value, declared: onnx.TypeProto | None) -> Value:
    """The model's own word on an element type is taken only where ours was lost."""
    if declared is None or not isinstance(value, Dense) or value.element:
        return value
    element = declared.tensor_type.elem_type
    return (
        value._replace(element=element) if element in onnx.TensorProto.DataType.values() else value
    )


def _deeper(node: Node) -> Place:
    if node.place.depth >= MAX_NESTING:
        raise Malformed(
            f"{node.op_type}: subgraphs and functions nest more than {MAX_NESTING} deep"
        )
    return node.place._replace(caller=node.label, depth=node.place.depth + 1)


def _label(proto: onnx.NodeProto, position: int, place: Place) -> str:
    own = f"node {repr(proto.name) if proto.name else position} ({proto.op_type})"
    return f"{own} in {place.caller}" if place.caller else own


def _missing(error: KeyError, reader: str) -> Missing:
    missing = Missing(f"{reader}: nothing gives the value {error.args[0]!r}")
    missing.name = error.args[0]
    return missing


def _with_arguments(
    attributes: list[onnx.AttributeProto], arguments: Mapping[str, onnx.AttributeProto]
) -> list[onnx.AttributeProto]:
    found = [each for each in attributes if not each.ref_attr_name]
    for each in attributes:
        if each.ref_attr_name in arguments:
            found.append(AttributeProto())
            found[-1].CopyFrom(arguments[each.ref_attr_name])
            found[-1].name = each.name
    return found


def _memo_key(
    proto: onnx.NodeProto,
    attributes: list[onnx.AttributeProto],
    inputs: list[Value | None],
    outputs: int,
    place: Place,
) -> Any:
    """All that a node's result depends on. None for a weight, or a subgraph with its scope."""
    texts = []
    for each in attributes:
        kind = each.type
        if kind == AttributeProto.GRAPH or (
            kind == AttributeProto.TENSOR and prod(each.t.dims) > 128
        ):
            return None
        texts.append(each.SerializeToString())
    if domain := proto.domain:
        texts += [domain, proto.overload]
    return proto.op_type, place.opsets.get(""), outputs, *texts, *inputs
