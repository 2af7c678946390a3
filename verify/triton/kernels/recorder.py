"""What the walk of a launch has found, and the loops and branches that it is now inside."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ....codegen import ir
from ....shapes.symbolic.nodes import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    All,
    Any,
    AtMost,
    Equal,
    Expr,
    Less,
    conjuncts,
    names_in,
    negate,
    number,
    symbol,
)
from ....shapes.symbolic.polynomials import multiply, subtract
from ...proofs.goals import Known, Strided
from ...proofs.offsets.questions import Question, shows
from ..traces import Tensor
from . import widths
from .values import Integer, Line, Shape, Unknown, UnmodelledError, Wrap, inside, lanes

MAX_BLOCK = 2**20
MAX_STATEMENTS = 4000
_UNUSED = ir.Named("unused", ir.INDEX)


class Level(NamedTuple):
    """A loop, a branch, or a loop whose body has a condition."""

    axis: ir.Axis | None = None
    condition: Expr = TRUE
    wraps: tuple[Wrap, ...] = ()
    """They matter once an access is inside it."""
    is_static: Expr = FALSE
    """The condition that it is decided when the kernel is compiled."""
    kind: ir.LoopKind = "serial"


class Source(NamedTuple):
    line: Line
    parameter: str = ""
    wrap: Wrap | None = None


class Aside(NamedTuple):
    """Wraps that went where values are not followed. They matter if one comes back to be used."""

    levels: tuple[Level, ...]
    wraps: tuple[Wrap, ...]
    way: str
    """Where they went, in words."""


@dataclass
class Findings:
    """What the launches of one path have in common."""

    call: Strided
    tables: dict[str, Expr]
    """The same object as the call's, which grows."""
    written: set[str] = field(default_factory=set)
    """The memories that a kernel has stored to."""
    may_hold_wraps: set[str] = field(default_factory=set)
    """Those of them that were given a value that may have wrapped."""
    causes: dict[str, str] = field(default_factory=dict)
    """For each table of values that are not modelled, where they come from."""
    memories: dict[str, str] = field(default_factory=dict)
    """For each table of loaded integers, the memory that they are in."""
    requirements: dict[Expr, None] = field(default_factory=dict)
    """A call that breaks one of these fails to compile."""
    powers: dict[Expr, None] = field(default_factory=dict)
    """So does one that breaks these, which list the powers of two."""


@dataclass
class Recorder:
    findings: Findings
    grid: Shape
    line: Line = Line("", 0)  # noqa: RUF009
    levels: list[Level] = field(default_factory=list)
    statements: dict[ir.Statement, None] = field(default_factory=dict)
    """A nest of loops for each access, and for each integer that must not wrap."""
    needs: list[tuple[Expr, Known, str]] = field(default_factory=list)
    """Each claim on which the model of a construct rests, what is given, and the construct."""
    loaded: dict[Tensor, Expr] = field(default_factory=dict)
    """The table of each tensor whose integers are taken to stay as they were at the launch."""
    read: set[str] = field(default_factory=set)
    """The memories from which it has values."""
    asides: dict[str, list[Aside]] = field(default_factory=dict)
    """Each under the memory that it was stored to, or a name of its own."""
    needed: dict[str, str] = field(default_factory=dict)
    """The names of the asides that feed a mask, a bound or an address, and the place of that."""
    atomic_results: set[str] = field(default_factory=set)
    lock: Line | None = None
    """Where programs may wait for each other, so that their accesses are ordered."""
    unrolled: int = 1
    """How many copies of the present statement the loops around it make."""
    is_rehearsing: bool = False
    """While a loop's body is run to see how it moves its variables, nothing is recorded."""

    def __post_init__(self) -> None:
        self.levels = [
            Level(ir.Axis(self.program_id(axis), extent), kind="grid")
            for axis, extent in enumerate(self.grid)
            if extent is not ONE
        ]

    def program_id(self, axis: int) -> Expr:
        return ZERO if self.grid[axis] is ONE else symbol(f"program {axis}")

    @contextmanager
    def within(self, level: Level) -> Iterator[None]:
        if names_in(level.condition) & self.atomic_results:
            self.lock = self.line
        self.levels.append(level)
        try:
            yield
        finally:
            self.levels.pop()

    @contextmanager
    def rehearsing(self) -> Iterator[None]:
        before, self.is_rehearsing = self.is_rehearsing, True
        try:
            yield
        finally:
            self.is_rehearsing = before

    def known(self) -> Known:
        axes = (level.axis for level in self.levels if level.axis is not None)
        ranges = (All(AtMost(0, variable), Less(variable, extent)) for variable, extent in axes)
        return (*ranges, *(level.condition for level in self.levels))

    def shows(self, claim: Expr, shape: Shape = (), also: Iterable[Expr] = ()) -> bool:
        """Says whether Z3 readily shows that a claim holds here, in each lane of the shape."""
        call = self.findings.call
        given = (*call.facts, *self.findings.requirements, *self.known(), inside(shape), *also)
        return claim is not FALSE and shows(claim, given, call)

    def is_int32(self, value: Expr) -> bool:
        """Says whether a value plainly fits 32 bits, which saves the goals for its other types."""
        if (fits := widths.fits(value, widths.INT32)) is TRUE or fits is FALSE:
            return fits is TRUE
        call = self.findings.call
        given = (*call.facts, *self.findings.requirements, *self.known())
        return Question(fits, given, replace(call, bounds=())).is_plainly_shown()

    def describe(self, construct: str) -> str:
        return f"{construct} is not modelled, at {self.line}"

    def unknown(self, construct: str, may_point: bool = False, may_wrap: bool = True) -> Unknown:
        return Unknown(self.describe(construct), may_point, may_wrap)

    def unmodelled(self, construct: str) -> UnmodelledError:
        return UnmodelledError(self.describe(construct))

    def need(self, claim: Expr, construct: str) -> None:
        if claim is not TRUE and not self.is_rehearsing:
            self.needs.append((claim, self.known(), self.describe(construct)))

    def fresh(self, role: str) -> Expr:
        name = f"{role} {len(self.findings.tables)}"
        self.findings.tables[name] = TRUE
        return symbol(name)

    def arbitrary(
        self, shape: Shape, cause: str, low: Expr | None = None, high: Expr = ONE
    ) -> Expr:
        """Returns an integer of its own for each iteration and lane, from `low` to below `high`."""
        table = self.fresh("value")
        self.findings.causes[table.name] = cause
        if low is not None:
            within = All(AtMost(low, table), Less(table, high))
            self.findings.tables[table.name] = Any(AtMost(high, low), within)
        variables = (level.axis.variable for level in self.levels if level.axis is not None)
        return ir.Lookup(table, *variables, *lanes(shape))

    def opaque(self, shape: Shape, width: Expr, cause: str) -> Integer:
        """Returns a block of which only the type is known."""
        ranges = [widths.limits(own) for own in widths.possible(width)]
        low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
        value = self.arbitrary(shape, cause, number(low), number(high))
        return Integer(shape, Equal(value, 1) if width is widths.BOOLEAN else value, (), width)

    def require(self, condition: Expr, construct: str, is_detail: bool = False) -> None:
        """Notes that Triton refuses to compile the present line unless the condition holds."""
        required = Any(*map(self._is_left_out, self.levels), condition)
        if required is FALSE:
            raise UnmodelledError(f"Triton refuses {construct}, at {self.line}")
        if names_in(required) <= self.findings.call.names and not self.is_rehearsing:
            kept = self.findings.powers if is_detail else self.findings.requirements
            kept |= dict.fromkeys(conjuncts(required))

    def _is_left_out(self, level: Level) -> Expr:
        """A value that is not modelled may be a constexpr, for all that is known."""
        is_doubtful = names_in(level.condition) & self.findings.causes.keys()
        return All(TRUE if is_doubtful else level.is_static, negate(level.condition))

    def require_block(self, shape: Shape) -> Shape:
        for size in shape:
            if not names_in(size) <= self.findings.call.names:
                raise self.unmodelled("a block whose size changes from one iteration to the next")
            powers = (Equal(size, 2**power) for power in range(MAX_BLOCK.bit_length()))
            self.require(Any(*powers), f"a block of size {size}, not a power of two", True)
            self.require(AtMost(1, size), "an empty block")
        self.require(AtMost(multiply(*shape), MAX_BLOCK), "so large a block")
        return shape

    def access(self, action: ir.Action, shape: Shape, mask: Expr, parameter: str) -> None:
        for depth, level in enumerate(self.levels):
            self.check(level.wraps, depth)
        axes = (ir.Axis(*axis) for axis in zip(lanes(shape), shape, strict=True))
        inner = [Level(axis, kind="vector") for axis in axes if axis.extent is not ONE]
        self._emit([*self.levels, *inner], mask, action, Source(self.line, parameter))

    def put_aside(self, name: str, wraps: tuple[Wrap, ...], way: str) -> None:
        if wraps and not self.is_rehearsing:
            aside = Aside(tuple(self.levels), wraps, f"{way} at {self.line}")
            self.asides.setdefault(name, []).append(aside)

    def taken_back(self, names: Iterable[str]) -> tuple[Wrap, ...]:
        return tuple(Wrap(ZERO, 0, TRUE, self.line, name) for name in sorted(names))

    def checking(self, aside: Aside) -> ir.Block:
        """Returns the statements which say that nothing in an aside wraps."""
        apart = Recorder(self.findings, self.grid, self.line)
        apart.levels = list(aside.levels)
        apart.check(aside.wraps)
        return apart.body()

    def check(self, wraps: Iterable[Wrap], depth: int | None = None) -> None:
        for wrap in wraps:
            if wrap.through:
                self.needed.setdefault(wrap.through, str(self.line))
                continue
            # An unsigned value fits if it does as a signed one, when it is shifted down by half.
            bits, (low, _) = wrap.width // 2 * 2, widths.limits(wrap.width)
            value = subtract(wrap.value, number(low + 2 ** (bits - 1)))
            action = ir.Let(_UNUSED, ir.Index(ir.Narrow(value, bits)))
            self._emit(self.levels[:depth], wrap.guard, action, Source(wrap.line, wrap=wrap))

    def _emit(self, levels: list[Level], mask: Expr, action: ir.Action, source: Source) -> None:
        if self.is_rehearsing or All(mask, *(level.condition for level in levels)) is FALSE:
            return
        if len(self.statements) >= MAX_STATEMENTS:
            raise self.unmodelled(f"a kernel with over {MAX_STATEMENTS} accesses and checks")
        statement: ir.Statement = ir.If(ir.Test(mask), (action,), source=source)
        for level in reversed(levels):
            if level.condition is not TRUE:
                statement = ir.If(ir.Test(level.condition), (statement,))
            if level.axis is not None and level.kind != "grid":
                statement = ir.Loop(
                    level.axis.variable, level.axis.extent, (statement,), level.kind
                )
        self.statements[statement] = None

    def body(self) -> ir.Block:
        block: ir.Block = tuple(self.statements)
        for axis in reversed(range(len(self.grid))):
            if self.grid[axis] is not ONE:
                block = (ir.Loop(self.program_id(axis), self.grid[axis], block, "grid"),)
        return block
