"""Protobuf's wire format, as far as is needed to set a model's weights aside without a copy."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import NamedTuple

import onnx
from google.protobuf.message import DecodeError

_GRAPH, _INITIALIZER = onnx.ModelProto.GRAPH_FIELD_NUMBER, onnx.GraphProto.INITIALIZER_FIELD_NUMBER
_TENSOR_FIELDS = onnx.TensorProto.DESCRIPTOR.fields_by_name
_DESCRIPTION = {_TENSOR_FIELDS[name].number for name in ("name", "dims", "data_type")}
_LARGEST_PARSED = 1 << 16
_VARINT, _DELIMITED, _FIXED_WIDTHS = 0, 2, {1: 8, 5: 4}


class _Field(NamedTuple):
    number: int
    whole: memoryview
    payload: memoryview


def split(data: memoryview) -> tuple[onnx.ModelProto, list[memoryview]]:
    """Returns the model with no data in its large initializers, and the fields of them all."""
    model, initializers = onnx.ModelProto(), []
    for field in _fields(data):
        if field.number != _GRAPH:
            model.MergeFromString(bytes(field.whole))
            continue
        parts = []
        for number, whole, payload in _fields(field.payload):
            if number == _INITIALIZER:
                initializers.append(whole)
                if len(payload) > _LARGEST_PARSED:
                    kept = b"".join(x.whole for x in _fields(payload) if x.number in _DESCRIPTION)
                    whole = memoryview(_header(number, len(kept)) + kept)
            parts.append(whole)
        model.graph.MergeFromString(b"".join(parts))
    return model, initializers


def joined(model: onnx.ModelProto, initializers: Sequence[memoryview]) -> list[bytes | memoryview]:
    """Returns the pieces of a file that holds the model, with any initializers that are given."""
    if not initializers:
        return [model.SerializeToString()]
    bare = deepcopy(model)
    bare.graph.ClearField("initializer")
    graph: list[bytes | memoryview] = [bare.graph.SerializeToString(), *initializers]
    bare.ClearField("graph")
    return [bare.SerializeToString(), _header(_GRAPH, sum(map(len, graph))), *graph]


def _fields(data: memoryview) -> Iterator[_Field]:
    start = 0
    while start < len(data):
        tag, first = _varint(data, start)
        if tag & 7 == _VARINT:
            end = _varint(data, first)[1]
        elif tag & 7 == _DELIMITED:
            length, first = _varint(data, first)
            end = first + length
        else:
            end = first + _FIXED_WIDTHS.get(tag & 7, len(data))
        if end > len(data):
            raise DecodeError
        yield _Field(tag >> 3, data[start:end], data[first:end])
        start = end


def _varint(data: memoryview, start: int) -> tuple[int, int]:
    """Returns the number that begins at `start`, and where it ends."""
    value = 0
    for position, byte in enumerate(data[start : start + 10]):
        value |= (byte & 127) << 7 * position
        if byte < 128:
            return value, start + position + 1
    raise DecodeError


def _header(number: int, length: int) -> bytes:
    digits = [length >> shift & 127 for shift in range(0, max(length.bit_length(), 1), 7)]
    return bytes([number << 3 | _DELIMITED, *(digit | 128 for digit in digits[:-1]), digits[-1]])
