"""Statements: loops, branches, guards, locals and reductions. Each call extends the kernel."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from ...shapes import Size, Sizes, from_end, implies, within
from ...shapes.limits import INT64_MAX
from ...shapes.rules.axes import hide_like, reveal
from ...shapes.rules.size import ConditionLike, SizeLike
from ...shapes.symbolic.nodes import symbol
from .. import ir
from . import arithmetic
from .values import Value, ValueLike, as_truth, as_value


@dataclass
class Builder:
    """The kernel that is being traced."""

    taken: set[str]
    buffers: list[ir.Buffer] = field(default_factory=list)
    statements: list[ir.Statement] = field(default_factory=list)
    locals: set[str] = field(default_factory=set)
    """The names of those that are in scope."""
    serials: dict[str, Iterator[int]] = field(default_factory=dict)

    def name(self, hint: str) -> str:
        serials = self.serials.setdefault(hint, count())
        name = next(name for serial in serials if (name := f"{hint}{serial}") not in self.taken)
        self.taken.add(name)
        return name

    def emit(self, *statements: ir.Statement) -> None:
        self.statements.extend(statements)

    @contextmanager
    def block(self) -> Iterator[list[ir.Statement]]:
        """Collects what is emitted meanwhile, for the caller to place."""
        outer = self.statements, self.locals
        self.statements, self.locals = [], set(self.locals)
        try:
            yield self.statements
        finally:
            self.statements, self.locals = outer


_builder: ContextVar[Builder | None] = ContextVar("builder", default=None)


def builder() -> Builder:
    found = _builder.get()
    if found is None:
        raise RuntimeError("loops, guards and reductions can only be used inside a compute")
    return found


def trace(
    name: str, buffers: Iterable[ir.Buffer], names: Iterable[str], body: Callable[[], object]
) -> ir.Program:
    """Runs `body`, and returns what it emitted. `names` are those of the run-time arguments."""
    tracing = Builder(set(names), list(buffers))
    tracing.taken.update(buffer.name for buffer in tracing.buffers)
    token = _builder.set(tracing)
    try:
        body()
    finally:
        _builder.reset(token)
    return ir.Program(name, tuple(tracing.buffers), tuple(tracing.statements))


@contextmanager
def loop(extent: SizeLike) -> Iterator[Size]:
    """`with loop(n) as i:` runs its body for each `i` in `range(n)`, in order."""
    variable = symbol(builder().name("i"))
    with builder().block() as body:
        yield Size(variable)
    builder().emit(ir.Loop(variable, Size(extent).expression, tuple(body)))


@contextmanager
def loops(shape: Sequence[SizeLike]) -> Iterator[Sizes]:
    """`with loops(shape) as at:` runs its body at each position, in row-major order."""
    with ExitStack() as nest:
        yield hide_like([nest.enter_context(loop(extent)) for extent in reveal(shape)], shape)


@contextmanager
def when(condition: ValueLike) -> Iterator[None]:
    test = as_truth(condition)
    with builder().block() as body:
        yield
    builder().emit(ir.If(test, tuple(body)))


@contextmanager
def otherwise() -> Iterator[None]:
    """Opens the other branch of the `when` just before it."""
    emitted = builder().statements
    last = emitted[-1] if emitted else None
    if not isinstance(last, ir.If) or last.otherwise:
        raise RuntimeError("`otherwise` must come straight after a `when`")
    with builder().block() as body:
        yield
    emitted[-1] = replace(last, otherwise=tuple(body))


def guard(condition: ValueLike, message: str, /, **details: Any) -> None:
    """Refuses the call at run time unless the condition holds: `require`, for tensor values.

    Each detail is a value, a size, or a sequence of them.
    """

    def terms(detail: Any) -> ir.Term | tuple[ir.Term, ...]:
        if isinstance(detail, ValueLike):
            return as_value(detail).term
        return tuple(as_value(entry).term for entry in reveal(detail))

    shown = tuple((name, terms(detail)) for name, detail in details.items())
    builder().emit(ir.Guard(as_truth(condition), message, shown))


def limit(condition: ValueLike, message: str, /, **details: Any) -> None:
    """Guards against a call that is valid, but too large for the dtype of its result."""
    guard(condition, message, **details)
    emitted = builder().statements
    assert isinstance(emitted[-1], ir.Guard)
    emitted[-1] = replace(emitted[-1], is_requirement=False, is_limit=True)


def hold(value: Value) -> Value:
    """Evaluates now and only once, rather than wherever the value is used."""
    temporary = ir.Named(builder().name("t"), value.term.dtype)
    builder().emit(ir.Let(temporary, value.term))
    return Value(temporary)


def as_index(value: Value) -> Size:
    """Returns an integer element as a size, unknown to the prover. A uint64 saturates."""
    if value.term.dtype.kind not in "iu":
        raise TypeError(f"an index must be an integer, not {value.term.dtype}")
    if value.term.dtype == "uint64":
        value = arithmetic.minimum(value, INT64_MAX)
    bound = symbol(builder().name("k"))
    builder().emit(ir.Bind(bound, value.cast(ir.INDEX).term))
    return Size(bound)


def checked_index(
    value: Value,
    size: Size,
    at: Sequence[Size],
    negatives: bool = True,
    only_if: ConditionLike = True,
) -> Size:
    """Returns the element at position `at` of an index tensor, guarded to lie within `size`."""
    index, low = as_index(value), -size if negatives else Size(0)
    message = "the index {index} at position {at} must be in [{low}, {size})"
    is_inside = implies(only_if, (index >= low) & (index < size))
    guard(is_inside, message, index=value, at=at, low=low, size=size)
    return from_end(index, size) if negatives else index


def wrapped_index(value: Value, size: Size) -> Size:
    """Returns the non-negative remainder of an integer element, exact for a uint64 too."""
    return as_index(value % size if value.term.dtype == "uint64" else value) % size


def confined(counter: Value, size: SizeLike) -> Size:
    """Returns a counter as a coordinate. Its guard keeps memory safe if the kernel is wrong."""
    index = as_index(counter)
    shown = (("index", as_value(index).term), ("size", as_value(Size(size)).term))
    message = "a counter reached {index}, outside the size {size}"
    builder().emit(ir.Guard(as_truth(within(index, size)), message, shown, is_requirement=False))
    return index


class Local:
    """A scalar that the kernel can change: read and assign `.value`."""

    def __init__(self, initial: ValueLike) -> None:
        first = as_value(initial).term
        self._buffer = ir.Buffer(builder().name("v"), first.dtype, (), "local")
        builder().emit(ir.Store(self._buffer, (), first))
        builder().locals.add(self._buffer.name)

    @property
    def value(self) -> Value:
        return hold(Value(ir.Load(self._in_scope(), ())))

    @value.setter
    def value(self, value: ValueLike) -> None:
        store(self._in_scope(), (), value)

    def _in_scope(self) -> ir.Buffer:
        """A schedule counts on each iteration of a loop to have its own copy of a local."""
        if self._buffer.name not in builder().locals:
            raise RuntimeError("a Local is used outside the loop or branch that made it")
        return self._buffer


def store(buffer: ir.Buffer, coordinates: tuple[Any, ...], value: ValueLike) -> None:
    term = as_value(value, buffer.dtype).term
    if term.dtype != buffer.dtype:
        raise TypeError(f"cannot store {term.dtype} in {buffer.name}, which is {buffer.dtype}")
    builder().emit(ir.Store(buffer, coordinates, term))


def reduce(
    combine: arithmetic.Binary,
    initial: ValueLike,
    shape: Sequence[SizeLike],
    element: Callable[[Sizes], Value],
) -> Value:
    """Folds `element(at)` over every position of `shape`. A schedule may change the order."""
    with builder().block() as nest, loops(shape) as at:
        value = element(at)
        total = ir.Buffer(builder().name("v"), value.term.dtype, (), "local")
        store(total, (), combine(Value(ir.Load(total, ())), value))
    store(total, (), initial)
    builder().emit(*nest)
    return hold(Value(ir.Load(total, ())))


def reduce_sum(shape: Sequence[SizeLike], element: Callable[[Sizes], Value]) -> Value:
    return reduce(arithmetic.add, 0, shape, element)
