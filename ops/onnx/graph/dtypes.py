"""The dtypes of a node's outputs. They differ by opset, so its schema has the last word."""

from collections.abc import Sequence
from functools import cache

from onnx import defs

from ....shapes import DType, ShapeError
from ...declaration.tensor import Tensor
from ..schemas import dtype_of, dtypes_of
from .node import GraphNode
from .values import FLOAT32, TensorInfo

ASSUMED = FLOAT32
"""The dtype that a rule is given in place of one that is not known."""
_TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype", "output_type", "stash_type")


def output_dtypes(node: GraphNode, results: Sequence[Tensor | None]) -> list[DType | None]:
    """Also checks those of the inputs. `results` are the rule's, where it could be applied."""
    if node.schema is None:
        return [_of_result(node, result) for result in results]
    variables, outputs = _type_variables(node, node.schema), _formals(node.schema, "outputs")
    code = next((node.attrs[name] for name in _TYPE_ATTRIBUTES if node.attrs.get(name)), 0)
    found: list[DType | None] = []
    for position, result in enumerate(results):
        _, variable, allowed = outputs[min(position, len(outputs) - 1)]
        if len(allowed) == 1:
            found.extend(allowed)
        elif variable in variables:
            found.append(variables[variable])
        else:
            found.append(dtype_of(code) if code else _of_result(node, result))
    return found


@cache
def _formals(schema: defs.OpSchema, side: str) -> list[tuple[str, str, set[DType]]]:
    """Returns the name, the type variable and the allowed dtypes of each input or output."""
    return [(x.name, x.type_str, set(dtypes_of(x))) for x in getattr(schema, side)]


def _type_variables(node: GraphNode, schema: defs.OpSchema) -> dict[str, DType | None]:
    found: dict[str, DType | None] = {}
    formals = _formals(schema, "inputs")
    for position, given in enumerate(node.inputs):
        if isinstance(given, TensorInfo):
            name, variable, allowed = formals[min(position, len(formals) - 1)]
            first = found[variable] = found.get(variable) or given.dtype
            if given.dtype and given.dtype not in allowed:
                raise ShapeError(f"the input {name} cannot have the dtype {given.dtype}")
            if given.dtype and given.dtype is not first:
                raise ShapeError(f"the inputs must have one dtype, not {first} and {given.dtype}")
    return found


def _of_result(node: GraphNode, result: Tensor | None) -> DType | None:
    """A dtype that the rule may have copied from an assumed one is not known either."""
    if result is None:
        return None
    given = (value.dtype for value in node.inputs if isinstance(value, TensorInfo))
    return next((dtype for dtype in given if (dtype or ASSUMED) is result.dtype), result.dtype)
