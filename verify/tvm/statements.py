"""A PrimFunc's body as loops, branches and stores."""

from dataclasses import replace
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
        self.synchronised = ""
        """Set where threads meet at barriers, which TVM adds only when it compiles."""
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
                self._allocate(node.buffer, is_moved=False)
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
                    self.synchronised = str(NotModelledError("a reduction across threads", block))
        for buffer in block.alloc_buffers:
            self._allocate(buffer, is_moved=True)
        if block.init is not None:
            self.block.append(ir.If(ir.Test(All(*is_first)), self._inner(block.init)))
        self.translate(block.body)

    def _store(self, store: Any) -> None:
        threads = [loop.thread for loop in self._loops if loop.thread]
        if threads and store.buffer.ty.storage_scope.startswith("shared"):
            self.synchronised = str(NotModelledError("memory that threads share", store))
        elif len(set(threads)) < len(threads):  # a thread then runs only some of the iterations
            raise NotModelledError("a store under two loops that are bound to one thread", store)
        value, element = self.value(store.value), self.element(store.buffer, store.indices)
        self.block.append(ir.Store(*element, UNUSED))
        if self.stores[store.buffer] == 1:  # TVMScript keeps each variable in a buffer
            self.values[element] = value

    def _allocate(self, variable: Any, is_moved: bool) -> None:
        """TVM moves a block's allocation into the loops that have all its uses."""
        require_dense(variable)
        self.use(*(shape := [*map(self.index, variable.ty.shape)]))
        dtype, sizes = DType(str(variable.ty.dtype.dtype)), tuple(map(ir.widened, shape))
        if all(dtype_of(size) == "int32" for size in variable.ty.shape):
            self.use(held_in(multiply(*sizes), "int32"))
        self.buffers[variable] = ir.Buffer(self.fresh(variable.name), dtype, sizes, "scratch")
        self.scratch += [] if self._loops else [self.buffers[variable]]
        loops = find(self._body, tirx.For) if is_moved and self._has_copies else []
        uses = _uses(self._body, variable) if loops else 0
        inner = (x for x in loops if x.kind in _CONCURRENT and _uses(x, variable) == uses)
        self._owners[variable] = {x.loop_var for x in (*(x.node for x in self._loops), *inner)}


def _uses(node: Any, buffer: Any) -> int:
    loaded = (load.source for load in find(node, tvm.ir.TensorLoad))
    return sum(map(buffer.same_as, (*loaded, *(x.buffer for x in find(node, tirx.BufferStore)))))
