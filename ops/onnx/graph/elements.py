"""Element types. ONNX has many more than rules do, so a node's schema has the last word."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from onnx import TensorProto, defs

from ....shapes import ShapeError
from ...declaration.tensor import Tensor, type_of
from ..schemas import Formal, code_of, stand_in, type_name
from .node import Node
from .values import Dense

_TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype", "output_type")
_CODES = {type_name(code): code for code in TensorProto.DataType.values()}


class _Constraint(NamedTuple):
    name: str
    variable: str
    allowed: frozenset[int]


@cache
def _constraints(schema: defs.OpSchema) -> tuple[list[_Constraint], list[_Constraint]]:
    def read(formal: Formal) -> _Constraint:
        allowed = frozenset(_CODES[each] for each in formal.types if each in _CODES)
        return _Constraint(formal.name, formal.type_str, allowed)

    return list(map(read, schema.inputs)), list(map(read, schema.outputs))


def output_elements(node: Node, results: Sequence[Tensor | None]) -> list[int]:
    """Also checks those of the inputs. `results` are the rule's, where it could be applied."""
    if node.schema is None:
        return [_of_result(node, each) for each in results]
    inputs, outputs = _constraints(node.schema)
    variables = _variables(node, inputs)
    asked = next((node.attrs[name] for name in _TYPE_ATTRIBUTES if node.attrs.get(name)), 0)
    found = []
    for position, result in enumerate(results):
        constraint = outputs[min(position, len(outputs) - 1)]
        if len(constraint.allowed) == 1:
            found.append(min(constraint.allowed))
        elif constraint.variable in variables:
            found.append(variables[constraint.variable])
        else:
            found.append(asked or node.attrs.get("stash_type") or _of_result(node, result))
    return found


def _variables(node: Node, constraints: list[_Constraint]) -> dict[str, int]:
    found: dict[str, int] = {}
    for position, given in enumerate(node.inputs):
        if not isinstance(given, Dense) or not constraints:
            continue
        name, variable, allowed = constraints[min(position, len(constraints) - 1)]
        found[variable] = found.get(variable) or given.element
        if given.element and given.element not in allowed:
            raise ShapeError(f"the input {name} cannot be a {type_name(given.element)}")
        if given.element and given.element != found[variable]:
            mixed = " and ".join(map(type_name, (found[variable], given.element)))
            raise ShapeError(f"the inputs must have one element type, not {mixed}")
    return found


def _of_result(node: Node, result: Tensor | None) -> int:
    if result is None:
        return 0
    dtype = type_of(result).dtype
    elements = (each.element for each in node.inputs if isinstance(each, Dense))
    return next((each for each in elements if stand_in(each) == dtype), code_of(dtype))
