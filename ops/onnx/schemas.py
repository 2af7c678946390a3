"""What the schemas of ONNX and onnxruntime say, and how a schema lines up with one of our rules."""

import tomllib
from contextlib import suppress
from functools import cache
from pathlib import Path

from onnx import TensorProto, defs, helper

from ...shapes import DType, ShapeError
from ...shapes.dtypes import INFERENCE_ONLY, RUNNABLE, DTypes
from ..declaration.signature import Signature

PREFIX = "onnx."
Formal = defs.OpSchema.FormalParameter
_Arity = defs.OpSchema.FormalParameterOption
ARITIES = {"": _Arity.Single, "?": _Arity.Optional, "*": _Arity.Variadic}
RUNTIME_SCHEMAS = Path(__file__).with_name("runtime_schemas.toml")


def qualified(domain: str, op_type: str) -> str:
    """Outside the default domain an operator goes by `DOMAIN.OpType`, so that no two clash."""
    return f"{domain}.{op_type}" if domain else op_type


def rule_name(op_type: str) -> str:
    return op_type if "." in op_type else PREFIX + op_type


@cache
def schema_of(op_type: str, opset: int | None = None) -> defs.OpSchema | None:
    """Returns ONNX's definition at an opset, by default the newest, or else onnxruntime's."""
    domain, _, name = op_type.rpartition(".")
    version = defs.onnx_opset_version() if opset is None else opset
    if defs.has(name, version, domain):
        return defs.get_schema(name, version, domain)
    return runtime_schema(op_type)


@cache
def runtime_schema(op_type: str) -> defs.OpSchema | None:
    """Returns onnxruntime's definition, without its defaults, of an operator that it adds."""
    if (entry := _runtime_table().get(op_type)) is None:
        return None
    fields = {key: [word.split(":") for word in text.split()] for key, text in entry.items()}
    domain, _, name = op_type.rpartition(".")
    return defs.OpSchema(
        name,
        domain,
        since_version=1,
        inputs=[_formal(*pair) for pair in fields["inputs"]],
        outputs=[_formal(*pair) for pair in fields["outputs"]],
        type_constraints=[
            (variable, [f"tensor({x})" for x in allowed.split(",")], "")
            for variable, allowed in fields["types"]
        ],
        attributes=[
            defs.OpSchema.Attribute(
                x.rstrip("!"), getattr(defs.OpSchema.AttrType, kind), required=x.endswith("!")
            )
            for x, kind in fields["attributes"]
        ],
    )


@cache
def _runtime_table() -> dict[str, dict[str, str]]:
    return tomllib.loads(RUNTIME_SCHEMAS.read_text())


def _formal(marked: str, types: str) -> Formal:
    name = marked.rstrip("?*")
    return Formal(name, types, param_option=ARITIES[marked[len(name) :]])


def tensor_formals(schema: defs.OpSchema, signature: Signature) -> list[Formal]:
    """Returns the inputs that a rule takes as tensors: by name if it has the schema's names.

    Otherwise it takes them in order, less those whose values are its attributes.
    """
    named = {formal.name.lower(): formal for formal in schema.inputs}
    if all(parameter.name in named for parameter in signature.inputs):
        return [named[parameter.name] for parameter in signature.inputs]
    wanted = (formal for formal in schema.inputs if not _is_left_out(schema, formal))
    tensors = [formal for formal in wanted if formal.name.lower() not in signature.attributes]
    return tensors[: len(signature.inputs)]


def _is_left_out(schema: defs.OpSchema, formal: Formal) -> bool:
    """The scales and zero points of a quantised operator cannot affect its shape."""
    return schema.name.startswith("QLinear") and formal.name.endswith(("_scale", "_zero_point"))


@cache
def dtype_of(code: int) -> DType | None:
    """Returns None for an element type that is undefined, or newer than our list of dtypes."""
    if code not in TensorProto.DataType.values():
        raise ShapeError(f"there is no element type {code}")
    with suppress(KeyError, ShapeError):
        return DType(helper.tensor_dtype_to_np_dtype(code))
    return None


CODES = {dtype: code for code in TensorProto.DataType.values() if (dtype := dtype_of(code))}
SPELLINGS = {
    dtype: f"tensor({TensorProto.DataType.Name(CODES[dtype]).lower()})"
    for dtype in RUNNABLE + INFERENCE_ONLY
    if dtype in CODES
}


def dtypes_of(formal: Formal) -> DTypes:
    allowed = formal.types
    return tuple(dtype for dtype, spelling in SPELLINGS.items() if spelling in allowed)
