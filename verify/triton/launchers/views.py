"""What is known of a tensor that a launcher holds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import torch

from ....shapes import Condition, DType, Size, product
from ....shapes.rules.size import Sizes
from ....shapes.symbolic.nodes import TRUE, Expr, substitute
from ..traces import ELEMENT, Memory, Output, Tensor
from .layouts import Layout, dense, is_plainly_row_major, is_row_major, row_major, shown_stride
from .paths import abandon, decide, path, require


@dataclass(eq=False)
class Storage:
    memory: Memory
    values: Expr = TRUE
    initial_values: Expr = TRUE
    """What was known of the contents before they first changed."""
    version: int = 0
    """It counts the times that the contents may have changed."""
    written: list[Tensor] = field(default_factory=list)
    is_filled: bool = False
    reads: list[Output] = field(default_factory=list)
    """The uninitialised memory from which PyTorch computed the contents."""
    origins: frozenset[str] = frozenset()
    """All the memories from which it did."""
    original: "View | None" = None
    """If set, this is that tensor itself when that is contiguous, and else its copy."""
    start: Size = field(default_factory=lambda: Size(0))
    """Where it begins in its memory, if it has turned out to be its original."""
    addresses: dict[str, Size] = field(default_factory=dict)
    free_strides: frozenset[str] = frozenset()
    """An input's strides, while they are symbols that have no usual value."""

    @property
    def is_uninitialised(self) -> bool:
        return self.memory.is_uninitialised and not self.is_filled

    @property
    def source(self) -> str:
        """The memory that a copy's values come from, so that a store to it ends what is known."""
        return self.memory.copied_from or self.memory.name

    @property
    def lasting_values(self) -> Expr:
        """What is known of a copy's values. It could not name a second memory that was changed."""
        return TRUE if self.version and self.memory.copied_from else self.values

    def change(self, values: Expr = TRUE) -> None:
        self.initial_values = self.initial_values if self.version else self.values
        self.values, self.version = values, self.version + 1


class Formula(NamedTuple):
    """Each element of a tensor, from the `ELEMENT` of a storage in the same place, if any."""

    value: Expr
    """An integer, or for a tensor of bools a condition."""
    source: "View | None" = None
    """It has all the elements of its storage."""
    version: int = 0


@dataclass(eq=False)
class View:
    """It is opaque if it has no shape: then nothing is known but what it was made from."""

    storage: Storage
    known_dtype: Any
    known_shape: Sizes | None
    arrange: Callable[[], Layout]
    """It may fork, so it is called only once the layout matters."""
    is_whole: bool = True
    """Whether it has all the elements of its storage."""
    formula: Formula | None = None
    entries: Sizes | None = None
    """The elements of a vector that was made from a list."""
    origin: str = ""
    """For an opaque one, the operation that is not modelled."""
    bases: tuple["View", ...] = ()
    """Those of which an opaque one may be a view."""
    requires_grad: bool = False
    leaves: frozenset[str] = frozenset()
    """The arguments from which it would have `requires_grad`, if the caller had set that."""
    history: tuple[Any, ...] = ()
    """The calls with a backward function of their own, on which it depends."""
    uses: int = 0
    """How many gradients flow into it. Each that PyTorch computes counts for two."""
    attributes: dict[str, Any] = field(default_factory=dict)
    tensor: Any = None
    """Its stand-in."""

    @property
    def shape(self) -> Sizes:
        if self.known_shape is None:
            abandon(f"`{self.origin}` is not modelled, and the shape of its result matters")
        return self.known_shape

    @property
    def dtype(self) -> Any:
        if self.known_dtype is None:
            abandon(f"`{self.origin}` is not modelled, and the dtype of its result matters")
        return self.known_dtype

    @cached_property
    def layout(self) -> Layout:
        return self.arrange()

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def count(self) -> Size:
        return product(self.shape)

    @property
    def name(self) -> str:
        return self.storage.memory.name

    def needs_gradient(self) -> bool:
        """Returns `requires_grad`. The caller may have set it on the arguments behind this one."""
        return self.requires_grad or any(map(_requires_gradient, sorted(self.leaves)))

    def axis(self, dim: Any, extra: int = 0) -> int:
        """Returns the axis that a `dim` means. A scalar counts as a vector."""
        rank = max(self.rank + extra, 1)
        require(-rank <= (dim := dim.__index__()) < rank, "dimension out of range", IndexError)
        return int(dim % rank)

    def stride(self, axis: int) -> Size:
        stride = shown_stride(self.name, self.shape, self.layout, axis)
        strides = (*self.layout.strides[:axis], stride, *self.layout.strides[axis + 1 :])
        if self.layout.strides[axis] is None:
            self.layout = replace(self.layout, strides=strides)
        return stride

    def derived(self, shape: Sequence[Size], arrange: Callable[[], Layout], whole: bool) -> "View":
        return View(self.storage, self.dtype, tuple(shape), arrange, whole and self.is_whole)

    def alias(self) -> "View":
        """Returns another tensor with the same elements, of which autograd knows nothing."""
        fresh: dict[str, Any] = {"history": (), "uses": 0, "attributes": {}, "tensor": None}
        return replace(
            self, arrange=lambda: self.layout, requires_grad=False, leaves=frozenset(), **fresh
        )

    @property
    def steps(self) -> Sizes:
        usual = path().usual if self.storage.memory.is_input else {}
        return tuple(Size(substitute(step.expression, usual)) for step in self.layout.steps)

    @property
    def contiguity(self) -> Condition:
        if is_plainly_row_major(self.shape, self.steps):
            return Condition(True)
        return is_row_major(self.shape, self.steps)

    def is_contiguous(self) -> bool:
        if answer := decide(self.contiguity):
            self.take_as_contiguous()
        return answer

    def take_as_contiguous(self) -> None:
        """The other views of an input learn of it too, through the usual values of its strides."""
        usual, free = row_major(self.shape), self.storage.free_strides
        if self.is_whole and free <= set(map(str, self.layout.steps)):
            pairs = zip(map(str, self.layout.steps), usual, strict=True)
            path().usual |= {name: step.expression for name, step in pairs if name in free}
            self.storage.free_strides = frozenset()
        self.layout = replace(self.layout, steps=usual, is_dense=True, may_overlap=False)

    def record(self) -> Tensor:
        layout = self.layout
        shape, steps = (tuple(x.expression for x in sizes) for sizes in (self.shape, layout.steps))
        traits = layout.is_dense, layout.may_overlap, self.storage.values, self.storage.origins
        offset = (self.storage.start + layout.offset).expression
        return Tensor(self.storage.memory, DType(self.dtype), shape, steps, offset, *traits)

    def reads(self) -> Iterator[Output]:
        """Yields the elements that must have been written, for this tensor to have values."""
        yield from self.storage.reads
        if self.storage.is_uninitialised:
            path().has_plain_outputs = False
            yield Output("", self.record(), len(path().sites), tuple(self.storage.written))

    def overwrite(self, sources: Iterable["View"], values: Expr = TRUE) -> None:
        """Takes note that PyTorch writes each element."""
        sources = list(sources)
        reads, storage = [read for source in sources for read in source.reads()], self.storage
        self.modify(sources if self.bases else ())
        is_all = self.is_whole and self.known_shape is not None
        storage.reads = reads if is_all else storage.reads + reads
        storage.origins |= origins_of(sources)
        if is_all:
            storage.is_filled, storage.values = True, values
        elif storage.is_uninitialised:
            storage.written.append(self.record())

    def modify(self, sources: Iterable["View"]) -> None:
        """Takes note that PyTorch may write any element."""
        sources = list(sources)
        self.storage.reads += [read for source in sources for read in source.reads()]
        self.storage.origins |= origins_of(sources)
        self.storage.change()
        for key, (tensor, storage) in path().constants.items():
            if storage is self.storage and not tensor.is_floating_point():
                path().note_change(key, tensor)
        path().has_plain_outputs &= not self.storage.is_uninitialised
        for base in (*self.bases, *filter(None, [self.storage.original])):
            base.modify(sources)

    @property
    def element(self) -> Formula | None:
        """What each element is, if this is a tensor of integers and that is known."""
        if self.known_dtype is None or self.dtype.is_floating_point or self.dtype.is_complex:
            return None
        if (formula := self.formula) is not None:
            is_stale = formula.source and formula.source.storage.version != formula.version
            if not is_stale and self.storage.version == 0:
                return formula
        if not self.is_whole:
            return None
        value = (Size(ELEMENT) != 0).expression if self.dtype is torch.bool else ELEMENT
        return Formula(value, self, self.storage.version)


def _requires_gradient(argument: str) -> bool:
    here, key = path(), f"{argument}.requires_grad"
    if key not in here.modes:
        here.modes[key] = choice = here.choose(key, 2)
        here.circumstances += [f"where {argument} requires a gradient"] * choice
    return bool(here.modes[key])


def new(
    origin: str,
    shape: Sequence[Size],
    dtype: Any,
    sources: Iterable[View] = (),
    arrange: Callable[[str], Layout] | None = None,
    **traits: Any,
) -> View:
    """Returns a tensor with memory of its own. It is contiguous, unless `arrange` is given."""
    memory, sizes, sources = path().new_memory(origin, **traits), tuple(shape), list(sources)
    reads = [read for source in sources for read in source.reads()]
    storage = Storage(memory, reads=reads, origins=origins_of(sources))
    return View(storage, dtype, sizes, lambda: arrange(memory.name) if arrange else dense(sizes))


def origins_of(views: Iterable[View]) -> frozenset[str]:
    return frozenset(name for view in views for name in (view.name, *view.storage.origins))


def opaque(origin: str, sources: Sequence[View]) -> View:
    view = new(origin, (), None, sources)
    view.known_shape, view.origin, view.bases = None, origin, tuple(sources)
    view.arrange = lambda: dense(view.shape)  # which gives up
    return view


def views_in(value: Any) -> Iterator[View]:
    if type(value) is View:
        yield value
    elif isinstance(value, list | tuple | dict):
        for entry in value.values() if isinstance(value, dict) else value:
            yield from views_in(entry)
