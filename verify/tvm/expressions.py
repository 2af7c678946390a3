"""TVM's expressions. Of a float, only the loads that it makes are kept."""

from collections import ChainMap, Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, takewhile
from typing import Any

import tvm
import tvm_ffi
from tvm import tirx

from ...codegen import ir
from ...codegen.llvm.indices import flatten
from ...shapes.symbolic import nodes
from ...shapes.symbolic.nodes import Expr
from . import integers
from .errors import NotModelledError
from .layouts import Element

UNUSED = ir.Constant(0, ir.INDEX)
"""In the place of a value that no obligation depends on."""


def dtype_of(node: Any) -> str:
    if not isinstance(node.ty, tvm.ir.PrimType) or node.ty.dtype.lanes != 1:
        raise NotModelledError(f"a value of the type {node.ty}", node)
    return str(node.ty.dtype)


def find(node: Any, kind: Any) -> list[Any]:
    """Returns each occurrence of a kind of node."""
    found: list[Any] = []
    tvm_ffi.structural_walk(node, (kind, found.append))
    return found


class Expressions:
    """Translating an expression adds its loads to `block`, and names what tensor values decide."""

    def __init__(self, body: Any) -> None:
        self.block: list[ir.Statement] = []
        self.values: ChainMap[object, Expr | None] = ChainMap()
        """Those of variables, and of the elements that cannot have changed since they were seen."""
        self.stores = Counter(store.buffer for store in find(body, tirx.BufferStore))
        self.varying: set[str] = set()
        """The symbols that have more than one value in a call."""
        self._names: Counter[str] = Counter()
        self._statement = self.block
        """The block of the statement. A name from one arm of a choice is used outside that arm."""

    def locate(self, variable: Any, at: tuple[Expr, ...]) -> Element:
        raise NotImplementedError

    @property
    def is_vectorised(self) -> bool:
        raise NotImplementedError

    def fresh(self, name: str) -> str:
        self._names[name] += 1
        return name if self._names[name] == 1 else f"{name}#{self._names[name]}"

    def variable(self, name: str) -> Expr:
        self.varying.add(name := self.fresh(name))
        return nodes.symbol(name)

    @contextmanager
    def nested(self, is_arm: bool = False) -> Iterator[list[ir.Statement]]:
        outer = self.block, self._statement, self.values
        self.block, self.values = [], self.values.new_child()
        self._statement = self._statement if is_arm else self.block
        yield self.block
        self.block, self._statement, self.values = outer

    def use(self, *expressions: Expr) -> None:
        """Notes integers that the function works out here, for their widths and their divisors."""
        self.block += (ir.If(ir.Index(x), ()) for x in expressions if x.args)

    def value(self, node: Any) -> Expr | None:
        """Returns an integer or a condition, or None for a float."""
        return self._known(self._exact(node), dtype_of(node))

    def index(self, node: Any) -> Expr:
        if (found := self.value(node)) is None:
            raise NotModelledError(f"an index of the type {dtype_of(node)}", node)
        return found

    def element(self, variable: Any, indices: Any) -> Element:
        """TVM works out an offset by Horner's rule, in int32 until it meets an int64."""
        self.use(*(at := tuple(map(self.index, indices))))
        buffer, exact = self.locate(variable, tuple(map(ir.widened, at)))
        operands = [*chain(*zip(variable.ty.shape, indices, strict=True))][1:]
        narrow = list(takewhile(lambda operand: dtype_of(operand) != "int64", operands))
        if len(narrow) == len(operands) > 1:
            self.use(ir.Narrow(flatten(exact, buffer.shape), 32))
        elif len(narrow) > 1:
            sizes = [ir.widened(self.index(size)) for size in narrow[1::2]]
            first = [*map(ir.widened, at[: (len(narrow) + 1) // 2]), nodes.ZERO][: len(sizes) + 1]
            self.use(ir.Narrow(flatten(tuple(first), (nodes.ONE, *sizes)), 32))
        return buffer, exact

    def _known(self, found: Expr | None, dtype: str) -> Expr | None:
        """An integer that is not known is any of its type. A symbol cannot stand for a uint64."""
        if found is not None or "float" in dtype or dtype == "uint64":
            return found
        self._statement.append(ir.Bind(unknown := self.variable("a value"), UNUSED))
        if dtype == "bool":
            return nodes.Unequal(unknown, 0)
        if dtype != "int64":  # which any symbol fits
            self._statement.append(ir.Guard(ir.Test(integers.fits(unknown, dtype)), "", ()))
        return unknown

    def _exact(self, node: Any) -> Expr | None:
        dtype = dtype_of(node)
        match node:
            case tirx.IntImm() if dtype == "bool":
                return nodes.truth(bool(node.value))
            case tirx.IntImm():
                return nodes.number(node.value)
            case tirx.FloatImm():
                return None
            case tirx.Var() if node in self.values:
                return self.values[node]
            case tvm.ir.TensorLoad():
                return self._load(node)
            case tirx.Cast():
                return integers.cast(self.value(node.value), dtype_of(node.value), dtype)
            case tirx.Not() | tirx.BitwiseNot():
                operand = self.value(node.a)
                return nodes.negate(operand) if dtype == "bool" else None
            case tirx.Select():
                return self._choice(node.condition, node.true_value, node.false_value, False)
            case tirx.Let():
                self.values[node.var] = self.value(node.value)
                return self.value(node.body)
            case tvm.ir.Call() if isinstance(node.op, tvm.ir.Op):
                return self._call(node)
            case _ if type(node) in integers.BINARY:
                operands = self.value(node.a), self.value(node.b)
                return integers.binary(type(node), *operands, dtype_of(node.a))
        raise NotModelledError(f"`{node}`", node)

    def _load(self, node: Any) -> Expr | None:
        element = self.element(node.source, node.indices)
        self.block.append(ir.If(ir.Load(*element), ()))
        if element not in self.values and not self.stores[node.source]:
            # One name for both loads, so that a test of an index holds where it is used.
            self.values[element] = self._known(None, dtype_of(node))
        return self.values.get(element)

    def _choice(self, test: Any, first: Any, second: Any, is_lazy: bool) -> Expr | None:
        """TVM works out both arms of a `Select`, unless one has a load outside any inner choice.

        In a vectorised loop it works out both even then.
        """
        condition, values, arms = self.index(test), [], []
        for node in (first, second):
            with self.nested(is_arm=True) as arm:
                values.append(self.value(node))
            arms.append(tuple(arm))
        both = [*arms[0], *arms[1]]
        loads = any(isinstance(x, ir.If) and isinstance(x.condition, ir.Load) for x in both)
        is_lazy = is_lazy or (loads and not self.is_vectorised)
        self.block += [ir.If(ir.Test(condition), *arms)] if both and is_lazy else both
        return integers.chosen(condition, *values)

    def _call(self, node: Any) -> Expr | None:
        if node.op.name == "prim.likely":
            return self.value(node.args[0])
        if node.op.name == "prim.if_then_else":
            test, first, second = node.args
            return self._choice(test, first, second, is_lazy=True)
        if node.op.get_attr("TCallEffectKind") != tirx.CallEffectKind.Pure.value:
            raise NotModelledError(f"a call of {node.op.name}", node)
        for argument in node.args:
            if not isinstance(argument, str | tvm.ir.StringImm):
                self.value(argument)
        return None
