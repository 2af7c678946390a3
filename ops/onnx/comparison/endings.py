"""Loops that are not known to end. One does if the first model runs it on the same values."""

from collections.abc import Iterator
from hashlib import sha256

import onnx

from ..analysis import Analysis


def unending_loops(first: Analysis, second: Analysis) -> Iterator[str]:
    """Yields each loop of the second model that may not end where the first model does."""
    if theirs := second.state.notes.open_loops:
        shared, own = set(_digests(first).values()), _digests(second)
        yield from (x for x, at in theirs.items() if own.get(at) not in shared)


def _digests(model: Analysis) -> dict[int, bytes]:
    """Returns for each node's position a digest of all that its results are computed from."""
    proto, found = model.stored.whole(), {}
    functions = [function.SerializeToString() for function in proto.functions]
    values = {name: name.encode() for name in model.arguments}
    for tensor in (x for x in proto.graph.initializer if x.name not in values):
        folder = model.stored.folder if tensor.external_data else None
        values[tensor.name] = _digest(tensor.SerializeToString(), folder)
    for position, node in enumerate(proto.graph.node):
        inner = [name for attribute in node.attribute for name in _read_in(attribute)]
        if all(name in values for name in filter(None, node.input)):  # else it is out of order
            attributes = sorted(attribute.SerializeToString() for attribute in node.attribute)
            operands = list(map(values.get, [*node.input, *inner]))
            found[position] = _digest(node.domain, node.op_type, attributes, operands, functions)
            values |= {x: _digest(found[position], at) for at, x in enumerate(node.output) if x}
    return found


def _read_in(attribute: onnx.AttributeProto) -> Iterator[str]:
    yield from (output.name for output in attribute.g.output)
    for node in attribute.g.node:
        yield from node.input
        yield from (name for nested in node.attribute for name in _read_in(nested))


def _digest(*parts: object) -> bytes:
    digest = sha256()
    for part in parts:
        digest.update(sha256(part if isinstance(part, bytes) else repr(part).encode()).digest())
    return digest.digest()
