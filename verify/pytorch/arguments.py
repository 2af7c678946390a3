"""The arguments of a call as plain data, with a name for each number in them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Any, Literal

from ...ops.calls import Call, size_names
from ...shapes import DType
from .parameters import Parameter

Elements = Literal["any", "positions", "zeros", "ones", "counting", "offsets", "unit", "definite"]
"""What a tensor may hold. `unit` is between 0 and 1, and `definite` is positive definite."""


@dataclass(frozen=True)
class Operand:
    """A tensor whose elements are not yet made."""

    dtype: str
    shape: tuple[int, ...]
    elements: Elements = "any"


@dataclass(frozen=True)
class Leaf:
    """An argument, or an item of one that is a list, under a name such as `stride[1]`."""

    name: str
    parameter: Parameter
    value: Any


@dataclass(frozen=True, eq=False)
class Arguments:
    parameters: tuple[Parameter, ...] = field(repr=False)
    values: tuple[Any, ...]
    """For each parameter: an `Operand`, a plain value, or a tuple of those. A constant is given by
    its name, and what is pinned by None."""

    @cached_property
    def key(self) -> str:
        """Python takes True, 1 and 1.0 for equal, but a kernel need not."""
        return repr(self.values)

    @cached_property
    def leaves(self) -> list[Leaf]:
        return [
            Leaf(name, parameter, item)
            for parameter, value in zip(self.parameters, self.values, strict=True)
            for name, item in _named(parameter, value)
        ]

    @cached_property
    def operands(self) -> dict[str, Operand]:
        return {leaf.name: leaf.value for leaf in self.leaves if isinstance(leaf.value, Operand)}

    @cached_property
    def sizes(self) -> dict[str, int]:
        return {
            name: size
            for tensor, operand in self.operands.items()
            for name, size in zip(
                size_names(tensor, len(operand.shape)), operand.shape, strict=True
            )
        }

    @cached_property
    def integers(self) -> dict[str, int]:
        free = (leaf for leaf in self.leaves if leaf.parameter.kind == "int")
        return {leaf.name: leaf.value for leaf in free if leaf.value is not None}

    @cached_property
    def numbers(self) -> dict[str, int]:
        return self.sizes | self.integers

    @cached_property
    def extent(self) -> int:
        """The elements of the largest tensor, were none of its sizes 0."""
        shapes = (operand.shape for operand in self.operands.values())
        return max((prod(max(size, 1) for size in shape) for shape in shapes), default=1)

    @property
    def is_empty(self) -> bool:
        return 0 in self.sizes.values()

    @property
    def form(self) -> tuple[str, ...]:
        """It is the same for calls that have the same ranks, lengths and absent arguments."""
        return (*self.numbers, *self.operands)

    def with_value(self, position: int, value: Any) -> "Arguments":
        values = *self.values[:position], value, *self.values[position + 1 :]
        return Arguments(self.parameters, values)

    def mapped(self, change: Callable[[Leaf], Any]) -> "Arguments":
        items = iter([change(leaf) for leaf in self.leaves])
        values = (
            tuple(next(items) for _ in value) if isinstance(value, tuple) else next(items)
            for value in self.values
        )
        return Arguments(self.parameters, tuple(values))

    def with_leaves(self, changed: Mapping[str, Any]) -> "Arguments":
        return self.mapped(lambda leaf: changed.get(leaf.name, leaf.value))

    def with_numbers(self, changed: Mapping[str, int]) -> "Arguments":
        def change(leaf: Leaf) -> Any:
            if not isinstance(leaf.value, Operand):
                return changed.get(leaf.name, leaf.value)
            sizes = zip(size_names(leaf.name, len(shape := leaf.value.shape)), shape, strict=True)
            shape = tuple(max(changed.get(name, size), 0) for name, size in sizes)
            return Operand(leaf.value.dtype, shape, leaf.value.elements)

        return self.mapped(change)

    def with_operands(self, names: Iterable[str], **changed: Any) -> "Arguments":
        return self.with_leaves({name: replace(self.operands[name], **changed) for name in names})

    @cached_property
    def call(self) -> Call:
        """The tensors in order, and all else by name. `len(xs)` is the length of a list of them."""
        attrs: dict[str, Any] = {}
        tensors: list[Operand | None] = []
        for parameter, value in zip(self.parameters, self.values, strict=True):
            if parameter.kind == "tensor" and parameter.is_list:
                attrs[f"len({parameter.name})"] = None if value is None else len(value)
                tensors += value or ()
            elif parameter.kind == "tensor":
                tensors.append(value)
            elif parameter.kind != "pinned":
                attrs[parameter.name] = value
        given = list(filter(None, tensors))
        absent = tuple(position for position, tensor in enumerate(tensors) if tensor is None)
        shapes, dtypes = tuple(x.shape for x in given), tuple(DType(x.dtype) for x in given)
        return Call(shapes, dtypes, tuple(attrs.items()), absent)


def arguments_of(parameters: Sequence[Parameter], call: Call) -> Arguments:
    """Undoes `Arguments.call`. It raises LookupError or StopIteration if the call does not fit."""
    pairs = zip(call.dtypes, call.shapes, strict=True)
    tensors = iter(call.arguments(Operand(dtype.name, shape) for dtype, shape in pairs))
    attrs, values = call.attrs, list[Any]()
    for parameter in parameters:
        if parameter.kind == "tensor" and parameter.is_list:
            length = attrs[f"len({parameter.name})"]
            values.append(length and tuple([next(tensors) for _ in range(length)]))
            values[-1] = () if length == 0 else values[-1]
        elif parameter.kind == "tensor":
            values.append(next(tensors))
        else:
            value = None if parameter.kind == "pinned" else attrs[parameter.name]
            values.append(tuple(value) if isinstance(value, list) else value)
    return Arguments(tuple(parameters), tuple(values))


def _named(parameter: Parameter, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, tuple):
        yield from ((f"{parameter.name}[{at}]", item) for at, item in enumerate(value))
    else:
        yield parameter.name, value
