"""A call as plain data, and its split into a structure and numbers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ..codegen import ir
from ..shapes import DType
from ..shapes.symbolic.nodes import memoised, symbol
from .declaration.signature import Absent, Signature, Slot, plain, with_absent
from .declaration.tensor import Tensor

Item = TypeVar("Item")
Numbers = dict[str, Any]


@dataclass(frozen=True)
class _Attributed:
    types: tuple[type, ...] = field(init=False, repr=False)
    """Those of the attributes. Python takes True, 1 and 1.0 for equal, but a union does not."""

    def __post_init__(self: Any) -> None:
        object.__setattr__(self, "types", tuple(type(value) for _, value in self.attributes))


@dataclass(frozen=True)
class Call(_Attributed):
    """The types of the inputs that are not None, and every attribute in its parsed form."""

    shapes: tuple[tuple[int, ...], ...]
    dtypes: tuple[DType, ...]
    attributes: tuple[tuple[str, Any], ...]
    absent: Absent = ()

    @property
    def attrs(self) -> dict[str, Any]:
        return dict(self.attributes)

    @property
    def plain_attrs(self) -> dict[str, Any]:
        """The attributes as users write them, with lists for tuples."""
        return {name: plain(value) for name, value in self.attributes}

    def slots(self, signature: Signature) -> Sequence[Slot]:
        return signature.slots(len(self.shapes), self.absent)

    def arguments(self, present: Iterable[Item]) -> list[Item | None]:
        """Returns what a statement gets by position, from one entry for each slot."""
        return with_absent(present, self.absent)

    def tensors(self) -> list[Tensor | None]:
        """Returns the arguments of the rule."""
        return self.arguments(map(Tensor, self.shapes, self.dtypes))

    def split(self, signature: Signature) -> tuple["Structure", Numbers]:
        numbers = signature.numbers(self.attrs)
        for slot, shape in zip(self.slots(signature), self.shapes, strict=True):
            numbers.update(zip(size_names(slot.name, len(shape)), shape, strict=True))
        template = signature.map_numbers(self.attrs, _placeholder)
        ranks = tuple(map(len, self.shapes))
        return Structure(ranks, self.dtypes, tuple(template.items()), self.absent), numbers


@dataclass(frozen=True)
class Structure(_Attributed):
    """A call with a symbol for each size and number: one build, and one case of a proof."""

    ranks: tuple[int, ...]
    dtypes: tuple[DType, ...]
    attributes: tuple[tuple[str, Any], ...]
    absent: Absent = ()

    def slots(self, signature: Signature) -> Sequence[Slot]:
        return signature.slots(len(self.ranks), self.absent)

    def call(self, signature: Signature, numbers: Mapping[str, Any]) -> Call:
        """Undoes `Call.split`."""
        slots = zip(self.slots(signature), self.ranks, strict=True)
        names = (size_names(slot.name, rank) for slot, rank in slots)
        shapes = tuple(tuple(numbers[name] for name in sizes) for sizes in names)
        attrs = signature.map_numbers(dict(self.attributes), lambda name, _: numbers[name])
        return Call(shapes, self.dtypes, tuple(attrs.items()), self.absent)


@memoised
def size_names(tensor: str, rank: int) -> tuple[str, ...]:
    return tuple(f"{tensor}.shape[{axis}]" for axis in range(rank))


def _placeholder(name: str, number: Any) -> Any:
    return ir.Named(name, ir.REAL) if isinstance(number, float) else symbol(name)
