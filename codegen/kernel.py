"""A compiled program, callable on NumPy arrays."""

import ctypes
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import starmap
from operator import call
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..shapes import Requirement, ShapeError, evaluate
from ..shapes.dtypes import DType
from ..shapes.symbolic.nodes import FALSE, names_in
from . import ir
from .llvm import blas, streaming
from .llvm import threads as teams
from .llvm.lowering import lower
from .memory import allocate, allocator
from .schedules.sharing import ONE_THREAD, Threads, shares, work_of

Allocator = Callable[[str, tuple[int, ...], DType], NDArray[Any]]
Launch = Callable[[Allocator, Sequence[NDArray[Any]]], list[NDArray[Any]]]
STREAMED_BYTES = 8 << 20
"""An output of this size is written past the cache."""
_ROUTINES = teams.ROUTINES | blas.ROUTINES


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
        self._native = compiler.load(lowered.text, lowered.is_optimised)
        wanted = _ROUTINES.keys() & lowered.sizes
        self._routines = {name: _ROUTINES[name]() for name in wanted}
        self._scalars = struct.Struct(f"={len(lowered.sizes)}q{len(lowered.reals)}d")
        self._report = ctypes.c_int64 * max(map(len, map(ir.terms_of, lowered.exits)), default=0)

    def bind(
        self,
        numbers: Mapping[str, Any],
        threads: Threads = ONE_THREAD,
        streamed_bytes: int = STREAMED_BYTES,
    ) -> Launch:
        """Returns a function of an allocator and inputs, which must be dense and so sized."""
        program, lowered, function = self.program, self.lowered, self._native.function
        numbers = {**numbers, **self._routines, streaming.THRESHOLD.name: streamed_bytes}
        made = program.with_role("output", "scratch")
        requests = [(buffer.name, shape_of(buffer, numbers), buffer.dtype) for buffer in made]
        outputs, has_exits = len(program.with_role("output")), bool(lowered.exits)
        pack = struct.Struct(f"={len(program.tensors)}Q{self._scalars.size}s").pack
        works = [work_of(team, numbers) for team in program.teams]
        is_shared = max(works, default=0) // threads.grain > 1
        allocators = [*starmap(allocator, requests)]

        @cache
        def scalars(count: int) -> bytes:
            every = dict(numbers)
            for team, work in zip(program.teams, works, strict=True):
                every |= shares(team, numbers, min(count, work // threads.grain))
            return self._scalars.pack(*(every[name] for name in (*lowered.sizes, *lowered.reals)))

        def launch(given: Allocator, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
            fresh = [*(map(call, allocators) if given is allocate else starmap(given, requests))]
            count = threads.available() if is_shared else 1
            words = pack(*map(id, inputs), *map(id, fresh), scalars(count))
            report = self._report() if has_exits else None
            if status := function(words, report):
                raise _failure(lowered.exits[status - 1], bytes(report or b""))
            return fresh[:outputs]

        return launch


def require_launchable(program: ir.Program, attributes: Iterable[str]) -> None:
    """Raises what lowering the program would, and KernelFault if no call could then launch it."""
    lowered, tensors = lower(program, False), program.with_role("input", "mutated", "output")
    given = set(attributes).union(*(names_in(size) for x in tensors for size in x.shape))
    before = [size for buffer in program.buffers for size in buffer.shape]
    before += [size for team in program.teams for size in (team.work, *team.extents)]
    supplied = {share.name for team in program.teams for share in team.shares}
    needed = {*lowered.sizes, *lowered.reals} - supplied - {*_ROUTINES, streaming.THRESHOLD.name}
    if missing := needed.union(*map(names_in, before)) - given:
        raise KernelFault(f"{min(missing)} is needed at the launch, where it has no value yet")


def shape_of(buffer: ir.Buffer, numbers: Mapping[str, Any]) -> tuple[int, ...]:
    return tuple(evaluate(size, numbers) for size in buffer.shape)


def as_array(name: str, value: Any) -> NDArray[Any]:
    """Returns an input as a plain array. Refuses one that would lose some of its meaning."""
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return value
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise ShapeError(f"{name}: {error}") from None
    if loss := _loss(list(_leaves(value)), array):
        raise ShapeError(f"{name}: {loss}")
    return array


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for entry in value:
            yield from _leaves(entry)
    else:
        yield value


def _loss(leaves: list[Any], array: NDArray[Any]) -> str | None:
    """Returns how an array differs from the values that it was made of, if it does."""
    kinds = set(map(type, leaves))
    for kind in kinds:
        if issubclass(kind, np.ndarray) and kind.__array_ufunc__ is not np.ndarray.__array_ufunc__:
            return f"a {kind.__name__} has arithmetic of its own, which a kernel would ignore"
        if issubclass(kind, np.ma.MaskedArray) and any(map(np.ma.is_masked, leaves)):
            return "a kernel would read the masked elements: pass `.filled(value)` instead"
    if array.dtype.kind in "OSU":
        return "its elements are text or Python objects, not numbers of one dtype"
    is_integral = all(issubclass(kind, int | np.integer) for kind in kinds)
    if kinds and is_integral and array.dtype.kind == "f":
        return "no integer dtype holds all of its integers"
    return None


def dense(name: str, array: NDArray[Any]) -> NDArray[Any]:
    """Returns the array as kernels need it: row-major, aligned and in the machine's byte order."""
    if array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative:
        return array
    copy = allocate(f"a dense copy of {name}", array.shape, DType(array.dtype))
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
