"""A PrimFunc's body as loops, branches and stores."""

from dataclasses import replace
from itertools import dropwhile
from typing import Any, NamedTuple

import tvm
from tvm import s_tir, tirx

from ...codegen import ir
from ...shapes import DType
from ...shapes.limits import INT64_MAX
from ...shapes.symbolic.nodes import ONE, All, Equal, Expr, FloorDiv, names_in, number
from ...shapes.symbolic.polynomials import add, multiply
from .errors import NotModelledError
from .expressions import UNUSED, Expressions, dtype_of, find
from .integers import held_in
from .layouts import Element, merged, require_dense

_CONCURRENT = (tirx.ForKind.PARALLEL, tirx.ForKind.VECTORIZED, tirx.ForKind.THREAD_BINDING)


class _Loop(NamedTuple):
    node: Any
    axis: ir.Axis

    @property
    def thread(self) -> str:
        binding = self.node.thread_binding
        return "" if binding is None else str(binding.thread_tag)


class Statements(Expressions):
    """With `has_copies`, a buffer that each iteration of a loop has anew gets an axis for it.

    That shows who shares an element. The bounds and the offsets are those without such axes.
    """

    def __init__(self, body: Any, has_copies: bool) -> None:
        super().__init__(body)
        self.buffers: dict[Any, ir.Buffer] = {}
        self.scratch: list[ir.Buffer] = []
        """The buffers that are allocated outside all loops."""
        self.doubts: dict[str, str] = {}
        """By obligation, why these loops do not show what a GPU's threads do."""
        self._body, self._has_copies = body, has_copies
        self._loops: list[_Loop] = []
        self._owners: dict[Any, set[Any]] = {}
        """For each allocated buffer, the variables of the loops whose iterations each have one."""

    @property
    def is_vectorised(self) -> bool:
        return any(loop.node.kind == tirx.ForKind.VECTORIZED for loop in self._loops)

    def locate(self, variable: Any, at: tuple[Expr, ...]) -> Element:
        if variable not in self.buffers:
            raise NotModelledError(f"the view {variable.name}", variable)
        buffer, owners = self.buffers[variable], self._owners.get(variable, ())
        if len(at) != len(buffer.shape):
            raise NotModelledError(f"an access of another rank to {variable.name}", variable)
        if self._has_copies and self.stores[variable]:
            self._check_threads(variable)
        axes = [x.axis for x in self._loops if self._has_copies and x.node.loop_var in owners]
        shape = (*(axis.extent for axis in axes), *buffer.shape)
        if axes:  # copies of unequal sizes must not overlap
            shape = tuple(number(INT64_MAX) if names_in(x) & self.varying else x for x in shape)
        return merged(replace(buffer, shape=shape), (*(axis.variable for axis in axes), *at))

    def translate(self, node: Any) -> None:
        match node:
            case None:
                pass
            case tirx.SeqStmt():
                for statement in node.seq:
                    self.translate(statement)
            case tirx.For():
                self._loop(node)
            case tirx.IfThenElse():
                test = ir.Test(self.index(node.condition))
                self.block.append(ir.If(test, *map(self._inner, (node.then_case, node.else_case))))
            case s_tir.SBlockRealize():
                test = ir.Test(self.index(node.predicate))
                with self.nested() as body:
                    self._realise(node.block, node.iter_values)
                self.block.append(ir.If(test, tuple(body)))
            case tirx.BufferStore():
                self._store(node)
            case tirx.Bind():
                self.values[node.var] = self.value(node.value)
            case tirx.AllocBuffer():
                self._allocate(node.buffer)
            case tirx.AttrStmt() if node.attr_key.startswith("pragma_"):
                self.translate(node.body)
            case tirx.AttrStmt():
                raise NotModelledError(f"the attribute {node.attr_key}", node)
            case tirx.Evaluate() if isinstance(node.value, tvm.ir.Call):
                raise NotModelledError(f"a call of {getattr(node.value.op, 'name', 'it')}", node)
            case tirx.Evaluate():
                self.value(node.value)
            case _:
                raise NotModelledError(f"the statement {type(node).__name__}", node)

    def _inner(self, node: Any) -> ir.Block:
        with self.nested() as body:
            self.translate(node)
        return tuple(body)

    def _loop(self, loop: Any) -> None:
        start, span = self.index(loop.min), self.index(loop.extent)
        step = ONE if loop.step is None else self.index(loop.step)
        if not (step.is_Integer and step > 0):
            raise NotModelledError(f"a loop with the step {loop.step}", loop)
        if start != 0 or step != 1:  # the counter ends up to a step past the end
            self.use(held_in(ir.widened(add(start, span, step - 1)), dtype_of(loop.loop_var)))
        iteration, extent = (
            self.variable(loop.loop_var.name),
            FloorDiv(add(span, step - 1), step),
        )
        self.values[loop.loop_var] = add(start, multiply(iteration, step))
        self._loops.append(_Loop(loop, ir.Axis(iteration, ir.widened(extent))))
        body = self._inner(loop.body)
        self._loops.pop()
        kind: ir.LoopKind = "parallel" if loop.kind in _CONCURRENT else "serial"
        self.block.append(ir.Loop(iteration, extent, body, kind))

    def _realise(self, block: Any, values: list[Any]) -> None:
        """A block's `init` runs where each axis of its reduction is at its start."""
        if block.match_buffers:
            raise NotModelledError("a block that matches a buffer", block)
        is_first: list[Expr] = []
        threads = {loop.axis.variable.name for loop in self._loops if loop.thread}
        for axis, value in zip(block.iter_vars, values, strict=True):
            self.values[axis.var] = at = self.index(value)
            if axis.iter_type == tirx.IterVar.CommReduce:
                is_first.append(Equal(at, self.index(axis.dom.min)))
                if names_in(at) & threads:
                    self._doubt("a reduction across threads", block, "disjoint-writes")
        for buffer in block.alloc_buffers:
            self._allocate(buffer)
        if block.init is not None:
            self.block.append(ir.If(ir.Test(All(*is_first)), self._inner(block.init)))
        self.translate(block.body)

    def _store(self, store: Any) -> None:
        threads = [loop.thread for loop in self._loops if loop.thread]
        if threads and _scope(store.buffer) == "shared":
            self._doubt("memory that threads share", store, "disjoint-writes")
        elif len(set(threads)) < len(threads):  # a thread then runs only some of the iterations
            raise NotModelledError("a store under two loops that are bound to one thread", store)
        value, element = self.value(store.value), self.element(store.buffer, store.indices)
        self.block.append(ir.Store(*element, UNUSED))
        if self.stores[store.buffer] == 1:  # TVMScript keeps each variable in a buffer
            self.values[element] = value

    def _allocate(self, variable: Any) -> None:
        """A thread has its own local memory, even where that is allocated outside its loop."""
        require_dense(variable)
        self.use(*(shape := [*map(self.index, variable.ty.shape)]))
        dtype, sizes = DType(str(variable.ty.dtype.dtype)), tuple(map(ir.widened, shape))
        if all(dtype_of(size) == "int32" for size in variable.ty.shape):
            self.use(held_in(multiply(*sizes), "int32"))
        self.buffers[variable] = ir.Buffer(self.fresh(variable.name), dtype, sizes, "scratch")
        self.scratch += [] if self._loops else [self.buffers[variable]]
        is_private = self._has_copies and _scope(variable) != "global"
        loops = (
            [x for x in find(self._body, tirx.For) if _has_own(x, variable)] if is_private else []
        )
        uses = _uses(self._body, variable) if loops else 0
        inner = (x for x in loops if _uses(x, variable) == uses)
        self._owners[variable] = {x.loop_var for x in (*(x.node for x in self._loops), *inner)}

    def _check_threads(self, variable: Any) -> None:
        """All the loops that a kernel binds to one thread are that thread, and none is a barrier.

        So what the loops say of an element holds on a GPU only if they are one nest.
        """
        kernel = list(dropwhile(lambda loop: not loop.thread, self._loops))
        bound, owners = [x for x in kernel if x.thread], self._owners.get(variable, ())
        owning = {x.thread for x in bound if x.node.loop_var in owners}
        if _scope(variable) != "global":
            strays = (x for x in bound if x.thread not in owning and _has_own(x.node, variable))
            if any(_stores(x.node, variable) for x in strays):
                words = f"the use of {variable.name} outside the loop of its thread"
                self._doubt(words, variable, "covered", "disjoint-writes")
        elif owning:
            self._doubt("memory that threads share", variable, "disjoint-writes")
        elif bound and _stores(kernel[0].node, variable):
            threads = [x for x in find(kernel[0].node, tirx.For) if x.thread_binding is not None]
            if len(bound) < len(threads) or not all(x.thread for x in kernel[: len(bound)]):
                words = f"the use of {variable.name} by threads that are not one nest of loops"
                self._doubt(words, variable, "disjoint-writes")

    def _doubt(self, words: str, node: Any, *obligations: str) -> None:
        for name in obligations:
            self.doubts.setdefault(name, str(NotModelledError(words, node)))


def _scope(buffer: Any) -> str:
    return str(buffer.ty.storage_scope).partition(".")[0] or "global"


def _has_own(loop: Any, buffer: Any) -> bool:
    """Says whether each thread that a loop is bound to has its own memory of a buffer's scope."""
    if loop.thread_binding is None or _scope(buffer) == "global":
        return False
    return _scope(buffer) == "local" or str(loop.thread_binding.thread_tag).startswith("blockIdx")


def _stores(node: Any, buffer: Any) -> bool:
    return any(buffer.same_as(store.buffer) for store in find(node, tirx.BufferStore))


def _uses(node: Any, buffer: Any) -> int:
    loaded = (load.source for load in find(node, tvm.ir.TensorLoad))
    return sum(map(buffer.same_as, (*loaded, *(x.buffer for x in find(node, tirx.BufferStore)))))
