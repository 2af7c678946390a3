"""A compiled program, callable on NumPy arrays."""

import ctypes
import struct
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..shapes import Requirement, ShapeError, evaluate
from ..shapes.dtypes import DType
from ..shapes.limits import INT64_MAX
from ..shapes.symbolic.nodes import FALSE
from . import ir
from .llvm.lowering import lower

Allocator = Callable[[str, tuple[int, ...], DType], NDArray[Any]]


class KernelFault(RuntimeError):
    """The kernel itself is wrong: it was stopped before it touched memory that is not its own."""


class Kernel:
    """Native code for one program, at any sizes.

    The checked build compiles in a few milliseconds and tests every access. The optimised one
    relies on the program being in bounds.
    """

    def __init__(self, program: ir.Program, checked: bool = False) -> None:
        from .llvm import compiler  # inferring a shape must not load LLVM

        self.program = program
        self.lowered = lowered = lower(program, checked)
        self._native = compiler.load(lowered.text, not checked)
        words = f"{len(lowered.buffers)}Q{len(lowered.sizes)}q{len(lowered.reals)}d"
        self._pack = struct.Struct(f"={words}").pack
        self._report = ctypes.c_int64 * max(map(len, map(ir.terms_of, lowered.exits)), default=0)

    def bind(self, numbers: Mapping[str, Any], allocate: Allocator) -> Callable[..., None]:
        """A function of the inputs and outputs, which must be dense and of the declared shapes."""
        scalars = [numbers[name] for name in (*self.lowered.sizes, *self.lowered.reals)]
        names = [buffer.name for buffer in self.program.buffers]
        order = [names.index(name) for name in self.lowered.buffers]
        scratch = [
            partial(allocate, each.name, shape_of(each, numbers), each.dtype)
            for each in self.program.with_role("scratch")
        ]

        def call(*arrays: NDArray[Any]) -> None:
            buffers, report = [*arrays, *(make() for make in scratch)], self._report()
            addresses = [buffers[position].ctypes.data for position in order]
            if status := self._native.function(self._pack(*addresses, *scalars), report):
                raise _failure(self.lowered.exits[status - 1], bytes(report))

        return call


def shape_of(buffer: ir.Buffer, numbers: Mapping[str, Any]) -> tuple[int, ...]:
    return tuple(evaluate(size, numbers) for size in buffer.shape)


def check_limit(name: str, shape: Sequence[int], dtype: DType) -> None:
    """Enforce exactly the limit that the proofs assume."""
    extent = dtype.itemsize
    for size in shape:
        extent *= max(size, 1)
    if extent > INT64_MAX:
        raise ShapeError(f"{name}, {dtype}{list(shape)}, is too large: the limit is 2^63 - 1 bytes")


def allocate(name: str, shape: tuple[int, ...], dtype: DType) -> NDArray[Any]:
    check_limit(name, shape, dtype)
    try:
        return np.empty(shape, dtype)
    except (MemoryError, ValueError) as error:
        raise ShapeError(f"cannot allocate {name}, {dtype}{list(shape)}: {error}") from None


def dense(name: str, array: NDArray[Any]) -> NDArray[Any]:
    """The array as kernels need it: row-major, aligned and in the machine's byte order."""
    if array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative:
        return array
    copy = allocate(f"a dense copy of {name}", array.shape, array.dtype.newbyteorder("="))
    copy[...] = array
    return copy


def _failure(guard: ir.Guard, report: bytes) -> Exception:
    words = (
        np.frombuffer(report, term.dtype, 1, 8 * position)[0]
        for position, term in enumerate(ir.terms_of(guard)[1:])
    )
    details = {
        name: [next(words) for _ in terms] if isinstance(terms, tuple) else next(words)
        for name, terms in guard.details
    }
    failed = Requirement(FALSE, guard.template, details)
    if guard.is_limit:
        return ShapeError(failed.message)
    return failed.refusal() if guard.is_requirement else KernelFault(failed.message)
