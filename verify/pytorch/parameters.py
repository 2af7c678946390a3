"""What a PyTorch function takes: read from its schema, and narrowed by the types that are given."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, Literal

from ...shapes import ShapeError, TensorType, parse_type
from ...shapes.symbolic.nodes import Expr, symbol

Kind = Literal["tensor", "int", "float", "bool", "scalar", "string", "constant", "pinned"]
"""A scalar is any number. A constant is an object of `torch`, such as a dtype."""
REQUIRED = inspect.Parameter.empty

_KINDS: dict[str, Kind] = {
    "TensorType": "tensor",
    "IntType": "int",
    "SymIntType": "int",
    "FloatType": "float",
    "SymFloatType": "float",
    "BoolType": "bool",
    "SymBoolType": "bool",
    "NumberType": "scalar",
    "StringType": "string",
}
_CONSTANTS = {
    "ScalarTypeType": ("float32", "float64", "float16", "bfloat16", "int64", "int32", "int8"),
    "LayoutType": ("strided",),
    "MemoryFormatType": ("contiguous_format", "preserve_format", "channels_last"),
    "DeviceObjType": ("cpu",),
}
_CONSTANTS["ScalarTypeType"] += ("uint8", "int16", "bool")
_NUMBERS: dict[str, Kind] = {"int": "int", "float": "float", "bool": "bool"}


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Kind
    type: TensorType | None = None
    """A tensor's, if one was given. Otherwise its rank, dtype and sizes are to be found."""
    value: Any = REQUIRED
    """The value that it is pinned to, or else its default."""
    options: tuple[str, ...] = ()
    """The names that a constant may have."""
    is_list: bool = False
    length: int | None = None
    """That of a list, if the schema has one."""
    is_optional: bool = False
    has_optional_items: bool = False
    is_keyword: bool = False
    is_mutated: bool = False
    """Whether the schema says so. With no schema, any tensor may be."""
    is_contiguous: bool = False

    @property
    def symbol(self) -> Expr:
        """Stands for an int, or for each element of a tensor, in types and in facts."""
        return symbol(self.name)

    def __str__(self) -> str:
        if self.kind == "pinned":
            return repr(self.value)
        text = str(self.type or self.kind) + "[]" * self.is_list + "?" * self.is_optional
        return text + ", contiguous" * self.is_contiguous + ", mutated" * self.is_mutated


def from_schema(schema: Any, types: Sequence[Any]) -> list[Parameter]:
    """The types narrow the first arguments. `...` leaves one as the schema has it."""
    parameters = list(map(_of_argument, schema.arguments))
    if len(types) > len(parameters):
        raise ShapeError(f"there are {len(types)} types, but the schema is {schema}")
    anonymous = _anonymous()
    for position, given in enumerate(types):
        if given is not ...:
            parameters[position] = _narrowed(parameters[position], given, anonymous)
    return parameters


def from_types(function: Callable[..., Any], types: Sequence[Any]) -> list[Parameter]:
    """With no schema, there is a parameter for each type. The others keep their defaults."""
    names, anonymous = _positional_names(function, len(types)), _anonymous()
    return [_typed(name, given, anonymous) for name, given in zip(names, types, strict=True)]


def _anonymous() -> Iterator[str]:
    return (f"_{serial}" for serial in count(1))


def _positional_names(function: Callable[..., Any], wanted: int) -> list[str]:
    numbered = [f"arg{position}" for position in range(wanted)]
    # `Function.apply` and a module take whatever their `forward` does.
    owner = getattr(function, "__self__", function)
    is_applied = isinstance(owner, type) and getattr(function, "__name__", "") == "apply"
    forward = getattr(owner, "forward", function) if is_applied or owner is function else function
    try:
        signature = inspect.signature(forward)
    except ValueError:  # a builtin
        return numbered
    if is_applied and "setup_context" not in vars(owner):
        signature = signature.replace(parameters=list(signature.parameters.values())[1:])
    try:
        bound = signature.bind(*numbered).arguments
    except TypeError as error:
        advice = 'give one type for each positional argument, such as "float32[M, N]" or "int"'
        raise ShapeError(f"the types do not fit the function ({error}): {advice}") from None
    named = [name for name, given in bound.items() if isinstance(given, str)]
    return named + numbered[len(named) :]


def _typed(name: str, given: Any, anonymous: Iterator[str]) -> Parameter:
    if isinstance(given, str) and given in _NUMBERS:
        return Parameter(name, _NUMBERS[given])
    if isinstance(given, str) and "[" in given:
        try:
            given = parse_type(given, anonymous)
        except ShapeError as error:
            raise error.within(name) from None
    if isinstance(given, TensorType):
        return Parameter(name, "tensor", given)
    if given is ... or hasattr(given, "data_ptr"):
        raise ShapeError(f'{name} needs a type, such as "float32[M, N]", or a plain value')
    return Parameter(name, "pinned", value=given)


def _narrowed(parameter: Parameter, given: Any, anonymous: Iterator[str]) -> Parameter:
    typed = _typed(parameter.name, given, anonymous)
    if typed.kind != "pinned":
        fits = typed.kind == parameter.kind or (parameter.kind == "scalar" and not typed.type)
    elif given is None:
        fits = parameter.is_optional
    else:
        is_text = isinstance(given, str) and parameter.kind not in ("string", "constant")
        fits = parameter.kind != "tensor" and not is_text
    if not fits:
        raise ShapeError(f"{parameter.name} is {parameter} in the schema, so not {given!r}")
    value = given if typed.kind == "pinned" else parameter.value
    return replace(parameter, kind=typed.kind, type=typed.type, value=value, is_optional=False)


def _of_argument(argument: Any) -> Parameter:
    stated, flags = argument.real_type, {}
    for flag, wrapper in (
        ("is_optional", "OptionalType"),
        ("is_list", "ListType"),
        ("has_optional_items", "OptionalType"),
    ):
        flags[flag] = stated.kind() == wrapper
        stated = stated.getElementType() if flags[flag] else stated
    default = argument.default_value if argument.has_default_value() else REQUIRED
    options = _CONSTANTS.get(stated.kind(), ())
    kind = _KINDS.get(stated.kind(), "constant" if options else "pinned")
    if kind == "pinned":  # such as a generator. If it is required, only a type can give it
        default = None if flags["is_optional"] else default
    return Parameter(
        argument.name,
        kind,
        value=default,
        options=options,
        length=argument.N,
        is_keyword=argument.kwarg_only,
        is_mutated=bool(argument.alias_info and argument.alias_info.is_write),
        **flags,
    )
