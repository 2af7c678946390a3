"""A PrimFunc: its parameters matched with the arguments of a call, and its build for the CPU."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import tvm
import tvm_ffi
from tvm import s_tir, tirx

from ...codegen import ir
from ...shapes import DType
from ...shapes.symbolic.nodes import Expr, is_expression
from .errors import NotModelledError
from .expressions import dtype_of
from .integers import fits
from .layouts import require_dense
from .statements import Statements
from .translations import Size, Translation


class Function:
    def __init__(self, function: Any) -> None:
        if isinstance(function, tvm.IRModule):
            if len(functions := list(function.functions.values())) != 1:
                raise TypeError(f"expected one PrimFunc, but the module has {len(functions)}")
            (function,) = functions
        if not isinstance(function, tirx.PrimFunc):
            raise TypeError(f"expected a PrimFunc, not {type(function).__name__}")
        self._function = function
        self.parameters = list(function.params)
        buffers = [x.ty for x in self.parameters if _is_buffer(x)]
        self.dtypes = {str(buffer.dtype.dtype) for buffer in buffers}
        self.max_rank = max((len(buffer.shape) for buffer in buffers), default=0)

    def __str__(self) -> str:
        """Returns the types of its parameters, and those of their sizes that have few bits."""
        types = (
            f"{x.ty.dtype.dtype}[{', '.join(map(_written, x.ty.shape))}]"
            if _is_buffer(x)
            else x.name
            for x in self.parameters
        )
        numbers = (y for x in self.parameters for y in (x.ty.shape if _is_buffer(x) else [x]))
        typed = {x.name: str(x.ty).removeprefix("T.") for x in numbers if isinstance(x, tirx.Var)}
        narrow = [f"{name} in {x}" for name, x in typed.items() if "int" in x and x != "int64"]
        return f"({', '.join(types)})" + f" with {', '.join(narrow)}" * bool(narrow)

    def build(self) -> Any:
        """Compiles it for the CPU, where the loops that are bound to a GPU's threads are serial."""
        body = tvm_ffi.structural_map(self._function.body, (tirx.For, _unbound))
        function = self._function.with_body(body).without_attr("target")
        return tvm.compile(function.with_attr("global_symbol", "main"), target="llvm")

    @cached_property
    def _planned(self) -> Any:
        """The body with each block's allocations in the loops to which TVM moves them."""
        module = s_tir.transform.LowerInitBlock()(tvm.IRModule({"main": self._function}))
        return s_tir.transform.PlanAndUpdateBufferAllocationLocation()(module)["main"].body

    def takes(self, arguments: Sequence[Any]) -> bool:
        """Says whether each tensor has the rank and the dtype of its parameter."""
        if len(arguments) != len(self.parameters):
            return False
        return all(map(_has_type, arguments, self.parameters))

    def translate(
        self, arguments: Sequence[Any], taken: Iterable[str] = (), has_copies: bool = False
    ) -> Translation:
        """An argument is a buffer, an integer as an expression, or any other value.

        No loop gets a name that is `taken`, as those of the operator's attributes are.
        """
        source = self._planned if has_copies else self._function.body
        body = Statements(source, has_copies)
        pairs = list(zip(self.parameters, arguments, strict=True))
        names = [x.name for x in arguments if isinstance(x, ir.Buffer)]
        if len(set(names)) < len(names):
            raise NotModelledError("a tensor that is passed twice")
        for name in (*names, *taken):
            body.fresh(name)
        numbers, ranges = _numbers(pairs), []
        for declared, given, _ in numbers:
            if isinstance(declared, tirx.Var) and declared not in body.values:
                body.values[declared] = given
                ranges.append(fits(given, dtype_of(declared)))
        sizes = [Size(body.index(declared), *rest) for declared, *rest in numbers]
        body.use(*(size.declared for size in sizes))
        for parameter, argument in pairs:
            if _is_buffer(parameter):
                require_dense(parameter)
                shape = tuple(ir.widened(body.index(size)) for size in parameter.ty.shape)
                is_changed = argument.role == "input" and body.stores[parameter]
                role = "mutated" if is_changed else argument.role
                body.buffers[parameter] = replace(argument, shape=shape, role=role)
            else:
                body.values.setdefault(parameter, None)
        buffers = list(body.buffers.values())
        body.translate(source)
        program = ir.Program("the PrimFunc", (*buffers, *body.scratch), tuple(body.block))
        exact = [size._replace(declared=ir.widened(size.declared)) for size in sizes]
        return Translation(program, exact, tuple(ranges), body.doubts)


def _numbers(pairs: list[tuple[Any, Any]]) -> list[tuple[Any, Expr, str]]:
    """Returns each size and integer as declared and as given, those of the outputs last."""
    found = []
    for parameter, argument in pairs:
        if _is_buffer(parameter):
            output = argument.name if argument.role == "output" else ""
            sizes = zip(parameter.ty.shape, argument.shape, strict=True)
            found += [(declared, given, output) for declared, given in sizes]
        elif is_expression(argument) and "int" in dtype_of(parameter):
            found.append((parameter, argument, ""))
    return sorted(found, key=lambda number: bool(number[2]))


def _is_buffer(parameter: Any) -> bool:
    return isinstance(parameter.ty, tirx.BufferType)


def _has_type(argument: Any, parameter: Any) -> bool:
    if not _is_buffer(parameter):
        if not isinstance(parameter.ty, tvm.ir.PrimType):
            raise NotModelledError(f"the parameter {parameter.name}, which is no buffer", parameter)
        return not isinstance(argument, ir.Buffer)
    declared = DType(str(parameter.ty.dtype.dtype)), len(parameter.ty.shape)
    return isinstance(argument, ir.Buffer) and (argument.dtype, len(argument.shape)) == declared


def _written(size: Any) -> str:
    if isinstance(size, tirx.Var | tirx.IntImm):
        return str(size.name if isinstance(size, tirx.Var) else size.value)
    return "_"


def _unbound(loop: Any) -> Any:
    if loop.kind != tirx.ForKind.THREAD_BINDING:
        return loop
    parts = loop.loop_var, loop.min, loop.extent, tirx.ForKind.SERIAL, loop.body
    return tirx.For(*parts, annotations=loop.annotations, step=loop.step)
