"""The loop IR. Coordinates and extents are SymPy sizes; element values are typed terms.

Every loop is counted, so a program always ends. Tensors are addressed by coordinates: offsets
appear only when it is lowered.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ..shapes.dtypes import BOOL, DType, as_dtype
from ..shapes.symbolic.nodes import All, AtMost, Equal, Expr, Less
from ..shapes.symbolic.polynomials import multiply

INDEX = as_dtype("int64")
REAL = as_dtype("float64")
TRUTH = BOOL[0]

Role = Literal["input", "output", "scratch", "local"]


@dataclass(frozen=True)
class Buffer:
    """Row-major memory. The caller supplies all but a local, which has a fixed size."""

    name: str
    dtype: DType
    shape: tuple[Expr, ...]
    role: Role
    storage: tuple[Expr, ...] | None = None
    """For a view, the shape that the memory was allocated with."""


@dataclass(frozen=True)
class Constant:
    value: int | float
    dtype: DType


@dataclass(frozen=True)
class Named:
    """A real attribute, or the temporary that a `Hold` set."""

    name: str
    dtype: DType


@dataclass(frozen=True)
class Index:
    """A size or coordinate, used as a value."""

    expression: Expr
    dtype: DType = INDEX


@dataclass(frozen=True)
class Test:
    """A condition on sizes and coordinates. It is the only kind that the prover learns from."""

    condition: Expr
    dtype: DType = TRUTH


@dataclass(frozen=True)
class Load:
    buffer: Buffer
    coordinates: tuple[Expr, ...]

    @property
    def dtype(self) -> DType:
        return self.buffer.dtype


@dataclass(frozen=True)
class Apply:
    """A primitive of `llvm/primitives.py`. None of them traps."""

    primitive: str
    operands: tuple["Term", ...]
    dtype: DType


@dataclass(frozen=True)
class Choose:
    """Only the chosen branch is read."""

    condition: "Term"
    chosen: "Term"
    otherwise: "Term"

    @property
    def dtype(self) -> DType:
        return self.chosen.dtype


Term = Constant | Named | Index | Test | Load | Apply | Choose


@dataclass(frozen=True)
class Loop:
    """`for variable in range(extent)`."""

    variable: Expr
    extent: Expr
    body: "Block"


@dataclass(frozen=True)
class If:
    condition: Term
    body: "Block"
    otherwise: "Block" = ()


@dataclass(frozen=True)
class Store:
    buffer: Buffer
    coordinates: tuple[Expr, ...]
    value: Term


@dataclass(frozen=True)
class Hold:
    """Evaluate a term now, since the memory that it reads may change."""

    temporary: Named
    value: Term


@dataclass(frozen=True)
class Bind:
    """Name an int64 value as a size. To the prover it is an arbitrary integer."""

    symbol: Expr
    value: Term


@dataclass(frozen=True)
class Guard:
    """Stop the kernel unless the condition holds. It is present in every build."""

    condition: Term
    template: str
    details: tuple[tuple[str, Term | tuple[Term, ...]], ...]
    is_requirement: bool = True
    """Whether a call can fail it. If not, it only confines a counter, and failing is a fault."""
    is_limit: bool = False
    """Whether it refuses a call for its size alone, which is neither a requirement nor a fault."""


Statement = Loop | If | Store | Hold | Bind | Guard
Block = tuple[Statement, ...]


@dataclass(frozen=True)
class Program:
    name: str
    buffers: tuple[Buffer, ...]
    body: Block

    def with_role(self, role: Role) -> list[Buffer]:
        return [buffer for buffer in self.buffers if buffer.role == role]


def statements(block: Block) -> Iterator[Statement]:
    """Every statement of a block, nested ones too."""
    for statement in block:
        yield statement
        if isinstance(statement, Loop | If):
            yield from statements(statement.body)
        if isinstance(statement, If):
            yield from statements(statement.otherwise)


def terms_of(statement: Statement) -> list[Term]:
    """The terms that a statement itself may evaluate."""
    if isinstance(statement, Loop):
        return []
    if isinstance(statement, If):
        return [statement.condition]
    if isinstance(statement, Guard):
        groups = (each if isinstance(each, tuple) else (each,) for _, each in statement.details)
        return [statement.condition, *(term for group in groups for term in group)]
    return [statement.value]


def subterms(term: Term) -> Iterator[Term]:
    yield term
    if isinstance(term, Apply):
        for operand in term.operands:
            yield from subterms(operand)
    elif isinstance(term, Choose):
        for part in (term.condition, term.chosen, term.otherwise):
            yield from subterms(part)


def bounds_conditions(buffer: Buffer, coordinates: tuple[Expr, ...]) -> list[Expr]:
    """What it takes for an access to be inside its buffer: one condition an axis."""
    pairs = zip(coordinates, buffer.shape, strict=True)
    inside = [All(AtMost(0, coordinate), Less(coordinate, size)) for coordinate, size in pairs]
    return inside if buffer.storage is None else [*inside, spans_storage(buffer)]


def spans_storage(view: Buffer) -> Expr:
    """Whether a view has as many elements as the memory behind it."""
    return Equal(multiply(*view.shape), multiply(*view.storage or ()))
