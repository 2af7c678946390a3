"""Which bytes of the memory that a launcher left uninitialised have been written since."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from ....ops import Data
from .excerpts import run_sparingly
from .regions import Region

_UNINITIALISED = {
    f"aten::{name}"
    for name in (
        *("empty", "empty_like", "empty_strided", "empty_permuted"),
        *("new_empty", "new_empty_strided"),
    )
}
_SOURCES = {"aten::clone": 0, "aten::_to_copy": 0, "aten::copy_": 1}
"""The position of what each of these copies."""
_FLOAT_POISON, _INTEGER_POISON = 0xFF, 0xA5
_MOST_BYTES = 1 << 28
_FRESH, _UPDATED, _WRITTEN = range(3)
"""An atomic or a `+=` changes an element, but what it leaves still depends on the garbage."""


class Allocations(TorchDispatchMode):  # type: ignore[misc]
    """Poisons what `torch.empty` returns, and notes what PyTorch's own operators write."""

    def __init__(self, is_excerpt: bool) -> None:
        super().__init__()
        self._is_excerpt = is_excerpt
        self._fresh: dict[int, tuple[Any, int, Data]] = {}
        """For each storage's key: the storage, its poison and the state of each byte."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or else the first operator imports Dynamo, which takes seconds

    def __torch_dispatch__(
        self, op: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        options = dict(kwargs or {})
        if op.namespace not in ("aten", "prims") and (keys := _keys_of_body(op)):
            with self:  # a mode is off inside the operator that it handles
                return op.redispatch(keys, *args, **options)
        if self._is_excerpt:
            return run_sparingly(op, args, options)
        name = op._schema.name
        garbage = self.unwritten(args[_SOURCES[name]]) if name in _SOURCES else None
        result = op(*args, **options)
        if name in _UNINITIALISED:
            self._poison(result)
        elif name == "aten::resize_" and (region := Region("", result)).key in self._fresh:
            _, poison, states = self._fresh[region.key]
            _as_bytes(region.storage)[len(states) :] = poison
        elif op._schema.is_mutable and torch.Tag.inplace_view not in op.tags:
            is_update = torch.Tag.pointwise in op.tags and name[-1] == "_" and "fill" not in name
            for tensor in _mutated(op, args, options):
                if (region := Region("", tensor)).key in self._fresh:
                    self.note(region, region.offsets(), is_update)
        if garbage is not None and garbage.any():
            self._inherit(result, garbage)
        return result

    def note(self, region: Region, offsets: Data, is_update: bool = False) -> None:
        if region.key in self._fresh:
            states, places = self._states(region), region.bytes_of(offsets)
            states[places] = np.maximum(states[places], _UPDATED) if is_update else _WRITTEN

    def unwritten(self, tensor: Any) -> Data | None:
        """Returns a mask of the elements that nothing wrote, unless it was born initialised."""
        is_strided = getattr(tensor, "layout", None) == torch.strided
        if not is_strided or (region := Region("", tensor)).key not in self._fresh:
            return None
        storage, poison, _ = self._fresh[region.key]
        places = region.bytes_of(region.offsets())
        states = self._states(region)[places]
        # C code or NumPy writes unseen, but then the poison is gone.
        is_fresh = (states == _FRESH) & (_as_bytes(storage)[places] == poison)
        return np.asarray((is_fresh | (states == _UPDATED)).all(axis=-1))

    def _poison(self, tensor: Any) -> None:
        if tensor.layout != torch.strided or tensor.is_meta:
            return
        if (storage := tensor.untyped_storage()).nbytes() > _MOST_BYTES:
            raise MemoryError("a tensor is too large to watch")
        poison = _FLOAT_POISON if tensor.is_floating_point() else _INTEGER_POISON
        _as_bytes(storage)[:] = poison
        self._fresh[storage._cdata] = storage, poison, np.zeros(storage.nbytes(), np.uint8)

    def _inherit(self, copy: Any, garbage: Data) -> None:
        if copy.layout != torch.strided or copy.is_meta:
            return
        if (region := Region("", copy)).key not in self._fresh:
            states = np.full(region.storage.nbytes(), _WRITTEN, np.uint8)
            self._fresh[region.key] = region.storage, 0, states
        offsets = region.offsets()[np.broadcast_to(garbage, region.shape)]
        self._states(region)[region.bytes_of(offsets)] = _UPDATED

    def _states(self, region: Region) -> Data:
        storage, poison, states = self._fresh[region.key]
        if (growth := storage.nbytes() - len(states)) > 0:  # by `resize_`, or as an `out=`
            states = np.pad(states, (0, growth))
            self._fresh[region.key] = storage, poison, states
        return states


def _as_bytes(storage: Any) -> Data:
    return np.ctypeslib.as_array(
        (np.ctypeslib.as_ctypes_type(np.uint8) * storage.nbytes()).from_address(storage.data_ptr())
    )


def _keys_of_body(op: Any) -> Any:
    """Returns the way to a custom op's own code, even if it is registered for CUDA only."""
    key = torch._C.DispatchKey
    for registered, entered in (
        (key.CUDA, key.CUDA),
        (key.CPU, key.CPU),
        (key.CompositeExplicitAutograd, key.CPU),
    ):
        if op.py_kernels.get(registered) is None and op.has_kernel_for_dispatch_key(registered):
            return torch._C.DispatchKeySet(entered)
    return None


def _mutated(op: Any, args: Sequence[Any], options: Mapping[str, Any]) -> Iterator[Any]:
    for at, parameter in enumerate(op._schema.arguments):
        if parameter.alias_info is not None and parameter.alias_info.is_write:
            given = args[at] if at < len(args) else options.get(parameter.name)
            yield from (
                x for x in tree_leaves(given) if x is not None and x.layout == torch.strided
            )
