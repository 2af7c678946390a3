"""The interpreter's loads, stores and atomics. A lane outside its tensor is noted and left out."""

from typing import Any

import numpy as np
import triton.language as tl
from triton._C.libtriton import ir
from triton.runtime.interpreter import BlockPointerHandle, TensorHandle

from ....ops import Data
from .accesses import Access, Kind, ProgramId
from .arithmetic import Arithmetic, current_line, numpy_dtype
from .regions import Region
from .shadows import ORIGIN, WRAP, lanes
from .watch import Watch, place_of

_LANES_IN_A_STEP = 4096


class WatchedBuilder(Arithmetic):
    """It serves one launch."""

    grid_idx: ProgramId

    def __init__(self, watch: Watch) -> None:
        super().__init__()
        self.watch = watch
        self._regions: list[Region] = []

    def pointer_to(self, name: str, tensor: Any, pointer_type: Any) -> Any:
        self._regions.append(region := Region(name, tensor))
        address = np.array([region.address], np.uint64)
        return TensorHandle(address, pointer_type, {ORIGIN: len(self._regions)})

    def require_exact(self, handle: Any, use: str, active: Any = True) -> None:
        if wrap := self.wrap_in(handle, active):
            here = current_line()
            line = wrap[0] if wrap[0].filename else here  # an argument wraps before any line
            where = f" at {place_of(*here)}" * (here != line)
            self.watch.note_wrap(self.grid_idx, line, wrap[1], use + where)

    def create_masked_load(self, ptrs: Any, mask: Any, other: Any, *_: Any, **__: Any) -> Any:
        safe, element = self._admit("load", ptrs, mask), ptrs.get_element_ty()
        if other is None:
            other = TensorHandle(np.zeros(ptrs.data.shape, numpy_dtype(element)), element)
        active = np.broadcast_to(mask.data, ptrs.data.shape).astype(bool)
        rest = TensorHandle(self._stated(ptrs, active, other.data), element)
        result = super().create_masked_load(ptrs, safe, rest, None, None, False)
        if WRAP in other.attr:
            result.attr[WRAP] = np.where(active, 0, lanes(other, WRAP))
        return result

    def create_masked_store(self, ptrs: Any, value: Any, mask: Any, *_: Any) -> None:
        super().create_masked_store(ptrs, value, self._admit("store", ptrs, mask), None, None)

    def create_atomic_rmw(
        self, op: Any, ptr: Any, val: Any, mask: Any, sem: Any, scope: Any
    ) -> Any:
        safe = self._admit("atomic", ptr, mask, is_update=op != ir.ATOMIC_OP.XCHG)
        if op != ir.ATOMIC_OP.FADD or val.dtype.primitive_bitwidth > 16:
            return super().create_atomic_rmw(op, ptr, val, safe, sem, scope)
        # The interpreter lacks these. Lanes that share an address take their turns.
        old, waiting = TensorHandle(np.zeros_like(val.data), val.dtype), safe.data.copy()
        while waiting.any():
            first = np.unique(ptr.data[waiting], return_index=True)[1]
            turn = TensorHandle(np.zeros(waiting.shape, bool), tl.int1)
            turn.data.flat[np.flatnonzero(waiting)[first]] = True
            old = super().create_masked_load(ptr, turn, old, None, None, False)
            super().create_masked_store(ptr, self.create_fadd(old, val), turn, None, None)
            waiting &= ~turn.data
        return old

    def create_atomic_cas(self, ptr: Any, cmp: Any, val: Any, sem: Any, scope: Any) -> Any:
        every = TensorHandle(np.ones(ptr.data.shape, bool), tl.int1)
        if not self._admit("atomic", ptr, every, True).data.all():
            return cmp
        return super().create_atomic_cas(ptr, cmp, val, sem, scope)

    def create_make_block_ptr(self, *parts: Any) -> Any:
        return BlockPointerHandle(*parts)

    def create_advance(self, ptr: Any, offsets: list[Any]) -> Any:
        moved = [self.create_add(*pair) for pair in zip(ptr.offsets, offsets, strict=True)]
        return BlockPointerHandle(
            ptr.base, ptr.shape, ptr.strides, moved, ptr.block_shape, ptr.order
        )

    def _admit(self, kind: Kind, ptrs: Any, mask: Any, is_update: bool = False) -> Any:
        """Records an access, and returns the mask of the lanes that may go ahead."""
        self.watch.spend(1 + ptrs.data.size // _LANES_IN_A_STEP)
        active = np.broadcast_to(mask.data, ptrs.data.shape).astype(bool)
        self.require_exact(mask, "a mask")
        self.require_exact(
            ptrs, f"the address of {'an' if kind == 'atomic' else 'a'} {kind}", active
        )
        width, line = numpy_dtype(ptrs.get_element_ty()).itemsize, current_line()
        for region, chosen in self._by_origin(ptrs, active):
            offsets = region.touched(ptrs.data[chosen], width)
            is_element = region.contains(offsets)
            is_safe = is_element.all(axis=1)
            inside = offsets.ravel() if is_safe.all() else offsets[is_safe].ravel()
            access = Access(kind, self.grid_idx, line, region, offsets.ravel(), inside)
            self.watch.launches[-1].accesses.append(access)
            if kind != "store":
                self.watch.allocations.note_read(region, inside)
            if kind != "load":
                self.watch.allocations.note(region, inside, is_update)
            if not is_safe.all():
                outside = np.zeros_like(active)
                outside[chosen] = ~is_safe
                wrap = self.wrap_in(ptrs, outside)
                cause = f"it computes {wrap[1]}" if wrap else ""
                self.watch.note_outside(access, int(offsets[~is_element][0]), cause)
                active &= ~outside
            if not region.has_memory:
                active &= ~chosen
        return TensorHandle(active, tl.int1)

    def _by_origin(self, ptrs: Any, active: Data) -> list[tuple[Region, Data]]:
        origins = ptrs.attr.get(ORIGIN, 0)
        if isinstance(origins, int) and origins:
            return [(self._regions[origins - 1], active)]
        origins = lanes(ptrs, ORIGIN)
        if not (numbers := np.unique(origins[active])).all():
            raise NotImplementedError("a pointer that was made from an integer")
        return [(self._regions[number - 1], active & (origins == number)) for number in numbers]

    def _stated(self, ptrs: Any, active: Data, other: Data) -> Data:
        """Returns the lanes that memory does not give. An excerpt states integers; floats are 1."""
        if (excerpt := self.watch.excerpt) is None:
            return other
        loaded = np.array(np.broadcast_to(other, active.shape))
        for region, chosen in self._by_origin(ptrs, active):
            if loaded.dtype.kind not in "iub" or not chosen.any():
                loaded[chosen] = 1
            elif region.key in excerpt.contents and loaded.itemsize == region.width:
                values, fill = excerpt.contents[region.key]
                offsets = region.touched(ptrs.data[chosen], region.width)[:, 0] + region.start
                loaded[chosen] = np.array([values.get(at, fill) for at in offsets.tolist()])
            elif excerpt.launch or not region.has_memory:  # a skipped launch may have written it
                raise NotImplementedError(f"{region.name} is too large to compute")
        return loaded
