"""The transformations that a schedule is made of.

Each refuses to change an order that matters. None is trusted with the loops' bounds or the
elements that they touch: it leaves a note on each statement, and the prover checks the result.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, groupby
from math import prod
from typing import Any

from ...shapes import Condition, DType, Size
from ...shapes.rules.size import ConditionLike, SizeLike
from ...shapes.symbolic import nodes
from ...shapes.symbolic.nodes import FALSE, TRUE, Expr, names_in, negate, symbol
from ...shapes.symbolic.polynomials import add, multiply
from .. import ir, rewriting
from ..rewriting import Rewrite, accesses, actions, free_names, names_defined
from . import reindexings
from .dependence import Order, orders
from .trees import (
    ScheduleError,
    changed,
    cut_of,
    fixed_iterations,
    is_added,
    loop_inside,
    nest_to,
    reindexed,
    require_outside,
    stepped,
    truths,
    wrapped,
)

MOST_UNROLLED = 64
MOST_LOCAL_BYTES = 1 << 20
Recipe = Callable[["Schedule"], object]


@dataclass
class _Common:
    """What all parts of one program's schedule have in common."""

    program: ir.Program
    defined: set[str]
    teams: list[ir.Team] = field(default_factory=list)
    tiled_for: set[tuple[DType, int]] = field(default_factory=set)
    serials: Iterator[int] = field(default_factory=count)


@dataclass
class Schedule:
    """Loops that are being rearranged. A loop is named by its variable, as `loops` gives it.

    A transformation applies to every loop of that name. One that makes copies of a loop hands
    each copy to a function, as a schedule of its own.
    """

    body: ir.Block
    _orders: dict[Expr, Order]
    _shared: _Common
    _has_buffers: bool = False

    @classmethod
    def of(cls, program: ir.Program) -> "Schedule":
        positions = count()
        body = Rewrite(origin=lambda _: ir.Origin(next(positions))).block(program.body)
        return cls(body, orders(body), _Common(program, names_defined(body)))

    def finish(self) -> ir.Program:
        teams, tiled_for = tuple(self._shared.teams), frozenset(self._shared.tiled_for)
        return replace(self._shared.program, body=self.body, teams=teams, tiled_for=tiled_for)

    @property
    def nests(self) -> list[list[Expr]]:
        """Each outermost loop, with those inside it that have nothing beside them."""
        outermost = (part for part in self.body if isinstance(part, ir.Loop))
        return [[inner.variable for inner in ir.perfect_nest(loop)] for loop in outermost]

    @property
    def loops(self) -> list[Expr]:
        """Every loop, in the order in which they are written."""
        found = (part.variable for part in ir.statements(self.body) if isinstance(part, ir.Loop))
        return list(dict.fromkeys(found))

    def find(self, loop: Expr) -> ir.Loop:
        """Returns the first loop of that name around the compute's own statements."""
        for found in ir.statements(self.body):
            if isinstance(found, ir.Loop) and found.variable == loop and not is_added(found):
                return found
        raise ScheduleError(f"there is no loop {loop}; the loops are {self.loops}")

    def extent(self, loop: Expr) -> Size:
        return Size(self.find(loop).extent)

    def order(self, loop: Expr) -> Order:
        return self._orders[loop]

    @property
    def vector_bytes(self) -> int:
        """The width of this machine's vector registers."""
        from ..llvm import compiler  # inferring a shape must not load LLVM

        return compiler.vector_bytes()

    def lanes(self, of: str | DType, most: int = 64) -> int:
        """Returns how many elements of this tensor, or of this dtype, fit a vector register.

        The prover then goes through every item size that the tensor can have.
        """
        dtypes = {buffer.name: buffer.dtype for buffer in self._shared.program.buffers}
        if isinstance(of, str) and of not in dtypes:
            raise ScheduleError(f"there is no tensor {of!r}; the tensors are {', '.join(dtypes)}")
        dtype = dtypes[of] if isinstance(of, str) else of
        self._shared.tiled_for.add((dtype, self.vector_bytes // most))
        return min(self.vector_bytes // dtype.itemsize, most)

    def is_argument(self, name: str) -> bool:
        """Says whether a symbol has one value throughout a call."""
        return name.partition(".")[0] not in self._shared.defined

    def split(self, loop: Expr, factor: SizeLike) -> tuple[Expr, Expr]:
        """Makes an outer loop, and an inner one of `factor` iterations, or fewer at the end."""
        size = Size(factor).expression
        if nodes.AtMost(1, size) is FALSE:
            raise ScheduleError(f"cannot split {loop} by {size}: a factor must be at least 1")
        outer, inner = symbol(f"{loop.name}.o"), symbol(f"{loop.name}.i")
        digits = {nodes.FloorDiv(loop, size): outer, nodes.Mod(loop, size): inner}
        known = {x: y for x, y in digits.items() if isinstance(x, nodes.Division)}

        def change(old: ir.Loop) -> ir.Block:
            names = {"k": loop, "n": old.extent, "i": outer, "j": inner, "factor": size}
            return reindexed(old.body, reindexings.SPLIT, names, known)

        self._change(loop, change)
        self._orders[outer] = self._orders[inner] = self._orders[loop]
        return outer, inner

    def fuse(self, outer: Expr, inner: Expr) -> Expr:
        """Puts one loop in place of two, of which the first has only the second inside it."""
        fused = symbol(f"{outer.name}.{inner.name}")

        def change(old: ir.Loop) -> ir.Block:
            second = nest_to(old, [outer, inner])[1]
            if second.variable != inner or outer.name in names_in(second.extent):
                raise ScheduleError(f"cannot fuse {outer} with {inner}: they form no rectangle")
            names = {"i": outer, "m": old.extent, "j": inner, "n": second.extent, "k": fused}
            return reindexed(second.body, reindexings.FUSE, names, {})

        self._change(outer, change)
        self._orders[fused] = min(self._orders[outer], self._orders[inner])
        return fused

    def reorder(self, *loops: Expr) -> None:
        """Put loops of one nest in this order, in the places that they had among them."""

        def has_all(old: ir.Loop) -> bool:
            return set(loops) <= {loop.variable for loop in ir.perfect_nest(old)}

        def change(old: ir.Loop) -> ir.Block:
            if not has_all(old):
                return (old,)
            nest, waiting = nest_to(old, loops), iter(loops)
            named = {loop.variable: loop for loop in nest}
            new = [named[next(waiting)] if loop.variable in loops else loop for loop in nest]
            before, after = (
                [x.variable for x in order if self._orders[x.variable] < Order.FREE]
                for order in (nest, new)
            )
            if before != after and any(self._orders[loop] is Order.FIXED for loop in before):
                raise ScheduleError(
                    f"cannot reorder {before}: an iteration may need an earlier one"
                )
            if any(x.kind == "parallel" and x is not y for x, y in zip(nest, new, strict=True)):
                raise ScheduleError(f"cannot reorder {list(loops)}: threads must stay outermost")
            for position, loop in enumerate(new):
                if names_in(loop.extent) & {x.variable.name for x in new[position:]}:
                    raise ScheduleError(f"{loop.variable} must stay inside what sets its extent")
            return wrapped(new, nest[-1].body)

        if len(set(loops)) < len(loops):
            raise ScheduleError(f"a loop is named twice in {list(loops)}")
        named = (x for x in ir.statements(self.body) if isinstance(x, ir.Loop))
        first = next((x for x in named if x.variable in loops and has_all(x)), None)
        if first is None:
            raise ScheduleError(f"{list(loops)} must be nested with nothing beside them")
        self._change(first.variable, change)

    def distribute(self, loop: Expr) -> None:
        """Puts a copy of the loop around each loop inside it, and around each run of statements.

        A local that passes from one to the next gets an element for each iteration.
        """
        self._require_free(loop, "distribute")

        def change(old: ir.Loop) -> ir.Block:
            runs = groupby(old.body, lambda part: isinstance(part, ir.Loop) and id(part))
            parts = [tuple(run) for _, run in runs]
            needed = set().union(*map(free_names, parts))
            if needed & names_defined(old.body) or any(isinstance(x, ir.Guard) for x in old.body):
                raise ScheduleError(f"cannot distribute {loop}: its parts share a value or a guard")
            own = [{x.buffer for x, _ in accesses(part)} for part in parts]
            written = (x.buffer for x, is_write in accesses(old.body) if is_write)
            expanded = {
                buffer: self._local(buffer.name, buffer.dtype, [old])
                for buffer in dict.fromkeys(written)
                if buffer.role == "local" and sum(buffer in part for part in own) > 1
            }
            if any(buffer.shape for buffer in expanded):
                raise ScheduleError(f"distribute {loop} before it has a buffer inside it")
            swap = Rewrite(
                access=lambda x: ir.Load(expanded[x.buffer], (loop,)) if x.buffer in expanded else x
            )
            return tuple(replace(old, body=swap.block(part)) for part in parts)

        self._change(loop, change)

    def within(self, loop: Expr, recipe: Recipe) -> None:
        """Hand one loop to a function, as a schedule of its own."""
        self._change(loop, lambda old: self._part((old,), recipe))

    def specialise(
        self,
        loop: Expr,
        condition: ConditionLike,
        then: Recipe | None = None,
        otherwise: Recipe | None = None,
        knowing: Iterable[tuple[Any, Any]] = (),
    ) -> None:
        """Makes two copies of a loop, for where a condition on what is outside it holds, and fails.

        `knowing` pairs expressions with simpler ones that equal them where it holds.
        """
        test = Condition(condition).expression
        simpler = {_expression(x): _expression(y) for x, y in knowing}

        def change(old: ir.Loop) -> ir.Block:
            if names_in(test) & names_defined((old,)):
                raise ScheduleError(f"`{test}` must not change within the loop {loop}")
            general, first, second = reindexings.branching(test), truths(test), truths(negate(test))
            chosen = self._part(reindexed((old,), general, {}, first | simpler), then)
            other = self._part(reindexed((old,), general, {}, second, piece=1), otherwise)
            return (ir.If(ir.Test(test), chosen, other),)

        if test.args:
            self._change(loop, change)
        else:
            self.within(loop, (then if test is TRUE else otherwise) or _nothing)

    def separate_tails(
        self,
        loop: Expr,
        inner: Sequence[Expr],
        whole: Recipe | None = None,
        tails: Recipe | None = None,
    ) -> None:
        """Specialise a loop for where each of the `inner` loops has all its iterations."""
        extents = [self.find(name).extent for name in inner]
        most = {
            x: nodes.number(fixed_iterations(y, x)) for x, y in zip(extents, inner, strict=True)
        }
        is_whole = nodes.All(*(nodes.Equal(*pair) for pair in most.items()))
        self.specialise(loop, Condition(is_whole), whole, tails, most.items())

    def partition(
        self,
        loop: Expr,
        condition: ConditionLike,
        then: Recipe | None = None,
        otherwise: Recipe | None = None,
    ) -> None:
        """Makes one loop for as long as `loop + offset < bound` holds, and one for the rest."""
        test = Condition(condition).expression

        def change(old: ir.Loop) -> ir.Block:
            cut = cut_of(test, old)
            if cut is None:
                raise ScheduleError(f"`{test}` must have the form `{loop} + offset < bound`")
            names = {"k": loop, "n": old.extent, "i": loop, "cut": cut}
            first = reindexed(old.body, reindexings.PARTITION, names, truths(test))
            second = reindexed(old.body, reindexings.PARTITION, names, truths(negate(test)), 1)
            return (*self._part(first, then), *self._part(second, otherwise))

        self._change(loop, change)

    def view(self, shape: Sequence[SizeLike]) -> None:
        """Address each tensor of this rank as if it had this shape, which it must."""
        sizes = tuple(Size(size).expression for size in shape)

        def viewed(load: ir.Load) -> ir.Load:
            old = load.buffer
            if old.role == "local" or len(old.shape) != len(sizes) or old.shape == sizes:
                return load
            storage = old.shape if old.storage is None else old.storage
            return ir.Load(replace(old, shape=sizes, storage=storage), load.coordinates)

        self.body = Rewrite(access=viewed).block(self.body)

    def parallel(self, *loops: Expr, cost: float = 1) -> None:
        """Let threads share the iterations of one of these loops, where a call is large enough.

        They must be in the outermost nest. Each keeps its name, for one thread's part of it.
        `cost` is the time of an innermost iteration, as a multiple of that of copying an element.
        """
        if not self.try_parallel(*loops, cost=cost):
            for loop in loops:
                self._require_free(loop, "share")
            need = "they need a nest that stands alone, and that is not shared already"
            raise ScheduleError(f"cannot share {list(loops)}: {need}")

    def try_parallel(self, *loops: Expr, cost: float = 1) -> bool:
        """`parallel`, if it can be done."""
        nests = [ir.perfect_nest(part) for part in self.body if isinstance(part, ir.Loop)]
        found = [x[0] for x in nests if loops and {y.variable for y in x} >= set(loops)]
        if not found or not all(self._can_share(nest, loops) for nest in found):
            return False
        shared = {id(nest): self._shared_out(nest, loops, cost) for nest in found}
        self.body = tuple(shared.get(id(part), part) for part in self.body)
        return True

    def _shared_out(self, old: ir.Loop, loops: Sequence[Expr], cost: float) -> ir.Statement:
        nest, team = nest_to(old, loops), len(self._shared.teams)
        extents = {x: next(loop.extent for loop in nest if loop.variable == x) for x in loops}
        shares = tuple(symbol(f"share.{loop.name}.{team}") for loop in extents)
        self._shared.teams.append(ir.Team(shares, (*extents.values(),), self._work((old,)), cost))
        tasks, steps, values = [], [], {}
        for (loop, extent), share in zip(list(extents.items()), shares, strict=True):
            task = symbol(f"{loop.name}.task")
            names = {"k": loop, "n": extent, "i": task, "j": loop, "factor": share}
            steps.append(ir.Step(reindexings.SPLIT, tuple(names.items()), 0))
            (outer, inner), (values[loop],), *_ = reindexings.instance(steps[-1]).pieces[0]
            tasks.append(ir.Loop(*outer, (), "parallel"))
            extents[loop], self._orders[task] = inner.extent, Order.FREE
        moved = stepped(values, *steps)
        own = [replace(x, extent=extents.get(x.variable, moved.expression(x.extent))) for x in nest]
        return wrapped([*tasks, *own], moved.block(nest[-1].body))[0]

    def _can_share(self, old: ir.Loop, loops: Sequence[Expr]) -> bool:
        """Says whether a thread could run these loops with the kernel's arguments alone."""
        if any(x.kind == "parallel" for x in ir.statements((old,)) if isinstance(x, ir.Loop)):
            return False
        if self._has_buffers or any(self._orders[loop] is not Order.FREE for loop in loops):
            return False
        extents = (names_in(x.extent) for x in nest_to(old, loops) if x.variable in loops)
        if not all(map(self.is_argument, free_names((old,)).union(*extents))):
            return False
        # The order is free, so a scalar that is written here is private. Any other is from outside.
        used = {(x.buffer, is_write) for x, is_write in accesses((old,))}
        return all((x, True) in used and not x.shape for x, _ in used if x.role == "local")

    def vectorise(self, loop: Expr) -> None:
        """Run the iterations of an innermost loop in vector instructions.

        Up to 64 iterations become one vector. LLVM chooses the width for a longer loop.
        """
        self._require_free(loop, "vectorise")
        if any(isinstance(part, ir.Loop) for part in ir.statements(self.find(loop).body)):
            raise ScheduleError(f"cannot vectorise {loop}: it has a loop inside it")
        self._mark(loop, "vector")

    def unroll(self, loop: Expr) -> None:
        if fixed_iterations(loop, self.find(loop).extent) > MOST_UNROLLED:
            raise ScheduleError(f"cannot unroll {loop}: the limit is {MOST_UNROLLED} iterations")
        self._mark(loop, "unrolled")

    def keep_scalar(self) -> None:
        """Spend no compile time on vectorising these loops, which seldom run."""
        for loop in self.loops:
            self._mark(loop, "scalar")

    def call_blas(self, loop: Expr) -> None:
        """Hand a nest over depth, rows and columns to `gemm`, if it is a product of floats."""
        self._mark(self.find(loop).variable, "blas")

    def pack(self, tensor: str, before: Expr, over: Sequence[Expr]) -> None:
        """Copy what a loop reads of an input into a buffer, whose axes are the loops `over`."""

        def change(old: ir.Loop) -> ir.Block:
            found = {load for load in rewriting.reads((old,)) if load.buffer.name == tensor}
            if len(found) != 1:
                raise ScheduleError(f"{before} must read the input {tensor} in just one way")
            (source,), axes = found, [loop_inside(old, loop) for loop in over]
            packed = ir.Load(self._local(f"{tensor}.packed", source.dtype, axes), tuple(over))
            fill = wrapped(axes, (ir.Store(packed.buffer, packed.coordinates, source),))
            require_outside(fill, old, f"pack {tensor}")
            return (*fill, Rewrite(access=lambda x: packed if x == source else x).statement(old))

        self._change(before, change)

    def accumulate(self, before: Expr, over: Sequence[Expr]) -> None:
        """Keeps a partial sum for each iteration of the loops `over`, and adds them up afterwards.

        Over the output's axes this is a register tile; over a summed axis, a split reduction.
        """

        def change(old: ir.Loop) -> ir.Block:
            sums = [x for x in actions((old,)) if isinstance(x, ir.Store) and ir.addend(x)]
            touched = [x.buffer.name for x, _ in accesses((old,))]
            if len(sums) != 1 or touched.count(sums[0].buffer.name) != 2:
                raise ScheduleError(f"{before} must have one sum, and not otherwise use its total")
            total, axes = (
                ir.Load(sums[0].buffer, sums[0].coordinates),
                [loop_inside(old, x) for x in over],
            )
            buffer = self._local("sums", total.dtype, axes)
            part = ir.Load(buffer, tuple(over))
            whole = [replace(x, extent=y) for x, y in zip(axes, buffer.shape, strict=True)]
            zero = ir.Store(buffer, part.coordinates, ir.Constant(0, total.dtype))
            # A partial sum that is never reached is 0, so adding it to the total does no harm.
            used = rewriting.names_used(total)
            merged = [x if x.variable.name in used else y for x, y in zip(axes, whole, strict=True)]
            value = ir.Apply("add", (total, part), total.dtype)
            merge = wrapped(merged, (ir.Store(total.buffer, total.coordinates, value),))
            require_outside(merge, old, "accumulate")
            work = Rewrite(access=lambda x: part if x == total else x).statement(old)
            return (*wrapped(whole, (zero,)), work, *merge)

        self._change(before, change)
        self._orders |= {x: Order.FREE for x in over if self._orders[x] is Order.SUMMED}

    def _change(self, loop: Expr, change: Callable[[ir.Loop], ir.Block]) -> None:
        self.find(loop)
        self.body = changed(self.body, loop, lambda x: (x,) if is_added(x) else change(x))

    def _mark(self, loop: Expr, kind: ir.LoopKind) -> None:
        self.body = changed(self.body, loop, lambda x: (ir.Loop(loop, x.extent, x.body, kind),))

    def _part(self, body: ir.Block, recipe: Recipe | None) -> ir.Block:
        part = Schedule(body, dict(self._orders), self._shared, self._has_buffers)
        (recipe or _nothing)(part)
        # A loop that was made in both copies under one name may need an order in only one.
        for loop, order in part._orders.items():
            self._orders[loop] = min(order, self._orders.get(loop, order))
        return part.body

    def _require_free(self, loop: Expr, verb: str) -> None:
        if self._orders[self.find(loop).variable] is not Order.FREE:
            raise ScheduleError(
                f"cannot {verb} {loop}: one iteration may touch what another writes"
            )

    def _local(self, name: str, dtype: DType, axes: Sequence[ir.Loop]) -> ir.Buffer:
        shape = [fixed_iterations(axis.variable, axis.extent) for axis in axes]
        if prod(shape) * dtype.itemsize > MOST_LOCAL_BYTES:
            raise ScheduleError(f"a buffer of {dtype}{shape} passes {MOST_LOCAL_BYTES} bytes")
        self._has_buffers = True
        serial = next(self._shared.serials)
        return ir.Buffer(f"{name}.{serial}", dtype, tuple(map(nodes.number, shape)), "local")

    def _work(self, block: ir.Block) -> Expr:
        found = [nodes.ZERO]
        for part in block:
            if isinstance(part, ir.Loop):
                bounds = part.extent.args if isinstance(part.extent, nodes.Min) else [part.extent]
                known = (x for x in bounds if all(map(self.is_argument, names_in(x))))
                iterations = next(known, nodes.number(ir.max_iterations(part.extent) or 1))
                found.append(multiply(iterations, self._work(part.body)))
            elif isinstance(part, ir.If):
                found.append(nodes.Max(self._work(part.body), self._work(part.otherwise)))
        return nodes.ONE if len(found) == 1 else add(*found)


def _nothing(_: Schedule) -> None:
    """Is the recipe for a copy that is left as it is."""


def _expression(value: Any) -> Expr:
    is_condition = isinstance(value, ConditionLike) or nodes.is_condition(value)
    return Condition(value).expression if is_condition else Size(value).expression
