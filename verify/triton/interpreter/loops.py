"""A kernel's `for`, whose counter has the width that the compiler gives it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime.interpreter import BlockPointerHandle, TensorHandle, interpreter_semantic

from .arithmetic import current_line, numpy_dtype

_LONG, _FIRST, _LAST = 256, 3, 2
"""Of a long loop, an excerpt runs only the first iterations and the last."""


class Loop:
    def __init__(self, kind: Any, /, *bounds: Any, **options: Any) -> None:
        self._builder = builder = interpreter_semantic.builder
        if kind not in (range, tl.range, tl.static_range):
            raise NotImplementedError(f"a loop over {kind}")
        given = dict(zip(("arg1", "arg2", "step"), bounds, strict=False)) | options
        first, second, step = map(tl.core._unwrap_if_constexpr, map(given.get, _BOUNDS))
        limits = [*((0, first) if second is None else (first, second)), 1 if step is None else step]
        self._dtype, self.is_abridged = None, False
        self._history: list[dict[str, Any]] = []
        if kind is tl.static_range:
            self._counts = range(*limits)
            return
        tensors = list(map(interpreter_semantic.to_tensor, limits))
        self._dtype = reduce(interpreter_semantic.integer_promote_impl, (x.dtype for x in tensors))
        for tensor in tensors:
            builder.require_exact(tensor.handle, "a loop's bound")
        start, stop, stride = (tensor.handle.data.item() for tensor in tensors)
        if stride <= 0 and (stride == 0 or isinstance(step, tl.tensor)):
            if start < stop:
                raise NotImplementedError("a loop that never ends")
            stop, stride = start, 1  # only a constant step is known to count down
        self._counts = range(start, stop, stride)
        self.is_abridged = builder.watch.excerpt is not None and len(self._counts) > _LONG
        # The compiler turns a loop that counts down into one that counts up.
        end = min(start, stop) + len(self._counts) * abs(stride)
        if end > self._dtype.get_int_max_value():
            wrap = f"{end - abs(stride)} + {abs(stride)} = {end}, which wraps in {self._dtype}"
            builder.watch.note_wrap(builder.grid_idx, current_line(), wrap, "the loop's counter")

    def __iter__(self) -> Iterator[Any]:
        counts: Sequence[int] = self._counts
        for count in [*counts[:_FIRST], *counts[-_LAST:]] if self.is_abridged else counts:
            self._builder.watch.spend()
            if self._dtype is None:
                yield count
            else:
                data = np.array([count], numpy_dtype(self._dtype))
                yield tl.tensor(TensorHandle(data, self._dtype), self._dtype)

    def skip(self, variables: Mapping[str, Any], assigned: Sequence[str]) -> dict[str, Any]:
        """Follows each iteration. Returns the variables as those left out would leave them."""
        self._history.append({name: variables[name] for name in assigned if name in variables})
        if len(self._history) != _FIRST:
            return {}
        moved = {}
        for name, last in self._history[0].items():
            values = [seen[name] for seen in self._history]
            if not all(isinstance(value, tl.tensor) for value in values):
                continue
            if not last.dtype.is_floating():
                handle = self._extended([value.handle for value in values])
                moved[name] = _Lost(name) if handle is None else tl.tensor(handle, last.type)
        return moved

    def _extended(self, handles: list[Any]) -> Any:
        """Returns a value that moves by a fixed step after the skipped steps, or else None."""
        builder, last = self._builder, handles[-1]
        if isinstance(last, BlockPointerHandle):
            columns = zip(*(handle.offsets for handle in handles), strict=True)
            offsets = [self._extended(list(column)) for column in columns]
            parts = last.base, last.shape, last.strides, offsets, last.block_shape, last.order
            return None if any(x is None for x in offsets) else BlockPointerHandle(*parts)
        if not isinstance(last, TensorHandle):
            return None
        *earlier, step = (y - x for x, y in pairwise(x.data.astype(np.int64) for x in handles))
        if not all(np.array_equal(step, other) for other in earlier):
            return None
        if last.dtype.is_ptr():
            step = step // numpy_dtype(last.get_element_ty()).itemsize
        skipped = builder.get_int64(len(self._counts) - _FIRST - _LAST)
        distance = builder.create_mul(TensorHandle(step, tl.int64), skipped)
        if last.dtype.is_ptr():
            return builder.create_addptr(last, distance)
        wide = builder.create_add(builder.cast_impl(last, tl.int64), distance)
        return builder.cast_impl(wide, last.dtype)


_BOUNDS = ("arg1", "arg2", "step")


class _Lost:
    """A variable whose value the skipped iterations decide. Any use of it raises."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return f"`{self._name}`, which does not move by a fixed step"
