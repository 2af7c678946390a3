"""What a launcher does on one of its paths, for all the calls that take that path."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...shapes import DType
from ...shapes.symbolic.nodes import TRUE, ZERO, Expr, symbol

ELEMENT = symbol("element")
"""Stands for each element of a tensor, in what is known of its values."""


@dataclass(frozen=True)
class Memory:
    """One allocation. Two of them do not overlap, if either is stored to."""

    name: str
    """It is unique in its trace. An input's is that of its parameter."""
    is_input: bool = False
    is_uninitialised: bool = False
    is_real: bool = False
    """Whether it is that of a real tensor, such as a module's buffer, and has no stand-in."""
    copied_from: str | None = None
    """The memory from which it has its values, and so what is known of them."""


@dataclass(frozen=True)
class Tensor:
    """A view of memory. Its elements are at `offset + sum(coordinate * stride)`.

    A stride that cannot matter, as on an axis of size 1, is given its usual value here.
    """

    memory: Memory
    dtype: DType
    shape: tuple[Expr, ...]
    strides: tuple[Expr, ...]
    offset: Expr = ZERO
    is_dense: bool = False
    """Whether its elements are just those from `offset` to `offset + numel`, in some order."""
    may_overlap: bool = True
    """Whether two coordinates may be one element. If it is stored to, an input's are not."""
    values: Expr = TRUE
    """A condition on `ELEMENT`. It lapses once a kernel stores to the memory, or to its source."""
    origins: frozenset[str] = frozenset()
    """The other memories from which its elements may have their values."""


@dataclass(frozen=True)
class Descriptor:
    """A `TensorDescriptor` that the launcher made."""

    base: Tensor
    shape: tuple[Expr, ...]
    strides: tuple[Expr, ...]
    block_shape: tuple[Expr, ...]


@dataclass(frozen=True)
class Real:
    """A float of which nothing is known."""


@dataclass(frozen=True)
class Launch:
    kernel: Any
    """The `JITFunction`."""
    grid: tuple[Expr, Expr, Expr]
    arguments: tuple[tuple[str, Any], ...]
    """A value for each of the kernel's parameters, in order.

    It is a `Tensor`, a `Descriptor`, a `Real`, an `Expr` for an int that is not a plain one, a
    tuple of those, or the plain value that was passed.
    """
    place: str = ""
    """The launcher's file and line."""
    origins: frozenset[str] = frozenset()
    """The memories from which the launcher has taken an integer by then."""


@dataclass(frozen=True)
class Output:
    """Elements that the result holds or was computed from. Their memory was uninitialised."""

    name: str
    tensor: Tensor
    launches: int
    """How many of the launches came before it was read or returned."""
    written: tuple[Tensor, ...] = ()
    """The views of its memory that PyTorch had filled by then."""


@dataclass(frozen=True)
class Trace:
    facts: tuple[Expr, ...]
    """They hold of every call on the path, and include the limits of each grid.

    A symbol that the path equates with a formula has been replaced by it everywhere.
    """
    launches: tuple[Launch, ...]
    outputs: tuple[Output, ...] = ()
    """What must be `covered`."""
    details: tuple[Expr, ...] = ()
    """They hold too. Few proofs need them, but a counterexample must meet them."""
    limits: tuple[Expr, ...] = ()
    """So do these: ints fit int64, and each tensor spans less than 2^63 bytes."""
    usual: Mapping[str, Expr] = field(default_factory=dict)
    """The value that a stride's symbol has unless its axis has size 1, or its tensor is empty.

    `facts` say that exactly. It may replace the symbol wherever the two give the same offset.
    """
    powers: frozenset[str] = frozenset()
    """The symbols that are a power of two, or else 0. `details` list the powers."""
    inputs: Mapping[str, Any] = field(default_factory=dict)
    """Each argument of the launcher, in the forms that a launch has, with its true strides."""


def tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor | Descriptor):
        yield value if isinstance(value, Tensor) else value.base
    elif isinstance(value, tuple):
        for entry in value:
            yield from tensors_in(entry)
