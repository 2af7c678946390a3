"""The loop IR. Coordinates and extents are SymPy sizes; element values are typed terms.

Every loop is counted, so a program always ends. Tensors are addressed by coordinates, unless a
front end has only the offsets that a kernel works out for itself.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any as Anything
from typing import Literal, NamedTuple

from ..shapes.dtypes import BOOL, DType
from ..shapes.symbolic.nodes import (
    TRUE,
    ZERO,
    All,
    AtMost,
    Equal,
    Expr,
    FloorDiv,
    Less,
    Min,
    Node,
    guarded_operands,
    memoised,
)
from ..shapes.symbolic.polynomials import multiply

INDEX = DType("int64")
REAL = DType("float64")
TRUTH = BOOL[0]

Role = Literal["input", "mutated", "output", "scratch", "local"]
LoopKind = Literal["serial", "scalar", "unrolled", "vector", "parallel", "grid", "blas"]
CONCURRENT = ("parallel", "grid")
"""The loops whose iterations run at once: on threads, or as the programs of a GPU launch."""


class Narrow(Node):
    """`Narrow(value, bits)` is an integer that is held in fewer bits than the usual 64.

    The width may depend on the arguments. `no-overflow` shows that the value fits it.
    """

    __slots__ = ()

    @classmethod
    def fold(cls, *operands: Expr) -> Expr:
        return cls.inert(*operands)

    def _sympystr(self, printer: Anything) -> str:
        return f"narrow({printer.stringify(self.args, ', ')})"


class Lookup(Node):
    """`Lookup(table, *keys)` is an integer that the sizes do not fix. Equal keys give equal ones.

    The table is a symbol. It stands for a tensor's values, or for a result that is not modelled.
    """

    __slots__ = ()

    @classmethod
    def fold(cls, *operands: Expr) -> Expr:
        return cls.inert(*operands)

    def _sympystr(self, printer: Anything) -> str:
        return f"{self.args[0]}[{printer.stringify(self.args[1:], ', ')}]"


class Placement(NamedTuple):
    """Where a buffer lies in memory that other buffers may view too."""

    memory: str
    start: Expr = ZERO
    may_overlap: bool = False
    """Whether two coordinates may be one element."""
    is_dense: bool = False
    """Whether its elements leave no gap, in whatever order its strides put them."""


@dataclass(frozen=True)
class Buffer:
    """A tensor in memory. The caller supplies all but a local, which has a fixed size."""

    name: str
    dtype: DType
    shape: tuple[Expr, ...]
    role: Role
    storage: tuple[Expr, ...] | None = None
    """For a view, the shape that the memory was allocated with."""
    strides: tuple[Expr, ...] | None = None
    """In elements. Without them it is row-major, and only then can it be a view."""
    placement: Placement | None = None
    """If it has one, an access gives one offset from its start, in place of coordinates."""

    def __hash__(self) -> int:
        return hash((self.name, self.dtype))  # SymPy's hashes are slow


@dataclass(frozen=True)
class Constant:
    value: int | float
    dtype: DType


@dataclass(frozen=True)
class Named:
    """A real attribute, or the temporary that a `Let` set."""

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


class Axis(NamedTuple):
    variable: Expr
    extent: Expr


class Piece(NamedTuple):
    """Loops that stand in for others, where a condition holds."""

    axes: tuple[Axis, ...]
    forward: tuple[Expr, ...]
    """Each old variable in terms of the new ones."""
    backward: tuple[Expr, ...]
    """Each new variable in terms of the old ones."""
    condition: Expr = TRUE


@dataclass(frozen=True, eq=False)
class Reindexing:
    """The claim that the pieces together visit each point of some loops exactly once."""

    name: str
    axes: tuple[Axis, ...]
    pieces: tuple[Piece, ...]
    given: Expr = TRUE
    """What the claim needs of its other symbols."""


class Step(NamedTuple):
    """One use of a reindexing, with an expression for each of its symbols, and the piece taken."""

    reindexing: Reindexing
    arguments: tuple[tuple[str, Expr], ...]
    piece: int
    simplified: tuple[tuple[Expr, Expr], ...] = ()
    """Expressions that the piece has in a simpler form."""


class Origin(NamedTuple):
    """How a schedule says that it arrived at a statement. The prover checks it."""

    position: int
    """That of the statement among the unscheduled program's actions."""
    steps: tuple[Step, ...] = ()


@dataclass(frozen=True)
class Loop:
    """`for variable in range(extent)`."""

    variable: Expr
    extent: Expr
    body: "Block"
    kind: LoopKind = "serial"
    """How to lower it. A "scalar" loop is too rare a path to be worth vectorising."""


@dataclass(frozen=True)
class If:
    condition: Term
    body: "Block"
    otherwise: "Block" = ()
    source: Anything = field(default=None, repr=False)
    """What a front end needs to say where a fault in the body is."""


@dataclass(frozen=True)
class Store:
    buffer: Buffer
    coordinates: tuple[Expr, ...]
    value: Term
    origin: Origin | None = None
    is_atomic: bool = False
    """If so, it updates the element: it races with nothing, and does not initialise it."""


@dataclass(frozen=True)
class Let:
    """Evaluates a term now, since the memory that it reads may change."""

    temporary: Named
    value: Term
    origin: Origin | None = None


@dataclass(frozen=True)
class Bind:
    """Name an int64 value as a size. To the prover it is an arbitrary integer."""

    symbol: Expr
    value: Term
    origin: Origin | None = None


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
    origin: Origin | None = None


Action = Store | Let | Bind | Guard
Statement = Loop | If | Action
Block = tuple[Statement, ...]


@dataclass(frozen=True)
class Team:
    """Loops that threads divide up. Each call sets a share, which is one thread's iterations."""

    shares: tuple[Expr, ...]
    extents: tuple[Expr, ...]
    work: Expr
    """About how many iterations the innermost loops have in all."""
    cost: float = 1
    """The time of one, as a multiple of that of copying an element."""


@dataclass(frozen=True)
class Program:
    name: str
    buffers: tuple[Buffer, ...]
    body: Block
    teams: tuple[Team, ...] = ()
    tiled_for: frozenset[tuple[DType, int]] = frozenset()
    """Each dtype that has shaped its schedule, with the item size up to which all do so alike."""

    def with_role(self, *roles: Role) -> list[Buffer]:
        return [buffer for buffer in self.buffers if buffer.role in roles]

    @property
    def tensors(self) -> list[Buffer]:
        """What a launch passes, in order: the buffers that it is given, and those that it makes."""
        return [*self.with_role("input", "mutated"), *self.with_role("output", "scratch")]

    @property
    def is_large(self) -> bool:
        """Whether optimising it would take seconds, since each tensor brings code of its own."""
        return len(self.buffers) > 64


def statements(block: Block) -> Iterator[Statement]:
    """Yields every statement of a block, nested ones too."""
    waiting = list(reversed(block))
    while waiting:
        yield (statement := waiting.pop())
        if isinstance(statement, Loop):
            waiting += statement.body[::-1]
        elif isinstance(statement, If):
            waiting += (*statement.body, *statement.otherwise)[::-1]


def terms_of(statement: Statement) -> list[Term]:
    """Returns the terms that a statement itself may evaluate."""
    if isinstance(statement, Loop):
        return []
    if isinstance(statement, If):
        return [statement.condition]
    if isinstance(statement, Guard):
        groups = (
            detail if isinstance(detail, tuple) else (detail,) for _, detail in statement.details
        )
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


def perfect_nest(loop: Loop) -> list[Loop]:
    """Returns a loop, and those inside it that have nothing beside them."""
    match loop.body:
        case (Loop() as inner,):
            return [loop, *perfect_nest(inner)]
    return [loop]


@memoised
def max_iterations(extent: Expr) -> int | None:
    """Returns the number that an extent plainly cannot pass."""
    bounds = [bound for bound in map(max_iterations, extent.args) if bound is not None]
    if isinstance(extent, Min):
        return min(bounds, default=None)
    if len(bounds) < len(extent.args):
        return None
    if isinstance(extent, FloorDiv) and extent.args[1].is_Integer and bounds[1] > 0:
        return bounds[0] // bounds[1]
    return sum(bounds) if extent.is_Add else int(extent) if extent.is_Integer else None


@memoised
def narrowings(expression: Expr) -> tuple[tuple[Expr, Expr], ...]:
    """Returns each `Narrow` in an expression, with the condition of reaching it."""
    inner = (
        (narrow, All(guard, reached))
        for operand, guard in guarded_operands(expression)
        for narrow, reached in narrowings(operand)
    )
    return (*inner, (expression, TRUE)) if isinstance(expression, Narrow) else tuple(inner)


@memoised
def widened(expression: Expr) -> Expr:
    """Returns the expression on exact integers."""
    if isinstance(expression, Narrow):
        return widened(expression.args[0])
    return expression.func(*map(widened, expression.args)) if narrowings(expression) else expression


def addend(statement: Statement) -> Term | None:
    """`x`, if the statement is `total += x`. Such statements may run in any order."""
    match statement:
        case Store(buffer, at, Apply("add", (old, term))) if old == Load(buffer, at):
            loads = (part for part in subterms(term) if isinstance(part, Load))
            return None if any(load.buffer.name == buffer.name for load in loads) else term
    return None


def bounds_conditions(buffer: Buffer, coordinates: tuple[Expr, ...]) -> list[Expr]:
    """Returns what it takes for an access to be inside its buffer: one condition an axis."""
    pairs = zip(coordinates, buffer.shape, strict=True)
    inside = [All(AtMost(0, coordinate), Less(coordinate, size)) for coordinate, size in pairs]
    return inside if buffer.storage is None else [*inside, spans_storage(buffer)]


def spans_storage(view: Buffer) -> Expr:
    """Says whether a view has as many elements as the memory behind it."""
    return Equal(multiply(*view.shape), multiply(*view.storage or ()))
