"""Declaring an ONNX rule, and the annotations that the families share.

A rule's parameters are the operator's inputs in order, and its attributes by name. An input whose
*values* set a size, such as Reshape's `shape`, is an attribute of the rule. What cannot affect a
shape is left out, and to skip an input a rule names its others as the schema does, in lower case.
Where opsets differ, the rule is that of the newest.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated

from onnx import defs

from ....shapes import ANY, Size, Sizes, any_of, product, require, same_sizes
from ....shapes.rules.size import SizeLike
from ...declaration.kinds import Either, Kind
from ...declaration.numeric import Integer, Integers
from ...declaration.operator import Function, Operator, declared, operator
from ...declaration.signature import Signature
from ...declaration.structural import DTypeOf
from ...declaration.tensor import Input, Tensor
from ..schemas import dtypes_of, qualified, rule_name, schema_of, tensor_formals

RULES: dict[str, Operator] = {}
"""By the operator's qualified name: "Conv", or "com.microsoft.FusedConv"."""

ZERO, ONE = Size(0), Size(1)

Scalar = Annotated[Tensor, Input(rank=0)]
Single = Annotated[Tensor, Input(max_rank=1)]
Vector = Annotated[Tensor, Input(rank=1)]
Matrix = Annotated[Tensor, Input(rank=2)]
Cube = Annotated[Tensor, Input(rank=3)]
Rows = Annotated[Tensor, Input(min_rank=1, max_rank=2)]
Image = Annotated[Tensor, Input(rank=4)]
Ranked = Annotated[Tensor, Input(min_rank=1)]
Channels = Annotated[Tensor, Input(min_rank=2)]
Spatial = Annotated[Tensor, Input(min_rank=3)]
Positions = Annotated[Tensor, Input(positions=True)]
PositionVector = Annotated[Tensor, Input(rank=1, positions=True)]
PositionMatrix = Annotated[Tensor, Input(rank=2, positions=True)]
Count = Annotated[Size, Integer(low=0)]
Positive = Annotated[Size, Integer(low=1)]
Shape = Annotated[Sizes, Integers(low=0)]


def rule(op_types: str, domain: str = "") -> Callable[[Function], Function]:
    """Declares `onnx.Name` or `DOMAIN.Name` for each name, with the dtypes of its schema."""

    def declare(function: Function) -> Function:
        for op_type in (qualified(domain, name) for name in op_types.split()):
            # An older onnx package does not know the newest operators.
            if (schema := schema_of(op_type)) is not None:
                made = RULES[op_type] = operator(rule_name(op_type))(function)
                made.signature = _typed(made.signature, schema)
                # A user's rule of the same name is the latest, whichever was loaded first.
                declared[made.name].insert(0, declared[made.name].pop())
        return function

    return declare


microsoft = partial(rule, domain="com.microsoft")


def require_shape(name: str, tensor: Tensor | None, wanted: Sequence[SizeLike]) -> None:
    """An input that is absent meets any requirement."""
    if tensor is not None:
        message = f"{name} must have the shape {{wanted}}, not {{shape}}"
        require(same_sizes(tensor.shape, wanted), message, wanted=wanted, shape=tensor.shape)


def require_shape_among(name: str, tensor: Tensor | None, *options: Sequence[SizeLike]) -> None:
    if tensor is not None:
        fits = any_of(same_sizes(tensor.shape, option) for option in options)
        message = f"{name} must have one of the shapes {{options}}, not {{shape}}"
        require(fits, message, options=[list(x) for x in options], shape=tensor.shape)


def require_together(names: str, *inputs: object) -> None:
    require(len({given is None for given in inputs}) == 1, f"{names} go together")


def require_single(name: str, tensor: Tensor | None) -> None:
    if tensor is not None:
        message = f"{name} must have one element, not the shape {{shape}}"
        require(product(tensor.shape) == 1, message, shape=tensor.shape)


def divided(size: Size, parts: SizeLike, what: str) -> Size:
    message = f"{what}, {{size}}, must be a multiple of {{parts}}"
    require(size % parts == 0, message, size=size, parts=parts)
    return size // parts


def _typed(signature: Signature, schema: defs.OpSchema) -> Signature:
    leaders: dict[str, str] = {}
    inputs = list(signature.inputs)
    formals = tensor_formals(schema, signature)
    for position, (parameter, formal) in enumerate(zip(inputs, formals, strict=False)):
        leader = leaders.setdefault(formal.type_str, parameter.name)
        like = None if leader == parameter.name else leader
        dtypes = dtypes_of(formal) if parameter.spec.dtypes == ANY else parameter.spec.dtypes
        spec = replace(parameter.spec, dtypes=dtypes, like=like)
        inputs[position] = replace(parameter, spec=spec)
    attributes = {
        name: replace(attribute, kind=_typed_kind(attribute.kind, schema))
        for name, attribute in signature.attributes.items()
    }
    return replace(signature, inputs=tuple(inputs), attributes=attributes)


def _typed_kind(kind: Kind, schema: defs.OpSchema) -> Kind:
    """An attribute that names a dtype names that of the first output."""
    if isinstance(kind, Either):
        return replace(kind, kinds=tuple(_typed_kind(member, schema) for member in kind.kinds))
    return DTypeOf(dtypes_of(schema.outputs[0])) if isinstance(kind, DTypeOf) else kind
